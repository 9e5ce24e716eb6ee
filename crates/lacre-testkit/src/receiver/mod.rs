//! A webhook receiver on loopback that records what arrives and answers as the test says.
//!
//! ```text
//! let receiver = Receiver::start().await;
//! receiver.script([500, 503]); // and 200 from then on
//! create_webhook(&receiver.url("/hook")).await;
//! publish().await;
//! let attempts = receiver.wait_for(3).await;
//! ```

mod answer;
mod listener;
mod received;
mod serve;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::net::TcpSocket;
use tokio_rustls::TlsAcceptor;

pub use answer::Answer;
pub(crate) use listener::Listener;
pub use received::Received;
use serve::{Shared, State, update};

use crate::tls::Certificate;

/// How long a wait lasts before it fails the test: long enough for a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// It answers 200 until told otherwise, and stops when dropped.
pub struct Receiver {
    address: SocketAddr,
    https: bool,
    shared: Shared,
    handed_out: AtomicUsize,
    listener: Listener,
}

impl Receiver {
    /// Plain HTTP on a free port of 127.0.0.1.
    pub async fn start() -> Self {
        Self::start_at("127.0.0.1:0", None).await
    }

    /// HTTPS on a free port of 127.0.0.1.
    pub async fn start_tls(certificate: &Certificate) -> Self {
        Self::start_at("127.0.0.1:0", Some(certificate)).await
    }

    /// On any loopback address, such as `127.0.0.2:0` or that of a stopped receiver.
    pub async fn start_at(address: &str, certificate: Option<&Certificate>) -> Self {
        let address: SocketAddr = address.parse().unwrap();
        assert!(address.ip().is_loopback(), "tests stay on loopback");
        let socket =
            if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }.unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(address).unwrap();
        let address = socket.local_addr().unwrap();
        let tls = certificate.map(|it| TlsAcceptor::from(it.server_config()));
        let shared = Shared::new(State::new());
        let state = shared.clone();
        let listener = Listener::spawn(socket.listen(4096).unwrap(), move |client| {
            serve::connection(client, tls.clone(), state.clone())
        });
        Self {
            address,
            https: certificate.is_some(),
            shared,
            handed_out: AtomicUsize::new(0),
            listener,
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Its URL by address. `path` starts with a slash and may have a query.
    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.scheme(), self.address)
    }

    /// Its URL under a host name.
    pub fn url_as(&self, host: &str, path: &str) -> String {
        format!("{}://{host}:{}{path}", self.scheme(), self.port())
    }

    /// From now on, the answer to every request that the script does not cover.
    pub fn answer(&self, answer: impl Into<Answer>) {
        update(&self.shared, |state| state.standing = answer.into());
    }

    /// Answers for the next requests, one each.
    pub fn script(&self, answers: impl IntoIterator<Item = impl Into<Answer>>) {
        update(&self.shared, |state| state.script.extend(answers.into_iter().map(Into::into)));
    }

    /// Waits for the oldest request that `next` has not yet returned.
    pub async fn next(&self) -> Received {
        let position = self.handed_out.fetch_add(1, Ordering::Relaxed);
        self.wait_for_count(position + 1).await;
        self.shared.borrow().requests[position].clone()
    }

    /// Waits until `count` requests have arrived in all, and returns every one so far.
    pub async fn wait_for(&self, count: usize) -> Vec<Received> {
        self.wait_for_count(count).await;
        self.requests()
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Received> {
        self.shared.borrow().requests.clone()
    }

    /// How many requests have arrived.
    pub fn count(&self) -> usize {
        self.shared.borrow().requests.len()
    }

    /// How many connections it has ever accepted.
    pub fn connections(&self) -> usize {
        self.shared.borrow().connections
    }

    /// Waits until exactly `count` connections are open.
    pub async fn wait_until_open(&self, count: usize) {
        self.wait(&format!("{count} open connections"), |state| state.open_connections == count)
            .await;
    }

    /// How many requests are being held, with their client still waiting.
    pub fn held(&self) -> usize {
        self.shared.borrow().held.len()
    }

    /// The most that were ever held at once.
    pub fn most_held(&self) -> usize {
        self.shared.borrow().most_held
    }

    /// Waits until at least `count` requests are being held.
    pub async fn wait_until_held(&self, count: usize) {
        self.wait(&format!("{count} held requests"), |state| state.held.len() >= count).await;
    }

    /// Answers the requests now held. To stop holding later ones, first change the answer.
    pub fn release(&self) {
        update(&self.shared, |state| state.held.clear());
    }

    /// Answers the request that has been held longest.
    pub fn release_one(&self) {
        update(&self.shared, |state| state.held.pop_first()).expect("no request is held");
    }

    /// Returns once its port refuses connections and those that were open are closed.
    pub async fn stop(self) {
        self.listener.stop().await;
    }

    fn scheme(&self) -> &str {
        if self.https { "https" } else { "http" }
    }

    async fn wait_for_count(&self, count: usize) {
        self.wait(&format!("{count} requests"), |state| state.requests.len() >= count).await;
    }

    async fn wait(&self, wanted: &str, reached: impl FnMut(&State) -> bool) {
        let mut changes = self.shared.subscribe();
        if tokio::time::timeout(PATIENCE, changes.wait_for(reached)).await.is_err() {
            let state = self.shared.borrow();
            panic!(
                "the receiver waited in vain for {wanted}: it has {} requests, {} held, and {} open connections",
                state.requests.len(),
                state.held.len(),
                state.open_connections,
            );
        }
    }
}
