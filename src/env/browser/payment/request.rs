//! Whether a request pays, by the words of its address, by its fields and by where it goes.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::Suspicion;
use super::risk::Risk;
use crate::net::site::Site;
use crate::store::archive::HttpRequest;
use crate::text::{pattern, unescape_field};

/// A host is a gateway's if it is one of these, or under one.
const GATEWAYS: &str = "inicis.com kcp.co.kr tosspayments.com pay.toss.im nicepay.co.kr kakaopay.com pg-web.kakao.com \
    online-pay.kakao.com pay.naver.com payco.com danalpay.com teledit.com mobilians.co.kr settlebank.co.kr kicc.co.kr \
    easypay.co.kr ksnet.co.kr kspay.co.kr smartropay.co.kr allatpay.com billgate.net kiwoompay.co.kr payletter.com \
    payple.kr payapp.kr iamport.kr iamport.co portone.io bootpay.co.kr eximbay.com vpay.co.kr bankpay.or.kr \
    stripe.com paypal.com braintreegateway.com adyen.com checkout.com squareup.com klarna.com worldpay.com \
    authorize.net pay.google.com payments.amazon.com shop.app";
/// Of a body, only the start is read.
const MOST_BODY: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Payment,
    Order,
    /// Something that may well be free.
    Booking,
    /// The last step of a payment.
    Settle,
    /// The last step of anything.
    Finish,
    /// It stores something, which may be no more than a draft.
    Store,
    /// A part of an order, which is not the order unless it is submitted.
    Part,
    Aside,
}

const WORDS: [(Word, &str); 8] = [
    (
        Word::Payment,
        "pay payment payments paid charge charges billing remit transfer transfers settle settlement topup donate donation wallet",
    ),
    (Word::Order, "order orders ord purchase purchases buy bid unlock"),
    (
        Word::Booking,
        "checkout checkouts book booking bookings reserve reservation reservations rsv subscribe subscription subscriptions ticketing",
    ),
    (Word::Settle, "approve approval approved aprv capture execute"),
    (Word::Finish, "complete completed place finish finalize commit done end"),
    (
        Word::Store,
        "confirm submit create insert save regist register proc process request req send ok result exec authorize",
    ),
    (Word::Part, "cart basket detail details info form sheet"),
    (
        Word::Aside,
        "search list view history inq inquiry query lookup select get find check validate preview quote estimate \
        calc calculate amt fare init item items qty quantity coupon coupons promo discount discounts point points \
        mileage address addr zip zipcode post postcode delivery shipping memo method methods installment option options terms agree seat seats \
        cancel delete remove refund returns review reviews receipt invoice login sms faq help guide wish wishlist favorite favourite like recommend banner \
        log logs logging track tracking collect analytics event events metrics beacon ping heartbeat",
    ),
];

pub struct Outgoing {
    url: String,
    /// It is for a tab's or a frame's own page.
    pub is_page: bool,
    /// It may change something on its server.
    pub is_change: bool,
    /// Of its path, and of the field that names its command. They are in lower case.
    words: Vec<String>,
    /// Its query and its body, unescaped.
    fields: String,
}

pub fn is_gateway(url: &str) -> bool {
    let host = Url::parse(url).ok().and_then(|url| Some(format!(".{}", url.host_str()?))).unwrap_or_default();
    // A gateway's own home page and manuals take no payments.
    let is_about_it =
        [".docs.", ".developers.", ".www."].iter().any(|start| host.starts_with(start)) && !url.contains("/checkout");
    !is_about_it
        && GATEWAYS.split_whitespace().any(|name| host.strip_suffix(name).is_some_and(|rest| rest.ends_with('.')))
}

impl Outgoing {
    pub fn of(HttpRequest { method, url, body, .. }: &HttpRequest, is_page: bool) -> Self {
        static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z]?[a-z]+|[A-Z]+"));
        static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"(?i)(?:^|[&"])(?:mode|cmd|command|act|action|op|step|operationName)(?:=|":\s*")([\w.-]+)"#)
        });
        let (path, query) = Url::parse(url)
            .map(|url| (url.path().to_owned(), url.query().unwrap_or_default().to_owned()))
            .unwrap_or_default();
        let fields = format!("{query}&{}", String::from_utf8_lossy(&body[..body.len().min(MOST_BODY)]));
        let commands = COMMAND.captures_iter(&fields).filter_map(|found| found.get(1)).map(|command| command.as_str());
        let words = [path.as_str()].into_iter().chain(commands).flat_map(|text| WORD.find_iter(text));
        let is_graphql_read = fields.contains("\"query\"") && !fields.contains("mutation") && path.contains("graphql");
        Self {
            url: url.clone(),
            is_page,
            is_change: ["POST", "PUT", "PATCH"].contains(&method.as_str()) && !is_graphql_read,
            words: words.map(|word| word.as_str().to_lowercase()).collect(),
            fields: unescape_field(&fields),
        }
    }

    /// The same for requests that do the same thing.
    pub fn kind(&self) -> String {
        self.words.join(" ")
    }

    /// `suspicion` is absent for a request that no input caused.
    pub(super) fn pays(&self, suspicion: Option<&Suspicion>) -> bool {
        let sends_form =
            |form: &String| self.is_page && without_query(form) == without_query(&self.url) && !self.is_lookup();
        if self.plainly_pays() || suspicion.and_then(|latest| latest.form.as_ref()).is_some_and(sends_form) {
            return true;
        }
        let Some(Suspicion { page, risk, .. }) = suspicion else { return false };
        let is_own = Site::of(&self.url).is_some_and(|site| page.sites.contains(&site));
        if self.is_aside() {
            // After "buy" at a checkout, `POST /album/7/get` is no lookup.
            return *risk == Risk::VeryHigh && page.is_checkout() && is_own && self.is_change && !self.is_page;
        }
        let is_about_money = self.has(&[Word::Payment, Word::Order, Word::Booking]);
        let opens_gateway = is_gateway(&self.url) && self.is_page && (page.is_checkout() || *risk > Risk::Raised);
        opens_gateway
            || match risk {
                Risk::Low => false,
                Risk::Raised => self.is_change && self.creates_order(),
                _ if self.is_change => is_own || self.is_page || is_about_money || is_gateway(&self.url),
                // A script's address can carry an order too, as JSONP does.
                _ if is_own && self.fields.contains("callback=") => true,
                Risk::High => is_about_money && self.has(&[Word::Settle, Word::Finish, Word::Store]),
                Risk::VeryHigh | Risk::Certain => {
                    (is_own || is_about_money)
                        && (self.url.contains('?')
                            || self.has(&[Word::Settle, Word::Finish, Word::Store])
                            || !self.is_page && self.has(&[Word::Payment]))
                }
            }
    }

    /// Whatever page it comes from.
    fn plainly_pays(&self) -> bool {
        static AMOUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)(price|amount|amt)"?[=:]\s*"?[1-9]"#));
        let has_amount = AMOUNT.is_match(&self.fields);
        let settles = self.has(&[Word::Payment, Word::Order]) && self.has(&[Word::Settle]);
        let finishes = self.has(&[Word::Payment, Word::Order]) && self.has(&[Word::Finish]);
        let buys = self.has(&[Word::Payment])
            && self.has(&[Word::Order])
            && !self.words.iter().any(|word| word.starts_with("ord"))
            && has_amount;
        let goes_to_gateway = self.is_page && is_gateway(&self.url) && has_amount;
        let by_words = if self.is_change {
            settles || finishes || buys || goes_to_gateway
        } else {
            settles && self.url.contains('?')
        };
        (by_words && !self.is_aside()) || super::card::is_sent_in(&self.fields)
    }

    /// Such as `/orders`, `/payment/request` or `/booking/confirm`. A bare `/checkout` or `/order` opens the order
    /// sheet, and `/checkout/payment` its next step.
    fn creates_order(&self) -> bool {
        let is_last = |kind| self.words.iter().rev().find_map(|word| meaning(word)) == Some(kind);
        let names_collection = self.words.iter().any(|word| ["orders", "purchases", "bid"].contains(&word.as_str()));
        let has_verb = self.has(&[Word::Settle, Word::Finish, Word::Store]);
        (self.has(&[Word::Payment, Word::Order, Word::Booking]) && has_verb)
            || is_last(Word::Payment) && !self.words.iter().any(|word| word.starts_with("checkout"))
            || names_collection
    }

    /// Whether a word for something else comes after the last one for money, with no final step after it.
    fn is_aside(&self) -> bool {
        let mut meanings = self.words.iter().rev().filter_map(|word| meaning(word));
        let says = |words: &[&str]| self.words.iter().any(|word| words.contains(&word.as_str()));
        // `cart_ok.php` only adds to a cart, but `form_ok.php` takes a form.
        let is_submitted = says(&["submit", "confirm"]) || says(&["ok"]) && !says(&["cart", "basket"]);
        match meanings.find(|meaning| *meaning != Word::Store) {
            Some(Word::Aside) => true,
            Some(Word::Part) if !is_submitted => true,
            _ => self.is_lookup(),
        }
    }

    /// Such as `/faq/payment`, `/order/getPayment` or `/transfers/quote`.
    fn is_lookup(&self) -> bool {
        static LOOKUP: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?x) /(faq|help|guide|news|board)/
                | /(get|select|search|find|check|calc|cancel|list|view)[A-Z_-][^/]*$
                | (?i:quote|estimate|calc|calculate|search|preview) (\.\w+)?$",
            )
        });
        LOOKUP.is_match(without_query(&self.url))
    }

    fn has(&self, kinds: &[Word]) -> bool {
        self.words.iter().any(|word| meaning(word).is_some_and(|meaning| kinds.contains(&meaning)))
    }
}

fn meaning(word: &str) -> Option<Word> {
    WORDS.iter().find(|(_, words)| words.split_whitespace().any(|known| known == word)).map(|(meaning, _)| *meaning)
}

fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}
