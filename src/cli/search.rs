//! The flags that give an agent its search, shared by `run` and `doctor`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::keys::KeyPolicy;
use super::progress::say;
use super::{variable, web_address};
use crate::cli::values::choice;
use crate::datasets::Suite;
use crate::datasets::catalog;
use crate::domain::settings::{Mode, Provider, SearchSettings};
use crate::env::practice;
use crate::env::search::{Backend, Folder, Hosted, Index, SearchCache, Searcher, Service};
use crate::net::remote::public_address;
use crate::store::trace::Run;

/// K-BrowseComp's.
const QUESTIONS_BUDGET: u16 = 10;
const HEADING: &str = "Questions and search";

#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
pub struct ProviderArgs {
    /// Where searches go [default for practice-questions, or with --search-pages: index]
    #[arg(long, value_name = "NAME", value_parser = choice::<Provider>())]
    search: Option<Provider>,
    /// The provider's address: your SearXNG, or a gateway to another
    #[arg(long, value_name = "URL")]
    search_url: Option<String>,
    /// A folder of .html, .txt and .md pages for the index
    #[arg(long, value_name = "DIR", conflicts_with = "search_url")]
    pub search_pages: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
pub struct SearchArgs {
    /// How questions are put to the model [default: browse]
    #[arg(long, value_parser = choice::<Mode>())]
    mode: Option<Mode>,
    #[command(flatten)]
    pub provider: ProviderArgs,
    /// Searches in an episode [default: 10 for a question, and none for a site task]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..1000))]
    search_budget: Option<u16>,
    /// Answer a query from this earlier run, if that run asked it too (may be repeated)
    #[arg(long, value_name = "RUN")]
    reuse_searches: Vec<PathBuf>,
}

/// A run's search, ready for use.
#[derive(Default)]
pub struct Search {
    pub settings: SearchSettings,
    pub searcher: Option<Arc<Searcher>>,
    /// The user's pages, which the browser must be able to open.
    pub folder: Option<Folder>,
    /// Questions over the index have no business on the live web.
    pub confines: bool,
}

impl SearchArgs {
    /// `recorded` is a run whose pages are used, and so whose results should be too. One who only submits
    /// a run needs no key, and gives no `keys`.
    pub fn open(
        &self,
        suite: &Suite,
        recorded: Option<&Path>,
        retries: usize,
        keys: Option<&KeyPolicy>,
    ) -> Result<Search> {
        let has_questions = suite.has_questions();
        ensure!(
            has_questions || self.mode != Some(Mode::SearchOnly),
            "--mode search-only is for questions, and these tasks are not"
        );
        ensure!(
            suite.items.is_none() || self.search_budget.is_none_or(|budget| budget == 0),
            "an item is one step, which has no search; leave out --search-budget"
        );
        let search_budget = self.search_budget.unwrap_or(if has_questions { QUESTIONS_BUDGET } else { 0 }).into();
        let mode = has_questions.then(|| self.mode.unwrap_or(Mode::Browse));
        let is_practice =
            catalog::entries()?.iter().any(|entry| entry.hub.is_none() && entry.name == suite.source.name);
        let provider = self.provider.named().or(is_practice.then_some(Provider::Index));
        let settings = SearchSettings { mode, search_budget, ..SearchSettings::default() };
        let confines = has_questions && provider == Some(Provider::Index);
        let mut search = Search { settings, confines, ..Search::default() };
        if search_budget == 0 {
            if self.provider.named().is_some() && self.search_budget.is_none() && suite.items.is_none() {
                say("These are site tasks, which get no search unless --search-budget gives them some.");
            }
            return Ok(search);
        }
        let provider = provider.context(
            "these tasks need a search: give --search with perplexity, brave, exa, tavily, searxng or index",
        )?;
        let backend = self.provider.open(provider, &mut search, keys)?;
        let mut earlier = self.earlier(&mut search.settings)?;
        if let Some(run) =
            recorded.map(Run::open).transpose()?.filter(|run| run.manifest.settings.search.search == Some(provider))
        {
            earlier.add(&run)?;
        }
        Ok(Search { searcher: Some(Arc::new(Searcher::new(backend, earlier, retries))), ..search })
    }

    fn earlier(&self, settings: &mut SearchSettings) -> Result<SearchCache> {
        let mut earlier = SearchCache::default();
        for folder in &self.reuse_searches {
            let run = Run::open(folder)?;
            let theirs = &run.manifest.settings.search;
            ensure!(
                (theirs.search, &theirs.search_pages) == (settings.search, &settings.search_pages),
                "the searches of {} went to {}, and cannot stand for this run's; give the same --search and --search-pages",
                folder.display(),
                theirs.search.map_or("no provider".to_owned(), |choice| choice.to_string())
            );
            if theirs.search_url != settings.search_url {
                tracing::warn!(
                    "the searches of {} went to another --search-url, and are reused all the same",
                    run.name()
                );
            }
            earlier.add(&run)?;
            settings.reuse_searches.push(run.name());
        }
        Ok(earlier)
    }
}

impl ProviderArgs {
    pub fn named(&self) -> Option<Provider> {
        self.search.or(self.search_pages.as_ref().map(|_| Provider::Index))
    }

    /// Notes in `search` what it has opened.
    pub fn open(&self, provider: Provider, search: &mut Search, keys: Option<&KeyPolicy>) -> Result<Box<dyn Backend>> {
        search.settings.search = Some(provider);
        let Some(service) = Service::of(provider) else {
            ensure!(self.search_url.is_none(), "the index takes no --search-url; name the provider with --search");
            search.folder = self.search_pages.as_deref().map(Folder::open).transpose()?;
            let index = Index::new(search.folder.as_ref().map_or_else(practice::documents, Folder::documents)?)?;
            search.settings.search_pages = Some(index.digest.clone());
            return Ok(Box::new(index));
        };
        let name = provider;
        ensure!(self.search_pages.is_none(), "--search-pages is for --search index, and not for {name}");
        let typed = self.search_url.as_deref().or(service.address);
        let base = web_address(
            "--search-url",
            typed.with_context(|| format!("--search {name} needs --search-url, your server's address"))?,
        )?;
        let key = |(key, policy): (&str, &KeyPolicy)| {
            policy.require(key, &base, service.address.map(str::parse).transpose()?.as_ref())?;
            variable(key).with_context(|| format!("--search {name} needs a key; set {key}"))
        };
        let key = service.key_variable.zip(keys).map(key).transpose()?;
        search.settings.search_url = Some(public_address(&base));
        Ok(Box::new(Hosted::new(service, base, key)?))
    }
}
