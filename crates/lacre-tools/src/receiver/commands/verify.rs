use std::{io::Write, path::PathBuf, time::Duration};

use anyhow::Context;
use lacre_core::Timestamp;
use serde::Serialize;

use super::KnownOptions;
use crate::receiver::{
    ContractOptions, Inspector, Refusal, SavedRequest, SecretOptions, now,
    options::{parse_header, parse_time, read},
};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
The file is HTTP text (headers, an empty line, the body) or JSON with `headers` and `body`, as
`lacre sign`, `lacre listen --json` and a test send give. With --header it is the body alone.

Examples:
  lacre verify request.txt --contract firmalo --secret whsec_example --ignore-timestamp
  lacre verify body.json -c certyneo --secret-file key -H 'X-Certyneo-Signature: abf8…'

Exit code: 0 if the request verifies, 1 if it does not, 2 on any other error.")]
pub struct Verify {
    /// The saved request, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// One of the request's headers, when the file is the body alone; repeatable
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = parse_header)]
    header: Vec<(String, String)>,
    #[command(flatten)]
    contract: ContractOptions,
    #[command(flatten)]
    secrets: SecretOptions,
    /// Judge the timestamp as of this time, in Unix seconds or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    at: Option<Timestamp>,
    /// Check the signature alone, however old the request is
    #[arg(long, conflicts_with = "at")]
    ignore_timestamp: bool,
    #[command(flatten)]
    known: KnownOptions,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Verdict<'a> {
    verified: bool,
    contract: &'a str,
    #[serde(flatten)]
    refusal: &'a Option<Refusal>,
}

impl Verify {
    pub fn run(self, out: &mut impl Write) -> anyhow::Result<bool> {
        let (contract, all) = self.contract.load()?;
        let mut inspector = Inspector::new(contract.clone(), self.secrets.required()?);
        (inspector.others, inspector.known) = (all, self.known.values());
        if self.ignore_timestamp {
            inspector.tolerance = Duration::MAX;
        }
        let saved = read(&self.file)?;
        let request = match self.header.is_empty() {
            true => SavedRequest::parse(&saved)
                .with_context(|| format!("{} is not a saved request", self.file.display()))?,
            false => SavedRequest { url: None, headers: self.header, body: saved },
        };
        inspector.require_known_values(request.url.is_some())?;

        let arrival = inspector.inspect(request, self.at.unwrap_or_else(now));
        let verdict = Verdict {
            verified: arrival.verified,
            contract: &contract.name,
            refusal: &arrival.refusal,
        };
        match verdict.refusal {
            _ if self.json => writeln!(out, "{}", serde_json::to_string(&verdict)?)?,
            None => writeln!(out, "✓ verified under `{}`", contract.name)?,
            Some(refusal) => writeln!(out, "✗ refused under `{}`: {refusal}", contract.name)?,
        }
        Ok(verdict.verified)
    }
}
