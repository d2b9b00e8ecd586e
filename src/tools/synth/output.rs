//! The folder that questions are written to, with its runs, its evidence and its task file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::draft::Draft;
use super::gates::{self, Gate, PASS, Trial};
use super::{Role, episode_id};
use crate::domain::task::{Brief, Origin, Task};
use crate::domain::verdict::{CHECK, Verdict};
use crate::files::Lock;
use crate::net::hub::keep;
use crate::store::trace::{Run, Spending, is_hidden, require_no_run_file};

const RECIPE: &str = "synth.json";
pub const QUESTIONS: &str = "questions.jsonl";

pub struct Output {
    pub folder: PathBuf,
    pub recipe: Recipe,
    _lock: Lock,
}

/// What the gates mean, beyond the settings that each run keeps.
#[derive(Serialize, Deserialize)]
pub struct Recipe {
    pub model: String,
    pub solver: String,
    #[serde(rename = "target")]
    pub targets: Vec<String>,
    pub judge: String,
    pub judge_url: Option<String>,
    /// The fingerprints of its two methods, apart from its address.
    pub judge_setup: Vec<String>,
    pub queries: usize,
    pub page_chars: usize,
    /// Their SHA-256.
    pub examples: Option<String>,
}

/// A draft that has met its gates.
#[derive(Clone)]
pub struct Ruled {
    /// The seed's, and the attempt's number.
    pub id: String,
    pub draft: Option<Draft>,
    /// Absent if it is undecided.
    pub is_accepted: Option<bool>,
    /// How many gates.
    pub passed: usize,
    /// At the last that it met.
    pub reason: String,
}

impl Output {
    pub fn open(folder: &Path, recipe: Recipe, endpoint_moved: bool) -> Result<Self> {
        let (shown, path) = (folder.display(), folder.join(RECIPE));
        let cannot_write = || format!("cannot write to {shown}; choose another folder with --out");
        let is_free = fs::read_dir(folder).into_iter().flatten().flatten().all(|entry| is_hidden(&entry.path()));
        let is_ours = fs::read(&path).is_ok_and(|stored| {
            serde_json::from_slice::<Value>(&stored)
                .is_ok_and(|recipe| recipe["solver"].is_string() && recipe["page_chars"].is_u64())
        });
        ensure!(is_free || is_ours, "{shown} holds other files; choose a new folder with --out");
        require_no_run_file(folder)?;
        let Some(lock) = Lock::try_take(&folder.join(".lock")).with_context(cannot_write)? else {
            bail!("another gilnun is writing to {shown}; wait for it to end, or choose another folder with --out");
        };
        let output = Self { folder: folder.to_owned(), recipe, _lock: lock };
        output.require_unedited_questions()?;
        if Run::with_results(&output.run_folder(Role::Writer)).is_some() {
            let (old, new) = (
                serde_json::from_slice::<Value>(&fs::read(&path)?)
                    .with_context(|| format!("{} is damaged", path.display()))?,
                json!(output.recipe),
            );
            let differs = |(name, was): &(&String, &Value)| {
                new.get(name).is_some_and(|now| now != *was) && !(endpoint_moved && name.ends_with("_url"))
            };
            if let Some((name, was)) = old.as_object().into_iter().flatten().find(differs) {
                bail!(
                    "cannot resume in {shown}: its {} was {was}. Give the earlier flags, or a new folder with --out",
                    name.replace('_', "-")
                );
            }
        }
        keep(folder, RECIPE, &serde_json::to_vec_pretty(&output.recipe)?).with_context(cannot_write)?;
        Ok(output)
    }

    /// The file of questions is written anew from the evidence, which would undo a person's edits.
    fn require_unedited_questions(&self) -> Result<()> {
        let path = self.folder.join(QUESTIONS);
        let is_as_written = |line: &str| {
            let question: Value = serde_json::from_str(line).unwrap_or_default();
            self.question(question["id"].as_str().unwrap_or_default()).is_ok_and(|written| written == question)
        };
        ensure!(
            String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).lines().all(is_as_written),
            "{} has been edited, and resuming would write it anew; move your copy elsewhere",
            path.display()
        );
        Ok(())
    }

    /// An accepted draft's, as a task.
    fn question(&self, id: &str) -> Result<Value> {
        let path = self.folder.join(format!("evidence/{id}.json"));
        let read = || anyhow::Ok(serde_json::from_slice::<Value>(&fs::read(&path)?)?["question"].take());
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn run_folder(&self, role: Role) -> PathBuf {
        self.folder.join(role.folder(&self.recipe.targets))
    }

    pub fn roles(&self) -> impl Iterator<Item = Role> {
        [Role::Reader, Role::Writer, Role::Searcher, Role::Solver]
            .into_iter()
            .chain((0..self.recipe.targets.len()).map(Role::Target))
    }

    pub fn spending(&self) -> Result<Spending> {
        Ok(Spending::of(&self.spending_lines()?))
    }

    /// The ledgers of all its runs.
    pub fn spending_lines(&self) -> Result<Vec<u8>> {
        let ledgers =
            self.roles().filter_map(|role| Run::open(&self.run_folder(role)).ok()).map(|run| run.spending_lines());
        Ok(ledgers.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Of every draft in the folder, whichever command made it.
    pub(super) fn rulings(&self) -> Result<Vec<Ruled>> {
        let Some(run) = Run::with_results(&self.run_folder(Role::Writer)) else { return Ok(Vec::new()) };
        let mut ruled = Vec::new();
        for episode in run.episodes(&[])? {
            let Some(verdict) = run.verdicts(&episode.id())?.into_iter().find(|verdict| verdict.judge == CHECK) else {
                continue;
            };
            let has_passed = |gate: &&Gate| {
                let mut own = verdict.findings.iter().filter(|finding| finding.subject == gate.name()).peekable();
                own.peek().is_some() && own.all(|finding| finding.ruling == PASS)
            };
            let (draft, passed) = (
                episode.answer.and_then(|answer| serde_json::from_str(&answer).ok()),
                Gate::ALL.iter().take_while(has_passed).count(),
            );
            ruled.push(Ruled {
                id: episode.task.id,
                draft,
                is_accepted: verdict.success,
                passed,
                reason: verdict.reasons.concat(),
            });
        }
        Ok(ruled)
    }

    /// The gates' results become each draft's verdict. An accepted one's evidence is on disk before that.
    pub(super) fn store(&self, trials: &[Trial]) -> Result<()> {
        for trial in trials {
            let (success, findings) = (trial.is_accepted(), trial.findings.clone());
            if let Some(draft) = trial.draft.as_ref().filter(|_| success == Some(true)) {
                let pages = Vec::from_iter(trial.pages.iter().filter(|page| draft.cites(page)));
                let evidence = json!({"question": self.task(trial, draft), "pages": pages});
                keep(
                    &self.folder.join("evidence"),
                    &format!("{}.json", trial.id),
                    &serde_json::to_vec_pretty(&evidence)?,
                )?;
            }
            let reasons = Vec::from_iter(findings.last().map(|finding| finding.reason.clone()));
            let told = success.map_or("undecided", |is_accepted| if is_accepted { "accepted" } else { "rejected" });
            tracing::info!("{} is {told}: {}", trial.id, crate::text::printable(&reasons.concat(), 300));
            let verdict = Verdict { judge: CHECK.into(), success, reasons, findings, ..Verdict::default() };
            Run::open(&self.run_folder(Role::Writer))?.add_verdict(&episode_id(&trial.id), &verdict)?;
        }
        self.write_questions()
    }

    pub fn write_questions(&self) -> Result<()> {
        let mut lines = String::new();
        for Ruled { id, .. } in self.rulings()?.iter().filter(|each| each.is_accepted == Some(true)) {
            lines += &format!("{}\n", self.question(id)?);
        }
        keep(&self.folder, QUESTIONS, lines.as_bytes())
    }

    fn task(&self, trial: &Trial, draft: &Draft) -> Task {
        let task = super::task(&trial.id, Brief { instruction: draft.question.clone(), ..Brief::default() });
        let origin =
            Origin { by: self.recipe.model.clone(), filters: self.recipe.targets.clone(), mode: Some(draft.mode) };
        Task {
            types: Vec::from_iter(json!(draft.shape).as_str().map(str::to_owned)),
            category: Some(draft.category.clone()).filter(|category| !category.trim().is_empty()),
            model_written: Some(Box::new(origin)),
            ..gates::question(task, draft, &trial.pages)
        }
    }
}
