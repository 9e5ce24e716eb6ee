use std::{io::Write, path::Path};

use anyhow::{Context, bail};
use lacre_core::contract::{Contract, TEST_EVENT_TYPE};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::receiver::{
    ContractOptions, SecretOptions, SenderOptions,
    options::{parse_target, read_text},
    printable,
    signer::{Draft, OriginOptions, post},
};

const DEEPEST_DATA: usize = 64;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
`lacre contract list` names each contract's event types and scenarios.

Examples:
  lacre trigger two-signers -c firmalo -s whsec_example --url http://localhost:3000/hook
  lacre trigger invoice.paid --data '{\"id\":42}' --secret-file key --url http://localhost:3000

Exit code: 0 if every event was accepted, 1 if one was not, 2 on any other error.")]
pub struct Trigger {
    /// An event type, a scenario of the contract, or webhook.test
    #[arg(value_name = "TYPE|SCENARIO")]
    what: String,
    /// Your receiver
    #[arg(long, short)]
    url: String,
    /// The event's data in place of the example: JSON, or @FILE
    #[arg(long, value_name = "JSON|@FILE")]
    data: Option<String>,
    #[command(flatten)]
    contract: ContractOptions,
    #[command(flatten)]
    secrets: SecretOptions,
    #[command(flatten)]
    origin: OriginOptions,
    #[command(flatten)]
    sender: SenderOptions,
    /// Print each request and its answer as one line of JSON
    #[arg(long)]
    json: bool,
}

impl Trigger {
    pub async fn run(self, out: &mut impl Write) -> anyhow::Result<bool> {
        let (contract, _) = self.contract.load()?;
        let events = self.events(&contract)?;
        let (target, sender) = (parse_target(&self.url)?, self.sender.sender()?);
        let mut base = Draft::new(contract.clone(), self.secrets.required()?, self.origin);
        base.url = Some(target.as_str().into());
        let mut all_accepted = true;
        for (event_type, data) in events {
            let request =
                Draft { event_type: event_type.clone(), data, ..base.another() }.signed()?;
            let (answer, took) = post(&sender, &target, &request, contract.delivery.timeout).await;
            let accepted =
                answer.as_ref().is_ok_and(|answer| contract.delivery.is_success(answer.status));
            all_accepted &= accepted;
            let answer = answer
                .map(|answer| (answer.status, String::from_utf8_lossy(&answer.body).into_owned()));
            let millis = took.as_millis();
            let line = match answer {
                _ if self.json => json!({
                    "type": event_type,
                    "accepted": accepted,
                    "request": request,
                    "response": answer.as_ref().ok().map(|(status, body)| json!({ "status": status, "body": body })),
                    "error": answer.err().map(|error| error.to_string()),
                    "durationMs": millis,
                })
                .to_string(),
                Ok((status, _)) if accepted => format!("✓ {event_type}  {status} in {millis} ms"),
                Ok((status, body)) => format!("✗ {event_type}  {status} in {millis} ms  {}", printable(&body)),
                Err(error) => format!("✗ {event_type}  {error}"),
            };
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(all_accepted)
    }

    /// Each event's type and data, checked and completed as at publish.
    fn events(&self, contract: &Contract) -> anyhow::Result<Vec<(String, String)>> {
        let (what, environment) = (&self.what, self.origin.environment);
        let checked = |event_type: &str, data: &str| {
            let data = contract.check_data(event_type, data, environment, &[], DEEPEST_DATA)?;
            Ok((event_type.to_owned(), data.into_owned()))
        };
        let scenario = contract.scenarios.iter().find(|scenario| scenario.name == *what);
        if let Some(data) = &self.data {
            if scenario.is_some() || what == TEST_EVENT_TYPE {
                bail!("`{what}` has its own data; --data goes with an event type");
            }
            let data = data
                .strip_prefix('@')
                .map_or(Ok(data.clone()), |path| read_text(Path::new(path)))?;
            serde_json::from_str::<IgnoredAny>(&data).context("--data is not JSON")?;
            return Ok(vec![checked(what, data.trim())?]);
        }
        if let Some(scenario) = scenario {
            return scenario
                .events
                .iter()
                .map(|event| checked(&event.event_type, &event.data))
                .collect();
        }
        if let Some(example) = contract.example_data(what, environment) {
            return Ok(vec![(what.clone(), example)]);
        }
        if contract.event_types().is_empty() {
            return Ok(vec![checked(what, &contract.test_data(environment))?]);
        }
        let scenarios = contract.scenarios.iter().map(|scenario| scenario.name.as_str());
        let types = contract.event_types().iter().map(|declared| declared.name.as_str());
        let names: Vec<_> = scenarios.chain(types).chain([TEST_EVENT_TYPE]).collect();
        bail!("the contract `{}` has no `{what}`; it has {}", contract.name, names.join(", "))
    }
}
