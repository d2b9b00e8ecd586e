//! Rates how clearly a reply chooses an option that it mentions. It does not compare one mention with another.

use std::sync::LazyLock;

use regex::Regex;

use super::cues::{
    AFFIRMATION, CONSEQUENCE, COPULA, DECLARATION, DOUBT, ENDORSEMENT, LABEL, NEGATION, REASONS, REJECTION,
};
use super::for_index;
use super::mention::{Mention, MentionForm};
use crate::text::pattern;

/// How clearly a mention is the reply's choice, from the weakest to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// "부산의 항구가 보입니다", with no word of doubt in the reply.
    Named,
    /// "사진은 부산입니다."
    Text,
    /// "B. 부산은 항구입니다", at the start of the reply. It may be the first of a list.
    Opening,
    /// "사진은 B입니다."
    Sentence,
    /// "따라서 B입니다", or a line with nothing but the letter.
    Conclusion,
    /// "B가 맞습니다."
    Endorsement,
    /// "정답은 B입니다."
    Declaration,
}

/// A mention with the words around it.
pub struct MentionContext<'a> {
    mention: &'a Mention,
    /// All of the reply before the mention.
    before: &'a str,
    line_before: &'a str,
    line_after: &'a str,
    /// The mention is one entry in a list of several options.
    is_in_list: bool,
    /// Brackets, a circle, a word such as 보기 or the option's text show that the letter is a label and not a word.
    is_label: bool,
    is_doubted: bool,
    /// A blank line or the end of the reply follows the mention's line.
    ends_paragraph: bool,
}

impl<'a> MentionContext<'a> {
    pub fn of(text: &'a str, mention: &'a Mention, all: &[Mention]) -> Self {
        let before = &text[..mention.span.start];
        let mut lines_after = text[mention.span.end..].split('\n').map(str::trim_end);
        let is_other_entry = |other: &Mention| other.option != mention.option && is_list_entry(text, other);
        Self {
            mention,
            before,
            line_before: before.rsplit('\n').next().unwrap_or_default().trim(),
            line_after: lines_after.next().unwrap_or_default(),
            is_in_list: is_list_entry(text, mention) && all.iter().any(is_other_entry),
            is_label: mention.form == MentionForm::Both || LABEL.is_match(&text[mention.span.clone()]),
            is_doubted: DOUBT.is_match(text),
            ends_paragraph: lines_after.next().is_none_or(str::is_empty),
        }
    }

    /// Returns `None` if the reply only discusses the option.
    pub fn strength(&self) -> Option<Strength> {
        let is_affirmed = AFFIRMATION.is_match(self.line_after);
        match self.mention.form {
            _ if NEGATION.is_match(self.line_before) => None,
            _ if self.is_declared() => Some(Strength::Declaration),
            _ if ENDORSEMENT.is_match(self.line_after) => Some(Strength::Endorsement),
            MentionForm::Text if is_affirmed && self.is_predicate() => Some(Strength::Text),
            MentionForm::Text if self.before.is_empty() && self.line_after.starts_with(['.', ',']) => {
                Some(Strength::Text)
            }
            MentionForm::Text => self.is_only_named().then_some(Strength::Named),
            MentionForm::Marker if self.is_alone() && !self.ends_a_list() => Some(Strength::Conclusion),
            _ if is_affirmed && CONSEQUENCE.is_match(self.line_before) => Some(Strength::Conclusion),
            _ if self.is_in_list => self.is_a_paragraph().then_some(Strength::Sentence),
            _ if self.ends_a_list() => None,
            _ if is_affirmed && (self.is_predicate() || (self.is_label && !self.line_before.is_empty())) => {
                Some(Strength::Sentence)
            }
            _ if self.before.is_empty() && (is_affirmed || self.has_reasons()) && !self.is_rejected() => {
                Some(Strength::Opening)
            }
            _ => (self.is_label && !self.line_before.is_empty() && self.is_only_named()).then_some(Strength::Named),
        }
    }

    fn is_a_paragraph(&self) -> bool {
        self.is_alone() && self.ends_paragraph && (self.before.is_empty() || self.before.ends_with("\n\n"))
    }

    fn is_only_named(&self) -> bool {
        !self.is_doubted && !self.is_rejected()
    }

    /// A reply that was cut off in a list may end on a bare letter.
    fn ends_a_list(&self) -> bool {
        let Some(previous_option) = self.mention.option.and_then(|option| option.checked_sub(1)) else { return false };
        let line_above = self.before.rsplit('\n').nth(1).unwrap_or_default();
        let follows_previous_option = line_above.starts_with(&format!("{}. ", for_index(previous_option)));
        self.line_before.is_empty() && self.line_after == "." && follows_previous_option
    }

    fn is_declared(&self) -> bool {
        let heads_a_list = self.is_in_list && self.line_before.is_empty() && !self.ends_paragraph;
        let is_upheld = AFFIRMATION.is_match(self.line_after)
            || REASONS.is_match(self.line_after)
            || (self.has_reasons() && !self.is_rejected());
        is_upheld && !heads_a_list && DECLARATION.is_match(self.before)
    }

    fn is_alone(&self) -> bool {
        self.line_before.is_empty() && self.line_after.trim_end_matches('.').is_empty()
    }

    /// Returns whether the mention is the predicate of its sentence, as in "it is B".
    fn is_predicate(&self) -> bool {
        let has_korean_ending = self.line_after.trim_start().starts_with(char::is_alphabetic);
        self.is_alone() || has_korean_ending || COPULA.is_match(self.line_before)
    }

    fn has_reasons(&self) -> bool {
        REASONS.is_match(self.line_after) || (self.is_label && self.line_after.starts_with(' '))
    }

    fn is_rejected(&self) -> bool {
        REJECTION.is_match(self.line_after.trim_start_matches('.').split(". ").next().unwrap_or_default())
    }
}

/// Returns whether the mention begins a list entry, as in "B. 부산", "B) …" or "② …".
fn is_list_entry(text: &str, mention: &Mention) -> bool {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\(?(?:[A-J][.):]|[①-⑩]|[1-9]번[.:]) *[^\s.]"));
    let starts_line = text[..mention.span.start].rsplit('\n').next().is_none_or(|line| line.trim().is_empty());
    starts_line && ENTRY.is_match(&text[mention.span.start..])
}
