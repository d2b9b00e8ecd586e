//! Tests `synth` on the practice sites, with their index as the search and with stand-ins for the models.

use serde_json::{Value, json};

use crate::rig::*;

const FARES: &str = "http://nurirail.test/fares";
const TARGETS: &str = "--target compat/org/first --target compat/org/second";

/// Returns a sound draft about the table of fares. `word` makes its question unique, and tells the stand-ins what to
/// do.
fn draft(word: &str) -> Value {
    let question = match word {
        "셈" => "서울에서 경주까지 가는 누리 열차는 주말에 특실이 일반실보다 얼마나 더 비싼가? 셈".to_owned(),
        _ => format!("신라의 옛 도읍까지 서울에서 빠른 열차의 가장 좋은 칸을 토요일에 타면 운임은? {word}"),
    };
    json!({
        "chain": [{"page": 1, "quote": "경주 46,600원 51,200원 65,200원 71,700원", "fact": "경주의 운임"}],
        "calculation": "", "answer": "71,700원", "question": question, "checklist": ["경주"],
        "type": "multi-hop", "category": "교통", "mode": "F4",
    })
}

fn changed(word: &str, changes: Value) -> Value {
    let mut draft = draft(word);
    draft.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    draft
}

/// The proposer writes these drafts in turn.
fn proposing(drafts: Vec<Value>) -> Rig {
    let rig = Rig::headless_shell();
    let mut drafts = drafts.into_iter();
    rig.model.intercept(move |call| {
        let reply = match call.stage() {
            "draft" => drafts.next()?,
            "queries" | "solve" | "grade" | "modes" => gate_reply(call),
            _ if call.body["tools"].is_null() => return None,
            _ => return Some(target_reply(call)),
        };
        Some(Model::completion(&reply.to_string(), "stop"))
    });
    rig
}

/// Tells whether the call is about the question that ends in this word.
fn asks(call: &Call, word: &str) -> bool {
    call.text.contains(&format!("? {word}"))
}

/// Replies as the models that check a draft.
fn gate_reply(call: &Call) -> Value {
    match call.stage() {
        "queries" if asks(call, "검색") => json!({"queries": ["날씨", "경주 누리 특실 주말 운임 71,700원"]}),
        "queries" => json!({"queries": ["신라 도읍", "소식마루 뉴스레터"]}),
        "solve" if asks(call, "모호") => json!({"answer": "65,200원"}),
        "solve" if asks(call, "셈") => json!({"answer": "20500원"}),
        "solve" => json!({"answer": "71,700원"}),
        "grade" if asks(call, "불통") => json!("글쎄요"),
        "grade" => json!({"correct": false}),
        _ => {
            let secondary = if asks(call, "엉뚱") { json!([]) } else { json!(["F4"]) };
            json!({"reasoning": "", "step": 0, "quote": "", "primary": "F1", "secondary": secondary, "confidence": 80})
        }
    }
}

/// Replies as a model that the question is meant to defeat. It searches once, and then answers.
fn target_reply(call: &Call) -> Page {
    if call.step == 0 {
        Page::json(call.reply_body("", &[json!({"name": "search_web", "arguments": {"query": "열차"}})]))
    } else if asks(call, "쉬움") && call.body["model"] == "org/second" {
        Model::completion("Exact Answer: 71,700원", "stop")
    } else {
        Model::completion("Exact Answer: 9,000원\nConfidence: 50%", "stop")
    }
}

fn synth(rig: &Rig, flags: &str) -> CommandOutput {
    rig.exec(&format!("synth {flags} --out new --json --queries 2 {TARGETS} {}", rig.model.flags()))
}

/// Returns each draft's last gate, ruling and reason, in the order of the attempts.
fn rulings(rig: &Rig) -> Vec<String> {
    let mut drafts = Trace::all(&rig.folder.path().join("new/drafts"));
    drafts.sort_by_key(|trace| trace.episode["started"].to_string());
    let describe = |trace: &Trace| {
        let last = trace.verdict().unwrap()["findings"].as_array().unwrap().last().unwrap().clone();
        ["subject", "ruling", "reason"].map(|field| last[field].as_str().unwrap().to_owned()).join(" ")
    };
    drafts.iter().map(describe).collect()
}

fn counts(rates: &Value) -> Vec<Value> {
    rates.as_array().unwrap().iter().map(|rate| json!([rate["name"], rate["passed"], rate["tried"]])).collect()
}

#[test]
fn later_gates_reject_for_their_own_reasons_and_a_rewrite_is_accepted_and_can_be_run() {
    let sum = changed("셈", json!({"calculation": "71,700 - 51,200", "answer": "20,500원"}));
    let rig = proposing(vec![draft("검색"), draft("모호"), draft("쉬움"), sum]);
    let summary = synth(&rig, FARES).json();
    let expected = [
        "search fail a search for \"경주 누리 특실 주말 운임 71,700원\" shows the answer, in the snippet of \
            http://nurirail.test/fares",
        "solver fail a solver with the pages answered \"65,200원\"",
        "targets fail compat/org/second: it found the answer, with 1 of its searches",
        "targets pass compat/org/second: it answered \"9,000원\", and failed by F4",
    ];
    for (ruling, expected) in rulings(&rig).iter().zip(expected) {
        assert_has(ruling, &[expected]);
    }
    let gates = [json!(["evidence", 4, 4]), json!(["search", 3, 4]), json!(["solver", 2, 3]), json!(["targets", 1, 2])];
    assert_eq!(counts(&summary["by_gate"]), gates);
    assert_eq!(counts(&summary["by_attempt"])[2..], [json!(["3", 0, 1]), json!(["4", 1, 1])]);
    assert_eq!((counts(&summary["by_mode"]), &summary["seeds"]["rate"]), (vec![json!(["F4", 1, 4])], &json!(1.0)));

    let calls = rig.model.calls();
    let last = |stage: &str| &calls.iter().rfind(|call| call.stage() == stage).unwrap().text;
    assert_has(last("draft"), &["shows the answer", "65,200원", "it found the answer", "천안아산"]);
    assert_lacks(last("queries"), &["20,500", "51,200"]);
    assert_lacks(last("solve"), &["20,500", "경주의 운임"]);
    assert_eq!(synth(&rig, FARES).json(), summary);
    assert_eq!(rig.model.calls().len(), calls.len(), "nothing is done twice");

    let task = rig.exec("tasks new/questions.jsonl --json").json()[0].take();
    assert_eq!(
        json!([task["answer"], task["expected_chain"][0]["sources"], task["model_written"]["mode"]]),
        json!(["20,500원", [FARES], "F4"])
    );
    let evidence = rig.read_json(&format!("new/evidence/{}.json", task["id"].as_str().unwrap()));
    let archived =
        Trace::find(&rig.folder.path().join("new/reading"), evidence["pages"][0]["episode"].as_str().unwrap());
    assert_has(&archived.unwrap().archive(), &["71,700"]);
    let run = |model| {
        rig.exec(&format!(
            "run new/questions.jsonl --mode search-only --search index --model compat/org/{model} --base-url {}",
            rig.model.base()
        ))
        .exits(0)
    };
    let filter = run("second");
    let other = run("third");
    for text in [&filter.stderr, &filter.stdout] {
        assert_has(text, &["failed them, so its score is biased low"]);
    }
    assert_has(&other.stdout, &["model-written questions, by compat/org/stand-in"]);
    assert_lacks(&(other.stdout + &other.stderr), &["biased"]);
}

#[test]
fn a_draft_must_stand_on_the_recorded_pages_and_be_new() {
    let faulty = [
        (changed("가", json!({"answer": "99,000원"})), "the answer is in no quote"),
        (
            changed("가", json!({"chain": [{"page": 1, "quote": "경주 99,000원", "fact": ""}]})),
            "page 1 does not say \"경주 99,000원\"",
        ),
        (changed("가", json!({"calculation": "71700 - 51200", "answer": "21,500원"})), "the calculation gives 20500"),
        (draft("71700원"), "the answer is in the question"),
        (
            changed("가", json!({"question": "주말에 경주 가는 특실은 어른 한 사람에 얼마일까?"})),
            "nearly the same as the question",
        ),
        (changed("가", json!({"mode": "F7"})), "F7 is not a mode that was asked for"),
        (draft("엉뚱"), "targets fail compat/org/first: it answered \"9,000원\", but failed by F1 and not by F4"),
        (draft("엉뚱"), "this very question has been rejected already"),
    ];
    let rig = proposing(faulty.iter().map(|(draft, _)| draft.clone()).collect());
    rig.write_lines(
        "mine.jsonl",
        json!([{"problem": "주말에 경주 가는 특실은 어른 한 사람에 얼마인가?", "answer": "71,700원"}]),
    );
    synth(&rig, &format!("{FARES} --aim F4 --examples mine.jsonl")).exits(0);
    let summary = synth(&rig, &format!("{FARES} --aim F4 --examples mine.jsonl --per-seed 2")).json();
    assert_eq!(
        json!([summary["seeds"]["tried"], summary["drafts"]["tried"], summary["drafts"]["passed"]]),
        json!([2, 8, 0])
    );
    for (ruling, (_, reason)) in rulings(&rig).iter().zip(faulty) {
        assert_has(ruling, &[reason]);
    }
    assert!(rig.read("new/questions.jsonl").is_empty() && !rig.folder.path().join("new/target-2-second").exists());
    synth(&rig, &format!("{FARES} --aim F4")).fails(2, &["its examples was"]);
}

#[test]
fn it_stops_at_its_budget_and_an_unclear_judge_decides_nothing() {
    let rig = proposing(vec![draft("불통")]);
    // Each call costs a dollar.
    let prices =
        ["stand-in", "first", "second"].map(|name| format!("'compat/org/{name}' = {{ input = 1000, output = 0 }}\n"));
    rig.write("prices.toml", format!("date = 2026-01-01\n[models]\n{}", prices.concat()));
    for _ in 0..2 {
        synth(&rig, &format!("{FARES} --prices prices.toml --max-cost 3")).fails(1, &["--max-cost is $3.00"]);
        assert_eq!(rig.model.calls().len(), 3);
    }
    synth(&rig, &format!("{FARES} --prices prices.toml")).fails(1, &["undecided: 1"]);
    let summary = rig.read_json("new/summary.json");
    assert_eq!(
        (&summary["drafts"]["tried"], &counts(&summary["by_gate"])[2..]),
        (&json!(0), &[json!(["solver", 1, 1]), json!(["targets", 0, 0])][..])
    );
    assert_eq!(rig.model.calls().iter().filter(|call| call.stage() == "draft").count(), 1);
    assert_eq!(summary["spending"]["cost"], json!(rig.model.calls().len() as f64));
}

#[test]
fn a_seed_whose_page_was_missing_is_named_and_tried_again() {
    let rig = proposing(vec![draft("가")]);
    rig.site.on_sequence(
        "/fares",
        [Page::from("없음").status(404), Page::from("경주 46,600원 51,200원 65,200원 71,700원")],
    );
    rig.write("seeds.txt", rig.expand("\u{feff}# 운임\r\n{site}/fares\r\n"));
    synth(&rig, "seeds.txt").fails(2, &["give --search"]);
    synth(&rig, "seeds.txt --search index").fails(1, &[&rig.expand("found no page at {site}/fares")]);
    assert_eq!(synth(&rig, "seeds.txt --search index").json()["drafts"]["passed"], 1);
}

#[test]
fn a_judged_run_gives_the_modes_and_the_pages() {
    let rig = proposing(vec![changed("가", json!({"mode": "F1"}))]);
    rig.write_lines(
        "old.jsonl",
        json!([{"problem": "울산까지는 얼마인가?", "answer": "1원", "expected_chain": [{"sources": [FARES]}]}]),
    );
    rig.run_items("old.jsonl --mode search-only --search index").exits(0);
    synth(&rig, "run").fails(2, &["gilnun judge run"]);
    rig.exec(&format!("judge run {}", rig.model.flags())).exits(0);
    assert_eq!(counts(&synth(&rig, "run").json()["by_mode"]), [json!(["F1", 1, 1])]);
    let asked = rig.model.calls().into_iter().find(|call| call.stage() == "draft").unwrap().text;
    assert_has(&asked, &[FARES, "F1, Ineffective", "울산까지는 얼마인가?"]);
    assert_lacks(&asked, &["F4, "]);
}
