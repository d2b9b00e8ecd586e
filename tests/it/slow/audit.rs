//! Tests the audit of a judge and the annotators' training. Both play all of the flawed practice episodes first.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::rig::*;

/// As a webjudge it passes everything, as a rubric and a grader it passes nothing, and it labels every failure F4.
fn biased_judge() -> Model {
    Model::replying(|call| match call.stage() {
        "criteria" => json!({"criteria": ["가"]}).to_string(),
        "rulings" => {
            let criterion = json!({"evidence": "", "step": 0, "ruling": "unmet"});
            json!({"criteria": [criterion], "answer": {"evidence": "", "ruling": "absent"}}).to_string()
        }
        "grade" => json!({"correct": false}).to_string(),
        "modes" => json!({"reasoning": "", "step": 0, "quote": "", "primary": "F4", "confidence": 50}).to_string(),
        _ => "Score: 5.\nStatus: success".to_owned(),
    })
}

#[test]
fn every_flaw_plays_as_written_and_a_judges_errors_are_counted() {
    let rig = Rig::headless_shell();
    let model = biased_judge();
    assert_eq!(rig.exec(&format!("audit --json --method modes {}", model.flags())).json()["unlabelled"], 0);
    let audit = rig.exec(&format!("audit --json {}", model.flags())).json();
    let errors =
        |judge: &Value| json!([judge["false_passes"]["rate"], judge["false_fails"]["rate"], judge["unjudged"]]);
    let judges = Vec::from_iter(audit["judges"].as_array().unwrap().iter().map(errors));
    assert_eq!(judges, [json!([1.0, 0.0, 0]), json!([0.0, 1.0, 0]), json!([0.0, 1.0, 0])]);

    let flawed =
        Vec::from_iter(audit["episodes"].as_array().unwrap().iter().filter(|episode| !episode["mode"].is_null()));
    assert_eq!(BTreeSet::from_iter(flawed.iter().map(|episode| episode["mode"].as_str())).len(), 9);
    let labelled: u64 = audit["confusion"].as_object().unwrap().values().map(|row| row["F4"].as_u64().unwrap()).sum();
    assert_eq!((labelled, audit["unlabelled"].as_u64()), (flawed.len() as u64, Some(0)));
    let asked = String::from_iter(model.calls().into_iter().map(|call| call.text));
    for episode in flawed {
        assert_lacks(&asked, &[episode["id"].as_str().unwrap(), episode["about"].as_str().unwrap()]);
    }

    let calls = model.calls().len();
    let text = rig.exec(&format!("audit {}", model.flags())).exits(0).stdout;
    assert_has(
        &text,
        &["false passes", "nearly-right-range", "webjudge passed it, labelled F4", "only in the answer: 3."],
    );
    assert_eq!(model.calls().len(), calls);
}

#[test]
fn a_training_round_shows_each_answer_only_afterwards() {
    let rig = Rig::headless_shell();
    let review = Review::start(&rig, "--training=traces/audit");
    let withheld = review.call_api("lead.C", "episodes?show=training", None).to_string();
    assert_lacks(&withheld, &["nearly-right-range", "F7"]);
    let tab = Tab::open(&rig, "en", &review.link_to("/training"));
    tab.sign_in("A", false)
        .wait_for(".card", "next of 41")
        .press("Enter")
        .wait_for("#left", "41 left")
        .press("KeyS")
        .wait_for("#truth", "The answer");
    let is_sound = tab.text("#truth h2") == "Right";
    assert_eq!(tab.text("#truth").contains("Failure F"), !is_sound);
    tab.press("Enter")
        .wait_for("#left", "40 left")
        .press("Escape")
        .wait_for("#score", &format!("Outcome right: {} of 1.", u8::from(is_sound)));
    assert_eq!(review.ids("annotator.A", "").len(), 0);
}
