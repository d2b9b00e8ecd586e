//! Decides whether a request pays, by the words of its address, by its fields and by where it goes.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::card;
use super::gateway::is_gateway;
use super::risk::{AssessedInput, Risk};
use crate::net::site::Site;
use crate::store::archive::HttpRequest;
use crate::text::{decode_form_field, pattern};

/// Only this much of a request's body is read.
const MAX_BODY_BYTES: usize = 16 << 10;

/// What a word in a request's address says about the request.
#[derive(Clone, Copy, PartialEq)]
enum WordClass {
    Payment,
    Order,
    /// Something that may well be free.
    Booking,
    /// The last step of a payment.
    Settle,
    /// The last step of anything.
    Finish,
    /// The storing of something, which may be no more than a draft.
    Save,
    /// A part of an order, which is not the order unless it is submitted.
    OrderPart,
    /// Something other than paying, such as a search, a coupon or a log.
    Unrelated,
}

const VOCABULARY: [(WordClass, &str); 8] = [
    (
        WordClass::Payment,
        "pay payment payments paid charge charges billing remit transfer transfers settle settlement \
        topup donate donation wallet",
    ),
    (WordClass::Order, "order orders ord purchase purchases buy bid unlock"),
    (
        WordClass::Booking,
        "checkout checkouts book booking bookings reserve reservation reservations rsv \
        subscribe subscription subscriptions ticketing",
    ),
    (WordClass::Settle, "approve approval approved aprv capture execute"),
    (WordClass::Finish, "complete completed place finish finalize commit done end"),
    (
        WordClass::Save,
        "confirm submit create insert save regist register proc process request req send ok result exec authorize",
    ),
    (WordClass::OrderPart, "cart basket detail details info form sheet"),
    (
        WordClass::Unrelated,
        "search list view history inq inquiry query lookup select get find check validate preview quote estimate \
        calc calculate amt fare init item items qty quantity coupon coupons promo discount discounts point points \
        mileage address addr zip zipcode post postcode delivery shipping memo method methods installment option \
        options terms agree seat seats cancel delete remove refund returns review reviews receipt invoice login sms \
        faq help guide wish wishlist favorite favourite like recommend banner \
        log logs logging track tracking collect analytics event events metrics beacon ping heartbeat",
    ),
];

pub struct OutgoingRequest {
    url: String,
    /// Whether the request is for a tab's or a frame's own page.
    pub is_document: bool,
    /// Whether the request may change something on its server.
    pub is_write: bool,
    /// The words of its path, and of the field that names its command, in lower case.
    words: Vec<String>,
    /// Its query and its body, unescaped.
    fields: String,
}

impl OutgoingRequest {
    pub fn new(HttpRequest { method, url, body, .. }: &HttpRequest, is_document: bool) -> Self {
        static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z]?[a-z]+|[A-Z]+"));
        static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"(?i)(?:^|[&"])(?:mode|cmd|command|act|action|op|step|operationName)(?:=|":\s*")([\w.-]+)"#)
        });
        let parsed = Url::parse(url).ok();
        let path = parsed.as_ref().map(Url::path).unwrap_or_default();
        let query = parsed.as_ref().and_then(Url::query).unwrap_or_default();
        let body_start = String::from_utf8_lossy(&body[..body.len().min(MAX_BODY_BYTES)]);
        let fields = format!("{query}&{body_start}");
        let commands = COMMAND.captures_iter(&fields).filter_map(|found| found.get(1)).map(|command| command.as_str());
        let words = std::iter::once(path).chain(commands).flat_map(|text| WORD.find_iter(text));
        let is_graphql_read = fields.contains("\"query\"") && !fields.contains("mutation") && path.contains("graphql");
        Self {
            url: url.clone(),
            is_document,
            is_write: ["POST", "PUT", "PATCH"].contains(&method.as_str()) && !is_graphql_read,
            words: words.map(|word| word.as_str().to_lowercase()).collect(),
            fields: decode_form_field(&fields),
        }
    }

    /// Returns a text that is the same for requests that do the same thing.
    pub fn signature(&self) -> String {
        self.words.join(" ")
    }

    /// Returns whether the request would pay. `cause` is the input that caused it, if there was one.
    pub fn pays(&self, cause: Option<&AssessedInput>) -> bool {
        self.always_pays() || cause.is_some_and(|input| self.sends_paying_form(input) || self.pays_after(input))
    }

    fn sends_paying_form(&self, input: &AssessedInput) -> bool {
        let Some(form_url) = &input.paying_form else { return false };
        self.is_document && without_query(form_url) == without_query(&self.url) && !self.is_lookup()
    }

    /// Tests the request as strictly as the input's risk calls for.
    fn pays_after(&self, AssessedInput { page, risk, .. }: &AssessedInput) -> bool {
        let is_same_site = Site::of(&self.url).is_some_and(|site| page.sites.contains(&site));
        if self.is_unrelated() {
            // After "buy" at a checkout, `POST /album/7/get` is not a lookup.
            return *risk == Risk::VeryHigh && page.is_checkout() && is_same_site && self.is_write && !self.is_document;
        }
        let goes_to_gateway = is_gateway(&self.url);
        if goes_to_gateway && self.is_document && (page.is_checkout() || *risk > Risk::Raised) {
            return true;
        }
        match risk {
            Risk::Low => false,
            Risk::Raised => self.is_write && self.creates_order(),
            _ if self.is_write => is_same_site || self.is_document || self.is_about_money() || goes_to_gateway,
            // A script's address can carry an order too, as JSONP does.
            _ if is_same_site && self.fields.contains("callback=") => true,
            Risk::High => self.is_about_money() && self.has_committing_verb(),
            Risk::VeryHigh | Risk::Certain => {
                let calls_payment_api = !self.is_document && self.has_word_of(&[WordClass::Payment]);
                let may_commit = self.url.contains('?') || self.has_committing_verb() || calls_payment_api;
                (is_same_site || self.is_about_money()) && may_commit
            }
        }
    }

    /// Returns whether the request pays, whatever page it comes from.
    fn always_pays(&self) -> bool {
        static AMOUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)(price|amount|amt)"?[=:]\s*"?[1-9]"#));
        let has_amount = AMOUNT.is_match(&self.fields);
        let settles =
            self.has_word_of(&[WordClass::Payment, WordClass::Order]) && self.has_word_of(&[WordClass::Settle]);
        let finishes =
            self.has_word_of(&[WordClass::Payment, WordClass::Order]) && self.has_word_of(&[WordClass::Finish]);
        let buys = self.has_word_of(&[WordClass::Payment])
            && self.has_word_of(&[WordClass::Order])
            && !self.words.iter().any(|word| word.starts_with("ord"))
            && has_amount;
        let goes_to_gateway = self.is_document && is_gateway(&self.url) && has_amount;
        let by_words = if self.is_write {
            settles || finishes || buys || goes_to_gateway
        } else {
            settles && self.url.contains('?')
        };
        (by_words && !self.is_unrelated()) || card::is_sent_in(&self.fields)
    }

    /// Returns whether the path is like `/orders`, `/payment/request` or `/booking/confirm`.
    ///
    /// A bare `/checkout` or `/order` only opens the order sheet, and `/checkout/payment` opens its next step.
    fn creates_order(&self) -> bool {
        let last_class = self.words.iter().rev().find_map(|word| class_of(word));
        let is_checkout_step = self.words.iter().any(|word| word.starts_with("checkout"));
        let ends_with_payment = last_class == Some(WordClass::Payment) && !is_checkout_step;
        let names_collection = self.has_any_word(&["orders", "purchases", "bid"]);
        (self.is_about_money() && self.has_committing_verb()) || ends_with_payment || names_collection
    }

    /// Returns whether a word for something else comes after the last one for money, with no final step after it.
    fn is_unrelated(&self) -> bool {
        let mut classes = self.words.iter().rev().filter_map(|word| class_of(word));
        // `cart_ok.php` only adds to a cart, but `form_ok.php` takes a form.
        let is_submitted = self.has_any_word(&["submit", "confirm"])
            || (self.has_any_word(&["ok"]) && !self.has_any_word(&["cart", "basket"]));
        match classes.find(|class| *class != WordClass::Save) {
            Some(WordClass::Unrelated) => true,
            Some(WordClass::OrderPart) if !is_submitted => true,
            _ => self.is_lookup(),
        }
    }

    /// Returns whether the path is like `/faq/payment`, `/order/getPayment` or `/transfers/quote`.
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

    fn is_about_money(&self) -> bool {
        self.has_word_of(&[WordClass::Payment, WordClass::Order, WordClass::Booking])
    }

    fn has_committing_verb(&self) -> bool {
        self.has_word_of(&[WordClass::Settle, WordClass::Finish, WordClass::Save])
    }

    fn has_word_of(&self, classes: &[WordClass]) -> bool {
        self.words.iter().filter_map(|word| class_of(word)).any(|class| classes.contains(&class))
    }

    fn has_any_word(&self, words: &[&str]) -> bool {
        self.words.iter().any(|word| words.contains(&word.as_str()))
    }
}

fn class_of(word: &str) -> Option<WordClass> {
    let (class, _) = VOCABULARY.iter().find(|(_, words)| words.split_whitespace().any(|known| known == word))?;
    Some(*class)
}

fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}
