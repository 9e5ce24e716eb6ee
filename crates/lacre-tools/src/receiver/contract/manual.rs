//! The manual for a contract's receivers, in Markdown.

use std::{fmt::Display, io::Write, sync::Arc, time::Duration};

use anyhow::Result;
use lacre_core::{
    Environment, Id, Layout, RowId, Timestamp,
    contract::{Contract, Location, RotationMode, SignatureOrder, TEST_EVENT_TYPE},
    rules::LONGEST_RETRY_AFTER,
};
use lacre_signature::{Algorithm, Field, KeyDerivation, SchemeParts};

use super::spell;
use crate::receiver::signer::{Draft, OriginOptions};

const EXAMPLE_TIME: i64 = 1_794_421_800_000;

pub fn write(contract: &Arc<Contract>, out: &mut impl Write) -> Result<()> {
    writeln!(out, "# Webhooks: {}", contract.name)?;
    paragraph(&contract.description, out)?;
    request(contract, out)?;
    verifying(contract, out)?;
    rotation(contract, out)?;
    retries(contract, out)?;
    webhooks(contract, out)?;
    events(contract, out)
}

fn paragraph(text: &str, out: &mut impl Write) -> std::io::Result<()> {
    if text.is_empty() { Ok(()) } else { writeln!(out, "\n{text}") }
}

/// A code span, whose fence is longer than any run of backticks in the text.
fn code(text: impl Display) -> String {
    let text = text.to_string();
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// The same on every run, so that a manual kept in version control changes only with its contract.
fn example(contract: &Arc<Contract>) -> Draft {
    let origin = OriginOptions { environment: Environment::Live, tenant: None };
    let secret = contract.new_secret(*b"an example, and nobody's secret.");
    let mut draft = Draft::new(contract.clone(), vec![secret], origin);
    draft.time = Timestamp::from_millis(EXAMPLE_TIME);
    let id = |step| Id::new(RowId::first_at(draft.time).offset(step), 0);
    draft.event_id = contract.body.event_id.format(id(0));
    draft.delivery_id = contract.body.delivery_id.format(id(1));
    draft.url = Some("https://example.com/webhooks".into());
    draft
}

fn request(contract: &Arc<Contract>, out: &mut impl Write) -> Result<()> {
    writeln!(out, "\n## The request\n\nEach event is a POST with this body, in UTF-8:\n")?;
    writeln!(
        out,
        "```text\n{}\n```\n\n| Header | Value |\n| --- | --- |",
        contract.body.template()
    )?;
    let cell = |text: &dyn Display| code(text).replace('|', "\\|");
    for header in contract.scheme.headers() {
        writeln!(out, "| {} | {} |", cell(&header.name), cell(&header.value))?;
    }
    for (name, value) in &contract.default_headers {
        writeln!(out, "| {} | {}, unless your webhook has its own |", cell(name), cell(value))?;
    }
    if contract.scheme.headers().iter().any(|it| it.value.fields().any(Field::is_name)) {
        paragraph(
            "In a header, a type or an account's id can be percent-encoded. Verify it as it \
             arrives, and decode it afterwards.",
            out,
        )?;
    }
    write!(out, "\nAn event can arrive twice, and events can arrive in any order. ")?;
    match contract.deduplication_id().and_then(|id| contract.locate(id)) {
        Some(Location::Body(path)) => {
            write!(out, "Deduplicate on the body's {}. ", code(path.join(".")))?
        }
        Some(Location::Header(header)) => {
            write!(out, "Deduplicate on the {} header. ", code(&header.name))?
        }
        None => {}
    }
    writeln!(out, "Ignore fields and event types that you do not know.")?;
    let draft = example(contract);
    let (role, key) = match contract.public_key(&draft.secrets[0]) {
        Some(public) => ("public key", public),
        None => ("secret", draft.secrets[0].clone()),
    };
    writeln!(out, "\nThis test send verifies with the {role} `{key}`:\n\n```http")?;
    draft.signed()?.write_http(out)?;
    Ok(writeln!(out, "```")?)
}

fn verifying(contract: &Contract, out: &mut impl Write) -> Result<()> {
    writeln!(out, "\n## Verifying")?;
    let signatures = contract.scheme.signatures();
    if let [only] = signatures {
        return signature(only, out);
    }
    paragraph("A request has several signatures. Verify one of them, the first if you can.", out)?;
    signatures.iter().try_for_each(|parts| {
        writeln!(out, "\n### {}", code(&parts.signature_header().name))?;
        signature(parts, out)
    })
}

fn signature(parts: &SchemeParts, out: &mut impl Write) -> Result<()> {
    let (header, entry) = (code(&parts.signature_header().name), code(&parts.entry));
    let (secret, encoding) = (&parts.secret, parts.encoding.name());
    let after =
        |prefix| format!("what follows {}, decoded from {}", code(prefix), secret.encoding.name());
    let key = match (parts.algorithm, secret.key) {
        (Algorithm::Ed25519, _) => format!("your public key: {}", after(&secret.public_prefix)),
        (_, KeyDerivation::Decoded) => format!("in your secret: {}", after(&secret.prefix)),
        (_, KeyDerivation::Text) => {
            "your whole secret as text, with any prefix, not decoded".into()
        }
    };
    let signed = code(&parts.signed);
    write!(out, "\n1. Take the body's bytes before anything parses them, and build {signed}.")?;
    if parts.unsent_fields().any(|field| field == Field::Tenant) {
        write!(out, " In your account's id, percent-encode `%`, spaces and non-ASCII bytes.")?;
    }
    write!(out, "\n2. In {header}, a signature is written as {entry}, in {encoding}.")?;
    if !parts.separator.is_empty() {
        write!(out, " Several are separated by \"{}\".", parts.separator)?;
    }
    writeln!(
        out,
        "\n3. The algorithm is {}. The key is {key}.",
        parts.algorithm.name().to_uppercase()
    )?;
    writeln!(out, "4. Answer 4xx unless a signature matches. Compare in constant time.")?;
    if parts.signed_time().is_some() {
        let tolerance = spell(parts.tolerance);
        writeln!(
            out,
            "5. Answer 4xx if the time is more than {tolerance} from your clock, in either direction."
        )?;
    }
    Ok(())
}

fn rotation(contract: &Contract, out: &mut impl Write) -> Result<()> {
    let grace = spell(contract.rotation.grace);
    let first = match contract.rotation.order {
        SignatureOrder::NewestFirst => "newest",
        SignatureOrder::OldestFirst => "oldest",
    };
    let rotation = match contract.rotation.mode {
        _ if contract.rotation.grace.is_zero() => "only the new secret signs".into(),
        RotationMode::Overlap => {
            format!("both secrets sign each request for {grace}, the {first} first")
        }
        RotationMode::Pin => format!(
            "new deliveries use the new secret, and pending ones keep theirs for up to {grace}. \
             Accept both for that long"
        ),
    };
    Ok(writeln!(out, "\nAfter a rotation, {rotation}.")?)
}

fn retries(contract: &Contract, out: &mut impl Write) -> Result<()> {
    let delivery = &contract.delivery;
    let (success, timeout) = (&delivery.success, spell(delivery.timeout));
    writeln!(
        out,
        "\n## Retries\n\nAnswer {success} within {timeout}. Redirects are not followed."
    )?;
    if delivery.retry_delays.is_empty() {
        return Ok(writeln!(
            out,
            "There is one attempt. If it fails, the delivery can be replayed by hand."
        )?);
    }
    let retried = delivery.retry.as_ref().map_or("any other status".into(), ToString::to_string);
    write!(out, "These are retried: a timeout, a failed connection, {retried}")?;
    if !delivery.never_retry.is_empty() {
        write!(out, " except {}", delivery.never_retry)?;
    }
    writeln!(out, ".\n\n| Attempt | Wait | Since the first |\n| --- | --- | --- |\n| 1 | | |")?;
    let mut total = Duration::ZERO;
    for (attempt, delay) in (2..).zip(&delivery.retry_delays) {
        total += *delay;
        writeln!(out, "| {attempt} | {} | {} |", spell(*delay), spell(total))?;
    }
    writeln!(out)?;
    if delivery.jitter_percent > 0 {
        writeln!(out, "Each wait is up to {}% longer, at random.", delivery.jitter_percent)?;
    }
    if delivery.catch_up {
        writeln!(
            out,
            "When you succeed after failing for a minute or more, each retry that is waiting gets one extra attempt."
        )?;
    }
    if delivery.retry_after {
        writeln!(
            out,
            "`Retry-After` can lengthen a wait, to at most {}.",
            spell(LONGEST_RETRY_AFTER)
        )?;
    }
    Ok(writeln!(out, "A delivery that is not tried again is kept, and can be replayed by hand.")?)
}

fn webhooks(contract: &Contract, out: &mut impl Write) -> Result<()> {
    let (disabling, webhooks) = (&contract.disabling, &contract.webhooks);
    let ports: Vec<_> = webhooks.ports.iter().map(u16::to_string).collect();
    let disabled = |when: String| format!("A webhook is disabled after {when}.");
    let rules = [
        Some("The URL must be `https://` and public.".into()),
        (!ports.is_empty()).then(|| format!("Its port must be {}.", ports.join(" or "))),
        webhooks.max.map(|max| format!("You can have {max} in each environment.")),
        Some(format!(
            "You get an email once it has only failed for {}.",
            spell(contract.notices.failing_after)
        )),
        (!disabling.statuses.is_empty())
            .then(|| disabled(format!("one answer of {}", disabling.statuses))),
        disabling
            .after_dead_letters
            .map(|count| disabled(format!("{count} failed deliveries in a row"))),
        disabling
            .after_failing_for
            .map(|time| disabled(format!("{} of failures with no success", spell(time)))),
    ];
    writeln!(out, "\n## Your webhook\n")?;
    Ok(rules.into_iter().flatten().try_for_each(|rule| writeln!(out, "- {rule}"))?)
}

fn events(contract: &Contract, out: &mut impl Write) -> Result<()> {
    writeln!(out, "\n## Events\n\nA test send has the type `{TEST_EVENT_TYPE}`.")?;
    if contract.event_types().is_empty() {
        writeln!(
            out,
            "Any other type can be published, with any JSON object or array as its data."
        )?;
    }
    for (key, value) in &contract.added {
        let (live, test) = (&value.live, &value.test);
        writeln!(out, "Every event's data has `{key}`: `{live}` in live, `{test}` in test.")?;
    }
    for declared in contract.event_types() {
        writeln!(out, "\n### {}", code(&declared.name))?;
        paragraph(&declared.description, out)?;
        for (field, lifetime) in &declared.links {
            writeln!(
                out,
                "`{field}` is a link that lasts {}. It may be absent.",
                spell(*lifetime)
            )?;
        }
        let example = contract.example_data(&declared.name, Environment::Live).unwrap_or_default();
        writeln!(out, "\n```json\n{}\n```", Layout::Indented.apply(&example))?;
        writeln!(out, "\n<details><summary>JSON Schema</summary>\n")?;
        writeln!(out, "```json\n{:#}\n```\n\n</details>", declared.schema)?;
    }
    Ok(())
}
