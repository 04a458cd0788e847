//! The product from outside: one real `oml dev`, shared by all tests, each of which has tenants of its own.
#![allow(clippy::unwrap_used, reason = "a test that cannot go on should panic")]

mod access;
mod cli;
mod database;
mod journal;
mod mcp;
mod recalling;
mod replica;
mod reviewing;
mod roles;
mod world;
mod writing;
