//! The operator's egress proxy. It is asked for an address that the guard has passed, never for a
//! name, which it might resolve to something else.

use std::{net::SocketAddr, pin::pin};

use base64::{Engine, engine::general_purpose::STANDARD};
use lacre_core::FailureKind;
use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout_at};
use url::Url;

use crate::connect::{dial, dialling_order, race};
use crate::http1::{Head, Interruption, Wire};
use crate::{SendError, SetupError, Target, Trust, dns::Dns};

const MAX_ANSWER_BYTES: usize = 16 * 1024;

pub(crate) struct Proxy {
    origin: Target,
    /// A whole header line, or nothing.
    authorization: String,
}

impl Proxy {
    pub fn new(url: &Url) -> Result<Self, SetupError> {
        if url.scheme() != "http" {
            return Err(SetupError::ProxyUrl);
        }
        let origin =
            Target::parse(&url.origin().ascii_serialization()).map_err(|_| SetupError::ProxyUrl)?;
        let authorization = match (url.username(), url.password().unwrap_or_default()) {
            ("", "") => String::new(),
            (user, password) => {
                let credentials: Vec<_> =
                    percent_decode_str(&format!("{user}:{password}")).collect();
                format!("Proxy-Authorization: Basic {}\r\n", STANDARD.encode(credentials))
            }
        };
        Ok(Self { origin, authorization })
    }

    pub async fn tunnel(
        &self,
        dns: &Dns,
        to: SocketAddr,
        deadline: Instant,
    ) -> Result<TcpStream, SendError> {
        let mut socket = (self.reach(dns, deadline).await)
            .map_err(|cause| SendError::Own(format!("the proxy cannot be reached: {cause}")))?;
        let request = format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{}\r\n", self.authorization);
        let timer = pin!(sleep_until(deadline));
        let mut wire = Wire::new(&mut socket, request.as_bytes(), &[], timer, MAX_ANSWER_BYTES);
        match Head::read(&mut wire, false).await.map(|head| head.response.status) {
            Ok(200..300) => Ok(socket),
            Ok(403) => Err(SendError::receiver(
                FailureKind::AddressRefused,
                format!("not sent: the proxy forbids connections to {to}"),
            )),
            Ok(status @ 500..) => Err(SendError::receiver(
                FailureKind::Connect,
                format!("cannot connect to {to}: the proxy answered {status}"),
            )),
            Ok(407) => Err(SendError::Own("the proxy demands other credentials (407)".to_owned())),
            Ok(status) => Err(SendError::Own(format!("the proxy answered {status} to CONNECT"))),
            // A working proxy says nothing for as long as the receiver is silent.
            Err(Interruption::TimedOut) => {
                Err(SendError::timeout(&format!("connecting to {to} through the proxy")))
            }
            Err(_) => Err(SendError::Own("the proxy gave no valid answer to CONNECT".to_owned())),
        }
    }

    async fn reach(&self, dns: &Dns, deadline: Instant) -> Result<TcpStream, SendError> {
        let addresses =
            timeout_at(deadline, dns.resolve(self.origin.server_name(), Trust::Operator))
                .await
                .map_err(|_| SendError::timeout("resolving its name"))??;
        let addresses = dialling_order(&addresses, self.origin.port());
        Ok(race(&addresses, |address| dial(address, deadline)).await?.0)
    }
}
