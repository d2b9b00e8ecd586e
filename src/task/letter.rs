//! Reads which option a reply chooses. It never guesses: a reply that could mean two of them, or none, has no letter.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::text::{fold, pattern};

/// The words after which the choice comes.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:정답|(?:^|[^가-힣])답변?|(?:옳은|맞는|올바른|적절한|알맞은) (?:것|선택지|보기))(?:은|는|이|으로는)?\s*:?",
        r#"|(?i:(?<denied>wrong |incorrect )?\b(?:answer|choice|(?:correct|best) option)["']?(?: is\b\s*:?|\s*:))"#
    ))
});
/// A choice that comes before those words.
static AFTERWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|[\s(])([A-J①-⑩]|[1-9]번)\)?\s*번?\s*[이가]\s*(?:정답|답)(?:입니|이다|이에|이라|\.|$)")
});
static MARK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?:(?i:option|선택지|보기)\s*)?[(\["']*([A-J①-⑩]|[1-9]\s*번)[)\]"']*"#));
/// What may follow a letter. Anything else makes it a word's beginning, an article or a name in the picture.
static AFTER_MARK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:\s*$|[.:,!](?:[\s)가-힣]|$)|\s+[-–]|\s*\(|\s+(?:because|since|is (?:the )?(?:correct|right))\b",
        r"|\s*번?\s*(?:$|\.(?:\s|$)|입니다|이다|이에요|예요|이?죠|임\b|다\b|이?라고|[을를] (?:선택하|고르)겠|[이가] (?:정답|답|맞)(?:입|이다|이에|습|다)))"
    ))
});
static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\s*번?\s*(?:[이가은는]\s*(?:정답이 |답이 )?(?:아[니닙닌님]|틀|오답)|is (?:not|wrong|incorrect))")
});
static ALTERNATIVE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*번?\s*(?:[,/&]|and\b|와|과)\s*|(?:또는|혹은|이?나|\bor)\s+"));
static SET_OFF: LazyLock<Regex> = LazyLock::new(|| pattern(r"\([A-J]\)|[①-⑩]"));
static ENDING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:입니다|이다|이에요|예요)?[.!]?$"));

enum Said {
    One(usize),
    Several,
}

pub fn of(index: usize) -> char {
    char::from(b'A' + index.min(25) as u8)
}

pub fn chosen(reply: &str, options: &[String]) -> Option<char> {
    let (text, options) = (plain(reply), Options(options));
    let stated = options.declared(&text).or_else(|| options.whole(&text));
    // A reply that ends on another letter than it stated has changed its mind, or may have.
    match (stated, options.closing(&text)) {
        (Some(Said::One(index)), closing) if closing.is_none_or(|(last, _)| last == index) => Some(of(index)),
        (None, Some((index, true))) => Some(of(index)),
        _ => None,
    }
}

/// Without Markdown, TeX and chat templates' tokens. Circled numbers stay.
fn plain(reply: &str) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"<\|\w+\|>|</answer>|^\s*Assistant:|[*`$]"));
    static TEX: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\(?:boxed|text|textbf)\{"));
    let narrow = reply.chars().flat_map(|c| if is_circled(c) { vec![c] } else { c.nfkc().collect() });
    let text = String::from_iter(narrow).replace("<answer>", " Answer: ").replace('}', ")").replace('。', ".");
    MARKUP.replace_all(&TEX.replace_all(&text, "("), "").trim().to_owned()
}

fn is_circled(sign: char) -> bool {
    ('①'..='⑩').contains(&sign)
}

/// Whether a mark that this follows is more than a word's first letter.
fn is_whole_mark(rest: &str) -> bool {
    !rest.starts_with(|c: char| c.is_ascii_alphabetic())
}

struct Options<'a>(&'a [String]);

impl Options<'_> {
    fn declared(&self, text: &str) -> Option<Said> {
        let declarations = DECLARATION.captures_iter(text).filter(|found| found.name("denied").is_none());
        let rests = declarations.map(|found| &text[found.get_match().end()..]);
        let before = rests.filter(|rest| !self.is_list(rest)).filter_map(|rest| self.opening(rest.trim_start()));
        let after = AFTERWORD.captures_iter(text).filter_map(|found| self.lone(&found[1]).map(Said::One));
        before.chain(after).reduce(|first, next| match (first, next) {
            (Said::One(first), Said::One(next)) if first == next => Said::One(first),
            _ => Said::Several,
        })
    }

    /// Whether the lines after this text's first go through the options, as after "Each choice:".
    fn is_list(&self, text: &str) -> bool {
        let mut lines = text.lines().map(str::trim);
        let is_heading = lines.next().is_some_and(str::is_empty);
        let mut marks = lines.filter_map(|line| self.mark(line)).filter(|(_, rest)| is_whole_mark(rest));
        is_heading
            && marks.next().is_some_and(|(index, rest)| index == 0 && rest.len() > 1)
            && matches!(marks.next(), Some((1, _)))
    }

    /// A reply that begins with its choice, unless it only goes through the options.
    fn whole(&self, text: &str) -> Option<Said> {
        match self.opening(text)? {
            Said::One(index) if self.by_text(text).is_some() || self.lists_only(index, text) => Some(Said::One(index)),
            _ => Some(Said::Several),
        }
    }

    /// The letter on which a reply ends, and whether that alone would be a clear choice.
    fn closing(&self, text: &str) -> Option<(usize, bool)> {
        static LONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\s)\(*([A-J①-⑩])\)*"));
        static CUE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i)(?:^|따라서|그러므로|아니라|\bit is|\bso|therefore|thus),?$"));
        static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\bnot|\bthan|\band|오답은|[A-J][,와과])$"));
        let line = text.lines().last()?;
        let found = LONE.captures_iter(line).last()?;
        let (index, before, rest) =
            (self.lone(&found[1])?, line[..found.get_match().start()].trim(), &line[found.get_match().end()..]);
        if ENDING.replace(rest.trim_start_matches('번'), "").is_empty() {
            return (!ASIDE.is_match(before))
                .then(|| (index, CUE.is_match(before) || self.by_text(before) == Some(index)));
        }
        let is_spelt = rest.contains("입니다") && self.by_text(rest.trim_start_matches(['.', ':'])) == Some(index);
        is_spelt.then(|| (index, self.lists_only(index, text) && !ASIDE.is_match(before)))
    }

    fn lists_only(&self, index: usize, text: &str) -> bool {
        static LISTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\s(])([A-J][.):]|[①-⑩])"));
        LISTED.captures_iter(text).all(|found| self.mark(&found[1]).is_none_or(|(other, _)| other == index))
    }

    /// A letter in the middle of a sentence, unless it may be a word of an option's text, as in 비타민 A.
    fn lone(&self, sign: &str) -> Option<usize> {
        let mut words = self.0.iter().flat_map(|option| option.split(|c: char| !c.is_ascii_alphanumeric()));
        self.mark(sign).filter(|_| words.all(|word| word != sign)).map(|(index, _)| index)
    }

    /// The choice with which this text's first line begins.
    fn opening(&self, text: &str) -> Option<Said> {
        let line = text.lines().next()?.trim();
        let bare = ENDING.replace(line, "").trim_matches(|c| "()[]\"'.".contains(c)).to_ascii_uppercase();
        if let Some(index) =
            (0..self.0.len()).find(|index| bare == of(*index).to_string()).or_else(|| self.by_text(line))
        {
            return Some(Said::One(index));
        }
        let (index, rest) = self.mark(line).filter(|(_, rest)| !DENIAL.is_match(rest))?;
        let spelt = rest.trim_start_matches(['.', ':', ' ']);
        if rest.starts_with(['.', ':', ' ']) && self.by_text(spelt) == Some(index) {
            return Some(Said::One(index));
        }
        let sentence = spelt.split(". ").next().unwrap_or_default();
        let mut others = ALTERNATIVE.find_iter(sentence).filter_map(|word| self.mark(&sentence[word.end()..]));
        if others.any(|(other, rest)| other != index && is_whole_mark(rest))
            || self.by_text(spelt).is_some_and(|other| other != index)
        {
            return Some(Said::Several);
        }
        let is_set_off = line[..line.len() - rest.len()].ends_with(|c| ")]".contains(c) || is_circled(c))
            && SET_OFF
                .find_iter(sentence)
                .filter_map(|found| self.mark(found.as_str()))
                .all(|(other, _)| other == index);
        let is_spelt =
            rest.starts_with(' ') && !self.0[index].is_empty() && fold(spelt).starts_with(&fold(&self.0[index]));
        (is_set_off || is_spelt || AFTER_MARK.is_match(rest)).then_some(Said::One(index))
    }

    /// The letter or number at the text's start, and what follows it.
    fn mark<'t>(&self, text: &'t str) -> Option<(usize, &'t str)> {
        let found = MARK.captures(text)?;
        let sign = found[1].chars().next()?;
        let first = ['A', '①', '1'].into_iter().find(|first| (0..10).contains(&(sign as i32 - *first as i32)))?;
        let index = sign as usize - first as usize;
        // Where the options are numbers themselves, "2번" may be the second or the one that says 2.
        let says_it =
            |option: &String| fold(option).trim_end_matches(|c: char| c.is_alphabetic()) == fold(&sign.to_string());
        let is_plain = first == 'A' || self.0.iter().position(says_it).is_none_or(|other| other == index);
        (index < self.0.len() && is_plain).then_some((index, &text[found.get(0)?.end()..]))
    }

    /// The one option that this is the text of.
    fn by_text(&self, text: &str) -> Option<usize> {
        let form = |text: &str| fold(&ENDING.replace(text.trim(), "")).trim_matches(['"', '\'']).to_owned();
        let wanted = Some(form(text)).filter(|wanted| !wanted.is_empty())?;
        // Folding makes ② a plain 2, which is another thing to say.
        let says_it =
            |option: &str| form(option) == wanted && option.starts_with(is_circled) == text.starts_with(is_circled);
        let found = Vec::from_iter((0..self.0.len()).filter(|index| says_it(&self.0[*index])));
        <[usize; 1]>::try_from(found).ok().map(|[index]| index)
    }
}

#[cfg(test)]
mod tests {
    use super::chosen;

    fn read(reply: &str, options: [&str; 4]) -> Option<char> {
        chosen(reply, &options.map(str::to_owned))
    }

    const CITIES: [&str; 4] = ["서울", "부산", "대구", "광주"];

    #[test]
    fn a_clear_choice_is_read_in_korean_and_in_english() {
        let replies = "B|b|(B)|B.|**B**|Ｂ|Ⓑ|②|② 부산|2번|2번입니다|B번|B입니다.|B. 부산|B) 부산|B 부산|[[B]] 부산|부산|부산입니다.\
            |정답은 B입니다|정답은 B입니다. A와 C는 틀렸습니다.|정답: B|**정답:** (B)|답은 2번이에요|정답은 ②번입니다|정답은 부산입니다.\
            |A는 서울이고 C는 대구이므로, B가 정답입니다.|정답은 A가 아닙니다. 정답은 B입니다.|따라서 옳은 것은 B이다.|정답은 다음과 같습니다.\n정답:\nB\
            |A. 서울: 아님\nB. 부산: 맞음\n정답은 B|The answer is B.|Answer: B|The answer is B because of the port.|{\"answer\": \"B\"}\
            |The wrong answer is A. The correct answer is option B.|B\n항구가 보입니다.|$\\boxed{B}$\
            |다리가 보입니다.\n\nB|다리가 보입니다. 따라서 B입니다.|최종 답변: B|정답은 B(부산)입니다.|이 도시는 **B. 부산**입니다.|부산 (B)\
            |<answer>B</answer>|\\boxed{\\text{B}}|B。|B를 선택하겠습니다.|I think it is B.|정답은 A가 아니라 B입니다.|{'Answer':'B',}\
            |The answer is B, not A.|정답은 B입니다. 오답은 A, C, D입니다.|The answer is (B), not (A).\
            |Let's check each choice:\nA. 서울: no\nB. 부산: yes\nThe answer is B.|B. Busan or Donghae, by the sea";
        for reply in replies.split('|') {
            assert_eq!(read(reply, CITIES), Some('B'), "{reply}");
        }
    }

    #[test]
    fn a_reply_that_could_mean_two_options_or_none_has_no_letter() {
        let replies = "|모르겠습니다|E|⑤|2|A 또는 B|A, B|A/B|AB|정답은 A 또는 B입니다|정답은 A와 B입니다|정답은 B. 부산 또는 C. 대구|B. 대구\
            |정답은 A입니다. 다시 보니 정답은 B입니다.|정답은 B가 아닙니다|B는 아닙니다|(B)는 오답입니다|오답은 B입니다|A. 서울\nB. 부산\
            |A. 서울 B. 부산|① 서울 ② 부산|A cat is sitting.|The answer is A city by the sea.|정답은 A형 간염입니다|A사의 매출입니다\
            |Based on the image, I cannot tell.|서울 또는 부산|부산은 아닌 것 같습니다|D.C. is shown|B가 정답이 아닙니다\
            |처음에는 정답은 A라고 생각했지만, 다시 보니 B입니다.|The answer is A. Wait, no. It is B.|정답은 A, 아니면 B\
            |C. 대구는 내륙이라 제외합니다. 남는 것은 B입니다.|간판의 글자는 A입니다.|선택지는 A. 서울 B. 부산입니다.\
            |답변:\nA. 서울: 틀림\nB. 부산: 맞음|정답은 (A)일 수도 있고 (B)일 수도 있습니다.|정답은 (A)~(D) 중에 없습니다";
        for reply in replies.split('|') {
            assert_eq!(read(reply, CITIES), None, "{reply}");
        }
    }

    #[test]
    fn options_that_are_numbers_or_letters_are_not_taken_for_positions() {
        let counts = ["2", "3", "4", "5"];
        assert_eq!(
            ["2", "정답은 3입니다", "2번", "B"].map(|reply| read(reply, counts)),
            [Some('A'), Some('B'), None, Some('B')]
        );
        assert_eq!(read("2번", ["7번", "1번", "2번", "9번"]), Some('C'));
        assert_eq!([read("②", counts), read("②", ["②", "①", "③", "④"])], [None, Some('A')]);
        for reply in ["A", "A입니다", "정답은 A입니다.", "Answer:\nA\nB. is too small"] {
            assert_eq!(read(reply, ["B", "A", "C", "D"]), Some('A'), "{reply}");
        }
        assert_eq!(read("[[B]] Plan A or C", ["None", "Plan A or C", "Plan B", "All"]), Some('B'));
        assert_eq!(read("비타민 A가 정답입니다.", ["칼슘", "비타민 A", "철", "아연"]), None);
        assert_eq!(read("<|begin_of_box|>B<|end_of_box|>", CITIES), Some('B'));
        assert_eq!(read("예", ["예", "예", "아니요", ""]), None);
    }

    #[test]
    fn any_text_gives_one_of_the_letters_or_none() {
        for reply in crate::fuzz::damaged(&["정답은 (B) 부산 또는 ③번입니다.", "Answer: [[C]] or 2 번"], 4000)
        {
            assert!(read(&reply, CITIES).is_none_or(|letter| ('A'..='D').contains(&letter)), "{reply}");
        }
    }
}
