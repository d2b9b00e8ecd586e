//! The text that the proposer had before it, as the browser recorded it. Nothing else counts as evidence.

use anyhow::Result;
use serde::Serialize;

use super::episode_id;
use crate::domain::observation::Notice;
use crate::store::trace::Run;
use crate::text;

/// The latest so many are kept.
const MOST_PAGES: usize = 12;

#[derive(Debug, Clone, Serialize)]
pub struct Page {
    /// Counted from 1.
    pub number: usize,
    pub url: String,
    /// On a framed site, these say which page it is.
    pub frames: Vec<String>,
    pub title: String,
    pub text: String,
    /// In the readings' run, whose archive has the page itself.
    pub episode: String,
}

/// The distinct pages of these episodes, cut to `room` characters in all.
pub fn read_in<'a>(run: &Run, ids: impl Iterator<Item = &'a String>, room: usize) -> Result<Vec<Page>> {
    let mut pages = Vec::<Page>::new();
    for id in ids {
        let (steps, last) =
            (run.steps(&episode_id(id))?, run.episode(&episode_id(id))?.and_then(|episode| episode.last));
        let mut has_file = false;
        for (index, seen) in steps.iter().map(|step| &step.observation).chain(&last).enumerate() {
            let effects =
                Vec::from_iter(steps.get(index).iter().flat_map(|step| &step.actions).map(|deed| &deed.result));
            has_file |= effects
                .iter()
                .flat_map(|effect| &effect.notices)
                .any(|notice| matches!(notice, Notice::Download { .. }));
            let Some(own) = seen.text.as_ref().filter(|_| seen.trouble.is_none()) else { continue };
            // A PDF or a downloaded file has its text only in what `read` gave.
            let read =
                effects.iter().find_map(|effect| effect.read.as_ref()).filter(|_| has_file || own.trim().is_empty());
            let text = text::nfc(read.map_or(own, |read| &read.text).trim());
            if !text.is_empty() && pages.iter().all(|page| !page.text.contains(&text)) {
                pages.retain(|page| !text.contains(&page.text));
                let (url, frames, title) = (seen.url.clone(), seen.frames.clone(), text::clip(&seen.title, 200));
                pages.push(Page { number: 0, url, frames, title, text, episode: id.clone() });
            }
        }
    }
    pages.drain(..pages.len().saturating_sub(MOST_PAGES));
    let most = share(Vec::from_iter(pages.iter().map(|page| page.text.chars().count())), room);
    let numbered =
        pages.into_iter().zip(1..).map(|(page, number)| Page { number, text: text::clip(&page.text, most), ..page });
    Ok(numbered.collect())
}

/// The most that any page may have. What short ones leave goes to the long ones.
fn share(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (index, length) in lengths.iter().enumerate() {
        let even = room / (lengths.len() - index);
        if *length > even {
            return even;
        }
        room -= length;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    #[test]
    fn long_pages_share_what_short_ones_leave() {
        assert_eq!(super::share(vec![900, 100, 5000], 1000), 450);
        assert_eq!(super::share(vec![900, 100], 1000), usize::MAX);
    }
}
