//! The cell's store, on PostgreSQL. All SQL is here, a module for each subject, and works on sets.

mod arrival;
mod batch;
mod connection;
mod deliveries;
mod departure;
mod evidence;
mod facts;
mod files;
mod governance;
mod index;
mod lake;
mod lists;
mod packed;
mod reads;
mod reports;
mod reviews;
mod rows;
pub mod schema;
mod search;
mod site;
mod sql;
mod store;
pub mod tables;
mod tallies;
mod tenure;
mod transaction;
mod vectors;

pub use store::PostgresStore;
pub use vectors::PostgresVectors;
