//! Finds the pages that questions are written from: those that the user gives, and those on which a judged run failed.
//! It opens no page itself.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use url::Url;

use crate::datasets::records;
use crate::domain::task::Task;
use crate::domain::taxonomy::{self, FailureCode};
use crate::domain::verdict::FailureAnalysis;
use crate::eval::report::{ScoredEpisode, ScoredRun};
use crate::files::limit;
use crate::store::trace::{Episode, Run};
use crate::{datasets, text};

/// How many of a run's most frequent failure modes are aimed at, unless the user names the modes.
const DEFAULT_MODE_COUNT: usize = 3;

/// A page from which one question is written.
#[derive(Clone)]
pub struct Seed {
    /// It depends only on the address and the modes, so it stays the same when other seeds are added.
    pub id: String,
    pub url: Url,
    /// The failure modes that the question may aim at. The proposer chooses one.
    pub target_modes: Vec<FailureCode>,
    /// The failure that led to this page, as the proposer's prompts show it.
    pub source_failure: Option<Value>,
    /// The address comes from a search result: no user named it, and no browser has opened it.
    is_from_search_result: bool,
}

impl Seed {
    fn new(url: Url, target_modes: Vec<FailureCode>) -> Self {
        let digest = text::digest(format!("{url} {target_modes:?}"));
        Self { id: format!("s{}", &digest[..8]), url, target_modes, source_failure: None, is_from_search_result: false }
    }

    /// Returns the address at which the proposer starts. A start address is allowed to be private, so an address from
    /// a search result is never one. The proposer must open it like any link.
    pub fn start_url(&self) -> Option<Url> {
        (!self.is_from_search_result).then(|| self.url.clone())
    }

    /// Whether the draft with this id was written from this seed's page.
    pub fn has_same_page_as(&self, draft_id: &str) -> bool {
        self.id.split('_').next() == draft_id.split(['_', '-']).next()
    }

    /// Returns the seed for the `nth` question from the same page. The first is this seed itself.
    pub fn for_nth_question(&self, nth: usize) -> Self {
        let id = if nth == 1 { self.id.clone() } else { format!("{}_{nth}", self.id) };
        Self { id, ..self.clone() }
    }
}

/// Returns the seeds, and the questions of the runs that they came from. Each source is an address, a file of
/// addresses or a run's folder. If `wanted_modes` is empty, any mode may be aimed at.
pub fn gather(sources: &[String], wanted_modes: &[FailureCode]) -> Result<(Vec<Seed>, Vec<Task>)> {
    let mut allowed_modes = taxonomy::target_modes();
    allowed_modes.retain(|code| wanted_modes.is_empty() || wanted_modes.contains(code));
    let max_modes = if wanted_modes.is_empty() { DEFAULT_MODE_COUNT } else { wanted_modes.len() };
    let mut seeds = Vec::new();
    let mut known_questions = Vec::new();
    for source in sources {
        let path = Path::new(source);
        if path.is_dir() {
            let run = Run::open_with_content(path)?;
            let episodes = ScoredRun::of(&run)?.episodes;
            seeds.extend(from_failures(&run, &episodes, &allowed_modes, max_modes)?);
            known_questions.extend(episodes.into_iter().map(|scored| scored.episode.task).filter(Task::is_question));
        } else if path.is_file() {
            seeds.extend(from_file(source, &allowed_modes)?);
        } else {
            seeds.push(from_address(source, &allowed_modes)?);
        }
    }
    let mut seen_ids = HashSet::new();
    seeds.retain(|seed| seen_ids.insert(seed.id.clone()));
    ensure!(!seeds.is_empty(), "there are no seeds; give addresses, or a run whose failures led to pages");
    Ok((seeds, known_questions))
}

fn from_address(address: &str, modes: &[FailureCode]) -> Result<Seed> {
    ensure!(
        address.contains("://"),
        "{:?} is not a file, a run's folder, or an address that begins with http",
        text::printable(address, 200)
    );
    Ok(Seed::new(datasets::start_url(address)?, modes.to_vec()))
}

fn from_file(path: &str, modes: &[FailureCode]) -> Result<Vec<Seed>> {
    let contents = text::decode(&limit::read(Path::new(path)).with_context(|| format!("cannot read {path}"))?);
    let mut seeds = Vec::new();
    for (line, number) in contents.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let place = format!("{path}, line {number}");
        ensure!(!line.contains(char::is_whitespace), "{place}: write one address a line, and nothing beside it");
        seeds.push(from_address(&text::nfc(line), modes).context(place)?);
        records::require_within_limit(seeds.len()).with_context(|| format!("cannot read {path}"))?;
    }
    Ok(seeds)
}

/// Returns seeds for the run's most frequent failure modes. The modes take turns in the list, with the most frequent
/// first, so that `--limit` leaves some seeds of each.
fn from_failures(
    run: &Run,
    episodes: &[ScoredEpisode],
    allowed_modes: &[FailureCode],
    max_modes: usize,
) -> Result<Vec<Seed>> {
    let mut by_mode = BTreeMap::<FailureCode, Vec<_>>::new();
    for scored in episodes {
        if let Some(failure) = &scored.failure
            && allowed_modes.contains(&failure.primary)
        {
            by_mode.entry(failure.primary).or_default().push((&scored.episode, failure));
        }
    }
    let shown = run.folder.display();
    ensure!(
        !by_mode.is_empty(),
        "{shown} has no failure with a mode to aim at; \
         label its failures with: gilnun judge {shown} --model PROVIDER/NAME"
    );
    let mut frequent: Vec<_> = by_mode.into_iter().collect();
    frequent.sort_by_key(|(_, failures)| Reverse(failures.len()));
    frequent.truncate(max_modes);
    let counts: Vec<_> = frequent.iter().map(|(code, failures)| format!("{code} ({})", failures.len())).collect();
    tracing::info!("aiming at the most frequent failure modes of {shown}: {}", counts.join(", "));

    let mut ranked = Vec::new();
    for (_, failures) in frequent {
        for (rank, (episode, failure)) in failures.into_iter().enumerate() {
            for seed in from_failure(run, episode, failure)? {
                ranked.push((rank, seed));
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    Ok(ranked.into_iter().map(|(_, seed)| seed).collect())
}

/// Returns seeds for the page on which the episode went wrong and for the page that had the answer. If neither is
/// known, it returns one for the top result of the latest search.
fn from_failure(run: &Run, episode: &Episode, failure: &FailureAnalysis) -> Result<Vec<Seed>> {
    let Some(steps) = run.skip_damaged(run.steps(&episode.id()))? else { return Ok(Vec::new()) };
    let latest_first = || steps.iter().take(failure.step + 1).rev();
    let searches: Vec<_> =
        latest_first().flat_map(|step| &step.actions).filter_map(|record| record.result.search.as_ref()).collect();
    let is_results_page = |url: &String| searches.iter().any(|search| search.page.as_ref() == Some(url));
    let parse = |url: &str| datasets::start_url(url).ok().filter(|_| url.contains("://"));

    let source_failure = json!({
        "task": text::truncate(&episode.task.brief.instruction, 1000),
        "quote": text::truncate(&failure.quote, 500),
    });
    let seed_at = |url| Seed { source_failure: Some(source_failure.clone()), ..Seed::new(url, vec![failure.primary]) };

    let failure_page = latest_first()
        .map(|step| &step.observation)
        .filter(|observation| observation.trouble.is_none() && !is_results_page(&observation.url))
        .find_map(|observation| parse(&observation.url));
    let expected_chain = &episode.task.rubric.expected_chain;
    let answer_page = expected_chain.iter().rev().find_map(|step| parse(step["sources"][0].as_str()?));
    let mut seeds: Vec<_> = [failure_page, answer_page].into_iter().flatten().map(seed_at).collect();
    if seeds.is_empty()
        && let Some(top_result) = searches.iter().find_map(|search| parse(&search.results.first()?.url))
    {
        seeds.push(Seed { is_from_search_result: true, ..seed_at(top_result) });
    }
    Ok(seeds)
}
