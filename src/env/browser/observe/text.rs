//! Reads the text of the active tab, frames included: as Markdown for the agent, and plain for a task's check.

use std::path::{Path, PathBuf};

use futures::future::join_all;
use serde_json::{Value, json};

use super::attachment;
use super::listeners::register_closed_roots;
use crate::env::browser::cdp::Result;
use crate::env::browser::network::{NavigationPolicy, OwnPages, PdfStore};
use crate::env::browser::page::{Frame, Window};
use crate::env::browser::state::DownloadStatus;

/// One part of a long text has this many characters, which is about 5,000 tokens of Korean.
const PART_CHARS: usize = 6000;
const MAX_DOWNLOADS_READ: usize = 3;
/// `markdown.js` leaves each frame's handle between two of these, where that frame's text belongs.
const FRAME_MARK: char = '\0';

/// Gives the text for the `read` action.
pub struct TextReader<'a> {
    pub window: &'a Window,
    pub downloads_folder: &'a Path,
    pub pdfs: &'a PdfStore,
    pub own_pages: &'a OwnPages,
    pub navigation_policy: Option<&'a dyn NavigationPolicy>,
}

impl TextReader<'_> {
    /// Returns the text of the files that were downloaded from the page, and then the page's own text.
    pub async fn read(&self) -> Result<String> {
        let mut sections = Vec::new();
        for (path, name) in self.latest_downloads() {
            match attachment::read(path, &name).await {
                Ok(text) if self.withholds(&name, &text) => {}
                Ok(text) => sections.push(format!("# The downloaded file {name}\n\n{text}")),
                Err(reason) => sections.push(format!("The downloaded file {name} cannot be read: {reason}.")),
            }
        }
        let page_text = self.markdown(self.window.top_frame().await?).await?;
        let url = self.window.url();
        if self.own_pages.contains(&url) || !self.withholds(&url, &page_text) {
            sections.push(page_text);
        }
        Ok(sections.join("\n\n---\n\n"))
    }

    /// Returns whether the navigation policy withholds this text. If it does, the agent is told.
    ///
    /// The text is judged whole, so that the agent cannot get a later part of a withheld text.
    fn withholds(&self, source: &str, text: &str) -> bool {
        let Some(notice) = self.navigation_policy.and_then(|policy| policy.check_text(source, text)) else {
            return false;
        };
        self.window.state.add_notice(notice);
        true
    }

    /// Returns the path and name of the latest files that were downloaded from the current page, the newest first.
    fn latest_downloads(&self) -> Vec<(PathBuf, String)> {
        let state = self.window.state.lock();
        let loader_id = state.tabs.active().and_then(|tab| tab.loader_id.as_ref());
        let completed = state.downloads.iter().rev().filter(|file| file.status == DownloadStatus::Completed);
        let latest = completed.filter(|file| file.loader_id.as_ref() == loader_id).take(MAX_DOWNLOADS_READ);
        latest.map(|file| (self.downloads_folder.join(&file.guid), file.name.clone())).collect()
    }

    async fn markdown(&self, frame: Frame) -> Result<String> {
        if let Some(url) = frame.call::<Option<String>>("pdfAddress", ()).await? {
            let text = attachment::read(self.pdfs.path(&url), "").await;
            return Ok(text.unwrap_or_else(|reason| format!("The PDF at {url} cannot be read: {reason}.")));
        }
        register_closed_roots(&frame).await?;
        let marked_text: String = frame.call("markdown", ()).await?;
        let frame = &frame;
        let pieces = marked_text.split(FRAME_MARK).enumerate().map(|(index, piece)| async move {
            let is_handle = index % 2 == 1;
            if !is_handle {
                return piece.to_owned();
            }
            let text = self.subframe_markdown(frame, piece).await;
            text.unwrap_or_else(|_| "[a frame that could not be read]".to_owned())
        });
        Ok(join_all(pieces).await.concat())
    }

    async fn subframe_markdown(&self, parent: &Frame, handle: &str) -> Result<String> {
        let content = parent.node(handle.to_owned()).content_frame().await?;
        Box::pin(self.markdown(content)).await
    }
}

/// Returns the text of each visible element that the selector finds, or else of each frame.
///
/// Fields that can be typed in are left out, because a site may fill them with what the agent has sent. Returns `None`
/// if the selector is invalid.
pub async fn plain_texts(window: &Window, selector: Option<&str>) -> Result<Option<Vec<String>>> {
    texts_of_all_frames(window, "plainTexts", json!([selector, null])).await
}

/// Returns the text of all frames, with that of every field whose text is not a part of the folded `typed_text`.
pub async fn whole_text(window: &Window, typed_text: &str) -> Result<String> {
    Ok(texts_of_all_frames(window, "plainTexts", json!([null, typed_text])).await?.unwrap_or_default().join("\n"))
}

/// Returns each text that a scene would have if the whole page were on screen.
pub async fn all_lines(window: &Window) -> Result<Vec<String>> {
    Ok(texts_of_all_frames(window, "allLines", json!([])).await?.unwrap_or_default())
}

/// Calls a script function in every frame, and joins the lists that it gives. A subframe that fails is left out.
async fn texts_of_all_frames(window: &Window, function: &'static str, arguments: Value) -> Result<Option<Vec<String>>> {
    let texts_of = async |frame: &Frame| {
        register_closed_roots(frame).await?;
        frame.call::<Option<Vec<String>>>(function, &arguments).await
    };
    let Some(mut texts) = texts_of(&window.top_frame().await?).await? else { return Ok(None) };
    let subframes = window.subframes().await?;
    let subframe_texts = join_all(subframes.iter().map(texts_of)).await;
    texts.extend(subframe_texts.into_iter().filter_map(Result::ok).flatten().flatten());
    Ok(Some(texts))
}

/// Splits a text into parts, at line ends where it can. An empty text has one part.
pub fn paginate(mut text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while let Some((limit, _)) = text.char_indices().nth(PART_CHARS) {
        let end = text[..limit].rfind('\n').filter(|end| *end > limit / 2).unwrap_or(limit);
        let (part, rest) = text.split_at(end);
        parts.push(part);
        text = rest;
    }
    parts.push(text);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_hold_all_the_text_and_cut_no_character() {
        for text in [format!("a{}", "가".repeat(20_000)), "한 줄입니다\n".repeat(3000), String::new()] {
            let parts = paginate(&text);
            assert_eq!(parts.concat(), text);
            assert!(!parts.is_empty() && parts.iter().all(|part| part.chars().count() <= PART_CHARS));
        }
    }
}
