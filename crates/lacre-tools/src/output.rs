//! Printing, for people and for programs.

use std::{
    fmt::Display,
    io::{self, Write},
};

use serde_json::Value;

/// Other people's text, unable to move the cursor or change the terminal's state.
pub fn printable(text: &str) -> String {
    let harmless = |c: char| !c.is_control() || c == '\n' || c == '\t';
    text.chars().map(|c| if harmless(c) { c } else { char::REPLACEMENT_CHARACTER }).collect()
}

/// Prints a line of the result. A reader that has gone is no reason to leave a job half done.
pub fn say(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}").or_else(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    })
}

/// Prints a line beside the result.
pub fn note(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}

/// A JSON value on one line, without quotes or brackets.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) if text.is_empty() => "-".into(),
        Value::String(text) => printable(text).replace(['\n', '\t'], " "),
        Value::Array(items) if items.is_empty() => "-".into(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(","),
        other => printable(&other.to_string()),
    }
}

/// Lines up the cells of each column.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}  ", " ".repeat(width - cell.chars().count())));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// One line for a request, from a report with the `response`, `error` and `durationMs` of a test
/// send.
pub fn verdict(event_type: &str, accepted: bool, report: &Value) -> String {
    let (event_type, response, millis) =
        (printable(event_type), &report["response"], &report["durationMs"]);
    let body = printable(response["body"].as_str().unwrap_or_default()).replace('\n', " ");
    let line = match response["status"].as_u64() {
        Some(status) if accepted => format!("✓ {event_type}  {status} in {millis} ms"),
        Some(status) => format!("✗ {event_type}  {status} in {millis} ms  {body}"),
        None => format!("✗ {event_type}  {}", plain(&report["error"])),
    };
    line.trim_end().into()
}
