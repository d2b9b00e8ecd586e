//! Keeps leaks from one episode's agent, in search results and in the pages that it opens. It knows nothing of the
//! search budget.

use std::collections::HashSet;

use parking_lot::Mutex;
use url::Url;

use super::leaks::LeakFilter;
use crate::domain::observation::{Notice, SearchRecord, WithheldResult};

pub struct LeakScreen {
    filter: LeakFilter,
    /// The addresses of pages whose text turned out to be a leak.
    withdrawn: Mutex<HashSet<String>>,
}

impl LeakScreen {
    pub fn new(question: &str) -> Self {
        Self { filter: LeakFilter::of(question), withdrawn: Mutex::default() }
    }

    /// Moves the results that are leaks to the record's `withheld` list.
    pub fn withhold_results(&self, record: &mut SearchRecord) {
        for result in std::mem::take(&mut record.results) {
            match self.filter.in_result(&result) {
                Some(rule) => record.withheld.push(WithheldResult { result, rule }),
                None => record.results.push(result),
            }
        }
    }

    /// Returns a notice if the page at this address must not be opened.
    pub fn check_address(&self, url: &Url) -> Option<Notice> {
        let rule = match self.filter.in_address(url.as_str()) {
            Some(rule) => rule,
            None if self.withdrawn.lock().contains(url.as_str()) => "it was withdrawn before".to_owned(),
            None => return None,
        };
        Some(Notice::Leak { url: url.to_string(), rule })
    }

    /// Returns a notice if the text of the page at this address is a leak.
    pub fn check_text(&self, url: &str, text: &str) -> Option<Notice> {
        let rule = self.filter.in_page(url, text)?;
        Some(Notice::Leak { url: url.to_owned(), rule })
    }

    /// Makes [`Self::check_address`] refuse this page from now on.
    pub fn withdraw(&self, url: &str) {
        self.withdrawn.lock().insert(url.to_owned());
    }
}
