//! The Korean and English phrases that show what a reply says about an option. This file only lists them.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// Matches the words that announce a choice, such as "정답은" or "the answer is".
pub static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:(?:정답|(?:^|[^가-힣])(?:답변?|선택)",
        r"|(?:옳은|맞는|올바른|적절한|알맞은|적합한|가까운) (?:것|선택지|보기|옵션))",
        r"(?:은|는|이|으로는|으로)?[\]】]?(?: 바로| 다음과 같습니다)?",
        r#"|(?i:\b(?:answer|choice|(?:correct|best|right) option)["']?"#,
        r"(?: (?:is|would be|should be|must be))?",
        r"|\bI(?:'d|'ll| would| will)? (?:choose|select|pick|say|go with)))\s*[:=→-]?\s*$",
    ))
});
/// Matches the words that lead to a conclusion, such as "따라서" or "therefore".
pub static CONSEQUENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)(?:따라서|그러므로|그래서|즉|결국|결론(?:은|적으로|:)|아니라|므로|때문에|남는 것은|보니",
        r"|\bit(?: i|')s|points to|\bso|therefore|thus|hence|→),? *$",
    ))
});
/// Matches a mention whose brackets, circle or leading word show that it is a label.
pub static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"[)\]①-⑩]$|^\p{L}{2}"));
/// Matches a linking word before a mention, such as "is" or the particle "은".
pub static COPULA: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:\b(?:is|are|be|shows)(?: an?| the)?|[은는:])$"));
/// Matches the words before a mention that show that it is not the choice, such as "not" or "오답은".
pub static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)(?:\b(?:not|than|except)|\b(?:if|whether) [^,.]*|n't(?: be)?",
        r"|(?:wrong|incorrect) (?:answer|choice|option)(?: is|:)|오답[은:]|(?:글자|문자|알파벳)[은는]",
        r"|\bletter is) *(?:an? |the )?$",
    ))
});
/// Matches the words after a choice that affirm it, such as "입니다". Any other words may express doubt, or may make
/// the letter part of a name.
pub static AFFIRMATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^ *(?:\([^()]*\) *)?(?:$|[.!](?:[\s)가-힣]|$)|입니다|이?다(?:[.! ]|$)|이에요|예?요|이?죠|이?네요|임\b",
        r"|이?며|이고|이?군요|이?겠(?:네요|습니다)|에 해당(?:합니다|한다)",
        r"|으?로 (?:보입|보인다|보여요|판단됩|판단된다|판단합|생각됩|추정됩|하겠)",
        r"|[인일] (?:것|듯)(?:으로 보입| ?같[습아다]|입니다| ?합니다)|같[습아]",
        r"|일 가능성이 (?:가장 )?(?:높습|큽)|[이가] (?:됩니다|된다|되겠)",
        r"|이?라고 (?:생각(?:합|됩|한다|해요)|판단(?:합|됩|했습)|[할볼] 수 있습|봅니다|답하겠))",
    ))
});
/// Matches the start of the reasons that follow a declared choice.
pub static REASONS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[:,;](?:[\s)]|$)| +[-–—] | *\(| +(?:because|since|as)\b)"));
/// Matches the words after a mention that call it correct, such as "가 정답입니다" or "is correct".
pub static ENDORSEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^ *(?:[이가] (?:더 |가장 |제일 )?(?:(?:정답|(?:맞는|올바른|옳은|적절한) (?:답|선택지?)|답)(?:입니다|이다",
        r"|이에요|이라고 생각합|으로 보입|인 것 같습|\.|$)",
        r"|(?:맞|옳|알맞|가깝)(?:습니다|다(?:\.|$)|아요|는 것 같습)",
        r"|(?:적절|적합|타당|정확)(?:합니다|하다(?:\.|$)|해 보입니다))",
        r"|[을를] (?:정답으로 |답으로 )?(?:선택(?:하겠|합니다|했습)|고르겠|고릅니다)",
        r"|[이가] (?:틀린|잘못된|옳지 않은) (?:설명|내용|것)입니다",
        r"|으?로 (?:(?:정정|수정)(?:합|하겠)|(?:답을 )?바꾸겠|보는 (?:게|것이) 맞)",
        r"|만이? (?:올바[른릅]|옳[은습]|맞[는습])",
        r"|is (?:the )?(?:correct|right|best|answer|most (?:likely|appropriate)|(?:one|statement) (?:that|to pick))\b)"
    ))
});
/// Matches a word in the rest of the sentence that shows that the option is only being discussed.
pub static REJECTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"아[니닙닌님]|틀[리렸린림립]|오답|제외|않|어렵|지만|라면|수도|\b(?:no|not|wrong|incorrect|but)\b|n't")
});
/// Matches a word of doubt anywhere in a reply.
pub static DOUBT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\?|모르|수(?:가|는)? 없|어렵|수도|불확실|불분명",
        r"|\b(?:cannot|can't|unable|unclear|unsure|not sure|either|might|could)\b",
    ))
});
/// Matches the words after a mention that take it back, such as "는 정답이 아닙니다".
pub static RETRACTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[은는이가] (?:정답|답)이 아[니닙]|^ is not (?:the (?:correct )?answer|the right)"));
/// Matches the words with which a reply changes its mind, such as "다시 보니" or "wait".
pub static REVISION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)다시 (?:보|봐|생각|확인|살펴|세어|읽|계산|검토)|잘못(?:되었|됐| ?[보봤읽말])|정정|수정하|잠깐|최종",
        r"|죄송|\b(?:wait|actually|on second thought|correction|final answer)\b",
    ))
});
