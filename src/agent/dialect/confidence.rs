//! Reads a confidence that a model has stated, perhaps among other words and numbers.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::pattern;

/// Matches a number or a range with its unit. If the number counts something, as in "2 sources", the group `word` or
/// `counted` has the first letter of that word.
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

/// Returns a confidence from 0 to 100. It reads `85%`, `about 85`, `8.5/10`, the middle of `80-90%`, and a fraction
/// such as `0.85` or `1.0`. Text in brackets is used only if the rest states no confidence.
pub fn read(stated: &str) -> Option<f64> {
    static BRACKETED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\([^)]*\)"));
    let without_brackets = BRACKETED.replace_all(stated, " ; ");
    let percent = find_percent(&without_brackets).or_else(|| find_percent(stated))?;
    (0.0..=100.0).contains(&percent).then_some(percent)
}

/// Chooses one of the text's numbers. In order of preference, it is a percentage that opens the text, the last
/// percentage, another number that opens the text, or the only number.
fn find_percent(text: &str) -> Option<f64> {
    static ARROW: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:→|->|=>|에서)"));
    let counts_something = |found: &Captures| found.name("word").or(found.name("counted")).is_some();
    // In "60% → 30%", only the second number holds.
    let is_revised = |found: &Captures| ARROW.is_match(&text[found.get_match().end()..]);
    let numbers: Vec<_> =
        NUMBER.captures_iter(text).filter(|found| !counts_something(found) && !is_revised(found)).collect();

    let opens_text = |found: &&Captures| !text[..found.get_match().start()].contains(char::is_alphanumeric);
    let percentages = || numbers.iter().filter(|found| found.name("percent").is_some());
    let only_number = numbers.first().filter(|_| numbers.len() == 1);
    let chosen = percentages()
        .find(opens_text)
        .or(percentages().next_back())
        .or(numbers.iter().find(opens_text))
        .or(only_number)?;
    to_percent(chosen)
}

fn to_percent(found: &Captures) -> Option<f64> {
    let group = |name| found.name(name)?.as_str().parse::<f64>().ok();
    let first = group("number")?;
    // "0-100" is copied from the prompt, and states nothing.
    if first == 0.0 && group("upto") == Some(100.0) {
        return None;
    }
    let stated = group("upto").map_or(first, |last| first.midpoint(last));
    let is_fraction = found.name("percent").is_none() && found["number"].contains('.') && stated <= 1.0;
    let scale = group("of").or(group("full_marks")).unwrap_or(if is_fraction { 1.0 } else { 100.0 });
    Some((stated / scale * 1e6).round() / 1e4)
}

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn a_confidence_is_read_however_it_is_put() {
        let plain =
            "30%|30.|30 (low)|30/100|3 out of 10|30**%|30 percent|약 30|0.3|.30|30점|10점 만점에 3점|20-40%|20%~40%";
        let among_others = "출처 3곳이 일치하므로 30%|Low (2 sources agree), 30%|Low (30%)|30% (was 60% at first)\
            |60% → 30%|30%, since 1 source says 80%|2/3 sources agree, so 30\
            |2024년 자료뿐이라 30 정도|조건 5개 중 2개만 확인: 30%";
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
