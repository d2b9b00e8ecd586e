//! This module copies a run for other people, with its gold answers sealed. On request it also leaves out pages and
//! answers. The caller must have masked the run's secrets.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::file_io::{read_json, write_file, write_json};
use super::{ExportOptions, checksums, notes};
use crate::domain::action::Action;
use crate::domain::observation::{ActionResult, Observation};
use crate::domain::task::Rubric;
use crate::domain::verdict::Verdict;
use crate::eval::report::{Format, JudgeChoice, Report};
use crate::files::FileAccess;
use crate::store::archive::MaskedArchive;
use crate::store::trace::{
    AnswerSealer, EPISODE_FILE, Episode, LabelStore, Run, STEPS_FILE, SharedPictures, Step, Turn, withhold,
};
use crate::text::secret::MaskScope;

const REPORT_FILE: &str = "report.json";

pub fn write(run: &Run, options: &ExportOptions, out: &Path) -> Result<Vec<String>> {
    let withholds_content = options.without_content || options.without_answers;
    let mut manifest = run.manifest.for_bundle(withholds_content);
    if !options.only.is_empty() {
        run.episodes(&options.only)?;
        manifest.planned.retain(|episode_id| options.only.contains(&episode_id.task));
    }
    let bundle = Run::new(out, manifest);
    write_json(&out.join("run.json"), &bundle.manifest)?;
    let spending = run.spending_lines()?;
    // The ledger does not say which episode made a call. Without it, a report adds up what the episodes used.
    if !spending.is_empty() && options.only.is_empty() {
        write_file(&bundle.spending_path(), spending)?;
    }

    let pictures = SharedPictures::default();
    let mut written = 0;
    let mut withheld_seeds = 0;
    for episode_id in &bundle.manifest.planned {
        let Some(episode) = run.episode(episode_id)? else { continue };
        let copier = EpisodeCopier { run, bundle: &bundle, pictures: &pictures, spoilers: AnswerSealer::of(&episode) };
        if withholds_content {
            copier.copy_without_content(episode, options.without_answers)?;
        } else {
            let seed = copier.copy_whole(&episode)?;
            withheld_seeds += usize::from(seed != episode.seed);
        }
        written += 1;
    }

    let mut labels = run.readable_labels()?;
    labels.retain(|label| options.only.is_empty() || options.only.contains(&label.task));
    if withholds_content {
        for label in &mut labels {
            withhold(&mut label.ruling.note);
        }
    }
    if !labels.is_empty() {
        LabelStore::create(&bundle, FileAccess::Umask)?.add(&labels)?;
    }
    write_stated_report(run, out)?;
    let digest = checksums::write(out)?;
    let seeds =
        format!("Episodes whose random seed is withheld, because a secret might follow from it: {withheld_seeds}.");
    let digest =
        format!("Publish this digest with the bundle, so that `gilnun verify` can be compared with it: {digest}");
    Ok([vec![notes::episodes_written(written, &bundle)], notes::nonzero([(withheld_seeds, seeds)]), vec![digest]]
        .concat())
}

/// Writes what `report --json` gives for the bundle, which is what `verify` must find again.
fn write_stated_report(run: &Run, bundle_folder: &Path) -> Result<()> {
    let bundle = [Run::open(bundle_folder)?];
    match Report::of(&bundle, JudgeChoice::default()) {
        Ok(mut report) => {
            report.summaries[0].name = run.name();
            write_file(&bundle_folder.join(REPORT_FILE), report.render(Format::Json)? + "\n")
        }
        Err(error) => {
            tracing::warn!("the bundle states no figures: {error:#}");
            Ok(())
        }
    }
}

/// Returns the summary of the run that a bundle states, if it states one.
pub fn read_stated_report(bundle_folder: &Path) -> Result<Option<Value>> {
    let path = bundle_folder.join(REPORT_FILE);
    if !path.exists() {
        return Ok(None);
    }
    let summaries: Value =
        read_json(&path).with_context(|| format!("{} is damaged; get the bundle again", path.display()))?;
    Ok(summaries.get(0).cloned())
}

/// Copies one episode into the bundle, and seals whatever gives its gold answer away.
struct EpisodeCopier<'a> {
    run: &'a Run,
    bundle: &'a Run,
    pictures: &'a SharedPictures,
    spoilers: AnswerSealer,
}

impl EpisodeCopier<'_> {
    /// Copies only the kinds of file that are known here, because secrets could not be masked in any other. A
    /// damaged picture or archive is left out. Returns the seed that the copy has.
    fn copy_whole(&self, episode: &Episode) -> Result<Option<String>> {
        let Self { run, bundle, .. } = self;
        let episode_id = &episode.id();
        let from = run.episode_folder(episode_id);
        let to = bundle.episode_folder(episode_id);
        fs::create_dir_all(&to).with_context(|| format!("cannot write {}", to.display()))?;
        let may_share_seed = self.copy_archive(episode)?;
        let seed = episode.seed.clone().filter(|_| may_share_seed);
        self.write_episode(Episode { seed: seed.clone(), ..episode.clone() })?;
        let steps_path = to.join(STEPS_FILE);
        let cannot_write = || format!("cannot write {}", steps_path.display());
        let mut steps_file = File::create(&steps_path).with_context(cannot_write)?;
        run.for_each_step_record(episode_id, |record| {
            steps_file.write_all(format!("{}\n", self.sealed(&record)?).as_bytes()).with_context(cannot_write)
        })?;
        // A judge's name may hold a local path, and its files are named after it. So the copies are named afresh.
        for (verdict, verdict_path) in run.verdicts_with_paths(episode_id)? {
            self.write_record(&bundle.verdict_path(episode_id, &verdict.judge), &verdict)?;
            let calls = run.judge_calls::<Value>(episode_id, &verdict_path.with_extension("calls.jsonl"))?;
            if !calls.is_empty() {
                self.write_lines(&bundle.judge_calls_path(episode_id, &verdict.judge), &calls)?;
            }
        }
        let damaged_pictures = run.damaged_pictures(episode)?;
        for entry in WalkDir::new(&from) {
            let entry = entry?;
            let name = entry.path().strip_prefix(&from)?.to_string_lossy().into_owned();
            let is_picture = entry.file_type().is_file() && image::ImageFormat::from_path(entry.path()).is_ok();
            if is_picture && !damaged_pictures.contains(&name) {
                write_file(&to.join(&name), run.picture(episode_id, &name)?)?;
            }
        }
        self.pictures.deduplicate(&to);
        self.copy_uploads(episode)?;
        Ok(seed)
    }

    /// Returns whether the episode's seed may be shared. Without the archive, nothing shows that it may.
    fn copy_archive(&self, episode: &Episode) -> Result<bool> {
        let episode_id = &episode.id();
        let archive = self.run.archive(episode_id);
        if !self.run.has_whole_archive(episode)? || !archive.path.exists() {
            return Ok(false);
        }
        let cannot_copy = || format!("cannot copy {}", archive.path.display());
        let mut masked = MaskedArchive::open(&archive, self.run.mask(episode_id)?).with_context(cannot_copy)?;
        masked.copy_to(&self.bundle.archive(episode_id)).with_context(cannot_copy)?;
        // A bundle's secrets are placeholders, and its seeds have been examined already.
        if self.run.manifest.masked {
            return Ok(true);
        }
        let secrets = self.run.unmasked().secrets(episode_id)?.found;
        Ok(!masked.has_secret_from_seed(&secrets).with_context(cannot_copy)?)
    }

    /// A file that is damaged or that holds a secret is left out, since a masked file would be another file.
    fn copy_uploads(&self, episode: &Episode) -> Result<()> {
        for (file, content) in self.run.uploads(episode) {
            let mask = self.run.mask(&episode.id())?;
            match content {
                Ok(content) if *mask.bytes(&content, MaskScope::Page) == *content => {
                    write_file(&self.bundle.uploaded_copy(&episode.id(), &file).source, content)?;
                }
                _ => tracing::warn!(
                    "the upload {} of {} is left out, because it holds a secret or is damaged",
                    file.name(),
                    episode.id().name()
                ),
            }
        }
        Ok(())
    }

    /// Copies what a report needs, and leaves out what pages and models said.
    fn copy_without_content(&self, mut episode: Episode, without_answers: bool) -> Result<()> {
        let episode_id = episode.id();
        let folder = self.bundle.episode_folder(&episode_id);
        // A search query or an address on the way to the answer may give the gold answer away too.
        let mut steps = if without_answers { Vec::new() } else { self.run.steps(&episode_id)? };
        for step in &mut steps {
            withhold_step_content(step);
        }
        self.write_lines(&folder.join(STEPS_FILE), &steps)?;
        for mut verdict in self.run.verdicts(&episode_id)? {
            withhold_verdict_content(&mut verdict);
            self.write_record(&self.bundle.verdict_path(&episode_id, &verdict.judge), &verdict)?;
        }
        withhold_episode_content(&mut episode);
        if without_answers {
            withhold_answers(&mut episode);
        }
        self.write_episode(episode)
    }

    fn write_episode(&self, mut episode: Episode) -> Result<()> {
        // A bundle has no list of secrets, and masking changes its archives.
        episode.inventory.secrets = false;
        episode.inventory.archive_sha256 = None;
        self.write_record(&self.bundle.episode_folder(&episode.id()).join(EPISODE_FILE), &episode)
    }

    fn write_record(&self, path: &Path, record: &impl Serialize) -> Result<()> {
        write_json(path, &self.sealed(record)?)
    }

    fn write_lines(&self, path: &Path, records: &[impl Serialize]) -> Result<()> {
        let mut lines = String::new();
        for record in records {
            lines += &format!("{}\n", self.sealed(record)?);
        }
        write_file(path, lines)
    }

    fn sealed(&self, record: &impl Serialize) -> Result<Value> {
        let mut record = serde_json::to_value(record)?;
        self.spoilers.seal(&mut record);
        Ok(record)
    }
}

fn withhold_step_content(step: &mut Step) {
    step.observation = Observation { url: step.observation.url.clone(), ..Observation::default() };
    step.turn = Turn::default();
    for record in &mut step.actions {
        let mut error = record.result.error.take();
        if let Some(message) = &mut error {
            withhold(message);
        }
        record.result = ActionResult { point: record.result.point, error, ..ActionResult::default() };
        if let Action::GiveUp { text, .. } = &mut record.action {
            withhold(text);
        }
    }
}

fn withhold_verdict_content(verdict: &mut Verdict) {
    if let Some(failure) = &mut verdict.failure {
        withhold(&mut failure.quote);
    }
    verdict.reasons.clear();
    verdict.evidence.clear();
    verdict.findings.clear();
}

fn withhold_episode_content(episode: &mut Episode) {
    episode.last = None;
    episode.response = None;
    episode.seed = None;
    episode.withhold_outcome_texts();
}

/// Withholds the gold answer. It withholds the agent's answer too, because a correct one gives the gold answer away.
fn withhold_answers(episode: &mut Episode) {
    let Rubric { reference_length, mut answer, mut key, .. } = std::mem::take(&mut episode.task.rubric);
    if let Some(answer) = &mut answer {
        withhold(answer);
    }
    if let Some(key) = &mut key {
        key.gold.withhold();
    }
    episode.task.rubric = Rubric { reference_length, answer, key, ..Rubric::default() };
    // The history that an item shows is made of other items' gold answers.
    episode.task.brief.exhibit = None;
    if let Some(answer) = &mut episode.answer {
        withhold(answer);
    }
}
