//! An item is an episode of one step: it is shown, the reply is scored, and no action is carried out.

mod asking;
mod pictures;
mod score;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;

use crate::agent::dialect::{self, Dialect};
use crate::agent::{Agent, AgentError, ModelAgent};
use crate::datasets::items::Items;
use crate::domain::observation::{ActionResult, Observation};
use crate::domain::settings::{Settings, Viewport};
use crate::domain::task::item::{Exhibit, Gold, ItemKind};
use crate::domain::task::{Brief, Task};
use crate::domain::verdict::Verdict;
use crate::env::View;
use crate::env::{Decision, Screen};
use crate::model::prompt::Prompts;
use crate::store::trace::{ActionRecord, Episode, ErrorSource, Outcome, Recorder, Run, Step, Timings};
use asking::Asking;
use pictures::{Projector, Shown};
pub use score::of as score;

/// Puts a run's items to its model.
pub struct ItemRunner {
    kind: ItemKind,
    prompts: Arc<Prompts>,
    projector: Projector,
}

/// The SHA-256 of the prompt that items of this kind are put in.
pub fn digests(kind: ItemKind, prompts: &Prompts) -> Result<BTreeMap<String, String>> {
    prompts.require(&template(kind), &["instruction"]).map(|()| prompts.digests(&template(kind)))
}

fn template(kind: ItemKind) -> String {
    format!("item-{}.md", kind.name())
}

impl ItemRunner {
    pub fn new(items: &Items, settings: &Settings, prompts: Arc<Prompts>) -> Self {
        let projector = Projector::new(items.store.clone(), settings.items.frames.unwrap_or_default());
        Self { kind: items.kind, prompts, projector }
    }

    /// With no model, the reference agent gives the gold answer. An error means that the whole run must stop.
    pub async fn examine(
        &self,
        run: &Run,
        task: &Task,
        model: Option<ModelAgent>,
        recorder: &mut Recorder,
        on_step: &(dyn Fn(&Step) + Sync),
    ) -> Result<(Episode, Option<Verdict>)> {
        let started = Timestamp::now();
        let ended = |outcome| Episode { started, ..Episode::bare(task.clone(), outcome) };
        let lost = |culprit, message| Ok((ended(Outcome::Error { culprit, message }), None));
        let (Some(exhibit), Some(gold)) = (&task.brief.exhibit, task.gold()) else {
            anyhow::bail!("{} is not an item", task.id)
        };
        let brief = self.brief(task, exhibit, gold)?;
        let prepared = self.projector.show(&exhibit.media).await?.and_then(|shown| {
            let dialect = model.as_ref().map(|_| self.dialect(&run.manifest.settings, &brief, exhibit, &shown));
            Ok((dialect.transpose()?, shown))
        });
        let (dialect, Shown { screen, frames }) = match prepared {
            Ok(prepared) => prepared,
            Err(error) => return lost(ErrorSource::Data, format!("{error:#}")),
        };
        let (observation, began) = (Observation { screenshot: Some(screen), ..Observation::default() }, Instant::now());
        // One date for the whole run, so that an item's prompt does not depend on when its turn came.
        let date = run.manifest.settings.browser.region.date_at(run.manifest.created);
        let view = View { brief: &brief, date, steps: &[], screen: &Screen::from(&observation), searches_left: None };
        let decided = match model.zip(dialect) {
            Some((mut model, dialect)) => {
                model.dialect = dialect;
                model.decide(view).await
            }
            None => Ok(Decision { actions: vec![score::reference(gold)], ..Decision::default() }),
        };
        let Decision { turn, actions, uncharged } = match decided {
            Ok(decision) => decision,
            Err(AgentError::Provider(message)) => return lost(ErrorSource::Provider, message),
            Err(AgentError::Fatal(error)) => return Err(error),
        };
        let [agent_ms, retry_ms] =
            [began.elapsed().saturating_sub(uncharged), uncharged].map(|time| time.as_millis() as u64);
        let (outcome, answer, verdict) = score(gold, &actions, &run.manifest.settings.items);
        let deeds = actions.into_iter().map(|action| ActionRecord {
            result: ActionResult { point: action.point(), ..ActionResult::default() },
            action,
        });
        let timings = Timings { agent_ms, retry_ms, ..Timings::default() };
        let step = Step {
            index: 0,
            started,
            clock_shift_ms: None,
            observation,
            searches_left: None,
            turn,
            actions: deeds.collect(),
            timings,
        };
        frames.iter().for_each(|(frame, original)| recorder.link(frame, original));
        recorder.append(&step)?;
        on_step(&step);
        let mut episode = Episode { answer, served_model: step.turn.served_model(), ..ended(outcome) };
        episode.totals.add(&step);
        Ok((episode, verdict))
    }

    /// With the whole of what is asked as its instruction. Of the key it has only whether there are options.
    fn brief(&self, task: &Task, exhibit: &Exhibit, gold: &Gold) -> Result<Brief> {
        let has_options = matches!(gold, Gold::Choice { .. });
        let values = json!({"instruction": task.brief.instruction, "before": exhibit.before, "options": has_options});
        Ok(Brief { instruction: self.prompts.render(&template(self.kind), values)?, ..Brief::default() })
    }

    /// An item's picture stands for the viewport, so each has a dialect of its own size.
    fn dialect(
        &self,
        settings: &Settings,
        brief: &Brief,
        exhibit: &Exhibit,
        shown: &Shown,
    ) -> Result<Arc<dyn Dialect>> {
        let (mut settings, pictures) = (settings.clone(), shown.for_model());
        settings.browser.viewport = Viewport { width: pictures[0].width, height: pictures[0].height };
        if !self.kind.is_acted() {
            return Ok(Arc::new(Asking::new(&settings, &brief.instruction, &exhibit.before, &pictures)?));
        }
        let dialect = dialect::named(&settings, self.prompts.clone())?;
        // A picture that cannot be resized must cost this item alone. The lens keeps what it makes.
        dialect.mapper().map(|mapper| mapper.show(pictures[0])).transpose()?;
        Ok(dialect)
    }
}
