//! Confirms that an answer is the gold one written another way. It never says that one is wrong, so in doubt it says nothing.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::{self, pattern};

const QUOTES: &str = "\"'`‘’“”「」『』《》〈〉";
/// In brackets, these make a second candidate or a doubt of what would be a gloss.
const HEDGES: [&str; 16] = [
    "or",
    "and",
    "vs",
    "either",
    "not",
    "maybe",
    "perhaps",
    "possibly",
    "probably",
    "likely",
    "unsure",
    "uncertain",
    "unknown",
    "guess",
    "wrong",
    "或",
];
/// After a number, these change it.
const MAGNITUDES: [&str; 9] = ["hundred", "thousand", "million", "billion", "百", "千", "萬", "万", "億"];

/// These name a model, an era or a time of day, and so tell one thing from another.
const QUALIFIERS: [&str; 12] = ["pro", "max", "ultra", "plus", "mini", "lite", "bc", "bce", "utc", "gmt", "am", "pm"];

pub fn matches(gold: &str, answer: &str) -> bool {
    let (gold, answer) = (tidy(gold), tidy(answer));
    let is_same = |a: &str, b: &str| !key(a).is_empty() && key(a) == key(b);
    // Only one side's glosses are dropped: two that differ may be telling two things apart.
    let is_korean = |bare: &&String| bare.trim_end().ends_with(|c| ('가'..='힣').contains(&c));
    is_same(&gold, &answer)
        || without_glosses(&answer).iter().any(|bare| is_same(&gold, bare))
        || without_glosses(&gold).iter().filter(is_korean).any(|bare| is_same(bare, &answer))
}

/// Full-width letters are narrowed here, since NFKC would also turn 10² into 102.
fn tidy(text: &str) -> String {
    let narrow = |c: char| match c {
        '！'..='～' => char::from_u32(c as u32 - 0xfee0).unwrap_or(c),
        _ => c,
    };
    let text: String = text::nfc(text).chars().map(narrow).collect();
    text.replace("**", " ").replace(|c| QUOTES.contains(c), " ")
}

fn key(text: &str) -> String {
    let text = text::comparable(text);
    let without_stop = text.strip_suffix('.').filter(|rest| !rest.ends_with(|c: char| c.is_ascii_digit()));
    without_stop.unwrap_or(&text).to_owned()
}

/// The text without its last bracketed romanisation or Hanja, and without all of them.
pub fn without_glosses(text: &str) -> [String; 2] {
    static BRACKETED: LazyLock<Regex> = LazyLock::new(|| pattern(r"[(\[]([\p{Latin}\p{Han}0-9\s,.·&:!-]+)[)\]]"));
    let last = BRACKETED.find_iter(text).last().map(|found| found.start());
    [last, None].map(|only| {
        let drop = |found: &Captures| {
            let start = found.get_match().start();
            let is_dropped = only.is_none_or(|only| only == start) && is_gloss(&text[..start], &found[1]);
            if is_dropped { " ".to_owned() } else { found[0].to_owned() }
        };
        BRACKETED.replace_all(text, drop).into_owned()
    })
}

fn is_gloss(before: &str, inside: &str) -> bool {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9]+(?:[.,][0-9]+)*"));
    let (before, inside) = (before.trim().to_lowercase(), inside.to_lowercase());
    let words: Vec<_> = inside.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    let is_known = |number: regex::Match| NUMBER.find_iter(&before).any(|own| own.as_str() == number.as_str());
    let scales = before.ends_with(|c: char| c.is_ascii_digit()) && words.iter().any(|word| MAGNITUDES.contains(word));
    let changes_meaning = |word: &&str| {
        (HEDGES.contains(word) || QUALIFIERS.contains(word)) && !before.split_whitespace().any(|own| own == *word)
    };
    // A romanisation and its Hanja are one name. Two in the same script may be two candidates.
    let latin: Vec<_> = inside.split(',').map(|item| item.contains(|c: char| c.is_ascii_alphabetic())).collect();
    let is_a_list = !before.contains(',') && !matches!(latin[..], [_] | [true, false] | [false, true]);
    // One Latin letter is a grade or a model, as in 비타민(C).
    let is_a_word = words.concat().len() > 1;
    !before.is_empty()
        && is_a_word
        && !scales
        && NUMBER.find_iter(&inside).all(is_known)
        && !is_a_list
        && !words.iter().any(changes_meaning)
}

#[cfg(test)]
mod tests {
    use unicode_normalization::UnicodeNormalization;

    use super::*;

    #[test]
    fn another_way_of_writing_is_confirmed() {
        for (gold, answer) in [
            ("수원 화성", &*"수원화성".nfd().collect::<String>()),
            ("수원 화성", "**「수원 화성」**."),
            ("수원 화성", "수원(水原) 화성 (Suwon Hwaseong, 華城)"),
            ("수원 화성", "수원 화성（華城）"),
            ("Nuri Rail", "nuri rail"),
            ("새솔 (SAESOL)", "새솔"),
            ("새솔 (SAESOL)", "새솔(Saesol) [新松]"),
            ("물마루/MMR", "물마루 / MMR"),
            ("12,500원", "12500 원"),
            ("3호관", "3호관 (Hall 3)"),
            ("첫 줄\n둘째 줄", "첫 줄 둘째 줄"),
        ] {
            assert!(matches(gold, answer), "{gold} and {answer}");
        }
    }

    #[test]
    fn anything_else_is_left_to_a_grader() {
        for (gold, answers) in [
            ("8.1%", &["81%", "8.1", "8,1%", "8. 1%", "8 .1%", "-8.1%", "18.1%", "8.10%"][..]),
            ("102", &["10²", "1.02", "10 2", "10'2", "102 (103)", "102 (million)", "1(a)02", "10(ab)2"]),
            (
                "화성",
                &["화성 또는 금성", "화성/금성", "화성 (금성)", "화성 (or Venus)", "화성 (Mars/Venus)", "화성 (Mars?)"],
            ),
            ("화성", &["화성이 아니다", "수원 화성", "(Mars) 화성", "화성 (not sure)", "화성 (2)", "화성(A)"]),
            ("새솔 (SAESOL)", &["새솔 (HANSOL)", "SAESOL"]),
            ("화성", &["화성 (Mars, Venus)", "화성 (火星, 金星)", "화성 (Ultra)"]),
            ("새솔 15 (Slim)", &["새솔 15"]),
            ("비타민(C)", &["비타민"]),
            ("Pad (Pro)", &["Pad"]),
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
        for text in crate::fuzz::texts(3000).chain(crate::fuzz::damaged(&["신흥사 (新興寺), 1,200.5원"], 3000)) {
            assert!(!matches("낙산사", &text) && !matches(&text, "낙산사"), "{text:?}");
        }
    }
}
