//! Rules on finished episodes, and labels the failures. It reads traces and never opens a browser.

mod exact;
mod facts;
mod grader;
mod input;
mod modes;
mod rating;
mod rubric;
mod session;
mod webjudge;

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, VariantArray};

pub use facts::texts_with_gold_answer;
pub use input::JudgeInput;

use crate::domain::settings::AgentSettings;
use crate::domain::task::item::Gold;
use crate::domain::taxonomy;
use crate::domain::verdict::{self, JudgeId, JudgeSetup, Verdict};
use crate::model::Model;
use crate::model::prompt::Prompts;
use crate::net::remote::RetryPolicy;
use crate::store::trace::{Episode, Run};
use crate::text::digest;
use session::{JudgeError, JudgeSession};

/// Raise this whenever a change to the code of any method could change a ruling.
const VERSION: u32 = 2;

// The help text shows the comment on each variant.
/// What a judge does.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, Display, EnumMessage, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Method {
    /// For site tasks: Online-Mind2Web's three stages. It never sees the agent's answer
    Webjudge,
    /// For site tasks: criteria from the task, each proved by a step, and the answer checked against the screens
    Rubric,
    /// For questions: compares the answer with the gold one
    Grader,
    /// For items that are answered in words: rates the answer beside the reference
    Rating,
    /// Labels each failure F0 to F8
    Modes,
}

impl Method {
    /// Returns the method's templates, each with the variables that a user's replacement must still use.
    fn templates(self) -> &'static [(&'static str, &'static [&'static str])] {
        match self {
            Self::Webjudge => &[
                ("webjudge-points.md", &["task"]),
                ("webjudge-screen.md", &["task", "key_points"]),
                ("webjudge-verdict.md", &["task", "key_points", "actions"]),
            ],
            Self::Rubric => {
                &[("rubric-criteria.md", &["task"]), ("rubric-verdict.md", &["criteria", "steps", "answer"])]
            }
            Self::Grader => &[("grader.md", &["response", "gold"])],
            Self::Rating => {
                &[("rating-compared.md", &["response", "reference"]), ("rating-scale.md", &["response", "reference"])]
            }
            Self::Modes => &[("modes.md", &["task", "steps"])],
        }
    }

    fn sends_screenshots(self) -> bool {
        !matches!(self, Self::Grader | Self::Rating)
    }
}

/// A model that can be used as a judge.
#[derive(Clone)]
pub struct JudgeModel {
    /// The model's name, its server and its sampling settings.
    pub settings: AgentSettings,
    pub model: Arc<dyn Model>,
}

/// A judge is one model with one method.
#[derive(Clone)]
pub struct Judge {
    pub id: JudgeId,
    pub setup: JudgeSetup,
    pub method: Method,
    pub model: Arc<dyn Model>,
    prompts: Arc<Prompts>,
    options: JudgeOptions,
}

#[derive(Clone)]
pub struct JudgeOptions {
    pub retry_policy: RetryPolicy,
    /// How many screenshots one request may have.
    pub max_images: NonZeroUsize,
    /// When the command began.
    pub started: Timestamp,
}

impl JudgeOptions {
    pub const DEFAULT_MAX_IMAGES: NonZeroUsize = NonZeroUsize::new(50).expect("it is not zero");
}

/// The result of judging one episode.
pub struct JudgeResult {
    pub verdict: Verdict,
    /// There is no ruling because a call failed. This is false if the call worked and its reply was unclear.
    pub call_failed: bool,
}

impl Judge {
    pub fn new(method: Method, model: &JudgeModel, prompts: Arc<Prompts>, options: JudgeOptions) -> Result<Self> {
        for (template, variables) in method.templates() {
            prompts.require_variables(template, variables)?;
        }
        let mut digests = prompts.digests(&method.to_string());
        if method == Method::Modes {
            digests.insert("(taxonomy)".to_owned(), digest(serde_json::to_vec(taxonomy::modes())?));
        }
        let settings = &model.settings;
        let setup = JudgeSetup {
            base_url: settings.base_url.clone(),
            prompts: digests,
            version: VERSION,
            temperature: settings.temperature,
            effort: settings.effort.clone(),
            max_tokens: settings.max_tokens,
            structured: settings.structured,
            extra: settings.extra.clone(),
            max_images: method.sends_screenshots().then_some(options.max_images.get()),
        };
        let name = judge_name(method, &settings.model, &setup, &prompts);
        let id = JudgeId { name, fingerprint: Some(setup.fingerprint()) };
        Ok(Self { id, setup, method, model: model.model.clone(), prompts, options })
    }

    /// Notes which models gave this judge's earlier verdicts. A later call then fails if the server has another model.
    pub fn expect_same_model(&self, verdicts: &[Verdict]) -> Result<()> {
        for verdict in verdicts.iter().filter(|verdict| verdict.judge == self.id) {
            if let Some(name) = &verdict.served_model {
                self.model.note_served_model(name)?;
            }
        }
        Ok(())
    }

    /// Whether this judge applies to the episode and has not ruled on it yet.
    pub fn is_needed(&self, episode: &Episode, verdicts: &[Verdict]) -> bool {
        let applies = match self.method {
            Method::Rating => episode.task.gold().is_some_and(Gold::is_judged),
            _ if episode.task.gold().is_some() => false,
            Method::Webjudge | Method::Rubric => !episode.task.is_question(),
            Method::Grader => {
                verdicts.iter().any(|verdict| verdict.judge == verdict::MATCH && verdict.success.is_none())
            }
            Method::Modes => {
                verdicts.iter().any(|verdict| verdict.success == Some(false) && !verdict.site_fault)
                    && episode.obvious_failure().is_none()
            }
        };
        let is_done = verdicts.iter().any(|verdict| verdict.judge == self.id && verdict.is_complete());
        applies && !is_done && !episode.outcome.is_lost()
    }

    /// Judges the episode and stores the verdict, which has no ruling if the model gave none. An error means that a
    /// file of the episode is damaged, or that no other episode can be judged either.
    pub async fn rule(&self, run: &Run, episode: &Episode) -> Result<JudgeResult> {
        let case = JudgeInput::open(run, episode)?;
        let mut session = JudgeSession::open(self, run, episode.id())?;
        let result = match self.method {
            Method::Webjudge => webjudge::rule(&case, &mut session).await,
            Method::Rubric => rubric::rule(&case, &mut session).await,
            Method::Grader => grader::rule(&case, &mut session).await,
            Method::Rating => rating::rule(&case, &mut session).await,
            Method::Modes => modes::rule(&case, &mut session).await,
        };
        let was_cut_off = matches!(result, Err(JudgeError::CallFailed(_) | JudgeError::TooLong(_)));
        let verdict = match result {
            Ok(verdict) => verdict,
            Err(JudgeError::Fatal(error)) => return Err(error),
            Err(JudgeError::NoClearRuling(reason) | JudgeError::CallFailed(reason) | JudgeError::TooLong(reason)) => {
                Verdict { reasons: vec![reason], ..Verdict::default() }
            }
        };
        let verdict = Verdict {
            judge: self.id.clone(),
            setup: Some(Box::new(self.setup.clone())),
            served_model: session.served_model(),
            asked: Some(self.options.started),
            usage: Some(session.usage()),
            ..verdict
        };
        run.add_verdict(&episode.id(), &verdict)?;
        Ok(JudgeResult { verdict, call_failed: was_cut_off })
    }
}

/// Returns `METHOD:MODEL`, with a suffix for each notable setting that is not the default.
fn judge_name(method: Method, model: &str, setup: &JudgeSetup, prompts: &Prompts) -> String {
    let mut name = format!("{method}:{model}");
    if let Some(mark) = prompts.replacement_hash(&method.to_string()) {
        name += &format!("+{mark}");
    }
    if let Some(temperature) = setup.temperature {
        name += &format!("+t{temperature}");
    }
    if let Some(effort) = &setup.effort {
        name += &format!("+{effort}");
    }
    if let Some(extra) = &setup.extra {
        name += &format!("+x{}", &digest(extra.to_string())[..8]);
    }
    if let Some(max_images) = setup.max_images.filter(|max| *max != JudgeOptions::DEFAULT_MAX_IMAGES.get()) {
        name += &format!("+{max_images}images");
    }
    name
}

/// Runs each judge that is needed, in order. So a judge that labels failures can follow those that find them.
/// A judge that needs a damaged file gives no result.
pub async fn judge_episode(judges: &[Judge], run: &Run, episode: &Episode) -> Result<Vec<JudgeResult>> {
    let mut results = Vec::new();
    for judge in judges {
        if !run.is_diverged_replay(episode) && judge.is_needed(episode, &run.verdicts(&episode.id())?) {
            results.extend(run.skip_damaged(judge.rule(run, episode).await)?);
        }
    }
    Ok(results)
}

/// Returns the verdict on a question's answer that needs no model. A lost episode gets no verdict.
pub fn verdict_by_matching(episode: &Episode) -> Option<Verdict> {
    let gold = episode.task.rubric.answer.as_ref().filter(|_| !episode.outcome.is_lost())?;
    let (success, reason) = match episode.answer.as_deref().map(str::trim) {
        Some(answer) if exact::matches(gold, answer) => (Some(true), "its text matches the gold answer's"),
        Some(answer) if !answer.is_empty() && !verdict::says_unknown(answer) => {
            (None, "its text differs, so it needs a grader")
        }
        _ => (Some(false), "there is no answer"),
    };
    Some(Verdict::by_match(success, vec![reason.to_owned()]))
}
