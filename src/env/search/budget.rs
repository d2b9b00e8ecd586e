//! One episode's search budget. Every way of searching pays here, and nowhere else.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use url::Url;

use super::Searcher;
use super::engines::{self, Lookup};
use super::leaks::LeakFilter;
use crate::domain::observation::{ActionResult, Notice, SearchRecord, Withheld};
use crate::domain::settings::SearchSettings;
use crate::domain::task::Task;
use crate::net::remote::{ErrorKind, RemoteError, RetryLog};
use crate::store::trace::{SearchUsage, Step};

const SPENT: &str = "No searches are left.";

pub struct SearchBudget {
    /// Absent when the budget is 0.
    searcher: Option<Arc<Searcher>>,
    task: String,
    budget: usize,
    /// Absent for an ordinary site task, which has no answer to leak, and may start on a search engine.
    leaks: Option<LeakFilter>,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    used: SearchUsage,
    /// Engines' pages that are paid for, and can be gone back to.
    paid: HashSet<Lookup>,
    /// What the action under way has paid for. Its redirects are the same search, however they spell it.
    just_paid: Option<String>,
    /// Pages whose text gave them away.
    withdrawn: HashSet<String>,
    /// What the next searches are to give, since they repeat an earlier episode's.
    recorded: VecDeque<(SearchRecord, Option<String>)>,
}

impl SearchBudget {
    pub fn new(searcher: Option<Arc<Searcher>>, settings: &SearchSettings, task: &Task) -> Self {
        let leaks = (task.is_question() || settings.screens_pages).then(|| LeakFilter::of(&task.brief.instruction));
        Self { searcher, task: task.id.clone(), budget: settings.search_budget, leaks, books: Mutex::default() }
    }

    /// Its first searches get what those of these steps got, and ask no provider.
    pub fn repeating(self, steps: &[Step]) -> Self {
        let results = steps.iter().flat_map(|step| &step.actions).map(|deed| &deed.result);
        self.books.lock().recorded =
            results.filter_map(|result| Some((result.search.clone()?, result.error.clone()))).collect();
        self
    }

    /// Absent for a site task that was given no budget, and so has no search at all.
    pub fn left(&self) -> Option<usize> {
        (self.budget > 0 || self.leaks.is_some()).then(|| self.budget - self.used().searches)
    }

    pub fn used(&self) -> SearchUsage {
        self.books.lock().used
    }

    fn spend(&self, books: &mut Books) -> bool {
        let has_left = books.used.searches < self.budget;
        books.used.searches += usize::from(has_left);
        has_left
    }

    /// A query that is refused is paid for like any other, and its fault is feedback. An error is the provider's.
    pub async fn search(&self, query: &str, retry_log: &mut RetryLog) -> Result<ActionResult, RemoteError> {
        let recorded = self.books.lock().recorded.pop_front();
        let (searched, error) = match (recorded, &self.searcher) {
            (Some((searched, error)), _) if self.spend(&mut self.books.lock()) => {
                (SearchRecord { reused: true, failed_calls: Vec::new(), ..searched }, error)
            }
            (None, Some(searcher)) if self.spend(&mut self.books.lock()) => {
                self.ask(searcher, query, retry_log).await?
            }
            _ => return Ok(ActionResult { error: Some(SPENT.to_owned()), ..ActionResult::default() }),
        };
        let used = &mut self.books.lock().used;
        used.leaks += searched.withheld.len();
        used.reused_searches += usize::from(searched.reused);
        used.failed_searches += usize::from(error.is_some());
        Ok(ActionResult { search: Some(searched), error, ..ActionResult::default() })
    }

    async fn ask(
        &self,
        searcher: &Searcher,
        query: &str,
        retry_log: &mut RetryLog,
    ) -> Result<(SearchRecord, Option<String>), RemoteError> {
        let found = match query.trim() {
            "" => Err(RemoteError { kind: ErrorKind::Rejected, message: "it has no query".to_owned() }),
            _ => searcher.search(&self.task, query, retry_log).await,
        };
        let (mut searched, error) = match found {
            Ok(searched) => (searched, None),
            Err(error) if error.kind == ErrorKind::Rejected => {
                (SearchRecord::default(), Some(format!("The search failed, and counts: {error}.")))
            }
            Err(error) => return Err(error),
        };
        for result in std::mem::take(&mut searched.results) {
            match self.leaks.as_ref().and_then(|leaks| leaks.in_result(&result)) {
                Some(rule) => searched.withheld.push(Withheld { result, rule }),
                None => searched.results.push(result),
            }
        }
        searched.failed_calls = std::mem::take(&mut retry_log.failures);
        Ok((searched, error))
    }

    pub fn begin_action(&self) {
        self.books.lock().just_paid = None;
    }

    /// Rules on a page that the browser is about to open: what it cost, or else why it may not.
    /// Frames are not charged, since the agent does not choose them.
    pub fn admit(&self, url: &Url, form: Option<&str>, is_tab: bool) -> Result<Option<Notice>, Notice> {
        let Some(leaks) = &self.leaks else { return Ok(None) };
        let mut books = self.books.lock();
        let known = books.withdrawn.contains(url.as_str()).then(|| "it was withdrawn before".to_owned());
        if let Some(rule) = leaks.in_address(url.as_str()).or(known) {
            books.used.leaks += usize::from(is_tab);
            return Err(Notice::Leak { url: url.to_string(), rule });
        }
        let own = self.searcher.as_ref().and_then(|searcher| searcher.backend.own_page());
        let Some(lookup) = engines::lookup(url, form, own.as_ref()).filter(|_| is_tab) else { return Ok(None) };
        let is_paid = books.paid.contains(&lookup) || books.just_paid.as_ref() == Some(&lookup.query);
        if !is_paid && !self.spend(&mut books) {
            let reason = "it is a search engine, and no searches are left".to_owned();
            return Err(Notice::Refused { url: url.to_string(), reason });
        }
        books.used.browser_searches += usize::from(!is_paid);
        books.just_paid = Some(lookup.query.clone());
        books.paid.insert(lookup);
        Ok((!is_paid).then(|| Notice::SearchCharged { url: url.to_string() }))
    }

    pub fn screens_pages(&self) -> bool {
        self.leaks.is_some()
    }

    /// Says so if the text that the browser found at this address is a leak.
    pub fn screen(&self, url: &str, text: &str) -> Option<Notice> {
        let rule = self.leaks.as_ref()?.in_page(url, text)?;
        self.books.lock().used.leaks += 1;
        Some(Notice::Leak { url: url.to_owned(), rule })
    }

    /// The page is not to be opened again.
    pub fn withdraw(&self, url: &str) {
        self.books.lock().withdrawn.insert(url.to_owned());
    }
}
