//! A page as the index sees it: its title and its own text, without the site's menus.

use scraper::{ElementRef, Html, Node};
use serde::Serialize;
use url::Url;

use crate::text;
use crate::text::value;

const LEFT_OUT: [&str; 11] =
    ["head", "script", "style", "template", "noscript", "svg", "nav", "aside", "footer", "select", "button"];
const WITHIN_A_LINE: [&str; 14] =
    ["a", "b", "i", "u", "s", "em", "strong", "span", "small", "code", "mark", "font", "td", "th"];
const DEEPEST_FRAME: usize = 2;

#[derive(Debug, Serialize)]
pub struct Document {
    pub url: Url,
    pub title: String,
    pub lines: Vec<String>,
}

impl Document {
    /// `source` gives the HTML at an address, for the page and then for its frames.
    pub fn of_html(url: Url, source: &dyn Fn(&Url) -> Option<String>) -> Option<Self> {
        let page = Html::parse_document(&source(&url)?);
        let title = named(&page, "title").map(|title| title.text().collect::<String>()).unwrap_or_default();
        let text = text_of(&page, &url, source, DEEPEST_FRAME);
        Some(Self::new(url, &title, &text))
    }

    /// Its first line is its title.
    pub fn of_text(url: Url, text: &str) -> Self {
        let title = text.trim_start_matches(|c: char| c == '#' || c.is_whitespace()).lines().next().unwrap_or_default();
        Self::new(url, title, text)
    }

    fn new(url: Url, title: &str, text: &str) -> Self {
        let lines = text::nfc(text).lines().map(text::one_line).filter(|line| !line.is_empty()).collect();
        let title = if title.trim().is_empty() { text::unescape(url.path()) } else { text::one_line(title) };
        Self { url, title: text::clip(&text::nfc(&title), 120), lines }
    }
}

fn named<'a>(page: &'a Html, name: &str) -> Option<ElementRef<'a>> {
    page.root_element().descendent_elements().find(|element| element.value().name() == name)
}

/// Walks with a list of its own, since pages can nest deeper than a stack.
fn text_of(page: &Html, url: &Url, source: &dyn Fn(&Url) -> Option<String>, depth: usize) -> String {
    let (mut text, mut waiting) = (String::new(), vec![Some(*named(page, "main").unwrap_or(page.root_element()))]);
    while let Some(next) = waiting.pop() {
        let Some(node) = next else {
            text.push('\n');
            continue;
        };
        match node.value() {
            Node::Text(words) => text.push_str(&words.replace('\n', " ")),
            Node::Element(element) if ["sup", "sub"].contains(&element.name()) => {
                let words = String::from_iter(ElementRef::wrap(node).iter().flat_map(ElementRef::text));
                text.push_str(&value::off_baseline(&words, element.name() == "sup"));
            }
            Node::Element(element) if ["iframe", "frame"].contains(&element.name()) => {
                let address = element.attr("src").and_then(|src| url.join(src).ok()).filter(|_| depth > 0);
                let framed =
                    address.and_then(|at| Some(text_of(&Html::parse_document(&source(&at)?), &at, source, depth - 1)));
                text.extend(framed);
            }
            Node::Element(element)
                if !LEFT_OUT.contains(&element.name()) && !element.classes().any(|class| class == "footer") =>
            {
                if !WITHIN_A_LINE.contains(&element.name()) {
                    text.push('\n');
                    waiting.push(None);
                } else if ["td", "th"].contains(&element.name())
                    && node.prev_siblings().any(|cell| cell.value().is_element())
                {
                    text.push_str(" | ");
                }
                waiting.extend(node.children().rev().map(Some));
            }
            _ => {}
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_and_frames_are_kept_and_menus_are_not() {
        let source = |url: &Url| {
            Some(String::from(match url.path() {
                "/" => "<title>역 안내</title><nav>메뉴</nav><p>서울<b>역</b>은\n크다<table><tr><th>요금<td>500<sup>2)</sup>원</table><iframe src=in></iframe>",
                _ => "<script>x</script>안쪽<iframe src=gone.html></iframe>",
            }))
            .filter(|_| url.path() != "/gone.html")
        };
        let document = Document::of_html("http://a.test/".parse().unwrap(), &source).unwrap();
        assert_eq!(document.title, "역 안내");
        assert_eq!(document.lines, ["서울역은 크다", "요금 | 500²⁾원", "안쪽"]);
    }
}
