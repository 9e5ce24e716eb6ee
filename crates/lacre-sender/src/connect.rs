//! Opening a connection: resolve, judge each address, dial that very address, shake hands.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::task::{Context, Waker};
use std::{io, pin::Pin, sync::OnceLock, time::Duration};

use futures_util::{StreamExt, future::OptionFuture, stream::FuturesUnordered};
use lacre_core::FailureKind;
use tokio::time::{Instant, sleep, timeout_at};
use tokio::{io::AsyncWrite, net::TcpStream};
use tokio_rustls::TlsConnector;

use crate::dns::{Dns, Found};
use crate::stream::{Stream, TlsStream};
use crate::{AddressPolicy, Request, SendError, Trust, proxy::Proxy, tls};

/// How long an address may stay silent before the next is dialled beside it (RFC 8305).
const STAGGER: Duration = Duration::from_millis(250);
/// Bounds the sockets held by one request to a host with many silent addresses.
const MAX_DIALS_AT_ONCE: usize = 4;
/// Of one answer from DNS, which can list thousands.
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
        &Request { target, ports, trust, .. }: &Request<'_>,
        deadline: Instant,
        reached: &mut Option<IpAddr>,
    ) -> Result<Connection, SendError> {
        self.policy.admit_url(target, ports, trust)?;
        let found = timeout_at(deadline, self.dns.find(target.server_name(), trust)).await;
        let found = found.map_err(|_| SendError::timeout("resolving the host in DNS"))??;
        let first_dialled = &OnceLock::new();
        let attempt = |address: SocketAddr| async move {
            self.policy.admit(address.ip(), target, ports, trust)?;
            first_dialled.get_or_init(|| address.ip());
            match &self.proxy {
                Some(proxy) if trust == Trust::Guarded => {
                    proxy.tunnel(&self.dns, address, deadline).await
                }
                _ => dial(address, deadline).await,
            }
        };
        let raced = race(found, target.port(), deadline, attempt).await;
        *reached =
            raced.as_ref().map(|(_, address)| address.ip()).ok().or(first_dialled.get().copied());
        let (socket, address) = raced?;
        let stream: Box<dyn Stream> = if target.is_https() {
            let handshake = self.tls.connect(target.server_name().clone(), socket);
            let outcome = timeout_at(deadline, handshake).await;
            let outcome = outcome.map_err(|_| SendError::timeout("making the TLS handshake"))?;
            Box::new(TlsStream::new(outcome.map_err(|error| handshake_failure(&error))?))
        } else {
            Box::new(socket)
        };
        Ok(Connection { stream, address: address.ip(), opened: Instant::now() })
    }
}

/// The families take turns, IPv4 first, so that a broken one delays the other by one step only.
fn dialling_order(addresses: &[IpAddr], port: u16) -> VecDeque<SocketAddr> {
    let (v4, v6): (Vec<_>, Vec<_>) = (addresses.iter())
        .map(|address| SocketAddr::new(address.to_canonical(), port))
        .partition(SocketAddr::is_ipv4);
    let turns = (0..addresses.len()).flat_map(|turn| [v4.get(turn), v6.get(turn)]);
    turns.flatten().copied().take(MAX_DIALS).collect()
}

/// The first address to answer. Those that DNS gives late join the race, which waits for them when
/// all the others have failed. Each `attempt` must end by itself at the deadline.
pub(crate) async fn race<F: Future<Output = Result<TcpStream, SendError>>>(
    Found { addresses, mut late }: Found<'_>,
    port: u16,
    deadline: Instant,
    attempt: impl Fn(SocketAddr) -> F,
) -> Result<(TcpStream, SocketAddr), SendError> {
    let mut waiting = dialling_order(&addresses, port);
    let mut most_at_once = MAX_DIALS_AT_ONCE;
    let mut dialling = FuturesUnordered::new();
    let mut failures = Vec::new();
    loop {
        // An attempt begun past the deadline would blame the proxy for having no time.
        if !failures.is_empty() && Instant::now() >= deadline {
            (waiting, late) = (VecDeque::new(), None);
        }
        if dialling.len() < most_at_once
            && let Some(address) = waiting.pop_front()
        {
            let attempt = attempt(address);
            dialling.push(async move { attempt.await.map(|socket| (socket, address)) });
        }
        let more = OptionFuture::from(late.as_mut().map(|late| timeout_at(deadline, late)));
        tokio::select! {
            biased;
            Some(outcome) = dialling.next() => match outcome {
                Ok(connected) => return Ok(connected),
                Err(failure) => failures.push(failure),
            },
            Some(more) = more => {
                // The late family goes next, even if silent addresses hold every place.
                let earlier = waiting;
                waiting = dialling_order(&more.unwrap_or_default(), port);
                waiting.extend(earlier);
                (late, most_at_once) = (None, most_at_once + 1);
            }
            () = sleep(STAGGER), if !waiting.is_empty() => {}
            else => break,
        }
    }
    // An address that Lacre could not even try might have worked. After that, a timeout says more
    // than the instant failure of a family that this machine has no route for, and any
    // failure says more than an address that was not permitted.
    let most_telling = failures.into_iter().min_by_key(|failure| match failure {
        SendError::Own(_) => 0,
        SendError::Receiver { kind: FailureKind::Timeout, .. } => 1,
        SendError::Receiver { kind: FailureKind::AddressRefused, .. } => 3,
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
