//! Stops a navigation, a script or a load that never ends, as a person would, and tells the agent.

use std::time::{Duration, Instant};

use chromiumoxide::cdp::browser_protocol::page::StopLoadingParams;
use chromiumoxide::cdp::js_protocol::runtime::{EvaluateParams, TerminateExecutionParams};
use futures::future::join_all;

use crate::domain::observation::Notice;
use crate::env::browser::cdp::{CdpError, Result};
use crate::env::browser::page::Window;
use crate::env::browser::state::{ContextState, Tab};

/// A browser that dies sends no event, so a long wait checks the connection this often.
const CONNECTION_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Waits until the active tab's next page begins to arrive, and stops the navigation if it never does.
///
/// Returns whether there was a navigation to wait for.
pub async fn wait_for_navigation(window: &Window) -> Result<bool> {
    let pending_navigation = |state: &ContextState| {
        let tab = state.tabs.active().filter(|tab| !tab.crashed)?;
        state.traffic.pending_navigation(&tab.id)
    };
    let Some(navigation) = pending_navigation(&window.state.lock()) else { return Ok(false) };
    while Instant::now() < navigation.deadline {
        let next_check = navigation.deadline.min(Instant::now() + CONNECTION_CHECK_INTERVAL);
        if window.state.wait_until(next_check, |state| pending_navigation(state).is_none()).await {
            return Ok(true);
        }
        if window.browser.is_disconnected() {
            return Err(CdpError::Disconnected);
        }
    }
    stop_navigation(window, navigation.url);
    Ok(true)
}

fn stop_navigation(window: &Window, url: String) {
    let Ok(tab) = window.active_tab() else { return };
    tab.session.send(StopLoadingParams {});
    let mut state = window.state.lock();
    state.traffic.give_up_navigation(&tab.id);
    if let Some(tab) = state.tabs.get_mut(&tab.id) {
        tab.opening_since = None;
    }
    let typed = state.typing_address;
    state.add_notice(Notice::NoAnswer { url, typed });
}

/// Stops a script that never ends, or else a load that keeps the page from being drawn.
///
/// This is called after a call to the page has timed out.
pub async fn unfreeze(window: &Window) {
    let Some(tab) = callable_tab(window) else { return };
    let mut sessions = window.state.lock().tabs.cross_site_frames(&tab);
    sessions.push(tab.session.clone());
    let timeout = window.state.timeouts.liveness;
    let replies =
        join_all(sessions.iter().map(|session| session.with_timeout(timeout).call(EvaluateParams::new("0")))).await;
    let mut stopped_script = false;
    for (session, reply) in sessions.iter().zip(replies) {
        if matches!(reply, Err(CdpError::Timeout(_))) {
            session.send(TerminateExecutionParams {});
            stopped_script = true;
        }
    }
    let mut state = window.state.lock();
    if stopped_script {
        state.add_notice(Notice::ScriptStopped);
    } else if let Some(url) = state.traffic.render_blocking_url(&tab.id) {
        tab.session.send(StopLoadingParams {});
        state.add_notice(Notice::LoadStopped { url });
    }
}

/// Returns the active tab, unless it is waiting for its next page. It answers no calls then.
pub fn callable_tab(window: &Window) -> Option<Tab> {
    window.active_tab().ok().filter(|tab| !window.state.lock().traffic.is_navigating(&tab.id))
}
