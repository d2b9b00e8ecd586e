//! Fields that gilnun does not read. Most are notes and can be ignored, but one that would decide a score cannot.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::Regex;

use super::Task;
use crate::text::{pattern, printable};

pub const USE_A_CHECK: &str = r#"Write it as a check, such as {"on": "answer", "contains": "32,900"}, or rename it note to have a judge rule without it"#;

/// In the name of a field that scores any task, or gives it further right answers.
const SCORING: [&str; 14] = [
    "check", "checks", "eval", "evals", "rubric", "rubrics", "answer", "answers", "aliases", "gold", "golden", "truth",
    "정답", "채점",
];
/// Likewise for a site task.
const SCORING_A_SITE: [&str; 12] = [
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
/// A name that begins so is of something that a question cannot be answered without.
const SHOWN: [&str; 12] = [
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
/// A name that ends so is of a note on such a field, as `answer_type` and `check_date` are.
const ABOUT: [&str; 17] = [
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

pub fn is_address(name: &str) -> bool {
    ["url", "link", "site", "web", "domain", "starturl", "startingurl", "weburl", "siteurl", "주소", "사이트"]
        .contains(&&*words(name).concat())
}

/// `names` are those of the record's fields that were not read.
pub fn refuse_what_decides_a_score(names: &[String], task: &Task) -> Result<()> {
    static BASE64: LazyLock<Regex> = LazyLock::new(|| pattern("^[A-Za-z0-9+/]{16,}={0,2}$"));
    for name in names {
        let words = words(name);
        let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
        ensure!(
            !(has(&["canary"]) && BASE64.is_match(&task.brief.instruction)),
            "its text is encrypted with its canary, and would be asked as it stands. Decrypt it as its publisher describes"
        );
        // A check on the final address may well be called `expected_url`.
        let is_note =
            words.last().is_some_and(|last| ABOUT.contains(&last.as_str()) && (task.is_question() || last != "url"));
        let name = printable(name, 60);
        match task.is_question() {
            true if words.first().is_some_and(|first| SHOWN.contains(&first.as_str())) => {
                bail!(
                    "{name} would not be shown, since a question is asked by its text alone. Put it in problem, give the file the fields of an item, or rename it note"
                )
            }
            _ if is_note => {}
            true if has(&SCORING) => {
                bail!(
                    "{name} would be ignored, since a question is graded by its answer alone. Put all that is right in answer, or rename it note"
                )
            }
            false if has(&SCORING) || has(&SCORING_A_SITE) => {
                bail!("{name} looks as if it decides the score, and gilnun does not read it. {USE_A_CHECK}")
            }
            _ => {}
        }
    }
    Ok(())
}

/// In lower case: `checkContains`, `Check contains` and `check_contains2` have the same two.
fn words(name: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z]?[a-z]+|[A-Z]+|[가-힣]+"));
    WORD.find_iter(name).map(|word| word.as_str().to_lowercase()).collect()
}
