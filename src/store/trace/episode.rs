//! One episode's folder, and `episode.json`, whose presence says that the episode is over.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ARCHIVE, EPISODE, EpisodeId, Fidelity, SECRETS, STEPS, Step, write_json, write_verdict};
use crate::domain::chat::{ChatRequest, Usage};
use crate::domain::observation::{Notice, Observation, PageError};
use crate::domain::task::Task;
use crate::domain::taxonomy::Code;
use crate::domain::verdict::{FailureAnalysis, NO_ANSWER, Verdict};
use crate::files;
use crate::files::image::Image;
use crate::store::archive::ArchiveUsage;
use crate::text::secret::Secrets;

/// How one attempt at a task went.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Episode {
    pub task: Task,
    pub repeat: u32,
    /// Counted from 1. Earlier ones are under `attempts/`.
    pub attempt: u32,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub answer: Option<String>,
    /// In search-only mode, the whole of the last reply, which is what a grader reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<String>,
    /// From 0 to 100, where the agent stated one.
    pub confidence: Option<f64>,
    #[serde(flatten)]
    pub totals: Totals,
    pub started: Timestamp,
    pub ended: Timestamp,
    /// The browser's name and version, if there was one.
    pub browser: Option<String>,
    /// The model that the server said had answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub served_model: Option<String>,
    /// Of its pages' random numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<String>,
    /// On recorded pages, the time at which their clock started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock: Option<Timestamp>,
    /// If its pages came from an archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive: Option<ArchiveUsage>,
    /// If it repeats an earlier episode's actions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Fidelity>,
    /// The screen after the last action, if a browser could give one.
    pub last: Option<Observation>,
}

impl Episode {
    /// One of which no more than this is known. It ends now.
    pub fn bare(task: Task, outcome: Outcome) -> Self {
        let now = Timestamp::now();
        Self {
            task,
            repeat: 1,
            attempt: 1,
            outcome,
            answer: None,
            response: None,
            confidence: None,
            totals: Totals::default(),
            started: now,
            ended: now,
            browser: None,
            served_model: None,
            seed: None,
            clock: None,
            archive: None,
            replay: None,
            last: None,
        }
    }

    /// When it started, by its pages' clock.
    pub fn page_time(&self) -> Timestamp {
        self.clock.unwrap_or(self.started)
    }

    pub fn has_diverged(&self) -> bool {
        self.replay.as_ref().is_some_and(|replay| !replay.divergences.is_empty())
    }

    pub fn id(&self) -> EpisodeId {
        EpisodeId { task: self.task.id.clone(), repeat: self.repeat }
    }

    /// If it failed, this much is plain with no model: it broke off, or ended with an empty answer.
    pub fn plain_failure(&self) -> Option<FailureAnalysis> {
        let quote = match &self.outcome {
            _ if self.task.gold().is_some() => return None,
            Outcome::Limit { .. } => format!("it reached the limit on {}", self.outcome.detail()?),
            Outcome::GaveUp { reason } if reason == NO_ANSWER => reason.clone(),
            Outcome::Answered if self.task.is_question() && self.answer.as_ref()?.trim().is_empty() => {
                NO_ANSWER.to_owned()
            }
            _ => return None,
        };
        let step = self.totals.steps.saturating_sub(1);
        Some(FailureAnalysis {
            primary: Code::F0,
            secondary: Vec::new(),
            step,
            quote,
            quote_found: false,
            confidence: 100.0,
        })
    }
}

/// Sums over an episode's steps.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Totals {
    pub steps: usize,
    #[serde(flatten)]
    pub searching: SearchUsage,
    pub usage: Usage,
    /// Replies that stated no usage, and are missing from the sum.
    pub unmetered: usize,
    /// Replies that the output limit ended.
    pub cut_short: usize,
    /// Replies to a request that went without a parameter, since the model refuses it.
    pub adjusted: usize,
    /// Steps whose request was shortened to fit.
    pub trimmed: usize,
    /// The provider ended it, by refusing or by asking for a person's consent.
    pub stopped: bool,
    /// Time that counts against the limit.
    pub charged_ms: u64,
    /// A step was held back from committing a person.
    pub commit_reached: bool,
}

/// How a search budget was used.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct SearchUsage {
    /// All that was spent.
    pub searches: usize,
    /// Of those, on search engines in the browser.
    pub browser_searches: usize,
    /// Of those, answered from an earlier run.
    pub reused_searches: usize,
    /// Of those, with a query that could not be searched for.
    pub failed_searches: usize,
    /// Results and pages that were kept from the agent.
    pub leaks: usize,
}

impl SearchUsage {
    pub fn plus(self, other: Self) -> Self {
        Self {
            searches: self.searches + other.searches,
            browser_searches: self.browser_searches + other.browser_searches,
            reused_searches: self.reused_searches + other.reused_searches,
            failed_searches: self.failed_searches + other.failed_searches,
            leaks: self.leaks + other.leaks,
        }
    }
}

impl Totals {
    pub fn add(&mut self, step: &Step) {
        self.steps += 1;
        self.trimmed += usize::from(step.turn.truncation_level > 0);
        if let Some(reply) = &step.turn.reply {
            self.usage += reply.usage.unwrap_or_default();
            self.unmetered += usize::from(reply.usage.is_none());
            self.usage.cost = self.usage.cost.filter(|_| self.unmetered == 0);
            self.cut_short += usize::from(reply.cut_short);
            self.adjusted += usize::from(!reply.dropped.is_empty());
            self.stopped |= reply.stop.is_some();
        }
        // How long a model's reply takes depends on its server's hardware and load.
        let agent_ms = if step.turn.request.is_some() || step.turn.reply.is_some() { 0 } else { step.timings.agent_ms };
        self.charged_ms += step.timings.observe_ms + agent_ms + step.timings.act_ms;
        let mut notices = step.actions.iter().flat_map(|deed| &deed.result.notices).chain(&step.observation.notices);
        self.commit_reached |= notices.any(|notice| matches!(notice, Notice::HeldBack { .. }));
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Outcome {
    Answered,
    GaveUp { reason: String },
    Limit { limit: Limit },
    Blocked { evidence: PageError },
    Unreachable { evidence: PageError },
    Error { culprit: ErrorSource, message: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Steps,
    Time,
    UnreadableReplies,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorSource {
    Browser,
    /// The model's.
    Provider,
    Search,
    /// An item's picture or video.
    Data,
}

/// An outcome without its details.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Answered,
    GaveUp,
    Limit,
    Blocked,
    Unreachable,
    Error,
}

/// Who is responsible for the way an episode ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FaultOwner {
    /// The agent answered, gave up or reached a limit. Only these episodes are judged.
    Agent,
    Site,
    /// The provider of the model or of the search.
    Provider,
    Harness,
}

impl Outcome {
    pub fn error(culprit: ErrorSource, message: impl ToString) -> Self {
        Self::Error { culprit, message: message.to_string() }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Answered => Status::Answered,
            Self::GaveUp { .. } => Status::GaveUp,
            Self::Limit { .. } => Status::Limit,
            Self::Blocked { .. } => Status::Blocked,
            Self::Unreachable { .. } => Status::Unreachable,
            Self::Error { .. } => Status::Error,
        }
    }

    /// The only place that decides this.
    pub fn fault_owner(&self) -> FaultOwner {
        match self {
            Self::Answered | Self::GaveUp { .. } | Self::Limit { .. } => FaultOwner::Agent,
            Self::Blocked { .. } | Self::Unreachable { .. } => FaultOwner::Site,
            Self::Error { culprit: ErrorSource::Provider | ErrorSource::Search, .. } => FaultOwner::Provider,
            Self::Error { culprit: ErrorSource::Browser | ErrorSource::Data, .. } => FaultOwner::Harness,
        }
    }

    /// Whether the episode was lost to something other than the agent. `--retry` plays such episodes again.
    pub fn is_lost(&self) -> bool {
        self.fault_owner() != FaultOwner::Agent
    }

    /// What there is to say beyond the status.
    pub fn detail(&self) -> Option<&str> {
        match self {
            Self::Answered => None,
            Self::Limit { limit: Limit::Steps } => Some("steps"),
            Self::Limit { limit: Limit::Time } => Some("time"),
            Self::Limit { limit: Limit::UnreadableReplies } => Some("unreadable replies"),
            Self::Blocked { evidence } | Self::Unreachable { evidence } => Some(&evidence.evidence),
            Self::GaveUp { reason: text } | Self::Error { message: text, .. } => Some(text),
        }
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Answered => "answered",
            Self::GaveUp => "gave up",
            Self::Limit => "limit",
            Self::Blocked => "blocked",
            Self::Unreachable => "unreachable",
            Self::Error => "error",
        }
    }
}

/// Writes one attempt as it goes.
pub struct Recorder {
    folder: PathBuf,
    steps: File,
    pub attempt: u32,
}

impl Recorder {
    pub(super) fn create(folder: PathBuf, attempt: u32) -> io::Result<Self> {
        fs::create_dir_all(&folder)?;
        Ok(Self { steps: files::create_private(&folder.join(STEPS))?, folder, attempt })
    }

    /// The name for the screenshot that is taken before step `index`.
    pub fn screenshot_name(index: usize) -> String {
        format!("screenshots/{index:03}.jpg")
    }

    /// Images go first, so that no line names a file that is missing.
    pub fn append(&mut self, step: &Step) -> io::Result<()> {
        let sent = step
            .turn
            .request
            .iter()
            .flat_map(ChatRequest::images)
            .filter(|image| !self.folder.join(&image.name).exists());
        step.observation.screenshot.iter().chain(sent).try_for_each(|image| self.save(image))?;
        self.steps.write_all(format!("{}\n", serde_json::to_string(step)?).as_bytes())
    }

    pub fn finish(self, episode: &Episode, verdict: Option<&Verdict>) -> io::Result<()> {
        episode.last.iter().flat_map(|last| &last.screenshot).try_for_each(|image| self.save(image))?;
        verdict.map(|verdict| write_verdict(&self.folder, &verdict.judge, verdict)).transpose()?;
        self.steps.sync_all()?;
        write_json(&self.folder.join(EPISODE), episode)
    }

    /// Says how an attempt ended that is about to be made again, under a name that does not mark it as final.
    pub fn abandon(self, episode: &Episode) -> io::Result<()> {
        write_json(&self.folder.join("abandoned.json"), episode)
    }

    pub fn keep_secrets(&self, secrets: &Secrets) -> io::Result<()> {
        write_json(&self.folder.join(SECRETS), secrets)
    }

    pub fn archive_path(&self) -> PathBuf {
        self.folder.join(ARCHIVE)
    }

    /// For a file that never changes and that many episodes have. Where it cannot be linked, `append` writes it.
    pub fn link(&self, image: &Image, original: &std::path::Path) {
        let path = self.folder.join(&image.name);
        _ = path.parent().map(fs::create_dir_all).transpose().and_then(|_| fs::hard_link(original, &path));
    }

    pub fn save(&self, image: &Image) -> io::Result<()> {
        let path = self.folder.join(&image.name);
        path.parent().map(fs::create_dir_all).transpose()?;
        files::create_private(&path)?.write_all(&image.data)
    }
}
