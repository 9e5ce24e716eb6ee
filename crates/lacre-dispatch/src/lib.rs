//! Lacre's scheduler, delivery loop and background work.
