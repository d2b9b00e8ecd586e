//! Tests that `doctor` can tell a model that aims badly from one whose points are read in the wrong units.

use serde_json::{Value, json};

use crate::rig::*;

/// Finds the button that the model is asked to click, by its colour. Returns its middle, as fractions of the picture.
fn button_to_click(call: &Call) -> Option<(f64, f64)> {
    let colours = [
        ("ALPHA", [0xc0, 0x39, 0x2b]),
        ("BRAVO", [0x1f, 0x5f, 0xbf]),
        ("DELTA", [0x1e, 0x7d, 0x3a]),
        ("OSCAR", [0x7b, 0x2f, 0xa3]),
    ];
    let (_, colour) =
        colours.into_iter().find(|(label, _)| call.text.contains(&format!("Click the button {label}")))?;
    let picture = call.picture();
    let is_button = |pixel: &[u8]| {
        pixel[0].abs_diff(colour[0]) < 10 && pixel[1].abs_diff(colour[1]) < 10 && pixel[2].abs_diff(colour[2]) < 10
    };
    let (x, y) = centre_of(&picture, is_button)?;
    Some((x / f64::from(picture.width()), y / f64::from(picture.height())))
}

/// Runs `doctor` on a model that takes the screen to have this size, and that reads these words on it.
fn doctor_with_model((width, height): (f64, f64), words: &'static str, flags: &str) -> CommandOutput {
    let model = Model::replying(move |call| match button_to_click(call) {
        Some((x, y)) => json!({"action": "click", "x": x * width, "y": y * height}).to_string(),
        None => answer(words, 90).to_string(),
    });
    Rig::headless_shell().exec(&format!("doctor {} {flags}", model.flags()))
}

const WORDS: &str = "여수행 첫차는 닭갈비집 앞";

#[test]
fn a_sound_model_passes_and_a_weak_one_is_only_warned_of() {
    assert_has(
        &doctor_with_model((1280.0, 720.0), WORDS, "").stdout,
        &["ok    dialect  json", "ok    clicks   4 of 4", "ok    reading"],
    );
    let weak = doctor_with_model((1280.0, 100.0), "여수행 첫차는 닭갈비", "").stdout;
    assert_has(&weak, &["warn  clicks   0 of 4", "no other units fit", "warn  reading"]);
}

#[test]
fn clicks_that_fit_other_units_are_told_with_the_flag_that_mends_them() {
    for (extent, remedy) in [
        ((1000.0, 1000.0), "--coordinates thousandths"),
        ((1.0, 1.0), "--coordinates fraction"),
        ((896.0, 504.0), "--max-pixels 45"),
    ] {
        assert_has(&doctor_with_model(extent, WORDS, "").exits(1).stdout, &["FAIL  clicks", remedy]);
    }
    assert_has(&doctor_with_model((1000.0, 1000.0), WORDS, "--coordinates thousandths").stdout, &["ok    clicks"]);
    assert_has(
        &doctor_with_model((1280.0, 720.0), WORDS, "--coordinates thousandths").stdout,
        &["Give --coordinates pixels"],
    );
}

#[test]
fn a_computer_tool_may_look_first_and_a_foreign_reply_points_to_the_dialect() {
    let rig = Rig::headless_shell().provider("anthropic");
    rig.model.intercept(|call| {
        let used = |name: &str, arguments: Value| call.reply_body("", &[json!({"name": name, "arguments": arguments})]);
        Some(Page::json(match button_to_click(call) {
            Some(_) if call.step == 0 => used("screenshot", json!({})),
            Some((x, y)) => used("left_click", json!({"coordinate": [x * 1280.0, y * 720.0]})),
            None => call.reply_body(WORDS, &[]),
        }))
    });
    let doctor = |dialect| rig.exec(&format!("doctor {} --dialect {dialect}", rig.model.flags())).stdout;
    assert_has(&doctor("anthropic-computer"), &["ok    clicks", "ok    reading"]);
    rig.model.intercept(|call| Some(Page::json(call.reply_body("Action: click(point='<point>1 2</point>')", &[]))));
    assert_has(&doctor("json"), &["warn  clicks", "it said Action: click", "Check --dialect"]);
}
