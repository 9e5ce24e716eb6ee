//! One connection to a receiver.

use std::collections::{BTreeMap, VecDeque};
use std::io;

use rustls::HandshakeKind;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::{oneshot, watch};
use tokio_rustls::TlsAcceptor;

use super::answer::Then;
use super::{Answer, Received};

pub(super) type Shared = watch::Sender<State>;

pub(super) struct State {
    pub script: VecDeque<Answer>,
    pub standing: Answer,
    pub requests: Vec<Received>,
    /// By position in `requests`. Dropping a sender releases its request.
    pub held: BTreeMap<usize, oneshot::Sender<()>>,
    pub most_held: usize,
    pub connections: usize,
    pub open_connections: usize,
}

impl State {
    pub fn new() -> Self {
        Self {
            script: VecDeque::new(),
            standing: Answer::ok(),
            requests: Vec::new(),
            held: BTreeMap::new(),
            most_held: 0,
            connections: 0,
            open_connections: 0,
        }
    }

    fn take_early_answer(&mut self) -> Option<Answer> {
        if self.script.is_empty() {
            return self.standing.early.then(|| self.standing.clone());
        }
        self.script.pop_front_if(|answer| answer.early)
    }

    /// One step, so that a test which has seen a request can release it or change the next answer.
    fn record(&mut self, request: Received) -> (Answer, Option<(usize, oneshot::Receiver<()>)>) {
        let answer = self.script.pop_front().unwrap_or_else(|| self.standing.clone());
        let position = self.requests.len();
        self.requests.push(request);
        let hold = answer.held.then(|| {
            let (release, released) = oneshot::channel();
            self.held.insert(position, release);
            self.most_held = self.most_held.max(self.held.len());
            (position, released)
        });
        (answer, hold)
    }
}

/// Changes the state and wakes whoever waits on it.
pub(super) fn update<T>(shared: &Shared, change: impl FnOnce(&mut State) -> T) -> T {
    let mut result = None;
    shared.send_modify(|state| result = Some(change(state)));
    result.unwrap()
}

pub(super) async fn connection(
    socket: TcpStream,
    tls: Option<TlsAcceptor>,
    shared: Shared,
) -> io::Result<()> {
    update(&shared, |state| {
        state.connections += 1;
        state.open_connections += 1;
    });
    let outcome = async {
        socket.set_nodelay(true)?;
        let Some(tls) = tls else { return converse(socket, false, &shared).await };
        let stream = tls.accept(socket).await?;
        let resumed = stream.get_ref().1.handshake_kind() == Some(HandshakeKind::Resumed);
        converse(stream, resumed, &shared).await
    }
    .await;
    update(&shared, |state| state.open_connections -= 1);
    outcome
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    tls_resumed: bool,
    shared: &Shared,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut request = Received { tls_resumed, ..Received::read_head(&mut stream).await? };
        if let Some(answer) = update(shared, State::take_early_answer) {
            reply(&mut stream, &answer).await?;
            request.read_body(&mut stream).await?;
            update(shared, |state| state.requests.push(request));
            continue;
        }
        request.read_body(&mut stream).await?;
        let (answer, hold) = update(shared, |state| state.record(request));
        if let Some((position, released)) = hold {
            tokio::select! {
                _ = released => {}
                _ = stream.fill_buf() => {
                    update(shared, |state| state.held.remove(&position));
                    return Ok(());
                }
            }
        }
        reply(&mut stream, &answer).await?;
    }
}

/// `Ok` only if the connection is to go on.
async fn reply(stream: &mut (impl AsyncWrite + Unpin), answer: &Answer) -> io::Result<()> {
    stream.write_all(&answer.bytes()).await?;
    stream.flush().await?;
    match &answer.then {
        Then::KeepAlive => Ok(()),
        Then::Close => Err(io::ErrorKind::ConnectionAborted.into()),
        Then::Hang => std::future::pending().await,
        Then::Repeat { bytes, pause } => loop {
            tokio::time::sleep(*pause).await;
            stream.write_all(bytes).await?;
            stream.flush().await?;
        },
    }
}
