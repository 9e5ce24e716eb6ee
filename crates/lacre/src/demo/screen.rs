//! How the demo looks. Colours appear only on a terminal that wants them.

use std::{fmt::Display, io::Write};

use clap::builder::styling::{AnsiColor, Style};
use lacre_core::{Layout, contract::signature::Field};
use lacre_tools::{output::printable, receiver::Arrival};

use super::{CERTYNEO_TENANT, FIRMALO_TENANT, tour::Receiver};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default();
const LINK: Style = AnsiColor::Cyan.on_default();
const WIDTH: usize = 86;

pub fn say(line: impl Display) {
    // Nobody may be reading, and the store must still be removed at the end.
    _ = writeln!(anstream::stdout(), "{line}");
}

pub fn title(url: &str) {
    say(format!("{BOLD}Lacre demo{BOLD:#}"));
    say(format!("The real server is on {url}, with a temporary store and local receivers."));
}

pub fn chapter(heading: &str) {
    say(format!("\n{BOLD}{heading}{BOLD:#}"));
}

pub fn narrate(line: impl Display) {
    say(format!("   {line}"));
}

pub fn success(line: impl Display) {
    say(format!("\n{GOOD}✓ {line}{GOOD:#}"));
}

pub fn failure(error: &anyhow::Error) {
    _ = writeln!(anstream::stderr(), "\n{BAD}✗ The demo failed: {error:#}{BAD:#}");
}

pub fn arrival(arrival: &Arrival) {
    let event_type = printable(arrival.event_type.as_deref().unwrap_or("request"));
    let verdict = match &arrival.refusal {
        None => format!("{GOOD}✓ verified{GOOD:#}"),
        Some(refusal) => format!("{BAD}✗ {}{BAD:#}", printable(&refusal.error)),
    };
    let (status, id) = (arrival.status, printable(arrival.id.as_deref().unwrap_or_default()));
    let colour = if status == 200 { GOOD } else { BAD };
    say(format!("   → {event_type:28}  {verdict}  {colour}{status}{colour:#}  {DIM}{id}{DIM:#}"));
}

/// The signature and the body that it signs.
pub fn request(receiver: &Receiver, arrival: &Arrival) {
    let signature = receiver.contract.scheme.parts().header_with(Field::Signatures);
    let headers = arrival.request.headers.iter();
    let headers = headers.filter(|(name, _)| signature.is_some_and(|it| it.is_named(name)));
    let mut body: Vec<String> = Vec::new();
    let compact = Layout::Compact.apply(&String::from_utf8_lossy(&arrival.request.body));
    for member in compact.split_inclusive(',') {
        match body.last_mut() {
            Some(line) if line.len() + member.len() <= WIDTH => line.push_str(member),
            _ => body.push(member.into()),
        }
    }
    for line in headers.map(|(name, value)| format!("{name}: {value}")).chain(body) {
        say(format!("     {DIM}{}{DIM:#}", printable(&line)));
    }
}

pub fn invitation(url: &str, key: &str, portal: &str, disabled_webhook: &str) {
    say(format!(
        r#"
{BOLD}Your turn{BOLD:#}
   The customer's portal, with that webhook to mend (the link lasts 15 minutes):
   {LINK}{portal}{LINK:#}
   The operator's console, where you sign in with the key below:
   {LINK}{url}/console{LINK:#}

export LACRE_URL={url} LACRE_KEY={key}

{DIM}# Publish an event{DIM:#}
curl $LACRE_URL/v1/events -H "Authorization: Bearer $LACRE_KEY" \
  -d '{{"tenant": "{FIRMALO_TENANT}", "environment": "test", "type": "document.signed",
       "data": {{"document": {{"id": "doc_42", "status": "SIGNED"}}}}}}'

{DIM}# Enable the disabled webhook, and replay what it missed{DIM:#}
curl $LACRE_URL/v1/webhooks/{disabled_webhook}/enable -d '{{"replay": true}}' \
  -H "Authorization: Bearer $LACRE_KEY" -H 'Lacre-Tenant: {CERTYNEO_TENANT}' -H 'Lacre-Environment: test'

{BOLD}Requests appear here as they arrive. Ctrl-C stops.{BOLD:#}"#
    ));
}
