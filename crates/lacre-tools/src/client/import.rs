//! `lacre import`. The server judges each line, so a dry run makes the very checks of a real one.

use std::{collections::HashMap, path::PathBuf, time::Duration};

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Api, ApiError,
    lines::{Line, Lines, array, object},
    options::ClientOptions,
};
use crate::output::{note, printable, say};

/// In lines and bytes.
const BATCH: (usize, usize) = (100, 256 << 10);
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

#[derive(Deserialize, Serialize)]
#[serde(untagged)]
enum Outcome {
    Imported(Imported),
    Refused { error: String },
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
        let mut lines = Lines::open(&self.file, move |number, line| {
            match *seen.entry(object::<Tenant>(line)?.id).or_insert(number) {
                first if first == number => Ok(line.into()),
                first => {
                    Err(format!("its tenant is on line {first} too; give each tenant one line"))
                }
            }
        })?;
        let (progress, mut totals) = (lines.progress.clone(), Totals::default());
        while let Some(batch) = lines.batch(BATCH).await {
            let outcomes = import(&api, &batch, dry_run).await.inspect_err(|_| {
                progress.finish_and_clear();
                note(format_args!("Stopped at line {}. It is safe to repeat.", batch[0].number));
            })?;
            for (Line { number, end, .. }, outcome) in batch.into_iter().zip(outcomes) {
                totals.add(&outcome);
                progress.set_position(end);
                progress.set_message(format!("line {number}"));
                if self.client.json {
                    let mut report = json!(outcome);
                    report["line"] = number.into();
                    progress.suspend(|| say(report))?;
                } else if let Some((level, remark)) = outcome.remark() {
                    progress.suspend(|| note(format_args!("{level}: line {number}: {remark}")));
                }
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
    fn add(&mut self, outcome: &Outcome) {
        let Outcome::Imported(done) = outcome else { return self.refused += 1 };
        self.tenants_created += u64::from(done.tenant_created);
        self.tenants_kept += u64::from(!done.tenant_created);
        self.webhooks_created += done.webhooks_created;
        self.webhooks_kept += done.webhooks_kept;
    }
}

impl Outcome {
    fn remark(&self) -> Option<(&str, String)> {
        match self {
            Self::Imported(done) if done.differences.is_empty() => None,
            Self::Imported(done) => {
                let fields = printable(&done.differences.join(", "));
                Some(("warning", format!("kept as it is on the server: {fields}")))
            }
            // The server counts lines within the one tenant.
            Self::Refused { error } => {
                Some(("error", printable(error).replace(" at line 1 column ", " at column ")))
            }
        }
    }
}

/// Fails only for what would fail any line.
async fn import(api: &Api, batch: &[Line], dry_run: bool) -> Result<Vec<Outcome>, ApiError> {
    #[derive(Deserialize)]
    struct Report {
        data: Vec<Outcome>,
    }
    if let [Line { content: Err(problem), .. }] = batch {
        return Ok(vec![Outcome::Refused { error: problem.clone() }]);
    }
    let body = format!(r#"{{"tenants":{},"dryRun":{dry_run}}}"#, array(batch));
    let request = api.request(Method::POST, &["imports"]).body(body);
    match api.insist::<Report>(request, PATIENCE).await {
        Err(error) if error.has_code("too_large") && batch.len() == 1 => {
            Ok(vec![Outcome::Refused { error: error.to_string() }])
        }
        result => Ok(result?.data),
    }
}
