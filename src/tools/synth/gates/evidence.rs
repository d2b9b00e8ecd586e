//! The first gate: a draft must be new, and its pages must support it. This gate asks no model.

use super::survivors;
use crate::text::truncate;
use crate::tools::synth::Synth;
use crate::tools::synth::candidate::{Candidate, DraftRecord, Gate, GateStatus};
use crate::tools::synth::draft::Draft;

/// A question that a new draft must not repeat.
struct ExistingQuestion {
    question: String,
    answer: String,
}

impl From<Draft> for ExistingQuestion {
    fn from(draft: Draft) -> Self {
        Self { question: draft.question, answer: draft.answer }
    }
}

impl Synth<'_> {
    pub(in crate::tools::synth) fn check_evidence(&self, candidates: &mut [Candidate], records: &[DraftRecord]) {
        let mut existing = self.existing_questions(records);
        for (draft, candidate) in survivors(candidates) {
            let duplicate = existing.iter().find(|other| draft.is_near_duplicate_of(&other.question, &other.answer));
            let result = if let Some(duplicate) = duplicate {
                let question = truncate(&duplicate.question, 200);
                GateStatus::Fail.because(format!("it is nearly the same as the question {question:?}"))
            } else if has_failed_a_later_gate(&draft, records) {
                GateStatus::Fail.because("this very question has been rejected already")
            } else {
                match draft.check(&candidate.target_modes, &candidate.pages) {
                    Ok(reason) => GateStatus::Pass.because(reason),
                    Err(problem) => GateStatus::Fail.because(problem),
                }
            };
            if result.status == GateStatus::Pass {
                existing.push(draft.into());
            }
            candidate.record(Gate::Evidence, result);
        }
    }

    fn existing_questions(&self, records: &[DraftRecord]) -> Vec<ExistingQuestion> {
        let given = self.examples.iter().chain(&self.known).map(|task| ExistingQuestion {
            question: task.brief.instruction.clone(),
            answer: task.rubric.answer.clone().unwrap_or_default(),
        });
        let accepted = records.iter().filter(|record| record.is_accepted()).filter_map(|record| record.draft.clone());
        given.chain(accepted.map(ExistingQuestion::from)).collect()
    }
}

/// The later gates depend on chance, so a question that failed one of them must not get a second try.
fn has_failed_a_later_gate(draft: &Draft, records: &[DraftRecord]) -> bool {
    records
        .iter()
        .filter(|record| record.is_rejected() && record.gates_passed > 0)
        .filter_map(|record| record.draft.as_ref())
        .any(|other| other.question == draft.question && other.answer == draft.answer)
}
