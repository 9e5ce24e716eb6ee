//! Starting and stopping one node.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use lacre_core::Timestamp;
use lacre_dispatch::{
    Context, Dispatcher, EngineSettings, Housekeeping, HousekeepingSettings, Role, TenantCache,
};
use lacre_sender::Sender;
use lacre_service::{AdminKey, OutboxRelay, Readable, Service, ServiceSettings, install_admin_key};
use lacre_store::{Store, StoreError, TenantId, Tx};
use tokio::{net::TcpSocket, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::{Settings, api, http, write_private_file};

/// How long a shutdown waits for the store, past the grace that open requests get.
const STORE_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error("cannot write {}: {}", .0.display(), .1)]
    Write(PathBuf, io::Error),
    #[error(
        "the default contract `{0}` is not loaded; `lacre contract list` shows the built-in ones"
    )]
    DefaultContract(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Sender(#[from] lacre_sender::SetupError),
    #[error(transparent)]
    Service(#[from] lacre_service::Error),
}

/// A node that is answering requests and delivering.
pub struct Node {
    pub address: SocketAddr,
    /// As `http://127.0.0.1:8420`.
    pub url: String,
    pub service: Arc<Service>,
    pub dispatcher: Dispatcher,
    /// Runs only within `run_until`, so that tests can take its steps by hand.
    pub housekeeping: Housekeeping,
    /// Likewise.
    pub outbox: Option<OutboxRelay>,
    /// Where this start wrote an admin key that it made.
    pub new_admin_key: Option<PathBuf>,
    /// Where this start wrote a secret that it made for the operator's webhook.
    pub new_operator_secret: Option<PathBuf>,
    store: Store,
    role: Role,
    grace: Duration,
    stop_listening: CancellationToken,
    listener: JoinHandle<()>,
}

impl Node {
    pub const ADMIN_KEY_FILE: &str = "admin.key";

    pub async fn start(settings: Settings) -> Result<Self, StartError> {
        let Settings {
            role,
            clock,
            limits,
            contracts,
            data_dir,
            location,
            master_key,
            admin_key,
            ..
        } = settings;
        if contracts.get(&settings.default_contract).is_none() {
            return Err(StartError::DefaultContract(settings.default_contract));
        }
        let sender = Sender::new(settings.sender)?;
        let store = blocking(move || Store::open(&location, master_key)).await?;
        let store = settings.bulk_time.into_iter().fold(store, Store::with_bulk_time);
        let cannot_listen = |error| StartError::Listen(settings.listen, error);
        let listener = bind(settings.listen).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let scheme = if settings.tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{address}");
        let public_url = match &settings.public_url {
            Some(given) => given.trim_end_matches('/').to_owned(),
            None => format!("{scheme}://{}", from_this_machine(address)),
        };

        let (key_file, now) = (data_dir.join(Self::ADMIN_KEY_FILE), clock.now());
        let prepared = store.write_tenant(TenantId::PLATFORM, move |tx| {
            let tenants = TenantCache::open(tx, contracts)?;
            let made = prepare_admin_key(tx, admin_key, &key_file, now)?;
            Ok::<_, StartError>((tenants, made.then_some(key_file), Readable::record(tx, &limits)?))
        });
        let (tenants, new_admin_key, readable) = prepared.await?;
        let context = Arc::new(Context::new(store, tenants, sender, clock));
        let engine = EngineSettings {
            node_name: format!("{} at {address}", settings.node_name),
            role,
            start_paused: settings.paused,
            most_in_flight: settings.most_in_flight,
            response_limit: limits.response_bytes,
            alert_operator: settings.operator_webhook.is_some(),
            clock_tolerance: settings.clock_tolerance,
            shutdown_grace: settings.shutdown_grace,
        };
        let engine_context = context.clone();
        let dispatcher = blocking(move || Dispatcher::start(engine_context, engine)).await?;
        let service = ServiceSettings {
            limits,
            readable,
            default_contract: settings.default_contract,
            public_url: public_url.clone(),
            presigner: settings.presigner,
            has_mailer: settings.mailer.is_some(),
        };
        let service = Arc::new(Service::new(context.clone(), dispatcher.clone(), service));
        let mut new_operator_secret = None;
        if let Some(webhook) = settings.operator_webhook {
            let file = data_dir.join("operator-webhook.secret");
            let path = file.clone();
            let keep = move |secret: &str| write_secret(&path, secret);
            new_operator_secret =
                service.install_operator_webhook(webhook, keep).await?.then_some(file);
        }
        let outbox = match settings.outbox {
            Some(outbox) => Some(OutboxRelay::start(service.clone(), outbox).await?),
            None => None,
        };
        let housekeeping = HousekeepingSettings {
            retention: settings.retention,
            mailer: settings.mailer,
            public_url,
        };
        let stop_listening = CancellationToken::new();
        let server = http::Server {
            router: api::router(service.clone(), role),
            tls: settings.tls.map(Into::into),
            most_connections: settings.most_connections,
            stop: stop_listening.clone(),
        };
        Ok(Self {
            address,
            url,
            service,
            store: context.store.clone(),
            housekeeping: Housekeeping::new(context, dispatcher.clone(), housekeeping),
            outbox,
            dispatcher,
            new_admin_key,
            new_operator_secret,
            role,
            grace: settings.shutdown_grace,
            stop_listening,
            listener: tokio::spawn(server.run(listener)),
        })
    }

    /// Does the background work until `shutdown`, then stops. False if the node stopped by itself,
    /// because its engine crashed.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> bool {
        let outbox = async {
            match &self.outbox {
                Some(outbox) => outbox.run().await,
                None => std::future::pending().await,
            }
        };
        let asked = tokio::select! {
            () = shutdown => true,
            () = self.dispatcher.stopped() => false,
            never = self.housekeeping.run(), if self.role.sends() => never,
            never = outbox => never,
        };
        self.stop().await;
        asked
    }

    /// Open requests, incoming and outgoing, get a grace to finish. Deliveries that are still out
    /// then go back to the queue, at no cost in attempts.
    pub async fn stop(self) {
        self.dispatcher.wind_down();
        self.stop_listening.cancel();
        let abort = self.listener.abort_handle();
        if tokio::time::timeout(self.grace, self.listener).await.is_err() {
            abort.abort();
        }
        let stopped = async { tokio::join!(self.dispatcher.stop(), self.service.write_key_uses()) };
        if tokio::time::timeout(self.grace + STORE_PATIENCE, stopped).await.is_err() {
            tracing::warn!("the store is not answering: claims are taken over when the lease ends");
        } else if let Err(error) = self.store.truncate_wal().await {
            // So that whoever copies a stopped store's one file has all of it.
            tracing::warn!(%error, "cannot fold SQLite's log into its database: keep both files");
        }
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Browsers refuse `0.0.0.0` and `[::]`, which mean every address only to a listener.
fn from_this_machine(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}

fn bind(address: SocketAddr) -> io::Result<tokio::net::TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

fn write_secret(file: &Path, secret: &str) -> Result<(), StartError> {
    write_private_file(file, secret).map_err(|error| StartError::Write(file.to_owned(), error))
}

/// True if it made a key. The file is written first, so that a key in force is never unknown.
fn prepare_admin_key(
    tx: &mut Tx,
    given: Option<AdminKey>,
    file: &Path,
    now: Timestamp,
) -> Result<bool, StartError> {
    let (key, made) = match given {
        Some(key) => (key, false),
        None if tx.admin_key_hash()?.is_some() => return Ok(false),
        None => (AdminKey::generate(), true),
    };
    if made {
        write_secret(file, key.expose())?;
    }
    install_admin_key(tx, &key, now)?;
    Ok(made)
}
