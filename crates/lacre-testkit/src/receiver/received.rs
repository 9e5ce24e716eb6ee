//! A request as it arrived.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

#[derive(Clone, Debug, Default)]
pub struct Received {
    pub method: String,
    /// The path and query, exactly as sent.
    pub target: String,
    /// In the order and letter case sent.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// Whether its connection resumed an earlier TLS session.
    pub tls_resumed: bool,
}

impl Received {
    /// The first header of this name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(sent, _)| sent.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    pub fn header_names(&self) -> Vec<&str> {
        self.headers.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).expect("the body is not UTF-8")
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).expect("the body is not JSON")
    }

    pub(crate) async fn read_head(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            // A TLS greeting has no blank line to wait for.
            if stream.read_until(b'\n', &mut head).await? == 0 || !head[0].is_ascii_uppercase() {
                return Err(io::ErrorKind::InvalidData.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(io::Error::other)?;
        Ok(Self {
            method: request.method.unwrap_or_default().to_owned(),
            target: request.path.unwrap_or_default().to_owned(),
            headers: (request.headers.iter())
                .map(|it| (it.name.to_owned(), String::from_utf8_lossy(it.value).into_owned()))
                .collect(),
            ..Self::default()
        })
    }

    pub(super) async fn read_body(
        &mut self,
        stream: &mut (impl AsyncBufRead + Unpin),
    ) -> io::Result<()> {
        let length =
            self.header("content-length").map_or(Ok(0), str::parse).map_err(io::Error::other)?;
        self.body = vec![0; length];
        stream.read_exact(&mut self.body).await.map(drop)
    }
}
