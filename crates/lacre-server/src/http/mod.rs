//! Accepting connections, so that slow or idle clients cannot use them all up.

mod connections;
mod request_log;
mod unread;
mod unsent;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::Router;
use hyper::{
    Request, Response,
    body::Incoming,
    header::{CONNECTION, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::Service as _;

pub(crate) use self::request_log::Refused;
use self::{
    connections::{Connections, Progress},
    request_log::RequestLog,
    unread::Unread,
    unsent::Recipient,
};

/// Also the most that one connection buffers.
const LARGEST_HEAD: usize = 64 << 10;
const LINGER: Duration = Duration::from_secs(2);

pub(crate) struct Server {
    pub router: Router,
    pub tls: Option<TlsAcceptor>,
    pub most_connections: usize,
    pub stop: CancellationToken,
}

impl Server {
    /// Returns once it has been told to stop and every open request has been answered.
    pub async fn run(self, listener: TcpListener) {
        let (server, mut tasks) = (Arc::new(self), JoinSet::new());
        let mut connections = Connections::default();
        let mut tick = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                () = server.stop.cancelled() => break,
                _ = tick.tick() => connections.close_stalled(Instant::now()),
                Some(ended) = tasks.join_next_with_id() => {
                    connections.forget(ended.map_or_else(|error| error.id(), |(id, ())| id));
                }
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        connections.make_room(server.most_connections);
                        let progress = Arc::new(Progress::new(Instant::now()));
                        connections.add(tasks.spawn(server.clone().serve(stream, progress.clone())), progress);
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(Duration::from_millis(50)).await;
                    }
                },
            }
        }
        drop(listener);
        while tasks.join_next().await.is_some() {}
    }

    async fn serve(self: Arc<Self>, mut stream: TcpStream, progress: Arc<Progress>) {
        // Failing here, as in all that follows, only means that the client has gone.
        _ = stream.set_nodelay(true);
        match &self.tls {
            None => self.answer(&mut stream, progress).await,
            Some(acceptor) => {
                let handshake = Box::pin(acceptor.accept(&mut stream));
                if let Some(Ok(tls)) = self.stop.run_until_cancelled(handshake).await {
                    Box::pin(self.answer(tls, progress)).await;
                }
            }
        }
        // Closing with a refused body unread would reset the connection, and lose the refusal.
        _ = stream.shutdown().await;
        let mut sink = tokio::io::sink();
        let drain = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut sink));
        self.stop.run_until_cancelled(drain).await;
    }

    async fn answer(&self, io: impl AsyncRead + AsyncWrite + Unpin, progress: Arc<Progress>) {
        let unread = Unread::default();
        let service = service_fn(|request: Request<Incoming>| {
            let log = RequestLog::begin(&request);
            progress.note_request(log.started);
            let recipient = Recipient::of(&request);
            let response = self.router.clone().call(request.map(|body| unread.watch(body)));
            let (progress, unread) = (&progress, &unread);
            async move {
                let Ok(mut response) = response.await;
                if let Some(recipient) = recipient {
                    response = recipient.charge(response).await;
                }
                if unread.remains() {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                let now = log.end(&mut response);
                let (head, body) = response.into_parts();
                let body = progress.note_answer(now, body).await;
                Ok::<_, !>(Response::from_parts(head, body))
            }
        });
        let mut options = http1::Builder::new();
        options.header_read_timeout(None).max_buf_size(LARGEST_HEAD);
        let mut connection = std::pin::pin!(options.serve_connection(TokioIo::new(io), service));
        // A token of its own, since every poll of this future takes the token's lock.
        if self.stop.child_token().run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
}
