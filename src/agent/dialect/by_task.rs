//! Offers `upload` only in the tasks that have files, so that the other tasks' prompts do not grow.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{CoordinateMapper, DEFINITIONS_KEY, Dialect, ParsedReply};
use crate::domain::chat::{ChatReply, ChatRequest};
use crate::env::View;

const UPLOAD_DEFINITIONS_KEY: &str = "(action definitions, with upload)";

/// Two forms of one dialect, which differ only in `upload`.
pub struct ByTask<D> {
    plain: D,
    with_upload: D,
}

impl<D> ByTask<D> {
    /// `build` is told whether its dialect has `upload`.
    pub fn new(build: impl Fn(bool) -> Result<D>) -> Result<Self> {
        Ok(Self { plain: build(false)?, with_upload: build(true)? })
    }

    fn for_task(&self, view: View) -> &D {
        if view.brief.file_names.is_empty() { &self.plain } else { &self.with_upload }
    }
}

impl<D: Dialect> Dialect for ByTask<D> {
    fn render(&self, view: View, truncation_level: u32) -> Result<ChatRequest> {
        self.for_task(view).render(view, truncation_level)
    }

    fn parse(&self, view: View, reply: &ChatReply) -> ParsedReply {
        self.for_task(view).parse(view, reply)
    }

    fn digests(&self) -> BTreeMap<String, String> {
        let mut digests = self.plain.digests();
        if let Some(definitions) = self.with_upload.digests().remove(DEFINITIONS_KEY) {
            digests.insert(UPLOAD_DEFINITIONS_KEY.to_owned(), definitions);
        }
        digests
    }

    fn mapper(&self) -> Option<&CoordinateMapper> {
        self.plain.mapper()
    }

    fn max_truncation_level(&self) -> u32 {
        self.plain.max_truncation_level()
    }

    fn screenshots_needed(&self) -> usize {
        self.plain.screenshots_needed()
    }
}
