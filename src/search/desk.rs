//! One episode's search budget. Every way of searching pays here, and nowhere else.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use url::Url;

use super::Searcher;
use super::engines::{self, Lookup};
use super::leaks::Leaks;
use crate::observation::{Effect, Notice, Searched, Withheld};
use crate::remote::{ErrorKind, RemoteError, Setbacks};
use crate::settings::SearchSettings;
use crate::task::Task;
use crate::trace::{Searching, Step};

const SPENT: &str = "No searches are left.";

pub struct Desk {
    /// Absent when the budget is 0.
    searcher: Option<Arc<Searcher>>,
    task: String,
    budget: usize,
    /// Absent for an ordinary site task, which has no answer to leak, and may start on a search engine.
    leaks: Option<Leaks>,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    used: Searching,
    /// Engines' pages that are paid for, and can be gone back to.
    paid: HashSet<Lookup>,
    /// What the action under way has paid for. Its redirects are the same search, however they spell it.
    just_paid: Option<String>,
    /// Pages whose text gave them away.
    withdrawn: HashSet<String>,
    /// What the next searches are to give, since they repeat an earlier episode's.
    recorded: VecDeque<(Searched, Option<String>)>,
}

impl Desk {
    pub fn new(searcher: Option<Arc<Searcher>>, settings: &SearchSettings, task: &Task) -> Self {
        let leaks = (task.is_question() || settings.screens_pages).then(|| Leaks::of(&task.brief.instruction));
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

    pub fn used(&self) -> Searching {
        self.books.lock().used
    }

    fn spend(&self, books: &mut Books) -> bool {
        let has_left = books.used.searches < self.budget;
        books.used.searches += usize::from(has_left);
        has_left
    }

    /// A query that is refused is paid for like any other, and its fault is feedback. An error is the provider's.
    pub async fn search(&self, query: &str, setbacks: &mut Setbacks) -> Result<Effect, RemoteError> {
        let recorded = self.books.lock().recorded.pop_front();
        let (searched, error) = match (recorded, &self.searcher) {
            (Some((searched, error)), _) if self.spend(&mut self.books.lock()) => {
                (Searched { reused: true, failed_calls: Vec::new(), ..searched }, error)
            }
            (None, Some(searcher)) if self.spend(&mut self.books.lock()) => self.ask(searcher, query, setbacks).await?,
            _ => return Ok(Effect { error: Some(SPENT.to_owned()), ..Effect::default() }),
        };
        let used = &mut self.books.lock().used;
        used.leaks += searched.withheld.len();
        used.reused_searches += usize::from(searched.reused);
        used.failed_searches += usize::from(error.is_some());
        Ok(Effect { search: Some(searched), error, ..Effect::default() })
    }

    async fn ask(
        &self,
        searcher: &Searcher,
        query: &str,
        setbacks: &mut Setbacks,
    ) -> Result<(Searched, Option<String>), RemoteError> {
        let found = match query.trim() {
            "" => Err(RemoteError { kind: ErrorKind::Rejected, message: "it has no query".to_owned() }),
            _ => searcher.search(&self.task, query, setbacks).await,
        };
        let (mut searched, error) = match found {
            Ok(searched) => (searched, None),
            Err(error) if error.kind == ErrorKind::Rejected => {
                (Searched::default(), Some(format!("The search failed, and counts: {error}.")))
            }
            Err(error) => return Err(error),
        };
        for result in std::mem::take(&mut searched.results) {
            match self.leaks.as_ref().and_then(|leaks| leaks.in_result(&result)) {
                Some(rule) => searched.withheld.push(Withheld { result, rule }),
                None => searched.results.push(result),
            }
        }
        searched.failed_calls = std::mem::take(&mut setbacks.failures);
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
