//! Finds where a reply names an option, by its letter, its number or its text. It does not know what is said of it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::text::{fold, pattern};

static MARK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:(?i:option|choice|선택지|보기|옵션) ?)?",
        r"[(\[<]*(?<sign>[A-Ja-j①-⑩]|[1-9] ?번)[)\]>]*(?: ?번)?(?: (?:선택지|보기|옵션))?"
    ))
});
/// Between an option's letter and its text.
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[.:,]? *[-–]? *\(?$"));
/// Between options that are named together.
static CONJUNCTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ *[,/&~·]? *(?:(?:또는|혹은|아니면|이?나|이?거나|와|과|및|그리고|or|and) *)?$"));
/// After a Korean word: a particle or a copula, and not more of the word.
const PARTICLES: &str = "입이은는을를가와과로으라예죠도의일인임나처다에요만";

#[derive(Debug)]
pub struct Mention {
    pub span: Range<usize>,
    /// Absent if it names several, as "A or B" does, and a letter with another option's text.
    pub option: Option<usize>,
    pub form: Form,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    Mark,
    Text,
    Both,
}

/// Without quotation marks, Markdown, TeX and chat templates' tokens. Circled numbers stay.
pub fn plain(reply: &str) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)<\|\w+\|>|</answer>|^\s*Assistant:|^ *(?:#+|[->•]) +|[*`$\r\x22“”‘「」]|__|\B[\x27’]|[\x27’]\B|\b[\x27’](?<particle>[가-힣])",
        )
    });
    static TEX: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\(?:text|textbf|mathrm|mathbf)\{"));
    let narrow = reply.chars().flat_map(|c| if is_circled(c) { vec![c] } else { c.nfkc().collect() });
    let text = String::from_iter(narrow).replace("<answer>", " Answer: ").replace(r"\boxed{", " Answer: (");
    MARKUP.replace_all(&TEX.replace_all(&text.replace('}', ")").replace('。', "."), "("), "$particle").trim().to_owned()
}

/// In the order of a `plain` text.
pub fn all(text: &str, options: &[String]) -> Vec<Mention> {
    let mut found = texts(text, options);
    for mark in marks(text, options) {
        // A letter may be a word of an option's text, as in 비타민 A.
        let overlaps = |other: &Mention| other.span.start < mark.span.end && mark.span.start < other.span.end;
        found.retain(|other| !overlaps(other) || other.option != mark.option || other.span.len() > mark.span.len());
        if !found.iter().any(overlaps) {
            found.push(mark);
        }
    }
    found.sort_by_key(|mention| mention.span.start);
    let spelt = merged(found, |first, next| with_its_text(text, first, next));
    merged(spelt, |first, next| together(text, first, next))
}

fn is_circled(sign: char) -> bool {
    ('①'..='⑩').contains(&sign)
}

fn marks(text: &str, options: &[String]) -> Vec<Mention> {
    static WORD_BEFORE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[A-Za-z0-9°]|\b[A-Za-z]\.|[A-Za-z]['’-])$"));
    static WORD_AFTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[A-Za-z0-9째]|[.'’-][A-Za-z]|\+)"));
    static LINE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:입니다)?\.? *(?:\n|$)"));
    let mark = |found: regex::Captures| {
        let sign = found.name("sign")?;
        let span = found.get_match().range();
        let first = sign.as_str().chars().next()?;
        let origin =
            ['A', 'a', '①', '1'].into_iter().find(|origin| (0..10).contains(&(first as i32 - *origin as i32)))?;
        let index = first as usize - origin as usize;
        let before = if text[span.start..].starts_with(['(', '[']) { "" } else { &text[..span.start] };
        let is_word = WORD_BEFORE.is_match(before) || WORD_AFTER.is_match(&text[sign.end()..]);
        let fits = match origin {
            'A' => true,
            'a' => {
                LINE_END.is_match(&text[span.end..])
                    || found[0].ends_with(')')
                    || (span.start == 0 && text[span.end..].starts_with(". "))
            }
            // Where the options are numbers themselves, "2번" may be the second or the one that says 2.
            _ => {
                let says_it =
                    |option: &String| fold(option).trim_end_matches(char::is_alphabetic) == fold(&first.to_string());
                options.iter().position(says_it).is_none_or(|other| other == index)
            }
        };
        (index < options.len() && fits && !is_word).then_some(Mention { span, option: Some(index), form: Form::Mark })
    };
    MARK.captures_iter(text).filter_map(mark).collect()
}

/// A longer text hides a shorter one inside it.
fn texts(text: &str, options: &[String]) -> Vec<Mention> {
    static NUMBER_BEFORE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[-−]|\d[.,/:])$"));
    static NUMBER_AFTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[.,/:]\d"));
    let text = text.to_ascii_lowercase();
    let forms = Vec::from_iter(options.iter().map(|option| plain(option).trim_end_matches('.').to_ascii_lowercase()));
    let mut by_length = Vec::from_iter(forms.iter().enumerate());
    by_length.retain(|(_, form)| form.len() > 1 || form.starts_with(|c: char| c.is_ascii_digit()));
    by_length.sort_by_key(|(_, form)| std::cmp::Reverse(form.len()));
    let mut found = Vec::<Mention>::new();
    for (index, form) in by_length {
        let option = Some(index).filter(|_| forms.iter().filter(|other| *other == form).count() == 1);
        for span in text.match_indices(form.as_str()).map(|(start, _)| start..start + form.len()) {
            let before = &text[..span.start];
            let after = &text[span.end..];
            let goes_on = before.ends_with(char::is_alphanumeric)
                || after.starts_with(|c: char| c.is_alphanumeric() && !PARTICLES.contains(c))
                || (form.starts_with(char::is_numeric)
                    && (NUMBER_BEFORE.is_match(before) || NUMBER_AFTER.is_match(after)));
            if !goes_on && found.iter().all(|other| other.span.end <= span.start || span.end <= other.span.start) {
                found.push(Mention { span, option, form: Form::Text });
            }
        }
    }
    found
}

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

/// As in "B. 부산" and "부산(B)".
fn with_its_text(text: &str, first: &Mention, next: &Mention) -> Option<Mention> {
    static ENDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\)?(?:입니다|이다)?\.? *(?:\n|$)"));
    let gap = &text[first.span.end..next.span.start];
    let after = &text[next.span.end..];
    let is_pair = match (first.form, next.form) {
        // The English article.
        (Form::Mark, Form::Text)
            if &text[first.span.start..next.span.start] == "A "
                && text[next.span.clone()].starts_with(char::is_lowercase) =>
        {
            return Some(Mention { span: first.span.start..next.span.end, ..*next });
        }
        (Form::Mark, Form::Text) => SEPARATOR.is_match(gap),
        (Form::Text, Form::Mark) => gap.trim_matches(' ').is_empty() && text[next.span.start..].starts_with('('),
        _ => false,
    };
    let agree = first.option == next.option || next.option.is_none();
    let span = first.span.start..next.span.end + usize::from(gap.ends_with('(') && after.starts_with(')'));
    (is_pair && (agree || ENDS.is_match(after))).then_some(Mention {
        span,
        option: first.option.filter(|_| agree),
        form: Form::Both,
    })
}

/// As in "A 또는 B". A comma may also begin a clause on another option, as in "B, A는 오답".
fn together(text: &str, first: &Mention, next: &Mention) -> Option<Mention> {
    static SUBJECT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[은는]| is\b)"));
    let gap = text.get(first.span.end..next.span.start)?;
    let begins_clause = gap.trim() == "," && first.option.is_some() && SUBJECT.is_match(&text[next.span.end..]);
    (CONJUNCTION.is_match(gap) && !begins_clause).then(|| Mention {
        span: first.span.start..next.span.end,
        option: first.option.filter(|_| first.option == next.option),
        form: next.form,
    })
}
