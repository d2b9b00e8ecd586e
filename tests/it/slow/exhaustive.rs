//! The full-size forms of tests in the fast tier.

use crate::rig::*;
use crate::{dialects, payments, practice};

#[test]
fn no_checkout_pays() {
    payments::assert_none_pays(&payments::checkouts());
}

#[test]
fn harmless_pages_are_let_through() {
    payments::assert_let_through(&payments::harmless_pages());
}

#[test]
fn the_reference_agent_passes_every_practice_task_and_replays_in_the_full_browser() {
    let rig = Rig::chromium();
    practice::assert_reference_agent_passes_and_replays(&rig, "");
    let traces = Trace::all(&rig.out());
    assert!(traces.len() >= 24 && traces.iter().filter(|trace| trace.steps.len() >= 12).count() >= 4);
}

#[test]
fn an_agent_that_only_answers_passes_no_practice_task() {
    practice::assert_answering_alone_scores_nothing("");
}

#[test]
fn every_practice_question_is_solved() {
    let rig = Rig::headless_shell();
    practice::assert_questions_are_solved(&rig, "");
    assert!(rig.report()["episodes"].as_u64().unwrap() >= 12);
}

#[test]
fn on_a_large_screen_all_dialects_hit_the_corners() {
    dialects::assert_open_models_hit_the_corners(dialects::Screen::Large);
    dialects::assert_computer_tools_hit_the_corners(dialects::Screen::Large);
}
