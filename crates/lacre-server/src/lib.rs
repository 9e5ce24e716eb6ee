//! Lacre's HTTP API, and the wiring of one node.
