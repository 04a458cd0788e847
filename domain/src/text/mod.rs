//! Search terms and passages.
