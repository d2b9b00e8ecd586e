//! The text of the current tab, frames included: as Markdown for the agent, and plain for a task's check.

use futures::future::join_all;

use super::act::{Acted, fail};
use super::cdp::CdpError;
use super::frame::Frame;
use super::{BrowserContext, BrowserError, attachment};
use crate::domain::observation::Excerpt;

/// About 5,000 tokens of Korean.
const PAGE_CHARS: usize = 6000;
const MOST_FILES: usize = 3;

impl BrowserContext {
    pub(super) async fn read(&self, page: u32) -> Acted<Excerpt> {
        let mut sections = self.downloaded().await;
        let own = markdown(self.top_frame().await?).await?;
        sections.extend((self.shows_own_page() || self.may_give(&self.url(), &own)).then_some(own));
        let text = sections.join("\n\n---\n\n");
        let parts = paginate(&text);
        match page.checked_sub(1).and_then(|index| parts.get(index as usize)) {
            Some(part) => Ok(Excerpt { page, pages: parts.len() as u32, text: part.trim().to_owned() }),
            None => fail(format!("There is no part {page}. The text has {}, numbered from 1.", parts.len())),
        }
    }

    /// Judged whole, so that no later part of a withheld text can be had.
    fn may_give(&self, source: &str, text: &str) -> bool {
        let objection = self.tracker.warden.as_ref().and_then(|warden| warden.screen(source, text));
        objection.map(|notice| self.state().note(notice)).is_none()
    }

    /// The latest files that were downloaded from the current page, the newest first.
    async fn downloaded(&self) -> Vec<String> {
        let files: Vec<_> = {
            let state = self.state();
            let page = state.tabs.active().and_then(|tab| tab.loader.as_ref());
            let here = state
                .downloads
                .iter()
                .rev()
                .filter(|file| file.page.as_ref() == page && file.ended.flatten().is_some());
            here.take(MOST_FILES)
                .map(|file| (self.tracker.downloads_folder.join(&file.guid), file.name.clone()))
                .collect()
        };
        let mut sections = Vec::new();
        for (path, name) in files {
            sections.push(match attachment::read(path, &name).await {
                Ok(text) if !self.may_give(&name, &text) => continue,
                Ok(text) => format!("# The downloaded file {name}\n\n{text}"),
                Err(why) => format!("The downloaded file {name} cannot be read: {why}."),
            });
        }
        sections
    }

    /// The text of each visible element that the selector finds, or else of each frame. Nothing if the selector is invalid.
    pub async fn texts(&self, selector: Option<&str>) -> Result<Option<Vec<String>>, BrowserError> {
        Ok(self.gather("plainTexts", selector).await?)
    }

    /// Each text that a scene would have if the whole page were in sight.
    pub(super) async fn all_lines(&self) -> Result<Vec<String>, CdpError> {
        Ok(self.gather("allLines", None).await?.unwrap_or_default())
    }

    async fn gather(&self, function: &'static str, selector: Option<&str>) -> Result<Option<Vec<String>>, CdpError> {
        let top: Option<Vec<String>> = self.top_frame().await?.call(function, (selector,)).await?;
        let frames = Frame::all_below(&self.tracker, &self.tab()?).await;
        let below = join_all(frames.iter().map(|frame| frame.call::<Vec<String>>(function, (selector,)))).await;
        Ok(top.map(|top| top.into_iter().chain(below.into_iter().flatten().flatten()).collect()))
    }
}

/// The script leaves each frame's handle between two NULs, where that frame's text belongs.
async fn markdown(frame: Frame) -> Result<String, CdpError> {
    if let Some(url) = frame.call::<Option<String>>("pdfAddress", ()).await? {
        let text = attachment::read(frame.tracker.pdf_path(&url), "").await;
        return Ok(text.unwrap_or_else(|why| format!("The PDF at {url} cannot be read: {why}.")));
    }
    let own: String = frame.call("markdown", ()).await?;
    let pieces = own.split('\0').enumerate().map(|(index, piece)| {
        let inner = (index % 2 == 1).then(|| frame.node(piece.to_owned()));
        async move {
            let Some(owner) = inner else { return piece.to_owned() };
            let text = async { Box::pin(markdown(owner.content().await?)).await }.await;
            text.unwrap_or_else(|_| "[a frame that could not be read]".to_owned())
        }
    });
    Ok(join_all(pieces).await.concat())
}

/// Splits at line ends where it can. Even no text has one part.
fn paginate(mut text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while let Some((limit, _)) = text.char_indices().nth(PAGE_CHARS) {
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
            assert!(!parts.is_empty() && parts.iter().all(|part| part.chars().count() <= PAGE_CHARS));
        }
    }
}
