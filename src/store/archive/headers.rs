//! The headers of a request, a response or a WARC record.

use std::borrow::Cow;

/// Names and values in their original order. A name may occur more than once. A value is bytes, because older Korean
/// servers send EUC-KR in it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Headers(pub Vec<(String, Vec<u8>)>);

impl Headers {
    /// Returns the first value with this name, in any case.
    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.0.iter().find(|(stored, _)| stored.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_slice())
    }

    /// Returns the first value with this name as text, in which bytes that are not UTF-8 are replaced.
    pub fn get(&self, name: &str) -> Option<Cow<'_, str>> {
        self.bytes(name).map(String::from_utf8_lossy)
    }

    /// Returns the first value with this name in lower case. It is empty if there is none.
    pub fn lower_case(&self, name: &str) -> String {
        self.get(name).unwrap_or_default().trim().to_lowercase()
    }

    pub fn texts(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.0.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value)))
    }

    pub fn content_length(&self) -> Option<usize> {
        self.get("content-length")?.trim().parse().ok()
    }

    pub fn add(&mut self, name: &str, value: impl ToString) {
        self.0.push((name.to_owned(), value.to_string().into_bytes()));
    }

    /// Gives the header this one value.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.remove(|stored| stored.eq_ignore_ascii_case(name));
        self.add(name, value);
    }

    /// Removes the headers that `unwanted` accepts. It is given each name in lower case.
    pub fn remove(&mut self, unwanted: impl Fn(&str) -> bool) {
        self.0.retain(|(name, _)| !unwanted(&name.to_lowercase()));
    }

    /// Returns each header as `NAME: VALUE`. Line breaks and NULs become spaces, so that a server cannot add a line.
    pub fn lines(&self) -> impl Iterator<Item = Vec<u8>> {
        self.0.iter().map(|(name, value)| single_line(&[name.as_bytes(), b": ", value].concat()))
    }

    /// Formats the head of a message: this first line, the headers, and an empty line.
    pub fn to_head(&self, first_line: &str) -> Vec<u8> {
        let mut head = Vec::new();
        for line in [single_line(first_line.as_bytes())].into_iter().chain(self.lines()).chain([Vec::new()]) {
            head.extend(line);
            head.extend(b"\r\n");
        }
        head
    }
}

fn single_line(line: &[u8]) -> Vec<u8> {
    line.iter().map(|byte| if b"\r\n\0".contains(byte) { b' ' } else { *byte }).collect()
}
