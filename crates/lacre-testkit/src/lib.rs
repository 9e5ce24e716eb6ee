//! Real servers on loopback for Lacre's tests.

pub mod postgres;
mod python_server;
pub mod s3;
pub mod smtp;
