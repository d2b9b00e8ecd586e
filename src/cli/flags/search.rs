//! The flags that give an agent its web search.

use std::path::PathBuf;

use super::choice::choice;
use crate::run::spec::{QuestionMode, SearchProvider, SearchSpec, defaults};

const HEADING: &str = "Questions and search";

#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
pub struct ProviderFlags {
    /// The search provider [default for practice-questions, or with --search-pages: index]
    #[arg(long, value_name = "NAME", value_parser = choice::<SearchProvider>())]
    search: Option<SearchProvider>,
    /// The provider's address: your SearXNG server, or a gateway to another provider
    #[arg(long, value_name = "URL")]
    search_url: Option<String>,
    /// A folder of .html, .txt and .md pages for the built-in index
    #[arg(long, value_name = "DIR", conflicts_with = "search_url")]
    search_pages: Option<PathBuf>,
}

impl ProviderFlags {
    pub fn spec(&self) -> SearchSpec {
        SearchSpec {
            provider: self.search,
            url: self.search_url.clone(),
            pages: self.search_pages.clone(),
            ..SearchSpec::default()
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
pub struct SearchFlags {
    /// How the model works on a question [default: browse]
    #[arg(long, value_parser = choice::<QuestionMode>())]
    mode: Option<QuestionMode>,
    #[command(flatten)]
    provider: ProviderFlags,
    #[arg(long, value_name = "N", help = format!(
        "The number of searches in an episode [default: {} for a question, and 0 for a site task]",
        defaults::SEARCHES_PER_QUESTION
    ))]
    search_budget: Option<usize>,
    /// Use this earlier run's results for any query that it asked too (may be repeated)
    #[arg(long, value_name = "RUN")]
    reuse_searches: Vec<PathBuf>,
}

impl SearchFlags {
    pub fn spec(&self) -> SearchSpec {
        let reuse = self.reuse_searches.clone();
        SearchSpec { mode: self.mode, budget: self.search_budget, reuse, ..self.provider.spec() }
    }
}
