//! Reads the text of the active tab, frames included: as Markdown for the agent, and plain for a task's check.

use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::attachment::Attachment;
use super::listeners::register_closed_roots;
use crate::env::browser::cdp::Result;
use crate::env::browser::page::{Frame, Window};

/// `markdown.js` leaves each frame's handle between two of these, where that frame's text belongs.
const FRAME_MARK: char = '\0';

/// Gives the page's text for the `read` action.
pub struct TextReader {
    shown_pdfs: Mutex<Vec<Attachment>>,
}

impl TextReader {
    /// Returns the page's Markdown, and the PDFs that the tab or its frames show.
    pub async fn read(window: &Window) -> Result<(String, Vec<Attachment>)> {
        let reader = Self { shown_pdfs: Mutex::default() };
        let text = reader.markdown(window.top_frame().await?).await?;
        let mut shown_pdfs = reader.shown_pdfs.into_inner();
        shown_pdfs.sort_by_cached_key(|pdf| text.find(&pdf.placeholder()));
        Ok((text, shown_pdfs))
    }

    async fn markdown(&self, frame: Frame) -> Result<String> {
        if let Some(url) = frame.call::<Option<String>>("pdfAddress", ()).await? {
            let pdf = Attachment::ShownPdf { url };
            let placeholder = pdf.placeholder();
            self.shown_pdfs.lock().push(pdf);
            return Ok(placeholder);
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
