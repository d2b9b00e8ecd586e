//! A question as the proposer wrote it, and what can be found wrong with it without asking any model.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::pages::Page;
use super::{Form, calculation};
use crate::domain::action::Action;
use crate::domain::chat::object_schema;
use crate::domain::taxonomy::{self, Code};
use crate::text::value::{comparable, holds, without_glosses};
use crate::text::{self, pattern};

const LONGEST_ANSWER: usize = 50;
/// Dice's coefficient over pairs of letters, from which two questions are one. Less is enough if their answers agree.
const ALIKE: f64 = 0.8;
const ALIKE_WITH_ONE_ANSWER: f64 = 0.5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub chain: Vec<Link>,
    /// Empty where the answer is on a page.
    #[serde(default)]
    pub calculation: String,
    pub answer: String,
    pub question: String,
    pub checklist: Vec<String>,
    #[serde(rename = "type")]
    pub shape: Shape,
    pub category: String,
    pub mode: Code,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub page: usize,
    pub quote: String,
    pub fact: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    MultiHop,
    Parallel,
}

impl Draft {
    /// The evidence comes first, so that a constrained model writes the question backwards from it.
    pub fn form() -> Form {
        let text = json!({"type": "string"});
        let link = object_schema(json!({"page": {"type": "integer"}, "quote": text, "fact": text}));
        let fields = json!({
            "chain": {"type": "array", "items": link, "maxItems": 8}, "calculation": text, "answer": text, "question": text,
            "checklist": {"type": "array", "items": text, "maxItems": 8},
            "type": {"type": "string", "enum": [Shape::MultiHop, Shape::Parallel]}, "category": text,
            "mode": {"type": "string", "enum": taxonomy::aims()},
        });
        Form::new("question", fields, |object| {
            let draft = serde_json::from_value::<Self>(object)?;
            let [question, answer] = [&draft.question, &draft.answer].map(|own| text::nfc(own.trim()));
            Ok(vec![Action::Answer {
                text: serde_json::to_string_pretty(&Self { question, answer, ..draft })?,
                confidence: None,
            }])
        })
    }

    /// Or else what is wrong, in words for the proposer.
    pub fn check(&self, aims: &[Code], pages: &[Page]) -> Result<String, String> {
        let require = |holds: bool, fault: &str| if holds { Ok(()) } else { Err(fault.to_owned()) };
        let hangul = self.question.chars().filter(|c| ('가'..='힣').contains(c)).count();
        require(hangul >= 5 && 4 * hangul >= letters(&self.question).len(), "the question is not in Korean")?;
        let is_short = self.answer.chars().count() <= LONGEST_ANSWER && !letters(&self.answer).is_empty();
        require(is_short, &format!("the answer must have from 1 to {LONGEST_ANSWER} characters"))?;
        require(aims.contains(&self.mode), &format!("{} is not a mode that was asked for", self.mode))?;
        require(!self.chain.is_empty() && !self.checklist.is_empty(), "the chain or the checklist is empty")?;
        for Link { page, quote, .. } in &self.chain {
            let (wanted, page) = (
                comparable(&text::nfc(quote)),
                pages.iter().find(|each| each.number == *page).ok_or(format!("there is no page {page}"))?,
            );
            let is_there = !wanted.is_empty() && holds(&comparable(&page.text), &wanted);
            require(
                is_there,
                &format!("page {} does not say {:?}, word for word", page.number, text::clip(quote, 200)),
            )?;
        }
        require(!shows(&self.question, &self.answer, 3), "the answer is in the question")?;
        let quotes = Vec::from_iter(self.chain.iter().map(|link| text::nfc(&link.quote))).join(" | ");
        if !self.calculation.trim().is_empty() {
            calculation::check(&self.calculation, &self.answer, &quotes, &self.question)?;
            return Ok(format!("the answer follows from the quotes by {}", self.calculation));
        }
        // A page repeats what was searched for, and so can be made to say anything.
        let is_echo = |link: &&Link| {
            pages.iter().any(|page| {
                page.number == link.page && shows(&text::unescape_field(&page.url), &self.answer, usize::MAX)
            })
        };
        let is_stated = self.chain.iter().filter(|link| !is_echo(link)).any(|link| states(&link.quote, &self.answer));
        require(
            is_stated,
            "the answer is in no quote, or only on a page whose address has it, and there is no calculation",
        )?;
        Ok("the answer is in a quote".to_owned())
    }

    pub fn is_like(&self, question: &str, answer: &str) -> bool {
        let pairs = |text: &str| HashSet::<_>::from_iter(letters(text).windows(2).map(<[char]>::to_vec));
        let (ours, theirs) = (pairs(&self.question), pairs(question));
        let likeness = 2.0 * ours.intersection(&theirs).count() as f64 / (ours.len() + theirs.len()) as f64;
        likeness >= if letters(&self.answer) == letters(answer) { ALIKE_WITH_ONE_ANSWER } else { ALIKE }
    }

    pub fn cites(&self, page: &Page) -> bool {
        self.chain.iter().any(|link| link.page == page.number)
    }
}

/// Whether a text gives the answer away. A number of at least `digits` digits does so with any unit.
pub fn shows(text: &str, answer: &str, digits: usize) -> bool {
    let text = comparable(text);
    let bare = without_glosses(answer);
    holds(&text, &comparable(&bare))
        || number(&bare).is_some_and(|number| number.len() >= digits && holds(&text, &number))
}

/// Whether a quote bears the answer out. A table may leave a number's unit to its header, but may not give another.
fn states(quote: &str, answer: &str) -> bool {
    let is_cell = |number: String| quote.split_whitespace().any(|word| comparable(word) == number);
    shows(quote, answer, usize::MAX) || number(answer).is_some_and(is_cell)
}

/// Of an answer that is one, with a unit.
fn number(answer: &str) -> Option<String> {
    static QUANTITY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([0-9.]+)[^0-9십백천만억조]{1,4}$"));
    Some(QUANTITY.captures(&comparable(answer))?[1].to_owned())
}

fn letters(text: &str) -> Vec<char> {
    text::fold(text).chars().filter(|c| c.is_alphanumeric()).collect()
}

#[cfg(test)]
mod tests {
    use super::{shows, states};

    #[test]
    fn a_quote_may_lack_the_answers_unit_but_not_have_another() {
        assert!(states("원주\t1,340\t0.5", "1340점") && states("옆 73칸", "73칸"));
        assert!(!states("71,700원", "71,700달러") && !states("30% 할인", "30명") && shows("옆 73칸", "73개", 2));
    }

    #[test]
    fn an_answer_is_seen_in_any_spacing_and_never_inside_a_longer_number() {
        assert!(
            shows("실점\t134\t승률", "134점", 3)
                && shows("별뫼 동에 있다", "별뫼동 (Byeolmoe)", 3)
                && shows("7600원", "7,600원", 3)
        );
        assert!(!shows("1340점", "134점", 3) && !shows("5월 12일", "12명", 3) && !shows("300원", "300만 원", 3));
    }
}
