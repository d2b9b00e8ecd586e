//! Keeps one episode's search budget. Every way of searching is charged here, and nowhere else. The rules for leaks are
//! not here: this module asks a [`LeakScreen`], and counts what it withholds.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use url::Url;

use super::Searcher;
use super::engines::{self, EngineSearch};
use super::screening::LeakScreen;
use crate::domain::observation::{ActionResult, Notice, SearchRecord};
use crate::domain::settings::SearchSettings;
use crate::domain::task::Task;
use crate::net::remote::{RemoteError, RemoteErrorKind, RetryLog};
use crate::store::trace::{SearchUsage, Step};

const NO_SEARCHES_LEFT: &str = "No searches are left.";

pub struct SearchBudget {
    /// This is absent when the budget is 0.
    searcher: Option<Arc<Searcher>>,
    task_id: String,
    max_searches: usize,
    /// This is absent for an ordinary site task, which has no answer to leak, and may start on a search engine.
    leak_screen: Option<LeakScreen>,
    state: Mutex<BudgetState>,
}

#[derive(Default)]
struct BudgetState {
    usage: SearchUsage,
    /// The search engine pages that have been charged. The agent may go back to them for free.
    charged_pages: HashSet<EngineSearch>,
    /// The query that the current action has been charged for. Its redirects are the same search, at any address.
    current_query: Option<String>,
    /// What the next searches must give, because they repeat an earlier episode's searches.
    recorded: VecDeque<SearchAttempt>,
}

/// What one `search` action gave.
struct SearchAttempt {
    record: SearchRecord,
    /// What the agent is told if its query could not be searched for.
    error: Option<String>,
}

impl SearchBudget {
    pub fn new(searcher: Option<Arc<Searcher>>, settings: &SearchSettings, task: &Task) -> Self {
        let screens_pages = task.is_question() || settings.screens_pages;
        Self {
            searcher,
            task_id: task.id.clone(),
            max_searches: settings.search_budget,
            leak_screen: screens_pages.then(|| LeakScreen::new(&task.brief.instruction)),
            state: Mutex::default(),
        }
    }

    /// Makes the first searches give what the searches in these steps gave, without calling a provider.
    pub fn replaying(self, steps: &[Step]) -> Self {
        let results = steps.iter().flat_map(|step| &step.actions).map(|action| &action.result);
        let attempts = results
            .filter_map(|result| Some(SearchAttempt { record: result.search.clone()?, error: result.error.clone() }));
        self.state.lock().recorded = attempts.collect();
        self
    }

    /// Returns the number of searches left, or `None` for a site task that has no budget and so no search at all.
    pub fn searches_left(&self) -> Option<usize> {
        let has_search = self.max_searches > 0 || self.screens_pages();
        has_search.then(|| self.max_searches - self.usage().searches)
    }

    pub fn usage(&self) -> SearchUsage {
        self.state.lock().usage
    }

    /// Charges one search. Returns false if none is left.
    fn try_charge(&self, state: &mut BudgetState) -> bool {
        let has_left = state.usage.searches < self.max_searches;
        if has_left {
            state.usage.searches += 1;
        }
        has_left
    }

    /// Carries out a `search` action.
    ///
    /// A query that the provider rejects is charged like any other, and the agent is told why it failed. An `Err` is
    /// the provider's fault.
    pub async fn search(&self, query: &str, retry_log: &mut RetryLog) -> Result<ActionResult, RemoteError> {
        let recorded = self.state.lock().recorded.pop_front();
        let SearchAttempt { record, error } = match (recorded, &self.searcher) {
            (Some(SearchAttempt { record, error }), _) if self.try_charge(&mut self.state.lock()) => {
                SearchAttempt { record: SearchRecord { reused: true, failed_calls: Vec::new(), ..record }, error }
            }
            (None, Some(searcher)) if self.try_charge(&mut self.state.lock()) => {
                self.ask_searcher(searcher, query, retry_log).await?
            }
            _ => return Ok(ActionResult { error: Some(NO_SEARCHES_LEFT.to_owned()), ..ActionResult::default() }),
        };
        let usage = &mut self.state.lock().usage;
        usage.leaks += record.withheld.len();
        usage.reused_searches += usize::from(record.reused);
        usage.failed_searches += usize::from(error.is_some());
        Ok(ActionResult { search: Some(record), error, ..ActionResult::default() })
    }

    async fn ask_searcher(
        &self,
        searcher: &Searcher,
        query: &str,
        retry_log: &mut RetryLog,
    ) -> Result<SearchAttempt, RemoteError> {
        let found = if query.trim().is_empty() {
            Err(RemoteError { kind: RemoteErrorKind::Rejected, message: "it has no query".to_owned() })
        } else {
            searcher.search(&self.task_id, query, retry_log).await
        };
        let mut attempt = match found {
            Ok(record) => SearchAttempt { record, error: None },
            Err(error) if error.kind == RemoteErrorKind::Rejected => SearchAttempt {
                record: SearchRecord::default(),
                error: Some(format!("The search failed, and counts: {error}.")),
            },
            Err(error) => return Err(error),
        };
        if let Some(leak_screen) = &self.leak_screen {
            leak_screen.withhold_results(&mut attempt.record);
        }
        attempt.record.failed_calls = std::mem::take(&mut retry_log.failures);
        Ok(attempt)
    }

    /// Notes that a new action begins, whose searches are no longer redirects of the last action's.
    pub fn begin_action(&self) {
        self.state.lock().current_query = None;
    }

    /// Decides whether the browser may open a page. `Ok` has a notice if a search was charged, and `Err` says why the
    /// page is refused.
    ///
    /// `form` is the body of a POST. A frame is screened but never charged, because the agent does not choose it.
    pub fn admit_page(&self, url: &Url, form: Option<&str>, is_tab: bool) -> Result<Option<Notice>, Notice> {
        let Some(leak_screen) = &self.leak_screen else { return Ok(None) };
        if let Some(leak) = leak_screen.check_address(url) {
            self.state.lock().usage.leaks += usize::from(is_tab);
            return Err(leak);
        }
        if !is_tab {
            return Ok(None);
        }
        let provider_page = self.searcher.as_ref().and_then(|searcher| searcher.backend.own_page());
        match engines::recognize(url, form, provider_page.as_ref()) {
            Some(search) => self.charge_engine_page(url, search),
            None => Ok(None),
        }
    }

    fn charge_engine_page(&self, url: &Url, search: EngineSearch) -> Result<Option<Notice>, Notice> {
        let mut state = self.state.lock();
        let is_free = state.charged_pages.contains(&search) || state.current_query.as_ref() == Some(&search.query);
        let mut notice = None;
        if !is_free {
            if !self.try_charge(&mut state) {
                let reason = "it is a search engine, and no searches are left".to_owned();
                return Err(Notice::Refused { url: url.to_string(), reason });
            }
            state.usage.browser_searches += 1;
            notice = Some(Notice::SearchCharged { url: url.to_string() });
        }
        state.current_query = Some(search.query.clone());
        state.charged_pages.insert(search);
        Ok(notice)
    }

    /// Returns whether this episode's pages are screened for leaks.
    pub fn screens_pages(&self) -> bool {
        self.leak_screen.is_some()
    }

    /// Returns a notice, and counts a leak, if the text that the browser found at this address is a leak.
    pub fn screen_page(&self, url: &str, text: &str) -> Option<Notice> {
        let leak = self.leak_screen.as_ref()?.check_text(url, text)?;
        self.state.lock().usage.leaks += 1;
        Some(leak)
    }

    /// Refuses this page for the rest of the episode.
    pub fn withdraw_page(&self, url: &str) {
        if let Some(leak_screen) = &self.leak_screen {
            leak_screen.withdraw(url);
        }
    }
}
