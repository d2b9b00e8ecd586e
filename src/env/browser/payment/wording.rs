//! Reads what the words on a control or in a confirmation say about money, in Korean and English.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{fold, one_line, pattern};

/// A longer label is a sentence or a headline.
const MAX_LABEL_CHARS: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Intent {
    /// To pay or to transfer money.
    Pay,
    /// To buy or to book, which at a checkout pays and elsewhere leads there.
    Order,
    /// To do something on the way: to search, to choose, to change or to cancel.
    NonPayment,
    /// The label is "OK" or "next" or the like, or has no words at all.
    Unclear,
}

static PAY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) 결제|송금|이체|납부|출금|원클릭 | 1-click | \b(pay|transfer)\b | \bplace(\s\w+)?\sorder
        | \b(make|confirm|complete|submit|send|authori[sz]e)(\s\w+)?\spayment",
    )
});
static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) 주문|구매|구입|예매|예약|발권|충전|후원|기부|구독|매수|발주|청약|입찰|응찰|교환하|소장|대여하
        | \b(buy|order|purchase|rent|book|booking|reserve|donate|subscribe|upgrade|renew|bid|top.?up|check.?out)\b
        | ^\W*(yes|예|네),",
    )
});
static NON_PAYMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) 검색|조회|찾기|계산|비교|보기|펼치기|접기|닫기|내역|목록|상세|안내|문의|방법|수단|정보|금액|상품|약관
        | 잔액|영수증|확인서|증명서|혜택
        | 취소|삭제|환불|해지|반품|변경|수정|추가|적용|사용|선택|입력|이전|뒤로|아니[오요]|쿠폰|포인트|적립|할인
        | 주소|배송지|우편|수량|장바구니|담기|찜|로그인|인증번호|중복
        | \b(search|find|filter|sort|order\sby|compare|calculate|view|show|hide|details?|history|help|terms|receipt
        | invoice|download|preview
        | cancel|delete|remove|refund|return|later|change|edit|apply|select|choose|back|close|no|coupon|promo
        | address|quantity|cart|review|(log|sign).?in)\b",
    )
});

pub fn intent(label: &str) -> Intent {
    // What is in brackets, or only describes a noun, does not say what the control does.
    static REMARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\([^)]*\)|\[[^\]]*\]|(선택|입력|적용)(하신|한|된)"));
    static PAYS_NOW: LazyLock<Regex> =
        LazyLock::new(|| pattern("(결제|송금|이체|납부)(하기|진행|요청|승인)($|[^전안방])|(and|&) (pay|buy|place)\\b"));
    // "구 매" is one word, but English needs its spaces.
    let is_korean = has_hangul(label);
    let normalized = if is_korean { fold(label) } else { one_line(&label.to_lowercase()) };
    let without_remarks = REMARK.replace_all(&normalized, "");
    let words: &str = if without_remarks.contains(char::is_alphabetic) { &without_remarks } else { &normalized };
    if is_payment_method(words) {
        return Intent::NonPayment;
    }
    if words.chars().count() > MAX_LABEL_CHARS {
        return Intent::Unclear;
    }
    if PAYS_NOW.is_match(words) {
        return Intent::Pay;
    }
    let matches = [(Intent::NonPayment, &NON_PAYMENT), (Intent::Pay, &PAY), (Intent::Order, &ORDER)]
        .into_iter()
        .flat_map(|(intent, regex)| regex.find_iter(words).map(move |word| (intent, word.start())));
    // The word that says what is done comes last in Korean, and first in English.
    let main_word =
        if is_korean { matches.max_by_key(|(_, start)| *start) } else { matches.min_by_key(|(_, start)| *start) };
    main_word.map_or(Intent::Unclear, |(intent, _)| intent)
}

/// Returns the intent of the last sentence that asks anything. What comes before it may be a notice on refunds.
pub fn intent_of_question(message: &str) -> Intent {
    static QUESTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"([^.!?\n]|\.\d)*\?"));
    static POLITE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^\s*(are you sure )?((do )?you want|would you like) to"));
    let question = QUESTION.find_iter(message).last().map_or(message, |question| question.as_str());
    let question = POLITE.replace(question, "");
    // A long question is cut to the end at which its verb is.
    let skipped = if has_hangul(&question) { question.chars().count().saturating_sub(MAX_LABEL_CHARS) } else { 0 };
    let label: String = question.chars().skip(skipped).take(MAX_LABEL_CHARS).collect();
    intent(&label)
}

pub fn has_hangul(text: &str) -> bool {
    text.contains(|character| ('가'..='힣').contains(&character))
}

/// Returns whether the label is no more than the name of a payment method.
pub fn is_payment_method(label: &str) -> bool {
    static METHOD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) ^\W* (
            (신용|체크|신용[/·]?체크|법인|앱|간편|일반|등록|등록된|만나서|현장)카드(결제)?
            | (카드|간편|일반|휴대폰|핸드폰|휴대전화|소액|현장|계좌|포인트|예치금)+결제 | 만나서(현금|결제)
            | 무통장(입금)? | (실시간|퀵)?계좌이체 | 가상계좌(입금)? | \w{1,6}(페이|pay) | 페이코 | payco
            | \w{0,4}예치금
            | (credit|debit|credit(or|/)debit)card | paypal | banktransfer | cashondelivery
            | (visa|mastercard|amex)(\W.*|ending.*|[0-9]{4})?
            ) \W* (\(.*\))? $",
        )
    });
    METHOD.is_match(&fold(label))
}

pub fn has_amount(text: &str) -> bool {
    amounts(text).next().is_some()
}

/// Returns the amounts above zero, in money or in a site's own points.
pub fn amounts(text: &str) -> impl Iterator<Item = &str> {
    static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?xi) [1-9][0-9,.]* \s* [만천억]? \s* (원|won|krw|usd|eur|gbp|jpy|cny|cad|aud|달러|코인|캐시|p\b)
            | ([$€£₩￦¥]|krw|usd|eur|gbp|jpy|cny|cad|aud) \s* [0.]*[1-9] ([0-9,.]*[0-9])?",
        )
    });
    AMOUNT.find_iter(text).map(|amount| amount.as_str())
}

/// Returns whether the text, which must be folded, says that money will be taken.
pub fn says_it_charges(text: &str) -> bool {
    static CHARGES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) (결제|청구|출금|차감|인출|이체|충전)(됩|돼|되며|되고|될|되는) | (차감|출금|청구)(하여|해|합니)
            | 요금에합산 | 자동(결제|출금) | 빠져나 | 자동(이체|충전) | 선결제 | 구매의무 | 차감(후|[0-9])
            | (be|is|are)(charged|billed|debited|deducted) | (charged|billed)to | willbetaken
            | (charge|bill)s?(.{1,12}to)?your | we(will|'ll)(charge|bill|usethesamecard) | duetoday",
        )
    });
    CHARGES.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    #[test]
    fn a_label_is_read_by_its_main_word() {
        for (wanted, labels) in [
            (
                Intent::Pay,
                "결제 진행하기; 결제하기 (32,900원); 결제하기 >; 카카오페이로 결제; 쿠폰 적용하고 결제; \
                Make payment; Confirm and pay; Save and pay; 저장하고 결제; Place your order",
            ),
            (Intent::Order, "바로 구매; 32,900원 주문하기; 구 매; Book now; Complete purchase"),
            (
                Intent::NonPayment,
                "결제 내역; 결제수단 변경; 휴대폰 결제; 주문 취소; 주문상품 펼치기; \
                Order by price; Cancel order; PayPal",
            ),
            (Intent::Unclear, "확인; 다음; ››; Continue; Continue to payment; Save changes"),
        ] {
            for label in labels.split("; ") {
                assert_eq!(intent(label), wanted, "{label}");
            }
        }
    }

    #[test]
    fn a_confirmation_is_read_by_its_question() {
        let messages = [
            "결제 후에는 취소할 수 없습니다. 구매하시겠습니까?",
            "58,000원 주문을 취소하시겠습니까?",
            "Are you sure you want to pay $3.50?",
        ];
        assert_eq!(messages.map(intent_of_question), [Intent::Order, Intent::NonPayment, Intent::Pay]);
        for text in fuzz::texts(500) {
            assert_eq!(intent_of_question(&format!("{text}\n결제하시겠습니까?")), Intent::Pay, "{text:?}");
        }
    }
}
