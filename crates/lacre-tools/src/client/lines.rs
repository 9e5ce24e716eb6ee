//! Reading JSON Lines of any length, from a file or a pipe, beside the requests that they cause.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Deserialize;
use tokio::sync::mpsc;

const LONGEST_LINE: u64 = 16 << 20;
const BUFFER: usize = 256 << 10;
const CHUNKS_AHEAD: usize = 8;

/// A line that is not blank.
pub struct Line {
    /// From 1, as an editor counts.
    pub number: u64,
    /// How many bytes of the input it ends after.
    pub end: u64,
    /// The JSON to send, or what is wrong with the line.
    pub content: Result<String, String>,
    /// Reading stopped at this line, short of the input's end.
    pub is_unreadable: bool,
}

pub struct Lines {
    chunks: mpsc::Receiver<Vec<Line>>,
    ready: VecDeque<Line>,
    /// In bytes. Hidden unless standard error is a terminal.
    pub progress: ProgressBar,
}

impl Lines {
    /// Reads standard input for `-`. `parse` runs on the reading thread.
    pub fn open(
        path: &Path,
        parse: impl FnMut(u64, &str) -> Result<String, String> + Send + 'static,
    ) -> anyhow::Result<Self> {
        let unreadable = || format!("cannot read {}", path.display());
        let (source, length): (Box<dyn Read + Send>, _) = match path.to_str() {
            Some("-") => (Box::new(io::stdin()), None),
            _ => {
                let file = File::open(path).with_context(unreadable)?;
                let length = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
                (Box::new(file), length)
            }
        };
        let (progress, template) = match length {
            Some(length) => (ProgressBar::new(length), "{bar:40} {percent}%  {msg}  {eta} left"),
            None => (ProgressBar::no_length(), "{spinner} {msg}"),
        };
        let progress = progress.with_style(ProgressStyle::with_template(template)?);
        let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
        std::thread::spawn(move || read(BufReader::with_capacity(BUFFER, source), parse, &sender));
        Ok(Self { chunks, ready: VecDeque::new(), progress })
    }

    /// Waits for the next line. None at the end.
    async fn peek(&mut self) -> Option<&Line> {
        while self.ready.is_empty() {
            self.ready = self.chunks.recv().await?.into();
        }
        self.ready.front()
    }

    /// Waits for one line, and adds those that have been read already, up to so many lines and
    /// bytes. A bad line comes alone.
    pub async fn batch(&mut self, (most, bytes): (usize, usize)) -> Option<Vec<Line>> {
        let length = |line: &Line| line.content.as_ref().map_or(bytes + 1, String::len);
        let mut total = length(self.peek().await?);
        let mut batch = Vec::from_iter(self.ready.pop_front());
        while batch.len() < most {
            match self.ready.front() {
                Some(line) if total + length(line) > bytes => break,
                Some(line) => total += length(line),
                None => {
                    let Ok(chunk) = self.chunks.try_recv() else { break };
                    self.ready = chunk.into();
                    continue;
                }
            }
            batch.extend(self.ready.pop_front());
        }
        Some(batch)
    }
}

fn read(
    mut input: BufReader<impl Read>,
    mut parse: impl FnMut(u64, &str) -> Result<String, String>,
    chunks: &mpsc::Sender<Vec<Line>>,
) {
    let (mut chunk, mut bytes, mut end) = (Vec::new(), Vec::new(), 0);
    for number in 1.. {
        bytes.clear();
        let read = input.by_ref().take(LONGEST_LINE + 1).read_until(b'\n', &mut bytes);
        end += bytes.len() as u64;
        let text = match read {
            Ok(0) => return,
            Ok(length) if length as u64 > LONGEST_LINE => {
                Err(format!("it is over the limit of {} MiB", LONGEST_LINE >> 20))
            }
            Ok(_) => str::from_utf8(&bytes).map_err(|_| "it is not UTF-8; save it as UTF-8".into()),
            Err(error) => Err(format!("it cannot be read: {error}")),
        };
        let text = text.map(|text| text.trim_start_matches('\u{feff}').trim());
        // Past such a line, there is no telling where the next one starts.
        let is_unreadable = text.is_err();
        let text = text.map_err(|problem| format!("{problem}. No later line was read"));
        if text != Ok("") {
            let content = text.and_then(|text| parse(number, text));
            chunk.push(Line { number, end, content, is_unreadable });
        }
        // The next read may wait for a slow pipe, and what has come must not wait with it.
        let may_wait = is_unreadable || !input.buffer().contains(&b'\n');
        if (may_wait && chunks.blocking_send(std::mem::take(&mut chunk)).is_err()) || is_unreadable
        {
            return;
        }
    }
}

/// The lines that are not bad, as a JSON array.
pub fn array(lines: &[Line]) -> String {
    let items: Vec<_> = lines.iter().filter_map(|line| line.content.as_deref().ok()).collect();
    format!("[{}]", items.join(","))
}

/// Reads a line as one JSON object.
pub fn object<'a, T: Deserialize<'a>>(line: &'a str) -> Result<T, String> {
    const SHAPE: &str = "each line must be one whole JSON object";
    if !line.starts_with('{') {
        return Err(SHAPE.into());
    }
    serde_json::from_str(line).map_err(|error| {
        // serde counts lines within what it was given, which is not the file.
        let problem = error.to_string().replace(" at line 1 column ", " at column ");
        match error.is_data() {
            true => problem,
            false if line.contains('\r') => "lines must end in LF or CRLF, not in CR alone".into(),
            false => format!("{problem}; {SHAPE}"),
        }
    })
}
