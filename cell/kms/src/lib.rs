//! Root keys, which wrap tenant keys.

mod file;

pub use file::{FileKms, create_key_file, read_key_file};
