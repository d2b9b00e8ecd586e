//! Tells the agent the state in which a click has left a checkbox, a radio button or a switch.

use crate::domain::action::Point;
use crate::domain::observation::{Element, Notice};
use crate::env::browser::page::{Hit, Window};
use crate::env::browser::settle::callable_tab;

const TOGGLE_ROLES: [&str; 5] = ["checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio"];

/// Adds the notice if the clicked control is of that kind. The page must have settled, since a script may undo a click.
pub async fn report_toggle(window: &Window, clicked: &Hit, point: Option<Point>) {
    if !TOGGLE_ROLES.contains(&clicked.element.role.as_str()) || callable_tab(window).is_none() {
        return;
    }
    let now = match clicked.node.call::<Option<Element>>("describeControl").await {
        Ok(Some(element)) => Some(element),
        _ => redrawn_control(window, &clicked.element, point).await,
    };
    if let Some(Element { role, states, .. }) = now.filter(|now| now.role == clicked.element.role) {
        let state = states.into_iter().find(|state| state == "checked" || state == "mixed");
        window.state.add_notice(Notice::Toggled { role, state: state.unwrap_or("unchecked".to_owned()) });
    }
}

/// Returns the control of the same name that the page has put in the place of the one that was clicked.
async fn redrawn_control(window: &Window, clicked: &Element, point: Option<Point>) -> Option<Element> {
    let now = window.top_frame().await.ok()?.hit_at(point?).await.ok()?.element;
    (!now.label.is_empty() && now.has_same_role_and_label(clicked)).then_some(now)
}
