//! Reads the end of a question: the lines `Explanation`, `Exact Answer` and `Confidence`.

use std::sync::LazyLock;

use regex::Regex;

use super::Parsed;
use crate::action::Action;
use crate::chat;
use crate::text::pattern;
use crate::verdict::{NO_ANSWER, says_unknown};

/// Without exactly one labelled answer the whole text is the answer, and a grader has to find it there.
/// So it is for a reply that was cut off, since a label there may be on a draft.
pub fn read(text: &str, is_cut_short: bool) -> Parsed {
    let text = chat::without_reasoning(text).trim();
    let mut answers: Vec<_> = sections(text, "answer").collect();
    answers.dedup();
    let answer = match answers[..] {
        [only] if !is_cut_short => only,
        _ => text,
    };
    let confidence = sections(text, "confidence").filter_map(|section| confidence(section.lines().next()?)).last();
    let action = match answer {
        "" => Action::GiveUp { text: NO_ANSWER.to_owned(), confidence },
        _ if says_unknown(answer) => Action::GiveUp { text: answer.to_owned(), confidence },
        _ => Action::Answer { text: answer.to_owned(), confidence },
    };
    Parsed { thought: sections(text, "explanation").next().map(str::to_owned), actions: Ok(vec![action]) }
}

/// What follows each use of this label, up to the next label, without Markdown's marks around it.
pub fn sections<'a>(text: &'a str, name: &'static str) -> impl Iterator<Item = &'a str> {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ixm)
            (?<start> ^ [\s>\#-]* (?:\d\.\s*)? )? [*_]*
            (?: (?<explanation> explanation )
              | (?<answer> exact\ answer )
              | (?<confidence> (?: confidence | 신뢰도 | 확신도 ) (?: \ score | \ level )? (?: \ ?\( [^)\n]* \) )? ) )
            [*_\ ]* (?: (?<colon> [:：] ) [*_]* | $ )",
        )
    });
    // Without a colon, only a line of its own is a label.
    let labels: Vec<_> =
        LABEL.captures_iter(text).filter(|label| label.name("colon").or(label.name("start")).is_some()).collect();
    let ends: Vec<_> = labels.iter().skip(1).map(|next| next.get_match().start()).chain([text.len()]).collect();
    let wanted = labels.into_iter().zip(ends).filter(move |(label, _)| label.name(name).is_some());
    wanted.map(|(label, end)| text[label.get_match().end()..end].trim_matches(|c: char| c == '*' || c.is_whitespace()))
}

/// A stated confidence, from 0 to 100: `85%`, `about 85`, `8.5/10`, or a share such as `0.85` or `1.0`.
pub fn confidence(stated: &str) -> Option<f64> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?<number>-?[0-9]*\.?[0-9]+)[\s*\\]*(?:(?<percent>[%％]|percent|퍼센트)|(?:/|out of)\s*(?<of>[0-9]+))?",
        )
    });
    let found = NUMBER.captures(stated)?;
    let number: f64 = found["number"].parse().ok()?;
    let whole = match found.name("of") {
        Some(whole) => whole.as_str().parse().ok()?,
        None if found.name("percent").is_none() && found["number"].contains('.') && number <= 1.0 => 1.0,
        None => 100.0,
    };
    Some((number / whole * 1e6).round() / 1e4).filter(|percent| (0.0..=100.0).contains(percent))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn action(text: &str) -> Action {
        read(text, false).actions.unwrap().remove(0)
    }

    fn answer(text: &str, confidence: impl Into<Option<f64>>) -> Action {
        Action::Answer { text: text.to_owned(), confidence: confidence.into() }
    }

    #[test]
    fn the_three_lines_are_read_in_any_dress() {
        for text in [
            "Explanation: 찾았다.\nExact Answer: 낙산사\nConfidence: 85%",
            "**Explanation:** confidence: low at first\n\n**Exact Answer:** **낙산사**\n\n**Confidence**: about 85 %.",
            "<think>Exact Answer: 신흥사</think>exact answer： 낙산사 Confidence: 0.85",
            "1. Explanation: 근거\n2. Exact Answer:\n낙산사\n3. Confidence: 85",
            "### Explanation\nI have some confidence\n### Exact Answer\n낙산사\n### Confidence\n85%",
            "Exact Answer: 낙산사\nConfidence Score (0-100%): 85",
            "Exact Answer: 낙산사\n신뢰도: 85%",
            "- Exact Answer: 낙산사\n- Confidence: 85%\n\n더 찾아볼까요? 10% 할인",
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
        let draft = "Exact Answer: 낙산사\nConfidence: 9%\n아니, 다시 보면 신";
        assert_eq!(read(draft, true).actions.unwrap(), [answer(draft, 9.0)]);
        assert!(matches!(action("<think>끝나지 않은 생각"), Action::GiveUp { .. }));
    }

    #[test]
    fn a_confidence_is_read_however_it_is_put() {
        for stated in ["30%", "30.", "30 (low)", "30/100", "3 out of 10", "30**%", "30 percent", "약 30", "0.3", ".30"]
        {
            assert_eq!(confidence(stated), Some(30.0), "{stated}");
        }
        assert_eq!(["1.0", "1", "0.5%", "0.57"].map(confidence), [100.0, 1.0, 0.5, 57.0].map(Some));
        assert_eq!(["high", "150%", "-5", "3/0"].map(confidence), [None; 4]);
    }

    #[test]
    fn a_damaged_conclusion_is_one_ending_in_its_own_words() {
        for text in crate::fuzz::damaged(
            &["**Explanation:** 근거\nExact Answer: 낙산사\nConfidence Score (0-100%): 8.5/10"],
            4000,
        ) {
            let (Action::Answer { text: said, confidence } | Action::GiveUp { text: said, confidence }) = action(&text)
            else {
                panic!("{text:?}")
            };
            assert!(
                (text.contains(&said) || said == NO_ANSWER)
                    && confidence.is_none_or(|percent| (0.0..=100.0).contains(&percent)),
                "{text:?}"
            );
        }
    }
}
