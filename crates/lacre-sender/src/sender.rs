//! The sender itself: a pooled connection if there is one, else a new one.

use std::{
    borrow::Cow,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use tokio::time::{Instant, timeout};

use crate::connect::{Connection, Connector};
use crate::http1::{self, Exchange};
use crate::pool::{Key, Pool};
use crate::{AddressPolicy, SendError, SetupError, Target, Trust, UrlRejection};
use crate::{dns::Dns, proxy::Proxy};

/// How long someone who saves a URL waits for DNS.
const CHECK_DEADLINE: Duration = Duration::from_secs(4);
/// Below the minute after which common load balancers drop a quiet connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// Without it, a busy connection would never notice that its host has moved.
const MAX_CONNECTION_AGE: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct SenderSettings {
    pub policy: AddressPolicy,
    /// From [`tls_config`](crate::tls_config).
    pub tls: Arc<rustls::ClientConfig>,
    /// Empty for the system's.
    pub dns_servers: Vec<SocketAddr>,
    /// An `http://` proxy that tunnels every guarded request.
    pub proxy: Option<url::Url>,
    /// Over all origins. Each is a file descriptor.
    pub max_idle_connections: usize,
}

/// One POST.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub target: &'a Target,
    /// The ports that the contract allows; empty for any.
    pub ports: &'a [u16],
    pub trust: Trust,
    /// Sent in this order and letter case, after `Host` and before `Content-Length`.
    pub headers: &'a [(Cow<'a, str>, String)],
    pub body: &'a [u8],
    /// One deadline for everything, from DNS onward.
    pub timeout: Duration,
    /// How many bytes of the response's body to keep.
    pub keep_body: usize,
    pub keep_headers: bool,
}

/// A status line, with as much of what followed it as came promptly.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Response {
    pub status: u16,
    /// Empty unless `keep_headers` was set.
    pub headers: Vec<(String, String)>,
    pub location: Option<String>,
    pub retry_after: Option<String>,
    /// Cut at `keep_body`, and never inflated.
    pub body: Vec<u8>,
    /// The headers were too long or too slow, or the connection closed among them.
    pub headers_cut: bool,
    /// `body` may lack something: there was more than `keep_body`, or its end never came.
    pub body_cut: bool,
}

/// Clones share their connections, DNS cache and TLS sessions.
#[derive(Clone)]
pub struct Sender(Arc<Shared>);

struct Shared {
    connector: Connector,
    pool: Pool<Connection>,
}

impl Sender {
    pub fn new(settings: SenderSettings) -> Result<Self, SetupError> {
        let connector = Connector {
            policy: settings.policy,
            dns: Dns::new(&settings.dns_servers)?,
            tls: settings.tls.into(),
            proxy: settings.proxy.as_ref().map(Proxy::new).transpose()?,
        };
        let pool = Pool::new(settings.max_idle_connections, IDLE_TIMEOUT);
        Ok(Self(Arc::new(Shared { connector, pool })))
    }

    /// May this URL be saved? Its host must resolve, and only to permitted addresses. The receiver
    /// is not contacted.
    pub async fn check(
        &self,
        target: &Target,
        ports: &[u16],
        trust: Trust,
    ) -> Result<(), UrlRejection> {
        let Connector { policy, dns, .. } = &self.0.connector;
        policy.admit_url(target, ports, trust)?;
        let host = target.host();
        let unresolved = |cause| UrlRejection::Unresolved { host: host.into(), cause };
        let silence = |_| format!("the host {host} does not resolve: DNS did not answer in time");
        let addresses = timeout(CHECK_DEADLINE, Box::pin(dns.resolve(target.server_name(), trust)))
            .await
            .map_err(silence)
            .and_then(|resolved| resolved.map_err(|error| error.to_string()))
            .map_err(unresolved)?;
        Ok(addresses.into_iter().try_for_each(|it| policy.admit(it, target, ports, trust))?)
    }

    /// Any status is `Ok`. Dropping the future closes its connection.
    pub async fn send(&self, request: Request<'_>) -> Result<Response, SendError> {
        self.send_noting_address(request, &mut None).await
    }

    /// Like `send`. Sets `address` to the one that it connected to, or else to the first that it dialled.
    pub async fn send_noting_address(
        &self,
        request: Request<'_>,
        address: &mut Option<IpAddr>,
    ) -> Result<Response, SendError> {
        let now = Instant::now();
        let deadline = now + request.timeout;
        let head = http1::request_head(&request)?;
        let key = (request.trust, request.target.shared_origin());
        let mut pooled = self.take_pooled(&key, &request, now);
        loop {
            let reused = pooled.is_some();
            let mut connection = match pooled.take() {
                Some(connection) => connection,
                // Boxed, so that the usual case does not carry the state of DNS and a handshake.
                None => Box::pin(self.0.connector.connect(&request, deadline, address)).await?,
            };
            *address = Some(connection.address);
            match http1::exchange(&mut *connection.stream, &head, &request, deadline).await {
                Exchange::KeptAlive(response) => {
                    self.0.pool.put(key, connection, Instant::now());
                    return Ok(response);
                }
                Exchange::HungUp(_) if reused => {}
                Exchange::HungUp(outcome) | Exchange::Ended(outcome) => return outcome,
            }
        }
    }

    /// How many connections are open and waiting for a request.
    pub fn idle_connections(&self) -> usize {
        self.0.pool.len()
    }

    fn take_pooled(&self, key: &Key, request: &Request<'_>, now: Instant) -> Option<Connection> {
        let &Request { target, ports, trust, .. } = request;
        loop {
            let mut connection = self.0.pool.take(key)?;
            // It may have been opened under a contract that allows other ports.
            self.0.connector.policy.admit(connection.address, target, ports, trust).ok()?;
            if now - connection.opened < MAX_CONNECTION_AGE
                && http1::is_quiet(&mut *connection.stream)
            {
                return Some(connection);
            }
        }
    }
}
