//! Carries out `read`: it gathers the page and its files, applies the leak filter, and gives one part.

use std::io;

use super::BrowserContext;
use crate::domain::observation::Excerpt;
use crate::env::browser::input::{ActionError, feedback};
use crate::env::browser::observe::{Attachment, Part, TextReader, to_parts};
use crate::files::document::Piece;

impl BrowserContext {
    /// The parts are numbered from 1.
    pub(super) async fn read(&self, page: u32) -> Result<Excerpt, ActionError> {
        let parts = to_parts(&self.readable_pieces().await?);
        let pages = parts.len() as u32;
        let Some(Part { text, picture }) = page.checked_sub(1).and_then(|index| parts.get(index as usize)) else {
            return Err(feedback(format!("There is no part {page}. The text has {pages}, numbered from 1.")));
        };
        let mut excerpt = Excerpt { page, pages, text: text.trim_matches('\n').to_owned(), picture: None };
        if let Some(source) = picture {
            match self.documents.picture(source).await.map_err(|error| self.reader_failed(&error))? {
                Ok(image) => excerpt.picture = Some(image),
                Err(reason) => excerpt.text += &format!("\n\nThe picture cannot be shown: {reason}."),
            }
        }
        Ok(excerpt)
    }

    /// Returns the files that were downloaded from the page, then the page's own text, and then the PDFs that it shows.
    async fn readable_pieces(&self) -> Result<Vec<Piece>, ActionError> {
        let mut pieces = self.read_files(&Attachment::downloads(&self.window, self.downloads.path())).await?;
        let (text, shown_pdfs) = TextReader::read(&self.window).await?;
        let url = self.window.url();
        if !self.shows_own_page() && self.withholds(&url, &text) {
            return Ok(pieces);
        }
        let is_only_pdf = shown_pdfs.first().is_some_and(|pdf| pdf.placeholder() == text);
        if !is_only_pdf && !text.is_empty() {
            pieces.extend((!pieces.is_empty()).then(|| Piece::Title("The page".to_owned())));
            pieces.push(Piece::Text(text));
        }
        pieces.extend(self.read_files(&shown_pdfs).await?);
        Ok(pieces)
    }

    async fn read_files(&self, files: &[Attachment]) -> Result<Vec<Piece>, ActionError> {
        let mut all = Vec::new();
        for file in files {
            let reading = file.read(&self.documents, &self.interceptor.pdfs).await;
            let pieces = reading.map_err(|error| self.reader_failed(&error))?;
            if !self.withholds(file.source(), &Vec::from_iter(pieces.iter().filter_map(Piece::text)).join("\n")) {
                all.extend(pieces);
            }
        }
        Ok(all)
    }

    /// Returns whether the navigation policy withholds this text. If it does, the agent is told.
    ///
    /// The text is judged whole, so that the agent cannot get a later part of a withheld text.
    fn withholds(&self, source: &str, text: &str) -> bool {
        let policy = self.interceptor.navigation_policy.as_ref();
        let Some(notice) = policy.and_then(|policy| policy.check_text(source, text)) else { return false };
        self.window.state.add_notice(notice);
        true
    }

    /// Notes that this machine failed, so that the attempt is not charged to the agent.
    fn reader_failed(&self, error: &io::Error) -> ActionError {
        self.window.state.lock().machine_fault = Some(format!("this machine could not read a file: {error}"));
        feedback("The file could not be read.")
    }
}
