//! What Lacre's API and portal can do, and who may do it.
