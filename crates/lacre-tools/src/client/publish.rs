//! `lacre publish`. One batch is out at a time, so what is published is always the input's start.

use std::{borrow::Cow, collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{anyhow, ensure};
use lacre_core::{Environment, Timestamp};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use super::{
    Api, ApiError, interruption,
    lines::{Line, Lines, array, object},
    options::ClientOptions,
};
use crate::output::{note, printable, say};

const BATCH_EVENTS: usize = 1000;
const BATCH_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
#[command(
    after_help = r#"Each line is an event, as for POST /v1/events. `data` is sent exactly as written.
It stops at the first line that is refused, having published all those before it.

Examples:
  lacre publish events.jsonl
  echo '{"type": "invoice.paid", "data": {"id": 42}}' | lacre publish -t acme -e test

Exit code: 0 if every line was published, 1 if one was refused, 2 on any other error."#
)]
pub struct Publish {
    /// JSON Lines, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    defaults: Defaults,
    /// Skip the lines before this one
    #[arg(long, value_name = "N", default_value_t = 1)]
    from_line: u64,
    /// How long to keep trying a batch while the server is unavailable
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = humantime::parse_duration)]
    retry_for: Duration,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(clap::Args)]
struct Defaults {
    /// For lines without one. A line that names another is refused
    #[arg(long, short, value_name = "ID")]
    tenant: Option<String>,
    /// For lines without one. A line that names the other is refused
    #[arg(long, short, value_name = "live|test")]
    environment: Option<Environment>,
    /// A line without an idempotencyKey gets ID:LINE, so a repeat with this ID publishes nothing
    /// twice [default: random]
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Event<'a> {
    tenant: Option<String>,
    environment: Option<Environment>,
    #[serde(rename = "type", borrow)]
    event_type: Cow<'a, str>,
    #[serde(borrow)]
    data: &'a RawValue,
    occurred_at: Option<Timestamp>,
    idempotency_key: Option<String>,
    subject: Option<String>,
    links: Option<BTreeMap<String, Option<String>>>,
}

fn fill<T: PartialEq + Clone>(
    name: &str,
    own: &mut Option<T>,
    flag: &Option<T>,
) -> Result<(), String> {
    match (&own, flag) {
        (None, None) => return Err(format!("it has no `{name}`; add one, or give --{name}")),
        (Some(own), Some(flag)) if own != flag => {
            return Err(format!("its `{name}` is not the one given with --{name}"));
        }
        (None, Some(_)) => own.clone_from(flag),
        (Some(_), _) => {}
    }
    Ok(())
}

impl Defaults {
    fn complete(&self, run_id: &str, number: u64, line: &str) -> Result<String, String> {
        let mut event: Event = object(line)?;
        fill("tenant", &mut event.tenant, &self.tenant)?;
        fill("environment", &mut event.environment, &self.environment)?;
        event.idempotency_key.get_or_insert_with(|| format!("{run_id}:{number}"));
        serde_json::to_string(&event).map_err(|error| error.to_string())
    }
}

enum Stop {
    /// The first line that is not published, and why.
    BadLine(u64, String),
    Failure(anyhow::Error),
}

impl Stop {
    fn failure(error: impl Into<anyhow::Error>) -> Self {
        Self::Failure(error.into())
    }
}

struct Publisher {
    api: Api,
    lines: Lines,
    retry_for: Duration,
    json: bool,
    /// Lowered when the server turns out to take less.
    batch_events: usize,
    published: u64,
    next_line: u64,
    /// The last line of the batch that is out.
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
            lines: Lines::open(&self.file, move |at, line| defaults.complete(&id, at, line))?,
            retry_for: self.retry_for,
            json: self.client.json,
            batch_events: BATCH_EVENTS,
            published: 0,
            next_line: self.from_line,
            sent_up_to: None,
        };
        let stop = tokio::select! {
            result = publisher.publish_all() => result.err(),
            () = interrupted => Some(Stop::Failure(anyhow!("interrupted"))),
        };
        publisher.lines.progress.finish_and_clear();
        let Publisher { published, next_line, sent_up_to, .. } = publisher;
        let Some(stop) = stop else {
            note(format_args!("Published {published} event(s)."));
            return Ok(true);
        };
        let next_line = if let Stop::BadLine(number, _) = stop { number } else { next_line };
        let doubt = sent_up_to.map_or(String::new(), |last| {
            format!("Lines {next_line} to {last} may or may not be published. ")
        });
        let rest = sent_up_to.map_or(next_line, |last| last + 1);
        note(format_args!(
            "Published {published} event(s), all before line {next_line}. {doubt}\
             Nothing from line {rest} on was published.\n\
             To go on without duplicates, repeat with: --from-line {next_line} --run-id {run_id}"
        ));
        match stop {
            Stop::BadLine(number, problem) => {
                note(format_args!("error: line {number}: {}", printable(&problem)));
                Ok(false)
            }
            Stop::Failure(error) => Err(error),
        }
    }
}

/// The event of a batch that a refusal is about, and the rest of its message.
fn culprit(message: &str) -> Option<(usize, &str)> {
    let (index, problem) = message.strip_prefix("events[")?.split_once("]: ")?;
    Some((index.parse().ok()?, problem))
}

impl Publisher {
    async fn publish_all(&mut self) -> Result<(), Stop> {
        while let Some(mut batch) = self.lines.batch((self.batch_events, BATCH_BYTES)).await {
            // Skipping the line at which reading stopped would pass for having published the rest.
            batch.retain(|line| line.number >= self.next_line || line.is_unreadable);
            if let [Line { number, content: Err(problem), .. }] = &batch[..] {
                return Err(Stop::BadLine(*number, problem.clone()));
            }
            self.publish_batch(&batch).await?;
        }
        Ok(())
    }

    /// A refusal costs the whole batch, so the lines before the refused one are sent again.
    async fn publish_batch(&mut self, mut batch: &[Line]) -> Result<(), Stop> {
        let mut outcome = Ok(());
        while !batch.is_empty() {
            let (part, rest) = batch.split_at(batch.len().min(self.batch_events));
            match self.send(part).await {
                Ok(answers) => {
                    self.record(part, answers).map_err(Stop::failure)?;
                    batch = rest;
                }
                Err(ApiError::Refused { status, code, message }) => {
                    let too_large = status == StatusCode::PAYLOAD_TOO_LARGE;
                    let alone = (too_large && part.len() == 1).then_some((0, message.as_str()));
                    match culprit(&message).filter(|(index, _)| *index < part.len()).or(alone) {
                        Some((index, problem)) => {
                            outcome = Err(Stop::BadLine(part[index].number, problem.into()));
                            batch = &part[..index];
                        }
                        None if too_large => self.batch_events = part.len() / 2,
                        None => {
                            return Err(Stop::failure(ApiError::Refused { status, code, message }));
                        }
                    }
                }
                Err(error) => return Err(Stop::failure(error)),
            }
        }
        outcome
    }

    async fn send(&mut self, lines: &[Line]) -> Result<Vec<Answer>, ApiError> {
        #[derive(Deserialize)]
        struct Answers {
            data: Vec<Answer>,
        }
        let body = format!(r#"{{"events":{}}}"#, array(lines));
        let request = self.api.request(Method::POST, &["events", "batch"]).body(body);
        self.sent_up_to = lines.last().map(|line| line.number);
        let result = self.api.insist::<Answers>(request, self.retry_for).await;
        if !matches!(result, Err(ApiError::Unavailable { in_doubt: true, .. })) {
            self.sent_up_to = None;
        }
        Ok(result?.data)
    }

    fn record(&mut self, lines: &[Line], answers: Vec<Answer>) -> std::io::Result<()> {
        let Some(last) = lines.last() else { return Ok(()) };
        self.published += lines.len() as u64;
        self.next_line = last.number + 1;
        let progress = &self.lines.progress;
        progress.set_position(last.end);
        progress.set_message(format!("{} published", self.published));
        if !self.json {
            return Ok(());
        }
        let printed = lines.iter().zip(answers).map(|(line, Answer { id, deliveries })| {
            json!({ "line": line.number, "id": id, "deliveries": deliveries }).to_string()
        });
        progress.suspend(|| say(printed.collect::<Vec<_>>().join("\n")))
    }
}

#[derive(Deserialize)]
struct Answer {
    id: String,
    deliveries: Box<RawValue>,
}
