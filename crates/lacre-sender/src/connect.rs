//! Opening a connection: resolve, judge each address, dial that very address, shake hands.

use std::net::{IpAddr, SocketAddr};
use std::task::{Context, Waker};
use std::{io, pin::Pin, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use lacre_core::FailureKind;
use tokio::time::{Instant, sleep, timeout_at};
use tokio::{io::AsyncWrite, net::TcpStream};
use tokio_rustls::TlsConnector;

use crate::{AddressPolicy, Request, SendError, Trust, dns::Dns, http1::Stream, proxy::Proxy, tls};

/// How long an address may stay silent before the next is dialled beside it (RFC 8305).
const STAGGER: Duration = Duration::from_millis(250);
/// Bounds the sockets held by one request to a host with many silent addresses.
const MAX_DIALS_AT_ONCE: usize = 4;
/// DNS can list thousands.
const MAX_DIALS: usize = 16;

pub(crate) struct Connection {
    pub stream: Box<dyn Stream>,
    /// The receiver's address, even behind the proxy.
    pub address: IpAddr,
    pub opened: Instant,
}

impl Drop for Connection {
    /// TLS wants a closing alert (RFC 9112, 9.8), which dropping the stream does not send. It is
    /// not waited for.
    fn drop(&mut self) {
        let _ = Pin::new(&mut self.stream).poll_shutdown(&mut Context::from_waker(Waker::noop()));
    }
}

pub(crate) struct Connector {
    pub policy: AddressPolicy,
    pub dns: Dns,
    pub tls: TlsConnector,
    pub proxy: Option<Proxy>,
}

impl Connector {
    pub async fn connect(
        &self,
        request: &Request<'_>,
        deadline: Instant,
    ) -> Result<Connection, SendError> {
        let addresses = self.permitted_addresses(request, deadline).await?;
        let (socket, address) = match &self.proxy {
            Some(proxy) if request.trust == Trust::Guarded => {
                race(&addresses, |address| proxy.tunnel(&self.dns, address, deadline)).await?
            }
            _ => race(&addresses, |address| dial(address, deadline)).await?,
        };
        let stream: Box<dyn Stream> = if request.target.is_https() {
            let handshake = self.tls.connect(request.target.server_name().clone(), socket);
            let outcome = timeout_at(deadline, handshake).await;
            let outcome = outcome.map_err(|_| SendError::timeout("making the TLS handshake"))?;
            Box::new(outcome.map_err(|error| handshake_failure(&error))?)
        } else {
            Box::new(socket)
        };
        Ok(Connection { stream, address: address.ip(), opened: Instant::now() })
    }

    async fn permitted_addresses(
        &self,
        &Request { target, ports, trust, .. }: &Request<'_>,
        deadline: Instant,
    ) -> Result<Vec<SocketAddr>, SendError> {
        self.policy.admit_url(target, ports, trust)?;
        let resolved = timeout_at(deadline, self.dns.resolve(target.server_name(), trust)).await;
        let mut addresses =
            resolved.map_err(|_| SendError::timeout("resolving the host in DNS"))??;
        let mut refusal = None;
        addresses.retain(|address| {
            let verdict = self.policy.admit(*address, target, ports, trust);
            verdict.map_err(|reason| refusal = Some(reason)).is_ok()
        });
        match refusal {
            Some(refusal) if addresses.is_empty() => Err(refusal.into()),
            _ => Ok(dialling_order(&addresses, target.port())),
        }
    }
}

/// The families take turns, IPv4 first, so that a broken one delays the other by one step only.
pub(crate) fn dialling_order(addresses: &[IpAddr], port: u16) -> Vec<SocketAddr> {
    let (v4, v6): (Vec<_>, Vec<_>) = (addresses.iter())
        .map(|address| SocketAddr::new(address.to_canonical(), port))
        .partition(SocketAddr::is_ipv4);
    (0..addresses.len()).flat_map(|turn| [v4.get(turn), v6.get(turn)]).flatten().copied().collect()
}

/// The first address to answer. Each `attempt` must end by itself at the deadline.
pub(crate) async fn race<F: Future<Output = Result<TcpStream, SendError>>>(
    addresses: &[SocketAddr],
    attempt: impl Fn(SocketAddr) -> F,
) -> Result<(TcpStream, SocketAddr), SendError> {
    let mut waiting = addresses.iter().copied().take(MAX_DIALS);
    let mut dialling = FuturesUnordered::new();
    let mut failures = Vec::new();
    loop {
        if dialling.len() < MAX_DIALS_AT_ONCE
            && let Some(address) = waiting.next()
        {
            let attempt = attempt(address);
            dialling.push(async move { attempt.await.map(|socket| (socket, address)) });
        }
        tokio::select! {
            biased;
            outcome = dialling.next() => match outcome {
                Some(Ok(connected)) => return Ok(connected),
                Some(Err(failure)) => {
                    // An attempt begun past the deadline would blame the proxy for having no time.
                    if matches!(failure, SendError::Receiver { kind: FailureKind::Timeout, .. }) {
                        waiting.by_ref().for_each(drop);
                    }
                    failures.push(failure);
                }
                None => break,
            },
            () = sleep(STAGGER), if waiting.len() > 0 => {}
        }
    }
    // An address that Lacre could not even try might have worked. After that, a timeout says more
    // than the instant failure of a family that this machine has no route for.
    let most_telling = failures.into_iter().min_by_key(|failure| match failure {
        SendError::Own(_) => 0,
        SendError::Receiver { kind: FailureKind::Timeout, .. } => 1,
        SendError::Receiver { .. } => 2,
    });
    Err(most_telling
        .unwrap_or_else(|| SendError::receiver(FailureKind::Dns, "the host has no address")))
}

pub(crate) async fn dial(address: SocketAddr, deadline: Instant) -> Result<TcpStream, SendError> {
    timeout_at(deadline, TcpStream::connect(address))
        .await
        .map_err(|_| SendError::timeout(&format!("connecting to {address}")))?
        .and_then(|socket| socket.set_nodelay(true).map(|()| socket))
        .map_err(|error| dial_failure(address, &error))
}

fn dial_failure(address: SocketAddr, error: &io::Error) -> SendError {
    // For IPv6 the same error nearly always means that this machine has no IPv6, which waiting
    // would never cure.
    if error.kind() == io::ErrorKind::AddrNotAvailable && address.is_ipv4() {
        return SendError::Own(format!("Lacre has no free local port: {error}"));
    }
    SendError::exhaustion(error).unwrap_or_else(|| {
        SendError::receiver(FailureKind::Connect, format!("cannot connect to {address}: {error}"))
    })
}

fn handshake_failure(error: &io::Error) -> SendError {
    tls::explain(error).unwrap_or_else(|| {
        let message = format!(
            "the connection closed during the TLS handshake ({error}); check that this port serves \
             HTTPS for this host, with TLS 1.2 or 1.3"
        );
        SendError::receiver(FailureKind::Tls, message)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn address_families_take_turns() {
        let addresses = ["::1", "::2", "::3", "127.0.0.1", "::ffff:127.0.0.2"];
        let order = dialling_order(&addresses.map(|it| it.parse().unwrap()), 1);
        let order: Vec<_> = order.iter().map(|it| it.ip().to_string()).collect();
        assert_eq!(order, ["127.0.0.1", "::1", "127.0.0.2", "::2", "::3"]);
    }

    #[test]
    fn running_out_of_ports_is_an_own_fault_but_lacking_ipv6_is_not() {
        let failure = |address: &str| {
            dial_failure(address.parse().unwrap(), &io::ErrorKind::AddrNotAvailable.into())
        };
        assert!(matches!(failure("127.0.0.1:1"), SendError::Own(_)));
        assert!(matches!(
            failure("[::1]:1"),
            SendError::Receiver { kind: FailureKind::Connect, .. }
        ));
    }
}
