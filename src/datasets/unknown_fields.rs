//! This module examines the fields of a task that gilnun does not read, mostly by their names. Most are notes and can
//! be ignored, but a field that would decide a score cannot.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use crate::domain::task::Task;
use crate::text::{pattern, printable};

pub const USE_A_CHECK: &str = concat!(
    r#"Write it as a check, such as {"on": "answer", "contains": "32,900"}, "#,
    "or rename it note to have a judge rule without it",
);

const ADDRESS_NAMES: [&str; 11] =
    ["url", "link", "site", "web", "domain", "starturl", "startingurl", "weburl", "siteurl", "주소", "사이트"];
const UPLOAD_NAMES: [&str; 9] =
    ["file", "attachment", "attachments", "upload", "uploads", "uploadfile", "uploadfiles", "파일", "첨부파일"];
/// A field with one of these words in its name scores a task of any kind, or gives more correct answers.
const SCORING_WORDS: [&str; 14] = [
    "check", "checks", "eval", "evals", "rubric", "rubrics", "answer", "answers", "aliases", "gold", "golden", "truth",
    "정답", "채점",
];
/// A field with one of these words in its name scores a site task.
const SITE_SCORING_WORDS: [&str; 12] = [
    "evaluation",
    "evaluator",
    "criteria",
    "expected",
    "assert",
    "assertions",
    "verifier",
    "validator",
    "grader",
    "must",
    "contains",
    "답",
];
/// A field whose name begins with one of these words holds something that is needed to answer a question.
const ATTACHMENT_WORDS: [&str; 12] = [
    "image",
    "images",
    "img",
    "picture",
    "video",
    "options",
    "choices",
    "passage",
    "context",
    "이미지",
    "선택지",
    "지문",
];
/// A field whose name ends with one of these words is only a note, as `answer_type` and `check_date` are.
const NOTE_ENDINGS: [&str; 17] = [
    "type",
    "format",
    "source",
    "sources",
    "url",
    "urls",
    "date",
    "at",
    "by",
    "note",
    "notes",
    "steps",
    "time",
    "id",
    "explanation",
    "출처",
    "근거",
];

/// Returns whether a field with this name probably holds a web address.
pub fn is_address(name: &str) -> bool {
    ADDRESS_NAMES.contains(&words(name).concat().as_str())
}

/// Returns whether a field with this name may be meant as `files`.
pub fn is_upload(name: &str) -> bool {
    UPLOAD_NAMES.contains(&words(name).concat().as_str())
}

/// Refuses a task if ignoring one of its unknown fields would change its score.
pub fn require_harmless(unknown_names: &[String], task: &Task) -> Result<()> {
    unknown_names.iter().try_for_each(|name| require_harmless_field(name, task))
}

fn require_harmless_field(name: &str, task: &Task) -> Result<()> {
    static BASE64: LazyLock<Regex> = LazyLock::new(|| pattern("^[A-Za-z0-9+/]{16,}={0,2}$"));
    let words = words(name);
    let has_any = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
    let is_encrypted = has_any(&["canary"]) && BASE64.is_match(&task.brief.instruction);
    ensure!(
        !is_encrypted,
        "its text is encrypted with its canary, so the model would get the encrypted text. \
        Decrypt it as its publisher describes"
    );

    let name = printable(name, 60);
    let last_word = words.last().map_or("", String::as_str);
    let ends_like_note = NOTE_ENDINGS.contains(&last_word);
    if task.is_question() {
        let is_attachment = words.first().is_some_and(|first| ATTACHMENT_WORDS.contains(&first.as_str()));
        ensure!(
            !is_attachment,
            "{name} would not be shown, since a question is asked by its text alone. \
            Put it in problem, give the file the fields of an item, or rename it note"
        );
        ensure!(
            ends_like_note || !has_any(&SCORING_WORDS),
            "{name} would be ignored, since a question is graded by its answer alone. \
            Put every correct answer in the field answer, or rename it note"
        );
    } else {
        // A check on the final address may well be called `expected_url`.
        let is_note = ends_like_note && last_word != "url";
        let decides_score = has_any(&SCORING_WORDS) || has_any(&SITE_SCORING_WORDS);
        ensure!(
            is_note || !decides_score,
            "{name} looks as if it decides the score, and gilnun does not read it. {USE_A_CHECK}"
        );
    }
    Ok(())
}

/// Splits a name into lower-case words. `checkContains`, `Check contains` and `check_contains2` all give the same two.
fn words(name: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z]?[a-z]+|[A-Z]+|[가-힣]+"));
    WORD.find_iter(name).map(|word| word.as_str().to_lowercase()).collect()
}
