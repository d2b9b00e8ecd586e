//! The last two gates, in which models answer the question. A solver that is given the pages must be right, and every
//! target model must be wrong in the way that the draft aims at.

use anyhow::Result;
use serde_json::json;

use super::survivors;
use crate::domain::action::Action;
use crate::domain::taxonomy::FailureCode;
use crate::domain::verdict::VerdictSelector;
use crate::eval::report::ScoredEpisode;
use crate::store::trace::{Episode, Outcome, Run};
use crate::text::truncate;
use crate::tools::synth::candidate::{Candidate, Gate, GateResult, GateStatus, finished_episode};
use crate::tools::synth::form::FormDialect;
use crate::tools::synth::{Synth, SynthRole, episode_id, new_task};

/// An episode whose answer the grader has ruled on.
struct GradedEpisode {
    scored: ScoredEpisode,
    is_correct: bool,
}

impl Synth<'_> {
    /// The solver gets the pages that the draft cites, but not the quotes.
    pub(in crate::tools::synth) async fn check_solver(&self, candidates: &mut [Candidate]) -> Result<()> {
        let survivors = survivors(candidates);
        let mut form = answer_form();
        let mut tasks = Vec::new();
        for (draft, candidate) in &survivors {
            let variables = json!({"question": draft.question, "pages": candidate.cited_pages(draft)});
            let prompt = self.prompts.render("synth-solve.md", variables)?;
            let task = form.task(&candidate.id, draft.question.clone(), prompt);
            tasks.push(draft.add_rubric(task, &candidate.pages));
        }
        let Some(run) = self.play(SynthRole::Solver, tasks, Some(form)).await? else { return Ok(()) };
        for (_, candidate) in survivors {
            let result = match graded_episode(&run, &candidate.id)? {
                Ok(graded) => solver_result(&graded),
                Err(undecided) => undecided,
            };
            candidate.record(Gate::Solver, result);
        }
        Ok(())
    }

    /// Asks the targets in turn. A draft that fails for one target is not put to the next.
    pub(in crate::tools::synth) async fn check_targets(&self, candidates: &mut [Candidate]) -> Result<()> {
        for (index, model) in self.output.recipe.targets.iter().enumerate() {
            let survivors = survivors(candidates);
            let mut tasks = Vec::new();
            for (draft, candidate) in &survivors {
                tasks.push(draft.add_rubric(new_task(&candidate.id, draft.question.clone()), &candidate.pages));
            }
            let Some(run) = self.play(SynthRole::Target(index), tasks, None).await? else { break };
            for (draft, candidate) in survivors {
                let GateResult { status, reason } = match graded_episode(&run, &candidate.id)? {
                    Ok(graded) => target_result(&graded, draft.mode),
                    Err(undecided) => undecided,
                };
                candidate.record(Gate::Targets, status.because(format!("{model}: {reason}")));
            }
        }
        Ok(())
    }
}

fn answer_form() -> FormDialect {
    let fields = json!({"explanation": {"type": "string"}, "answer": {"type": "string"}});
    FormDialect::new("answer", fields, |object| {
        let answer = &object["answer"];
        let text = answer.as_str().map_or_else(|| answer.to_string(), str::to_owned);
        Ok(vec![Action::Answer { text, confidence: None }])
    })
}

/// Returns a draft's episode with its grade, or the undecided result of a gate that has no grade to go by.
fn graded_episode(run: &Run, draft_id: &str) -> Result<Result<GradedEpisode, GateResult>> {
    if let Err(undecided) = finished_episode(run, draft_id)? {
        return Ok(Err(undecided));
    }
    let graded = ScoredEpisode::read(run, &episode_id(draft_id))?.and_then(|scored| {
        let is_correct = VerdictSelector::of_episode(&scored.verdicts).verdict(&scored.verdicts)?.success?;
        Some(GradedEpisode { scored, is_correct })
    });
    Ok(graded.ok_or_else(|| GateStatus::Undecided.because("the grader gave no ruling")))
}

fn solver_result(graded: &GradedEpisode) -> GateResult {
    if graded.is_correct {
        return GateStatus::Pass.because("a solver with the pages answered correctly");
    }
    GateStatus::Fail.because(format!("a solver with the pages answered {}", quoted_answer(&graded.scored.episode)))
}

/// The draft passes only if the target failed, and `mode` is among the modes of that failure.
fn target_result(graded: &GradedEpisode, mode: FailureCode) -> GateResult {
    let ScoredEpisode { episode, verdicts, .. } = &graded.scored;
    if graded.is_correct {
        let searches = episode.totals.searching.searches;
        return GateStatus::Fail.because(format!("it found the answer, with {searches} of its searches"));
    }
    if episode.totals.cut_short > 0 {
        let reason = "its reply was cut off at the output limit, which is no sign of a hard question";
        return GateStatus::Fail.because(reason);
    }
    let labelled = VerdictSelector::of_episode(verdicts).failure(verdicts).cloned();
    let Some(failure) = episode.obvious_failure().or(labelled) else {
        return GateStatus::Undecided.because("the labeller gave no ruling");
    };
    let answer = quoted_answer(episode);
    if failure.primary == mode || failure.secondary.contains(&mode) {
        GateStatus::Pass.because(format!("it answered {answer}, and failed by {mode}"))
    } else {
        GateStatus::Fail.because(format!("it answered {answer}, but failed by {} and not by {mode}", failure.primary))
    }
}

fn quoted_answer(episode: &Episode) -> String {
    match (&episode.outcome, &episode.answer) {
        (Outcome::Answered, Some(answer)) => format!("{:?}", truncate(answer, 200)),
        _ => "nothing".to_owned(),
    }
}
