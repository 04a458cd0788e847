//! The cell's store, on PostgreSQL.
