//! Real servers on loopback for Lacre's tests.
