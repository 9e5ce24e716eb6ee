//! A receiver on this machine that verifies what it gets.

use std::{
    collections::{HashSet, VecDeque},
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    routing::post,
};
use http::{HeaderMap, StatusCode, Uri};
use tokio::{net::TcpListener, sync::mpsc, task::JoinHandle, time::timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Arrival, Inspector, SavedRequest, now, request::LARGEST_REQUEST};

/// Past this many unread arrivals, senders wait.
const UNREAD: usize = 64;
const CLOSING: Duration = Duration::from_secs(1);
const REMEMBERED_IDS: usize = 100_000;

/// Bound, but not yet answering: a webhook's secret is only known once its URL is.
pub struct LocalReceiver {
    listener: TcpListener,
    address: SocketAddr,
}

struct Shared {
    inspector: Inspector,
    arrivals: mpsc::Sender<Arrival>,
    memory: Memory,
}

#[derive(Clone, Default)]
struct Memory(Arc<Mutex<Remembered>>);

#[derive(Default)]
struct Remembered {
    accepted: HashSet<String>,
    next_statuses: VecDeque<u16>,
}

impl Memory {
    fn lock(&self) -> MutexGuard<'_, Remembered> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LocalReceiver {
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        Ok(Self { address: listener.local_addr()?, listener })
    }

    /// Any other path works too.
    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    /// Answers 200 to a request that verifies and 4xx to any other, until the result is dropped.
    pub fn start(self, inspector: Inspector) -> Arrivals {
        let ((arrivals, unread), memory) = (mpsc::channel(UNREAD), Memory::default());
        let shared = Arc::new(Shared { inspector, arrivals, memory: memory.clone() });
        let app =
            Router::new().fallback(post(receive)).layer(DefaultBodyLimit::max(LARGEST_REQUEST));
        let stop = CancellationToken::new();
        let server = axum::serve(self.listener, app.with_state(shared));
        let server = tokio::spawn(
            server.with_graceful_shutdown(stop.clone().cancelled_owned()).into_future(),
        );
        Arrivals { unread, memory, server, stop: stop.drop_guard() }
    }
}

/// The requests that reach a [`LocalReceiver`], in order.
pub struct Arrivals {
    unread: mpsc::Receiver<Arrival>,
    memory: Memory,
    server: JoinHandle<io::Result<()>>,
    stop: DropGuard,
}

impl Arrivals {
    /// Waits for the next request. `None` if the receiver has stopped.
    pub async fn next(&mut self) -> Option<Arrival> {
        self.unread.recv().await
    }

    /// Stops, and gives the answers that are on their way a moment to leave.
    pub async fn close(self) {
        drop((self.unread, self.stop));
        // A client that keeps its request open is not waited for.
        timeout(CLOSING, self.server).await.ok();
    }

    /// Answers one more of the coming verified requests with this status, as to show a retry.
    pub fn answer_next_with(&self, status: u16) {
        self.memory.lock().next_statuses.push_back(status);
    }
}

impl Remembered {
    fn answer(&mut self, arrival: &mut Arrival) {
        arrival.status = self.next_statuses.pop_front().unwrap_or(arrival.status);
        let Some(id) = &arrival.id else { return };
        arrival.duplicate = self.accepted.contains(id);
        if self.accepted.len() == REMEMBERED_IDS {
            self.accepted.clear();
        }
        if (200..300).contains(&arrival.status) {
            self.accepted.insert(id.clone());
        }
    }
}

async fn receive(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, String) {
    let text = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    let headers = headers.iter().map(text).collect();
    let mut request = SavedRequest { url: None, headers, body: body.into() };
    request.url = request.header("host").map(|host| format!("http://{host}{uri}"));
    let mut arrival = shared.inspector.inspect(request, now());
    if arrival.verified {
        shared.memory.lock().answer(&mut arrival);
    }
    let status = StatusCode::from_u16(arrival.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    // The causes come from trying the secret, so they are for this terminal only.
    let reason = arrival.refusal.as_ref().map(|refusal| refusal.error.clone()).unwrap_or_default();
    match shared.arrivals.send(arrival).await {
        Ok(()) => (status, reason),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the receiver is stopping".into()),
    }
}
