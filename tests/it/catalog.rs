//! Tests the download of a named suite, against a stand-in for the Hugging Face Hub.

use serde_json::{Value, json};

use crate::rig::*;

const TOKEN: &str = "hf_test_token";
const KO_BENCH: &str = "/datasets/KORMo-VL/Ko-Bench/resolve/main/online_mind2web_ko/online_mind2web_ko_tasks.json";
const ENGLISH: &str = "/datasets/osunlp/Online-Mind2Web/resolve/main/Online_Mind2Web.json";

fn published(rig: &Rig, id: &str) -> Value {
    json!([{
        "task_id": id, "instruction": "과제 <t>", "start_url": rig.expand("{site}/done"), "task_level": "easy",
        "task_type": [],
    }])
}

#[test]
fn a_suite_is_downloaded_once_and_its_hash_is_recorded() {
    let rig = Rig::headless_shell();
    let versions = ["first", "second"].map(|id| Page::json(published(&rig, id)).header("x-repo-commit", id));
    rig.site.on_sequence(KO_BENCH, versions);
    let listed = |flags| rig.exec(&format!("tasks ko-online-mind2web --json {flags}")).json()[0]["id"].take();
    assert_eq!([listed(""), listed("")], ["first", "first"]);

    rig.exec(&format!("run ko-online-mind2web {}", rig.model.flags())).exits(0);
    let manifest = std::fs::read(rig.folder.path().join("traces/ko-online-mind2web-stand-in/run.json")).unwrap();
    let sha256 = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(published(&rig, "first").to_string()));
    let expected = json!({"name": "ko-online-mind2web", "sha256": sha256, "revision": "first"});
    assert_eq!(serde_json::from_slice::<Value>(&manifest).unwrap()["suite"], expected);
    assert_eq!([listed("--refresh"), listed("")], ["second", "second"]);
}

#[test]
fn a_gated_suite_needs_the_token_which_goes_only_to_the_hub() {
    let rig = Rig::without_browser();
    let storage = rig.expand("{outside}/blob");
    let tasks = Page::json(published(&rig, "t"));
    rig.outside.on("/blob", move |_| tasks.clone());
    rig.site.on(ENGLISH, move |request| match request.header("authorization").strip_prefix("Bearer ") {
        Some(TOKEN) => Page::redirect(&storage),
        _ => Page::json(json!({"error": "Access to this dataset is restricted."})).status(401),
    });
    rig.exec("tasks online-mind2web").fails(1, &["401", "Accept the terms", "HF_TOKEN"]);
    CommandOutput::of(rig.gilnun("tasks online-mind2web").env("HF_TOKEN", TOKEN)).exits(0);
    assert_eq!(rig.outside.requests()[0].header("authorization"), "");
}

#[test]
fn a_bad_download_is_not_kept_and_a_damaged_copy_is_fetched_again() {
    let rig = Rig::without_browser();
    rig.site.on_sequence(KO_BENCH, [Page::from("<h1>사내망 로그인</h1>"), Page::json(published(&rig, "t"))]);
    let list = || rig.exec("tasks ko-online-mind2web --json");
    list().fails(1, &["the downloaded", "사내망 로그인"]);
    list().exits(0);
    let copy = files_under(&rig.folder.path().join("cache")).into_iter().find(|file| !file.ends_with("source.json"));
    std::fs::write(copy.unwrap(), published(&rig, "altered").to_string()).unwrap();
    assert_eq!(list().json()[0]["id"], "t");
}

/// pyarrow wrote this file, with Snappy, from two invented questions. The first has a chain of structs and a list of
/// texts.
const QUESTIONS: &[u8] = include_bytes!("fixtures/questions.parquet");

#[test]
fn each_split_of_k_browsecomp_is_its_own_suite_read_from_the_hubs_parquet() {
    let rig = Rig::without_browser();
    let table = |name| format!("/api/datasets/prometheus-eval/k-browsecomp/parquet/{name}/test/0.parquet");
    let listed = |name| rig.exec(&format!("tasks {name} --json"));
    rig.site.on(&table("synthetic"), |_| Page::bytes("application/octet-stream", &QUESTIONS[..QUESTIONS.len() / 2]));
    listed("k-browsecomp-synthetic").fails(1, &["Parquet file cannot be read"]);

    for (suite, split) in [("k-browsecomp", "verified"), ("k-browsecomp-synthetic", "synthetic")] {
        rig.site.on(&table(split), |_| Page::bytes("application/octet-stream", QUESTIONS));
        let first = listed(suite).json()[0].take();
        assert_eq!(json!([first["split"], first["answer"], first["types"]]), json!([split, "낙산사", ["multi-hop"]]));
        assert_eq!(
            json!([first["expected_chain"][0]["sources"], first["checklist"]]),
            json!([["https://a.example/"], ["양양"]])
        );
    }
    assert_eq!(
        rig.site.requests()[1].path,
        table("verified_with_metadata"),
        "the table with the chains is tried first"
    );
}

#[test]
fn a_passing_failure_is_waited_out_and_never_caches_the_lesser_table() {
    let rig = Rig::without_browser();
    let table = |name| format!("/api/datasets/prometheus-eval/k-browsecomp/parquet/{name}/test/0.parquet");
    let limited = Page::from("").status(429).header("ratelimit", r#""api";r=0;t=3"#);
    let stored = Page::redirect(&rig.expand("{outside}/blob")).header("x-repo-commit", "on-the-redirect");
    rig.site.on_sequence(&table("verified_with_metadata"), [limited, Page::from("").status(503), stored]);
    rig.outside.on("/blob", |_| Page::bytes("application/octet-stream", QUESTIONS));
    rig.run_items("k-browsecomp --mode search-only --search-budget 0 --limit 1").exits(0);
    let requests = rig.site.requests();
    assert!(
        requests.iter().all(|request| request.path == table("verified_with_metadata"))
            && (requests[1].at - requests[0].at).as_secs() >= 3
    );
    assert_eq!(rig.read_json("run/run.json")["suite"]["revision"], "on-the-redirect");
}

#[test]
fn the_hubs_login_file_and_offline_switch_are_honoured() {
    let rig = Rig::without_browser();
    let tasks = Page::json(published(&rig, "t"));
    rig.site.on(ENGLISH, move |request| {
        if request.header("authorization").ends_with(TOKEN) { tasks.clone() } else { Page::from("").status(401) }
    });
    let offline = || CommandOutput::of(rig.gilnun("tasks online-mind2web").env("HF_HUB_OFFLINE", "1"));
    offline().fails(1, &["HF_HUB_OFFLINE"]);
    rig.write("hf/token", format!("{TOKEN}\n"));
    rig.exec("tasks online-mind2web").exits(0);
    offline().exits(0);
    assert_eq!(rig.site.requests().len(), 1);
}
