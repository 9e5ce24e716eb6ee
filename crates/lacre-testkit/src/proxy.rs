//! An HTTP CONNECT proxy that tunnels to loopback addresses only.

use std::{io, net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use tokio::io::{AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::receiver::{Listener, Received};

/// It goes down when dropped.
pub struct Proxy {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    listener: Listener,
}

#[derive(Default)]
struct State {
    requests: Vec<Received>,
    refusal: Option<u16>,
}

impl Proxy {
    pub async fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = socket.local_addr().unwrap();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let listener = Listener::spawn(socket, move |client| tunnel(client, shared.clone()));
        Self { address, state, listener }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `http://127.0.0.1:<port>`
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The CONNECT requests so far. The `target` of each is where it asked to go.
    pub fn requests(&self) -> Vec<Received> {
        self.state.lock().requests.clone()
    }

    /// From now on every request gets this status and no tunnel.
    pub fn refuse_with(&self, status: u16) {
        self.state.lock().refusal = Some(status);
    }

    /// Returns once the port refuses connections and every tunnel is closed.
    pub async fn stop(self) {
        self.listener.stop().await;
    }
}

async fn tunnel(client: TcpStream, state: Arc<Mutex<State>>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let request = Received::read_head(&mut client).await?;
    let destination = request.target.parse::<SocketAddr>().ok().filter(|it| it.ip().is_loopback());
    let refusal = {
        let mut state = state.lock();
        state.requests.push(request);
        state.refusal
    };
    let upstream = match (refusal, destination) {
        (Some(status), _) => Err(status),
        (None, None) => Err(403),
        (None, Some(destination)) => TcpStream::connect(destination).await.map_err(|_| 502),
    };
    match upstream {
        Ok(mut upstream) => {
            client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
            copy_bidirectional(&mut client, &mut upstream).await.map(drop)
        }
        Err(status) => {
            client.write_all(format!("HTTP/1.1 {status} Refused\r\n\r\n").as_bytes()).await
        }
    }
}
