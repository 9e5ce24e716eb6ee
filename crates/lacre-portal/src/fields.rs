//! The fields of a form or a query, as they were typed.

use std::{collections::BTreeSet, fmt::Display, str::FromStr};

use axum::http::{Uri, uri::PathAndQuery};
use lacre_core::Timestamp;
use lacre_service::{PageQuery, Problem, Result};

const ROWS: usize = 25;

#[derive(Clone, Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn decode(encoded: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub fn of_query(uri: &Uri) -> Self {
        Self::decode(uri.query().unwrap_or_default().as_bytes())
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.0.push((name.into(), value.to_string()));
        self
    }

    pub fn with_each(self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        values.into_iter().fold(self, |fields, value| fields.with(name, value))
    }

    /// The value, or an empty one.
    pub fn with_optional(self, name: &str, value: Option<impl Display>) -> Self {
        self.with(name, value.map(|value| value.to_string()).unwrap_or_default())
    }

    /// For a one-line input, from which a browser would drop line ends.
    pub fn with_line(self, name: &str, text: &str) -> Self {
        self.with(name, text.replace(char::is_control, " "))
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.retain(|(own, _)| own != name);
        self
    }

    /// Even with an empty value.
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|(own, _)| own == name)
    }

    pub fn names(&self) -> BTreeSet<&str> {
        self.0.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// All but what belongs to one login or one sending.
    pub fn worth_carrying(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter().filter(|(name, _)| !["csrf", "once", "key"].contains(&name.as_str()))
    }

    pub fn encode(&self) -> String {
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
    }

    /// Every value of that name, trimmed, without the empty ones.
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        let named = self.0.iter().filter(move |(own, _)| own == name);
        named.map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn get(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    /// With any spaces at its ends, which a subject may have.
    pub fn exact(&self, name: &str) -> &str {
        self.0.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    pub fn has(&self, name: &str, value: impl Display) -> bool {
        let value = value.to_string();
        self.all(name).any(|own| own == value)
    }

    pub fn optional(&self, name: &str) -> Option<String> {
        self.all(name).next().map(Into::into)
    }

    pub fn text(&self, name: &str) -> String {
        self.get(name).into()
    }

    /// The lines of every value of that name, trimmed, without the empty ones.
    pub fn lines(&self, name: &str) -> impl Iterator<Item = &str> {
        self.all(name).flat_map(str::lines).map(str::trim).filter(|line| !line.is_empty())
    }

    /// The values of the fields whose names start so.
    pub fn starting(&self, prefix: &str) -> impl Iterator<Item = &str> {
        let named = self.0.iter().filter(move |(name, _)| name.starts_with(prefix));
        named.map(|(_, value)| value.as_str())
    }

    /// One field's items, separated by commas, spaces or lines.
    pub fn words(&self, name: &str) -> Vec<String> {
        let words = self.get(name).split(|c: char| c == ',' || c.is_whitespace());
        words.filter(|word| !word.is_empty()).map(Into::into).collect()
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.all(name).next().map(|_| self.require(name)).transpose()
    }

    pub fn require<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.get(name).parse().map_err(|error| Problem::invalid(error).at(name))
    }

    /// `since` and `until`, from `datetime-local` inputs read as UTC. The last minute, or second,
    /// is included whole.
    pub fn range(&self) -> Result<(Option<Timestamp>, Option<Timestamp>)> {
        let read = |name, seconds, fraction| {
            let typed = self.all(name).next().map(|typed| match typed.matches(':').count() {
                1 => format!("{typed}{seconds}{fraction}Z").parse(),
                _ => format!("{typed}{fraction}Z").parse(),
            });
            typed.transpose().map_err(|_| Problem::NotATime.at(name))
        };
        match (read("since", ":00", "")?, read("until", ":59", ".999")?) {
            (Some(since), Some(until)) if until < since => Err(Problem::ReversedRange.at("until")),
            range => Ok(range),
        }
    }

    /// A path to put after a login's base, which keeps it on this site.
    pub fn local_path(&self, name: &str) -> Option<&str> {
        let is_path = |text: &&str| text.starts_with('/') && text.parse::<PathAndQuery>().is_ok();
        Some(self.get(name)).filter(is_path)
    }

    pub fn page(&self) -> PageQuery {
        PageQuery { limit: Some(ROWS), cursor: self.optional("cursor") }
    }

    /// The query for another page of the same list; without a cursor, for its first.
    pub fn query_at(&self, cursor: Option<&str>) -> String {
        let mut kept = self.clone().without("cursor").without("done");
        kept.0.retain(|(_, value)| !value.is_empty());
        kept.with_each("cursor", cursor).encode()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_ends_with_the_whole_of_its_last_minute() {
        let fields = Fields::decode(b"since=2026-11-11T18%3A30&until=2026-11-11T18:30");
        let (since, until) = fields.range().unwrap();
        assert_eq!(since.unwrap().to_string(), "2026-11-11T18:30:00.000Z");
        assert_eq!(until.unwrap().to_string(), "2026-11-11T18:30:59.999Z");
        assert!(Fields::decode(b"until=yesterday").range().is_err());
    }

    #[test]
    fn the_pager_keeps_the_filter_and_leaves_out_the_last_message() {
        let fields = Fields::decode(b"done=saved&q=acme&cursor=c1");
        assert_eq!(fields.query_at(Some("c2")), "q=acme&cursor=c2");
    }
}
