//! Finds secrets in any bytes, under any nesting of escapes, and puts their stand-ins in their place.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use regex::Regex;

use super::escapes::Unescaped;
use super::needles::{self, Needle, Place, with_changed_bits};
use super::{Secrets, is_password_name};
use crate::text::pattern;

/// As in JSON, in a query, in an address that is itself in a query, in HTML.
const DEEPEST_ESCAPE: usize = 4;
/// A needle is found by this much of its start, so also where a prompt or a table has cut it short.
const HEAD: usize = 12;

/// Whose words a text is.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// A site's. They must still work, so a guessable password is masked only as the value of a password's field.
    Page,
    /// An agent's, a judge's, a person's or the harness's.
    Prose,
}

#[derive(Clone, Default)]
pub struct Mask(Vec<Arc<Finder>>);

struct Finder {
    heads: AhoCorasick,
    /// Those that begin with each head.
    needles: Vec<Vec<Needle>>,
}

struct Edit {
    span: Range<usize>,
    stand_in: Vec<u8>,
}

impl Mask {
    pub fn of(secrets: &Secrets) -> Result<Self> {
        Self::default().with(secrets)
    }

    /// One that hides these too. What this one has prepared is shared.
    pub fn with(&self, secrets: &Secrets) -> Result<Self> {
        let mut by_head = BTreeMap::<_, Vec<_>>::new();
        for needle in needles::of(secrets) {
            by_head.entry(needle.text[..needle.text.len().min(HEAD)].to_vec()).or_default().push(needle);
        }
        let mut mask = self.clone();
        if !by_head.is_empty() {
            let heads = AhoCorasick::new(by_head.keys())?;
            mask.0.push(Arc::new(Finder { heads, needles: by_head.into_values().collect() }));
        }
        Ok(mask)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self, text: &str, scope: Scope) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes(), scope)).into_owned()
    }

    /// Borrowed if they hold no secret.
    pub fn bytes<'a>(&self, bytes: &'a [u8], scope: Scope) -> Cow<'a, [u8]> {
        let mut edits = if self.is_empty() { Vec::new() } else { self.edits(bytes, scope, DEEPEST_ESCAPE) };
        if edits.is_empty() {
            return Cow::Borrowed(bytes);
        }
        edits.sort_by_key(|edit| (edit.span.start, Reverse(edit.span.end)));
        let (mut masked, mut copied) = (Vec::with_capacity(bytes.len()), 0);
        for Edit { span, stand_in } in edits {
            if span.start >= copied {
                masked.extend_from_slice(&bytes[copied..span.start]);
                masked.extend(stand_in);
            } else if span.end > copied {
                // Of two secrets that overlap, nothing is left of either.
                masked.extend_from_slice(&stand_in[stand_in.len().saturating_sub(span.end - copied)..]);
            }
            copied = copied.max(span.end);
        }
        masked.extend_from_slice(&bytes[copied..]);
        Cow::Owned(masked)
    }

    fn edits(&self, bytes: &[u8], scope: Scope, depth: usize) -> Vec<Edit> {
        let mut edits = Vec::new();
        for Finder { heads, needles } in self.0.iter().map(Arc::as_ref) {
            for head in heads.find_overlapping_iter(bytes) {
                edits.extend(
                    needles[head.pattern()].iter().filter_map(|needle| edit(needle, bytes, head.start(), scope)),
                );
            }
        }
        if let Some(plain) = (depth > 0).then(|| Unescaped::of(bytes)).flatten() {
            let in_escaped =
                |edit: Edit| Edit { span: plain.origin(edit.span.start)..plain.origin(edit.span.end), ..edit };
            edits.extend(self.edits(&plain.bytes, scope, depth - 1).into_iter().map(in_escaped));
        }
        edits
    }
}

/// For a needle whose head is at `start`.
fn edit(Needle { text, stand_in, place }: &Needle, bytes: &[u8], start: usize, scope: Scope) -> Option<Edit> {
    let length = bytes[start..].iter().zip(text).take_while(|(here, own)| here == own).count();
    let (before, after) = (&bytes[..start], &bytes[start + length..]);
    let is_cut_short = length < text.len();
    let stand_in = if is_cut_short { &stand_in[..length.min(stand_in.len())] } else { stand_in };
    let mut edit = Edit { span: start..start + length, stand_in: stand_in.to_vec() };
    let joins = |beside: Option<&u8>, marks: &[u8]| {
        beside.is_some_and(|byte| byte.is_ascii_alphanumeric() || marks.contains(byte))
    };
    let fits = match *place {
        Place::Anywhere => true,
        Place::Alone => !joins(before.last(), b"") && !joins(after.first(), b""),
        Place::Folder => scope == Scope::Prose && !joins(before.last(), b""),
        Place::Guessable => {
            let goes_on = joins(after.first(), b"/-_") || after.starts_with(b".") && joins(after.get(1), b"");
            !joins(before.last(), b"/.-_") && !goes_on && (scope == Scope::Prose || names_a_password(before))
        }
        Place::Base64 { before: first, after: last } => {
            let changed = |beside: Option<&u8>, bits| with_changed_bits(*beside?, bits).filter(|_| bits != 0);
            if let Some(character) = changed(before.last(), first) {
                edit.span.start -= 1;
                edit.stand_in.insert(0, character);
            }
            if let Some(character) = changed(after.first(), last) {
                edit.span.end += 1;
                edit.stand_in.push(character);
            }
            true
        }
    };
    (fits && (!is_cut_short || after.starts_with("…".as_bytes()))).then_some(edit)
}

/// Whether the text ends as a password's field does before its value.
fn names_a_password(before: &[u8]) -> bool {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([\w.%\[\]-]+)(=|"\s*:\s*"?|"\r\n\r\n)$"#));
    let nearest = String::from_utf8_lossy(&before[before.len().saturating_sub(64)..]);
    FIELD.captures(&nearest).is_some_and(|field| is_password_name(&field[1]))
}
