//! A sender whose DNS server and certificate authority belong to the test.

use std::{net::SocketAddr, process::Command, time::Duration};

use lacre_core::FailureKind;
use lacre_sender::{
    AddressPolicy, Request, Response, SendError, Sender, SenderSettings, Target, Trust, tls_config,
};
use lacre_testkit::{dns::DnsServer, tls::Authority};
use proptest::test_runner::{Config, RngSeed};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

/// For a request that is meant to time out.
pub const SHORT: Duration = Duration::from_secs(1);
/// Stands for a secret in a URL or header. No error may repeat it.
pub const SECRET: &str = "s3cr3t";

pub struct World {
    pub sender: Sender,
    pub dns: DnsServer,
    pub authority: Authority,
}

impl World {
    /// Loopback and plain HTTP are allowed.
    pub async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(adjust: impl FnOnce(&mut SenderSettings)) -> Self {
        let (dns, authority) = (DnsServer::start().await, Authority::new());
        let mut settings = SenderSettings {
            policy: allowing("127.0.0.0/8", true),
            tls: tls_config(Some(authority.pem().as_bytes())).unwrap(),
            dns_servers: vec![dns.address()],
            proxy: None,
            max_idle_connections: 4096,
        };
        adjust(&mut settings);
        Self { sender: Sender::new(settings).unwrap(), dns, authority }
    }

    pub async fn post(&self, url: &str) -> Result<Response, SendError> {
        self.sender.send(request(&target(url))).await
    }

    pub async fn post_within(&self, timeout: Duration, url: &str) -> Result<Response, SendError> {
        self.sender.send(Request { timeout, ..request(&target(url)) }).await
    }

    pub async fn status(&self, url: &str) -> u16 {
        self.post(url).await.unwrap().status
    }

    pub async fn save(&self, url: &str) -> Result<(), String> {
        self.sender.check(&target(url), &[], Trust::Guarded).await.map_err(|it| it.to_string())
    }
}

pub fn allowing(network: &str, allow_http: bool) -> AddressPolicy {
    AddressPolicy { allowed_networks: vec![network.parse().unwrap()], allow_http }
}

pub fn target(url: &str) -> Target {
    Target::parse(url).unwrap()
}

pub fn request(target: &Target) -> Request<'_> {
    Request {
        target,
        ports: &[],
        trust: Trust::Guarded,
        headers: &[],
        body: b"{}",
        timeout: Duration::from_secs(60),
        keep_body: 4096,
        keep_headers: false,
    }
}

/// More than the kernel buffers for a peer that does not read.
pub fn huge_body() -> Vec<u8> {
    vec![b'x'; 32 << 20]
}

#[track_caller]
pub fn assert_fails(outcome: Result<Response, SendError>, expected: FailureKind, words: &str) {
    let Err(SendError::Receiver { kind, message }) = &outcome else { panic!("got {outcome:?}") };
    assert!(*kind == expected && message.contains(words), "got {outcome:?}");
    assert!(!message.contains(SECRET), "{message}");
}

#[track_caller]
pub fn assert_own_fault(outcome: Result<Response, SendError>, words: &str) {
    let Err(SendError::Own(message)) = &outcome else { panic!("got {outcome:?}") };
    assert!(message.contains(words) && !message.contains(SECRET), "{message}");
}

/// Keeps a port, on which it refuses connections.
pub fn refusing(address: &str) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(address.parse().unwrap()).unwrap();
    socket
}

/// A port that ignores connections, because its accept queue is full.
pub struct Silent {
    pub address: SocketAddr,
    _queue: (TcpListener, Vec<TcpStream>),
}

pub async fn silent(address: &str) -> Silent {
    let listener = refusing(address).listen(1).unwrap();
    let address = listener.local_addr().unwrap();
    let mut queued = Vec::new();
    while let Ok(connected) = tokio::time::timeout(SHORT / 2, TcpStream::connect(address)).await {
        queued.push(connected.unwrap());
    }
    Silent { address, _queue: (listener, queued) }
}

const OWN_PROCESS: &str = "LACRE_TEST_OWN_PROCESS";

/// For a test that changes its whole process. Runs it again alone, with `variables`, and returns
/// true in that run only.
pub async fn in_own_process(variables: &[(&str, &str)]) -> bool {
    if std::env::var_os(OWN_PROCESS).is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]);
    command.env(OWN_PROCESS, "1").envs(variables.iter().copied());
    let output = tokio::process::Command::from(command).output().await.unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
    false
}

pub fn seeded() -> Config {
    Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Fails the test if the sender would wait for the request's deadline.
pub async fn without_deadline(world: &World, request: Request<'_>) -> Response {
    let sending = world.sender.send(Request { timeout: Duration::from_secs(3600), ..request });
    tokio::time::timeout(Duration::from_secs(60), sending).await.expect("still waiting").unwrap()
}
