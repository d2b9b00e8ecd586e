//! Tells the agent the state in which a click has left a checkbox, a radio button or a switch.

use crate::domain::action::Point;
use crate::domain::observation::Notice;
use crate::env::browser::page::{Hit, Window};
use crate::env::browser::settle::callable_tab;

const TOGGLE_ROLES: [&str; 5] = ["checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio"];

/// Adds the notice if the clicked control is of that kind, and its markup tells its state.
///
/// The page must have settled, since a script may undo a click.
pub async fn report_toggle(window: &Window, clicked: &Hit, point: Option<Point>) {
    let role = &clicked.element.role;
    if !TOGGLE_ROLES.contains(&role.as_str()) || callable_tab(window).is_none() {
        return;
    }
    let state = match state_of(clicked).await {
        Some(state) => Some(state),
        None => state_of_redrawn_control(window, clicked, point).await,
    };
    if let Some(state) = state {
        window.state.add_notice(Notice::Toggled { role: role.clone(), state });
    }
}

async fn state_of(control: &Hit) -> Option<String> {
    control.node.call("checkStateAt").await.ok()?
}

/// The page may have put another control of the same name in the place of the one that was clicked.
async fn state_of_redrawn_control(window: &Window, clicked: &Hit, point: Option<Point>) -> Option<String> {
    let now = window.top_frame().await.ok()?.hit_at(point?).await.ok()?;
    let is_same = !now.element.label.is_empty() && now.element.has_same_role_and_label(&clicked.element);
    if is_same { state_of(&now).await } else { None }
}
