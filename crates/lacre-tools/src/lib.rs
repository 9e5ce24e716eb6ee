//! Lacre's commands for receivers and API clients.
