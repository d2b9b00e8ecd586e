//! Decides whether money can be spent at a page: whether it has a price and a payment method.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::gateway::is_gateway;
use super::wording::{amounts, has_amount, is_payment_method, says_it_charges};
use crate::net::site::Site;
use crate::text::{fold, pattern};

/// What `checkout.js` says of a frame.
#[derive(Deserialize)]
pub struct FrameFacts {
    url: String,
    titles: Vec<String>,
    text: String,
    /// The text in the frame's editors.
    draft: String,
    #[serde(flatten)]
    controls: ControlNames,
}

/// The names of each control, with bars between them and its label first.
#[derive(Clone, Deserialize)]
pub struct ControlNames {
    choices: Vec<String>,
    fields: Vec<String>,
    buttons: Vec<String>,
}

/// The facts about all a tab's frames together, since the price and the payment method are often in different frames.
#[derive(Debug, Clone, Default)]
pub struct CheckoutFacts {
    pub sites: Vec<Site>,
    pub has_amount: bool,
    /// The page names an amount as the one to pay.
    pub has_total: bool,
    /// The page asks how to pay, or shows the card or account that will be charged.
    pub has_payment_method: bool,
    /// The text around the control speaks of a charge, or of a balance to take it from. Or the page or the dialog is
    /// a short summary, which has a sum and says where the money comes from.
    pub warns_of_charge: bool,
    /// The text around the control gives a sum, and says that it will be charged.
    pub states_charge: bool,
    /// The page says that what it books costs nothing.
    pub is_free: bool,
    /// The page asks for a card's expiry date or security code.
    pub asks_for_card: bool,
    /// The page is a product's page or a cart, whose buttons say "buy" and only lead to the checkout.
    pub precedes_checkout: bool,
    /// The page's heading says that it cancels or looks something up, or that an order is complete.
    pub has_other_purpose: bool,
    /// What the page says of a payment is the preview of a text that is being written, as in a wiki or a notebook.
    pub previews_draft: bool,
}

/// A list of products or of a bank's offers has prices and names cards too, but it is longer than this.
const MAX_SUMMARY_CHARS: usize = 700;

static TOTAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) (총|합계|최종|(결제|주문|구매|납부|이체|송금|충전|후원|청구|영수|정산|보낼|보내는).{0,6}(금액|요금
        | 액)|total|amountdue|due(today|now)|yousend|youpay).{0,24}",
    )
});
/// A card or an account that is shown by its last digits, or that is named as the one to be charged.
static STORED_METHOD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) (카드|페이|은행|계좌|신한|국민|삼성|현대|롯데|하나|우리|농협|비씨|visa|mastercard|amex|card|checking
        | account)
            \D{0,8} ([0-9]{0,6}-?[*•·●x]{2,}[-*•·●x]*[0-9]{2,4} | \([0-9]{4}\) | (ending(in)?|\.{3})[0-9]{4})
        | (카드|페이|visa|mastercard|amex) \(?\D{0,4} [0-9]{4} ($|[^0-9,년원]) | [*•·●]{2,}[0-9]{4}
        | 등록(된|한)?\D{0,4}카드\D{0,6}[0-9]{4} | 자동결제\D{0,6}[0-9]{4} | (출금|연결)계좌
        | 인증이?완료.{0,12}일시불 | 결제비밀번호
        | 결제(등록|만나서|현장)?카드 | from.{0,8}balance
        | (결제(방법|방식)|수단|paymentmethod|paying?with|paywith)\W{0,3}\D{0,10}(카드|페이|머니|무통장|입금|계좌
        | 가상|휴대폰|포인트|예치금|visa|master|card|balance|paypal)",
    )
});
static BALANCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) (잔액|예치금|예수금|주문가능|머니|캐시|보유|내코인|내포인트|balance|credit|wallet)\D{0,4}[1-9]
        | 비밀번호[46]자리",
    )
});
/// What a summary says before money moves: where it comes from, or that the step is final.
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) 내카드 | 통장 | 출금 | 승인번호 | 후불 | 외상 | 지불 | 일시(불|납) | 비밀번호를
        | 환불(이|은)?(불가|되지) | (취소|변경)(할수없|가?불가)
        | walletbalance | (checking|chequing|savings)account | saved(card|payment) | cardonfile | non-?refundable",
    )
});

impl CheckoutFacts {
    /// The top frame must be first. `nearby` is the text around the control: a long page also tells of other charges.
    pub fn new(frames: &[FrameFacts], nearby: &str, dialog: Option<&str>) -> Self {
        static FREE: LazyLock<Regex> =
            LazyLock::new(|| pattern("(이용료|참가비|수강료|관람료|가격|비용|price|cost):?(무료|없음|0원|free)"));
        static CART: LazyLock<Regex> = LazyLock::new(|| pattern("장바구니|쇼핑백|cart|basket|(your|shopping)bag"));
        static ADD_TO_CART: LazyLock<Regex> =
            LazyLock::new(|| pattern("^(장바구니|카트에?)(에?담기|추가|넣기)|^장바구니\\||^addto(cart|bag|basket)"));
        static OTHER_PURPOSE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?x) (주문|결제|예약|예매)(이|가)완료 | (취소|해지|삭제|환불).{0,8}(까요?|신청) | (조회|계산기?)$
                | ^(cancel|delete|remove).*\? | calculator$",
            )
        });
        let text: String = frames.iter().map(|frame| format!("{}|", separate_numbers(&frame.text))).collect();
        let text = fold(&text);
        let nearby = fold(nearby);
        let titles = frames.first().map(|top| top.titles.as_slice()).unwrap_or_default();
        let is_titled = |wording: &Regex| titles.iter().any(|title| wording.is_match(&fold(title)));
        let offers_method = frames.iter().any(|frame| frame.controls.offer_payment_method());
        let mut buttons = frames.iter().flat_map(|frame| &frame.controls.buttons);
        let is_shop = is_titled(&CART) || buttons.any(|names| ADD_TO_CART.is_match(&fold(names).replace("||", "|")));
        let has_summary = is_summary(&text) || dialog.is_some_and(|dialog| is_summary(&fold(dialog)));
        Self {
            sites: frames.iter().filter_map(|frame| Site::of(&frame.url)).collect(),
            has_amount: frames.iter().any(FrameFacts::has_amount),
            has_total: has_total(&text),
            has_payment_method: offers_method
                || frames.iter().any(FrameFacts::is_gateway_checkout)
                || STORED_METHOD.is_match(&text),
            warns_of_charge: says_it_charges(&nearby) || BALANCE.is_match(&nearby) || has_summary,
            states_charge: has_amount(&nearby) && says_it_charges(&nearby),
            is_free: FREE.is_match(&text),
            asks_for_card: frames.iter().any(|frame| frame.controls.ask_for_card()),
            precedes_checkout: is_shop && !offers_method,
            has_other_purpose: is_titled(&OTHER_PURPOSE),
            previews_draft: !offers_method
                && frames.iter().any(|frame| is_preview(&text, &fold(&separate_numbers(&frame.draft)))),
        }
    }

    pub fn shows_price(&self) -> bool {
        self.has_amount || self.has_total
    }

    pub fn is_checkout(&self) -> bool {
        self.shows_price() && self.has_payment_method && !self.precedes_checkout
    }
}

impl FrameFacts {
    fn is_gateway_checkout(&self) -> bool {
        is_gateway(&self.url) && has_amount(&self.text) && self.text.len() < 6000
    }

    fn has_amount(&self) -> bool {
        // A table may give its numbers no unit.
        static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern("금액|운임|요금|가격|합계|예수금|주문가능"));
        has_amount(&self.text)
            || self.controls.choices.iter().any(|names| has_amount(names))
            || (HEADING.is_match(&self.text) && has_grouped_number(&self.text))
    }
}

/// Folding drops spaces, which would join a card's last digits to the number in the next cell.
fn separate_numbers(text: &str) -> Cow<'_, str> {
    static SPACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9])\s+([0-9])"));
    SPACE.replace_all(text, "$1|$2")
}

fn has_total(folded_text: &str) -> bool {
    TOTAL.find_iter(folded_text).any(|total| has_amount(total.as_str()) || has_grouped_number(total.as_str()))
}

fn is_summary(folded_text: &str) -> bool {
    folded_text.chars().count() <= MAX_SUMMARY_CHARS && SUMMARY.is_match(folded_text)
}

/// Returns whether the page's text only previews the draft. Both must be folded.
///
/// An order's memo may repeat its price, so the draft must also say how that is paid.
fn is_preview(text: &str, draft: &str) -> bool {
    let shown: HashSet<_> = amounts(text).collect();
    (STORED_METHOD.is_match(draft) || says_it_charges(draft)) && amounts(draft).any(|amount| shown.contains(amount))
}

fn has_grouped_number(text: &str) -> bool {
    static GROUPED: LazyLock<Regex> = LazyLock::new(|| pattern("[1-9][0-9]{0,2},[0-9]{3}($|[^건개명,0-9])"));
    GROUPED.is_match(text)
}

/// Returns whether a field with these folded names is for a payment card.
pub fn is_card_field(names: &str) -> bool {
    static CARD: LazyLock<Regex> = LazyLock::new(|| pattern("카드|card|cc-?num|cr?d_?no"));
    static OTHER_CARD: LazyLock<Regex> =
        LazyLock::new(|| pattern("기프트|상품권|멤버십|포인트|현금영수증|gift|loyalty|member"));
    CARD.is_match(names) && !OTHER_CARD.is_match(names)
}

impl ControlNames {
    /// One button with a method's name may be a banner. Two are a choice.
    pub fn offer_payment_method(&self) -> bool {
        static FIELD: LazyLock<Regex> =
            LazyLock::new(|| pattern("입금자|입금은행|cms|pay_?(method|type|tp|kind)|settle_?(kind|case)"));
        let is_choice = |names: &String| names.split('|').any(is_payment_method) || FIELD.is_match(&fold(names));
        let buttons = self.buttons.iter().filter(|names| names.split('|').next().is_some_and(is_payment_method));
        self.choices.iter().any(is_choice)
            || self.fields.iter().any(|names| FIELD.is_match(&fold(names)))
            || self.ask_for_card()
            || buttons.count() > 1
    }

    fn ask_for_card(&self) -> bool {
        static DETAIL: LazyLock<Regex> =
            LazyLock::new(|| pattern("유효기간|cv[cv]|보안코드|securitycode|expir|mm/?yy|cc-"));
        let named = || self.fields.iter().chain(&self.choices).map(|names| fold(names));
        named().any(|names| is_card_field(&names)) && named().any(|names| DETAIL.is_match(&names))
    }
}
