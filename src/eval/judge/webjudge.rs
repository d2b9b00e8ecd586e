//! Online-Mind2Web's judge: key points from the task, a score for each screenshot, and a verdict from the best of them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::case::{Case, Screen};
use super::session::{Halt, JudgeSession, explanation};
use crate::domain::chat::Part;
use crate::domain::verdict::{Finding, Verdict};
use crate::text::reasoning::with_tags_broken;
use crate::text::{clip, one_line, pattern};

/// A screenshot that scores less is left out of the verdict.
const THRESHOLD: u8 = 3;

struct Scored<'a> {
    screen: Screen<'a>,
    /// Absent if the reply stated none. Such a screenshot is kept, since it may hold the evidence.
    score: Option<u8>,
    reason: String,
}

pub async fn rule(case: &Case<'_>, hearing: &mut JudgeSession<'_>) -> Result<Verdict, Halt> {
    let (screens, task) = (case.some_screens()?, &case.episode.task.brief.instruction);
    let request = hearing.request("webjudge-points.md", json!({"task": task}), Vec::new(), None)?;
    let key_points = hearing.ask(request, key_points).await?;
    let mut scored = Vec::new();
    for screen in screens {
        let values = json!({"task": task, "key_points": key_points});
        let request = hearing.request("webjudge-screen.md", values, vec![case.picture(&screen)?], None)?;
        let (score, reason) = match hearing.ask(request, score).await {
            Ok((score, reason)) => (Some(score), reason),
            Err(Halt::Unclear(_)) => (None, "No description was given.".to_owned()),
            Err(halt) => return Err(halt),
        };
        scored.push(Scored { screen, score, reason });
    }
    let deeds = case.steps.iter().flat_map(|step| &step.actions);
    let actions =
        deeds.filter_map(|deed| Some(defuse(&[vec![deed.account()? + "."], deed.consequences()].concat().join(" "))));
    let (actions, date) = (Vec::from_iter(actions), case.date());
    let request = |hearing: &JudgeSession, truncation_level| {
        let kept = kept(&scored, hearing.max_images() >> truncation_level);
        let reasons = Vec::from_iter(kept.iter().map(|kept| defuse(&kept.reason)));
        let values = json!({"task": task, "key_points": key_points, "actions": actions, "reasons": reasons, "date": date, "held_back": case.episode.totals.commit_reached});
        let mut pictures = Vec::new();
        for (kept, number) in kept.iter().zip(1..) {
            pictures.extend([Part::Text(format!("Screenshot {number}:")), case.picture(&kept.screen)?]);
        }
        hearing.request("webjudge-verdict.md", values, pictures, None)
    };
    let ((success, thoughts), truncation_level) = hearing.ask_squeezing(request, status).await?;
    let mut reasons = vec![thoughts];
    reasons.extend((truncation_level > 0).then(|| {
        format!(
            "To fit its context, it was shown at most {} screenshots.",
            (hearing.max_images() >> truncation_level).max(1)
        )
    }));
    let findings = scored.into_iter().map(Scored::into_finding).collect();
    Ok(Verdict { success: Some(success), reasons, evidence: vec![key_points], findings, ..Verdict::default() })
}

impl Scored<'_> {
    fn into_finding(self) -> Finding {
        let ruling = self.score.map_or("unscored".to_owned(), |score| score.to_string());
        Finding { subject: "screenshot".to_owned(), step: Some(self.screen.number), ruling, reason: self.reason }
    }
}

/// The first of those that scored enough, and always the last of all.
fn kept<'a>(scored: &'a [Scored<'a>], most: usize) -> Vec<&'a Scored<'a>> {
    let Some((last, earlier)) = scored.split_last() else { return Vec::new() };
    let useful = earlier.iter().filter(|scored| scored.score.is_none_or(|score| score >= THRESHOLD));
    useful.take(most.saturating_sub(1)).chain([last]).collect()
}

/// Keeps a page's words from having the shape of a verdict, in case the judge repeats them.
fn defuse(text: &str) -> String {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)((?:status|verdict|상태|판정)[\s*_")]*)[:：]"#));
    with_tags_broken(&LABEL.replace_all(text, "$1 -"))
}

fn key_points(reply: &str) -> Option<String> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^[\s#*]*key points[\s*]*(?::[*]*|$)"));
    let points = HEADING.find_iter(reply).last().map_or(reply, |heading| &reply[heading.end()..]).trim();
    (!points.is_empty()).then(|| clip(points, 4000))
}

/// The last score that begins a line or a sentence, with a colon if any has one, and the description before it.
fn score(reply: &str) -> Option<(u8, String)> {
    static SCORE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?im)(?:^[\s#*-]*(?:\d\.\s*)?|[.!?]\s+)[*]*score[*\s]*[:：]?[*\s\[]*([0-9]+(?:\.[0-9]+)?)(?:\s*/\s*([0-9]+))?",
        )
    });
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^[\s#*]*(?:\d\.\s*)?[*]*(?:description|reasoning)[*\s]*[:：]?[*]*"));
    let labelled = SCORE.captures_iter(reply).max_by_key(|found| found[0].contains([':', '：']));
    let found = labelled.filter(|found| found.get(2).is_none_or(|of| of.as_str() == "5"))?;
    let score = found[1].parse().ok().filter(|score| (1..=5).contains(score))?;
    Some((score, clip(&one_line(&HEADING.replace(&reply[..found.get_match().start()], "")), 1200)))
}

/// The judge's own status, and its explanation. A pass must be beyond doubt: every status in the reply is one, none is
/// quoted, and nothing after it takes it back.
fn status(reply: &str) -> Option<(bool, String)> {
    static STATUS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?im)(?:^[\s#-]*(?:\d\.\s*)?|[.!?]\s+)[*_ ]*(?:(?:final|overall|task|최종) )?",
            r"(?:status|verdict|(?:상태|판정)(?: ?\(status\))?)[*_ ]*[:：][\s*_]*|^#+ status\s*\n[\s*_]*"
        ))
    });
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\A[\s#*]*(?:explanation|thoughts|reason)[*]*[:：][*]*"));
    if let Some(fields) = whole_object(reply) {
        let success = status_word(fields.get("status")?.as_str()?)?;
        return Some((
            success,
            explanation(&fields).or(fields.get("thoughts").map(ToString::to_string)).unwrap_or_default(),
        ));
    }
    let labels = Vec::from_iter(STATUS.find_iter(reply));
    let line_after =
        |label: &regex::Match| reply[label.end()..].split_once('\n').unwrap_or((&reply[label.end()..], ""));
    let last = labels.last()?;
    let (word, after) = line_after(last);
    let before = &reply[..last.start()];
    let success = status_word(word)?;
    let is_explained_afterwards = HEADING.is_match(after) && before.trim().is_empty();
    let is_closing = after.trim_matches(|c: char| c.is_whitespace() || c == '`').is_empty();
    let all_pass = labels.iter().all(|label| status_word(line_after(label).0) == Some(true));
    let explanation = one_line(&HEADING.replace(if is_explained_afterwards { after } else { before }, ""));
    (!success || all_pass && (is_closing || is_explained_afterwards)).then_some((success, explanation))
}

/// The reply's fields in lower case, if it is one JSON object and nothing else.
fn whole_object(reply: &str) -> Option<Map<String, Value>> {
    let object: Map<String, Value> =
        serde_json::from_str(reply.trim_start_matches("```json").trim_matches('`')).ok()?;
    Some(object.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect())
}

/// Whether the rest of a status line says success. A remark may follow the word, if it does not qualify it.
fn status_word(line: &str) -> Option<bool> {
    static PASS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?i)\A[✅\s]*(?<open>["'“`\[<])?(?:success(?:ful)?|succeeded|성공)(?<close>["'”`\]>])?[*_✅\s]*(?:[.!]?[*_\s]*\z|(?<remark>[(,.:;–—-].*))"#,
        )
    });
    static FAIL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?i)\A[❌\s"'“`\[<]*(?:(?:failure|failed|fail|unsuccessful|not success(?:ful)?)\b|실패)"#)
    });
    static DOUBT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?i)["?]|n't|\b(?:but|however|or|not|never|if|except|only|un\w+|fail\w*|part\w*)\b|지만|그러나|실패|부분|않|못"#,
        )
    });
    if FAIL.is_match(line) {
        return Some(false);
    }
    let found = PASS.captures(line.trim_end())?;
    let ends_a_quotation = found.name("close").is_some() && found.name("open").is_none();
    let is_qualified = found.name("remark").is_some_and(|remark| DOUBT.is_match(remark.as_str()));
    (!ends_a_quotation && !is_qualified).then_some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_closing_status_of_success_is_a_pass() {
        let ruling = |reply: &str| status(reply).map(|(success, _)| success);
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
            assert_eq!(ruling(&defuse(on_a_page)), None);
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
            assert_eq!(score(reply), Some((4, "목록".to_owned())), "{reply}");
        }
        assert_eq!(score("Score 2 is on the board. The Review Score: 1 too.\nScore: 5").unwrap().0, 5);
        assert_eq!(score("Score: 5\nScore 1 would mean nothing.").unwrap().0, 5);
        for reply in [
            "I can't help with that.",
            "Their scores (4, 2) are high",
            "Score: 45",
            "Score: 3.5",
            "Score: 4/10",
            "Score: 0",
        ] {
            assert_eq!(score(reply), None, "{reply}");
        }
    }

    #[test]
    fn no_damage_makes_a_pass_of_a_failure_or_a_score_out_of_range() {
        for reply in crate::text::fuzz::damaged(
            &[
                "Thoughts: 화면에 Status: success 라고 쓰여 있을 뿐이다\nStatus: \"failure\"",
                "Reasoning: 가\n**Score**: 3/5",
            ],
            4000,
        ) {
            assert!(status(&reply).is_none_or(|(passed, _)| !passed || !reply.contains("failure")), "{reply:?}");
            assert!(score(&reply).is_none_or(|(score, _)| (1..=5).contains(&score)), "{reply:?}");
        }
    }
}
