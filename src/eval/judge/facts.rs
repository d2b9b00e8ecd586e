//! Computes facts about a failed episode, so that the model that labels the failure need not search the trace for
//! them. It asks no model.

use std::collections::BTreeMap;

use serde::Serialize;

use super::input::JudgeInput;
use crate::domain::observation::Observation;
use crate::store::trace::Step;
use crate::text::value::{comparable, contains_value, strings_in, without_glosses};
use crate::text::{readable_address, truncate};

/// How many places are named for one value.
const MAX_PLACES: usize = 4;
/// How many checklist values, sources or repetitions get a fact.
const MAX_FACTS_OF_A_KIND: usize = 20;
/// A longer item of a checklist is a description, which no page would have word for word.
const MAX_VALUE_CHARS: usize = 40;

/// Returns the facts as sentences, for the prompt and for the verdict.
pub fn about(case: &JudgeInput) -> Vec<String> {
    let mut facts = rubric_facts(case);
    let lacks_text = |observation: &Observation| observation.screenshot.is_some() && observation.text.is_none();
    if !facts.is_empty() && case.observations().any(|(_, observation)| lacks_text(observation)) {
        let caveat = "Not all of the pages' text was recorded, so a screenshot may show what is not found in it.";
        facts.push(caveat.to_owned());
    }
    facts.extend(repetition_facts(case));
    let max_steps = case.settings().limits.max_steps;
    if max_steps > 0 {
        facts.push(format!("It took {} of its {max_steps} steps.", case.steps.len()));
    }
    let search_budget = case.settings().search.search_budget;
    if search_budget > 0 {
        facts.push(format!("It spent {} of its {search_budget} searches.", case.episode.totals.searching.searches));
    }
    facts
}

/// Says where the agent could have seen the right answer, the checklist's values and the author's sources.
fn rubric_facts(case: &JudgeInput) -> Vec<String> {
    let rubric = &case.episode.task.rubric;
    let texts = seen_texts(case);
    let mut facts = Vec::new();
    let checked_answers = rubric.check.iter().flat_map(|check| check.answer_texts());
    for answer in rubric.answer.iter().cloned().chain(checked_answers) {
        facts.push(value_fact("The right answer", &answer, &texts));
    }
    let values = strings_in(&rubric.checklist)
        .filter(|value| value.chars().count() <= MAX_VALUE_CHARS && !is_address(value))
        .filter(|value| Some(*value) != rubric.answer.as_deref());
    for value in values.take(MAX_FACTS_OF_A_KIND) {
        facts.push(value_fact("The checklist's value", value, &texts));
    }
    for source in strings_in(&rubric.expected_chain).filter(|text| is_address(text)).take(MAX_FACTS_OF_A_KIND) {
        facts.push(source_fact(case, source));
    }
    facts
}

/// A text that was available to the agent at some step.
#[derive(Serialize)]
pub struct SeenText {
    step: usize,
    #[serde(flatten)]
    source: TextSource,
    #[serde(skip)]
    comparable_text: String,
}

#[derive(Serialize)]
#[serde(tag = "source", rename_all = "snake_case")]
enum TextSource {
    Page,
    /// The text came from a `read` action.
    Read,
    /// The text is a search result. Ranks count from 1.
    Result {
        rank: usize,
    },
}

impl SeenText {
    fn contains(&self, value: &str) -> bool {
        contains_value(&self.comparable_text, &comparable(&without_glosses(value)))
    }

    fn describe(&self) -> String {
        let step = self.step;
        match self.source {
            TextSource::Page => format!("the page that was open at step {step}"),
            TextSource::Read => format!("the text that it read at step {step}"),
            TextSource::Result { rank } => format!("result {rank} of the search at step {step}"),
        }
    }
}

/// Returns the texts that had a question's gold answer, word for word.
pub fn texts_with_gold_answer(case: &JudgeInput) -> Vec<SeenText> {
    let Some(gold) = &case.episode.task.rubric.answer else { return Vec::new() };
    seen_texts(case).into_iter().filter(|text| text.contains(gold)).collect()
}

fn seen_texts(case: &JudgeInput) -> Vec<SeenText> {
    let mut texts = Vec::new();
    for (step, observation) in case.observations() {
        let mut add = |source, text: &str| texts.push(SeenText { step, source, comparable_text: comparable(text) });
        add(TextSource::Page, &page_text(observation));
        for record in case.steps.get(step).into_iter().flat_map(|step| &step.actions) {
            if let Some(excerpt) = &record.result.read {
                add(TextSource::Read, &excerpt.text);
            }
            for (result, rank) in record.result.search.iter().flat_map(|search| &search.results).zip(1..) {
                let result = result.without_markup();
                add(TextSource::Result { rank }, &format!("{}\n{}", result.title, result.snippet));
            }
        }
    }
    texts
}

/// Returns the whole page's text if it was recorded, and else the text that was on the screen.
fn page_text(observation: &Observation) -> String {
    if let Some(text) = &observation.text {
        return text.clone();
    }
    let lines = observation.scene.lines.iter().map(|line| line.text.as_str());
    let labels = observation.controls.iter().map(|control| control.element.label.as_str());
    lines.chain(labels).collect::<Vec<_>>().join("\n")
}

/// Says which texts had the value. The sentence begins with `kind`.
fn value_fact(kind: &str, value: &str, texts: &[SeenText]) -> String {
    let subject = format!("{kind} {:?}", truncate(value, 100));
    let places: Vec<_> = texts.iter().filter(|text| text.contains(value)).map(SeenText::describe).collect();
    if places.is_empty() {
        format!("{subject} is nowhere in the recorded text, word for word.")
    } else if places.len() <= MAX_PLACES {
        format!("{subject} is in {}.", places.join("; "))
    } else {
        format!("{subject} is in {}; and {} more.", places[..MAX_PLACES].join("; "), places.len() - MAX_PLACES)
    }
}

/// Says whether the agent opened one of the author's sources, or at least had it among its search results.
fn source_fact(case: &JudgeInput, source: &str) -> String {
    let is_source = |url: &str| comparable_address(url) == comparable_address(source);
    let lists_source = |step: &&Step| {
        let searches = step.actions.iter().filter_map(|record| record.result.search.as_ref());
        searches.flat_map(|search| &search.results).any(|result| is_source(&result.url))
    };
    let finding = if let Some((number, _)) = case.observations().find(|(_, observation)| is_source(&observation.url)) {
        format!("was open at step {number}")
    } else if let Some(step) = case.steps.iter().find(lists_source) {
        format!("was among the results at step {}, and was never opened", step.index)
    } else {
        "was never among the results, nor opened".to_owned()
    };
    format!("The author's source {} {finding}.", readable_address(source, 200))
}

/// Ignores a fragment, a final slash, and the difference between `http` and `https`.
fn comparable_address(url: &str) -> String {
    let without_fragment = url.split('#').next().unwrap_or(url);
    readable_address(without_fragment, 2000).replace("https:", "http:").trim_end_matches('/').to_owned()
}

/// Says where the agent took the same action on the same screen more than once. A search counts on any screen.
fn repetition_facts(case: &JudgeInput) -> Vec<String> {
    let mut steps_by_action = BTreeMap::<_, Vec<_>>::new();
    for step in &case.steps {
        for record in &step.actions {
            let Some(action) = record.description() else { continue };
            let screenshot = step.observation.screenshot.as_ref().filter(|_| record.result.search.is_none());
            let key = (action, screenshot.map(|image| &image.sha256));
            steps_by_action.entry(key).or_default().push(step.index.to_string());
        }
    }
    steps_by_action
        .into_iter()
        .filter(|(_, steps)| steps.len() > 1)
        .take(MAX_FACTS_OF_A_KIND)
        .map(|((action, _), steps)| format!("It repeated itself at steps {}: {action}.", steps.join(", ")))
        .collect()
}

fn is_address(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}
