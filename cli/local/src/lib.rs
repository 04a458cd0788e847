//! PostgreSQL and the embedding model on one machine.
