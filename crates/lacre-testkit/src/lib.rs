//! Real servers on loopback for Lacre's tests.

pub mod dns;
pub mod postgres;
pub mod proxy;
mod python_server;
pub mod receiver;
pub mod smtp;
pub mod tls;
