//! Lacre's HTTP API, and the wiring of one node.

mod api;
mod http;
mod memory;
mod node;
mod private_file;
mod settings;

pub use api::openapi;
pub use node::{Node, StartError};
pub use private_file::{create_private_dir, write_private_file};
pub use settings::Settings;
