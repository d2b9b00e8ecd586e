//! Search: the back ends that a run shares, and the [`SearchBudget`] at which each episode spends its budget. It knows no browser.

mod budget;
mod cache;
mod document;
mod engines;
mod folder;
mod hosted;
mod index;
mod leaks;
mod page;

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use serde_json::Value;
use url::Url;

pub use budget::SearchBudget;
pub use cache::SearchCache;
pub use document::Document;
pub use folder::Folder;
pub use hosted::{Hosted, Service};
pub use index::Index;
pub use page::results_page;

use crate::domain::observation::{SearchRecord, SearchResult};
use crate::net::remote::{ErrorKind, RemoteError, RetryLog, retry};

/// Asked for with each query, as in K-BrowseComp. Leaks are taken out afterwards, and not made up for.
const RESULTS: usize = 10;
/// A query that no working provider refuses.
pub const PLAIN_QUERY: &str = "서울";

#[async_trait]
pub trait Backend: Send + Sync {
    /// One try. The reply is whole, and is one that `results` can read.
    async fn ask(&self, query: &str) -> Result<Value, RemoteError>;

    /// Nothing if the reply is not this back end's list of results.
    fn results(&self, reply: &Value) -> Option<Vec<SearchResult>>;

    /// Where it has a results page of its own, which a browser could open.
    fn own_page(&self) -> Option<Url> {
        None
    }
}

/// What all of a run's episodes search with.
pub struct Searcher {
    backend: Box<dyn Backend>,
    earlier: SearchCache,
    retries: usize,
    /// The back end has answered a query.
    proven: AtomicBool,
}

impl Searcher {
    pub fn new(backend: Box<dyn Backend>, earlier: SearchCache, retries: usize) -> Self {
        Self { backend, earlier, retries, proven: AtomicBool::new(false) }
    }

    /// An error of the kind `Rejected` is the query's own fault.
    pub async fn search(&self, task: &str, query: &str, retry_log: &mut RetryLog) -> Result<SearchRecord, RemoteError> {
        let kept = self.earlier.reply(task, query).filter(|reply| self.backend.results(reply).is_some());
        let (reused, raw) = match kept {
            Some(reply) => (true, reply),
            None => (false, self.ask(query, retry_log).await?),
        };
        let results = self.backend.results(&raw).into_iter().flatten().take(RESULTS).collect();
        Ok(SearchRecord { results, raw, reused, ..SearchRecord::default() })
    }

    /// A provider that refuses everything must not pass for an agent that writes bad queries.
    async fn ask(&self, query: &str, retry_log: &mut RetryLog) -> Result<Value, RemoteError> {
        let reply = retry(|| self.backend.ask(query), self.retries, retry_log).await;
        match &reply {
            Ok(_) => {}
            Err(error) if error.kind == ErrorKind::Rejected && !self.proven.load(Ordering::Relaxed) => {
                let plain = retry(|| self.backend.ask(PLAIN_QUERY), self.retries, retry_log).await;
                plain.map_err(|error| match error.kind {
                    ErrorKind::Rejected => RemoteError {
                        kind: ErrorKind::Fatal,
                        message: format!("{error}. It refuses even a plain query; check the account and --search-url"),
                    },
                    _ => error,
                })?;
            }
            Err(_) => return reply,
        }
        self.proven.store(true, Ordering::Relaxed);
        reply
    }
}
