//! The cell's store, on PostgreSQL. All SQL is here, a module for each subject, and works on sets.

mod connection;
mod facts;
mod index;
mod lists;
mod reviews;
mod rows;
pub mod schema;
mod search;
mod sql;
mod store;
mod vectors;
mod write;

pub use store::PostgresStore;
pub use vectors::PostgresVectors;
