//! Collects the text of the pages that the proposer read, as the browser recorded it. Nothing else counts as evidence.

use anyhow::Result;
use serde::Serialize;

use super::episode_id;
use crate::domain::observation::Notice;
use crate::store::trace::Run;
use crate::text;

/// If the proposer read more pages than this, the latest ones are kept.
const MAX_PAGES: usize = 12;

#[derive(Debug, Clone, Serialize)]
pub struct EvidencePage {
    /// The number by which a draft cites the page, counted from 1.
    pub number: usize,
    pub url: String,
    /// The addresses of the page's frames. On a site that uses frames, only these say which page it is.
    pub frames: Vec<String>,
    pub title: String,
    pub text: String,
    /// The episode of the reading run whose archive has the page itself.
    pub episode: String,
}

/// Returns the distinct pages that these episodes read, cut to `max_chars` characters in all.
pub fn read_in<'a>(run: &Run, ids: impl Iterator<Item = &'a String>, max_chars: usize) -> Result<Vec<EvidencePage>> {
    let mut pages = Vec::new();
    for id in ids {
        for page in pages_of_episode(run, id)? {
            add_if_new(&mut pages, page);
        }
    }
    pages.drain(..pages.len().saturating_sub(MAX_PAGES));
    let lengths = pages.iter().map(|page| page.text.chars().count()).collect();
    let max_page_chars = text::even_share(lengths, max_chars);
    for (page, number) in pages.iter_mut().zip(1..) {
        page.number = number;
        page.text = text::truncate(&page.text, max_page_chars);
    }
    Ok(pages)
}

/// Returns a page, not numbered yet, for each observation of the episode that has text.
fn pages_of_episode(run: &Run, id: &str) -> Result<Vec<EvidencePage>> {
    let steps = run.steps(&episode_id(id))?;
    let last_observation = run.episode(&episode_id(id))?.and_then(|episode| episode.last);
    let observations = steps.iter().map(|step| &step.observation).chain(&last_observation);
    let mut pages = Vec::new();
    let mut has_downloaded = false;
    for (index, observation) in observations.enumerate() {
        let records = steps.get(index).map_or(&[][..], |step| &step.actions);
        let mut notices = records.iter().flat_map(|record| &record.result.notices);
        has_downloaded |= notices.any(|notice| matches!(notice, Notice::Download { .. }));
        let Some(page_text) = observation.text.as_ref().filter(|_| observation.trouble.is_none()) else { continue };
        // The text of a PDF or of a downloaded file is only in the result of a `read` action.
        let may_be_file = has_downloaded || page_text.trim().is_empty();
        let file = records.iter().find_map(|record| record.result.read.as_ref()).filter(|_| may_be_file);
        let text = text::nfc(file.map_or(page_text, |file| &file.text).trim());
        if !text.is_empty() {
            pages.push(EvidencePage {
                number: 0,
                url: observation.url.clone(),
                frames: observation.frames.clone(),
                title: text::truncate(&observation.title, 200),
                text,
                episode: id.to_owned(),
            });
        }
    }
    Ok(pages)
}

/// Adds the page unless another one contains its text. It replaces any page whose text it contains.
fn add_if_new(pages: &mut Vec<EvidencePage>, new: EvidencePage) {
    if pages.iter().all(|page| !page.text.contains(&new.text)) {
        pages.retain(|page| !new.text.contains(&page.text));
        pages.push(new);
    }
}
