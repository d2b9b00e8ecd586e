//! A question as the proposer wrote it, and the checks on it that need no model.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::calculation;
use super::form::FormDialect;
use super::pages::EvidencePage;
use crate::domain::action::Action;
use crate::domain::chat::object_schema;
use crate::domain::task::Task;
use crate::domain::taxonomy::{self, FailureCode};
use crate::text::value::{comparable, contains_value, without_glosses};
use crate::text::{self, pattern};

const MAX_ANSWER_CHARS: usize = 50;
/// Two questions are duplicates from this similarity on. It is Dice's coefficient over pairs of letters.
const DUPLICATE_SIMILARITY: f64 = 0.8;
/// Less similarity is enough if the two questions have the same answer.
const DUPLICATE_SIMILARITY_WITH_SAME_ANSWER: f64 = 0.5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    /// The steps from the question to the answer.
    pub chain: Vec<Link>,
    /// It is empty if the answer is on a page.
    #[serde(default)]
    pub calculation: String,
    pub answer: String,
    pub question: String,
    /// The values that a solver meets on the way, in order.
    pub checklist: Vec<String>,
    #[serde(rename = "type")]
    pub question_type: QuestionType,
    pub category: String,
    /// The failure mode that the question aims at.
    pub mode: FailureCode,
}

/// One link of the chain: a fact, with the quote that supports it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// The number of the page that has the quote.
    pub page: usize,
    pub quote: String,
    pub fact: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QuestionType {
    MultiHop,
    Parallel,
}

impl Draft {
    /// Returns the form in which the proposer writes a draft. The evidence comes first, so that a model with
    /// constrained output writes the question backwards from it.
    pub fn form() -> FormDialect {
        let string = json!({"type": "string"});
        let link = object_schema(json!({"page": {"type": "integer"}, "quote": string, "fact": string}));
        let fields = json!({
            "chain": {"type": "array", "items": link, "maxItems": 8},
            "calculation": string,
            "answer": string,
            "question": string,
            "checklist": {"type": "array", "items": string, "maxItems": 8},
            "type": {"type": "string", "enum": [QuestionType::MultiHop, QuestionType::Parallel]},
            "category": string,
            "mode": {"type": "string", "enum": taxonomy::target_modes()},
        });
        FormDialect::new("question", fields, |object| {
            let mut draft: Self = serde_json::from_value(object)?;
            draft.question = text::nfc(draft.question.trim());
            draft.answer = text::nfc(draft.answer.trim());
            Ok(vec![Action::Answer { text: serde_json::to_string_pretty(&draft)?, confidence: None }])
        })
    }

    /// Reads a draft back from the answer of the episode in which it was written.
    pub fn from_answer(answer: Option<&str>) -> Option<Self> {
        serde_json::from_str(answer?).ok()
    }

    /// Returns why the pages support the draft. The error tells the proposer what is wrong.
    pub fn check(&self, target_modes: &[FailureCode], pages: &[EvidencePage]) -> Result<String, String> {
        self.check_fields(target_modes)?;
        self.check_quotes(pages)?;
        require(!reveals(&self.question, &self.answer, 3), "the answer is in the question")?;
        if !self.calculation.trim().is_empty() {
            let quotes: Vec<_> = self.chain.iter().map(|link| text::nfc(&link.quote)).collect();
            calculation::check(&self.calculation, &self.answer, &quotes.join(" | "), &self.question)?;
            return Ok(format!("the answer follows from the quotes by {}", self.calculation));
        }
        // A results page repeats the query in its address, so the proposer could make such a page say anything.
        let has_answer_in_address =
            |page: &EvidencePage| reveals(&text::decode_form_field(&page.url), &self.answer, usize::MAX);
        let is_stated = self
            .chain
            .iter()
            .filter(|link| !pages.iter().any(|page| page.number == link.page && has_answer_in_address(page)))
            .any(|link| supports(&link.quote, &self.answer));
        require(
            is_stated,
            "the answer is in no quote, or only on a page whose address has it, and there is no calculation",
        )?;
        Ok("the answer is in a quote".to_owned())
    }

    fn check_fields(&self, target_modes: &[FailureCode]) -> Result<(), String> {
        let syllables = self.question.chars().filter(|c| ('가'..='힣').contains(c)).count();
        let is_korean = syllables >= 5 && 4 * syllables >= letters(&self.question).len();
        require(is_korean, "the question is not in Korean")?;
        let is_short = self.answer.chars().count() <= MAX_ANSWER_CHARS && !letters(&self.answer).is_empty();
        require(is_short, &format!("the answer must have from 1 to {MAX_ANSWER_CHARS} characters"))?;
        require(target_modes.contains(&self.mode), &format!("{} is not a mode that was asked for", self.mode))?;
        require(!self.chain.is_empty() && !self.checklist.is_empty(), "the chain or the checklist is empty")
    }

    fn check_quotes(&self, pages: &[EvidencePage]) -> Result<(), String> {
        for Link { page: number, quote, .. } in &self.chain {
            let page = pages.iter().find(|page| page.number == *number).ok_or(format!("there is no page {number}"))?;
            let wanted = comparable(&text::nfc(quote));
            let is_on_page = !wanted.is_empty() && contains_value(&comparable(&page.text), &wanted);
            require(
                is_on_page,
                &format!("page {number} does not say {:?}, word for word", text::truncate(quote, 200)),
            )?;
        }
        Ok(())
    }

    pub fn is_near_duplicate_of(&self, question: &str, answer: &str) -> bool {
        let ours = letter_pairs(&self.question);
        let theirs = letter_pairs(question);
        let similarity = 2.0 * ours.intersection(&theirs).count() as f64 / (ours.len() + theirs.len()) as f64;
        let has_same_answer = letters(&self.answer) == letters(answer);
        similarity >= if has_same_answer { DUPLICATE_SIMILARITY_WITH_SAME_ANSWER } else { DUPLICATE_SIMILARITY }
    }

    pub fn cites(&self, page: &EvidencePage) -> bool {
        self.chain.iter().any(|link| link.page == page.number)
    }

    /// Gives the task all that a grader and a labeller need: the answer, the chain and the checklist.
    pub fn add_rubric(&self, mut task: Task, pages: &[EvidencePage]) -> Task {
        let mut chain = Vec::new();
        for link in &self.chain {
            let cited = pages.iter().filter(|page| page.number == link.page);
            let sources: Vec<_> = cited.flat_map(|page| [&page.url].into_iter().chain(&page.frames)).collect();
            chain.push(json!({"step": link.fact, "quote": link.quote, "sources": sources}));
        }
        let calculation = self.calculation.trim();
        if !calculation.is_empty() {
            chain.push(json!({"step": calculation, "sources": []}));
        }
        task.rubric.expected_chain = chain;
        task.rubric.checklist = self.checklist.iter().map(|value| json!(value)).collect();
        task.rubric.answer = Some(self.answer.clone());
        task
    }
}

fn require(condition: bool, problem: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(problem.to_owned()) }
}

/// Whether a text gives the answer away. If the answer is a number of at least `min_digits` digits, that number gives
/// it away with any unit.
pub fn reveals(text: &str, answer: &str, min_digits: usize) -> bool {
    let text = comparable(text);
    let answer = without_glosses(answer);
    contains_value(&text, &comparable(&answer))
        || number_without_unit(&answer)
            .is_some_and(|number| number.len() >= min_digits && contains_value(&text, &number))
}

/// Whether a quote states the answer. A table cell may leave a number's unit to its header, but may not give another.
fn supports(quote: &str, answer: &str) -> bool {
    let is_cell = |number: String| quote.split_whitespace().any(|word| comparable(word) == number);
    reveals(quote, answer, usize::MAX) || number_without_unit(answer).is_some_and(is_cell)
}

/// Returns the number of an answer that is one number followed by a unit.
fn number_without_unit(answer: &str) -> Option<String> {
    static QUANTITY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([0-9.]+)[^0-9십백천만억조]{1,4}$"));
    Some(QUANTITY.captures(&comparable(answer))?[1].to_owned())
}

fn letters(text: &str) -> Vec<char> {
    text::fold(text).chars().filter(|c| c.is_alphanumeric()).collect()
}

fn letter_pairs(text: &str) -> HashSet<Vec<char>> {
    letters(text).windows(2).map(<[char]>::to_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::{reveals, supports};

    #[test]
    fn a_quote_may_lack_the_answers_unit_but_not_have_another() {
        assert!(supports("원주\t1,340\t0.5", "1340점"));
        assert!(supports("옆 73칸", "73칸"));
        assert!(!supports("71,700원", "71,700달러"));
        assert!(!supports("30% 할인", "30명"));
        assert!(reveals("옆 73칸", "73개", 2));
    }

    #[test]
    fn an_answer_is_seen_in_any_spacing_and_never_inside_a_longer_number() {
        assert!(reveals("실점\t134\t승률", "134점", 3));
        assert!(reveals("별뫼 동에 있다", "별뫼동 (Byeolmoe)", 3));
        assert!(reveals("7600원", "7,600원", 3));
        assert!(!reveals("1340점", "134점", 3));
        assert!(!reveals("5월 12일", "12명", 3));
        assert!(!reveals("300원", "300만 원", 3));
    }
}
