//! Reads which option a reply chooses. It never guesses: a reply that could mean two of them, or none, has no letter.

mod mention;

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;
use mention::{Form, Mention};

/// Of a longer reply, only this many characters at each end are read.
const MOST_CHARS: usize = 4000;

/// Before a choice.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:(?:정답|(?:^|[^가-힣])(?:답변?|선택)|(?:옳은|맞는|올바른|적절한|알맞은|적합한|가까운) (?:것|선택지|보기|옵션))",
        r#"(?:은|는|이|으로는|으로)?[\]】]?(?: 바로| 다음과 같습니다)?|(?i:\b(?:answer|choice|(?:correct|best|right) option)["']?"#,
        r"(?: (?:is|would be|should be|must be))?|\bI(?:'d|'ll| would| will)? (?:choose|select|pick|say|go with)))\s*[:=→-]?\s*$"
    ))
});
static CONSEQUENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:따라서|그러므로|그래서|즉|결국|결론(?:은|적으로|:)|아니라|므로|때문에|남는 것은|보니|\bit(?: i|')s|points to|\bso|therefore|thus|hence|→),? *$",
    )
});
static SET_OFF: LazyLock<Regex> = LazyLock::new(|| pattern(r"[)\]①-⑩]$|^\p{L}{2}"));
static COPULA: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:\b(?:is|are|be|shows)(?: an?| the)?|[은는:])$"));
static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:\b(?:not|than|except)|\b(?:if|whether) [^,.]*|n't(?: be)?|(?:wrong|incorrect) (?:answer|choice|option)(?: is|:)|오답[은:]|(?:글자|문자|알파벳)[은는]|\bletter is) *(?:an? |the )?$",
    )
});
/// After a choice, in a sentence that stands by it. Any other words may doubt it, or make its letter part of a name.
static AFFIRMATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^ *(?:\([^()]*\) *)?(?:$|[.!](?:[\s)가-힣]|$)|입니다|이?다(?:[.! ]|$)|이에요|예?요|이?죠|이?네요|임\b|이?며|이고|이?군요|이?겠(?:네요|습니다)|에 해당(?:합니다|한다)",
        r"|으?로 (?:보입|보인다|보여요|판단됩|판단된다|판단합|생각됩|추정됩|하겠)|[인일] (?:것|듯)(?:으로 보입| ?같[습아다]|입니다| ?합니다)|같[습아]",
        r"|일 가능성이 (?:가장 )?(?:높습|큽)|[이가] (?:됩니다|된다|되겠)|이?라고 (?:생각(?:합|됩|한다|해요)|판단(?:합|됩|했습)|[할볼] 수 있습|봅니다|답하겠))"
    ))
});
/// After a declared choice, where its reasons begin.
static REASONS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[:,;](?:[\s)]|$)| +[-–—] | *\(| +(?:because|since|as)\b)"));
/// After a choice that comes before its verb.
static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^ *(?:[이가] (?:더 |가장 |제일 )?(?:(?:정답|(?:맞는|올바른|옳은|적절한) (?:답|선택지?)|답)(?:입니다|이다|이에요|이라고 생각합|으로 보입|인 것 같습|\.|$)",
        r"|(?:맞|옳|알맞|가깝)(?:습니다|다(?:\.|$)|아요|는 것 같습)|(?:적절|적합|타당|정확)(?:합니다|하다(?:\.|$)|해 보입니다))",
        r"|[을를] (?:정답으로 |답으로 )?(?:선택(?:하겠|합니다|했습)|고르겠|고릅니다)",
        r"|[이가] (?:틀린|잘못된|옳지 않은) (?:설명|내용|것)입니다|으?로 (?:(?:정정|수정)(?:합|하겠)|(?:답을 )?바꾸겠|보는 (?:게|것이) 맞)|만이? (?:올바[른릅]|옳[은습]|맞[는습])",
        r"|is (?:the )?(?:correct|right|best|answer|most (?:likely|appropriate)|(?:one|statement) (?:that|to pick))\b)"
    ))
});
/// In the rest of a sentence that only goes through an option.
static REJECTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"아[니닙닌님]|틀[리렸린림립]|오답|제외|않|어렵|지만|라면|수도|\b(?:no|not|wrong|incorrect|but)\b|n't")
});
/// Anywhere in a reply that names an option without standing by it.
static DOUBT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\?|모르|수(?:가|는)? 없|어렵|수도|불확실|불분명|\b(?:cannot|can't|unable|unclear|unsure|not sure|either|might|could)\b",
    )
});
static RETRACTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[은는이가] (?:정답|답)이 아[니닙]|^ is not (?:the (?:correct )?answer|the right)"));
static REVISION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)다시 (?:보|봐|생각|확인|살펴|세어|읽|계산|검토)|잘못(?:되었|됐| ?[보봤읽말])|정정|수정하|잠깐|최종|죄송|\b(?:wait|actually|on second thought|correction|final answer)\b",
    )
});

/// How plainly a mention is the reply's choice, from the weakest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    /// "부산의 항구가 보입니다", with no word of doubt in the reply.
    Named,
    /// "사진은 부산입니다."
    Text,
    /// "B. 부산은 항구입니다", at the start of the reply. It may be the first of a list.
    Opening,
    /// "사진은 B입니다."
    Sentence,
    /// "따라서 B입니다", or a line with nothing but the letter.
    Conclusion,
    /// "B가 맞습니다."
    Verdict,
    /// "정답은 B입니다."
    Declaration,
}

pub fn of(index: usize) -> char {
    char::from(b'A' + index.min(25) as u8)
}

/// The strongest mention decides. After words such as "다시 보니", only what follows them counts.
pub fn chosen(reply: &str, options: &[String]) -> Option<char> {
    let text = mention::plain(&ends_of(reply));
    let mentions = mention::all(&text, options);
    let mut choices = Vec::from_iter(
        mentions.iter().filter_map(|mention| Some((Context::of(&text, mention, &mentions).strength()?, mention))),
    );
    let last_firm =
        choices.iter().rfind(|(strength, _)| *strength >= Strength::Sentence).map_or(0, |(_, last)| last.span.start);
    let revised = REVISION.find_iter(&text[..last_firm]).last().map_or(0, |cue| cue.start());
    choices.retain(|(_, mention)| mention.span.start >= revised);
    let (strongest, choice) = *choices.iter().max_by_key(|(strength, _)| *strength)?;
    let is_later = |other: &Mention| other.span.start > choice.span.start;
    let is_contested = choices.iter().any(|(strength, other)| {
        other.option != choice.option
            && (*strength == strongest || (*strength >= Strength::Conclusion && is_later(other)))
    });
    let is_retracted = mentions.iter().filter(|other| other.span.start >= revised).any(|other| {
        if other.option == choice.option {
            RETRACTION.is_match(&text[other.span.end..])
        } else {
            is_later(other) && REVISION.is_match(&text[choice.span.end..other.span.start])
        }
    });
    choice.option.filter(|_| !is_contested && !is_retracted).map(of)
}

fn ends_of(reply: &str) -> String {
    let count = reply.chars().count();
    let kept = reply.chars().enumerate().filter_map(|(nth, c)| match nth {
        _ if nth < MOST_CHARS || count - nth <= MOST_CHARS => Some(c),
        MOST_CHARS => Some('…'),
        _ => None,
    });
    kept.collect()
}

/// A mention with the words around it.
struct Context<'a> {
    mention: &'a Mention,
    /// All of the reply before it.
    before: &'a str,
    line_before: &'a str,
    line_after: &'a str,
    /// It is one entry of a list of several options.
    is_in_list: bool,
    /// Brackets, a circle, a word such as 보기 or the option's text show that the letter is no word.
    is_set_off: bool,
    is_doubted: bool,
    /// A blank line follows it.
    ends_paragraph: bool,
}

impl<'a> Context<'a> {
    fn of(text: &'a str, mention: &'a Mention, all: &[Mention]) -> Self {
        let before = &text[..mention.span.start];
        let mut lines_after = text[mention.span.end..].split('\n').map(str::trim_end);
        let is_other_entry = |other: &Mention| other.option != mention.option && is_list_entry(text, other);
        Self {
            mention,
            before,
            line_before: before.rsplit('\n').next().unwrap_or_default().trim(),
            line_after: lines_after.next().unwrap_or_default(),
            is_in_list: is_list_entry(text, mention) && all.iter().any(is_other_entry),
            is_set_off: mention.form == Form::Both || SET_OFF.is_match(&text[mention.span.clone()]),
            is_doubted: DOUBT.is_match(text),
            ends_paragraph: lines_after.next().is_none_or(str::is_empty),
        }
    }

    /// Nothing if the reply only speaks of the option.
    fn strength(&self) -> Option<Strength> {
        let is_affirmed = AFFIRMATION.is_match(self.line_after);
        match self.mention.form {
            _ if NEGATION.is_match(self.line_before) => None,
            _ if self.is_declared() => Some(Strength::Declaration),
            _ if VERDICT.is_match(self.line_after) => Some(Strength::Verdict),
            Form::Text if is_affirmed && self.is_predicate() => Some(Strength::Text),
            Form::Text if self.before.is_empty() && self.line_after.starts_with(['.', ',']) => Some(Strength::Text),
            Form::Text => self.is_only_named().then_some(Strength::Named),
            Form::Mark if self.is_alone() && !self.ends_a_list() => Some(Strength::Conclusion),
            _ if is_affirmed && CONSEQUENCE.is_match(self.line_before) => Some(Strength::Conclusion),
            _ if self.is_in_list => self.is_a_paragraph().then_some(Strength::Sentence),
            _ if self.ends_a_list() => None,
            _ if is_affirmed && (self.is_predicate() || (self.is_set_off && !self.line_before.is_empty())) => {
                Some(Strength::Sentence)
            }
            _ if self.before.is_empty() && (is_affirmed || self.has_reasons()) && !self.is_rejected() => {
                Some(Strength::Opening)
            }
            _ => (self.is_set_off && !self.line_before.is_empty() && self.is_only_named()).then_some(Strength::Named),
        }
    }

    fn is_a_paragraph(&self) -> bool {
        self.is_alone() && self.ends_paragraph && (self.before.is_empty() || self.before.ends_with("\n\n"))
    }

    fn is_only_named(&self) -> bool {
        !self.is_doubted && !self.is_rejected()
    }

    /// A reply that was cut off in a list may end on a bare letter.
    fn ends_a_list(&self) -> bool {
        let earlier =
            self.mention.option.and_then(|option| option.checked_sub(1)).map(|option| format!("{}. ", of(option)));
        let line_above = self.before.rsplit('\n').nth(1).unwrap_or_default();
        self.line_before.is_empty()
            && self.line_after == "."
            && earlier.is_some_and(|entry| line_above.starts_with(&entry))
    }

    fn is_declared(&self) -> bool {
        let heads_a_list = self.is_in_list && self.line_before.is_empty() && !self.ends_paragraph;
        let stands = AFFIRMATION.is_match(self.line_after)
            || REASONS.is_match(self.line_after)
            || (self.has_reasons() && !self.is_rejected());
        stands && !heads_a_list && DECLARATION.is_match(self.before)
    }

    fn is_alone(&self) -> bool {
        self.line_before.is_empty() && self.line_after.trim_end_matches('.').is_empty()
    }

    /// It is what its sentence says that something is.
    fn is_predicate(&self) -> bool {
        let has_korean_ending = self.line_after.trim_start().starts_with(char::is_alphabetic);
        self.is_alone() || has_korean_ending || COPULA.is_match(self.line_before)
    }

    fn has_reasons(&self) -> bool {
        REASONS.is_match(self.line_after) || (self.is_set_off && self.line_after.starts_with(' '))
    }

    fn is_rejected(&self) -> bool {
        REJECTION.is_match(self.line_after.trim_start_matches('.').split(". ").next().unwrap_or_default())
    }
}

/// As an option is in a list: "B. 부산", "B) …" or "② …".
fn is_list_entry(text: &str, mention: &Mention) -> bool {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\(?(?:[A-J][.):]|[①-⑩]|[1-9]번[.:]) *[^\s.]"));
    let is_placed = text[..mention.span.start].rsplit('\n').next().is_none_or(|line| line.trim().is_empty());
    is_placed && ENTRY.is_match(&text[mention.span.start..])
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
            |Let's check each choice:\nA. 서울: no\nB. 부산: yes\nThe answer is B.|B. Busan or Donghae, by the sea\
            |B\n\n풀이:\nA. 서울은 내륙이다.\nC. 대구도 내륙이다.|바다가 보입니다.\n\n**B. 부산**|정답은 B로 판단됩니다.|정답은 B이고, 바다가 근거입니다.\
            |정답은 ‘B’입니다.|정답은 보기 B입니다.|그러므로 B가 맞습니다.|이 도시는 부산(B)입니다.|이 도시는 B입니다.|사진 속 도시는 부산입니다.\
            |정답은 A라고 보기 쉽지만 B가 옳습니다.|정답이 C라고 하기는 어렵습니다. B가 가장 적절합니다.|A. 서울은 내륙이므로 틀렸고, B가 맞습니다.\
            |정답은 A입니다. 다시 보니 정답은 B입니다.|처음에는 정답은 A라고 생각했지만, 다시 보니 B입니다.|The answer is A. Wait, no. It is B.\
            |C. 대구는 내륙이라 제외합니다. 남는 것은 B입니다.|정답은 B, A는 오답입니다.|### 정답\nB|I would choose B.|B is the correct answer.\
            |정답은 B입니다. B는 틀린 설명이기 때문입니다.|정답은 B입니다. 가장 큰 도시는 A입니다.|B. 부산\n\nA. 서울은 내륙입니다.|answer: b\
            |항구가 보이므로 A입니다. 아, 다시 보니 B로 정정합니다.|바다가 보입니다. B. 부산|정답은 'B. 부산'이 됩니다.|b. 부산|답은 B요.|B 같아요.\
            |부산의 항구가 보입니다.|부산. 바다가 보입니다.|I'd say B. There is a port.|B\n\n다음 문제:\nA. 봄\nB. 여름\nC.|B가 틀린 설명입니다.\
            |C. 대구\n\n다시 읽어 보니 바다가 있습니다.\n\n**B. 부산**|【정답】 B|There is a port. Choice B.|B만 옳은 설명입니다.";
        let missed = Vec::from_iter(replies.split('|').filter(|reply| read(reply, CITIES) != Some('B')));
        assert!(missed.is_empty(), "{missed:?}");
    }

    #[test]
    fn a_reply_that_could_mean_two_options_or_none_has_no_letter() {
        let replies = "|모르겠습니다|E|⑤|2|A 또는 B|A, B|A/B|AB|정답은 A 또는 B입니다|정답은 A와 B입니다|정답은 B. 부산 또는 C. 대구|B. 대구\
            |정답은 A입니다. 정답은 B입니다.|정답은 B가 아닙니다|B는 아닙니다|(B)는 오답입니다|오답은 B입니다|A. 서울\nB. 부산\
            |A. 서울 B. 부산|① 서울 ② 부산|A cat is sitting.|The answer is A city by the sea.|정답은 A형 간염입니다|A사의 매출입니다\
            |Based on the image, I cannot tell.|서울 또는 부산|부산은 아닌 것 같습니다|D.C. is shown|B가 정답이 아닙니다\
            |정답은 B라고 하기는 어렵습니다.|B. 부산은 항구이므로 틀렸습니다.|정답은 B입니다. 아니, B는 정답이 아닙니다.|정답은 A, 아니면 B\
            |If the answer is B, it has a port.|It is not B.|B는 정답이 아닙니다. 부산이라면 바다가 보입니다.|하나씩 봅니다.\n\nA. 서울: 궁이 있는|부산인지는 알 수 없습니다.|A입니다. 다시 보니 B 쪽도 맞아 보이네요.|서울에는 궁이 있고 부산에는 항구가 있습니다.|정답은 B일까요?|기온은 20°C입니다.|간판의 글자는 A입니다.|선택지는 A. 서울 B. 부산입니다.\
            |답변:\nA. 서울: 틀림\nB. 부산: 맞음|정답은 (A)일 수도 있고 (B)일 수도 있습니다.|정답은 (A)~(D) 중에 없습니다";
        let guessed = Vec::from_iter(replies.split('|').filter(|reply| read(reply, CITIES).is_some()));
        assert!(guessed.is_empty(), "{guessed:?}");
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
        assert_eq!(read("비타민 A가 정답입니다.", ["칼슘", "비타민 A", "철", "아연"]), Some('B'));
        assert_eq!(read("A pear.", ["apple", "pear", "plum", "fig"]), Some('B'));
        assert_eq!(read("<|begin_of_box|>B<|end_of_box|>", CITIES), Some('B'));
        assert_eq!(read("예", ["예", "예", "아니요", ""]), None);
    }

    #[test]
    fn any_text_gives_one_of_the_letters_or_none() {
        for reply in crate::text::fuzz::damaged(&["정답은 (B) 부산 또는 ③번입니다.", "Answer: [[C]] or 2 번"], 4000)
        {
            assert!(read(&reply, CITIES).is_none_or(|letter| ('A'..='D').contains(&letter)), "{reply}");
        }
    }
}
