//! Confirms that an answer is the gold answer, apart from how it is typed. It never says that an answer is wrong: in
//! any doubt, a grader is asked. For example, only a grader can tell whether words in brackets name the same thing.

use crate::text::value::comparable;

/// These pairs of marks are ignored around a whole answer.
const WRAPPERS: [(&str, &str); 10] = [
    ("**", "**"),
    ("\"", "\""),
    ("'", "'"),
    ("`", "`"),
    ("‘", "’"),
    ("“", "”"),
    ("「", "」"),
    ("『", "』"),
    ("《", "》"),
    ("〈", "〉"),
];

pub fn matches(gold: &str, answer: &str) -> bool {
    let gold = comparable(without_wrappers(gold));
    let answer = comparable(without_wrappers(answer));
    gold.contains(char::is_alphanumeric) && gold == answer
}

/// Removes the marks around a text, and a full stop at its end. A stop after a digit or after another stop stays.
fn without_wrappers(mut text: &str) -> &str {
    loop {
        text = text.trim();
        let without_stop =
            text.strip_suffix('.').filter(|rest| !rest.ends_with(|c: char| c.is_ascii_digit() || c == '.'));
        let unwrapped =
            || WRAPPERS.iter().find_map(|(opening, closing)| text.strip_prefix(opening)?.strip_suffix(closing));
        match without_stop.or_else(unwrapped) {
            Some(inner) => text = inner,
            None => return text,
        }
    }
}

#[cfg(test)]
mod tests {
    use unicode_normalization::UnicodeNormalization;

    use super::*;
    use crate::text::fuzz;

    #[test]
    fn another_way_of_typing_is_confirmed() {
        for (gold, answer) in [
            ("수원 화성", &*"수원화성".nfd().collect::<String>()),
            ("수원 화성", "**「수원 화성」**."),
            ("Nuri Rail", "nuri rail"),
            ("새솔 (SAESOL)", "새솔（Saesol）"),
            ("물마루/MMR", "물마루 / MMR"),
            ("12,500원", "12500 원"),
            ("-7℃", "−7°C"),
            ("첫 줄\n둘째 줄", "첫 줄 둘째 줄"),
        ] {
            assert!(matches(gold, answer), "{gold} and {answer}");
        }
    }

    #[test]
    fn anything_else_is_left_to_a_grader() {
        for (gold, answers) in [
            ("8.1%", &["81%", "8.1", "8,1%", "8. 1%", "8 .1%", "-8.1%", "18.1%", "8.10%"][..]),
            ("102", &["10²", "1.02", "10 2", "10'2", "102'", "102 (103)", "102 (trillion)", "1(a)02", "10**2"]),
            ("화성", &["화성 또는 금성", "화성/금성", "화성 (금성)", "화성 (Venus)", "화성 (金星)", "화성 (Mars)"]),
            ("화성", &["화성이 아니다", "수원 화성", "화성?", "화성 (not sure)", "화성 (2)", "화성(A)"]),
            ("누리폰 23", &["누리폰 23 (FE)"]),
            ("푸른 밤 (Remix)", &["푸른 밤", "Remix"]),
            ("5'", &["5\"", "5"]),
            ("물마루/MMR", &["물마루"]),
            ("\"", &["", "'"]),
        ] {
            for answer in answers {
                assert!(!matches(gold, answer), "{gold} and {answer}");
            }
        }
    }

    #[test]
    fn no_text_is_confirmed_as_an_answer_that_it_lacks() {
        for text in fuzz::texts(3000).chain(fuzz::damaged(&["신흥사 (新興寺), 1,200.5원"], 3000)) {
            assert!(!matches("낙산사", &text) && !matches(&text, "낙산사"), "{text:?}");
        }
    }
}
