//! Searches the web for an agent. A run shares one [`Searcher`], and each episode has its own [`SearchBudget`]. This
//! module knows no browser.

mod budget;
mod cache;
mod document;
mod engines;
mod folder;
mod hosted;
mod index;
mod leaks;
mod page;
mod ranking;
mod screening;

use async_trait::async_trait;
use serde_json::Value;
use url::Url;

pub use budget::SearchBudget;
pub use cache::SearchCache;
pub use document::Document;
pub use folder::PageFolder;
pub use hosted::{HostedSearch, SearchService};
pub use index::SearchIndex;
pub use page::results_page;

use crate::domain::observation::{SearchRecord, SearchResult};
use crate::net::remote::{OutageGate, RemoteError, RetryLog, RetryPolicy};

/// Each query asks for this many results, as in K-BrowseComp. Leaks are removed afterwards, and are not replaced.
const MAX_RESULTS: usize = 10;
/// A query that no working provider refuses.
pub const PLAIN_QUERY: &str = "서울";

/// A source of search results: a hosted provider, or the built-in index.
#[async_trait]
pub trait SearchBackend: Send + Sync {
    /// Searches once, with no retry. Returns the back end's whole reply, which `results` must be able to read.
    async fn ask(&self, query: &str) -> Result<Value, RemoteError>;

    /// Reads a reply. Returns `None` if it is not a list of results in this back end's format.
    fn results(&self, reply: &Value) -> Option<Vec<SearchResult>>;

    /// Returns the address of the back end's own results page, if it has one that a browser could open.
    fn own_page(&self) -> Option<Url> {
        None
    }

    /// Notes that the back end has answered at its address, to this process or to another.
    fn confirm_address(&self) {}
}

/// Searches for all of a run's episodes, with retries and with the replies of earlier runs.
pub struct Searcher {
    backend: Box<dyn SearchBackend>,
    cache: SearchCache,
    retry_policy: RetryPolicy,
    outages: OutageGate,
}

impl Searcher {
    pub fn new(backend: Box<dyn SearchBackend>, cache: SearchCache, retry_policy: RetryPolicy) -> Self {
        Self { backend, cache, retry_policy, outages: OutageGate::new("the search") }
    }

    /// Searches, or reuses an earlier run's reply. An error of the kind `Rejected` was caused by the query.
    pub async fn search(
        &self,
        task_id: &str,
        query: &str,
        retry_log: &mut RetryLog,
    ) -> Result<SearchRecord, RemoteError> {
        let cached = self.cache.reply(task_id, query).filter(|reply| self.backend.results(reply).is_some());
        let reused = cached.is_some();
        let raw = match cached {
            Some(reply) => reply,
            None => self.ask(query, retry_log).await?,
        };
        let results = self.backend.results(&raw).into_iter().flatten().take(MAX_RESULTS).collect();
        Ok(SearchRecord { results, raw, reused, ..SearchRecord::default() })
    }

    #[cfg(feature = "temporal")]
    pub fn confirm_address(&self) {
        self.backend.confirm_address();
    }

    async fn ask(&self, query: &str, retry_log: &mut RetryLog) -> Result<Value, RemoteError> {
        let probe = || async { self.backend.ask(PLAIN_QUERY).await.map(drop) };
        self.outages.call_provider(&self.retry_policy, || self.backend.ask(query), probe, retry_log).await
    }
}
