//! Copies a run for others, with its gold answers sealed, and if wanted without pages and answers.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::{Export, put, put_json};
use crate::domain::action::Action;
use crate::domain::observation::{ActionResult, Observation};
use crate::domain::task::Rubric;
use crate::domain::verdict::{NO_ANSWER, Verdict};
use crate::store::trace::{EPISODE, Episode, LABELS, Outcome, Run, STEPS, Spoilers, Step, Turn};

pub const WITHHELD: &str = "(withheld)";

/// `run` is masked.
pub fn write(run: &Run, export: &Export, out: &Path) -> Result<Vec<String>> {
    let withheld = export.without_content || export.without_answers;
    let copy = Run::new(out, run.manifest.shared(withheld));
    put_json(&out.join("run.json"), &copy.manifest)?;
    let spending = run.spending_lines()?;
    if !spending.is_empty() {
        put(&copy.spending_path(), spending)?;
    }
    let mut written = 0;
    for episode_id in &run.manifest.planned {
        let Some(episode) = run.episode(episode_id)? else { continue };
        let files = Files { copy: &copy, spoilers: Spoilers::of(&episode) };
        match withheld {
            true => copy_figures(run, episode, export.without_answers, &files)?,
            false => copy_whole(run, &episode, &files)?,
        }
        written += 1;
    }
    let mut labels = run.labels()?;
    if withheld {
        labels.iter_mut().for_each(|label| withhold(&mut label.ruling.note));
    }
    if !labels.is_empty() {
        // A file that is made for labels would be its owner's alone.
        put(&out.join(LABELS), "")?;
        copy.add_labels(&labels)?;
    }
    Ok(vec![format!("Episodes written: {written} of {}.", run.manifest.planned.len())])
}

/// Writes one episode's records, sealed.
struct Files<'a> {
    copy: &'a Run,
    spoilers: Spoilers,
}

impl Files<'_> {
    fn sealed(&self, record: &impl Serialize) -> Result<Value> {
        let mut record = serde_json::to_value(record)?;
        self.spoilers.seal(&mut record);
        Ok(record)
    }

    fn put_record(&self, path: &Path, record: &impl Serialize) -> Result<()> {
        put_json(path, &self.sealed(record)?)
    }

    fn put_lines(&self, path: &Path, records: &[impl Serialize]) -> Result<()> {
        put(path, records.iter().map(|record| Ok(format!("{}\n", self.sealed(record)?))).collect::<Result<String>>()?)
    }
}

/// Only the kinds of file that are known here are copied, since no other could be masked.
fn copy_whole(run: &Run, episode: &Episode, files: &Files) -> Result<()> {
    let (episode_id, copy) = (&episode.id(), files.copy);
    let (from, to) = (run.episode_folder(episode_id), copy.episode_folder(episode_id));
    files.put_record(&to.join(EPISODE), episode)?;
    files.put_lines(&to.join(STEPS), &run.records::<Value>(episode_id, &from.join(STEPS))?)?;
    // A judge's name may hold a local path, and its files are named after it.
    for (verdict, stored) in run.verdicts_with_paths(episode_id)? {
        files.put_record(&copy.verdict_path(episode_id, &verdict.judge), &verdict)?;
        let calls = run.records::<Value>(episode_id, &stored.with_extension("calls.jsonl"))?;
        if !calls.is_empty() {
            files.put_lines(&copy.calls_path(episode_id, &verdict.judge), &calls)?;
        }
    }
    for entry in WalkDir::new(&from) {
        let entry = entry?;
        if entry.file_type().is_file() && image::ImageFormat::from_path(entry.path()).is_ok() {
            let name = entry.path().strip_prefix(&from)?;
            put(&to.join(name), run.picture(episode_id, &name.to_string_lossy())?)?;
        }
    }
    let archive = run.archive_path(episode_id);
    if archive.exists() {
        crate::store::archive::copy_masked(&archive, &copy.archive_path(episode_id), &run.mask(episode_id)?)
            .with_context(|| format!("cannot copy {}", archive.display()))?;
    }
    Ok(())
}

/// A right answer gives the gold one away, and so may a query or an address on the way to it.
fn copy_figures(run: &Run, mut episode: Episode, without_answers: bool, files: &Files) -> Result<()> {
    let (episode_id, folder) = (episode.id(), files.copy.episode_folder(&episode.id()));
    let steps = if without_answers { Vec::new() } else { run.steps(&episode_id)? };
    files.put_lines(&folder.join(STEPS), &Vec::from_iter(steps.into_iter().map(bare_step)))?;
    for mut verdict in run.verdicts(&episode_id)? {
        verdict.failure.iter_mut().for_each(|failure| withhold(&mut failure.quote));
        files.put_record(
            &files.copy.verdict_path(&episode_id, &verdict.judge),
            &Verdict { reasons: Vec::new(), evidence: Vec::new(), findings: Vec::new(), ..verdict },
        )?;
    }
    (episode.last, episode.response, episode.seed) = (None, None, None);
    match &mut episode.outcome {
        Outcome::GaveUp { reason } if reason != NO_ANSWER => withhold(reason),
        Outcome::Blocked { evidence } | Outcome::Unreachable { evidence } => {
            [&mut evidence.evidence, &mut evidence.url].into_iter().for_each(withhold)
        }
        Outcome::Error { message, .. } => withhold(message),
        _ => {}
    }
    episode.archive.iter_mut().for_each(|served| served.missed.clear());
    if let Some(replay) = &mut episode.replay {
        replay.picture = None;
        replay.divergences.iter_mut().for_each(|divergence| withhold(&mut divergence.detail));
    }
    if without_answers {
        let Rubric { reference_length, answer, mut key, .. } = episode.task.rubric;
        key.iter_mut().for_each(|key| key.gold.withhold());
        // What came before an item is the gold answer of others.
        episode.task.brief.exhibit = None;
        episode.task.rubric = Rubric { reference_length, answer, key, ..Rubric::default() };
        episode.answer.iter_mut().chain(&mut episode.task.rubric.answer).for_each(withhold);
    }
    files.put_record(&folder.join(EPISODE), &episode)
}

fn bare_step(mut step: Step) -> Step {
    step.observation = Observation { url: step.observation.url, ..Observation::default() };
    step.turn = Turn::default();
    for deed in &mut step.actions {
        deed.result =
            ActionResult { point: deed.result.point, error: deed.result.error.take(), ..ActionResult::default() };
        deed.result.error.iter_mut().for_each(withhold);
        if let Action::GiveUp { text, .. } = &mut deed.action {
            withhold(text);
        }
    }
    step
}

/// An empty text stays so, since a report tells an empty answer from another.
fn withhold(text: &mut String) {
    if !text.trim().is_empty() {
        *text = WITHHELD.to_owned();
    }
}
