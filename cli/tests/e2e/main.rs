//! The product from outside. Most tests share one real `oml dev`, with tenants of their own in it. Those that stop or
//! reconfigure a part start their own `World` or `Cluster`.
#![allow(clippy::unwrap_used, reason = "a test that cannot go on should panic")]

mod access;
mod adopting;
mod attachments;
mod audit;
mod bridge;
mod cells;
mod cli;
mod cli_governing;
mod cloud;
mod database;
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
mod reviewing;
mod roles;
mod sharing;
mod support;
mod webhooks;
mod writing;

use support::{dice, replica, shell, world};
