//! Cuts a file into documents as kubectl does: JSON values in a row, else YAML between `---` lines.

mod long_list;

use std::io::Read;
use std::ops::Range;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use indicatif::HumanBytes;
use regex::bytes::Regex;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::limits::DOCUMENT_BYTES;
use crate::k8s::yaml;

/// `kubectl cluster-info dump` prints each container's log between these, among the lists.
const LOG_START: &[u8] = b"==== START logs for ";
const LOG_END: &str = "==== END logs for ";

const READ_AHEAD: usize = 256 << 10;

/// A document as JSON text, in which every value stands on the line that it has in the file.
pub struct Document<'a> {
    pub file: &'a str,
    pub line: usize,
    pub text: &'a str,
}

impl Document<'_> {
    pub fn origin(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.text).or_else(|error| {
            // A tree forgives a key that is given twice.
            let tree = serde_json::from_str::<Value>(self.text).and_then(T::deserialize);
            tree.map_err(|_| anyhow!("{}:{}: {}", self.file, self.line + error.line() - 1, cause(&error)))
        })
    }
}

/// Text that is neither JSON nor YAML. It never quotes the text, which may be a Secret's.
#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {cause}")]
pub struct Malformed {
    file: String,
    line: usize,
    cause: String,
    pub resembles_manifest: bool,
    /// The file ends in the middle of a JSON value.
    pub cut_short: bool,
}

/// Reads a file's documents one at a time.
pub struct Documents<'a> {
    file: &'a str,
    source: DecodeReaderBytes<&'a mut dyn Read, Vec<u8>>,
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` begins, and on which line of the file.
    at: usize,
    line: usize,
    json_values: usize,
    converted: String,
    /// The text up to the first item, while the items of a long list are being read.
    long_list: Option<String>,
    /// Set by the caller once the file has shown an event. A log has one on each line.
    pub is_log: bool,
    /// The lines of a log that hold only a part of an entry, and were passed over.
    pub cut_lines: Vec<usize>,
}

impl<'a> Documents<'a> {
    pub fn new(file: &'a str, content: &'a mut dyn Read) -> Self {
        let source = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(content);
        Self {
            file,
            source,
            buffer: Vec::new(),
            at: 0,
            line: 1,
            json_values: 0,
            converted: String::new(),
            long_list: None,
            is_log: false,
            cut_lines: Vec::new(),
        }
    }

    /// The next document that is not empty.
    pub fn next(&mut self) -> Result<Option<Document<'_>>> {
        if self.long_list.is_some() {
            return self.next_of_long_list().map(Some);
        }
        while let Some(first) = self.skip_blank_lines()? {
            if self.rest().starts_with(LOG_START) {
                self.skip_log()?;
                continue;
            }
            let line = self.line;
            let mut not_json = None;
            if first != b'{' && self.skip_log_prefix()? {
                continue;
            }
            if matches!(first, b'{' | b'[') {
                let mut scanned = self.json_length_up_to(long_list::MIN_BYTES)?;
                if scanned.is_err() && self.rest().len() >= long_list::MIN_BYTES {
                    if let Some(length) = long_list::opening_length(self.rest()) {
                        self.json_values += 1;
                        self.open_long_list(length)?;
                        return self.next_of_long_list().map(Some);
                    }
                    scanned = self.json_length()?;
                }
                match scanned {
                    Ok(length) => {
                        self.json_values += 1;
                        let range = self.take(length);
                        return Ok(Some(Document { file: self.file, line, text: self.text(range, line)? }));
                    }
                    Err(_) if self.skip_cut_line()? => continue,
                    Err(malformed) if self.json_values > 1 => bail!(malformed),
                    Err(malformed) => not_json = Some(malformed),
                }
            }
            let length = self.yaml_length()?;
            let range = self.take(length);
            let text = self.text(range, line)?;
            self.converted = yaml::to_json(text).map_err(|error| {
                not_json
                    .unwrap_or_else(|| self.malformed(line + error.line - 1, error.cause, text.as_bytes()))
            })?;
            if !matches!(self.converted.trim(), "" | "null") {
                let text = self.converted.trim_start();
                return Ok(Some(Document {
                    file: self.file,
                    line: line + self.converted.len() - text.len(),
                    text,
                }));
            }
        }
        Ok(None)
    }

    /// The next documents with their lines, as far as they are JSON objects that read as `T` and are in
    /// the buffer. This spares the pass in which [`Self::next`] finds an end; all else is left to that.
    pub fn next_plain<T: DeserializeOwned>(&mut self) -> Result<Vec<(T, usize)>> {
        if self.long_list.is_some() || self.skip_blank_lines()? != Some(b'{') {
            return Ok(Vec::new());
        }
        let text = valid_start(&self.rest()[..self.rest().len().min(READ_AHEAD)]);
        let mut values = serde_json::Deserializer::from_str(text).into_iter();
        let (mut plain, mut line, mut start, mut end) = (Vec::new(), self.line, 0, 0);
        while let rest = text[end..].trim_ascii_start()
            && rest.starts_with('{')
            && let Some(Ok(value)) = values.next()
        {
            let next = text.len() - rest.len();
            line += line_ends(&text.as_bytes()[start..next]);
            plain.push((value, line));
            (start, end) = (next, values.byte_offset());
        }
        self.json_values += plain.len();
        self.take(end);
        Ok(plain)
    }

    /// Returns the first byte that is not blank, and keeps its indentation.
    fn skip_blank_lines(&mut self) -> Result<Option<u8>> {
        loop {
            let rest = self.rest();
            let text = rest.trim_ascii_start();
            let (first, enough) = (text.first().copied(), text.len() >= LOG_START.len());
            let blank = rest[..rest.len() - text.len()].iter().rposition(|&byte| byte == b'\n');
            self.take(blank.map_or(0, |end| end + 1));
            if enough || !self.read_more()? {
                return Ok(first);
            }
        }
    }

    /// Passes over what stands before an entry on its line, or over a line that is the end of an entry.
    fn skip_log_prefix(&mut self) -> Result<bool> {
        let length = self.line_length(0)?;
        let line = &self.rest()[..length];
        if let Some(prefix) = log_prefix(line).or_else(|| json_start(line).filter(|_| self.is_log)) {
            self.take(prefix);
            return Ok(true);
        }
        Ok(!line.starts_with(b"---")
            && !line.starts_with(b"#")
            && !line.starts_with(b"[")
            && self.skip_cut_line()?)
    }

    /// Passes over the next line, if the line after it shows that it is a broken entry of a log.
    fn skip_cut_line(&mut self) -> Result<bool> {
        let length = self.line_length(0)?;
        let end = length + self.line_length(length)?;
        let next = &self.rest()[length..end];
        let is_cut = log_prefix(next).is_some() || self.is_log && next.starts_with(b"{\"");
        if is_cut {
            self.cut_lines.push(self.line);
            self.take(length);
        }
        Ok(is_cut)
    }

    fn skip_log(&mut self) -> Result<()> {
        loop {
            let length = self.line_length(0)?;
            let line = self.take(length);
            if line.is_empty() || String::from_utf8_lossy(&self.buffer[line]).contains(LOG_END) {
                return Ok(());
            }
        }
    }

    fn json_length(&mut self) -> Result<Result<usize, Malformed>> {
        self.json_length_up_to(usize::MAX)
    }

    /// Reads no more once it has `limit` bytes.
    fn json_length_up_to(&mut self, limit: usize) -> Result<Result<usize, Malformed>> {
        loop {
            let mut values = serde_json::Deserializer::from_slice(self.rest()).into_iter::<IgnoredAny>();
            let Some(Err(error)) = values.next() else { return Ok(Ok(values.byte_offset())) };
            // A number that the buffer cuts short is a syntax error, not an early end.
            let may_go_on =
                error.is_eof() || matches!(self.rest().last(), Some(b'-' | b'+' | b'.' | b'e' | b'E'));
            if !(may_go_on && self.rest().len() < limit && self.read_more()?) {
                let cause = if error.is_eof() { "it ends too early".to_owned() } else { cause(&error) };
                let line = self.line + error.line() - 1;
                let malformed = self.malformed(line, format!("invalid JSON: {cause}"), self.rest());
                return Ok(Err(Malformed { cut_short: error.is_eof(), ..malformed }));
            }
        }
    }

    fn yaml_length(&mut self) -> Result<usize> {
        let mut length = 0;
        let mut has_content = false;
        loop {
            let end = length + self.line_length(length)?;
            let line = &self.rest()[length..end];
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            let separates = line.starts_with(b"---") && line.get(3).is_none_or(u8::is_ascii_whitespace);
            if line.is_empty() || line.starts_with(LOG_START) && length > 0 || separates && has_content {
                return Ok(if line.is_empty() { end } else { length });
            }
            has_content |= !matches!(line.trim_ascii_start().first(), None | Some(b'#' | b'%'));
            length = end;
        }
    }

    /// The length of the line that begins `from` bytes into the unread text, with its line end.
    fn line_length(&mut self, from: usize) -> Result<usize> {
        loop {
            if let Some(end) = self.rest()[from..].iter().position(|&byte| byte == b'\n') {
                return Ok(end + 1);
            }
            if !self.read_more()? {
                return Ok(self.rest().len() - from);
            }
        }
    }

    /// Doubles the unread text, so that scanning it anew each time stays linear. False at the end.
    fn read_more(&mut self) -> Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.at));
        if self.buffer.len() > DOCUMENT_BYTES {
            let limit = HumanBytes(DOCUMENT_BYTES as u64);
            bail!("{}:{}: this document is larger than the limit of {limit}", self.file, self.line);
        }
        let wanted = self.buffer.len().max(READ_AHEAD).min(DOCUMENT_BYTES + 1 - self.buffer.len());
        let read = (&mut self.source).take(wanted as u64).read_to_end(&mut self.buffer);
        Ok(read.with_context(|| format!("cannot read {}", self.file))? > 0)
    }

    fn rest(&self) -> &[u8] {
        &self.buffer[self.at..]
    }

    fn take(&mut self, length: usize) -> Range<usize> {
        self.line += line_ends(&self.rest()[..length]);
        self.at += length;
        self.at - length..self.at
    }

    fn text(&self, range: Range<usize>, line: usize) -> Result<&str, Malformed> {
        let bytes = &self.buffer[range];
        let fault = match str::from_utf8(bytes) {
            Ok(text) => match text.find('\0') {
                None => return Ok(text),
                Some(at) => at,
            },
            Err(error) => error.valid_up_to(),
        };
        let cause = "this is not text in UTF-8, or in UTF-16 with a byte order mark".to_owned();
        Err(Malformed {
            resembles_manifest: true,
            ..self.malformed(line + line_ends(&bytes[..fault]), cause, &[])
        })
    }

    fn malformed(&self, line: usize, cause: String, text: &[u8]) -> Malformed {
        let text = String::from_utf8_lossy(text);
        let resembles_manifest = ["apiVersion", "kind", "metadata"].iter().any(|word| text.contains(word));
        let cause = likely_cause(&text).map(|likely| format!("{cause} ({likely})")).unwrap_or(cause);
        Malformed { file: self.file.to_owned(), line, cause, resembles_manifest, cut_short: false }
    }
}

/// If the line is an entry of an audit log, the length of what stands before its JSON: nothing, the
/// node in OpenShift's logs, or the time in CloudWatch's exports.
pub fn log_prefix(line: &[u8]) -> Option<usize> {
    static MARK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(auditID|AuditId|protoPayload|logEvents)\\?""#).expect("a literal"));
    json_start(line).filter(|_| MARK.is_match(line))
}

/// Where a JSON object begins, if at most a few words that are not YAML stand before it.
fn json_start(line: &[u8]) -> Option<usize> {
    static START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)^(?:\w[\w.:+/-]*\w[ \t]+){0,3}\{""#).expect("a literal"));
    START.find(line).map(|start| start.end() - 2)
}

/// What editors and chat windows leave in a text, and a parser reports as something else.
fn likely_cause(text: &str) -> Option<&'static str> {
    let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
    if text.trim_end().contains('\r') && !text.trim_end().contains('\n') {
        Some("its lines end in CR alone; save it with LF or CRLF")
    } else if text.contains('\u{a0}') {
        Some("it holds a no-break space, which does not count as a space")
    } else if has_line("```") {
        Some("it holds a Markdown fence")
    } else if has_line("//") {
        Some("`//` begins no comment")
    } else {
        None
    }
}

fn valid_start(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap_or_else(|error| valid_start(&bytes[..error.valid_up_to()]))
}

pub fn line_ends(text: &[u8]) -> usize {
    // Sums that fit a byte are taken many at a time.
    let in_chunk = |chunk: &[u8]| chunk.iter().map(|&byte| u8::from(byte == b'\n')).sum::<u8>();
    text.chunks(128).map(in_chunk).map(usize::from).sum()
}

/// The message without its position, which counts from the document and not from the file.
pub fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
}
