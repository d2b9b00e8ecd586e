//! Works out a run's search settings, and opens its search provider.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::access::web_address;
use crate::datasets::{Suite, catalog};
use crate::domain::settings::{QuestionMode, SearchProvider, SearchSettings};
use crate::env::practice;
use crate::env::search::{HostedSearch, PageFolder, SearchBackend, SearchCache, SearchIndex, SearchService, Searcher};
use crate::net::remote::RetryPolicy;
use crate::net::remote::public_address;
use crate::run::credentials::{Credentials, KeyPolicy};
use crate::run::host::Host;
use crate::run::spec::{RunSpec, SearchSpec, SharedSpec, TaskSource, defaults};
use crate::store::trace::Run;

/// A search provider that is ready for queries.
pub struct OpenProvider {
    pub backend: Box<dyn SearchBackend>,
    /// The settings that describe the provider. The mode and the budget are not set.
    pub settings: SearchSettings,
    /// The user's own pages, which the browser must be able to open.
    pub pages: Option<PageFolder>,
}

/// The search that a spec's runs share.
#[derive(Default)]
pub struct Search {
    /// `None` if the budget is 0.
    pub searcher: Option<Arc<Searcher>>,
    provider_settings: SearchSettings,
}

impl Search {
    /// Also returns the user's own pages, if the index is made of those.
    pub fn open(
        spec: &RunSpec,
        suite: &Suite,
        host: &Host,
        retry_policy: &RetryPolicy,
    ) -> Result<(Self, Option<PageFolder>)> {
        let wanted = &spec.shared.search;
        if budget(wanted, suite)? == 0 {
            if wanted.named_provider().is_some() && wanted.budget.is_none() && suite.items.is_none() {
                host.say("These are site tasks, which get no search unless --search-budget gives them some.");
            }
            return Ok((Self::default(), None));
        }
        let provider = provider(wanted, suite)?.context(
            "these tasks need a search: give --search with perplexity, brave, exa, tavily, searxng or index",
        )?;
        let OpenProvider { backend, mut settings, pages } = open_provider(provider, wanted, &host.credentials)?;
        let mut cache = SearchCache::default();
        for folder in &wanted.reuse {
            let run = Run::open(folder)?;
            require_same_provider(&run, &settings)?;
            cache.add(&run)?;
            settings.reuse_searches.push(run.name());
        }
        // A run on recorded pages should meet the recorded search results too.
        if let Some(run) = spec.shared.pages.recorded_run().map(Run::open).transpose()?
            && run.manifest.settings.search.search == Some(provider)
        {
            cache.add(&run)?;
        }
        let searcher = Searcher::new(backend, cache, retry_policy.clone());
        Ok((Self { searcher: Some(Arc::new(searcher)), provider_settings: settings }, pages))
    }

    pub fn settings(&self, shared: &SharedSpec, suite: &Suite) -> Result<SearchSettings> {
        // Supplied tasks have no suite that could say whether they are questions.
        let is_supplied = shared.tasks.source == TaskSource::Supplied;
        let mode = if is_supplied { shared.search.mode } else { mode(&shared.search, suite)? };
        Ok(match budget(&shared.search, suite)? {
            0 => SearchSettings { mode, ..SearchSettings::default() },
            search_budget => SearchSettings {
                mode,
                search_budget,
                screens_pages: shared.search.screen_pages,
                ..self.provider_settings.clone()
            },
        })
    }
}

/// Questions over the built-in index have no reason to visit the live web.
pub fn confines_browser(wanted: &SearchSpec, suite: &Suite) -> Result<bool> {
    Ok(suite.has_questions() && provider(wanted, suite)? == Some(SearchProvider::Index))
}

fn mode(wanted: &SearchSpec, suite: &Suite) -> Result<Option<QuestionMode>> {
    if suite.has_questions() {
        return Ok(Some(wanted.mode.unwrap_or(QuestionMode::Browse)));
    }
    ensure!(
        wanted.mode != Some(QuestionMode::SearchOnly),
        "--mode search-only is for questions, and these tasks are not"
    );
    Ok(None)
}

fn budget(wanted: &SearchSpec, suite: &Suite) -> Result<usize> {
    let budget = wanted.budget.unwrap_or(if suite.has_questions() { defaults::SEARCHES_PER_QUESTION } else { 0 });
    ensure!(
        budget == 0 || suite.items.is_none(),
        "an item is one step, which has no search; leave out --search-budget"
    );
    Ok(budget)
}

/// The built-in suites search the built-in index, unless another provider is named.
fn provider(wanted: &SearchSpec, suite: &Suite) -> Result<Option<SearchProvider>> {
    let is_built_in = catalog::entries()?.iter().any(|entry| entry.hub.is_none() && entry.name == suite.source.name);
    Ok(wanted.named_provider().or(is_built_in.then_some(SearchProvider::Index)))
}

pub fn open_provider(provider: SearchProvider, wanted: &SearchSpec, credentials: &Credentials) -> Result<OpenProvider> {
    let mut settings = SearchSettings { search: Some(provider), ..SearchSettings::default() };
    let Some(service) = SearchService::of(provider) else {
        ensure!(wanted.url.is_none(), "the index takes no --search-url; name the provider with --search");
        let pages = wanted.pages.as_deref().map(PageFolder::open).transpose()?;
        let index = SearchIndex::new(pages.as_ref().map_or_else(practice::documents, PageFolder::documents)?)?;
        settings.search_pages = Some(index.digest.clone());
        return Ok(OpenProvider { backend: Box::new(index), settings, pages });
    };
    ensure!(wanted.pages.is_none(), "--search-pages is for --search index, and not for {provider}");
    let address = wanted.url.as_deref().or(service.address);
    let address = address.with_context(|| format!("--search {provider} needs --search-url, your server's address"))?;
    let base = web_address("--search-url", address)?;
    let mut key = None;
    if let Some(variable) = service.key_variable.filter(|_| credentials.key_policy != KeyPolicy::Unused) {
        let home = service.address.map(str::parse).transpose()?;
        credentials.require_allowed(variable, &base, home.as_ref())?;
        let missing = || format!("--search {provider} needs a key; set {variable}");
        key = Some(credentials.get(variable).with_context(missing)?.to_owned());
    }
    settings.search_url = Some(public_address(&base));
    Ok(OpenProvider { backend: Box::new(HostedSearch::new(service, base, key)?), settings, pages: None })
}

fn require_same_provider(earlier: &Run, ours: &SearchSettings) -> Result<()> {
    let theirs = &earlier.manifest.settings.search;
    ensure!(
        theirs.search == ours.search && theirs.search_pages == ours.search_pages,
        "the searches of {} went to {}, and cannot stand for this run's; give the same --search and --search-pages",
        earlier.folder.display(),
        theirs.search.map_or("no provider".to_owned(), |provider| provider.to_string())
    );
    if theirs.search_url != ours.search_url {
        tracing::warn!("the searches of {} went to another --search-url, and are reused all the same", earlier.name());
    }
    Ok(())
}
