//! The product from outside: one real `oml dev`, shared by all tests, each of which has tenants of its own.
#![allow(clippy::unwrap_used, reason = "a test that cannot go on should panic")]

mod cli;
mod world;
