//! Reaching PostgreSQL: its URL, TLS, and a pool of connections.

mod connection;
mod wire;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::connection::PostgresConnection;
use super::Connection;
use crate::{Result, StoreError};

pub(crate) struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
    /// Bounded by its users: the delivery loop, its settler, and the permits of `Store::run`.
    idle: Mutex<Vec<PostgresConnection>>,
}

impl Postgres {
    pub fn new(url: &str, tls: Arc<rustls::ClientConfig>) -> Result<Self> {
        let mut tls = Arc::unwrap_or_clone(tls);
        // A server asks for it under `sslnegotiation=direct`.
        tls.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self {
            config: parse_url(url)?,
            tls: MakeRustlsConnect::new(tls),
            idle: Mutex::default(),
        })
    }

    pub fn with<T>(&self, run: impl FnOnce(&mut dyn Connection) -> T) -> Result<T> {
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(PostgresConnection::is_open);
        let mut connection =
            idle.map_or_else(|| PostgresConnection::open(&self.config, self.tls.clone()), Ok)?;
        let result = run(&mut connection);
        if connection.is_reusable() {
            self.idle.lock().push(connection);
        } else {
            // Whatever broke this one has most likely broken the others.
            self.idle.lock().clear();
        }
        Ok(result)
    }
}

fn parse_url(url: &str) -> Result<Config> {
    // The certificate and its name are verified whenever TLS is used, so these mean `require`.
    let url = url
        .replace("sslmode=verify-full", "sslmode=require")
        .replace("sslmode=verify-ca", "sslmode=require");
    let mut config: Config = url.parse().map_err(|_| {
        // The parser's message may quote the password.
        StoreError::Setup(
            "the database URL must look like postgres://user:password@host:5432/database, with \
             sslmode=disable, prefer or require; a root certificate goes in --ca-file"
                .into(),
        )
    })?;
    // A local server usually offers TLS with a self-signed certificate, and needs none.
    let local = config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(std::net::IpAddr::is_loopback);
    if config.get_ssl_mode() == SslMode::Prefer && local {
        config.ssl_mode(SslMode::Disable);
    }
    if config.get_application_name().is_none() {
        config.application_name("lacre");
    }
    // For each address, so that a silent one leaves time for the next.
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(2));
    }
    config.keepalives_idle(Duration::from_secs(30));
    Ok(config)
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_given_up_only_for_a_server_on_this_machine() {
        for (url, mode) in [
            ("postgres://localhost/lacre", SslMode::Disable),
            ("postgres://localhost,db.test/lacre", SslMode::Prefer),
            ("postgres://localhost/lacre?hostaddr=192.0.2.5", SslMode::Prefer),
            ("postgres:///lacre?hostaddr=192.0.2.5", SslMode::Prefer),
            ("postgres://localhost/lacre?sslmode=verify-full", SslMode::Require),
        ] {
            assert_eq!(parse_url(url).unwrap().get_ssl_mode(), mode, "{url}");
        }
    }
}
