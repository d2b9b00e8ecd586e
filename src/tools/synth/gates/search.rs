//! The second gate: ordinary searches must not show the answer. The model that writes the queries does not know it.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::json;

use super::survivors;
use crate::domain::action::Action;
use crate::domain::observation::SearchResult;
use crate::store::trace::{ActionRecord, Run};
use crate::text::{fold, truncate};
use crate::tools::synth::candidate::{Candidate, Gate, GateResult, GateStatus, finished_episode};
use crate::tools::synth::draft::reveals;
use crate::tools::synth::form::FormDialect;
use crate::tools::synth::{Synth, SynthRole, episode_id};

/// A query and what it found.
pub struct CompletedSearch {
    query: String,
    results: Vec<SearchResult>,
}

impl Synth<'_> {
    pub(in crate::tools::synth) async fn check_searches(&self, candidates: &mut [Candidate]) -> Result<()> {
        let survivors = survivors(candidates);
        let mut form = queries_form(self.queries);
        let mut tasks = Vec::new();
        for (draft, candidate) in &survivors {
            let variables = json!({"question": draft.question, "count": self.queries});
            let prompt = self.prompts.render("synth-queries.md", variables)?;
            tasks.push(form.task(&candidate.id, draft.question.clone(), prompt));
        }
        let Some(run) = self.play(SynthRole::Searcher, tasks, Some(form)).await? else { return Ok(()) };
        for (draft, candidate) in survivors {
            let result = match finished_episode(&run, &candidate.id)? {
                Ok(_) => look_for_answer(&run, &candidate.id, &draft.answer)?,
                Err(undecided) => undecided,
            };
            candidate.record(Gate::Search, result);
        }
        Ok(())
    }
}

/// Returns a form that asks for `count` different queries, searches for each, and then ends the episode.
fn queries_form(count: usize) -> FormDialect {
    #[derive(Deserialize)]
    struct Queries {
        queries: Vec<String>,
    }
    let fields = json!({"queries": {"type": "array", "items": {"type": "string"}, "maxItems": count}});
    FormDialect::new("queries", fields, move |object| {
        let Queries { mut queries } = serde_json::from_value(object)?;
        // The empty query counts as seen, so that it is dropped too.
        let mut seen = HashSet::from([String::new()]);
        queries.retain(|query| seen.insert(fold(query)));
        ensure!(queries.len() >= count, "it needs {count} different queries");
        let searches = queries.into_iter().take(count).map(|query| Action::Search { query });
        Ok(searches.chain([Action::Answer { text: String::new(), confidence: None }]).collect())
    })
}

/// Returns the searches that were made for a draft. Returns `None` if one of them failed or if none found anything,
/// because such searches say nothing about the draft.
pub fn usable_searches(run: &Run, draft_id: &str) -> Result<Option<Vec<CompletedSearch>>> {
    let mut searches = Vec::new();
    for ActionRecord { action, result } in run.steps(&episode_id(draft_id))?.into_iter().flat_map(|step| step.actions) {
        let Action::Search { query } = action else { continue };
        let Some(search) = result.search.filter(|_| result.error.is_none()) else { return Ok(None) };
        let results = search.results.iter().map(SearchResult::without_markup).collect();
        searches.push(CompletedSearch { query, results });
    }
    let has_results = searches.iter().any(|search| !search.results.is_empty());
    Ok(has_results.then_some(searches))
}

fn look_for_answer(run: &Run, draft_id: &str, answer: &str) -> Result<GateResult> {
    let Some(searches) = usable_searches(run, draft_id)? else {
        return Ok(GateStatus::Undecided.because("the searches failed, or found nothing"));
    };
    let shows_answer = |result: &&SearchResult| reveals(&format!("{} | {}", result.title, result.snippet), answer, 2);
    for search in &searches {
        if let Some(result) = search.results.iter().find(shows_answer) {
            let query = truncate(&search.query, 200);
            let url = truncate(&result.url, 200);
            let reason = format!("a search for {query:?} shows the answer, in the snippet of {url}");
            return Ok(GateStatus::Fail.because(reason));
        }
    }
    Ok(GateStatus::Pass.because(format!("searches that do not show the answer: {}", searches.len())))
}
