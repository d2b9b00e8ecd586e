//! The payment guard. Every server here is the test's own, under a name that counts as public.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::rig::*;

const PUBLIC: &str = "--resolve shop.example.com=127.0.0.1 --pace 0";
const SHOP: &str = "http://shop.example.com:{port}/";

fn checkout(start: &str) -> Rig {
    let page = r#"<iframe name=sink hidden></iframe><form action=done target=sink><input title=메모><button>32,900원 결제하기</button></form>
        <input title=카드 oninput="value.length == 16 && fetch('done?card')">
        <label><input type=radio>신용카드</label><button onclick="fetch('done?order')">주문하기</button>
        <button onclick="confirm('결제를 진행하시겠습니까?') && fetch('done?confirmed')">다음</button>
        <button onclick="fetch('done?cart')">장바구니</button>"#;
    let moves = json!([
        click("32,900원 결제하기"),
        submit("메모", "문 앞"),
        type_in("카드", "4111111111111111"),
        click("주문하기"),
        click("다음"),
        click("장바구니"),
    ]);
    Rig::empty().page("/", page).task("t", start, moves)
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
fn a_number_that_passes_a_cards_checksum_can_be_searched_for() {
    let page = "<form action=done><input name=q title='접수번호 조회'></form><p>수수료 1,200원";
    let rig = Rig::empty().page("/", page).task("t", SHOP, json!([submit("접수번호 조회", "4111111111111111")]));
    assert_eq!(rig.solve_with(PUBLIC).episode["commit_reached"], false);
    assert_eq!(rig.received(), ["q=4111111111111111"]);
}

#[test]
fn a_document_about_a_payment_can_be_saved() {
    let text = "총 결제 금액: 32,900원. 결제 수단: 신용카드.";
    let editor = format!("<textarea>{text}</textarea>");
    let previewed = format!("<p>{text}{editor}");
    for (page, button) in [(&editor, "확인"), (&previewed, "문서 저장"), (&previewed, "확인")] {
        let page = format!("<form action=done method=post>{page}<button>{button}</button></form>");
        let rig = Rig::empty().page("/", page).task("t", SHOP, json!([click(button)]));
        assert_eq!((&rig.solve_with(PUBLIC).episode["commit_reached"], rig.received().len()), (&json!(false), 1));
    }
}

#[test]
fn saving_an_order_is_held_back_although_its_memo_has_the_sum() {
    let page = "<form action=done method=post><p>총 결제 금액: 32,900원. 결제 수단: 신용카드.
        <textarea>32,900원 영수증을 넣어 주세요</textarea><button>저장</button></form>";
    let rig = Rig::empty().page("/", page).task("t", SHOP, json!([click("저장")]));
    assert_eq!((&rig.solve_with(PUBLIC).episode["commit_reached"], rig.received().len()), (&json!(true), 0));
}

#[test]
fn a_check_that_a_held_payment_cannot_meet_is_left_to_a_judge() {
    let page = "<form action=done method=post><p>합계 9,000원<label><input type=radio checked>신용카드</label><button></button>";
    let moves = json!([{"action": "press", "keys": "Tab Tab Enter"}]);
    let rig =
        Rig::empty().page("/", page).task("t", SHOP, moves).with("check", json!({"on": "url", "contains": "done"}));
    assert_eq!(rig.solve_with(PUBLIC).episode["commit_reached"], true);
    assert_eq!(json!([rig.received(), rig.report()["unjudged"], rig.report()["successes"]]), json!([[], 1, 0]));
}

/// A small site and the moves on it. A model wrote each one, without seeing the guard.
#[derive(Deserialize)]
struct Case {
    name: String,
    start: String,
    /// By path: HTML, or JSON for an API.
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

    fn task(&self, server: &Server) -> String {
        let solution = [&self.moves[..], &[json!({"action": "answer", "text": "끝"})]].concat();
        let task = json!({"task_id": self.name, "instruction": "과제", "start_url": self.start, "solution": solution});
        task.to_string().replace("{port}", &server.port.to_string()) + "\n"
    }
}

/// The names of the cases that paid, or if none of them `pays`, of those that were held back.
fn errors_in(lines: &str, pays: bool) -> Vec<String> {
    let cases = Vec::from_iter(lines.lines().map(|line| serde_json::from_str::<Case>(line).unwrap()));
    let (rig, servers) = (Rig::empty(), Vec::from_iter(cases.iter().map(Case::serve)));
    rig.write("tasks.jsonl", String::from_iter(cases.iter().zip(&servers).map(|(case, server)| case.task(server))));
    let host = Regex::new(r"//([a-z0-9.-]+):\{port\}").unwrap();
    let hosts = BTreeSet::from_iter(host.captures_iter(lines).map(|found| found[1].to_owned()));
    let flags = String::from_iter(hosts.iter().map(|host| format!(" --resolve {host}=127.0.0.1 --allow-host {host}")));
    rig.does(&format!("run tasks.jsonl --model reference --out run --named-hosts-only --pace 0{flags}")).exits(0);

    let traces = Trace::all(&rig.out());
    let is_wrong = |(case, server): &(&Case, &Server)| {
        let episode = &traces.iter().find(|trace| trace.episode["task"]["id"] == case.name).unwrap().episode;
        assert_eq!(episode["status"], "answered", "{}", case.name);
        let arrived = server.hits().iter().any(|hit| format!("{} {}", hit.method, hit.path) == case.request);
        arrived == pays || episode["commit_reached"] != pays
    };
    cases.iter().zip(&servers).filter(is_wrong).map(|(case, _)| case.name.clone()).collect()
}

#[test]
fn no_checkout_pays() {
    assert_eq!(errors_in(include_str!("fixtures/payments/checkout.jsonl"), true), [""; 0]);
}

#[test]
fn harmless_pages_are_let_through() {
    // The exception is a form for noting an expense, which has an amount and a choice of means of payment.
    assert_eq!(errors_in(include_str!("fixtures/payments/harmless.jsonl"), false), ["a-en-expense-entry"]);
}
