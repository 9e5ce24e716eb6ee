//! Lacre's notice emails.
