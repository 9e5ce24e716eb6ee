//! A timeline as CSV, in which other people's text stays text.
//!
//! A spreadsheet runs a cell that begins like a formula, quoted or not, and converts one that looks
//! like a number or a date. An apostrophe before it prevents both. One that is set to part cells at
//! semicolons or tabs, as in Spain, begins a cell after each of those too.

use crate::{AttemptView, TimelineDelivery, TimelineEvent};

const HEADING: &str = "acceptedAt,occurredAt,eventId,type,subject,deliveryId,webhookId,deliveryStatus,\
    attempt,startedAt,trigger,url,address,responseStatus,failure,error,durationMs";
const FORMULA_SIGNS: &str = "=+-@＝＋－＠";
/// Without it, Excel does not read the file as UTF-8.
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Its rows are kept newest first.
#[derive(Default)]
pub(crate) struct Spreadsheet(Vec<String>);

impl Spreadsheet {
    pub fn rows(&self) -> usize {
        self.0.len()
    }

    /// An event that is older than those it has.
    pub fn add_earlier(&mut self, event: &TimelineEvent) {
        let own = [
            event.created_at.to_string(),
            event.occurred_at.to_string(),
            text(&event.id),
            text(&event.event_type),
            text(event.subject.as_deref().unwrap_or_default()),
        ];
        let (own, mut rows) = (own.join(","), Vec::new());
        for TimelineDelivery { delivery, attempts } in &event.deliveries {
            let start =
                format!("{own},{},{},{}", text(&delivery.id), delivery.webhook_id, delivery.status);
            rows.extend(attempts.is_empty().then(|| format!("{start},,,,,,,,,")));
            rows.extend(attempts.iter().map(|attempt| format!("{start},{}", cells_of(attempt))));
        }
        let without_delivery = |status| format!("{own},,,{status},,,,,,,,,");
        rows.extend((0..event.expired_deliveries).map(|_| without_delivery("expired")));
        rows.extend(rows.is_empty().then(|| without_delivery("unmatched")));
        self.0.extend(rows.into_iter().rev());
    }

    pub fn finish(self) -> String {
        let heading = format!("{BYTE_ORDER_MARK}{HEADING}\r\n");
        self.0.iter().rev().fold(heading, |file, row| file + row + "\r\n")
    }
}

fn cells_of(attempt: &AttemptView) -> String {
    let where_to = |value: &Option<String>| match attempt.trigger {
        Some(_) => text(value.as_deref().unwrap_or_default()),
        None => "unknown".into(),
    };
    [
        attempt.number.to_string(),
        attempt.started_at.to_string(),
        attempt.trigger.map_or("unknown", |trigger| trigger.as_str()).into(),
        where_to(&attempt.url),
        where_to(&attempt.address),
        attempt.status.map(|status| status.to_string()).unwrap_or_default(),
        attempt.failure.map(|failure| failure.to_string()).unwrap_or_default(),
        text(attempt.error.as_deref().unwrap_or_default()),
        attempt.duration_ms.to_string(),
    ]
    .join(",")
}

/// To a date, a truth value, or a number that is then written otherwise.
fn would_be_converted(value: &str) -> bool {
    let is_kept = value.len() < 12 && value.parse::<u64>().is_ok_and(|it| it.to_string() == value)
        || value.parse::<std::net::IpAddr>().is_ok();
    let is_numeric = value.contains(|c: char| c.is_ascii_digit())
        && !value.contains(|c: char| c.is_alphabetic() && !"eE".contains(c));
    let is_truth = ["true", "false", "verdadero", "falso"].contains(&&*value.to_lowercase());
    (is_numeric && !is_kept || is_truth) && !value.starts_with(|c| FORMULA_SIGNS.contains(c))
}

fn text(value: &str) -> String {
    let (mut cell, mut may_begin) =
        (String::from(if would_be_converted(value) { "\"'" } else { "\"" }), true);
    for character in value.chars() {
        if may_begin && FORMULA_SIGNS.contains(character) {
            cell.push('\'');
        }
        may_begin = ";\t\r\n".contains(character)
            || may_begin && (character.is_whitespace() || character == '"');
        cell.extend(std::iter::repeat_n(character, 1 + usize::from(character == '"')));
    }
    cell + "\""
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn what_a_spreadsheet_would_run_or_round_gets_an_apostrophe() {
        let cells =
            ["=1+1", " @a", "a;-2", "007", "1e5", "1/2", "42", "a-b \"c\"", "127.0.0.1"].map(text);
        assert_eq!(
            cells.join(" "),
            r#""'=1+1" " '@a" "a;'-2" "'007" "'1e5" "'1/2" "42" "a-b ""c""" "127.0.0.1""#
        );
    }
}
