//! Lacre's commands for receivers and API clients.

pub mod receiver;

pub use receiver::ReceiverCommand;
