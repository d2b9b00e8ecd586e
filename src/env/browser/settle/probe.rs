//! Asks a tab's frames whether they are still reacting to the action. Its other half is `activity.js`.

use futures::future::join_all;
use serde::Deserialize;

use crate::domain::observation::{Notice, PageActivity};
use crate::env::browser::cdp::Result;
use crate::env::browser::page::{Frame, Window};
use crate::env::browser::state::{StreamWait, Tab};

/// The time over which the top frame is watched. Subframes always report on the time since the last probe.
#[derive(Clone, Copy, PartialEq)]
pub enum ProbePeriod {
    SinceLastProbe,
    /// The probe waits while the page is drawn once more.
    NextDraw,
}

/// What one frame says of itself.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FrameActivity {
    /// The document is still being parsed, or its window is closing.
    loading: bool,
    /// A `meta` element is about to load another page.
    refreshes: bool,
    /// A timer that the action set is still to fire.
    timer: bool,
    /// The same for a longer timer, which counts only while no result is shown.
    slow_timer: bool,
    animation: bool,
    /// The action has put up a spinner, or words such as "loading".
    shows_progress: bool,
    changed_since_probe: bool,
    changed_since_action: bool,
    has_canvas: bool,
    /// The page has tried to open the print dialog.
    printed: bool,
    /// An address for another program, which the page has tried to open.
    external_url: Option<String>,
}

/// What all of a tab's frames say of themselves.
pub struct TabActivity {
    /// The top frame is first.
    frames: Vec<FrameActivity>,
}

impl TabActivity {
    /// Asks the frames, and gives the agent a notice of any printing or link to another program.
    pub async fn probe(window: &Window, tab: &Tab, period: ProbePeriod) -> Result<Self> {
        let (top, subframes) = tokio::join!(Frame::top(&window.state, tab), Frame::subframes(&window.state, tab));
        let mut frames: Vec<FrameActivity> =
            vec![top?.call("probeActivity", (period == ProbePeriod::NextDraw,)).await?];
        let replies = join_all(subframes.iter().map(|frame| frame.call("probeActivity", (false,)))).await;
        frames.extend(replies.into_iter().filter_map(Result::ok));
        if frames.iter().any(|frame| frame.printed) {
            window.state.add_notice(Notice::Print);
        }
        for url in frames.iter().filter_map(|frame| frame.external_url.clone()) {
            window.state.add_notice(Notice::Refused { url, reason: "it is for another program".to_owned() });
        }
        Ok(Self { frames })
    }

    /// Returns what the tab is busy with, if anything. `has_changed` says whether the action has changed the page yet.
    pub fn busy_with(&self, has_changed: bool, streams: StreamWait) -> Option<PageActivity> {
        let shows_progress = self.frames.iter().any(|frame| frame.shows_progress);
        let shows_no_result = shows_progress || !has_changed;
        let awaits_message = match streams {
            StreamWait::None => false,
            StreamWait::Recent => shows_no_result,
            StreamWait::Late => shows_progress,
        };
        if self.frames[0].loading || self.frames.iter().any(|frame| frame.refreshes) {
            Some(PageActivity::Navigation)
        } else if awaits_message {
            Some(PageActivity::Request)
        } else if self.frames.iter().any(|frame| frame.animation) {
            Some(PageActivity::Animation)
        } else if self.frames.iter().any(|frame| frame.timer || (frame.slow_timer && shows_no_result)) {
            Some(PageActivity::Timer)
        } else if self.frames.iter().any(|frame| frame.changed_since_probe) {
            Some(PageActivity::Change)
        } else {
            None
        }
    }

    pub fn changed_since_action(&self) -> bool {
        self.frames.iter().any(|frame| frame.changed_since_action)
    }

    pub fn has_canvas(&self) -> bool {
        self.frames.iter().any(|frame| frame.has_canvas)
    }
}
