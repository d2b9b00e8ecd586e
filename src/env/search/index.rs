//! The built-in back end: BM25 over pages in memory.
//!
//! Korean joins particles and nouns to a word freely, so its terms are pairs of syllables, and need no dictionary.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use async_trait::async_trait;
use bm25::{SearchEngine, SearchEngineBuilder, Tokenizer};
use regex::Regex;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use super::{Backend, Document, RESULTS};
use crate::domain::observation::SearchResult;
use crate::net::remote::RemoteError;
use crate::text;

const SNIPPET_LINES: usize = 3;
const PIECE_CHARS: usize = 120;

pub struct Index {
    /// SHA-256 of all that it holds.
    pub digest: String,
    documents: Vec<Document>,
    engine: SearchEngine<usize, u64, Spaces>,
}

impl Index {
    pub fn new(documents: Vec<Document>) -> Result<Self> {
        let entries = documents.iter().enumerate().map(|(number, Document { title, lines, .. })| {
            let texts = [title, title].into_iter().chain(lines);
            bm25::Document::new(number, texts.flat_map(|text| terms(text, true)).collect::<Vec<_>>().join(" "))
        });
        let engine = SearchEngineBuilder::with_tokenizer_and_documents(Spaces, entries).build();
        Ok(Self { digest: text::digest(serde_json::to_vec(&documents)?), documents, engine })
    }

    fn find(&self, query: &str) -> Vec<SearchResult> {
        let wanted = BTreeSet::from_iter(terms(query, false));
        let mut found = self.engine.search(&Vec::from_iter(wanted.iter().cloned()).join(" "), None);
        // The engine leaves ties in an order that changes from run to run.
        found.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.document.id.cmp(&b.document.id)));
        let documents = found.iter().take(RESULTS).map(|hit| &self.documents[hit.document.id]);
        let result = |Document { url, title, lines }: &Document| SearchResult {
            title: title.clone(),
            url: url.to_string(),
            snippet: snippet(lines, &wanted),
        };
        documents.map(result).collect()
    }
}

#[async_trait]
impl Backend for Index {
    async fn ask(&self, query: &str) -> Result<Value, RemoteError> {
        Ok(json!({"results": self.find(query)}))
    }

    fn results(&self, reply: &Value) -> Option<Vec<SearchResult>> {
        serde_json::from_value(reply["results"].clone()).ok()
    }
}

/// The texts come already cut into terms, since pages and queries are cut differently.
struct Spaces;

impl Tokenizer for Spaces {
    fn tokenize(&self, terms: &str) -> Vec<String> {
        terms.split_whitespace().map(str::to_owned).collect()
    }
}

/// With `initials`, a word also gives its first syllable, so that 쌀 finds 쌀과.
fn terms(text: &str, initials: bool) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r"(?<syllables>[\p{Hangul}\p{Han}\p{Hiragana}\p{Katakana}]+)|\p{Latin}+|\d+|\pL")
    });
    let mut terms = Vec::new();
    for word in WORD.captures_iter(&text.nfkc().collect::<String>().to_lowercase()) {
        let Some(syllables) = word.name("syllables").map(|run| Vec::from_iter(run.as_str().chars())) else {
            terms.push(word[0].to_owned());
            continue;
        };
        terms.extend((initials || syllables.len() == 1).then(|| syllables[0].to_string()));
        terms.extend(syllables.windows(2).map(String::from_iter));
    }
    terms
}

/// The few lines that have the most of the query, in the page's order. A long line counts as several.
fn snippet(lines: &[String], wanted: &BTreeSet<String>) -> String {
    let pieces =
        |line: &String| Vec::from_iter(Vec::from_iter(line.chars()).chunks(PIECE_CHARS).map(String::from_iter));
    let mut pieces: Vec<_> = lines.iter().flat_map(pieces).enumerate().collect();
    let shared = |piece: &str| BTreeSet::from_iter(terms(piece, true)).intersection(wanted).count();
    pieces.sort_by_cached_key(|(_, piece)| std::cmp::Reverse(shared(piece)));
    pieces.truncate(SNIPPET_LINES);
    pieces.sort();
    Vec::from_iter(pieces.into_iter().map(|(_, piece)| piece)).join(" … ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(query: &str) -> Vec<String> {
        let texts =
            ["나들이\n서울에서 경복궁을 방문", "장보기\n햅쌀보다 쌀과 KTX-산천", "바다\n부산의 해운대 해수욕장"];
        let documents = texts.map(|text| Document::of_text("http://a.test/".parse().unwrap(), text));
        Index::new(documents.into()).unwrap().find(query).into_iter().map(|result| result.title).collect()
    }

    #[test]
    fn short_words_are_found_under_their_particles() {
        for (query, title) in [
            ("서울", "나들이"),
            ("경복궁", "나들이"),
            ("쌀", "장보기"),
            ("ktx", "장보기"),
            ("해운대해수욕장은", "바다"),
        ] {
            assert_eq!(found(query), [title], "{query}");
            assert_eq!(found(&query.nfd().collect::<String>()), [title], "{query}");
        }
        assert!(found("서산").is_empty() && found("?!").is_empty());
    }

    #[test]
    fn a_snippet_shows_where_the_query_is() {
        let lines = ["머리말".to_owned(), format!("{} 낙산사는 바닷가에 있다", "가".repeat(1000)), "맺음말".to_owned()];
        let snippet = snippet(&lines, &terms("낙산사", false).into_iter().collect());
        assert!(snippet.contains("낙산사는 바닷가에") && snippet.chars().count() < 400, "{snippet}");
    }
}
