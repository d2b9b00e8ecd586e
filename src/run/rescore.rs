//! Scores again the verdicts that an earlier version gave by matching, so that one run has one set of rules.

use anyhow::Result;

use super::offline;
use crate::agent::dialect;
use crate::domain::action::Action;
use crate::domain::verdict::Verdict;
use crate::eval::judge;
use crate::store::trace::{Episode, Run};

#[derive(Default)]
pub struct Rescored {
    pub verdicts: usize,
    /// How many of those now have another ruling.
    pub changed: usize,
}

pub fn rescore(run: &Run) -> Result<Rescored> {
    let mut counts = Rescored::default();
    for id in &run.manifest.planned {
        let Some(old) = run.verdicts(id)?.into_iter().find(Verdict::is_by_earlier_rules) else { continue };
        let Some(episode) = run.episode(id)? else { continue };
        if let Some(new) = score(run, episode)? {
            counts.verdicts += 1;
            counts.changed += usize::from(new.success != old.success);
            run.add_verdict(id, &new)?;
        }
    }
    Ok(counts)
}

fn score(run: &Run, mut episode: Episode) -> Result<Option<Verdict>> {
    if let Some(gold) = episode.task.gold() {
        let records = run.steps(&episode.id())?.into_iter().flat_map(|step| step.actions);
        let actions: Vec<Action> = records.map(|record| record.action).collect();
        let (_, _, verdict) = offline::score_reply(gold, &actions, &run.manifest.settings.items);
        return Ok(verdict);
    }
    // The whole reply is read again, since the words after an answer may take it back.
    if let Some(response) = &episode.response
        && let Ok(actions) = dialect::read_conclusion(response, episode.totals.cut_short > 0).actions
        && let [Action::Answer { text, .. }] = actions.as_slice()
    {
        episode.answer = Some(text.clone());
    }
    Ok(judge::verdict_by_matching(&episode))
}
