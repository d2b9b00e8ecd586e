//! Brings the verdicts that earlier rules gave by matching up to today's, so that one run is scored by one set of rules.

use anyhow::Result;

use crate::agent::dialect;
use crate::domain::action::Action;
use crate::domain::verdict::Verdict;
use crate::eval::judge;
use crate::run::offline;
use crate::store::trace::{Episode, Run};

#[derive(Default)]
pub struct Rescored {
    pub verdicts: usize,
    /// Those whose ruling is now another.
    pub changed: usize,
}

pub fn rescore(run: &Run) -> Result<Rescored> {
    let mut counts = Rescored::default();
    for episode_id in &run.manifest.planned {
        let Some(old) = run.verdicts(episode_id)?.into_iter().find(Verdict::is_by_earlier_rules) else { continue };
        let Some(episode) = run.episode(episode_id)? else { continue };
        if let Some(new) = scored(run, episode)? {
            counts.verdicts += 1;
            counts.changed += usize::from(new.success != old.success);
            run.add_verdict(episode_id, &new)?;
        }
    }
    Ok(counts)
}

fn scored(run: &Run, mut episode: Episode) -> Result<Option<Verdict>> {
    if let Some(gold) = episode.task.gold() {
        let deeds = run.steps(&episode.id())?.into_iter().flat_map(|step| step.actions);
        let actions = Vec::from_iter(deeds.map(|deed| deed.action));
        return Ok(offline::score(gold, &actions, &run.manifest.settings.items).2);
    }
    // The words after an answer may take it back.
    let read_again =
        episode.response.as_deref().map(|response| dialect::read_conclusion(response, episode.totals.cut_short > 0));
    if let Some([Action::Answer { text, .. }]) = read_again.and_then(|read| read.actions.ok()).as_deref() {
        episode.answer = Some(text.clone());
    }
    Ok(judge::by_matching(&episode))
}
