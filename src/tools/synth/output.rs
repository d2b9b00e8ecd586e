//! The output folder, which holds the runs, the evidence and the file of accepted questions. It does not know how a
//! draft is written or tested.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::candidate::{Candidate, DraftRecord};
use super::draft::Draft;
use super::{SynthRole, episode_id, new_task};
use crate::domain::task::{QuestionOrigin, Task};
use crate::domain::verdict::{CHECK, Verdict};
use crate::files::FileLock;
use crate::files::write_in_folder;
use crate::store::trace::{Run, Spending, is_hidden, require_no_run_file};
use crate::text::printable;

const RECIPE_FILE: &str = "synth.json";
const EVIDENCE_FOLDER: &str = "evidence";
pub const QUESTIONS_FILE: &str = "questions.jsonl";

pub struct OutputFolder {
    pub folder: PathBuf,
    pub recipe: Recipe,
    _lock: FileLock,
}

/// The settings that decide what the gates mean, beyond those that each run stores. They must match on resume.
#[derive(Serialize, Deserialize)]
pub struct Recipe {
    /// The proposer.
    pub model: String,
    pub solver: String,
    #[serde(rename = "target")]
    pub targets: Vec<String>,
    pub judge: String,
    pub judge_url: Option<String>,
    /// The fingerprints of the judge's two methods, made without its address.
    pub judge_setup: Vec<String>,
    pub queries: usize,
    pub page_chars: usize,
    /// The SHA-256 of the example questions.
    pub examples: Option<String>,
}

impl OutputFolder {
    /// Locks the folder, which must be empty or hold earlier work with the same recipe. If `endpoint_moved` is set,
    /// the recipe's addresses may differ.
    pub fn open(folder: &Path, recipe: Recipe, endpoint_moved: bool) -> Result<Self> {
        let shown = folder.display();
        let cannot_write = || format!("cannot write to {shown}; choose another folder with --out");
        ensure!(is_empty(folder) || has_recipe(folder), "{shown} holds other files; choose a new folder with --out");
        require_no_run_file(folder)?;
        let Some(lock) = FileLock::try_take(&folder.join(".lock")).with_context(cannot_write)? else {
            bail!("another gilnun is writing to {shown}; wait for it to end, or choose another folder with --out");
        };
        let output = Self { folder: folder.to_owned(), recipe, _lock: lock };
        output.require_unedited_questions()?;
        if Run::open_if_has_results(&output.run_folder(SynthRole::Writer)).is_some() {
            output.require_same_recipe(endpoint_moved)?;
        }
        write_in_folder(folder, RECIPE_FILE, &serde_json::to_vec_pretty(&output.recipe)?).with_context(cannot_write)?;
        Ok(output)
    }

    fn require_same_recipe(&self, endpoint_moved: bool) -> Result<()> {
        let path = self.folder.join(RECIPE_FILE);
        let stored: Value =
            serde_json::from_slice(&fs::read(&path)?).with_context(|| format!("{} is damaged", path.display()))?;
        let current = json!(self.recipe);
        for (name, stored_value) in stored.as_object().into_iter().flatten() {
            let has_changed = current.get(name).is_some_and(|value| value != stored_value);
            let may_change = endpoint_moved && name.ends_with("_url");
            if has_changed && !may_change {
                bail!(
                    "cannot resume in {}: its {} was {stored_value}. \
                    Give the earlier flags, or a new folder with --out",
                    self.folder.display(),
                    name.replace('_', "-")
                );
            }
        }
        Ok(())
    }

    /// The file of questions is rewritten from the evidence, which would undo a person's edits.
    fn require_unedited_questions(&self) -> Result<()> {
        let path = self.folder.join(QUESTIONS_FILE);
        let is_unedited = |line: &str| {
            let question: Value = serde_json::from_str(line).unwrap_or_default();
            let id = question["id"].as_str().unwrap_or_default();
            self.stored_question(id).is_ok_and(|stored| stored == question)
        };
        let contents = fs::read(&path).unwrap_or_default();
        ensure!(
            String::from_utf8_lossy(&contents).lines().all(is_unedited),
            "{} has been edited, and resuming would overwrite it; move your copy elsewhere",
            path.display()
        );
        Ok(())
    }

    /// Reads an accepted draft's task from its evidence file.
    fn stored_question(&self, id: &str) -> Result<Value> {
        let path = self.folder.join(format!("{EVIDENCE_FOLDER}/{id}.json"));
        let cannot_read = || format!("cannot read {}", path.display());
        let bytes = fs::read(&path).with_context(cannot_read)?;
        let mut evidence: Value = serde_json::from_slice(&bytes).with_context(cannot_read)?;
        Ok(evidence["question"].take())
    }

    pub fn run_folder(&self, role: SynthRole) -> PathBuf {
        self.folder.join(role.folder(&self.recipe.targets))
    }

    pub fn roles(&self) -> impl Iterator<Item = SynthRole> {
        let targets = (0..self.recipe.targets.len()).map(SynthRole::Target);
        [SynthRole::Reader, SynthRole::Writer, SynthRole::Searcher, SynthRole::Solver].into_iter().chain(targets)
    }

    pub fn spending(&self) -> Result<Spending> {
        Ok(Spending::of(&self.spending_lines()?))
    }

    /// Returns the ledgers of all the folder's runs, joined.
    pub fn spending_lines(&self) -> Result<Vec<u8>> {
        let mut lines = Vec::new();
        for role in self.roles() {
            if let Ok(run) = Run::open(&self.run_folder(role)) {
                lines.extend(run.spending_lines()?);
            }
        }
        Ok(lines)
    }

    /// Returns the record of every draft in the folder, including those that earlier commands made.
    pub(super) fn records(&self) -> Result<Vec<DraftRecord>> {
        let Some(run) = Run::open_if_has_results(&self.run_folder(SynthRole::Writer)) else { return Ok(Vec::new()) };
        let mut records = Vec::new();
        for episode in run.episodes(&[])? {
            if let Some(verdict) = run.verdicts(&episode.id())?.iter().find(|verdict| verdict.judge == CHECK) {
                records.push(DraftRecord::new(episode, verdict));
            }
        }
        Ok(records)
    }

    /// Stores the gates' results as each draft's verdict. An accepted draft's evidence is written before its verdict.
    pub(super) fn store(&self, candidates: &[Candidate]) -> Result<()> {
        for candidate in candidates {
            let success = candidate.accepted();
            if success == Some(true)
                && let Some(draft) = &candidate.draft
            {
                self.store_evidence(candidate, draft)?;
            }
            let findings = candidate.findings.clone();
            let reasons = Vec::from_iter(findings.last().map(|finding| finding.reason.clone()));
            let status = match success {
                Some(true) => "accepted",
                Some(false) => "rejected",
                None => "undecided",
            };
            tracing::info!("{} is {status}: {}", candidate.id, printable(&reasons.concat(), 300));
            let verdict = Verdict { judge: CHECK.into(), success, reasons, findings, ..Verdict::default() };
            Run::open(&self.run_folder(SynthRole::Writer))?.add_verdict(&episode_id(&candidate.id), &verdict)?;
        }
        self.write_questions()
    }

    fn store_evidence(&self, candidate: &Candidate, draft: &Draft) -> Result<()> {
        let evidence = json!({"question": self.task(candidate, draft), "pages": candidate.cited_pages(draft)});
        let name = format!("{}.json", candidate.id);
        write_in_folder(&self.folder.join(EVIDENCE_FOLDER), &name, &serde_json::to_vec_pretty(&evidence)?)
    }

    /// Rewrites the file of questions from the evidence of the accepted drafts.
    pub fn write_questions(&self) -> Result<()> {
        let mut lines = String::new();
        for record in self.records()?.iter().filter(|record| record.is_accepted()) {
            lines += &format!("{}\n", self.stored_question(&record.id)?);
        }
        write_in_folder(&self.folder, QUESTIONS_FILE, lines.as_bytes())
    }

    /// Returns an accepted draft as the task that is published.
    fn task(&self, candidate: &Candidate, draft: &Draft) -> Task {
        let task = new_task(&candidate.id, draft.question.clone());
        let origin = QuestionOrigin {
            by: self.recipe.model.clone(),
            filters: self.recipe.targets.clone(),
            mode: Some(draft.mode),
        };
        Task {
            types: Vec::from_iter(json!(draft.question_type).as_str().map(str::to_owned)),
            category: Some(draft.category.clone()).filter(|category| !category.trim().is_empty()),
            model_written: Some(Box::new(origin)),
            ..draft.add_rubric(task, &candidate.pages)
        }
    }
}

/// A folder counts as empty if it does not exist or has only hidden files.
fn is_empty(folder: &Path) -> bool {
    let Ok(entries) = fs::read_dir(folder) else { return true };
    entries.flatten().all(|entry| is_hidden(&entry.path()))
}

fn has_recipe(folder: &Path) -> bool {
    let Ok(bytes) = fs::read(folder.join(RECIPE_FILE)) else { return false };
    let Ok(recipe) = serde_json::from_slice::<Value>(&bytes) else { return false };
    recipe["solver"].is_string() && recipe["page_chars"].is_u64()
}
