//! Implements the built-in back end, which ranks pages in memory with BM25. It never uses the network.
//!
//! Korean joins particles and nouns to a word freely, so the terms are pairs of syllables. That needs no dictionary.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use async_trait::async_trait;
use regex::Regex;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use super::ranking::Ranking;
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
    ranking: Ranking,
}

impl SearchIndex {
    pub fn new(documents: Vec<Document>) -> Result<Self> {
        let mut ranking = Ranking::default();
        for Document { title, lines, .. } in &documents {
            ranking.add_page();
            // The title is included twice, to give it more weight.
            for text in [title, title].into_iter().chain(lines) {
                for_each_term(text, TextKind::Page, |term| ranking.add_term(term));
            }
        }
        Ok(Self { digest: text::digest_of_json(&documents)?, documents, ranking })
    }

    fn find(&self, query: &str) -> Vec<SearchResult> {
        let query_terms = query_terms(query);
        let ranked = self.ranking.rank(query_terms.iter());
        let documents = ranked.into_iter().take(MAX_RESULTS).map(|page| &self.documents[page]);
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

#[derive(Clone, Copy, PartialEq)]
enum TextKind {
    Page,
    Query,
}

fn query_terms(query: &str) -> BTreeSet<String> {
    let mut terms = BTreeSet::new();
    for_each_term(query, TextKind::Query, |term| _ = terms.insert(term.to_owned()));
    terms
}

/// Splits a text into terms. In a page, each word also gives its first syllable, so that the query 쌀 finds 쌀과.
fn for_each_term(text: &str, kind: TextKind, mut visit: impl FnMut(&str)) {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"[\p{Hangul}\p{Han}\p{Hiragana}\p{Katakana}]+|\p{Latin}+|\d+|\pL"));
    static SYLLABIC: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^[\p{Hangul}\p{Han}\p{Hiragana}\p{Katakana}]"));
    let normalized = text.nfkc().collect::<String>().to_lowercase();
    for word in WORD.find_iter(&normalized).map(|found| found.as_str()) {
        if !SYLLABIC.is_match(word) {
            visit(word);
            continue;
        }
        let bounds: Vec<usize> = word.char_indices().map(|(start, _)| start).chain([word.len()]).collect();
        let first_syllable = &word[..bounds[1]];
        if kind == TextKind::Page || first_syllable == word {
            visit(first_syllable);
        }
        for pair in bounds.windows(3) {
            visit(&word[pair[0]..pair[2]]);
        }
    }
}

/// Joins the few pieces of a page that share the most terms with the query, in the page's order. A piece is a line, or
/// a part of a long line.
fn snippet(lines: &[String], query_terms: &BTreeSet<String>) -> String {
    let mut pieces = Vec::new();
    for line in lines {
        let chars: Vec<char> = line.chars().collect();
        pieces.extend(chars.chunks(MAX_PIECE_CHARS).map(String::from_iter));
    }
    let shared_terms = |piece: &str| {
        let mut shared = BTreeSet::new();
        for_each_term(piece, TextKind::Page, |term| shared.extend(query_terms.get(term)));
        shared.len()
    };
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
        let snippet = snippet(&lines, &query_terms("낙산사"));
        assert!(snippet.contains("낙산사는 바닷가에") && snippet.chars().count() < 400, "{snippet}");
    }
}
