//! Root keys, which wrap tenant keys.
