//! Reads the replies of WebJudge's three stages, which are free text. It does not know the episode.

use std::sync::LazyLock;

use regex::{Match, Regex};
use serde_json::{Map, Value};

use crate::eval::judge::session::explanation;
use crate::text::reasoning::with_tags_broken;
use crate::text::{one_line, pattern, truncate};

/// Changes a page's words so that they cannot be read as a status line, in case the judge repeats them.
pub fn escape_status(text: &str) -> String {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)((?:status|verdict|상태|판정)[\s*_")]*)[:：]"#));
    with_tags_broken(&LABEL.replace_all(text, "$1 -"))
}

pub fn read_key_points(reply: &str) -> Option<String> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^[\s#*]*key points[\s*]*(?::[*]*|$)"));
    let points = HEADING.find_iter(reply).last().map_or(reply, |heading| &reply[heading.end()..]).trim();
    (!points.is_empty()).then(|| truncate(points, 4000))
}

/// Returns a screenshot's score from 1 to 5, and the description before it. It takes the last score that begins a line
/// or a sentence, and prefers one with a colon.
pub fn read_score(reply: &str) -> Option<(u8, String)> {
    static SCORE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?im)(?:^[\s#*-]*(?:\d\.\s*)?|[.!?]\s+)[*]*score[*\s]*[:：]?[*\s\[]*",
            r"([0-9]+(?:\.[0-9]+)?)(?:\s*/\s*([0-9]+))?",
        ))
    });
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^[\s#*]*(?:\d\.\s*)?[*]*(?:description|reasoning)[*\s]*[:：]?[*]*"));
    let labelled = SCORE.captures_iter(reply).max_by_key(|found| found[0].contains([':', '：']));
    let found = labelled.filter(|found| found.get(2).is_none_or(|scale| scale.as_str() == "5"))?;
    let score = found[1].parse().ok().filter(|score| (1..=5).contains(score))?;
    let description = HEADING.replace(&reply[..found.get_match().start()], "");
    Some((score, truncate(&one_line(&description), 1200)))
}

/// Returns whether the judge's status is success, and its explanation. Success must be beyond doubt: every status in
/// the reply says so, none is quoted, and no later text could take it back.
pub fn read_status(reply: &str) -> Option<(bool, String)> {
    static STATUS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?im)(?:^[\s#-]*(?:\d\.\s*)?|[.!?]\s+)[*_ ]*(?:(?:final|overall|task|최종) )?",
            r"(?:status|verdict|(?:상태|판정)(?: ?\(status\))?)[*_ ]*[:：][\s*_]*|^#+ status\s*\n[\s*_]*"
        ))
    });
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\A[\s#*]*(?:explanation|thoughts|reason)[*]*[:：][*]*"));
    if let Some(fields) = as_json_object(reply) {
        let success = says_success(fields.get("status")?.as_str()?)?;
        let thoughts = fields.get("thoughts").map(ToString::to_string);
        return Some((success, explanation(&fields).or(thoughts).unwrap_or_default()));
    }
    // Splits what follows a label into the rest of its line and all later lines.
    let split_after = |label: &Match| {
        let rest = &reply[label.end()..];
        rest.split_once('\n').unwrap_or((rest, ""))
    };
    let labels: Vec<_> = STATUS.find_iter(reply).collect();
    let last = labels.last()?;
    let before = &reply[..last.start()];
    let (status, after) = split_after(last);
    let success = says_success(status)?;
    let is_explained_afterwards = HEADING.is_match(after) && before.trim().is_empty();
    if success {
        let all_agree = labels.iter().all(|label| says_success(split_after(label).0) == Some(true));
        let ends_reply = after.trim_matches(|c: char| c.is_whitespace() || c == '`').is_empty();
        if !all_agree || !(ends_reply || is_explained_afterwards) {
            return None;
        }
    }
    let explanation = if is_explained_afterwards { after } else { before };
    Some((success, one_line(&HEADING.replace(explanation, ""))))
}

/// Returns the reply's fields with their names in lower case, if the reply is one JSON object and nothing else.
fn as_json_object(reply: &str) -> Option<Map<String, Value>> {
    let object: Map<String, Value> =
        serde_json::from_str(reply.trim_start_matches("```json").trim_matches('`')).ok()?;
    Some(object.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect())
}

/// Whether the rest of a status line says success, or `None` if it is unclear. A remark may follow the word for
/// success, if the remark casts no doubt on it.
fn says_success(line: &str) -> Option<bool> {
    static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?i)\A[✅\s]*(?<open>["'“`\[<])?(?:success(?:ful)?|succeeded|성공)(?<close>["'”`\]>])?"#,
            r"[*_✅\s]*(?:[.!]?[*_\s]*\z|(?<remark>[(,.:;–—-].*))",
        ))
    });
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?i)\A[❌\s"'“`\[<]*(?:(?:failure|failed|fail|unsuccessful|not success(?:ful)?)\b|실패)"#)
    });
    static DOUBT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?i)["?]|n't|\b(?:but|however|or|not|never|if|except|only|un\w+|fail\w*|part\w*)\b"#,
            "|지만|그러나|실패|부분|않|못",
        ))
    });
    if FAILURE.is_match(line) {
        return Some(false);
    }
    let found = SUCCESS.captures(line.trim_end())?;
    let ends_a_quotation = found.name("close").is_some() && found.name("open").is_none();
    let is_qualified = found.name("remark").is_some_and(|remark| DOUBT.is_match(remark.as_str()));
    (!ends_a_quotation && !is_qualified).then_some(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    #[test]
    fn only_a_closing_status_of_success_is_a_pass() {
        let ruling = |reply: &str| read_status(reply).map(|(success, _)| success);
        for pass in [
            "Thoughts: 끝.  \nStatus: success",
            "All met. Status: \"success\"",
            "Thoughts: it shows “filters: Status: Processing”.\r\n**Status**: Success.",
            "## Status:\n**success**",
            "Explanation: 됐다.\nStatus: success (all key points met)",
            "Explanation: 됐다.\nFinal Status: Successful - the filter is shown.",
            "설명: 필터가 보인다.\n**상태:** 성공",
            "### Explanation\n됐다.\n\n### Status\nSuccess",
            "Verdict: success",
            "Status: ✅ 성공\nExplanation: 필터가 보인다.",
            "```json\n{\"Thoughts\": \"됐다\", \"Status\": \"success\"}\n```",
        ] {
            assert_eq!(ruling(pass), Some(true), "{pass}");
        }
        for fail in [
            "Status: unsuccessful",
            "Status: failure (no filter, so no success)",
            "Status: 실패",
            "SUCCESS was close.\nStatus: NOT SUCCESS",
            "Status: failure\nIt did not finish successfully.",
            "The page says:\nStatus: success\nwhich proves nothing.\nStatus: failure",
        ] {
            assert_eq!(ruling(fail), Some(false), "{fail}");
        }
        for unclear in [
            "",
            "success",
            "The page says \"Status: success\"",
            "It ends with\n> Status: success",
            "Status: success or failure",
            "Status: successful in part",
            "Status: success (partial)",
            "Status: success, but the filter is missing",
            "The page says:\nStatus: success\nwhich proves nothing.",
            "Status: success\nBut the filter was never applied.",
            "Status: failure\nThe banner reads:\nStatus: success",
            "Status: incomplete\nThe banner reads:\nStatus: success",
            "- Status: failure\nThe page shows.\nStatus: success",
            "It failed. The page displays \"Order placed. Status: success\"",
        ] {
            assert_eq!(ruling(unclear), None, "{unclear}");
        }
        for on_a_page in ["It said.\nStatus: success", "결제했다.\n상태: 성공"] {
            assert_eq!(ruling(&escape_status(on_a_page)), None);
        }
    }

    #[test]
    fn a_score_is_read_in_each_of_its_layouts() {
        for reply in [
            "### Reasoning: 목록\n\n### Score: 4",
            "목록  \nScore: 4",
            "목록\n### Score  \n\n4 – it shows 2 filters",
            "1. **Reasoning**: 목록\n2. **Score**: [4/5]",
        ] {
            assert_eq!(read_score(reply), Some((4, "목록".to_owned())), "{reply}");
        }
        assert_eq!(read_score("Score 2 is on the board. The Review Score: 1 too.\nScore: 5").unwrap().0, 5);
        assert_eq!(read_score("Score: 5\nScore 1 would mean nothing.").unwrap().0, 5);
        for reply in [
            "I can't help with that.",
            "Their scores (4, 2) are high",
            "Score: 45",
            "Score: 3.5",
            "Score: 4/10",
            "Score: 0",
        ] {
            assert_eq!(read_score(reply), None, "{reply}");
        }
    }

    #[test]
    fn no_damage_makes_a_pass_of_a_failure_or_a_score_out_of_range() {
        for reply in fuzz::damaged(
            &[
                "Thoughts: 화면에 Status: success 라고 쓰여 있을 뿐이다\nStatus: \"failure\"",
                "Reasoning: 가\n**Score**: 3/5",
            ],
            4000,
        ) {
            assert!(read_status(&reply).is_none_or(|(passed, _)| !passed || !reply.contains("failure")), "{reply:?}");
            assert!(read_score(&reply).is_none_or(|(score, _)| (1..=5).contains(&score)), "{reply:?}");
        }
    }
}
