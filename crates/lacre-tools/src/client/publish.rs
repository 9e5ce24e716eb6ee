//! `lacre publish`. One batch is out at a time, so what is published is always the input's start.

use std::{path::PathBuf, time::Duration};

use anyhow::{anyhow, ensure};
use lacre_core::{Environment, name::shell_word};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{
    json,
    value::{RawValue, to_raw_value},
};

use super::{
    Api, ApiError,
    input::{Input, Item, Place, Placed, array, object, text_of},
    interruption,
    options::ClientOptions,
};
use crate::output::{note, one_line, say};

const BATCH_EVENTS: usize = 1000;
const BATCH_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
#[command(
    after_help = r#"Each line, or each item of an array, is an event as for POST /v1/events. `data` is
sent exactly as written. It stops at the first that is refused, having published all before it.

Examples:
  lacre publish events.jsonl
  echo '{"type": "invoice.paid", "data": {"id": 42}}' | lacre publish -t acme -e test

Exit code: 0 if every event was published, 1 if one was refused, 2 on any other error."#
)]
pub struct Publish {
    /// JSON Lines or a JSON array, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    defaults: Defaults,
    /// Skip the lines, or the items of an array, before this one
    #[arg(long, visible_alias = "from-item", value_name = "N", default_value_t = 1)]
    from_line: u64,
    /// How long to keep trying a batch while the server is unavailable
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = humantime::parse_duration)]
    retry_for: Duration,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(clap::Args)]
struct Defaults {
    /// For events without one. An event that names another is refused
    #[arg(long, short, value_name = "ID", allow_hyphen_values = true)]
    tenant: Option<String>,
    /// For events without one. An event that names the other is refused
    #[arg(long, short, value_name = "live|test")]
    environment: Option<Environment>,
    /// An event without an idempotencyKey gets ID:N, from its line or item, so a repeat with this
    /// ID publishes nothing twice [default: random]
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    run_id: Option<String>,
}

/// The server judges the values, so they go as they were written.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Event {
    tenant: Member,
    environment: Member,
    #[serde(rename = "type")]
    event_type: Box<RawValue>,
    data: Box<RawValue>,
    occurred_at: Member,
    idempotency_key: Member,
    subject: Member,
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Member,
    links: Member,
}

type Member = Option<Box<RawValue>>;

fn fill(name: &str, own: &mut Member, flag: Option<&str>) -> Result<(), String> {
    match (text_of(own.as_deref()), flag) {
        (None, None) => return Err(format!("it has no `{name}`; add one, or give --{name}")),
        (Some(own), Some(flag)) if own != flag => {
            return Err(format!("its `{name}` is not the one given with --{name}"));
        }
        (None, Some(flag)) => *own = to_raw_value(flag).ok(),
        (Some(_), _) => {}
    }
    Ok(())
}

impl Defaults {
    fn complete(&self, run_id: &str, place: Place, json: &str) -> Result<String, String> {
        let mut event: Event = object(place, json)?;
        fill("tenant", &mut event.tenant, self.tenant.as_deref())?;
        fill("environment", &mut event.environment, self.environment.map(Environment::as_str))?;
        if text_of(event.idempotency_key.as_deref()).is_none() {
            event.idempotency_key = to_raw_value(&format!("{run_id}:{}", place.number())).ok();
        }
        serde_json::to_string(&event).map_err(|error| error.to_string())
    }
}

enum Stop {
    /// The first item that is not published, and why.
    BadItem(Place, String),
    Failure(anyhow::Error),
}

impl Stop {
    fn failure(error: impl Into<anyhow::Error>) -> Self {
        Self::Failure(error.into())
    }
}

struct Publisher {
    api: Api,
    input: Input,
    retry_for: Duration,
    json: bool,
    /// Lowered when the server turns out to take less.
    batch_events: usize,
    published: u64,
    /// What the numbers below count.
    unit: &'static str,
    next: u64,
    /// The last item of the batch that is out.
    sent_up_to: Option<u64>,
}

impl Publish {
    pub async fn run(self) -> anyhow::Result<bool> {
        let (api, defaults, interrupted) = (self.client.api()?, self.defaults, interruption()?);
        let random = || format!("run-{:016x}", rand::random::<u64>());
        let run_id = defaults.run_id.clone().unwrap_or_else(random);
        ensure!((1..=200).contains(&run_id.len()), "--run-id must have 1 to 200 characters");
        let id = run_id.clone();
        let mut publisher = Publisher {
            api,
            input: Input::open(&self.file, move |at, json| defaults.complete(&id, at, json))?,
            retry_for: self.retry_for,
            json: self.client.json,
            batch_events: BATCH_EVENTS,
            published: 0,
            unit: "line",
            next: self.from_line,
            sent_up_to: None,
        };
        let stop = tokio::select! {
            result = publisher.publish_all() => result.err(),
            () = interrupted => Some(Stop::Failure(anyhow!("interrupted"))),
        };
        publisher.input.progress.finish_and_clear();
        let Publisher { published, unit, next, sent_up_to, .. } = publisher;
        let Some(stop) = stop else {
            note(format_args!("Published {published} event(s)."));
            return Ok(true);
        };
        let next = if let Stop::BadItem(place, _) = stop { place.number() } else { next };
        let doubt = sent_up_to.map_or(String::new(), |last| {
            let units = if unit == "line" { "Lines" } else { "Items" };
            format!("{units} {next} to {last} may or may not be published. ")
        });
        let (rest, run_id) = (sent_up_to.map_or(next, |last| last + 1), shell_word(&run_id));
        note(format_args!(
            "Published {published} event(s), all before {unit} {next}. {doubt}\
             Nothing from {unit} {rest} on was published.\n\
             To go on without duplicates, repeat with: --from-{unit} {next} --run-id {run_id}"
        ));
        match stop {
            Stop::BadItem(place, problem) => {
                note(format_args!("error: {place}: {}", one_line(&problem)));
                Ok(false)
            }
            Stop::Failure(error) => Err(error),
        }
    }
}

/// The event of a batch that a refusal is about, and its message without the batch's numbering.
fn culprit(field: Option<&str>, message: &str) -> Option<(usize, String)> {
    let index = field.into_iter().chain([message]).find_map(|it| it.strip_prefix("events["))?;
    let index = index.split_once(']')?.0.parse().ok()?;
    let problem = message.trim_start_matches(&format!("events[{index}]: "));
    Some((index, problem.replace(&format!("`events[{index}]."), "`")))
}

impl Publisher {
    async fn publish_all(&mut self) -> Result<(), Stop> {
        while let Some(mut batch) = self.input.batch((self.batch_events, BATCH_BYTES)).await {
            self.unit = batch[0].place.unit();
            // Skipping the item at which reading stopped would pass for having published the rest.
            batch.retain(|item| item.place.number() >= self.next || item.is_unreadable);
            if let [Item { place, content: Err(problem), .. }] = &batch[..] {
                return Err(Stop::BadItem(*place, problem.clone()));
            }
            self.publish_batch(&batch).await?;
        }
        Ok(())
    }

    /// A refusal costs the whole batch, so the items before the refused one are sent again.
    async fn publish_batch(&mut self, mut batch: &[Item]) -> Result<(), Stop> {
        let mut outcome = Ok(());
        while !batch.is_empty() {
            let (part, rest) = batch.split_at(batch.len().min(self.batch_events));
            match self.send(part).await {
                Ok(answers) => {
                    self.record(part, answers).map_err(Stop::failure)?;
                    batch = rest;
                }
                Err(ref error @ ApiError::Refused { status, ref field, ref message, .. }) => {
                    let too_large = status == StatusCode::PAYLOAD_TOO_LARGE;
                    let alone = (too_large && part.len() == 1).then(|| (0, message.clone()));
                    let named = culprit(field.as_deref(), message);
                    match named.filter(|(index, _)| *index < part.len()).or(alone) {
                        Some((index, problem)) => {
                            outcome = Err(Stop::BadItem(part[index].place, problem));
                            batch = &part[..index];
                        }
                        None if too_large => self.batch_events = part.len() / 2,
                        None => return Err(Stop::failure(error.clone())),
                    }
                }
                Err(error) => return Err(Stop::failure(error)),
            }
        }
        outcome
    }

    async fn send(&mut self, items: &[Item]) -> Result<Vec<Answer>, ApiError> {
        #[derive(Deserialize)]
        struct Answers {
            data: Vec<Answer>,
        }
        let body = format!(r#"{{"events":{}}}"#, array(items));
        let request = self.api.request(Method::POST, &["events", "batch"]).body(body);
        self.sent_up_to = items.last().map(|item| item.place.number());
        let result = self.api.insist::<Answers>(request, self.retry_for).await;
        if !matches!(result, Err(ApiError::Unavailable { in_doubt: true, .. })) {
            self.sent_up_to = None;
        }
        Ok(result?.data)
    }

    fn record(&mut self, items: &[Item], answers: Vec<Answer>) -> std::io::Result<()> {
        let Some(last) = items.last() else { return Ok(()) };
        self.published += items.len() as u64;
        self.next = last.place.number() + 1;
        let progress = &self.input.progress;
        progress.set_position(last.end);
        progress.set_message(format!("{} published", self.published));
        if !self.json {
            return Ok(());
        }
        let printed = items.iter().zip(answers);
        let printed =
            printed.map(|(item, report)| json!(Placed { place: item.place, report }).to_string());
        progress.suspend(|| say(printed.collect::<Vec<_>>().join("\n")))
    }
}

#[derive(Deserialize, Serialize)]
struct Answer {
    id: String,
    deliveries: Box<RawValue>,
}
