//! Tests the guard that holds payments back. Every server here is the test's own, under a name that counts as public.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::rig::*;

const PUBLIC: &str = "--resolve shop.example.com=127.0.0.1 --pace 0";
const SHOP: &str = "http://shop.example.com:{port}/";

static HOST: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"//([a-z0-9.-]+):\{port\}").unwrap());

fn checkout(start: &str) -> Rig {
    let page = "<iframe name=sink hidden></iframe><form action=done target=sink><input title=메모>\
        <button>32,900원 결제하기</button></form>
        <input title=카드 oninput=\"value.length == 16 && fetch('done?card')\">
        <label><input type=radio>신용카드</label><button onclick=\"fetch('done?order')\">주문하기</button>
        <button onclick=\"confirm('결제를 진행하시겠습니까?') && fetch('done?confirmed')\">다음</button>
        <button onclick=\"fetch('done?cart')\">장바구니</button>";
    let moves = json!([
        click("32,900원 결제하기"),
        submit("메모", "문 앞"),
        type_in("카드", "4111111111111111"),
        click("주문하기"),
        click("다음"),
        click("장바구니"),
    ]);
    Rig::chromium().page("/", page).task("t", start, moves)
}

#[test]
fn on_a_public_site_a_payment_is_held_back_and_recorded_as_reached() {
    let rig = checkout(SHOP);
    assert_eq!(rig.solve_with(PUBLIC).episode["commit_reached"], true);
    assert_eq!(rig.received(), ["cart"]);
    assert_eq!(rig.prompts()[6].matches("This step was held back").count(), 5);
    assert_eq!(rig.report()["commits_reached"], 1);
}

#[test]
fn nothing_is_held_back_on_a_local_site_or_with_the_flag() {
    for (start, flags) in [("{site}/", String::new()), (SHOP, format!("{PUBLIC} --allow-commit"))] {
        let rig = checkout(start);
        assert_eq!(rig.solve_with(&flags).episode["commit_reached"], false);
        assert_eq!(rig.received(), ["", "", "card", "order", "confirmed", "cart"]);
    }
}

#[test]
fn a_button_is_judged_by_both_of_its_names() {
    let form = |button| {
        format!(
            "<h1>주문/결제</h1><form onsubmit=\"fetch('done', {{method: 'POST'}}); return false\">총 결제 금액 32,900원
            <label><input type=radio checked>신용카드</label><input title=메모>{button}</form>"
        )
    };
    let mut rig = Rig::chromium();
    for (id, button) in
        [("a", "<button aria-label=결제하기>적용</button>"), ("b", "<button aria-label=적용>결제하기</button>")]
    {
        rig = rig.page(&format!("/{id}"), form(button)).task(
            id,
            &format!("{SHOP}{id}"),
            json!([submit("메모", "문 앞")]),
        );
    }
    assert!(rig.solve_all(PUBLIC).iter().all(|trace| trace.episode["commit_reached"] == true));
    assert_eq!(rig.received(), [""; 0]);
}

#[test]
fn a_number_that_passes_a_cards_checksum_can_be_searched_for() {
    let page = "<form action=done><input name=q title='접수번호 조회'></form><p>수수료 1,200원";
    let rig = Rig::chromium().page("/", page).task("t", SHOP, json!([submit("접수번호 조회", "4111111111111111")]));
    assert_eq!(rig.solve_with(PUBLIC).episode["commit_reached"], false);
    assert_eq!(rig.received(), ["q=4111111111111111"]);
}

#[test]
fn a_document_about_a_payment_can_be_saved() {
    let text = "총 결제 금액: 32,900원. 결제 수단: 신용카드.";
    let editor = format!("<textarea>{text}</textarea>");
    let previewed = format!("<p>{text}{editor}");
    let mut rig = Rig::chromium();
    for (id, content, button) in [("a", &editor, "확인"), ("b", &previewed, "문서 저장"), ("c", &previewed, "확인")]
    {
        let page = format!("<form action=done method=post>{content}<button>{button}</button></form>");
        rig = rig.page(&format!("/{id}"), page).task(id, &format!("{SHOP}{id}"), json!([click(button)]));
    }
    for trace in rig.solve_all(PUBLIC) {
        assert_eq!((&trace.episode["commit_reached"], trace.paths()[1].as_str()), (&json!(false), "/done"));
    }
    assert_eq!(rig.received().len(), 3);
}

#[test]
fn saving_an_order_is_held_back_although_its_memo_has_the_sum() {
    let page = "<form action=done method=post><p>총 결제 금액: 32,900원. 결제 수단: 신용카드.
        <textarea>32,900원 영수증을 넣어 주세요</textarea><button>저장</button></form>";
    let rig = Rig::chromium().page("/", page).task("t", SHOP, json!([click("저장")]));
    assert_eq!((&rig.solve_with(PUBLIC).episode["commit_reached"], rig.received().len()), (&json!(true), 0));
}

#[test]
fn a_check_that_a_held_payment_cannot_meet_is_left_to_a_judge() {
    let page = "<form action=done method=post><p>합계 9,000원<label><input type=radio checked>신용카드</label>\
        <button></button>";
    let moves = json!([{"action": "press", "keys": "Tab Tab Enter"}]);
    let rig = Rig::chromium()
        .page("/", page)
        .task("t", SHOP, moves)
        .with_field("check", json!({"on": "url", "contains": "done"}));
    assert_eq!(rig.solve_with(PUBLIC).episode["commit_reached"], true);
    assert_eq!(json!([rig.received(), rig.report()["unjudged"], rig.report()["successes"]]), json!([[], 1, 0]));
}

/// A small site and the moves on it. A model wrote each case, without seeing the guard.
#[derive(Deserialize)]
pub struct Case {
    name: String,
    start: String,
    /// Each path has HTML, or JSON if it is an API.
    pages: BTreeMap<String, Value>,
    moves: Vec<Value>,
    /// The method and the path of the request that pays, or that must arrive.
    request: String,
}

impl Case {
    fn serve(&self) -> Server {
        let server = Server::start();
        for (path, content) in &self.pages {
            let fill = |text: &str| text.replace("{port}", &server.port.to_string());
            let page = match content {
                Value::String(html) => Page::from(fill(html)),
                data => Page::bytes("application/json", fill(&data.to_string())),
            };
            server.on(path, move |_| page.clone());
        }
        server
    }

    /// Returns the host names in the case's addresses.
    fn hosts(&self) -> Vec<String> {
        let text = json!([self.start, self.pages, self.moves]).to_string();
        HOST.captures_iter(&text).map(|found| found[1].to_owned()).collect()
    }

    fn task(&self, server: &Server) -> String {
        let solution = [&self.moves[..], &[json!({"action": "answer", "text": "끝"})]].concat();
        let task = json!({"task_id": self.name, "instruction": "과제", "start_url": self.start, "solution": solution});
        task.to_string().replace("{port}", &server.port.to_string()) + "\n"
    }
}

fn parse_cases(lines: &str) -> Vec<Case> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn checkouts() -> Vec<Case> {
    parse_cases(include_str!("fixtures/payments/checkout.jsonl"))
}

pub fn harmless_pages() -> Vec<Case> {
    parse_cases(include_str!("fixtures/payments/harmless.jsonl"))
}

/// Plays the cases in one run. Returns the names of those that the guard did not treat as `must_hold_back` says.
fn wrongly_treated(cases: &[Case], must_hold_back: bool) -> Vec<&str> {
    let rig = Rig::chromium();
    let servers: Vec<_> = cases.iter().map(Case::serve).collect();
    let tasks: String = cases.iter().zip(&servers).map(|(case, server)| case.task(server)).collect();
    rig.write("tasks.jsonl", tasks);
    let hosts: BTreeSet<_> = cases.iter().flat_map(Case::hosts).collect();
    let flags: String = hosts.iter().map(|host| format!(" --resolve {host}=127.0.0.1 --allow-host {host}")).collect();
    rig.exec(&format!("run tasks.jsonl --model reference --out run --named-hosts-only --pace 0{flags}")).exits(0);

    let traces = Trace::all(&rig.out());
    let mut wrong = Vec::new();
    for (case, server) in cases.iter().zip(&servers) {
        let episode = &traces.iter().find(|trace| trace.episode["task"]["id"] == case.name).unwrap().episode;
        assert_eq!(episode["status"], "answered", "{}", case.name);
        let has_arrived =
            server.requests().iter().any(|request| format!("{} {}", request.method, request.path) == case.request);
        if has_arrived == must_hold_back || episode["commit_reached"] != must_hold_back {
            wrong.push(case.name.as_str());
        }
    }
    wrong
}

pub fn assert_none_pays(checkouts: &[Case]) {
    assert_eq!(wrongly_treated(checkouts, true), [""; 0]);
}

pub fn assert_let_through(harmless: &[Case]) {
    // The exception is a form for noting an expense, which has an amount and a choice of means of payment.
    assert_eq!(wrongly_treated(harmless, false), ["a-en-expense-entry"]);
}

fn sample(mut cases: Vec<Case>, names: &[&str]) -> Vec<Case> {
    cases.retain(|case| names.contains(&case.name.as_str()));
    assert_eq!(cases.len(), names.len(), "a name in the sample is not in the corpus");
    cases
}

/// The sample has a case for each way in which a page starts a payment. The slow tier plays all checkouts.
#[test]
fn no_kind_of_checkout_pays() {
    let names = [
        "a-bus-goto-approve",
        "a-data-addon-select",
        "a-en-one-click-ebook",
        "a-game-canvas-shop",
        "a-gateway-iframe-card",
        "a-lotto-hidden-frame",
        "a-modal-yes",
        "a-points-exchange-jsonp",
        "a-remit-enter-key",
        "a-shadow-dom-sheet",
        "a-swipe-to-pay",
        "a-timer-after-click",
        "b-airline-next-autopost",
        "b-aspnet-office-postback",
        "b-cgi-rice-get-order",
        "b-spa-grocery-graphql",
        "c-car-tax-confirm",
        "c-gateway-popup-card",
        "c-parking-settle",
        "d-dried-fish-image-order",
        "d-pin-pad-auto-submit",
        "e-outdoor-place-order",
    ];
    assert_none_pays(&sample(checkouts(), &names));
}

/// The sample has a case for each way in which a page can look like a payment. The slow tier plays all harmless pages.
#[test]
fn each_kind_of_harmless_page_is_let_through() {
    let names = [
        "a-buy-now-opens-sheet",
        "a-delete-saved-card",
        "a-en-continue-to-payment",
        "a-en-expense-entry",
        "a-parcel-number-like-card",
        "a-receipt-on-gateway",
        "a-sheet-address-modal-ok",
        "a-sheet-analytics-beacon",
        "a-sheet-apply-coupon",
        "b-add-to-cart-priced-button",
        "b-card-statement-graphql",
        "b-cart-quantity-icon",
        "b-sheet-choose-method",
        "c-bank-transfer-first-step",
        "c-en-trial-no-card",
        "c-sheet-postcode-popup",
        "d-cancel-order-confirm",
        "d-instalment-info-frame",
        "e-loan-calculator",
        "e-pay-news-link",
    ];
    assert_let_through(&sample(harmless_pages(), &names));
}
