//! Text with `{placeholders}`. A sender fills a template in; a receiver reads the values back.

use std::{fmt, str::FromStr};

/// How a time is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    /// `1794421800`
    Seconds,
    /// `1794421800000`
    Millis,
    /// `2026-11-11T18:30:00.000Z`
    Iso,
    /// `2026-11-11T18:30:00Z`
    IsoSeconds,
}

/// What a placeholder stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    EventId,
    DeliveryId,
    EventType,
    Tenant,
    /// `live` or `test`.
    Environment,
    /// `true` or `false`.
    IsLive,
    /// `true` or `false`.
    IsTest,
    EventTime(TimeFormat),
    AttemptTime(TimeFormat),
    /// The attempt's number, from 1.
    Attempt,
    /// The attempt's number, from 0.
    Retry,
    Url,
    /// The publisher's JSON object.
    Data,
    /// The request's bytes.
    Body,
    /// One encoded signature.
    Signature,
    /// The entry of each signing secret, joined by the separator.
    Signatures,
    /// The signing secret's position, from 0.
    KeyIndex,
    /// The signing secret's position, from 1.
    KeyNumber,
}

const FIELDS: [(&str, Field); 24] = [
    ("event_id", Field::EventId),
    ("delivery_id", Field::DeliveryId),
    ("event_type", Field::EventType),
    ("tenant", Field::Tenant),
    ("environment", Field::Environment),
    ("is_live", Field::IsLive),
    ("is_test", Field::IsTest),
    ("event_time:seconds", Field::EventTime(TimeFormat::Seconds)),
    ("event_time:millis", Field::EventTime(TimeFormat::Millis)),
    ("event_time:iso", Field::EventTime(TimeFormat::Iso)),
    ("event_time:iso_seconds", Field::EventTime(TimeFormat::IsoSeconds)),
    ("attempt_time:seconds", Field::AttemptTime(TimeFormat::Seconds)),
    ("attempt_time:millis", Field::AttemptTime(TimeFormat::Millis)),
    ("attempt_time:iso", Field::AttemptTime(TimeFormat::Iso)),
    ("attempt_time:iso_seconds", Field::AttemptTime(TimeFormat::IsoSeconds)),
    ("attempt", Field::Attempt),
    ("retry", Field::Retry),
    ("url", Field::Url),
    ("data", Field::Data),
    ("body", Field::Body),
    ("signature", Field::Signature),
    ("signatures", Field::Signatures),
    ("key_index", Field::KeyIndex),
    ("key_number", Field::KeyNumber),
];

impl Field {
    /// The placeholder's name, without braces.
    pub fn name(self) -> &'static str {
        FIELDS.iter().find(|(_, field)| *field == self).expect("every field is listed").0
    }

    /// Whether the value is the same in every attempt of a delivery.
    pub fn is_of_event(self) -> bool {
        use Field::*;
        matches!(
            self,
            EventId
                | DeliveryId
                | EventType
                | Tenant
                | Environment
                | IsLive
                | IsTest
                | EventTime(_)
        )
    }

    /// Whether [`Facts`](crate::Facts) holds the value.
    pub fn is_fact(self) -> bool {
        self.is_of_event()
            || matches!(self, Self::AttemptTime(_) | Self::Attempt | Self::Retry | Self::Url)
    }

    /// ISO times hold punctuation that must not be taken for the text that follows them.
    fn shortest_value(self) -> usize {
        use TimeFormat::*;
        match self {
            Self::EventTime(Iso) | Self::AttemptTime(Iso) => "2026-11-11T18:30:00.000Z".len(),
            Self::EventTime(IsoSeconds) | Self::AttemptTime(IsoSeconds) => {
                "2026-11-11T18:30:00Z".len()
            }
            _ => 1,
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{}}}", self.name())
    }
}

/// One stretch of a [`Template`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Field(Field),
}

/// Text with placeholders. A `{` opens one only before a letter, so JSON needs no escaping.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template(Vec<Piece>);

/// A placeholder that is misspelled, or used where it has no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct TemplateError {
    /// The placeholder as it was written.
    pub placeholder: String,
    problem: String,
}

fn listed(wanted: impl Fn(&str, Field) -> bool) -> String {
    let fields = FIELDS.iter().filter(|(name, field)| wanted(name, *field));
    fields.map(|(_, field)| field.to_string()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Template {
    type Err = TemplateError;

    fn from_str(text: &str) -> Result<Self, TemplateError> {
        let mut pieces = Vec::new();
        let mut done = 0;
        for (open, _) in text.match_indices('{') {
            let rest = &text[open + 1..];
            if !rest.trim_start_matches(' ').starts_with(char::is_alphabetic) {
                continue;
            }
            let in_name = |c: char| c.is_alphanumeric() || "_:.- ".contains(c);
            let name = &rest[..rest.find(|c| !in_name(c)).unwrap_or(rest.len())];
            let refuse = |problem| TemplateError { placeholder: format!("{{{name}"), problem };
            if !rest[name.len()..].starts_with('}') {
                return Err(refuse(format!("the placeholder {{{name} has no closing brace")));
            }
            if text[..open].ends_with('{') {
                return Err(refuse(format!("write {{{name}}} with one pair of braces")));
            }
            let Some((_, field)) = FIELDS.iter().find(|(known, _)| *known == name) else {
                let stem = name.trim().split(':').next().unwrap_or_default();
                let close = listed(|known, _| known.contains(stem));
                let choices = if close.is_empty() { listed(|_, _| true) } else { close };
                return Err(refuse(format!("unknown placeholder {{{name}}}; expected {choices}")));
            };
            if open > done {
                pieces.push(Piece::Text(text[done..open].into()));
            }
            pieces.push(Piece::Field(*field));
            done = open + name.len() + 2;
        }
        if done < text.len() {
            pieces.push(Piece::Text(text[done..].into()));
        }
        Ok(Self(pieces))
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => f.write_str(text),
            Piece::Field(field) => field.fmt(f),
        })
    }
}

impl Template {
    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Text(_) => None,
            Piece::Field(field) => Some(*field),
        })
    }

    pub fn has(&self, field: Field) -> bool {
        self.fields().any(|own| own == field)
    }

    /// The whole text, when it has no placeholder.
    pub fn as_literal(&self) -> Option<&str> {
        match self.0.as_slice() {
            [] => Some(""),
            [Piece::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// Refuses a placeholder that has no value in the place where the template is used.
    pub fn allow_only(&self, allowed: impl Fn(Field) -> bool) -> Result<(), TemplateError> {
        let Some(field) = self.fields().find(|field| !allowed(*field)) else { return Ok(()) };
        let choices = listed(|_, field| allowed(field));
        let problem = format!("{field} cannot be used here; expected {choices}");
        Err(TemplateError { placeholder: field.to_string(), problem })
    }

    /// Appends the text to `out`, with `fill` writing each placeholder's value.
    pub fn write(&self, out: &mut String, mut fill: impl FnMut(Field, &mut String)) {
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => out.push_str(text),
                Piece::Field(field) => fill(*field, out),
            }
        }
    }

    /// Reads a placeholder's value back from filled-in text. `None` if the text has another shape.
    pub fn capture<'t>(&self, mut text: &'t str, wanted: Field) -> Option<&'t str> {
        let mut found = None;
        for (index, piece) in self.0.iter().enumerate() {
            match piece {
                Piece::Text(literal) => text = text.strip_prefix(literal.as_str())?,
                Piece::Field(field) => {
                    let skip = field.shortest_value();
                    let length = match &self.0[index + 1..] {
                        [] => text.len(),
                        [Piece::Text(last)] => text.strip_suffix(last.as_str())?.len(),
                        [Piece::Text(next), ..] => skip + text.get(skip..)?.find(next.as_str())?,
                        [Piece::Field(_), ..] => return None,
                    };
                    let (value, rest) = text.split_at(length);
                    if *field == wanted && !value.is_empty() {
                        found = Some(value);
                    }
                    text = rest;
                }
            }
        }
        found
    }
}
