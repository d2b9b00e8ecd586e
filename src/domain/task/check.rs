//! A task's own check, which is a list of conditions on the answer, the address or the page. It tests text, and knows
//! no browser.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::domain::verdict::{CHECK, Verdict};
use crate::text::value::{comparable, contains_value};
use crate::text::{self, decode_form_field};

/// One thing that is true when the task is done. Every test that is given must pass.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub on: CheckSubject,
    /// For a page: an address to open first, with the episode's cookies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open: Option<Url>,
    /// For a page: the elements whose text is tested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// How many elements the selector finds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    count: Option<usize>,
    /// For an address: the values of its parameters.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    query: BTreeMap<String, String>,
    /// Each entry must be present. An entry that is itself a list gives alternative spellings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    contains: Option<OneOrMany<OneOrMany<String>>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lacks: Option<OneOrMany<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    equals: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    matches: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckSubject {
    Answer,
    Url,
    Page,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a text in quotes, or a list of them")]
enum OneOrMany<T> {
    List(Vec<T>),
    One(T),
}

impl<T> OneOrMany<T> {
    fn items(&self) -> &[T] {
        match self {
            Self::List(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

impl Condition {
    /// Refuses a condition that could not fail, or that would ignore one of its own fields.
    pub fn validate(&self) -> Result<()> {
        let is_for_page = self.open.is_some() || self.selector.is_some();
        ensure!(self.on == CheckSubject::Page || !is_for_page, "open and selector need \"on\": \"page\"");
        ensure!(self.on == CheckSubject::Url || self.query.is_empty(), "query needs \"on\": \"url\"");
        ensure!(self.selector.is_some() || self.count.is_none(), "count needs a selector");
        let texts: Vec<_> = self.required().flat_map(OneOrMany::items).chain(self.forbidden()).collect();
        ensure!(texts.iter().all(|text| !text.trim().is_empty()), "contains and lacks cannot hold an empty text");
        let has_test = !texts.is_empty() || self.equals.is_some() || self.matches.is_some();
        ensure!(
            has_test || self.selector.is_some() || !self.query.is_empty(),
            "a condition tests nothing; add contains, lacks, equals or matches"
        );
        if let Some(pattern) = &self.matches {
            Regex::new(pattern).context("matches is not a regular expression")?;
        }
        Ok(())
    }

    /// Returns the reasons why the condition does not hold, which are none if it holds. `found` is the answer, the
    /// address, or the text of each element.
    pub fn failures(&self, found: &[String]) -> Vec<String> {
        let subject = match (self.on, &self.selector) {
            (CheckSubject::Answer, _) => "the answer".to_owned(),
            (CheckSubject::Url, _) => "the address".to_owned(),
            (CheckSubject::Page, None) => "the page".to_owned(),
            (CheckSubject::Page, Some(selector)) => format!("{selector} on the page"),
        };
        match self.count {
            Some(count) if count != found.len() => {
                return vec![format!("{subject} is there {} times, not {count}", found.len())];
            }
            None if found.is_empty() => return vec![format!("{subject} is missing")],
            _ => {}
        }
        let raw = found.join("\n");
        let text = if self.on == CheckSubject::Url { decode_form_field(&raw) } else { raw.clone() };
        let faults = self.text_faults(&text).into_iter().chain(self.query_faults(&raw));
        faults.map(|fault| format!("{subject} {fault}")).collect()
    }

    fn text_faults(&self, text: &str) -> Vec<String> {
        let plain = comparable(text);
        let has = |part: &String| contains_value(&plain, &comparable(part));
        let mut faults = Vec::new();
        for spellings in self.required().map(OneOrMany::items).filter(|spellings| !spellings.iter().any(has)) {
            faults.push(format!("lacks {:?}", spellings.join("\" or \"")).replace("\\\"", "\""));
        }
        for part in self.forbidden().filter(|part| has(part)) {
            faults.push(format!("has {part:?}"));
        }
        if let Some(expected) = &self.equals
            && comparable(expected) != plain
        {
            faults.push(format!("is not {expected:?}"));
        }
        if let Some(pattern) = &self.matches {
            let line = text::one_line(&text::nfc(text));
            if !Regex::new(pattern).is_ok_and(|regex| regex.is_match(&line)) {
                faults.push(format!("does not match {pattern}"));
            }
        }
        faults
    }

    fn query_faults(&self, address: &str) -> Vec<String> {
        let query = Url::parse(address).ok().and_then(|url| url.query().map(str::to_owned)).unwrap_or_default();
        let has = |name: &str, value: &str| {
            let mut pairs = query.split('&').filter_map(|pair| pair.split_once('='));
            pairs.any(|(key, given)| decode_form_field(key) == name && text::nfc(&decode_form_field(given)) == value)
        };
        let absent = self.query.iter().filter(|(name, value)| !has(name, value));
        absent.map(|(name, value)| format!("lacks {name}={value}")).collect()
    }

    /// Returns the texts that a correct answer contains, each in its first spelling.
    pub fn answer_texts(&self) -> Vec<String> {
        if self.on != CheckSubject::Answer {
            return Vec::new();
        }
        let first_spellings = self.required().filter_map(|spellings| spellings.items().first());
        first_spellings.chain(&self.equals).cloned().collect()
    }

    fn required(&self) -> impl Iterator<Item = &OneOrMany<String>> {
        self.contains.iter().flat_map(OneOrMany::items)
    }

    fn forbidden(&self) -> impl Iterator<Item = &String> {
        self.lacks.iter().flat_map(OneOrMany::items)
    }
}

/// What a check has found so far.
#[derive(Default)]
pub struct CheckResults {
    /// The reasons why conditions do not hold.
    pub failures: Vec<String>,
    /// The reasons why conditions could not be tested.
    pub untested: Vec<String>,
    evidence: Vec<String>,
}

impl CheckResults {
    /// Tests one condition. `found` is the condition's subject, or the error that kept it from being read.
    pub fn test(&mut self, condition: &Condition, found: Result<Vec<String>>) {
        match found {
            Ok(found) => {
                self.failures.extend(condition.failures(&found));
                self.evidence.push(text::truncate(&found.join("\n"), 4000));
            }
            Err(error) => self.untested.push(format!("a condition could not be tested: {error:#}")),
        }
    }

    /// One failed condition fails the episode. If none failed but one could not be tested, the episode is unjudged.
    pub fn verdict(self) -> Verdict {
        let Self { failures: faults, untested: obstacles, evidence } = self;
        let success = if !faults.is_empty() {
            Some(false)
        } else if obstacles.is_empty() {
            Some(true)
        } else {
            None
        };
        Verdict { judge: CHECK.into(), success, reasons: [faults, obstacles].concat(), evidence, ..Verdict::default() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn passes(condition: Value, found: &[&str]) -> bool {
        let condition: Condition = serde_json::from_value(condition).unwrap();
        condition.validate().unwrap();
        condition.failures(&found.iter().map(|text| text.to_string()).collect::<Vec<_>>()).is_empty()
    }

    #[test]
    fn numbers_match_whole() {
        let price = || json!({"on": "answer", "contains": "32,900"});
        for right in ["32900원입니다", "가격: 32,900 원.", "2 32,900", "1. 32,900원", "３２９００"] {
            assert!(passes(price(), &[right]), "{right}");
        }
        for wrong in ["132,900원", "32,9001", "329,000", "32900.5", "1.32900", "32 900"] {
            assert!(!passes(price(), &[wrong]), "{wrong}");
        }
    }

    #[test]
    fn every_entry_is_needed_in_one_of_its_spellings() {
        let time = || json!({"on": "answer", "contains": ["부산", ["14:30", "2시 30분"]], "lacks": "대구"});
        assert!(passes(time(), &["부산행 오후 2시30분"]));
        assert!(!passes(time(), &["14:30"]));
        assert!(!passes(time(), &["부산 또는 대구 14:30"]));
    }

    #[test]
    fn nothing_found_fails_unless_nothing_is_wanted() {
        assert!(!passes(json!({"on": "answer", "lacks": "모름"}), &[]));
        assert!(!passes(json!({"on": "page", "selector": "li"}), &[]));
        assert!(passes(json!({"on": "page", "selector": "li", "count": 0}), &[]));
        assert!(!passes(json!({"on": "page", "selector": "li", "count": 1}), &["가", "나"]));
    }

    #[test]
    fn parameters_are_compared_decoded_and_whole() {
        let search = || json!({"on": "url", "query": {"q": "서울 역", "sort": "price"}});
        assert!(passes(search(), &["http://a.test/?sort=price&q=%BC%AD%BF%EF+%BF%AA"]));
        assert!(!passes(search(), &["http://a.test/?sort=price_desc&q=서울+역"]));
    }

    #[test]
    fn a_condition_that_cannot_fail_is_refused() {
        for empty in
            [json!({"on": "answer"}), json!({"on": "page", "contains": []}), json!({"on": "url", "contains": " "})]
        {
            assert!(serde_json::from_value::<Condition>(empty).unwrap().validate().is_err());
        }
    }
}
