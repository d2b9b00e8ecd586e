//! Finds secrets in any bytes, even under nested escapes, and replaces them. It does not decide what is secret.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use regex::Regex;

use super::Secrets;
use super::escapes::Unescaped;
use super::names::is_password_name;
use super::needles::{self, MatchRule, Needle, with_changed_bits};
use crate::text::pattern;

/// A secret may be in JSON, in a query, in an address that is itself in a query, in HTML. That makes four layers.
const MAX_ESCAPE_DEPTH: usize = 4;
/// A needle is found by a prefix of this length, so it is also found where a prompt or a table has cut it short.
const PREFIX_BYTES: usize = 12;

/// Who wrote the text that is masked.
#[derive(Clone, Copy, PartialEq)]
pub enum MaskScope {
    /// A site wrote it. The page must still work, so a guessable password is masked only in a password field.
    Page,
    /// An agent, a judge, a person or the harness wrote it.
    Prose,
}

/// Replaces a set of secrets wherever they appear.
#[derive(Clone, Default)]
pub struct SecretMask(Vec<Arc<NeedleSearcher>>);

struct NeedleSearcher {
    prefixes: AhoCorasick,
    /// For each prefix, the needles that begin with it.
    needles: Vec<Vec<Needle>>,
}

struct Edit {
    span: Range<usize>,
    replacement: Vec<u8>,
}

impl SecretMask {
    pub fn of(secrets: &Secrets) -> Result<Self> {
        Self::default().with(secrets)
    }

    /// Returns a mask that also hides these secrets. It shares the search tables that this mask has built.
    pub fn with(&self, secrets: &Secrets) -> Result<Self> {
        let mut by_prefix = BTreeMap::<_, Vec<_>>::new();
        for needle in needles::of(secrets) {
            let prefix = needle.text[..needle.text.len().min(PREFIX_BYTES)].to_vec();
            by_prefix.entry(prefix).or_default().push(needle);
        }
        let mut mask = self.clone();
        if !by_prefix.is_empty() {
            let prefixes = AhoCorasick::new(by_prefix.keys())?;
            mask.0.push(Arc::new(NeedleSearcher { prefixes, needles: by_prefix.into_values().collect() }));
        }
        Ok(mask)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self, text: &str, scope: MaskScope) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes(), scope)).into_owned()
    }

    /// Masks the bytes. The result is borrowed if they hold no secret.
    pub fn bytes<'a>(&self, bytes: &'a [u8], scope: MaskScope) -> Cow<'a, [u8]> {
        let mut edits = if self.is_empty() { Vec::new() } else { self.edits(bytes, scope, MAX_ESCAPE_DEPTH) };
        if edits.is_empty() {
            return Cow::Borrowed(bytes);
        }
        edits.sort_by_key(|edit| (edit.span.start, Reverse(edit.span.end)));
        let mut masked = Vec::with_capacity(bytes.len());
        let mut copied = 0;
        for Edit { span, replacement } in edits {
            if span.start >= copied {
                masked.extend_from_slice(&bytes[copied..span.start]);
                masked.extend(replacement);
            } else if span.end > copied {
                // When two secrets overlap, no part of either may remain.
                masked.extend_from_slice(&replacement[replacement.len().saturating_sub(span.end - copied)..]);
            }
            copied = copied.max(span.end);
        }
        masked.extend_from_slice(&bytes[copied..]);
        Cow::Owned(masked)
    }

    fn edits(&self, bytes: &[u8], scope: MaskScope, depth: usize) -> Vec<Edit> {
        let mut edits = Vec::new();
        for NeedleSearcher { prefixes, needles } in self.0.iter().map(Arc::as_ref) {
            for prefix in prefixes.find_overlapping_iter(bytes) {
                let candidates = &needles[prefix.pattern()];
                edits.extend(candidates.iter().filter_map(|needle| edit_for(needle, bytes, prefix.start(), scope)));
            }
        }
        if depth > 0
            && let Some(plain) = Unescaped::of(bytes)
        {
            for edit in self.edits(&plain.bytes, scope, depth - 1) {
                let span = plain.escaped_offset(edit.span.start)..plain.escaped_offset(edit.span.end);
                edits.push(Edit { span, ..edit });
            }
        }
        edits
    }
}

/// Returns the edit for a needle whose prefix is at `start`, or `None` if the text there is not the secret.
fn edit_for(needle: &Needle, bytes: &[u8], start: usize, scope: MaskScope) -> Option<Edit> {
    let length = bytes[start..].iter().zip(&needle.text).take_while(|(found, wanted)| found == wanted).count();
    let before = &bytes[..start];
    let after = &bytes[start + length..];
    let mut edit = Edit { span: start..start + length, replacement: needle.replacement.clone() };
    if length < needle.text.len() {
        // A part of a secret counts only where an ellipsis shows that the text was cut short.
        if !after.starts_with("…".as_bytes()) {
            return None;
        }
        edit.replacement.truncate(length);
    }
    if let MatchRule::Base64 { before: bits_before, after: bits_after } = needle.rule {
        if let Some(character) = changed_neighbour(before.last(), bits_before) {
            edit.span.start -= 1;
            edit.replacement.insert(0, character);
        }
        if let Some(character) = changed_neighbour(after.first(), bits_after) {
            edit.span.end += 1;
            edit.replacement.push(character);
        }
    }
    is_secret_between(needle.rule, before, after, scope).then_some(edit)
}

/// Returns the Base64 character beside a secret with these bits changed, or `None` if it stays as it is.
fn changed_neighbour(neighbour: Option<&u8>, bits: u8) -> Option<u8> {
    if bits == 0 { None } else { with_changed_bits(*neighbour?, bits) }
}

/// Returns whether a match counts as the secret, given the bytes before it and after it.
fn is_secret_between(rule: MatchRule, before: &[u8], after: &[u8], scope: MaskScope) -> bool {
    let joins = |neighbour: Option<&u8>, punctuation: &[u8]| {
        neighbour.is_some_and(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(byte))
    };
    match rule {
        MatchRule::Anywhere | MatchRule::Base64 { .. } => true,
        MatchRule::Alone => !joins(before.last(), b"") && !joins(after.first(), b""),
        MatchRule::Folder => scope == MaskScope::Prose && !joins(before.last(), b""),
        MatchRule::Guessable => {
            let continues = joins(after.first(), b"/-_") || (after.starts_with(b".") && joins(after.get(1), b""));
            !joins(before.last(), b"/.-_")
                && !continues
                && (scope == MaskScope::Prose || ends_with_password_field(before))
        }
    }
}

/// Returns whether the text ends with the name of a password field, so that the field's value comes next.
fn ends_with_password_field(before: &[u8]) -> bool {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([\w.%\[\]-]+)(=|"\s*:\s*"?|"\r\n\r\n)$"#));
    let nearest = String::from_utf8_lossy(&before[before.len().saturating_sub(64)..]);
    FIELD.captures(&nearest).is_some_and(|field| is_password_name(&field[1]))
}
