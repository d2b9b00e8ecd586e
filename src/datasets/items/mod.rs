//! Reads the files of offline benchmarks. Which benchmark a file is from shows in its fields.

mod boxes;
mod choices;
pub mod published;
mod row;
mod screens;
mod store;
mod videos;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Suite, SuiteSource};
use crate::domain::settings::BoxForm;
use crate::domain::task::item::{Exhibit, Gold, ItemKind, Key, Media, Set};
use crate::domain::task::{Brief, Rubric, Task};
use crate::files::limit;
use crate::files::unpack;
use crate::text;
use row::Row;
pub use store::Store;

const EXPECTED: &str = "An item needs `image` and: `instruction` with `gold_bbox` (as in ScreenSpot); `task_id` with \
    `action_json` (Multimodal Mind2Web); `question` with options and `answer` (K-MMBench); or `question`, `caption` \
    and `gpt_answer` (K-LLaVA-W). Or it needs `video_path` and questions (GUI-World)";

/// What a suite of items has beside its tasks.
#[derive(Debug, Clone)]
pub struct Items {
    pub kind: ItemKind,
    /// As given or inferred, if any box was four bare numbers.
    pub bbox: Option<BoxForm>,
    pub store: Store,
    /// The steps are in Ko-Bench's layout, in which text goes where the focus is.
    pub types_at_focus: bool,
    /// The file's items that were not understood, and so are not among the tasks.
    pub left_out: usize,
}

#[derive(Clone, Copy)]
pub struct Reading<'a> {
    /// Absent on a machine that has no place for one.
    pub cache: Option<&'a Path>,
    pub bbox: Option<BoxForm>,
}

/// A file, a folder or a tar.gz. Nothing if it is a file of other tasks.
pub fn open(path: &Path, reading: Reading) -> Result<Option<Suite>> {
    let name = std::path::absolute(path)?.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let archive = name.strip_suffix(".tar.gz").or(name.strip_suffix(".tgz")).filter(|_| path.is_file());
    let suite = if let Some(name) = archive {
        let folder = store::cache(reading.cache)?.join("unpacked").join(text::digest_of_files(&[path.to_owned()])?);
        if !folder.exists() {
            unpack::tar_gz(path, &folder).with_context(|| format!("cannot unpack {}", path.display()))?;
        }
        read(name, &tables_in(&folder), reading).with_context(|| path.display().to_string())?
    } else if path.is_dir() {
        read(&name, &tables_in(path), reading).with_context(|| path.display().to_string())?
    } else if path.is_file() && row::first(path).is_some_and(|row| is_item(&row, path)) {
        read(&path.file_stem().unwrap_or_default().to_string_lossy(), &[path.to_owned()], reading)?
    } else {
        return Ok(None);
    };
    Ok(Some(suite))
}

/// A site task or a question may have a picture of its own, which is not for the model.
fn is_item(row: &Row, file: &Path) -> bool {
    let is_task = row.has(&["start_url", "website", "problem"]) || (row.has(&["question"]) && row.has(&["answer"]));
    kind_of(row, file).is_some() || (row.has(row::PICTURE) && !is_task)
}

fn kind_of(row: &Row, file: &Path) -> Option<ItemKind> {
    // ScreenSpot's rows may each say that their action is a click.
    let is_step = row.has(screens::ACTION) && row.has(screens::TASK) && !file.ends_with("samples.jsonl");
    let has_picture = row.has(row::PICTURE);
    let kinds = [
        (row.has(videos::PATH), ItemKind::Video),
        (is_step && (has_picture || row.has(&["action_json"])), ItemKind::NextAction),
        (has_picture && boxes::has(row), ItemKind::Pointing),
        (has_picture && row.has(choices::REFERENCE), ItemKind::Open),
        (has_picture && choices::has_options(row), ItemKind::Choice),
    ];
    kinds.into_iter().find_map(|(fits, kind)| fits.then_some(kind))
}

/// The files that hold a folder's items: its own, or else those of the only folder in it that has any.
fn tables_in(folder: &Path) -> Vec<PathBuf> {
    let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut inside = Vec::from_iter(entries.map(|entry| entry.path()).filter(|path| !is_hidden(path)));
    inside.sort();
    let ending =
        |ending: &str| Vec::from_iter(inside.iter().filter(|path| path.to_string_lossy().ends_with(ending)).cloned());
    let own = ["/samples.jsonl", "/steps.jsonl", ".parquet", ".jsonl"]
        .map(ending)
        .into_iter()
        .find(|files| !files.is_empty());
    own.unwrap_or_else(|| {
        let below = inside.iter().filter(|path| path.is_dir() && !path.is_symlink()).map(|path| tables_in(path));
        let below = Vec::from_iter(below.filter(|files| !files.is_empty()));
        <[_; 1]>::try_from(below).map(|[files]| files).unwrap_or_default()
    })
}

/// Files of one layout, as one suite.
fn read(name: &str, files: &[PathBuf], reading: Reading) -> Result<Suite> {
    let first = files.first().context("it has no one set of .parquet or .jsonl files; give the file with the items")?;
    let mut rows = files.iter().flat_map(|file| row::all(file)).peekable();
    let head = match rows.peek() {
        Some(Ok(row)) => row.clone(),
        _ => return Err(rows.find_map(Result::err).with_context(|| format!("{} holds no items", first.display()))?),
    };
    let Some(kind) = kind_of(&head, first) else {
        bail!("{}: this layout is unknown (found: {}). {EXPECTED}", head.place, head.found());
    };
    let (store, rows) = (Store::beside(first, &head, reading.cache), rows.take(limit::RECORDS + 1));
    let mut left_out = 0;
    let (mut tasks, bbox) = match kind {
        ItemKind::Pointing => screens::points(rows, &store, reading.bbox)?,
        ItemKind::NextAction => screens::steps(rows, first, &store, reading.bbox)?,
        ItemKind::Choice => (choices::choices(rows, &store)?, None),
        ItemKind::Open => (each(rows, |row| choices::open(row, &store))?, None),
        ItemKind::Video => (videos::questions(rows, &mut left_out)?, None),
    };
    share_pictures(&mut tasks);
    name_and_count(&mut tasks);
    left_out += leave_out_unclear(&mut tasks, &head)?;
    let types_at_focus = kind == ItemKind::NextAction && head.has(&["action_json"]);
    let source = SuiteSource { name: text::nfc(name), sha256: text::digest_of_files(files)?, revision: None };
    Ok(Suite { source, tasks, items: Some(Items { kind, bbox, store, types_at_focus, left_out }) })
}

/// A fault is told with its row's place.
fn each<T>(rows: impl Iterator<Item = Result<Row>>, mut read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
    let all: Vec<T> = rows.map(|row| row.and_then(|row| read(&row).context(row.place))).collect::<Result<_>>()?;
    ensure!(all.len() <= limit::RECORDS, "it is over the limit of {} records; split it", limit::RECORDS);
    Ok(all)
}

/// `id` may be empty or taken, and the set's size is counted later.
fn item(id: String, instruction: String, media: Media, gold: Gold, set: Option<String>) -> Task {
    let brief =
        Brief { instruction, exhibit: Some(Box::new(Exhibit { media, before: Vec::new() })), ..Brief::default() };
    let key = Key { gold, set: set.map(|name| Set { name, size: 0, absent: 0 }) };
    Task { id, brief, rubric: Rubric { key: Some(Box::new(key)), ..Rubric::default() }, ..Task::default() }
}

/// In VLMEvalKit's files, a row's `image` may be the index of another row, whose picture it has.
fn share_pictures(tasks: &mut [Task]) {
    let own = tasks.iter().filter_map(|task| Some((task.id.clone(), task.brief.exhibit.as_ref()?.media.clone())));
    let embedded = HashMap::<_, _>::from_iter(own.filter(|(_, media)| matches!(media, Media::Embedded(_))));
    for exhibit in tasks.iter_mut().flat_map(|task| &mut task.brief.exhibit) {
        if let Media::Picture(index) = &exhibit.media
            && let Some(media) = embedded.get(index)
        {
            exhibit.media = media.clone();
        }
    }
}

/// Gives how many they are. Their sets keep their sizes, and so are never taken for whole.
fn leave_out_unclear(tasks: &mut Vec<Task>, head: &Row) -> Result<usize> {
    let unclear = Vec::from_iter(tasks.extract_if(.., |task| task.gold().is_some_and(|gold| !gold.is_understood())));
    let Some(first) = unclear.first() else { return Ok(0) };
    let (what, remedy) = match first.gold() {
        Some(Gold::Choice { .. }) => {
            ("questions whose options were not found", "give them as columns A, B and so on, or as a JSON list")
        }
        _ => ("steps whose key or direction is missing or not understood", "give each a value such as Enter or down"),
    };
    let told =
        format!("{what}: {}. The first is {} (found: {})", unclear.len(), text::printable(&first.id, 80), head.found());
    ensure!(unclear.len() <= tasks.len(), "{told}; {remedy}");
    tracing::warn!("{told}. They are left out; {remedy}");
    Ok(unclear.len())
}

/// Benchmarks give several items one id, or none.
fn name_and_count(tasks: &mut [Task]) {
    let (mut taken, mut sizes) = (HashMap::<String, usize>::new(), HashMap::<String, usize>::new());
    for (task, number) in tasks.iter_mut().zip(1..) {
        if task.id.is_empty() {
            task.id = format!("item-{number}");
        }
        while let Some(count) = taken.get_mut(&task.id) {
            *count += 1;
            task.id = format!("{}_{count}", task.id);
        }
        taken.insert(task.id.clone(), 1);
        task.set().into_iter().for_each(|set| *sizes.entry(set.name.clone()).or_default() += 1);
    }
    for set in tasks.iter_mut().filter_map(|task| task.rubric.key.as_mut()?.set.as_mut()) {
        set.size = sizes[&set.name];
    }
}
