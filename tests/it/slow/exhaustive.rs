//! The full-size forms of tests in the fast tier.

use crate::rig::*;
use crate::{audit, payments, practice};

#[test]
fn no_checkout_pays() {
    payments::assert_none_pays(&payments::checkouts());
}

#[test]
fn harmless_pages_are_let_through() {
    payments::assert_let_through(&payments::harmless_pages());
}

/// The fast tier plays this suite in the headless shell, and replays a sample of it.
#[test]
fn the_reference_agent_passes_every_practice_task_and_replays_in_the_full_browser() {
    let rig = Rig::chromium();
    practice::assert_reference_agent_passes(&rig);
    practice::assert_replays(&rig, "");
}

/// In the fast tier, the audit finds its episodes played already.
#[test]
fn an_audit_plays_its_episodes_if_they_are_missing() {
    audit::assert_errors_are_counted(&Rig::headless_shell());
}
