//! `lacre import`. The server judges each line, so a dry run makes the very checks of a real one.

use std::{collections::HashMap, path::PathBuf, time::Duration};

use futures_util::{StreamExt, stream};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Api, ApiError,
    lines::{Line, Lines, object},
    options::ClientOptions,
};
use crate::output::{note, printable, say};

/// Each line waits for DNS and for a commit.
const AT_ONCE: usize = 16;
const PATIENCE: Duration = Duration::from_mins(1);

#[derive(clap::Args)]
#[command(after_help = r#"Each line is a tenant, which is imported whole or not at all:
  {"id":"acme","webhooks":[{"environment":"live","url":"https://acme.example","secret":"whsec_…"}]}
What the server has already is never changed, so it is safe to repeat.

Example:
  lacre import tenants.jsonl --dry-run

Exit code: 0 if every line passed, 1 if one was refused, 2 on any other error."#)]
pub struct Import {
    /// JSON Lines, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Make every check, and store nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Imported {
    tenant: String,
    tenant_created: bool,
    webhooks_created: u64,
    webhooks_kept: u64,
    differences: Vec<String>,
}

#[derive(Default)]
struct Totals {
    tenants_created: u64,
    tenants_kept: u64,
    webhooks_created: u64,
    webhooks_kept: u64,
    refused: u64,
}

impl Import {
    pub async fn run(self) -> anyhow::Result<bool> {
        #[derive(Deserialize)]
        struct Tenant {
            id: String,
        }
        let (api, dry_run, mut seen) = (self.client.api()?, self.dry_run, HashMap::new());
        let lines = Lines::open(&self.file, move |number, line| {
            match *seen.entry(object::<Tenant>(line)?.id).or_insert(number) {
                first if first == number => {
                    Ok(format!(r#"{{"tenant":{line},"dryRun":{dry_run}}}"#))
                }
                first => {
                    Err(format!("its tenant is on line {first} too; give each tenant one line"))
                }
            }
        })?;
        let (progress, mut totals) = (lines.progress.clone(), Totals::default());
        let lines = stream::unfold(lines, async |mut lines| Some((lines.next().await?, lines)));
        let mut answers = std::pin::pin!(lines.map(|line| import(&api, line)).buffered(AT_ONCE));
        while let Some(answer) = answers.next().await {
            let Line { number, end, content } = answer.inspect_err(|_| {
                progress.finish_and_clear();
                note("The import stopped before the end. It is safe to repeat.");
            })?;
            totals.add(&content);
            progress.set_position(end);
            progress.set_message(format!("line {number}"));
            let remark = match &content {
                Ok(done) if done.differences.is_empty() => None,
                Ok(done) => Some(format!(
                    "warning: line {number}: kept as it is on the server: {}",
                    done.differences.join(", ")
                )),
                Err(problem) => Some(format!("error: line {number}: {}", printable(problem))),
            };
            if self.client.json {
                let mut report = content.map_or_else(|it| json!({ "error": it }), |it| json!(it));
                report["line"] = number.into();
                progress.suspend(|| say(report))?;
            } else if let Some(remark) = remark {
                progress.suspend(|| note(remark));
            }
        }
        progress.finish_and_clear();
        let refused = totals.refused;
        note(format_args!(
            "{} {} tenant(s) and {} webhook(s). Already there: {} tenant(s) and {} webhook(s). \
             Refused: {refused} line(s).",
            if dry_run { "Dry run: would create" } else { "Created" },
            totals.tenants_created,
            totals.webhooks_created,
            totals.tenants_kept,
            totals.webhooks_kept,
        ));
        Ok(refused == 0)
    }
}

impl Totals {
    fn add(&mut self, outcome: &Result<Imported, String>) {
        let Ok(done) = outcome else { return self.refused += 1 };
        self.tenants_created += u64::from(done.tenant_created);
        self.tenants_kept += u64::from(!done.tenant_created);
        self.webhooks_created += done.webhooks_created;
        self.webhooks_kept += done.webhooks_kept;
    }
}

/// Fails only for what would fail every line.
async fn import(api: &Api, line: Line<String>) -> Result<Line<Imported>, ApiError> {
    const NOT_THE_LINES_FAULT: [StatusCode; 3] =
        [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN, StatusCode::NOT_FOUND];
    let content = match line.content {
        Err(problem) => Err(problem),
        Ok(body) => {
            match api.insist(api.request(Method::POST, &["imports"]).body(body), PATIENCE).await {
                Err(ApiError::Refused { status, code, message })
                    if !code.is_empty() && !NOT_THE_LINES_FAULT.contains(&status) =>
                {
                    // The position is in the request, not in the file.
                    let (problem, _) = message.rsplit_once(" at line 1 ").unwrap_or((&message, ""));
                    Err(problem.replacen("`tenant.", "`", 1))
                }
                result => Ok(result?),
            }
        }
    };
    Ok(Line { number: line.number, end: line.end, content })
}
