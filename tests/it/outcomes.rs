//! Tests how episodes end, whose fault each ending is, and how the report counts them.

use serde_json::{Value, json};

use crate::rig::*;

const BAN: &str = "비정상적인 접근이 감지되어 접속이 차단되었습니다.";

fn run_and_list_statuses<const N: usize>(rig: &Rig, ids: [&str; N]) -> [String; N] {
    rig.run("--jobs 2 --pace 0").exits(0);
    ids.map(|id| rig.trace(id).status().to_owned())
}

#[test]
fn the_agent_ends_it_or_its_limits_do() {
    let wait = |seconds: f64| json!({"action": "wait", "seconds": seconds});
    let rig = Rig::headless_shell()
        .task("steps", "{site}/done", json!([wait(0.0), wait(0.0), wait(0.0)]))
        .task("time", "{site}/done", json!([wait(8.0)]))
        .task("quits", "{site}/done", json!([{"action": "give_up", "text": "못 찾음"}]));
    rig.run("--max-steps 2 --max-seconds 8 --jobs 2").exits(0);
    let ending = |id, field: &str| {
        let trace = rig.trace(id);
        assert!(trace.folder.join(format!("screenshots/{:03}.jpg", trace.steps.len())).exists());
        json!([trace.status(), trace.episode[field], trace.episode["answer"], trace.steps.len()])
    };
    assert_eq!(ending("steps", "limit"), json!(["limit", "steps", null, 2]));
    assert_eq!(ending("time", "limit"), json!(["limit", "time", null, 1]));
    assert_eq!(ending("quits", "reason"), json!(["gave_up", "못 찾음", null, 1]));
}

#[test]
fn a_start_page_that_is_down_or_blocks_is_the_sites_with_evidence() {
    let closed = ClosedPort::hold();
    let cases = [
        ("down", "{site}/down".to_owned(), "unreachable", "HTTP 503"),
        ("empty", "{site}/empty".to_owned(), "unreachable", "HTTP 500"),
        ("closed", format!("http://127.0.0.1:{}/", closed.port), "unreachable", "connection refused"),
        ("unnamed", "http://nowhere.invalid/".to_owned(), "unreachable", "not found in DNS"),
        ("not-tls", "https://127.0.0.1:{port}/".to_owned(), "unreachable", "ERR_SSL"),
        ("astray", "{site}/astray".to_owned(), "unreachable", "private address"),
        ("ban", "{site}/ban".to_owned(), "blocked", BAN),
        ("moved", "{site}/moved".to_owned(), "blocked", BAN),
    ];
    let mut rig = Rig::chromium()
        .page("/down", Page::from("Service Unavailable").status(503))
        .page("/empty", Page::bytes("text/html", "").status(500))
        .page("/astray", Page::redirect("{outside}/"))
        .page("/ban", Page::from(BAN).status(403))
        .page("/moved", Page::redirect("{other}/ban"));
    for (id, start, ..) in &cases {
        rig = rig.task(id, start, json!([]));
    }
    rig.run("--jobs 2").exits(0);
    for (id, _, status, evidence) in cases {
        let trace = rig.trace(id);
        assert_eq!(trace.status(), status, "{id}");
        assert_has(trace.episode["evidence"]["evidence"].as_str().unwrap(), &[evidence]);
        assert!(trace.folder.join("screenshots/000.jpg").exists());
    }
    assert_eq!(rig.model.calls().len(), 0);
}

#[test]
fn a_start_page_that_fails_once_is_tried_again() {
    let rig = Rig::chromium().one_task("", json!([]));
    rig.site.on_sequence("/", [Page::from("Bad Gateway").status(502), Page::from("정상")]);
    assert_eq!(rig.solve().steps.len(), 1);
}

#[test]
fn later_trouble_is_the_sites_only_on_its_own_pages_and_not_by_the_agents_slip() {
    let give_up = || json!({"action": "give_up", "text": "안 됨"});
    let rig = Rig::chromium()
        .page("/", "<a href=ban>차단</a> <a href={other}/ban>남의 차단</a> <a href=broken>고장</a>")
        .page("/ban", Page::from(BAN).status(403))
        .page("/broken", Page::from("Internal Server Error").status(500))
        .task("banned", "{site}/", json!([click("차단")]))
        .task("elsewhere", "{site}/", json!([click("남의 차단"), give_up()]))
        .task("recovers", "{site}/", json!([click("고장"), act("back")]))
        .task("stuck", "{site}/", json!([click("고장"), press("F5"), press("F5")]))
        .task("excused", "{site}/", json!([click("고장"), give_up()]))
        .task("invented", "{site}/", json!([goto("{site}/ban"), goto("{site}/broken"), press("F5"), give_up()]));
    assert_eq!(
        run_and_list_statuses(&rig, ["banned", "elsewhere", "recovers", "stuck", "excused", "invented"]),
        ["blocked", "gave_up", "answered", "unreachable", "unreachable", "gave_up"]
    );
    let call = rig.model.calls().into_iter().find(|call| call.task == "elsewhere" && call.step == 1).unwrap();
    assert_has(&call.text, &["This page is an error or a block: HTTP 403"]);
}

#[test]
fn a_tasks_own_check_rules_on_the_address_the_answer_and_the_page() {
    let check = json!([
        {"on": "page", "open": "{site}/cart", "selector": "li", "count": 1, "contains": "사과 2개"},
        {"on": "url", "query": {"q": "사과"}},
        {"on": "page", "contains": "틀 안"},
        {"on": "answer", "contains": "3,000"},
    ]);
    let answer = |text| json!({"action": "answer", "text": text});
    let mut rig = Rig::chromium()
        .page("/", "<a href='add?q=사과'>담기</a>")
        .page("/add", "<script>localStorage.cart = '<li>사과 2개'</script><iframe src={other}/inner></iframe>")
        .page("/inner", "틀 안의 글")
        .page("/cart", "<script>document.write(localStorage.cart ?? '비었음')</script>");
    for (id, moves) in [
        ("right", json!([click("담기"), answer("3000원")])),
        ("near", json!([click("담기"), answer("13,000원")])),
        ("idle", json!([answer("3000원")])),
    ] {
        rig = rig.task(id, "{site}/", moves).with_field("check", check.clone());
    }
    let rig = rig
        .task("quits", "{site}/", json!([act("give_up")]))
        .with_field("check", json!({"on": "page", "contains": "담기"}));
    let rig =
        rig.task("untestable", "{site}/", json!([])).with_field("check", json!({"on": "page", "selector": "li["}));
    rig.run("--jobs 2").exits(0);
    let ruling = |id| {
        rig.trace(id)
            .verdict()
            .map(|verdict| (verdict["success"].clone(), verdict["reasons"].as_array().unwrap().len()))
    };
    assert_eq!(
        ["right", "near", "idle", "quits", "untestable"].map(|id| ruling(id).unwrap()),
        [(json!(true), 0), (json!(false), 1), (json!(false), 3), (json!(false), 1), (Value::Null, 1)]
    );
}

#[test]
fn the_report_counts_every_episode_once_under_both_denominators() {
    let mut rig = Rig::headless_shell().page("/ban", Page::from(BAN).status(403));
    for (id, start, level, types, wanted) in [
        ("pass", "done", "easy", json!(["검색", "예약"]), Some("끝")),
        ("fail", "done", "easy", json!(["검색"]), Some("다른 답")),
        ("unjudged", "done", "hard", json!(["예약"]), None),
        ("lost", "ban", "medium", json!([]), Some("끝")),
    ] {
        let check = wanted.map(|text| json!({"on": "answer", "equals": text}));
        rig = rig.task(id, &format!("{{site}}/{start}"), json!([])).with_field("task_level", json!(level));
        rig = rig.with_field("task_type", types).with_field("check", json!(check));
    }
    let printed = rig.run("--jobs 2").exits(0).stdout;
    assert_has(&printed, &["≥ 25.0%", "3 answered, 1 blocked", "Over the other 3, the rate is ≥ 33.3%", "3,000"]);

    let report = rig.report();
    let counts =
        |tally: &Value| json!([tally["name"], tally["episodes"], tally["successes"], tally["unjudged"], tally["rate"]]);
    let groups = |name: &str| report[name].as_array().unwrap().iter().map(counts).collect::<Value>();
    assert_eq!(counts(&report), json!(["run", 4, 1, 1, 0.25]));
    // scipy's Wilson intervals for 1 of 4 and for 2 of 4 give these two ends.
    assert_eq!([0, 1].map(|end| format!("{:.4}", report["interval"][end].as_f64().unwrap())), ["0.0456", "0.8500"]);
    assert_eq!(counts(&report["runnable"]), json!([null, 3, 1, 1, 1.0 / 3.0]));
    assert_eq!(groups("by_level"), json!([["easy", 2, 1, 0, 0.5], ["medium", 1, 0, 0, 0.0], ["hard", 1, 0, 1, null]]));
    assert_eq!(groups("by_type"), json!([["검색", 2, 1, 0, 0.5], ["예약", 2, 1, 1, 0.5], [null, 1, 0, 0, 0.0]]));
    assert_has(&rig.exec("report run --episodes").stdout, &[r#"the answer is not "다른 답""#, BAN]);
}

#[test]
fn a_run_that_no_one_has_ruled_on_has_no_rate_even_if_a_site_blocked() {
    let rig = Rig::headless_shell().one_task("정상", json!([])).page("/ban", Page::from(BAN).status(403)).task(
        "lost",
        "{site}/ban",
        json!([]),
    );
    rig.play("");
    assert_eq!(
        json!([rig.report()["rate"], rig.report()["interval"], rig.report()["unjudged"]]),
        json!([null, null, 1])
    );
}

#[test]
fn trouble_in_a_main_frame_or_a_start_page_that_is_gone_is_the_sites_if_there_is_no_way_round() {
    let give_up = || json!({"action": "give_up", "text": "안 됨"});
    let rig = Rig::chromium()
        .page("/", "<frameset cols=20%,*><frame src=menu><frame name=main src=done></frameset>")
        .page(
            "/menu",
            "<base target=main><a href=broken>고장</a> <a href=plugin>보안</a> <a href=members>회원</a> \
            <a href=gone>없음</a>",
        )
        .page("/broken", Page::from("Service Unavailable").status(503))
        .page("/plugin", "보안 프로그램 설치가 필요합니다. <a href=done>설치하지 않고 계속</a>")
        .page("/members", "비회원은 이용이 제한됩니다. <a href=done>목록으로</a>")
        .task("broken", "{site}/", json!([click("고장"), give_up()]))
        .task("round", "{site}/", json!([click("보안"), click("설치하지 않고 계속"), click("회원"), click("목록으로")]))
        .task("dead-link", "{site}/", json!([click("없음"), give_up()]))
        .task("gone", "{site}/gone", json!([give_up()]))
        .task("found-again", "{site}/gone", json!([goto("/")]));
    let expected = ["unreachable", "answered", "gave_up", "unreachable", "answered"];
    assert_eq!(run_and_list_statuses(&rig, ["broken", "round", "dead-link", "gone", "found-again"]), expected);
}

#[test]
fn an_invented_address_or_an_echo_stays_the_agents_wherever_it_leads() {
    let give_up = || json!({"action": "give_up", "text": "안 됨"});
    let wait = json!({"action": "wait", "seconds": 4.5});
    let search = |text: &str| json!({"action": "type", "on": "검색", "text": text, "enter": true});
    let address_bar = json!({"action": "type", "text": "{site}/silent", "enter": true});
    let rig = Rig::chromium()
        .timeouts("navigation=3")
        .page("/", "<form action=find><input name=q aria-label=검색></form>")
        .page("/ban", BAN)
        .page("/frames", "<frameset><frame src=ban></frameset>")
        .page("/menu", "<frameset cols=20%,*><frame src=links><frame name=main src=done></frameset>")
        .page("/links", "<a href=ban target=main>차단</a>")
        .page("/broken", Page::from("<a href=?again>다시 시도</a>").status(500))
        .page("/later", "잠시만요<meta http-equiv=refresh content='4; url=ban'>")
        .page("/silent", Page::never_answering())
        .task("frameset", "{site}/", json!([goto("/frames"), give_up()]))
        .task("retry", "{site}/", json!([goto("/broken"), click("다시 시도"), click("다시 시도"), give_up()]))
        .task("bar", "{site}/", json!([press("Control+L"), address_bar, give_up()]))
        .task("later", "{site}/", json!([goto("/later"), wait, give_up()]))
        .task("echo", "{site}/", json!([search("Access Denied"), give_up()]))
        .task("echo-by-address", "{site}/", json!([goto("/find?q=로봇이+아닙니다"), give_up()]))
        .task("real-form", "{site}/", json!([goto("/form"), click("보내기"), give_up()]))
        .task("real-link", "{site}/", json!([goto("/menu"), click("차단"), give_up()]));
    rig.site.on_sequence("/form", ["<form method=post><button>보내기</button></form>".into(), Page::from(BAN)]);
    rig.site.on("/find", |request| format!("<a href=/>처음</a> {} 검색 결과가 없습니다", request.fields()).into());
    let agents = ["frameset", "retry", "bar", "later", "echo", "echo-by-address"];
    assert_eq!(run_and_list_statuses(&rig, agents), ["gave_up"; 6]);
    assert!(agents.iter().all(|id| rig.trace(id).episode["reason"] == "안 됨"));
    assert_eq!(rig.trace("bar").result(1)["notices"][0]["kind"], "no_answer");
    assert_eq!(rig.trace("later").episode["last"]["trouble"]["kind"], "denial");
    assert_eq!(["real-link", "real-form"].map(|id| rig.trace(id).status().to_owned()), ["blocked"; 2]);
}

#[test]
fn a_network_that_reaches_no_site_stops_the_run_and_loses_no_episode() {
    let closed = ClosedPort::hold();
    let (rig, flags) = Rig::headless_shell().tasks_on_broken_sites(10, closed.port);
    rig.run(&flags).fails(1, &["10 different sites were tried", "Check the network", "the same command resumes"]);
    assert_eq!(rig.report()["episodes"], 0);
}

#[test]
fn sites_that_drop_connections_are_charged_only_if_another_site_has_answered() {
    let (rig, flags) = Rig::headless_shell().tasks_on_broken_sites(10, dropping_port());
    let rig = rig.task("up", "http://up.example:{port}/done", json!([]));
    let flags = format!("--jobs 5 {flags} --resolve up.example=127.0.0.1");
    assert_has(&rig.run(&format!("{flags} --limit 10")).exits(0).stderr, &["charged to the machine"]);
    assert!(Trace::all(&rig.out()).iter().all(|trace| trace.episode["culprit"] == "machine"));
    rig.run(&format!("{flags} --retry")).exits(0);
    assert_eq!(rig.report()["outcomes"], json!({"answered": 1, "unreachable": 10}));
}
