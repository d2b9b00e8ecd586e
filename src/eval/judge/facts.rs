//! What can be computed about a failure, so that the labeller need not search the trace for it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::case::Case;
use crate::text::value::{comparable, holds, leaves, without_glosses};
use crate::text::{clip, readable_address};

const MOST_PLACES: usize = 4;
const MOST_VALUES: usize = 20;
/// A longer item of a checklist is a description, which no page would have word for word.
const LONGEST_VALUE: usize = 40;

/// Sentences, for the prompt and for the verdict.
pub fn of(case: &Case) -> Vec<String> {
    let (rubric, places) = (&case.episode.task.rubric, places(case));
    let answers = rubric.answer.iter().cloned().chain(rubric.check.iter().flat_map(|check| check.answer_texts()));
    let mut facts = Vec::from_iter(answers.map(|answer| sighting("The right answer", &answer, &places)));
    let values = leaves(&rubric.checklist).filter(|value| value.chars().count() <= LONGEST_VALUE && !is_address(value));
    let values = values.filter(|value| Some(*value) != rubric.answer.as_deref());
    facts.extend(values.take(MOST_VALUES).map(|value| sighting("The checklist's value", value, &places)));
    facts.extend(
        leaves(&rubric.expected_chain).filter(|text| is_address(text)).take(MOST_VALUES).map(|url| visit(case, url)),
    );
    let lacks_text = case.observations().any(|(_, seen)| seen.screenshot.is_some() && seen.text.is_none());
    let caveat = "Not all of the pages' text was recorded, so a screenshot may show what is not found in it.";
    facts.extend((lacks_text && !facts.is_empty()).then(|| caveat.to_owned()));
    facts.extend(loops(case));
    let (steps, most) = (case.steps.len(), case.settings().limits.max_steps);
    facts.extend((most > 0).then(|| format!("It took {steps} of its {most} steps.")));
    let (spent, budget) = (case.episode.totals.searching.searches, case.settings().search.search_budget);
    facts.extend((budget > 0).then(|| format!("It spent {spent} of its {budget} searches.")));
    facts
}

/// A text that the agent had before it.
#[derive(Serialize)]
pub struct Place {
    step: usize,
    #[serde(flatten)]
    source: Source,
    /// Made comparable.
    #[serde(skip)]
    text: String,
}

#[derive(Serialize)]
#[serde(tag = "source", rename_all = "snake_case")]
enum Source {
    Page,
    Read,
    Result { rank: usize },
}

impl Place {
    fn has(&self, value: &str) -> bool {
        holds(&self.text, &comparable(&without_glosses(value)))
    }

    fn told(&self) -> String {
        match (&self.source, self.step) {
            (Source::Page, step) => format!("the page that was open at step {step}"),
            (Source::Read, step) => format!("the text that it read at step {step}"),
            (Source::Result { rank }, step) => format!("result {rank} of the search at step {step}"),
        }
    }
}

/// Where a question's gold answer was, word for word.
pub fn sightings(case: &Case) -> Vec<Place> {
    let Some(gold) = &case.episode.task.rubric.answer else { return Vec::new() };
    places(case).into_iter().filter(|place| place.has(gold)).collect()
}

fn places(case: &Case) -> Vec<Place> {
    let mut places = Vec::new();
    for (step, seen) in case.observations() {
        let mut add = |source, text: &str| places.push(Place { step, source, text: comparable(text) });
        let labels = seen.controls.iter().map(|control| control.element.label.as_str());
        let in_sight = Vec::from_iter(seen.scene.lines.iter().map(|line| line.text.as_str()).chain(labels)).join("\n");
        add(Source::Page, seen.text.as_ref().unwrap_or(&in_sight));
        for deed in case.steps.get(step).into_iter().flat_map(|step| &step.actions) {
            deed.result.read.iter().for_each(|read| add(Source::Read, &read.text));
            for (result, rank) in deed.result.search.iter().flat_map(|found| &found.results).zip(1..) {
                let result = result.without_markup();
                add(Source::Result { rank }, &format!("{}\n{}", result.title, result.snippet));
            }
        }
    }
    places
}

fn sighting(what: &str, value: &str, places: &[Place]) -> String {
    let found = Vec::from_iter(places.iter().filter(|place| place.has(value)).map(Place::told));
    let (what, rest) = (format!("{what} {:?}", clip(value, 100)), found.len().saturating_sub(MOST_PLACES));
    match found[..found.len() - rest].join("; ") {
        shown if shown.is_empty() => format!("{what} is nowhere in the recorded text, word for word."),
        shown if rest == 0 => format!("{what} is in {shown}."),
        shown => format!("{what} is in {shown}; and {rest} more."),
    }
}

fn visit(case: &Case, source: &str) -> String {
    let key = |url: &str| {
        readable_address(url.split('#').next().unwrap_or(url), 2000)
            .replace("https:", "http:")
            .trim_end_matches('/')
            .to_owned()
    };
    let opened = case.observations().find(|(_, seen)| key(&seen.url) == key(source));
    let lists = |step: &&crate::store::trace::Step| {
        let found = step.actions.iter().filter_map(|deed| deed.result.search.as_ref());
        found.flat_map(|found| &found.results).any(|result| key(&result.url) == key(source))
    };
    let how = match (opened, case.steps.iter().find(lists)) {
        (Some((number, _)), _) => format!("was open at step {number}"),
        (None, Some(step)) => format!("was among the results at step {}, and was never opened", step.index),
        (None, None) => "was never among the results, nor opened".to_owned(),
    };
    format!("The author's source {} {how}.", readable_address(source, 200))
}

/// The same action on the same screen, more than once.
fn loops(case: &Case) -> Vec<String> {
    let mut repeats = BTreeMap::<_, Vec<_>>::new();
    for step in &case.steps {
        for deed in &step.actions {
            let screen = step.observation.screenshot.as_ref().filter(|_| deed.result.search.is_none());
            let key = deed.account().map(|account| (account, screen.map(|image| &image.sha256)));
            key.into_iter().for_each(|key| repeats.entry(key).or_default().push(step.index.to_string()));
        }
    }
    let loops = repeats.into_iter().filter(|(_, steps)| steps.len() > 1).take(MOST_VALUES);
    loops.map(|((account, _), steps)| format!("It repeated itself at steps {}: {account}.", steps.join(", "))).collect()
}

fn is_address(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}
