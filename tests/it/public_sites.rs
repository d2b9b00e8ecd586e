//! Tests how gilnun limits its load on public sites, and how it probes which ones can be reached.

use serde_json::{Value, json};

use crate::rig::*;

const NAMES: &str = "--resolve shop.example.com=127.0.0.1 --resolve news.example.org=127.0.0.1 --pace 0";

fn denial() -> Page {
    Page::from("<title>Access Denied</title><h1>비정상적인 접근이 감지되어 접속이 차단되었습니다</h1>").status(403)
}

#[test]
fn a_site_that_blocks_is_left_alone_while_others_go_on_and_retry_makes_it_good() {
    let shop = "http://shop.example.com:{port}/shop";
    let rig = Rig::headless_shell().task("a", shop, json!([])).task("b", shop, json!([])).task(
        "c",
        "http://news.example.org:{port}/done",
        json!([]),
    );
    rig.site.on_sequence("/shop", [denial(), Page::from("가게")]);
    assert_has(
        &rig.run(&format!("{NAMES} --back-off 6")).exits(0).stderr,
        &["example.com blocked an episode, and is left alone for 6 s"],
    );
    let visits = Vec::from_iter(rig.site.requests().into_iter().filter(|request| request.path != "/favicon.ico"));
    assert_eq!(Vec::from_iter(visits.iter().map(|request| &request.path)), ["/shop", "/done", "/shop"]);
    assert!((visits[2].at - visits[0].at).as_secs() >= 6);

    rig.run(&format!("{NAMES} --retry")).exits(0);
    let report = rig.report();
    assert_eq!(json!([report["outcomes"], report["retried"], rig.model.calls().len()]), json!([{"answered": 3}, 1, 3]));
    assert_eq!(rig.read_json("run/attempts/a/1/episode.json")["status"], "blocked");
}

#[test]
fn several_models_are_one_visitor() {
    let rig =
        Rig::headless_shell().task("t", "http://shop.example.com:{port}/done", json!([goto("/done"), goto("/done")]));
    rig.run(&format!("{NAMES} {} --model compat/org/other --jobs 2", rig.model.flags())).exits(0);
    let models = Vec::from_iter(rig.model.calls().into_iter().map(|call| call.body["model"].clone()));
    assert_eq!(models, [["org/stand-in"; 3], ["org/other"; 3]].concat());
}

#[test]
fn a_probe_says_how_each_start_address_fares_and_opens_it_once() {
    let rig = Rig::headless_shell()
        .page("/", Page::redirect("/done"))
        .page("/old", Page::redirect("/done"))
        .page("/shut", denial());
    let mut rig = rig.page("/down", Page::from("오류").status(503));
    for (n, path) in ["/", "/done", "/old", "/shut", "/gone", "/down", "/shut"].into_iter().enumerate() {
        rig = rig.task(&format!("t{n}"), &format!("{{site}}{path}"), json!([]));
    }
    rig.write_tasks();
    let found = rig.exec("tasks tasks.json --probe --out probe --jobs 2 --json").json();
    let each = |field: &str| Value::from_iter(found.as_array().unwrap().iter().map(|finding| finding[field].clone()));
    assert_eq!(
        each("state"),
        json!(["reachable", "reachable", "moved", "blocked", "unreachable", "unreachable", "blocked"])
    );
    assert!(
        each("screenshot")
            .as_array()
            .unwrap()
            .iter()
            .all(|path| image::load_from_memory(&rig.read(path.as_str().unwrap())).is_ok())
    );
    assert_eq!(
        (rig.site.requests().iter().filter(|request| request.path == "/shut").count(), rig.model.calls().len()),
        (1, 0)
    );

    let rig = rig.page("/shut", "열림");
    assert_has(
        &rig.exec("tasks tasks.json --probe --out probe").exits(0).stdout,
        &["Tasks: 1 moved, 4 reachable, 2 unreachable.", "/done"],
    );
    rig.exec("tasks practice-questions --probe").fails(2, &["nothing to probe"]);
}
