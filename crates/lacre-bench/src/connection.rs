//! The client that carries the load: one write and, as a rule, one read for each request.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub struct Connection {
    stream: TcpStream,
    buffer: Vec<u8>,
}

pub struct Answer<'a> {
    pub status: u16,
    pub has_retry_after: bool,
    pub body: &'a [u8],
}

impl Connection {
    pub async fn open(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, buffer: Vec::new() })
    }

    /// After an error, the connection is of no further use.
    pub async fn exchange(&mut self, request: &[u8]) -> io::Result<Answer<'_>> {
        // A server may refuse and hang up before it has read the body. Its answer still counts,
        // and where there is none the read below reports the broken connection.
        self.stream.write_all(request).await.ok();
        self.buffer.clear();
        loop {
            read_more(&mut self.stream, &mut self.buffer).await?;
            let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
            let mut response = httparse::Response::new(&mut headers);
            let parsed = response.parse(&self.buffer).map_err(io::Error::other)?;
            let httparse::Status::Complete(head) = parsed else { continue };
            let end = head + content_length(response.headers)?;
            if self.buffer.len() >= end {
                let status = response.code.unwrap_or_default();
                let has_retry_after = header(response.headers, "retry-after").is_some();
                return Ok(Answer { status, has_retry_after, body: &self.buffer[head..end] });
            }
        }
    }
}

/// A whole request, ready for [`Connection::exchange`].
pub fn post(path: &str, key: &str, json: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{json}",
        json.len()
    )
}

pub(crate) const MAX_HEADERS: usize = 24;

pub(crate) async fn read_more(
    stream: &mut (impl AsyncRead + Unpin),
    buffer: &mut Vec<u8>,
) -> io::Result<()> {
    // A read that leaves room tells tokio that the socket is empty, which saves a system call.
    buffer.reserve(2048);
    match stream.read_buf(buffer).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(()),
    }
}

pub(crate) fn header<'a>(headers: &[httparse::Header<'a>], name: &str) -> Option<&'a str> {
    let found = headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
    str::from_utf8(found.value).ok()
}

pub(crate) fn content_length(headers: &[httparse::Header]) -> io::Result<usize> {
    let length = header(headers, "content-length").and_then(|value| value.parse().ok());
    length.ok_or_else(|| io::Error::other("the message has no Content-Length"))
}
