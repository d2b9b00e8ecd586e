//! Ranks numbered pages for a set of terms, with BM25. It does not know how a text is split into terms.
//!
//! Each term has a list of the pages that contain it, so a query reads only its own terms' lists. The `bm25` crate
//! keeps every occurrence of a term instead, and reads all of a page's terms for each term of a query.

use std::collections::HashMap;

/// BM25's usual parameters: how soon more occurrences stop counting, and how much a page's length counts against it.
const K1: f32 = 1.2;
const B: f32 = 0.75;

#[derive(Default)]
pub struct Ranking {
    postings_by_term: HashMap<String, Vec<Posting>>,
    /// The number of terms in each page.
    page_lengths: Vec<u32>,
}

/// How often one page has a term.
struct Posting {
    page: u32,
    count: u32,
}

impl Ranking {
    /// Begins the next page. Pages are numbered from 0.
    pub fn add_page(&mut self) {
        self.page_lengths.push(0);
    }

    /// Adds one occurrence of a term to the latest page.
    pub fn add_term(&mut self, term: &str) {
        let Some(page) = self.page_lengths.len().checked_sub(1) else { return };
        self.page_lengths[page] += 1;
        let first = Posting { page: page as u32, count: 1 };
        let Some(postings) = self.postings_by_term.get_mut(term) else {
            self.postings_by_term.insert(term.to_owned(), vec![first]);
            return;
        };
        match postings.last_mut() {
            Some(last) if last.page == first.page => last.count += 1,
            _ => postings.push(first),
        }
    }

    /// Returns the pages that have any of the terms, the best first. In a tie, the earlier page comes first.
    pub fn rank<'a>(&self, terms: impl Iterator<Item = &'a String>) -> Vec<usize> {
        let page_count = self.page_lengths.len();
        let total_length: f64 = self.page_lengths.iter().copied().map(f64::from).sum();
        let mean_length = (total_length / page_count as f64) as f32;
        let mut scores = HashMap::<usize, f32>::new();
        for postings in terms.filter_map(|term| self.postings_by_term.get(term)) {
            let pages_with_term = postings.len() as f32;
            let rarity = (1.0 + (page_count as f32 - pages_with_term + 0.5) / (pages_with_term + 0.5)).ln();
            for posting in postings {
                let page = posting.page as usize;
                let count = posting.count as f32;
                let relative_length = self.page_lengths[page] as f32 / mean_length;
                let weight = count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * relative_length));
                *scores.entry(page).or_default() += rarity * weight;
            }
        }
        let mut ranked = Vec::from_iter(scores);
        ranked.sort_by(|(a, a_score), (b, b_score)| b_score.total_cmp(a_score).then(a.cmp(b)));
        ranked.into_iter().map(|(page, _)| page).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Ranking;

    #[test]
    fn rare_terms_repeated_terms_and_short_pages_rank_higher() {
        let mut ranking = Ranking::default();
        for page in ["a x x x", "a x", "a a x x", "b x x x", "a x", "x"] {
            ranking.add_page();
            page.split(' ').for_each(|term| ranking.add_term(term));
        }
        assert_eq!(ranking.rank(["a".to_owned(), "b".to_owned()].iter()), [3, 2, 1, 4, 0]);
    }
}
