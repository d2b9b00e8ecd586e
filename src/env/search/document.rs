//! Extracts what the index needs from a page: its title and its own text, without the site's menus. It does not know
//! where pages are stored.

use anyhow::{Context, Result, ensure};
use html5ever::tendril::TendrilSink;
use scraper::node::Element;
use scraper::{ElementRef, Html, HtmlTreeSink, Node};
use serde::Serialize;
use url::Url;

use crate::files::limit::{MAX_SEARCH_PAGE_DEPTH, MAX_SEARCH_PAGE_FRAMES};
use crate::text;
use crate::text::value;

const SKIPPED_ELEMENTS: [&str; 11] =
    ["head", "script", "style", "template", "noscript", "svg", "nav", "aside", "footer", "select", "button"];
const INLINE_ELEMENTS: [&str; 14] =
    ["a", "b", "i", "u", "s", "em", "strong", "span", "small", "code", "mark", "font", "td", "th"];
const MAX_FRAME_DEPTH: usize = 2;
/// A page's depth is checked after each piece of this size is parsed.
const PIECE_BYTES: usize = 4096;

/// A page as the index sees it.
#[derive(Debug, Serialize)]
pub struct Document {
    pub url: Url,
    pub title: String,
    pub lines: Vec<String>,
}

impl Document {
    /// Reads an HTML page. `fetch` returns the HTML at an address, and is called for the page and for its frames.
    pub fn of_html(url: Url, fetch: &dyn Fn(&Url) -> Option<String>) -> Result<Self> {
        let page = parse(&fetch(&url).context("it cannot be opened")?)?;
        let title = first_element(&page, "title").map(|title| title.text().collect::<String>()).unwrap_or_default();
        let text = TextExtractor { fetch, frames: 0 }.extract(&page, &url, MAX_FRAME_DEPTH)?;
        Ok(Self::new(url, &title, &text))
    }

    /// Reads a plain text or Markdown file, whose first line is its title.
    pub fn of_text(url: Url, text: &str) -> Self {
        let title = text.trim_start_matches(|c: char| c == '#' || c.is_whitespace()).lines().next().unwrap_or_default();
        Self::new(url, title, text)
    }

    fn new(url: Url, title: &str, text: &str) -> Self {
        let lines = text::nfc(text).lines().map(text::one_line).filter(|line| !line.is_empty()).collect();
        let title = if title.trim().is_empty() { text::percent_decode(url.path()) } else { text::one_line(title) };
        Self { url, title: text::truncate(&text::nfc(&title), 120), lines }
    }
}

fn parse(mut html: &str) -> Result<Html> {
    let mut parser = html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), Default::default());
    while !html.is_empty() {
        let (piece, rest) = html.split_at(html.ceil_char_boundary(PIECE_BYTES));
        html = rest;
        parser.process(piece.into());
        let page = parser.tokenizer.sink.sink.0.borrow();
        let depth = page.tree.nodes().next_back().map_or(0, |latest| latest.ancestors().count());
        ensure!(
            depth <= MAX_SEARCH_PAGE_DEPTH,
            "its elements are nested over the limit of {MAX_SEARCH_PAGE_DEPTH} deep"
        );
    }
    Ok(parser.finish())
}

fn first_element<'a>(page: &'a Html, name: &str) -> Option<ElementRef<'a>> {
    page.root_element().descendent_elements().find(|element| element.value().name() == name)
}

/// Extracts the text of one page and of its frames.
struct TextExtractor<'a> {
    fetch: &'a dyn Fn(&Url) -> Option<String>,
    /// The number of frames that were read. Frames can show each other, so a few small files can make very many.
    frames: usize,
}

impl TextExtractor<'_> {
    /// Returns the text of the page's main content, with a line for each block.
    fn extract(&mut self, page: &Html, url: &Url, frame_depth_left: usize) -> Result<String> {
        let root = first_element(page, "main").unwrap_or(page.root_element());
        let mut text = String::new();
        // Pages can nest too deeply for recursion, so this keeps a stack of its own. `None` marks the end of a block.
        let mut stack = vec![Some(*root)];
        while let Some(next) = stack.pop() {
            let Some(node) = next else {
                text.push('\n');
                continue;
            };
            match node.value() {
                Node::Text(words) => text.push_str(&words.replace('\n', " ")),
                Node::Element(element) if ["sup", "sub"].contains(&element.name()) => {
                    let words: String = ElementRef::wrap(node).iter().flat_map(ElementRef::text).collect();
                    text.push_str(&value::to_super_or_subscript(&words, element.name() == "sup"));
                }
                Node::Element(element) if ["iframe", "frame"].contains(&element.name()) => {
                    if frame_depth_left > 0
                        && let Some(frame_url) = element.attr("src").and_then(|src| url.join(src).ok())
                        && let Some(html) = (self.fetch)(&frame_url)
                    {
                        self.frames += 1;
                        ensure!(
                            self.frames <= MAX_SEARCH_PAGE_FRAMES,
                            "it is over the limit of {MAX_SEARCH_PAGE_FRAMES} frames"
                        );
                        text.push_str(&self.extract(&parse(&html)?, &frame_url, frame_depth_left - 1)?);
                    }
                }
                Node::Element(element) if !is_skipped(element) => {
                    let is_cell = ["td", "th"].contains(&element.name());
                    if !INLINE_ELEMENTS.contains(&element.name()) {
                        text.push('\n');
                        stack.push(None);
                    } else if is_cell && node.prev_siblings().any(|sibling| sibling.value().is_element()) {
                        text.push_str(" | ");
                    }
                    stack.extend(node.children().rev().map(Some));
                }
                _ => {}
            }
        }
        Ok(text)
    }
}

fn is_skipped(element: &Element) -> bool {
    SKIPPED_ELEMENTS.contains(&element.name()) || element.classes().any(|class| class == "footer")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_and_frames_are_kept_and_menus_are_not() {
        let page = "<title>역 안내</title><nav>메뉴</nav><p>서울<b>역</b>은\n크다\
            <table><tr><th>요금<td>500<sup>2)</sup>원</table><iframe src=in></iframe>";
        let fetch = |url: &Url| match url.path() {
            "/" => Some(page.to_owned()),
            "/gone.html" => None,
            _ => Some("<script>x</script>안쪽<iframe src=gone.html></iframe>".to_owned()),
        };
        let document = Document::of_html("http://a.test/".parse().unwrap(), &fetch).unwrap();
        assert_eq!(document.title, "역 안내");
        assert_eq!(document.lines, ["서울역은 크다", "요금 | 500²⁾원", "안쪽"]);
    }
}
