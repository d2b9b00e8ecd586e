//! Rules on finished episodes, and labels the failures. It reads traces and never opens a browser.

mod case;
mod exact;
mod facts;
mod grader;
mod modes;
mod rating;
mod rubric;
mod session;
mod webjudge;

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

pub use case::Case;

pub use facts::sightings;

use crate::domain::settings::AgentSettings;
use crate::domain::task::item::Gold;
use crate::domain::verdict::{self, JudgeId, JudgeSetup, Verdict};
use crate::model::Model;
use crate::model::prompt::Prompts;
use crate::store::trace::{Episode, Run};
use session::{Halt, JudgeSession};

/// Raised whenever a change to the code of any method could change a ruling.
const VERSION: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumMessage, strum::VariantArray)]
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

/// A model that may judge.
#[derive(Clone)]
pub struct JudgeModel {
    /// Its name, its server and its sampling.
    pub settings: AgentSettings,
    pub model: Arc<dyn Model>,
}

/// One model with one method.
#[derive(Clone)]
pub struct Judge {
    pub id: JudgeId,
    pub setup: JudgeSetup,
    pub method: Method,
    pub model: Arc<dyn Model>,
    prompts: Arc<Prompts>,
    manner: JudgeOptions,
}

#[derive(Clone, Copy)]
pub struct JudgeOptions {
    pub retries: usize,
    /// In one request.
    pub max_images: NonZeroUsize,
    /// When the command began.
    pub asked: Timestamp,
}

impl JudgeOptions {
    pub const USUAL_IMAGES: NonZeroUsize = NonZeroUsize::new(50).expect("it is not zero");
}

/// What a judge made of an episode.
pub struct JudgeResult {
    pub verdict: Verdict,
    /// There is no ruling because a call failed, and not because its reply was unclear.
    pub was_cut_off: bool,
}

impl Judge {
    pub fn new(
        method: Method,
        JudgeModel { settings, model }: &JudgeModel,
        prompts: Arc<Prompts>,
        manner: JudgeOptions,
    ) -> Result<Self> {
        let needs: &[(&str, &[&str])] = match method {
            Method::Webjudge => &[
                ("webjudge-points.md", &["task"]),
                ("webjudge-screen.md", &["task", "key_points"]),
                ("webjudge-verdict.md", &["task", "key_points", "actions"]),
            ],
            Method::Rubric => {
                &[("rubric-criteria.md", &["task"]), ("rubric-verdict.md", &["criteria", "steps", "answer"])]
            }
            Method::Grader => &[("grader.md", &["response", "gold"])],
            Method::Rating => {
                &[("rating-compared.md", &["response", "reference"]), ("rating-scale.md", &["response", "reference"])]
            }
            Method::Modes => &[("modes.md", &["task", "steps"])],
        };
        needs.iter().try_for_each(|(template, variables)| prompts.require(template, variables))?;
        let family = method.to_string();
        let max_images = (!matches!(method, Method::Grader | Method::Rating)).then_some(manner.max_images);
        let AgentSettings { model: name, base_url, temperature, effort, max_tokens, structured, extra, .. } =
            settings.clone();
        let marks = [
            prompts.replacement_mark(&family).map(|mark| format!("+{mark}")),
            temperature.map(|temperature| format!("+t{temperature}")),
            effort.as_ref().map(|effort| format!("+{effort}")),
            extra.as_ref().map(|extra| format!("+x{}", &crate::text::digest(extra.to_string())[..8])),
            max_images.filter(|most| *most != JudgeOptions::USUAL_IMAGES).map(|most| format!("+{most}images")),
        ];
        let mut digests = prompts.digests(&family);
        if method == Method::Modes {
            digests.insert(
                "(taxonomy)".to_owned(),
                crate::text::digest(serde_json::to_vec(crate::domain::taxonomy::modes())?),
            );
        }
        let max_images = max_images.map(NonZeroUsize::get);
        let setup = JudgeSetup {
            base_url,
            prompts: digests,
            version: VERSION,
            temperature,
            effort,
            max_tokens,
            structured,
            extra,
            max_images,
        };
        let name = format!("{family}:{name}{}", String::from_iter(marks.into_iter().flatten()));
        let id = JudgeId { name, fingerprint: Some(setup.fingerprint()) };
        Ok(Self { id, setup, method, model: model.clone(), prompts, manner })
    }

    /// Has its next calls fail if its server no longer has the model that gave any of these verdicts.
    pub fn expect_same_model(&self, verdicts: &[Verdict]) -> Result<()> {
        let mut served =
            verdicts.iter().filter(|verdict| verdict.judge == self.id).flat_map(|verdict| &verdict.served_model);
        Ok(served.try_for_each(|name| self.model.note_served(name))?)
    }

    /// Whether the episode is one for this judge, and still without its ruling.
    pub fn is_needed(&self, episode: &Episode, verdicts: &[Verdict]) -> bool {
        let has = |holds: &dyn Fn(&Verdict) -> bool| verdicts.iter().any(holds);
        let applies = match self.method {
            Method::Rating => episode.task.gold().is_some_and(Gold::is_judged),
            _ if episode.task.gold().is_some() => false,
            Method::Webjudge | Method::Rubric => !episode.task.is_question(),
            Method::Grader => has(&|verdict| verdict.judge == verdict::MATCH && verdict.success.is_none()),
            Method::Modes => {
                has(&|verdict| verdict.success == Some(false) && !verdict.site_fault)
                    && episode.plain_failure().is_none()
            }
        };
        let is_done = has(&|verdict| verdict.judge == self.id && verdict.is_complete());
        applies && !is_done && !episode.outcome.is_lost()
    }

    /// Stores its verdict, which has no ruling if the model gave none. An error means that no call can work.
    pub async fn rule(&self, run: &Run, episode: &Episode) -> Result<JudgeResult> {
        let (case, mut hearing) = (Case::open(run, episode)?, JudgeSession::open(self, run, episode.id())?);
        let ruled = match self.method {
            Method::Webjudge => webjudge::rule(&case, &mut hearing).await,
            Method::Rubric => rubric::rule(&case, &mut hearing).await,
            Method::Grader => grader::rule(&case, &mut hearing).await,
            Method::Rating => rating::rule(&case, &mut hearing).await,
            Method::Modes => modes::rule(&case, &mut hearing).await,
        };
        let was_cut_off = matches!(ruled, Err(Halt::Failed(_) | Halt::TooLong(_)));
        let verdict = match ruled {
            Ok(verdict) => verdict,
            Err(Halt::Fatal(error)) => return Err(error),
            Err(Halt::Unclear(why) | Halt::Failed(why) | Halt::TooLong(why)) => {
                Verdict { reasons: vec![why], ..Verdict::default() }
            }
        };
        let verdict = Verdict {
            judge: self.id.clone(),
            setup: Some(Box::new(self.setup.clone())),
            served_model: hearing.served_model(),
            asked: Some(self.manner.asked),
            usage: Some(hearing.usage()),
            ..verdict
        };
        run.add_verdict(&episode.id(), &verdict)?;
        Ok(JudgeResult { verdict, was_cut_off })
    }
}

/// Has each judge that is needed rule in turn, so that one which labels failures can come after those which find them.
pub async fn judge_episode(judges: &[Judge], run: &Run, episode: &Episode) -> Result<Vec<JudgeResult>> {
    let mut rulings = Vec::new();
    for judge in judges {
        if judge.is_needed(episode, &run.verdicts(&episode.id())?) {
            rulings.push(judge.rule(run, episode).await?);
        }
    }
    Ok(rulings)
}

/// What can be said of a question's answer with no model. An episode that the harness lost gets no verdict.
pub fn by_matching(episode: &Episode) -> Option<Verdict> {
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
