//! Has a model write questions, and keeps those that pass four gates. Every model's work is an episode of an ordinary
//! run, so the traces alone say what has been done already.

mod attempt;
mod calculation;
mod candidate;
mod draft;
mod form;
mod gates;
mod output;
mod pages;
mod roles;
mod seeds;
mod spec;
mod summary;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

pub use spec::SynthSpec;
pub use summary::SynthSummary;

use crate::domain::task::{Brief, Task};
use crate::domain::taxonomy::modes;
use crate::files::write_in_folder;
use crate::model::prompt::Prompts;
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::run::spec::defaults;
use crate::run::wiring::folders::safe_name;
use crate::run::workload::open_named_suite;
use crate::store::trace::{EpisodeId, Run};
use crate::text;
use attempt::{DraftAttempt, MAX_ATTEMPTS};
use candidate::{Candidate, DraftRecord};
use draft::Draft;
use output::OutputFolder;
use pages::EvidencePage;
use roles::RoleRunner;
use seeds::Seed;

const MAX_EXAMPLES_SHOWN: usize = 4;

/// A job that a model does in writing or testing a question. Each role has a run of its own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SynthRole {
    /// The proposer reads pages in the browser.
    Reader,
    /// The proposer writes a draft from the pages that it has read.
    Writer,
    /// The solver's model writes ordinary search queries for a draft.
    Searcher,
    /// The solver answers a draft from the pages that it cites.
    Solver,
    /// The target model with this index answers a draft with search only.
    Target(usize),
}

/// What [`write_questions`] did.
pub struct SynthResult {
    pub folder: PathBuf,
    pub summary: SynthSummary,
    /// The error that stopped the work early. The questions and the summary so far are written all the same.
    pub stopped_by: Option<anyhow::Error>,
}

/// Writes questions into the spec's folder. Calling it again resumes.
pub async fn write_questions(mut spec: SynthSpec, host: &Host) -> Result<SynthResult> {
    spec.validate().map_err(bad_input)?;
    let (mut pages, known) = seeds::gather(&spec.seeds, &spec.aims).map_err(bad_input)?;
    pages.truncate(spec.max_seeds.unwrap_or(usize::MAX));
    let seeds: Vec<Seed> =
        (1..=spec.per_seed).flat_map(|nth| pages.iter().map(move |seed| seed.for_nth_question(nth))).collect();
    let examples = match &spec.examples {
        Some(name) => open_named_suite(name, host).await?.tasks,
        None => Vec::new(),
    };
    if !examples.iter().all(Task::is_question) {
        return Err(bad_input(anyhow!("--examples takes questions, each with a problem and an answer")));
    }
    spec.fill_defaults(&seeds).map_err(bad_input)?;
    let SynthSpec { queries, page_chars, .. } = spec;
    let batch = spec.reading.execution.jobs.unwrap_or(defaults::JOBS).saturating_mul(4);
    let roles = RoleRunner::open(spec, &examples, host).await.map_err(bad_input)?;
    roles.require_reachable().await?;

    let output = &roles.output;
    let synth =
        Synth { roles: &roles, output, prompts: roles.prompts.clone(), examples, known, queries, page_chars, batch };
    // A page's further questions come after its first, so that they can differ from it.
    let rounds = stream::iter(seeds.chunks(pages.len())).map(Ok);
    let stopped_by = rounds.try_for_each(|round| synth.write(round)).await.err();
    match write_results(output, &seeds) {
        Ok(summary) => Ok(SynthResult { folder: output.folder.clone(), summary, stopped_by }),
        Err(error) => Err(stopped_by.unwrap_or(error)),
    }
}

fn write_results(output: &OutputFolder, seeds: &[Seed]) -> Result<SynthSummary> {
    output.write_questions()?;
    let summary = SynthSummary::of(output, seeds)?;
    write_in_folder(&output.folder, "summary.json", serde_json::to_string_pretty(&summary)?.as_bytes())?;
    Ok(summary)
}

/// Writes questions from seeds into one output folder.
struct Synth<'a> {
    roles: &'a RoleRunner,
    output: &'a OutputFolder,
    prompts: Arc<Prompts>,
    /// The user's example questions. A new question follows their style and must not repeat them.
    examples: Vec<Task>,
    /// The questions of the runs that seeds came from. A new question must not repeat these either.
    known: Vec<Task>,
    /// How many searches the search gate makes for a draft.
    queries: usize,
    /// How many characters of page text one request may hold.
    page_chars: usize,
    /// Seeds go through all their attempts in batches of this size. If the money runs out, it has then bought
    /// finished questions and not only first attempts.
    batch: usize,
}

impl Synth<'_> {
    /// Makes attempts for each seed until one is accepted, one is undecided, or none is left.
    pub async fn write(&self, seeds: &[Seed]) -> Result<()> {
        for batch in seeds.chunks(self.batch) {
            for number in 1..=MAX_ATTEMPTS {
                let records = self.output.records()?;
                let attempts: Vec<_> =
                    batch.iter().filter_map(|seed| DraftAttempt::if_due(seed, number, &records)).collect();
                if attempts.is_empty() {
                    continue;
                }
                let mut candidates = self.propose(&attempts).await?;
                self.check_evidence(&mut candidates, &records);
                self.check_searches(&mut candidates).await?;
                self.check_solver(&mut candidates).await?;
                self.check_targets(&mut candidates).await?;
                self.output.store(&candidates)?;
            }
        }
        Ok(())
    }

    /// Has the proposer read pages and then write a draft for each attempt. An attempt gives no candidate if its page
    /// or the proposer could not be reached.
    async fn propose(&self, attempts: &[DraftAttempt<'_>]) -> Result<Vec<Candidate>> {
        let reading_tasks = attempts.iter().map(|attempt| self.reading_task(attempt)).collect::<Result<_>>()?;
        let reading_run = self.roles.play(SynthRole::Reader, reading_tasks, None).await?;

        let mut form = Draft::form();
        let mut tasks = Vec::new();
        let mut candidates = Vec::new();
        for attempt in attempts {
            let DraftAttempt { id, seed, .. } = attempt;
            let ids_so_far = attempt.rejected.iter().map(|earlier| &earlier.id).chain([id]);
            let pages = pages::read_in(&reading_run, ids_so_far, self.page_chars)?;
            let reading = reading_run.episode(&episode_id(id))?.filter(|episode| !episode.outcome.is_lost());
            let Some(reading) = reading.filter(|_| !pages.is_empty()) else {
                let url = text::readable_address(seed.url.as_str(), 200);
                tracing::warn!("{id} has no draft, because its reading episode was lost or found no page at {url}");
                continue;
            };
            let mut variables = self.prompt_variables(attempt, &pages);
            variables["notes"] = json!(reading.answer.as_deref().map(|notes| text::truncate(notes, 2000)));
            let instruction = format!("Write {id} from {}", text::readable_address(seed.url.as_str(), 300));
            tasks.push(form.task(id, instruction, self.prompts.render("synth-write.md", variables)?));
            candidates.push(Candidate::new(id.clone(), seed.target_modes.clone(), pages));
        }
        if !candidates.is_empty() {
            let writing_run = self.roles.play(SynthRole::Writer, tasks, Some(form)).await?;
            for candidate in &mut candidates {
                candidate.take_draft(&writing_run)?;
            }
        }
        Ok(candidates)
    }

    fn reading_task(&self, attempt: &DraftAttempt) -> Result<Task> {
        let instruction = self.prompts.render("synth-read.md", self.prompt_variables(attempt, &[]))?;
        let mut task = new_task(&attempt.id, instruction);
        task.brief.start_url = attempt.seed.start_url();
        Ok(task)
    }

    /// Returns the template variables that both of the proposer's prompts use.
    fn prompt_variables(&self, attempt: &DraftAttempt, pages: &[EvidencePage]) -> Value {
        let seed = attempt.seed;
        // Different seeds see different examples, and each seed sees the same ones on every attempt.
        let mut shuffled: Vec<_> = self.examples.iter().collect();
        shuffled.sort_by_cached_key(|example| text::digest(format!("{} {}", seed.id, example.id)));
        let examples: Vec<_> = shuffled
            .iter()
            .take(MAX_EXAMPLES_SHOWN)
            .map(|task| json!({"question": task.brief.instruction, "answer": task.rubric.answer}))
            .collect();
        let rejection = |DraftRecord { draft, reason, .. }: &DraftRecord| {
            let question = draft.as_ref().map(|draft| &draft.question);
            let answer = draft.as_ref().map(|draft| &draft.answer);
            json!({"question": question, "answer": answer, "reason": reason})
        };
        let rejected: Vec<_> = attempt.rejected.iter().map(rejection).collect();
        let target_modes: Vec<_> = modes().iter().filter(|mode| seed.target_modes.contains(&mode.code)).collect();
        json!({
            "url": text::readable_address(seed.url.as_str(), 500),
            "is_open": seed.start_url().is_some(),
            "lesson": seed.source_failure,
            "modes": target_modes,
            "examples": examples,
            "rejected": rejected,
            "siblings": attempt.questions_from_page,
            "pages": pages,
        })
    }
}

impl SynthRole {
    /// Whether an episode finished without a usable result. Such an episode is played again, like a lost one.
    pub fn has_no_usable_result(self, run: &Run, id: &String) -> Result<bool> {
        if run.episode(&episode_id(id))?.is_none() {
            return Ok(false);
        }
        Ok(match self {
            Self::Reader => pages::read_in(run, [id].into_iter(), usize::MAX)?.is_empty(),
            Self::Searcher => gates::usable_searches(run, id)?.is_none(),
            Self::Writer | Self::Solver | Self::Target(_) => false,
        })
    }

    /// Returns the name of the folder that holds this role's run. `targets` has the names of the target models.
    pub fn folder(self, targets: &[String]) -> PathBuf {
        match self {
            Self::Reader => "reading".into(),
            Self::Writer => "drafts".into(),
            Self::Searcher => "searches".into(),
            Self::Solver => "solver".into(),
            Self::Target(index) => {
                let model = targets[index].rsplit('/').next().unwrap_or_default();
                safe_name(&format!("target-{}-{model}", index + 1)).into()
            }
        }
    }
}

fn new_task(id: &str, instruction: String) -> Task {
    Task { id: id.to_owned(), brief: Brief { instruction, ..Brief::default() }, ..Task::default() }
}

/// Every role's run has one episode for a draft, under the draft's id.
fn episode_id(draft_id: &str) -> EpisodeId {
    EpisodeId { task: draft_id.to_owned(), repeat: 1 }
}
