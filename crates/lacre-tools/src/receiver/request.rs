//! A request as plain data, and the two forms in which one is saved to a file.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use anyhow::{Context, bail};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize, Serializer, ser::SerializeStruct};
use serde_json::Value;

pub const LARGEST_REQUEST: usize = 16 << 20;
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const MOST_HEADERS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SavedRequest {
    /// The whole URL, where it is known. Only some contracts sign it.
    pub url: Option<String>,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

#[derive(Deserialize)]
struct JsonForm {
    url: Option<String>,
    headers: BTreeMap<String, String>,
    body: Value,
}

impl SavedRequest {
    /// Reads HTTP text, or JSON with `headers` and `body`, alone or under `request`.
    pub fn parse(saved: &[u8]) -> anyhow::Result<Self> {
        let saved = saved.strip_prefix(BYTE_ORDER_MARK).unwrap_or(saved).trim_ascii_start();
        if saved.starts_with(b"{") { Self::from_json(saved) } else { Self::from_http(saved) }
    }

    fn from_json(saved: &[u8]) -> anyhow::Result<Self> {
        let json: Value = serde_json::from_slice(saved).context("expected one JSON object")?;
        let form = JsonForm::deserialize(json.get("request").unwrap_or(&json)).context(
            "expected an object with `headers` and `body`; for a bare body, add --header flags",
        )?;
        let Value::String(body) = form.body else {
            bail!("`body` must be the raw text in a string: parsed JSON has lost the signed bytes");
        };
        Ok(Self { url: form.url, headers: form.headers.into_iter().collect(), body: body.into() })
    }

    fn from_http(mut saved: &[u8]) -> anyhow::Result<Self> {
        let first_line = saved.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let mut url = None;
        if let Some(rest) = first_line.strip_prefix(b"POST ") {
            let target = str::from_utf8(rest)?.split_whitespace().next();
            url = target.filter(|target| target.starts_with("http")).map(String::from);
            saved = &saved[first_line.len()..];
        }
        const SHAPE: &str = "expected UTF-8 lines of `Name: value`, an empty line, then the body";
        let mut slots = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let parsed = httparse::parse_headers(saved, &mut slots).context(SHAPE)?;
        let httparse::Status::Complete((length, headers)) = parsed else { bail!(SHAPE) };
        let text = |header: &httparse::Header| {
            (header.name.to_owned(), String::from_utf8_lossy(header.value).into_owned())
        };
        let headers = headers.iter().map(text).collect();
        let mut request = Self { url, headers, body: saved[length..].into() };
        // What an editor put after the stated length is no part of the request.
        if let Some(length) = request.header("content-length").and_then(|text| text.parse().ok())
            && request.body.get(length..).is_some_and(|rest| rest.trim_ascii().is_empty())
        {
            request.body.truncate(length);
        }
        Ok(request)
    }

    /// Writes HTTP text that [`parse`](Self::parse) reads back.
    pub fn write_http(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "POST {} HTTP/1.1", self.url.as_deref().unwrap_or("/"))?;
        self.write_headers(out)?;
        writeln!(out, "Content-Length: {}\n", self.body.len())?;
        out.write_all(&self.body)?;
        writeln!(out)
    }

    pub fn write_headers(&self, out: &mut impl Write) -> io::Result<()> {
        self.headers.iter().try_for_each(|(name, value)| writeln!(out, "{name}: {value}"))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// Headers that HTTP could not carry are left out.
    pub fn header_map(&self) -> HeaderMap {
        let typed = |(name, value): &(String, String)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        self.headers.iter().take(MOST_HEADERS).filter_map(typed).collect()
    }
}

impl Serialize for SavedRequest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let headers: BTreeMap<_, _> = self.headers.iter().cloned().collect();
        let mut form = serializer.serialize_struct("SavedRequest", 3)?;
        form.serialize_field("url", &self.url)?;
        form.serialize_field("headers", &headers)?;
        form.serialize_field("body", &String::from_utf8_lossy(&self.body))?;
        form.end()
    }
}
