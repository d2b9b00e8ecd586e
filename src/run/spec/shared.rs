//! The part of a spec that all its agents share: the tasks, and the conditions under which they are done.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::defaults;
use crate::domain::region::{Region, parse_locale, parse_timezone};
use crate::domain::settings::{AllowedHost, BoxFormat, Dialogs, HostOverride, QuestionMode, SearchProvider};
use crate::domain::task::Shard;
use crate::files::video::FrameSelection;

/// The tasks, and the conditions under which every agent does them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct SharedSpec {
    /// Which tasks are done.
    pub tasks: TaskSpec,
    /// When an episode is stopped.
    pub limits: LimitSpec,
    /// The agent's web search.
    pub search: SearchSpec,
    /// How the browser behaves, and which sites it may reach.
    pub browser: BrowserSpec,
    /// Where pages come from.
    pub pages: PageSource,
    /// Keeps no archive of the pages, so that the run cannot be replayed offline.
    pub no_record: bool,
}

/// Chooses tasks. An empty list leaves no task out.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct TaskSpec {
    /// Where the tasks come from.
    pub source: TaskSource,
    /// Only the tasks with these ids.
    pub only: Vec<String>,
    /// Only tasks of these levels.
    pub levels: Vec<String>,
    /// Only tasks that have one of these types.
    pub types: Vec<String>,
    /// Only questions or items of these categories.
    pub categories: Vec<String>,
    /// Only questions of these splits.
    pub splits: Vec<String>,
    /// Only the first of the tasks that are left.
    pub limit: Option<usize>,
    /// Only this part of the tasks.
    pub shard: Option<Shard>,
    /// The number of episodes for each task.
    pub repeat: u32,
    /// Downloads a named suite again, even if it is in the cache.
    pub refresh: bool,
    /// What the four numbers of an item's box mean.
    pub bbox: Option<BoxFormat>,
    /// Which frames of an item's video the model is shown.
    pub frames: Option<FrameSelection>,
}

/// Where tasks come from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TaskSource {
    /// A task file, or the name of a suite.
    Suite(PathBuf),
    /// One task that is in no file.
    Single {
        /// What the agent should do.
        instruction: String,
        /// Where it starts.
        url: String,
    },
    /// The tasks of the replayed run, or those that `gilnun synth` makes as it goes.
    #[default]
    Supplied,
}

/// The limits of one episode.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct LimitSpec {
    /// The number of steps.
    pub max_steps: usize,
    /// The time, without waiting rooms, pacing and model calls. Only an episode with a browser has a default.
    pub max_seconds: Option<u64>,
    /// The time in sites' waiting rooms.
    pub max_queue_seconds: u64,
}

/// The agent's web search.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct SearchSpec {
    /// How questions are put to the model. The default is to browse.
    pub mode: Option<QuestionMode>,
    /// Where searches go. The default for practice questions, or with `pages`, is the built-in index.
    pub provider: Option<SearchProvider>,
    /// The provider's address.
    pub url: Option<String>,
    /// A folder of pages for the built-in index.
    pub pages: Option<PathBuf>,
    /// The number of searches in an episode. By default a question gets K-BrowseComp's budget, and a site task none.
    pub budget: Option<usize>,
    /// Earlier runs whose results answer the queries that they asked too.
    pub reuse: Vec<PathBuf>,
    /// Screens the pages of site tasks with a search for leaks, and keeps their text. A question's pages always are.
    pub screen_pages: bool,
}

/// How the browser behaves, and which sites it may reach.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct BrowserSpec {
    /// A language tag. The default is `ko-KR`, or `en-US` for tasks with no Korean in them.
    pub locale: Option<String>,
    /// An IANA name. The default is `Asia/Seoul`, or `America/New_York` for tasks with no Korean in them.
    pub timezone: Option<String>,
    /// Shows the browser's windows.
    pub headed: bool,
    /// Replaces the browser's own `User-Agent`.
    pub user_agent: Option<String>,
    /// How alerts and confirmations are answered.
    pub dialogs: Dialogs,
    /// Does not watch pages' timers, so that some screenshots come too early.
    pub no_shim: bool,
    /// Loopback or private hosts that the agent may reach.
    pub allow_host: Vec<AllowedHost>,
    /// Refuses public hosts too, apart from the task's own and those of `allow_host`.
    pub named_hosts_only: bool,
    /// Addresses to use for host names, in place of DNS.
    pub resolve: Vec<HostOverride>,
    /// An `http://` or `socks5://` proxy for public sites. Put one that has a login in `GILNUN_PROXY`.
    pub proxy: Option<String>,
    /// Goes on when a site's certificate is not valid.
    pub ignore_certificate_errors: bool,
    /// Lets the agent pay and place orders on public sites.
    pub allow_commit: bool,
}

/// Where an episode's pages come from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", rename_all_fields = "kebab-case")]
#[non_exhaustive]
pub enum PageSource {
    /// The real sites.
    #[default]
    Live,
    /// The pages that an earlier run recorded, as with `gilnun run --archive`.
    Archive {
        /// The earlier run's folder.
        run: PathBuf,
        /// First repeats that run's actions before this step, counted from 0.
        from_step: Option<usize>,
        /// Repeats those actions on the real sites, and goes on there. It needs `from_step`.
        live: bool,
    },
    /// Repeats all of an earlier run's actions with that run's tasks and settings, as `gilnun replay` does.
    Replay {
        /// The earlier run's folder.
        run: PathBuf,
        /// Repeats them on the real sites, and not on the recorded pages.
        live: bool,
    },
}

impl PageSource {
    /// The run whose recorded pages take the place of the network.
    pub(crate) fn recorded_run(&self) -> Option<&Path> {
        match self {
            Self::Archive { run, live: false, .. } | Self::Replay { run, live: false } => Some(run),
            Self::Live | Self::Archive { .. } | Self::Replay { .. } => None,
        }
    }
}

impl BrowserSpec {
    /// The language and the time zone that are asked for, or else those of `default`.
    pub(crate) fn region(&self, default: Region) -> Result<Region> {
        let locale = self.locale.as_deref().map(parse_locale).transpose();
        let timezone = self.timezone.as_deref().map(parse_timezone).transpose();
        Ok(Region {
            locale: locale.map_err(|remedy| anyhow!("--locale is not valid; {remedy}"))?.unwrap_or(default.locale),
            timezone: timezone
                .map_err(|remedy| anyhow!("--timezone is not valid; {remedy}"))?
                .unwrap_or(default.timezone),
        })
    }
}

impl SearchSpec {
    /// The provider that the user named, directly or by giving pages for the index.
    pub(crate) fn named_provider(&self) -> Option<SearchProvider> {
        self.provider.or(self.pages.as_ref().map(|_| SearchProvider::Index))
    }
}

impl Default for TaskSpec {
    fn default() -> Self {
        Self {
            source: TaskSource::default(),
            only: Vec::new(),
            levels: Vec::new(),
            types: Vec::new(),
            categories: Vec::new(),
            splits: Vec::new(),
            limit: None,
            shard: None,
            repeat: 1,
            refresh: false,
            bbox: None,
            frames: None,
        }
    }
}

impl Default for LimitSpec {
    fn default() -> Self {
        Self { max_steps: defaults::MAX_STEPS, max_seconds: None, max_queue_seconds: defaults::MAX_QUEUE_SECONDS }
    }
}
