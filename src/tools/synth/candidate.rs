//! Keeps the results of a draft as it goes through the gates. It does not know how a gate decides.

use anyhow::Result;
use strum::VariantArray;

use super::draft::Draft;
use super::episode_id;
use super::pages::EvidencePage;
use crate::domain::taxonomy::FailureCode;
use crate::domain::verdict::{Finding, Verdict};
use crate::store::trace::{Episode, Run};

/// A test that a draft must pass. The gates are listed in the order in which a draft meets them.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Gate {
    Evidence,
    Search,
    Solver,
    Targets,
}

/// What a gate decided. It is about a draft, and is not the ruling on any episode.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum GateStatus {
    Pass,
    Fail,
    /// A provider or a judge gave no result, which says nothing about the draft.
    Undecided,
}

impl GateStatus {
    pub fn because(self, reason: impl Into<String>) -> GateResult {
        GateResult { status: self, reason: reason.into() }
    }

    fn is_status_of(self, finding: &Finding) -> bool {
        finding.ruling == self.to_string()
    }
}

pub struct GateResult {
    pub status: GateStatus,
    /// The proposer reads this if the draft is rejected.
    pub reason: String,
}

/// An attempt that is on its way through the gates.
pub struct Candidate {
    pub id: String,
    /// The failure modes that the draft may aim at.
    pub target_modes: Vec<FailureCode>,
    /// The pages that the proposer read.
    pub pages: Vec<EvidencePage>,
    /// It is `None` until the proposer has written a readable draft.
    pub draft: Option<Draft>,
    /// The gates' results so far, as the draft's verdict will store them.
    pub findings: Vec<Finding>,
}

impl Candidate {
    pub fn new(id: String, target_modes: Vec<FailureCode>, pages: Vec<EvidencePage>) -> Self {
        Self { id, target_modes, pages, draft: None, findings: Vec::new() }
    }

    /// Reads the draft from the writer's run. If there is none, the first gate records why.
    pub fn take_draft(&mut self, writing_run: &Run) -> Result<()> {
        match finished_episode(writing_run, &self.id)? {
            Ok(episode) => self.draft = Draft::from_answer(episode.answer.as_deref()),
            Err(undecided) => self.record(Gate::Evidence, undecided),
        }
        if self.draft.is_none() && self.findings.is_empty() {
            let last_step = writing_run.steps(&episode_id(&self.id))?.pop();
            let problem = last_step.and_then(|step| step.turn.unreadable).unwrap_or_default();
            self.record(Gate::Evidence, GateStatus::Fail.because(format!("no reply was a draft: {problem}")));
        }
        Ok(())
    }

    /// Returns the draft if it has passed every gate so far.
    pub fn surviving_draft(&self) -> Option<&Draft> {
        let has_passed_all = self.findings.iter().all(|finding| GateStatus::Pass.is_status_of(finding));
        self.draft.as_ref().filter(|_| has_passed_all)
    }

    pub fn record(&mut self, gate: Gate, GateResult { status, reason }: GateResult) {
        self.findings.push(Finding { subject: gate.to_string(), step: None, ruling: status.to_string(), reason });
    }

    /// Whether the draft is accepted, or `None` if that is undecided. Call it after the last gate.
    pub fn accepted(&self) -> Option<bool> {
        let last = self.findings.last()?;
        if GateStatus::Undecided.is_status_of(last) { None } else { Some(GateStatus::Pass.is_status_of(last)) }
    }

    /// Returns the pages that the draft quotes.
    pub fn cited_pages(&self, draft: &Draft) -> Vec<&EvidencePage> {
        self.pages.iter().filter(|page| draft.cites(page)).collect()
    }
}

/// A draft that has been through the gates, as the writer's run stores it.
#[derive(Clone)]
pub struct DraftRecord {
    /// The seed's id and the attempt's number: `SEED-NUMBER`.
    pub id: String,
    pub draft: Option<Draft>,
    /// It is `None` if the draft is undecided.
    pub accepted: Option<bool>,
    pub gates_passed: usize,
    /// The reason given by the last gate that the draft reached.
    pub reason: String,
}

impl DraftRecord {
    /// Reads the record from a writer's episode and the verdict that the gates gave it.
    pub fn new(episode: Episode, verdict: &Verdict) -> Self {
        // The last gate has one finding for each target.
        let has_passed = |gate: &&Gate| {
            let mut findings = verdict.findings.iter().filter(|finding| finding.subject == gate.to_string()).peekable();
            findings.peek().is_some() && findings.all(|finding| GateStatus::Pass.is_status_of(finding))
        };
        Self {
            id: episode.task.id,
            draft: Draft::from_answer(episode.answer.as_deref()),
            accepted: verdict.success,
            gates_passed: Gate::VARIANTS.iter().take_while(has_passed).count(),
            reason: verdict.reasons.concat(),
        }
    }

    pub fn is_accepted(&self) -> bool {
        self.accepted == Some(true)
    }

    pub fn is_rejected(&self) -> bool {
        self.accepted == Some(false)
    }

    pub fn is_decided(&self) -> bool {
        self.accepted.is_some()
    }
}

/// Returns a draft's episode in this run, or the undecided result of a gate whose episode is lost or missing.
pub fn finished_episode(run: &Run, draft_id: &str) -> Result<Result<Episode, GateResult>> {
    Ok(match run.episode(&episode_id(draft_id))? {
        Some(episode) if !episode.outcome.is_lost() => Ok(episode),
        lost => {
            let detail = lost.as_ref().and_then(|episode| episode.outcome.detail()).unwrap_or_default();
            Err(GateStatus::Undecided.because(format!("it was lost: {detail}")))
        }
    })
}
