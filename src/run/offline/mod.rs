//! Plays offline items. An item is an episode of one step: the agent is shown a picture or a video, and its reply is
//! scored. No action is carried out, so there is no browser.

mod media;
mod question_dialect;
mod score;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::json;

pub use score::score_reply;

use crate::agent::dialect::{self, Dialect};
use crate::agent::{Agent, AgentError, ModelAgent};
use crate::datasets::items::SuiteItems;
use crate::domain::observation::{ActionResult, Observation};
use crate::domain::settings::{Settings, Viewport};
use crate::domain::task::item::{Gold, ItemInput, ItemKind};
use crate::domain::task::{Brief, Task};
use crate::domain::verdict::Verdict;
use crate::env::{Decision, Screen, StepListener, View};
use crate::model::prompt::Prompts;
use crate::store::trace::{ActionRecord, Episode, ErrorSource, Outcome, Recorder, Run, Step, Timings};
use media::{ItemPictures, MediaLoader};
use question_dialect::QuestionDialect;

/// Shows a run's items to its agent.
pub struct ItemRunner {
    kind: ItemKind,
    prompts: Arc<Prompts>,
    media: MediaLoader,
}

/// The SHA-256 of the prompt for items of this kind.
pub fn digests(kind: ItemKind, prompts: &Prompts) -> Result<BTreeMap<String, String>> {
    prompts.require_variables(&template(kind), &["instruction"])?;
    Ok(prompts.digests(&template(kind)))
}

fn template(kind: ItemKind) -> String {
    format!("item-{}.md", kind.name())
}

impl ItemRunner {
    pub fn new(items: &SuiteItems, settings: &Settings, prompts: Arc<Prompts>) -> Self {
        let media = MediaLoader::new(items.media.clone(), settings.items.frames.unwrap_or_default());
        Self { kind: items.kind, prompts, media }
    }

    /// With no model, the reference agent gives the gold answer. An error means that the whole run must stop.
    pub async fn play(
        &self,
        run: &Run,
        task: &Task,
        mut model: Option<ModelAgent>,
        recorder: &mut Recorder,
        on_step: StepListener,
    ) -> Result<(Episode, Option<Verdict>)> {
        let settings = &run.manifest.settings;
        let started = Timestamp::now();
        let episode_with = |outcome| Episode { started, ..Episode::new(task.clone(), outcome) };
        let lost = |source, message: String| Ok((episode_with(Outcome::error(source, message)), None));
        let (Some(exhibit), Some(gold)) = (&task.brief.exhibit, task.gold()) else {
            bail!("{} is not an item", task.id)
        };

        let brief = self.brief(task, exhibit, gold)?;
        let prepared = self.media.load(&exhibit.media).await?.and_then(|shown| {
            if let Some(model) = &mut model {
                model.dialect = self.dialect(settings, &brief, exhibit, &shown)?;
            }
            Ok(shown)
        });
        let ItemPictures { screen, frames } = match prepared {
            Ok(shown) => shown,
            Err(error) => return lost(ErrorSource::Data, format!("{error:#}")),
        };
        let observation = Observation { screenshot: Some(screen), ..Observation::default() };
        // The whole run has one date, so that an item's prompt does not depend on when it was played.
        let date = settings.browser.region.date_at(run.manifest.created);
        let view = View { brief: &brief, date, steps: &[], screen: &Screen::from(&observation), searches_left: None };
        let began = Instant::now();
        let decided = match &mut model {
            Some(model) => model.decide(view).await,
            None => Ok(Decision { actions: vec![score::reference_action(gold)], ..Decision::default() }),
        };
        let decision = match decided {
            Ok(decision) => decision,
            Err(AgentError::Ended(outcome)) => return Ok((episode_with(*outcome), None)),
            Err(AgentError::Fatal(error)) => return Err(error),
        };

        let (outcome, answer, verdict) = score_reply(gold, &decision.actions, &settings.items);
        let step = only_step(started, began, observation, decision);
        for (frame, original) in &frames {
            recorder.link_image(frame, original);
        }
        recorder.append(&step)?;
        on_step(&step);
        let mut episode = Episode { answer, served_model: step.turn.served_model(), ..episode_with(outcome) };
        episode.totals.add(&step);
        Ok((episode, verdict))
    }

    /// Its instruction is the whole prompt. Of the gold answer it reveals only whether there are options.
    fn brief(&self, task: &Task, exhibit: &ItemInput, gold: &Gold) -> Result<Brief> {
        let has_options = matches!(gold, Gold::Choice { .. });
        let values = json!({"instruction": task.brief.instruction, "before": exhibit.before, "options": has_options});
        Ok(Brief { instruction: self.prompts.render(&template(self.kind), values)?, ..Brief::default() })
    }

    /// An item's picture takes the place of the viewport, so each item gets a dialect of its own size.
    fn dialect(
        &self,
        settings: &Settings,
        brief: &Brief,
        exhibit: &ItemInput,
        shown: &ItemPictures,
    ) -> Result<Arc<dyn Dialect>> {
        let pictures = shown.for_model();
        let mut settings = settings.clone();
        settings.browser.viewport = Viewport { width: pictures[0].width, height: pictures[0].height };
        if !self.kind.expects_action() {
            return Ok(Arc::new(QuestionDialect::new(&settings, &brief.instruction, &exhibit.before, &pictures)?));
        }
        let dialect = dialect::from_settings(&settings, self.prompts.clone())?;
        // Resizing is tried now, so that a bad picture loses only this item. The mapper caches the result.
        if let Some(mapper) = dialect.mapper() {
            mapper.resize_for_model(pictures[0])?;
        }
        Ok(dialect)
    }
}

/// `asked` is the moment at which the agent was shown the item.
fn only_step(started: Timestamp, asked: Instant, observation: Observation, decision: Decision) -> Step {
    let timings = Timings {
        agent_ms: asked.elapsed().saturating_sub(decision.uncharged).as_millis() as u64,
        retry_ms: decision.uncharged.as_millis() as u64,
        ..Timings::default()
    };
    let actions = decision.actions.into_iter().map(|action| {
        let result = ActionResult { point: action.point(), ..ActionResult::default() };
        ActionRecord { action, result }
    });
    Step {
        index: 0,
        started,
        clock_shift_ms: None,
        observation,
        searches_left: None,
        turn: decision.turn,
        actions: actions.collect(),
        timings,
    }
}
