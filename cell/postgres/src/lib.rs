//! The cell's store, on PostgreSQL. All SQL is here, a module for each subject, and works on sets.

mod batch;
mod connection;
mod evidence;
mod facts;
mod files;
mod governance;
mod index;
mod lists;
mod reads;
mod reports;
mod reviews;
mod rows;
pub mod schema;
mod search;
mod sql;
mod store;
pub mod tables;
mod transaction;
mod vectors;

pub use store::PostgresStore;
pub use vectors::PostgresVectors;
