//! Lacre's storage, on SQLite or PostgreSQL.
