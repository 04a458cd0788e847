//! The real PostgreSQL and the real model, fetched as a user's first run fetches them.

mod minilm;
mod postgres;
