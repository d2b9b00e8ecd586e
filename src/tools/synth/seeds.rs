//! The pages that questions are written from: given, or found where a judged run failed.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use url::Url;

use crate::datasets::{self};
use crate::domain::task::Task;
use crate::domain::taxonomy::{self, Code};
use crate::eval::report::{ScoredEpisode, ScoredRun};
use crate::store::trace::Run;
use crate::text;

/// How many of a run's most frequent modes are aimed at.
const FREQUENT: usize = 3;

#[derive(Clone)]
pub struct Seed {
    /// Follows from the address and the modes alone, so that it stays when seeds are added.
    pub id: String,
    pub url: Url,
    /// The proposer chooses one.
    pub aims: Vec<Code>,
    /// The failure that it comes from.
    pub lesson: Option<Value>,
    /// No user named it and no browser has opened it.
    is_hearsay: bool,
}

impl Seed {
    fn new(url: Url, aims: Vec<Code>) -> Self {
        Self {
            id: format!("s{}", &text::digest(format!("{url} {aims:?}"))[..8]),
            url,
            aims,
            lesson: None,
            is_hearsay: false,
        }
    }

    /// A start address may be a private one, so a search result must be opened like any link.
    pub fn start_url(&self) -> Option<Url> {
        (!self.is_hearsay).then(|| self.url.clone())
    }

    pub fn has_page_of(&self, draft: &str) -> bool {
        self.id.split('_').next() == draft.split(['_', '-']).next()
    }

    /// For a further question from the same page. The first is the seed itself.
    pub fn again(&self, nth: usize) -> Self {
        Self { id: if nth == 1 { self.id.clone() } else { format!("{}_{nth}", self.id) }, ..self.clone() }
    }
}

/// Each word is an address, a file of addresses or a run. With the seeds come those runs' questions.
pub fn gather(words: &[String], aims: &[Code]) -> Result<(Vec<Seed>, Vec<Task>)> {
    let (mut seeds, mut known, mut ids) = (Vec::new(), Vec::new(), HashSet::new());
    let mut allowed = taxonomy::aims();
    allowed.retain(|code| aims.is_empty() || aims.contains(code));
    let given = |address: &str| {
        ensure!(
            address.contains("://"),
            "{:?} is no file, no run, and no address that begins with http",
            text::printable(address, 200)
        );
        Ok(Seed::new(datasets::start_url(address)?, allowed.clone()))
    };
    for (word, path) in words.iter().map(|word| (word, Path::new(word))) {
        if path.is_dir() {
            let run = Run::open_whole(path)?;
            let entries = ScoredRun::of(&run)?.all;
            seeds.extend(of_failures(&run, &entries, &allowed, if aims.is_empty() { FREQUENT } else { aims.len() })?);
            known.extend(entries.into_iter().map(|entry| entry.episode.task).filter(Task::is_question));
        } else if path.is_file() {
            let list =
                crate::files::read_text(path).with_context(|| format!("cannot read {word}"))?.replace("\r\n", "\n");
            for (line, number) in list
                .split(['\n', '\r'])
                .map(str::trim)
                .zip(1..)
                .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
            {
                let is_alone = !line.contains(char::is_whitespace);
                ensure!(is_alone, "{word}, line {number}: write one address a line, and nothing beside it");
                seeds.push(given(&text::nfc(line)).with_context(|| format!("{word}, line {number}"))?);
            }
        } else {
            seeds.push(given(word)?);
        }
    }
    seeds.retain(|seed| ids.insert(seed.id.clone()));
    ensure!(!seeds.is_empty(), "there are no seeds; give addresses, or a run whose failures led to pages");
    Ok((seeds, known))
}

/// The modes take turns, the most frequent first, so that `--limit` leaves some of each.
fn of_failures(run: &Run, entries: &[ScoredEpisode], allowed: &[Code], most: usize) -> Result<Vec<Seed>> {
    let mut by_mode = BTreeMap::<_, Vec<_>>::new();
    for (entry, failure) in entries.iter().filter_map(|entry| Some((entry, entry.failure.as_ref()?))) {
        by_mode.entry(failure.primary).or_default().push((entry, failure));
    }
    let mut frequent = Vec::from_iter(by_mode.into_iter().filter(|(code, _)| allowed.contains(code)));
    let shown = run.folder.display();
    ensure!(
        !frequent.is_empty(),
        "{shown} has no failure with such a mode; label its failures with: gilnun judge {shown} --model PROVIDER/NAME"
    );
    frequent.sort_by_key(|(_, failures)| std::cmp::Reverse(failures.len()));
    frequent.truncate(most);
    let counts = Vec::from_iter(frequent.iter().map(|(code, failures)| format!("{code} ({})", failures.len())));
    tracing::info!("aiming at the most frequent failure modes of {shown}: {}", counts.join(", "));
    let mut ranked = Vec::new();
    for (code, failures) in frequent {
        for (nth, (entry, failure)) in failures.into_iter().enumerate() {
            let lesson = json!({"task": text::clip(&entry.episode.task.brief.instruction, 1000), "quote": text::clip(&failure.quote, 500)});
            let seed = |(url, is_hearsay)| {
                (nth, Seed { lesson: Some(lesson.clone()), is_hearsay, ..Seed::new(url, vec![code]) })
            };
            ranked.extend(involved(run, entry, failure.step)?.into_iter().map(seed));
        }
    }
    ranked.sort_by_key(|(nth, _)| *nth);
    Ok(ranked.into_iter().map(|(_, seed)| seed).collect())
}

/// The page on which it went wrong and the one that had the answer, or else the first result that it last got.
fn involved(run: &Run, ScoredEpisode { episode, .. }: &ScoredEpisode, wrong: usize) -> Result<Vec<(Url, bool)>> {
    let steps = run.steps(&episode.id())?;
    let so_far = || steps.iter().take(wrong + 1).rev();
    let searches = || so_far().flat_map(|step| &step.actions).filter_map(|deed| deed.result.search.as_ref());
    let address = |url: &str| datasets::start_url(url).ok().filter(|_| url.contains("://"));
    let pages = so_far().map(|step| &step.observation).filter(|seen| seen.trouble.is_none());
    let opened = pages
        .filter(|seen| searches().all(|found| found.page.as_ref() != Some(&seen.url)))
        .find_map(|seen| address(&seen.url));
    let source = episode.task.rubric.expected_chain.iter().rev().find_map(|step| address(step["sources"][0].as_str()?));
    let own = Vec::from_iter(opened.into_iter().chain(source).map(|url| (url, false)));
    let listed = || searches().find_map(|found| address(&found.results.first()?.url)).map(|url| (url, true));
    Ok(if own.is_empty() { Vec::from_iter(listed()) } else { own })
}
