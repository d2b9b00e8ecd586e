//! Shows a worker that joins a run which providers and sites have worked for the other workers. If one of those fails
//! for this worker, it then waits, and does not stop the run as it would for a wrong address.

use anyhow::Result;

use super::order::Order;
use super::store::Store;
use crate::run::job::{Driver, RunContext};
use crate::run::pool::Assignment;
use crate::store::trace::{Episode, SPENDING_FILE, has_answered};

/// Only this many finished episodes are read, so that joining a large run stays quick.
const MAX_EPISODES: usize = 32;

/// `assignments` has one for each of the order's items.
pub async fn learn_from_finished(
    order: &Order,
    store: &Store,
    items: &[usize],
    assignments: &[Assignment],
) -> Result<()> {
    for item in items.iter().take(MAX_EPISODES) {
        if let Some(Assignment { context, .. }) = assignments.get(*item)
            && let Some((upload, episode)) = order.final_episode(store, *item).await?
        {
            let ledger = store.get(&format!("{upload}/{SPENDING_FILE}")).await?.unwrap_or_default();
            confirm_providers(context, &episode, &ledger);
            context.note_reached_site(&episode);
        }
    }
    Ok(())
}

fn confirm_providers(context: &RunContext, episode: &Episode, ledger: &[u8]) {
    if let Driver::Model(agent) = &context.driver
        && has_answered(ledger, None)
    {
        agent.model.confirm_address();
    }
    for judge in context.judges.iter().filter(|judge| has_answered(ledger, Some(&judge.id.name))) {
        judge.model.confirm_address();
    }
    let usage = episode.totals.searching;
    if let Some(searcher) = &context.searcher
        && usage.searches > usage.browser_searches + usage.reused_searches + usage.failed_searches
    {
        searcher.confirm_address();
    }
}
