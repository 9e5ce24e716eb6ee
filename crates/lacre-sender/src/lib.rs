//! Lacre's guarded HTTP sender.
