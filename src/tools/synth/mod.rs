//! Has a model write questions, and keeps those that pass four gates. Every model's work is an episode of an ordinary
//! run, so what is done already is known from the traces alone.

mod calculation;
mod draft;
mod form;
mod gates;
mod output;
mod pages;
pub mod seeds;
mod summary;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

pub use form::Form;
pub use output::{Output, Recipe};
pub use summary::Summary;

use crate::domain::task::{Brief, Task};
use crate::domain::taxonomy::modes;
use crate::model::prompt::Prompts;
use crate::store::trace::{EpisodeId, Run};
use crate::text;
use draft::Draft;
use gates::Trial;
use output::Ruled;
use pages::Page;
use seeds::Seed;

pub const ATTEMPTS: usize = 4;
const EXAMPLES_SHOWN: usize = 4;

/// Each has a run of its own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// The proposer, in the browser.
    Reader,
    /// The proposer, with the pages that it has read.
    Writer,
    Searcher,
    Solver,
    Target(usize),
}

/// Plays episodes.
#[async_trait(?Send)]
pub trait Troupe {
    /// Plays those that are not finished or were lost, and has them judged. `form` is the dialect of a role that has no other.
    async fn play(&self, role: Role, tasks: Vec<Task>, form: Option<Form>) -> Result<Run>;
}

pub struct Synth<'a> {
    pub troupe: &'a dyn Troupe,
    pub output: &'a Output,
    pub prompts: Arc<Prompts>,
    /// The user's.
    pub examples: Vec<Task>,
    /// Those of the runs that seeds came from, which a new question must not repeat either.
    pub known: Vec<Task>,
    pub queries: usize,
    /// Room for pages in one request.
    pub page_chars: usize,
    /// Seeds go through all their attempts this many at a time, so that money that runs out has bought whole questions.
    pub batch: usize,
}

/// A seed's next draft.
struct Turn<'a> {
    seed: &'a Seed,
    id: String,
    rejected: Vec<Ruled>,
    /// The questions that its page has given already.
    siblings: Vec<String>,
}

impl Synth<'_> {
    pub async fn write(&self, seeds: &[Seed]) -> Result<()> {
        for batch in seeds.chunks(self.batch) {
            for attempt in 1..=ATTEMPTS {
                let ruled = self.output.rulings()?;
                let turns = Vec::from_iter(batch.iter().filter_map(|seed| Turn::of(seed, attempt, &ruled)));
                if turns.is_empty() {
                    continue;
                }
                let mut trials = self.propose(&turns).await?;
                self.check_evidence(&mut trials, &ruled);
                self.check_searches(&mut trials).await?;
                self.check_solver(&mut trials).await?;
                self.check_targets(&mut trials).await?;
                self.output.store(&trials)?;
            }
        }
        Ok(())
    }

    /// A seed whose page or proposer could not be reached gives none.
    async fn propose(&self, turns: &[Turn<'_>]) -> Result<Vec<Trial>> {
        let reading = |turn: &Turn| {
            let instruction = self.prompts.render("synth-read.md", self.values(turn, &[]))?;
            Ok(task(&turn.id, Brief { instruction, start_url: turn.seed.start_url(), ..Brief::default() }))
        };
        let read = self.troupe.play(Role::Reader, turns.iter().map(reading).collect::<Result<_>>()?, None).await?;
        let (mut form, mut tasks, mut trials) = (Draft::form(), Vec::new(), Vec::new());
        for turn in turns {
            let ids = turn.rejected.iter().map(|earlier| &earlier.id).chain([&turn.id]);
            let pages = pages::read_in(&read, ids, self.page_chars)?;
            let episode = read.episode(&episode_id(&turn.id))?.filter(|episode| !episode.outcome.is_lost());
            let Some(episode) = episode.filter(|_| !pages.is_empty()) else {
                let url = text::readable_address(turn.seed.url.as_str(), 200);
                tracing::warn!("{} has no draft, since its reading was lost or found no page at {url}", turn.id);
                continue;
            };
            let mut values = self.values(turn, &pages);
            values["notes"] = json!(episode.answer.as_deref().map(|notes| text::clip(notes, 2000)));
            let instruction = format!("Write {} from {}", turn.id, text::readable_address(turn.seed.url.as_str(), 300));
            tasks.push(form.task(&turn.id, instruction, self.prompts.render("synth-write.md", values)?));
            trials.push(Trial::new(turn.id.clone(), turn.seed.aims.clone(), pages));
        }
        if !trials.is_empty() {
            let written = self.troupe.play(Role::Writer, tasks, Some(form)).await?;
            trials.iter_mut().try_for_each(|trial| trial.take_draft(&written))?;
        }
        Ok(trials)
    }

    /// For both of the proposer's prompts.
    fn values(&self, Turn { seed, rejected, siblings, .. }: &Turn, pages: &[Page]) -> Value {
        // Seeds see different examples, and each sees the same ones on every attempt.
        let mut examples = Vec::from_iter(&self.examples);
        examples.sort_by_cached_key(|example| text::digest(format!("{} {}", seed.id, example.id)));
        let example = |task: &&Task| json!({"question": task.brief.instruction, "answer": task.rubric.answer});
        let rejection = |Ruled { draft, reason, .. }: &Ruled| {
            let (question, answer) = draft.as_ref().map(|draft| (&draft.question, &draft.answer)).unzip();
            json!({"question": question, "answer": answer, "reason": reason})
        };
        json!({
            "url": text::readable_address(seed.url.as_str(), 500), "is_open": seed.start_url().is_some(), "lesson": seed.lesson,
            "modes": Vec::from_iter(modes().iter().filter(|mode| seed.aims.contains(&mode.code))),
            "examples": Vec::from_iter(examples.iter().take(EXAMPLES_SHOWN).map(example)),
            "rejected": Vec::from_iter(rejected.iter().map(rejection)),
            "siblings": siblings, "pages": pages,
        })
    }
}

impl<'a> Turn<'a> {
    /// Only if every earlier attempt was rejected, and this one is not decided.
    fn of(seed: &'a Seed, attempt: usize, ruled: &[Ruled]) -> Option<Self> {
        let id = |attempt| format!("{}-{attempt}", seed.id);
        let decided = |attempt| ruled.iter().find(|each| each.id == id(attempt) && each.is_accepted.is_some());
        let rejected =
            (1..attempt).map(|earlier| decided(earlier).filter(|each| each.is_accepted == Some(false)).cloned());
        let rejected = rejected.collect::<Option<_>>()?;
        let accepted = ruled.iter().filter(|each| each.is_accepted == Some(true) && seed.has_page_of(&each.id));
        let siblings = accepted.filter_map(|each| Some(each.draft.as_ref()?.question.clone())).collect();
        decided(attempt).is_none().then(|| Self { seed, id: id(attempt), rejected, siblings })
    }
}

impl Role {
    /// Whether a finished episode gave nothing to go on, and so must be played again like a lost one.
    pub fn came_to_nothing(self, run: &Run, id: &String) -> Result<bool> {
        Ok(run.episode(&episode_id(id))?.is_some()
            && match self {
                Self::Reader => pages::read_in(run, [id].into_iter(), usize::MAX)?.is_empty(),
                Self::Searcher => gates::searches(run, id)?.is_none(),
                _ => false,
            })
    }

    /// `targets` has the models' names.
    pub fn folder(self, targets: &[String]) -> PathBuf {
        PathBuf::from(match self {
            Self::Reader => "reading".to_owned(),
            Self::Writer => "drafts".to_owned(),
            Self::Searcher => "searches".to_owned(),
            Self::Solver => "solver".to_owned(),
            Self::Target(index) => {
                let name =
                    targets[index].rsplit('/').next().unwrap_or_default().to_lowercase().replace(['.', ':', ' '], "-");
                crate::store::trace::file_name(&format!("target-{}-{name}", index + 1))
            }
        })
    }
}

fn task(id: &str, brief: Brief) -> Task {
    Task { id: id.to_owned(), brief, ..Task::default() }
}

fn episode_id(id: &str) -> EpisodeId {
    EpisodeId { task: id.to_owned(), repeat: 1 }
}
