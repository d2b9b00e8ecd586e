//! Scores again the verdicts that an earlier version gave by matching, so that one run has one set of rules.
//! It also makes again the damaged verdicts that need no model.

use anyhow::Result;

use super::offline;
use crate::agent::dialect;
use crate::domain::action::Action;
use crate::domain::verdict::{MATCH, Verdict};
use crate::eval::judge;
use crate::store::trace::{Episode, Run};

#[derive(Default)]
pub struct Rescored {
    pub verdicts: usize,
    /// How many of those now have another ruling.
    pub changed: usize,
    /// The damaged verdicts that were made again. They are not in `verdicts`.
    pub repaired: usize,
}

pub fn rescore(run: &Run) -> Result<Rescored> {
    let mut counts = Rescored::default();
    for id in &run.manifest.planned {
        let is_outdated = |old: &Verdict| old.is_by_earlier_rules() || (old.damaged && old.judge.method().is_none());
        let Some(old) = run.verdicts(id)?.into_iter().find(is_outdated) else { continue };
        let Some(episode) = run.episode(id)? else { continue };
        let new =
            if old.judge == MATCH { run.skip_damaged(score(run, episode))?.flatten() } else { restore(&old, episode) };
        let Some(new) = new else { continue };
        if old.damaged {
            counts.repaired += 1;
        } else {
            counts.verdicts += 1;
            counts.changed += usize::from(new.success != old.success);
        }
        run.add_verdict(id, &new)?;
    }
    Ok(counts)
}

/// A check cannot be applied again once its browser is closed, so its ruling is taken from the episode's inventory.
fn restore(damaged: &Verdict, Episode { inventory, .. }: Episode) -> Option<Verdict> {
    let judge = inventory.judge.filter(|judge| damaged.judge == judge.as_str())?;
    let reason = "its ruling was restored from episode.json, and its reasons were lost".to_owned();
    Some(Verdict {
        judge: judge.as_str().into(),
        success: inventory.success,
        reasons: vec![reason],
        ..Verdict::default()
    })
}

/// Scores the episode by the current rules for matching. Returns `None` if they do not apply to it.
pub fn score(run: &Run, mut episode: Episode) -> Result<Option<Verdict>> {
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
