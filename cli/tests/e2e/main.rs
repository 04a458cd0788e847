//! The product from outside: one real `oml dev`, shared by all tests, each of which has tenants of its own.
#![allow(clippy::unwrap_used, reason = "a test that cannot go on should panic")]

mod access;
mod adopting;
mod attachments;
mod audit;
mod cells;
mod cli;
mod cli_governing;
mod cloud;
mod database;
mod dice;
mod doctor;
mod erasing;
mod exposure;
mod fuzzing;
mod governing;
mod journal;
mod lake;
mod living;
mod mcp;
mod model;
mod races;
mod recalling;
mod replica;
mod reviewing;
mod roles;
mod shell;
mod webhooks;
mod world;
mod writing;
