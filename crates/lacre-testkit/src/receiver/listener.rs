//! An accept loop that takes its connections with it when it stops.

use std::io;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};

pub(crate) struct Listener {
    /// Dropping it ends the loop.
    running: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Listener {
    pub fn spawn<F>(socket: TcpListener, serve: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let (running, mut stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    accepted = socket.accept() => {
                        connections.spawn(serve(accepted.expect("a test server cannot accept").0));
                    }
                    Some(_) = connections.join_next() => {}
                    _ = &mut stopped => break,
                }
            }
            drop(socket);
            connections.shutdown().await;
        });
        Self { running, task }
    }

    pub async fn stop(self) {
        drop(self.running);
        self.task.await.unwrap();
    }
}
