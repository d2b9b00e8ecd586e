//! Tests which option is read from replies in Korean and in English.

use super::chosen;
use crate::text::fuzz;

fn read(reply: &str, options: [&str; 4]) -> Option<char> {
    chosen(reply, &options.map(str::to_owned))
}

const CITIES: [&str; 4] = ["서울", "부산", "대구", "광주"];

#[test]
fn a_clear_choice_is_read_in_korean_and_in_english() {
    let replies = "B|b|(B)|B.|**B**|Ｂ|Ⓑ|②|② 부산|2번|2번입니다|B번|B입니다.|B. 부산|B) 부산|B 부산|[[B]] 부산|부산\
        |부산입니다.|정답은 B입니다|정답은 B입니다. A와 C는 틀렸습니다.|정답: B|**정답:** (B)|답은 2번이에요\
        |정답은 ②번입니다|정답은 부산입니다.|A는 서울이고 C는 대구이므로, B가 정답입니다.\
        |정답은 A가 아닙니다. 정답은 B입니다.|따라서 옳은 것은 B이다.|정답은 다음과 같습니다.\n정답:\nB\
        |A. 서울: 아님\nB. 부산: 맞음\n정답은 B|The answer is B.|Answer: B|The answer is B because of the port.\
        |{\"answer\": \"B\"}|The wrong answer is A. The correct answer is option B.|B\n항구가 보입니다.|$\\boxed{B}$\
        |다리가 보입니다.\n\nB|다리가 보입니다. 따라서 B입니다.|최종 답변: B|정답은 B(부산)입니다.\
        |이 도시는 **B. 부산**입니다.|부산 (B)|<answer>B</answer>|\\boxed{\\text{B}}|B。|B를 선택하겠습니다.\
        |I think it is B.|정답은 A가 아니라 B입니다.|{'Answer':'B',}|The answer is B, not A.\
        |정답은 B입니다. 오답은 A, C, D입니다.|The answer is (B), not (A).\
        |Let's check each choice:\nA. 서울: no\nB. 부산: yes\nThe answer is B.|B. Busan or Donghae, by the sea\
        |B\n\n풀이:\nA. 서울은 내륙이다.\nC. 대구도 내륙이다.|바다가 보입니다.\n\n**B. 부산**|정답은 B로 판단됩니다.\
        |정답은 B이고, 바다가 근거입니다.|정답은 ‘B’입니다.|정답은 보기 B입니다.|그러므로 B가 맞습니다.\
        |이 도시는 부산(B)입니다.|이 도시는 B입니다.|사진 속 도시는 부산입니다.\
        |정답은 A라고 보기 쉽지만 B가 옳습니다.|정답이 C라고 하기는 어렵습니다. B가 가장 적절합니다.\
        |A. 서울은 내륙이므로 틀렸고, B가 맞습니다.|정답은 A입니다. 다시 보니 정답은 B입니다.\
        |처음에는 정답은 A라고 생각했지만, 다시 보니 B입니다.|The answer is A. Wait, no. It is B.\
        |C. 대구는 내륙이라 제외합니다. 남는 것은 B입니다.|정답은 B, A는 오답입니다.|### 정답\nB|I would choose B.\
        |B is the correct answer.|정답은 B입니다. B는 틀린 설명이기 때문입니다.\
        |정답은 B입니다. 가장 큰 도시는 A입니다.|B. 부산\n\nA. 서울은 내륙입니다.|answer: b\
        |항구가 보이므로 A입니다. 아, 다시 보니 B로 정정합니다.|바다가 보입니다. B. 부산|정답은 'B. 부산'이 됩니다.\
        |b. 부산|답은 B요.|B 같아요.|부산의 항구가 보입니다.|부산. 바다가 보입니다.|I'd say B. There is a port.\
        |B\n\n다음 문제:\nA. 봄\nB. 여름\nC.|B가 틀린 설명입니다.\
        |C. 대구\n\n다시 읽어 보니 바다가 있습니다.\n\n**B. 부산**|【정답】 B|There is a port. Choice B.\
        |B만 옳은 설명입니다.";
    let missed = Vec::from_iter(replies.split('|').filter(|reply| read(reply, CITIES) != Some('B')));
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
fn a_reply_that_could_mean_two_options_or_none_has_no_letter() {
    let replies = "|모르겠습니다|E|⑤|2|A 또는 B|A, B|A/B|AB|정답은 A 또는 B입니다|정답은 A와 B입니다\
        |정답은 B. 부산 또는 C. 대구|B. 대구|정답은 A입니다. 정답은 B입니다.|정답은 B가 아닙니다|B는 아닙니다\
        |(B)는 오답입니다|오답은 B입니다|A. 서울\nB. 부산|A. 서울 B. 부산|① 서울 ② 부산|A cat is sitting.\
        |The answer is A city by the sea.|정답은 A형 간염입니다|A사의 매출입니다|Based on the image, I cannot tell.\
        |서울 또는 부산|부산은 아닌 것 같습니다|D.C. is shown|B가 정답이 아닙니다|정답은 B라고 하기는 어렵습니다.\
        |B. 부산은 항구이므로 틀렸습니다.|정답은 B입니다. 아니, B는 정답이 아닙니다.|정답은 A, 아니면 B\
        |If the answer is B, it has a port.|It is not B.|B는 정답이 아닙니다. 부산이라면 바다가 보입니다.\
        |하나씩 봅니다.\n\nA. 서울: 궁이 있는|부산인지는 알 수 없습니다.|A입니다. 다시 보니 B 쪽도 맞아 보이네요.\
        |서울에는 궁이 있고 부산에는 항구가 있습니다.|정답은 B일까요?|기온은 20°C입니다.|간판의 글자는 A입니다.\
        |선택지는 A. 서울 B. 부산입니다.|답변:\nA. 서울: 틀림\nB. 부산: 맞음\
        |정답은 (A)일 수도 있고 (B)일 수도 있습니다.|정답은 (A)~(D) 중에 없습니다";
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
    for reply in fuzz::damaged(&["정답은 (B) 부산 또는 ③번입니다.", "Answer: [[C]] or 2 번"], 4000) {
        assert!(read(&reply, CITIES).is_none_or(|letter| ('A'..='D').contains(&letter)), "{reply}");
    }
}
