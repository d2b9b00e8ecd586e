//! Implements the built-in back end, which ranks pages in memory with BM25. It never uses the network.
//!
//! Korean joins particles and nouns to a word freely, so the terms are pairs of syllables. That needs no dictionary.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use async_trait::async_trait;
use bm25::{SearchEngine, SearchEngineBuilder, Tokenizer};
use regex::Regex;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use super::{Document, MAX_RESULTS, SearchBackend};
use crate::domain::observation::SearchResult;
use crate::net::remote::RemoteError;
use crate::text;

const SNIPPET_PIECES: usize = 3;
const MAX_PIECE_CHARS: usize = 120;

pub struct SearchIndex {
    /// The SHA-256 of all the documents.
    pub digest: String,
    documents: Vec<Document>,
    engine: SearchEngine<usize, u64, WhitespaceTokenizer>,
}

impl SearchIndex {
    pub fn new(documents: Vec<Document>) -> Result<Self> {
        let entries = documents.iter().enumerate().map(|(number, Document { title, lines, .. })| {
            // The title is included twice, to give it more weight.
            let texts = [title, title].into_iter().chain(lines);
            let terms: Vec<_> = texts.flat_map(|text| terms(text, TextKind::Page)).collect();
            bm25::Document::new(number, terms.join(" "))
        });
        let engine = SearchEngineBuilder::with_tokenizer_and_documents(WhitespaceTokenizer, entries).build();
        Ok(Self { digest: text::digest(serde_json::to_vec(&documents)?), documents, engine })
    }

    fn find(&self, query: &str) -> Vec<SearchResult> {
        let query_terms = BTreeSet::from_iter(terms(query, TextKind::Query));
        let unique_terms: Vec<_> = query_terms.iter().map(String::as_str).collect();
        let mut hits = self.engine.search(&unique_terms.join(" "), None);
        // The engine leaves ties in an order that changes from run to run.
        hits.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.document.id.cmp(&b.document.id)));
        let documents = hits.iter().take(MAX_RESULTS).map(|hit| &self.documents[hit.document.id]);
        let to_result = |Document { url, title, lines }: &Document| SearchResult {
            title: title.clone(),
            url: url.to_string(),
            snippet: snippet(lines, &query_terms),
        };
        documents.map(to_result).collect()
    }
}

#[async_trait]
impl SearchBackend for SearchIndex {
    async fn ask(&self, query: &str) -> Result<Value, RemoteError> {
        Ok(json!({"results": self.find(query)}))
    }

    fn results(&self, reply: &Value) -> Option<Vec<SearchResult>> {
        serde_json::from_value(reply["results"].clone()).ok()
    }
}

/// The engine gets texts that are already split into terms, because pages and queries are split differently.
struct WhitespaceTokenizer;

impl Tokenizer for WhitespaceTokenizer {
    fn tokenize(&self, terms: &str) -> Vec<String> {
        terms.split_whitespace().map(str::to_owned).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum TextKind {
    Page,
    Query,
}

/// Splits a text into terms. In a page, each word also gives its first syllable, so that the query 쌀 finds 쌀과.
fn terms(text: &str, kind: TextKind) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r"(?<syllables>[\p{Hangul}\p{Han}\p{Hiragana}\p{Katakana}]+)|\p{Latin}+|\d+|\pL")
    });
    let normalized = text.nfkc().collect::<String>().to_lowercase();
    let mut terms = Vec::new();
    for word in WORD.captures_iter(&normalized) {
        let Some(syllables) = word.name("syllables") else {
            terms.push(word[0].to_owned());
            continue;
        };
        let syllables: Vec<char> = syllables.as_str().chars().collect();
        if kind == TextKind::Page || syllables.len() == 1 {
            terms.push(syllables[0].to_string());
        }
        terms.extend(syllables.windows(2).map(String::from_iter));
    }
    terms
}

/// Joins the few pieces of a page that share the most terms with the query, in the page's order. A piece is a line, or
/// a part of a long line.
fn snippet(lines: &[String], query_terms: &BTreeSet<String>) -> String {
    let mut pieces = Vec::new();
    for line in lines {
        let chars: Vec<char> = line.chars().collect();
        pieces.extend(chars.chunks(MAX_PIECE_CHARS).map(String::from_iter));
    }
    let shared_terms =
        |piece: &str| BTreeSet::from_iter(terms(piece, TextKind::Page)).intersection(query_terms).count();
    let mut best: Vec<usize> = (0..pieces.len()).collect();
    best.sort_by_cached_key(|index| Reverse(shared_terms(&pieces[*index])));
    best.truncate(SNIPPET_PIECES);
    best.sort();
    let chosen: Vec<_> = best.into_iter().map(|index| pieces[index].as_str()).collect();
    chosen.join(" … ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn titles_found(query: &str) -> Vec<String> {
        let texts =
            ["나들이\n서울에서 경복궁을 방문", "장보기\n햅쌀보다 쌀과 KTX-산천", "바다\n부산의 해운대 해수욕장"];
        let documents = texts.map(|text| Document::of_text("http://a.test/".parse().unwrap(), text));
        SearchIndex::new(documents.into()).unwrap().find(query).into_iter().map(|result| result.title).collect()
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
            assert_eq!(titles_found(query), [title], "{query}");
            assert_eq!(titles_found(&query.nfd().collect::<String>()), [title], "{query}");
        }
        assert!(titles_found("서산").is_empty() && titles_found("?!").is_empty());
    }

    #[test]
    fn a_snippet_shows_where_the_query_is() {
        let lines = ["머리말".to_owned(), format!("{} 낙산사는 바닷가에 있다", "가".repeat(1000)), "맺음말".to_owned()];
        let snippet = snippet(&lines, &terms("낙산사", TextKind::Query).into_iter().collect());
        assert!(snippet.contains("낙산사는 바닷가에") && snippet.chars().count() < 400, "{snippet}");
    }
}
