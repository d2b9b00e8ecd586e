//! Tests what the review server withholds and refuses, and that it never loses a label.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::rig::*;

const A: &str = "annotator.A";

#[test]
fn nothing_that_would_bias_a_label_is_sent_before_it_is_in() {
    let rig = Rig::headless_shell()
        .one_task("<p>쪽", json!([]))
        .with_field("check", json!({"on": "answer", "contains": "정답"}));
    rig.run("--out by-the-model").exits(0);
    let review = Review::start(&rig, "by-the-model");
    let id = review.ids(A, "").remove(0);
    let theirs = json!({
        "id": uuid::Uuid::new_v4(), "annotator": "B", "attempt": 1, "outcome": "failure", "primary": "F6",
        "note": "남의 메모",
    });
    review.call_api("annotator.B", &format!("episodes/{id}/labels"), Some(&theirs));

    let all = || {
        String::from_iter(
            ["session", "episodes", &format!("episodes/{id}"), &format!("episodes/{id}/steps/0")]
                .map(|path| review.call_api(A, path, None).to_string()),
        )
    };
    let secrets = ["stand-in", "by-the-model", "lacks", "\"fail\"", "\"primary\":\"F6\"", "남의 메모"];
    let filters = ["verdict=fail", "people=failure", "people_mode=F6", "run=by-the-model"];
    assert_lacks(&all(), &secrets);
    assert_eq!(
        (filters.map(|filter| review.ids(A, filter).len()), review.status(A, "/api/report", None)),
        ([0; 4], 403)
    );
    review.save("A", &id, "success");
    assert_has(&all(), &secrets);
    assert_eq!(filters.map(|filter| review.ids(A, filter).len()), [1, 0, 0, 1]);
    assert_eq!(
        ["show=disputed", "show=unlabelled", "outcome=answered"].map(|filter| review.ids(A, filter).len()),
        [1, 0, 1]
    );
    assert_has(&Review::send(review.request("lead.C", "/api/report", None)).text, &["Disputed: 1"]);
    assert_eq!(
        ["by-the-model", "other"].map(|run| review.status("lead.C", &format!("/api/report?run={run}"), None)),
        [200, 404]
    );
}

#[test]
fn the_queue_gives_each_episode_to_so_many_people_in_the_order_of_the_sample() {
    let rig = Rig::without_browser().imported_run(&"1".repeat(30));
    let review = Review::start(&rig, "run --per-episode 2");
    let next = |name: &str, wish: Value| {
        review.call_api(&format!("annotator.{name}"), "queue", Some(&wish))["id"].as_str().map(str::to_owned)
    };
    let skipped = next("A", json!({}));
    assert_eq!(next("A", json!({})), skipped);
    assert_ne!(next("A", json!({"skip": skipped})), skipped);

    let mut given = HashMap::<_, usize>::new();
    for round in 0.. {
        // All three hold an episode at once.
        let turns = Vec::from_iter(["A", "B", "C"].into_iter().filter_map(|name| Some((name, next(name, json!({}))?))));
        if turns.is_empty() {
            break;
        }
        for (name, id) in turns {
            review.save(name, &id, "failure");
            *given.entry(id).or_default() += 1;
        }
        if round == 9 {
            assert_eq!(rig.report()["annotators"]["sample"]["sample"], given.len());
        }
    }
    assert!(given.len() == 30 && given.values().all(|people| *people == 2), "{given:?}");
    let report = rig.report();
    assert_eq!(json!([report["rate"], report["annotators"]["corrected"]["rate"]]), json!([1.0, 0.0]));
}

#[test]
fn no_label_is_lost_to_simultaneous_saves_or_a_killed_server_and_none_is_stored_twice() {
    let rig = Rig::without_browser().imported_run(&"1".repeat(10));
    let servers = [0, 1].map(|_| Review::start(&rig, "run"));
    let ids = servers[0].ids(A, "");
    std::thread::scope(|scope| {
        for person in 0..6 {
            let review = &servers[person % 2];
            let ids = &ids;
            scope.spawn(move || {
                for id in ids {
                    review.save(&format!("P{person}"), id, "success");
                }
            });
        }
    });
    let path = format!("episodes/{}/labels", ids[0]);
    let label = Review::label("P0", "failure");
    for review in &servers {
        review.call_api("annotator.P0", &path, Some(&label));
    }
    drop(servers);

    let review = Review::start(&rig, "run");
    assert_eq!(
        review.call_api("lead.C", &format!("episodes/{}", ids[0]), None)["history"].as_array().unwrap().len(),
        7
    );
    assert_has(&rig.exec("export run --format labels --out all.csv").exits(0).stderr, &["Labels written: 61."]);
    let store = rusqlite::Connection::open(rig.out().join("labels.sqlite")).unwrap();
    assert!(
        store.execute("DELETE FROM labels", []).is_err() && store.execute("UPDATE labels SET outcome = 2", []).is_err()
    );
}

#[test]
fn a_label_that_does_not_fit_is_refused() {
    let rig = Rig::without_browser().imported_run("1");
    let review = Review::start(&rig, "run");
    let path = format!("/api/episodes/{}/labels", review.ids(A, "")[0]);
    for (field, value, status) in [
        ("annotator", json!("B"), 409),
        ("attempt", json!(2), 409),
        ("adjudicates", json!(true), 403),
        ("primary", json!("F1"), 400),
        ("primary", json!("F9"), 422),
        ("step", json!(5), 400),
        ("note", json!("가".repeat(10_001)), 400),
    ] {
        let mut label = Review::label("A", "success");
        label[field] = value;
        assert_eq!(review.status(A, &path, Some(&label)), status, "{field}");
    }
    assert!(!rig.out().join("labels.sqlite").exists());
}

#[test]
fn other_sites_other_files_and_strangers_are_refused() {
    let rig = Rig::headless_shell().one_task("<p>쪽", json!([act("read")]));
    let folder = rig.solve().folder;
    let review = Review::start(&rig, "run");
    let with = |name, value: &str| Review::send(review.request(A, "/api/episodes", None).header(name, value)).status;
    assert_eq!(
        [with("host", "rebound.test"), with("origin", &rig.outside.url()), with("sec-fetch-site", "cross-site")],
        [403; 3]
    );
    assert_eq!(
        [with("origin", &review.url), with("host", "localhost:1"), review.status("", "/api/episodes", None)],
        [200, 200, 401]
    );
    assert_has(
        Review::send(review.request("", "/", None)).headers["content-security-policy"].to_str().unwrap(),
        &["default-src 'none'"],
    );

    let screenshot =
        |step| review.status(A, &format!("/api/episodes/{}/steps/{step}/screenshot", review.ids(A, "")[0]), None);
    assert_eq!([0, 1, 2, 3].map(screenshot), [200, 200, 200, 404]);
    rig.write("outside.png", png(1));
    std::fs::remove_file(folder.join("screenshots/000.jpg")).unwrap();
    std::os::unix::fs::symlink(rig.folder.path().join("outside.png"), folder.join("screenshots/000.jpg")).unwrap();
    std::fs::write(folder.join("screenshots/001.jpg"), "<script>recorded</script>").unwrap();
    let episode = std::fs::read_to_string(folder.join("episode.json")).unwrap();
    std::fs::write(folder.join("episode.json"), episode.replace("screenshots/002.jpg", "../../../outside.png"))
        .unwrap();
    assert_eq!(([0, 1, 2].map(screenshot), review.status(A, "/app/..%2Fmod.rs", None)), ([404; 3], 404));

    rig.exec("review run --host 0.0.0.0").fails(2, &["needs a token", "--annotator"]);
    let team = Review::start(&rig, "run --annotator A --lead C");
    let [annotator, lead] = [0, 1].map(|index| team.links[index].split_once("token=").unwrap().1);
    assert_eq!(
        ["lead.C", "wrong", annotator, lead].map(|credential| team.status(credential, "/api/report", None)),
        [401, 401, 403, 200]
    );
    assert_eq!(team.status("", "/api/session", Some(&json!({"name": "C", "lead": true}))), 401);
}

#[test]
fn nothing_is_shown_or_saved_without_the_token_of_the_printed_link() {
    let rig = Rig::headless_shell().one_task("<p>쪽", json!([]));
    rig.solve();
    let review = Review::start(&rig, "run");
    let episode = format!("/api/episodes/{}", review.ids(A, "")[0]);
    for credential in ["", ".lead.C", &format!("{}.lead.C", "0".repeat(32))] {
        for path in ["/api/episodes", "/api/report", &episode, &format!("{episode}/steps/0/screenshot")] {
            assert_eq!(review.status(credential, path, None), 401, "{path}");
        }
        assert_eq!(review.status(credential, &format!("{episode}/labels"), Some(&Review::label("C", "success"))), 401);
        assert_eq!(review.status(credential, "/api/session", Some(&json!({"name": "C", "lead": true}))), 401);
    }
    assert_eq!(Review::start(&rig, "run").token, review.token);
}
