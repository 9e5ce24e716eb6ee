//! A real S3-compatible server (SeaweedFS) on loopback, which checks signatures.

use serde::Deserialize;
use serde_json::json;

use crate::python_server::PythonServer;

/// How to reach the one bucket. Its URLs are path-style.
#[derive(Clone, Debug, Deserialize)]
pub struct S3Settings {
    pub endpoint: String,
    pub bucket: String,
    pub region: String,
    pub access_key: String,
    pub secret_key: String,
}

/// Takes a few seconds to start. Removed on drop.
pub struct S3 {
    server: PythonServer,
    pub settings: S3Settings,
}

impl S3 {
    pub fn start() -> Self {
        let (server, settings) = PythonServer::start(("s3", "S3"), json!({}), "settings");
        Self { server, settings }
    }

    pub fn put(&self, key: &str, content: &[u8]) {
        self.server.call("put", json!({ "key": key, "content": content }))
    }
}
