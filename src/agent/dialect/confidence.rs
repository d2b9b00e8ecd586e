//! Reads a confidence that a model has stated, perhaps among other words and numbers.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::pattern;

/// A number or a range, with any unit, and the first letter of a word that it may be a count of.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
        (?: (?<full_marks> [0-9]+ ) \s* 점\ ?만점(?:에|\ ?중)? \s* )?
        (?<number> -?[0-9]*\.?[0-9]+ ) (?: \s* %? \s* (?: [-~–] | to ) \s* (?<upto> [0-9]*\.?[0-9]+ ) )? [\ *\\]*
        (?: (?<percent> [%％] | percent | 퍼센트 | 프로 )
          | (?: / | out\ of ) \s* (?<of> [0-9]+ ) (?<counted> \ ?[a-z개곳건] )?
          | 점 | 정도 | 입니다
          | (?<word> \p{Alphabetic} ) )?",
    )
});

/// From 0 to 100: `85%`, `about 85`, `8.5/10`, the middle of `80-90%`, or a share such as `0.85` or `1.0`.
pub fn read(stated: &str) -> Option<f64> {
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\([^)]*\)"));
    in_text(&ASIDE.replace_all(stated, " ; "))
        .or_else(|| in_text(stated))
        .filter(|percent| (0.0..=100.0).contains(percent))
}

/// The number that opens the text, or else the last percentage, or else the only number that counts nothing.
fn in_text(text: &str) -> Option<f64> {
    static CHANGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:→|->|=>|에서)"));
    let is_no_count = |found: &Captures| found.name("word").or(found.name("counted")).is_none();
    let is_final = |found: &Captures| !CHANGE.is_match(&text[found.get_match().end()..]);
    let numbers = Vec::from_iter(NUMBER.captures_iter(text).filter(is_no_count).filter(is_final));
    let is_opening = |found: &&Captures| !text[..found.get_match().start()].contains(char::is_alphanumeric);
    let percentages = || numbers.iter().filter(|found| found.name("percent").is_some());
    let only = || if let [only] = &numbers[..] { Some(only) } else { None };
    let chosen = percentages().find(is_opening).or(percentages().next_back());
    percent_of(chosen.or(numbers.iter().find(is_opening)).or_else(only)?)
}

fn percent_of(found: &Captures) -> Option<f64> {
    let number = |name| found.name(name)?.as_str().parse::<f64>().ok();
    let first = number("number")?;
    // The whole scale is the prompt's own form, copied.
    if first == 0.0 && number("upto") == Some(100.0) {
        return None;
    }
    let stated = number("upto").map_or(first, |last| first.midpoint(last));
    let is_share = found.name("percent").is_none() && found["number"].contains('.') && stated <= 1.0;
    let whole = number("of").or(number("full_marks")).unwrap_or(if is_share { 1.0 } else { 100.0 });
    Some((stated / whole * 1e6).round() / 1e4)
}

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn a_confidence_is_read_however_it_is_put() {
        let plain =
            "30%|30.|30 (low)|30/100|3 out of 10|30**%|30 percent|약 30|0.3|.30|30점|10점 만점에 3점|20-40%|20%~40%";
        let among_others = "출처 3곳이 일치하므로 30%|Low (2 sources agree), 30%|Low (30%)|30% (was 60% at first)|60% → 30%\
            |30%, since 1 source says 80%|2/3 sources agree, so 30|2024년 자료뿐이라 30 정도|조건 5개 중 2개만 확인: 30%";
        for stated in plain.split('|').chain(among_others.split('|')) {
            assert_eq!(read(stated), Some(30.0), "{stated}");
        }
        assert_eq!(["1.0", "1", "0.5%", "0.57"].map(read), [100.0, 1.0, 0.5, 57.0].map(Some));
        assert_eq!(
            ["high", "150%", "-5", "3/0", "High (2 sources agree)", "출처 3곳이 일치", "<0-100%>"].map(read),
            [None; 7]
        );
    }
}
