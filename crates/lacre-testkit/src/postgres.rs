//! Throwaway PostgreSQL servers on loopback. Every call blocks until it has taken effect.

use std::sync::LazyLock;

use serde::Serialize;
use serde_json::json;

use crate::python_server::PythonServer;

/// The URL of a new, empty database, on a server that all tests of this process share and that
/// ends with it. A test that stops or freezes the server starts its own [`Postgres`].
pub fn database_url() -> String {
    static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::start);
    SHARED.new_database()
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct PostgresOptions {
    /// Keep PostgreSQL's own `fsync` settings. Without them it still survives
    /// [`Postgres::crash`], but its speed says nothing.
    pub durable: bool,
    /// Refuse clear connections. The certificate is for `127.0.0.1` and `localhost`.
    pub tls: bool,
}

/// A server with password authentication, removed on drop.
pub struct Postgres {
    server: PythonServer,
    port: u16,
}

impl Postgres {
    pub fn start() -> Self {
        Self::with(PostgresOptions::default())
    }

    pub fn with(options: PostgresOptions) -> Self {
        let (server, port) = PythonServer::start(("postgres", "Postgres"), options, "port");
        Self { server, port }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The URL of the `postgres` database, as a superuser.
    pub fn url(&self) -> String {
        self.server.ask("url")
    }

    /// Creates an empty database and returns its URL.
    pub fn new_database(&self) -> String {
        self.server.ask("new_database")
    }

    /// The root that signed the server's certificate; empty without TLS.
    pub fn root_pem(&self) -> String {
        self.server.ask("root_pem")
    }

    /// What `psql` prints for a statement in the `postgres` database, without headings.
    pub fn sql(&self, statement: &str) -> String {
        self.server.call("sql", json!({ "statement": statement }))
    }

    /// Ends every session and shuts down cleanly.
    pub fn stop(&self) {
        self.server.ask("stop")
    }

    /// Kills every process of the server at once, so that the next start recovers from the log.
    pub fn crash(&self) {
        self.server.ask("crash")
    }

    /// After a stop or a crash: the same data, on the same port.
    pub fn start_again(&self) {
        self.server.ask("start")
    }

    /// Connections stay open, and nothing answers on them.
    pub fn freeze(&self) {
        self.server.ask("freeze")
    }

    pub fn thaw(&self) {
        self.server.ask("thaw")
    }
}

#[cfg(test)]
mod tests {
    use std::{net::TcpStream, path::Path};

    use super::*;

    #[test]
    fn data_outlives_a_crash_and_a_stop_but_not_the_drop() {
        let server = Postgres::with(PostgresOptions { durable: true, tls: true });
        let address = ("127.0.0.1", server.port());
        server.sql("CREATE TABLE kept AS SELECT 7");
        for end in [Postgres::crash, Postgres::stop] {
            end(&server);
            assert!(TcpStream::connect(address).is_err());
            server.start_again();
            assert_eq!(server.sql("TABLE kept"), "7");
        }
        assert_eq!([server.sql("SHOW fsync"), server.sql("SHOW ssl")], ["on", "on"]);

        let folder = server.sql("SHOW data_directory");
        server.freeze();
        drop(server);
        assert!(TcpStream::connect(address).is_err());
        assert!(!Path::new(&folder).exists());
    }

    #[test]
    fn tests_share_a_server_and_not_a_database() {
        let urls = [database_url(), database_url()];
        let [first, second] = urls.each_ref().map(|url| url.rsplit_once('/').unwrap());
        assert_eq!(first.0, second.0);
        assert_ne!(first.1, second.1);
    }
}
