//! One product, a receiver, and the ledger between them: what a scenario works with.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use lacre_bench::payload::{Payload, find_serial};
use lacre_bench::process::{self, Memory};
use lacre_bench::receiver::{Receiver, Reply};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tokio_rustls::TlsAcceptor;

use crate::ledger::{Ledger, percentile};
use crate::load::{Answers, Load, Publisher};
use crate::options::Options;
use crate::product::{Lacre, Product, Server};
use crate::report::{Cpu, Figure};
use crate::template::{Template, tenant_id};

/// Tenants that a run publishes for, in turn.
#[derive(Clone)]
pub struct Tenants {
    prefix: String,
    pub count: usize,
    pub payload: Payload,
    pub contract: &'static str,
    /// Healthy webhooks of each tenant; at most 16.
    pub webhooks: usize,
    /// How many of the tenants have one more webhook, which never answers.
    pub hanging: usize,
}

impl Tenants {
    pub fn new(count: usize, payload: Payload) -> Self {
        let prefix = format!("{:06x}-", rand::random_range(0..1 << 24));
        Self { prefix, count, payload, contract: payload.contract(), webhooks: 1, hanging: 0 }
    }

    pub fn base() -> Self {
        Self::new(100, Payload::Signature)
    }

    pub fn id(&self, number: usize) -> String {
        tenant_id(&self.prefix, number)
    }
}

pub struct Rig<'a> {
    pub product: Product,
    pub options: &'a Options,
    pub ledger: Rc<RefCell<Ledger>>,
    /// What healthy webhooks answer.
    pub reply: Rc<Cell<Reply>>,
    /// While it is set, a run sends no further request.
    pub stop_publishing: Rc<Cell<bool>>,
    pub receiver: Receiver,
}

impl<'a> Rig<'a> {
    pub fn new(product: Product, tls: Option<TlsAcceptor>, options: &'a Options) -> Result<Self> {
        let ledger = Rc::new(RefCell::new(Ledger::new()));
        let reply = Rc::new(Cell::new(Reply::Accept));
        let (arrivals, healthy) = (ledger.clone(), reply.clone());
        let receiver = Receiver::start(tls, move |request| {
            let Some(webhook) = request.path.strip_prefix("/hooks/") else { return Reply::Hold };
            if let (Some(serial), Ok(webhook)) = (find_serial(request.body), webhook.parse()) {
                arrivals.borrow_mut().arrive(serial, webhook, Instant::now());
            }
            healthy.get()
        })?;
        Ok(Self { product, options, ledger, reply, stop_publishing: Rc::default(), receiver })
    }

    pub async fn clean_up(self) -> Result<()> {
        self.product.clean_up().await
    }

    pub fn lacre(&mut self) -> Result<&mut Lacre> {
        match &mut self.product.server {
            Server::Lacre(lacre) => Ok(lacre),
            Server::Svix(_) => bail!("this scenario is for Lacre only"),
        }
    }

    pub fn memory(&self) -> Result<Memory> {
        process::memory(*self.product.pids().first().context("no process id")?)
    }

    /// Single events, as fast as they are answered.
    pub fn base_load(&self) -> Load {
        let Options { connections, duration, .. } = *self.options;
        Load {
            connections,
            batch: 1,
            keys: false,
            subjects: false,
            pace: None,
            duration,
            events: usize::MAX,
        }
    }

    pub async fn create(&mut self, tenants: Tenants) -> Result<Tenants> {
        let mut urls: Vec<_> = (0..tenants.webhooks)
            .map(|slot| self.receiver.url(&format!("/hooks/{slot}")))
            .collect();
        urls.push(self.receiver.url("/hanging"));
        let urls_of = |number| &urls[..tenants.webhooks + usize::from(number < tenants.hanging)];
        let all: Vec<_> =
            (0..tenants.count).map(|number| (tenants.id(number), urls_of(number))).collect();
        let groups =
            all.chunks(100).map(|group| self.product.create_tenants(tenants.contract, group));
        stream::iter(groups).buffer_unordered(4).try_collect::<()>().await?;

        Ok(tenants)
    }

    /// Begins a run, and returns when its last request has been answered.
    pub async fn publish(&self, tenants: &Tenants, load: Load) -> Result<(Instant, Answers)> {
        let mut rng = SmallRng::seed_from_u64(1);
        let request = |_| self.product.request(&tenants.prefix, tenants.payload, load, &mut rng);
        let templates = (0..(251 / load.batch).max(7)).map(request).map(Template::new).collect();
        self.ledger.borrow_mut().begin_run(tenants.webhooks, load.pace.is_some());
        let publisher = Publisher {
            addresses: self.product.addresses(),
            load,
            tenants: tenants.count,
            templates,
            ledger: self.ledger.clone(),
            patience: self.options.patience,
            stop: self.stop_publishing.clone(),
        };
        let (start, answers) = publisher.run().await?;
        ensure!(answers.accepted > 0, "no request was accepted");
        Ok((start, answers))
    }

    /// Waits for every delivery of the run, and returns when the last one arrived.
    pub async fn drain(&self) -> Result<Instant> {
        let start = Instant::now();
        loop {
            tokio::time::sleep(Duration::from_millis(20)).await;
            let run = &self.ledger.borrow().run;
            if run.missing == 0 {
                return run.last_arrival.context("nothing arrived");
            }
            let quiet_since = run.last_arrival.map_or(start, |last| last.max(start));
            let all = run.accepted * run.webhooks;
            let lost = quiet_since.elapsed() > self.options.patience;
            ensure!(!lost, "{} of {all} accepted deliveries never arrived", run.missing);
        }
    }

    /// Deliveries a second, from the first request to the last arrival.
    pub async fn throughput(&self, tenants: &Tenants, load: Load) -> Result<Figure> {
        let (elapsed, figure) = self.measure(tenants, load, self.options.warm_up).await?;
        let deliveries = self.ledger.borrow().run.accepted * tenants.webhooks;
        Ok(Figure { value: deliveries as f64 / elapsed.as_secs_f64(), ..figure })
    }

    /// The median and the 99th percentile of the milliseconds from sending a request to its
    /// delivery's arrival.
    pub async fn latencies(&self, tenants: &Tenants, load: Load, pace: u32) -> Result<[Figure; 2]> {
        // At this pace a new store takes seconds to reach its steady state.
        self.latencies_after(tenants, Load { pace: Some(pace), ..load }, self.options.paced_warm_up)
            .await
    }

    pub async fn latencies_after(
        &self,
        tenants: &Tenants,
        load: Load,
        warm_up: Duration,
    ) -> Result<[Figure; 2]> {
        let (_, figure) = self.measure(tenants, load, warm_up).await?;
        let mut latencies = self.ledger.borrow_mut().run.latencies.take().unwrap_or_default();
        let [median, value, worst] = [50, 99, 100].map(|rank| percentile(&mut latencies, rank));
        let p99 =
            Figure { value, ..figure }.note(format!("median {median:.2} ms, worst {worst:.1} ms"));
        Ok([Figure::of(median), p99])
    }

    pub async fn p99(&self, tenants: &Tenants, pace: u32) -> Result<Figure> {
        self.latencies(tenants, self.base_load(), pace).await.map(|[_, p99]| p99)
    }

    async fn measure(
        &self,
        tenants: &Tenants,
        load: Load,
        warm_up: Duration,
    ) -> Result<(Duration, Figure)> {
        if !warm_up.is_zero() {
            let events = (load.events / 20).max(1);
            self.publish(tenants, Load { duration: warm_up, events, ..load }).await?;
            self.drain().await?;
        }
        let before = self.cpu_seconds()?;
        let (start, answers) = self.publish(tenants, load).await?;
        let elapsed = self.drain().await? - start;
        let mut figure = self.cost_since(before)?;
        if answers.refused + answers.broken > 0 {
            let Answers { refused, broken, .. } = answers;
            figure = figure.note(format!("{refused} requests got 503, {broken} no answer"));
        }
        Ok((elapsed, figure))
    }

    /// Of the server, its databases and the benchmark; the first two where their ids are known.
    pub fn cpu_seconds(&self) -> Result<[Option<f64>; 3]> {
        let pids = self.product.pids();
        let (server, databases) = pids.split_at(pids.len().min(1));
        let seconds = |pids: &[u32]| -> Result<_> {
            Ok((!pids.is_empty()).then_some(process::family_cpu(pids)?.as_secs_f64()))
        };
        Ok([seconds(server)?, seconds(databases)?, Some(process::own_cpu().as_secs_f64())])
    }

    /// A figure, so far without a value, that tells what the run's events cost.
    pub fn cost_since(&self, before: [Option<f64>; 3]) -> Result<Figure> {
        let (after, run) = (self.cpu_seconds()?, &self.ledger.borrow().run);
        let [server, databases, benchmark] =
            [0, 1, 2].map(|who| Some((after[who]? - before[who]?) * 1e6 / run.accepted as f64));
        let cpu = Cpu { server, databases, benchmark };
        let figure = Figure { cpu, ..Figure::default() }.note(format!("{} events", run.accepted));
        Ok(match run.duplicates {
            0 => figure,
            duplicates => figure.note(format!("{duplicates} duplicates")),
        })
    }
}
