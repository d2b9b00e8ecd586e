//! Whether `doctor` tells a model that aims badly from one whose points are read in the wrong units.

use serde_json::{Value, json};

use crate::rig::*;

/// The middle of the button that it was asked to click, as shares of the picture. It knows each by its colour.
fn target(call: &Call) -> Option<(f64, f64)> {
    let colours = [
        ("ALPHA", [0xc0, 0x39, 0x2b]),
        ("BRAVO", [0x1f, 0x5f, 0xbf]),
        ("DELTA", [0x1e, 0x7d, 0x3a]),
        ("OSCAR", [0x7b, 0x2f, 0xa3]),
    ];
    let (_, colour) =
        colours.into_iter().find(|(label, _)| call.text.contains(&format!("Click the button {label}")))?;
    let picture = call.picture();
    let found =
        picture.enumerate_pixels().filter(|(.., pixel)| pixel.0.iter().zip(colour).all(|(a, b)| a.abs_diff(b) < 10));
    let (count, x, y) =
        found.fold((0.0, 0.0, 0.0), |(count, x, y), at| (count + 1.0, x + f64::from(at.0), y + f64::from(at.1)));
    Some((x / count / f64::from(picture.width()), y / count / f64::from(picture.height())))
}

/// A model for which the screen is that large, and which reads those words.
fn examined((width, height): (f64, f64), words: &'static str, flags: &str) -> Ran {
    let model = Model::saying(move |call| match target(call) {
        Some((x, y)) => json!({"action": "click", "x": x * width, "y": y * height}).to_string(),
        None => answer(words, 90).to_string(),
    });
    Rig::empty().does(&format!("doctor {} {flags}", model.flags()))
}

const WORDS: &str = "여수행 첫차는 닭갈비집 앞";

#[test]
fn a_sound_model_passes_and_a_weak_one_is_only_warned_of() {
    assert_has(
        &examined((1280.0, 720.0), WORDS, "").stdout,
        &["ok    dialect  json", "ok    clicks   4 of 4", "ok    reading"],
    );
    let weak = examined((1280.0, 100.0), "여수행 첫차는 닭갈비", "").stdout;
    assert_has(&weak, &["warn  clicks   0 of 4", "no other units fit", "warn  reading"]);
}

#[test]
fn clicks_that_fit_other_units_are_told_with_the_flag_that_mends_them() {
    for (extent, remedy) in [
        ((1000.0, 1000.0), "--coordinates thousandths"),
        ((1.0, 1.0), "--coordinates fraction"),
        ((896.0, 504.0), "--max-pixels 45"),
    ] {
        assert_has(&examined(extent, WORDS, "").exits(1).stdout, &["FAIL  clicks", remedy]);
    }
    assert_has(&examined((1000.0, 1000.0), WORDS, "--coordinates thousandths").stdout, &["ok    clicks"]);
    assert_has(&examined((1280.0, 720.0), WORDS, "--coordinates thousandths").stdout, &["Give --coordinates pixels"]);
}

#[test]
fn a_computer_tool_may_look_first_and_a_foreign_reply_points_to_the_dialect() {
    let rig = Rig::at("anthropic");
    rig.model.instead(|call| {
        let used = |name: &str, arguments: Value| call.answered("", &[json!({"name": name, "arguments": arguments})]);
        Some(Page::json(match target(call) {
            Some(_) if call.step == 0 => used("screenshot", json!({})),
            Some((x, y)) => used("left_click", json!({"coordinate": [x * 1280.0, y * 720.0]})),
            None => call.answered(WORDS, &[]),
        }))
    });
    let doctor = |dialect| rig.does(&format!("doctor {} --dialect {dialect}", rig.model.flags())).stdout;
    assert_has(&doctor("anthropic-computer"), &["ok    clicks", "ok    reading"]);
    rig.model.instead(|call| Some(Page::json(call.answered("Action: click(point='<point>1 2</point>')", &[]))));
    assert_has(&doctor("json"), &["warn  clicks", "it said Action: click", "Check --dialect"]);
}
