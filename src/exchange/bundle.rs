//! Copies a run for others, without what would let them into the sites, and if wanted without pages and answers.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::{Export, put, put_json};
use crate::action::Action;
use crate::archive::{Reader, Writer};
use crate::observation::{Effect, Observation};
use crate::task::Rubric;
use crate::trace::{Episode, Manifest, Outcome, Run, Slot, Step, Turn};
use crate::verdict::{NO_ANSWER, Verdict};

const WITHHELD: &str = "(withheld)";
/// A request keeps only these headers, since a site may give a secret any name.
const HARMLESS: [&str; 5] = ["host", "accept", "accept-language", "content-type", "user-agent"];
/// A replayed page may need any of a response's, so that loses only those whose names have one of these.
const SECRETS: [&str; 10] = ["cookie", "auth", "token", "jwt", "secret", "csrf", "xsrf", "-key", "apikey", "session"];

pub fn write(run: &Run, export: &Export, out: &Path) -> Result<Vec<String>> {
    let withheld = export.without_content || export.without_answers;
    let copy = Run::new(out, Manifest { withheld, ..run.manifest.clone() });
    put_json(&out.join("run.json"), &copy.manifest)?;
    let spending = run.spending_lines()?;
    if !spending.is_empty() {
        put(&copy.spending_path(), spending)?;
    }
    let mut labels = run.labels()?;
    labels.iter_mut().filter(|_| withheld).for_each(|label| withhold(&mut label.ruling.note));
    copy.add_labels(&labels)?;
    let mut written = 0;
    for slot in &run.manifest.planned {
        let Some(episode) = run.episode(slot)? else { continue };
        match withheld {
            true => copy_figures(run, episode, export.without_answers, &copy)?,
            false => copy_whole(run, slot, &copy)?,
        }
        written += 1;
    }
    let left = match (export.without_answers, withheld) {
        (true, _) => "The tasks' wording is still in it.",
        (_, true) => "Addresses, typed text and answers are still in it.",
        _ => {
            "Pages, screenshots, addresses, what forms sent and the seed of pages' random numbers are still in it, and may hold a session's token."
        }
    };
    Ok(vec![format!("Episodes written: {written} of {}. {left}", run.manifest.planned.len())])
}

fn copy_whole(run: &Run, slot: &Slot, copy: &Run) -> Result<()> {
    let (from, to, archive) = (run.episode_folder(slot), copy.episode_folder(slot), run.archive_path(slot));
    for entry in WalkDir::new(&from) {
        let entry = entry?;
        if entry.file_type().is_file() && entry.path() != archive {
            put(&to.join(entry.path().strip_prefix(&from)?), fs::read(entry.path())?)?;
        }
    }
    let copied = archive.exists().then(|| copy_archive(&archive, &copy.archive_path(slot)));
    copied.unwrap_or(Ok(())).with_context(|| format!("cannot copy {}", archive.display()))
}

fn copy_archive(from: &Path, to: &Path) -> Result<()> {
    let (mut reader, mut writer) = (Reader::open(from)?, Writer::create(to)?);

    let is_secret = |name: &str| SECRETS.iter().any(|part| name.contains(part)) && !name.contains("page");
    let count = reader.exchanges().len();
    for index in 0..count {
        let mut exchange = reader.whole(index).context("it changed while it was read")?;
        exchange.request.headers.remove(|name| !HARMLESS.contains(&name));
        exchange.answer.iter_mut().for_each(|response| response.headers.remove(is_secret));
        writer.add(&exchange)?;
    }
    Ok(writer.finish()?)
}

/// A right answer gives the gold one away, and so may a query or an address on the way to it.
fn copy_figures(run: &Run, mut episode: Episode, without_answers: bool, copy: &Run) -> Result<()> {
    let (slot, folder) = (episode.slot(), copy.episode_folder(&episode.slot()));
    let steps = if without_answers { Vec::new() } else { run.steps(&slot)? };
    let lines = steps.into_iter().map(|step| Ok(serde_json::to_string(&bare_step(step))? + "\n"));
    put(&folder.join("steps.jsonl"), lines.collect::<Result<String>>()?)?;
    for mut verdict in run.verdicts(&slot)? {
        verdict.failure.iter_mut().for_each(|failure| withhold(&mut failure.quote));
        copy.add_verdict(
            &slot,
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
    put_json(&folder.join("episode.json"), &episode)
}

fn bare_step(mut step: Step) -> Step {
    step.observation = Observation { url: step.observation.url, ..Observation::default() };
    step.turn = Turn::default();
    for deed in &mut step.actions {
        deed.result = Effect { point: deed.result.point, error: deed.result.error.take(), ..Effect::default() };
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
