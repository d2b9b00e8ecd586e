//! Finds where a reply names an option by its letter, number or text. It does not know what the reply says about it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

use crate::text::{fold, pattern};

/// Matches an option's marker: its letter or its number, with any brackets and any word such as "option".
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:(?i:option|choice|선택지|보기|옵션) ?)?",
        r"[(\[<]*(?<sign>[A-Ja-j①-⑩]|[1-9] ?번)[)\]>]*(?: ?번)?(?: (?:선택지|보기|옵션))?"
    ))
});
/// Matches what stands between an option's letter and its text.
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[.:,]? *[-–]? *\(?$"));
/// Matches what stands between options that are named together.
static CONJUNCTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ *[,/&~·]? *(?:(?:또는|혹은|아니면|이?나|이?거나|와|과|및|그리고|or|and) *)?$"));
/// After a Korean word, these syllables begin a particle or a copula. They do not continue the word.
const PARTICLES: &str = "입이은는을를가와과로으라예죠도의일인임나처다에요만";

#[derive(Debug)]
pub struct Mention {
    pub span: Range<usize>,
    /// The option's index. It is `None` if the mention is ambiguous, as "A or B" is, or as a letter is that comes with
    /// another option's text.
    pub option: Option<usize>,
    pub form: MentionForm,
}

/// Whether a mention names its option by the marker, by the text, or by both.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MentionForm {
    Marker,
    Text,
    Both,
}

/// Removes quotation marks, Markdown, TeX and chat templates' tokens. Circled numbers stay.
pub fn without_markup(reply: &str) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?m)<\|\w+\|>|</answer>|^\s*Assistant:|^ *(?:#+|[->•]) +|[*`$\r\x22“”‘「」]|__|\B[\x27’]|[\x27’]\B",
            r"|\b[\x27’](?<particle>[가-힣])",
        ))
    });
    static TEX: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\(?:text|textbf|mathrm|mathbf)\{"));
    let normalized = reply.chars().flat_map(|c| if is_circled(c) { vec![c] } else { c.nfkc().collect() });
    let text = String::from_iter(normalized)
        .replace("<answer>", " Answer: ")
        .replace(r"\boxed{", " Answer: (")
        .replace('}', ")")
        .replace('。', ".");
    let without_tex = TEX.replace_all(&text, "(");
    MARKUP.replace_all(&without_tex, "$particle").trim().to_owned()
}

/// Returns the mentions in reading order. The text must come from [`without_markup`].
pub fn find_all(text: &str, options: &[String]) -> Vec<Mention> {
    let mut found = find_option_texts(text, options);
    for marker in find_markers(text, options) {
        // A letter may be a word of an option's text, as in 비타민 A.
        let overlaps = |other: &Mention| other.span.start < marker.span.end && marker.span.start < other.span.end;
        found.retain(|other| !overlaps(other) || other.option != marker.option || other.span.len() > marker.span.len());
        if !found.iter().any(overlaps) {
            found.push(marker);
        }
    }
    found.sort_by_key(|mention| mention.span.start);
    let paired = merged(found, |first, next| join_marker_and_text(text, first, next));
    merged(paired, |first, next| join_alternatives(text, first, next))
}

fn is_circled(sign: char) -> bool {
    ('①'..='⑩').contains(&sign)
}

fn find_markers(text: &str, options: &[String]) -> Vec<Mention> {
    MARKER.captures_iter(text).filter_map(|found| marker_mention(text, &found, options)).collect()
}

/// Returns `None` if what looks like a marker is part of a word, or names no option.
fn marker_mention(text: &str, found: &Captures, options: &[String]) -> Option<Mention> {
    static WORD_BEFORE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[A-Za-z0-9°]|\b[A-Za-z]\.|[A-Za-z]['’-])$"));
    static WORD_AFTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[A-Za-z0-9째]|[.'’-][A-Za-z]|\+)"));
    static LINE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:입니다)?\.? *(?:\n|$)"));
    let sign = found.name("sign")?;
    let span = found.get_match().range();
    let symbol = sign.as_str().chars().next()?;
    let series_start =
        ['A', 'a', '①', '1'].into_iter().find(|start| (0..10).contains(&(symbol as i32 - *start as i32)))?;
    let index = symbol as usize - series_start as usize;
    let before = if text[span.start..].starts_with(['(', '[']) { "" } else { &text[..span.start] };
    let after = &text[span.end..];
    let is_in_word = WORD_BEFORE.is_match(before) || WORD_AFTER.is_match(&text[sign.end()..]);
    let is_marker = match series_start {
        'A' => true,
        'a' => LINE_END.is_match(after) || found[0].ends_with(')') || (span.start == 0 && after.starts_with(". ")),
        // If the options are numbers themselves, "2번" may mean the second option or the option that says 2.
        _ => {
            let number = fold(&symbol.to_string());
            let is_that_number = |option: &String| fold(option).trim_end_matches(char::is_alphabetic) == number;
            options.iter().position(is_that_number).is_none_or(|other| other == index)
        }
    };
    (index < options.len() && is_marker && !is_in_word).then_some(Mention {
        span,
        option: Some(index),
        form: MentionForm::Marker,
    })
}

/// Finds the options' own texts. A longer text hides a shorter one inside it.
fn find_option_texts(text: &str, options: &[String]) -> Vec<Mention> {
    static NUMBER_BEFORE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[-−]|\d[.,/:])$"));
    static NUMBER_AFTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[.,/:]\d"));
    let text = text.to_ascii_lowercase();
    let option_texts =
        Vec::from_iter(options.iter().map(|option| without_markup(option).trim_end_matches('.').to_ascii_lowercase()));
    let mut by_length = Vec::from_iter(option_texts.iter().enumerate());
    by_length.retain(|(_, form)| form.len() > 1 || form.starts_with(|c: char| c.is_ascii_digit()));
    by_length.sort_by_key(|(_, form)| std::cmp::Reverse(form.len()));
    let mut found = Vec::<Mention>::new();
    for (index, form) in by_length {
        let is_unique = option_texts.iter().filter(|other| *other == form).count() == 1;
        let option = is_unique.then_some(index);
        for span in text.match_indices(form.as_str()).map(|(start, _)| start..start + form.len()) {
            let before = &text[..span.start];
            let after = &text[span.end..];
            let is_in_word = before.ends_with(char::is_alphanumeric)
                || after.starts_with(|c: char| c.is_alphanumeric() && !PARTICLES.contains(c))
                || (form.starts_with(char::is_numeric)
                    && (NUMBER_BEFORE.is_match(before) || NUMBER_AFTER.is_match(after)));
            let is_hidden = found.iter().any(|other| span.start < other.span.end && other.span.start < span.end);
            if !is_in_word && !is_hidden {
                found.push(Mention { span, option, form: MentionForm::Text });
            }
        }
    }
    found
}

/// Replaces each two neighbours with the one mention that `join` makes of them, if it makes one.
fn merged(mentions: Vec<Mention>, join: impl Fn(&Mention, &Mention) -> Option<Mention>) -> Vec<Mention> {
    let mut merged = Vec::new();
    for next in mentions {
        let joined = merged.last().and_then(|last| join(last, &next));
        if joined.is_some() {
            merged.pop();
        }
        merged.push(joined.unwrap_or(next));
    }
    merged
}

/// Joins a marker and an option's text, as in "B. 부산" and "부산(B)".
fn join_marker_and_text(text: &str, first: &Mention, next: &Mention) -> Option<Mention> {
    static ENDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\)?(?:입니다|이다)?\.? *(?:\n|$)"));
    let gap = &text[first.span.end..next.span.start];
    let after = &text[next.span.end..];
    let is_pair = match (first.form, next.form) {
        // This "A" is the English article.
        (MentionForm::Marker, MentionForm::Text)
            if &text[first.span.start..next.span.start] == "A "
                && text[next.span.clone()].starts_with(char::is_lowercase) =>
        {
            return Some(Mention { span: first.span.start..next.span.end, ..*next });
        }
        (MentionForm::Marker, MentionForm::Text) => SEPARATOR.is_match(gap),
        (MentionForm::Text, MentionForm::Marker) => {
            gap.trim_matches(' ').is_empty() && text[next.span.start..].starts_with('(')
        }
        _ => false,
    };
    let agree = first.option == next.option || next.option.is_none();
    if !is_pair || !(agree || ENDS.is_match(after)) {
        return None;
    }
    let closes_bracket = gap.ends_with('(') && after.starts_with(')');
    let span = first.span.start..next.span.end + usize::from(closes_bracket);
    Some(Mention { span, option: first.option.filter(|_| agree), form: MentionForm::Both })
}

/// Joins options that are named together, as in "A 또는 B". A comma may instead begin a clause about another option,
/// as in "B, A는 오답".
fn join_alternatives(text: &str, first: &Mention, next: &Mention) -> Option<Mention> {
    static SUBJECT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[은는]| is\b)"));
    let gap = text.get(first.span.end..next.span.start)?;
    let begins_clause = gap.trim() == "," && first.option.is_some() && SUBJECT.is_match(&text[next.span.end..]);
    (CONJUNCTION.is_match(gap) && !begins_clause).then(|| Mention {
        span: first.span.start..next.span.end,
        option: first.option.filter(|_| first.option == next.option),
        form: next.form,
    })
}
