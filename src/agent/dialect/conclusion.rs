//! Reads a model's final reply to a question, which has the lines `Explanation`, `Exact Answer` and `Confidence`. It
//! does not know the gold answer.

use std::sync::LazyLock;

use regex::Regex;

use super::{ParsedReply, confidence};
use crate::domain::action::Action;
use crate::domain::verdict::{NO_ANSWER, says_unknown};
use crate::text::pattern;
use crate::text::reasoning::without_reasoning;

/// Returns the action that ends the episode. If the reply does not have exactly one labelled answer, its whole text is
/// the answer, and a grader has to find the answer in it. The same holds for a reply that was cut off or that
/// continues after its answer, because the labelled answer may be only a draft.
pub fn read_conclusion(text: &str, is_cut_short: bool) -> ParsedReply {
    let text = without_reasoning(text).trim();
    let mut answers: Vec<_> = sections(text, "answer").collect();
    answers.dedup();
    let answer = match answers[..] {
        [only] if !is_cut_short && !continues_after(text, only) => only,
        _ => text,
    };
    let confidence =
        sections(text, "confidence").filter_map(|section| confidence::read(section.lines().next()?)).last();
    let action = match answer {
        "" => Action::GiveUp { text: NO_ANSWER.to_owned(), confidence },
        _ if says_unknown(answer) => Action::GiveUp { text: answer.to_owned(), confidence },
        _ => Action::Answer { text: answer.to_owned(), confidence },
    };
    ParsedReply { thought: sections(text, "explanation").next().map(str::to_owned), actions: Ok(vec![action]) }
}

/// Returns the text after each label of this kind, up to the next label and without Markdown's marks around it. `name`
/// is `explanation`, `answer` or `confidence`.
pub fn sections<'a>(text: &'a str, name: &'static str) -> impl Iterator<Item = &'a str> {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ixm)
            (?<start> ^ [\s>\#-]* (?:\d\.\s*)? )? [*_]*
            (?: (?<explanation> explanation )
              | (?<answer> exact\ answer )
              | (?<confidence> (?: confidence | 신뢰도 | 확신도 ) (?: \ score | \ level )?
                (?: \ ?\( [^)\n]* \) )? \x22? ) )
            [*_\ ]* (?: (?<colon> [:：] ) [*_]* | $ )",
        )
    });
    // A word without a colon is a label only if it has a line of its own.
    let labels: Vec<_> =
        LABEL.captures_iter(text).filter(|label| label.name("colon").or(label.name("start")).is_some()).collect();
    let ends: Vec<_> = labels.iter().skip(1).map(|next| next.get_match().start()).chain([text.len()]).collect();
    let wanted = labels.into_iter().zip(ends).filter(move |(label, _)| label.name(name).is_some());
    wanted.map(|(label, end)| text[label.get_match().end()..end].trim_matches(|c: char| c == '*' || c.is_whitespace()))
}

/// Whether more than the confidence line follows the answer, which must be a slice of `text`. Such text may take the
/// answer back.
fn continues_after(text: &str, answer: &str) -> bool {
    let end = answer.as_ptr().addr() - text.as_ptr().addr() + answer.len();
    let rest = &text[end..];
    let has_explanation = sections(rest, "explanation").next().is_some();
    has_explanation || sections(rest, "confidence").any(|section| section.lines().count() > 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    fn action(text: &str) -> Action {
        read_conclusion(text, false).actions.unwrap().remove(0)
    }

    fn answer(text: &str, confidence: impl Into<Option<f64>>) -> Action {
        Action::Answer { text: text.to_owned(), confidence: confidence.into() }
    }

    #[test]
    fn the_three_lines_are_read_in_any_format() {
        for text in [
            "Explanation: 찾았다.\nExact Answer: 낙산사\nConfidence: 85%",
            "**Explanation:** confidence: low at first\n\n**Exact Answer:** **낙산사**\n\n**Confidence**: about 85 %.",
            "<think>Exact Answer: 신흥사</think>exact answer： 낙산사 Confidence: 0.85",
            "1. Explanation: 근거\n2. Exact Answer:\n낙산사\n3. Confidence: 85",
            "### Explanation\nI have some confidence\n### Exact Answer\n낙산사\n### Confidence\n85%",
            "Exact Answer: 낙산사\nConfidence Score (0-100%): 85",
            "Exact Answer: 낙산사\n신뢰도: 85%",
            "- Exact Answer: 낙산사\n- Confidence: 85%\n\n",
        ] {
            assert_eq!(action(text), answer("낙산사", 85.0), "{text}");
        }
        assert_eq!(action("Exact Answer: 첫 줄\n둘째 줄\nConfidence: high"), answer("첫 줄\n둘째 줄", None));
        assert_eq!(action("Exact Answer: -3.5%\nConfidence: 0.5%"), answer("-3.5%", 0.5));
    }

    #[test]
    fn no_answer_is_picked_out_of_several() {
        for text in ["Exact Answer: 신흥사\nExact Answer: 낙산사", "낙산사 같습니다."] {
            assert_eq!(action(text), answer(text, None));
        }
        for text in ["Exact Answer: I don’t know.\nConfidence: 5%", "Exact Answer:\nConfidence: 5%"] {
            assert!(matches!(action(text), Action::GiveUp { confidence: Some(5.0), .. }), "{text}");
        }
        for text in [
            "Exact Answer: 낙산사\nConfidence: 80%\n\n정정합니다. 10% 확률로 신흥사입니다.",
            "Exact Answer: 낙산사\nExplanation: 다시 보니 신흥사다.\nConfidence: 80%",
        ] {
            assert_eq!(action(text), answer(text, 80.0));
        }
        let draft = "Exact Answer: 낙산사\nConfidence: 9%\n아니, 다시 보면 신";
        assert_eq!(read_conclusion(draft, true).actions.unwrap(), [answer(draft, 9.0)]);
        assert!(matches!(action("<think>끝나지 않은 생각"), Action::GiveUp { .. }));
    }

    #[test]
    fn a_damaged_conclusion_is_one_ending_in_its_own_words() {
        let sample = "**Explanation:** 근거\nExact Answer: 낙산사\nConfidence Score (0-100%): 8.5/10";
        for reply in fuzz::damaged(&[sample], 4000) {
            let (Action::Answer { text, confidence } | Action::GiveUp { text, confidence }) = action(&reply) else {
                panic!("{reply:?}")
            };
            assert!(reply.contains(&text) || text == NO_ANSWER, "{reply:?}");
            assert!(confidence.is_none_or(|percent| (0.0..=100.0).contains(&percent)), "{reply:?}");
        }
    }

    #[test]
    fn a_reply_in_json_keeps_its_confidence_and_goes_to_a_grader_whole() {
        let reply = r#"{"Exact Answer": "낙산사", "Confidence": "98%"}"#;
        assert_eq!(
            read_conclusion(reply, false).actions,
            Ok(vec![Action::Answer { text: reply.to_owned(), confidence: Some(98.0) }])
        );
    }
}
