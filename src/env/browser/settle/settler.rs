//! Runs the wait that follows an action: first for the tab's traffic, and then for its timers, animations and changes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;

use super::browser_ui::BrowserUi;
use super::probe::{ProbePeriod, TabActivity};
use super::recovery::{callable_tab, unfreeze, wait_for_navigation};
use crate::domain::observation::{PageActivity, SettleReport};
use crate::env::browser::cdp::{CdpError, Result};
use crate::env::browser::observe::PageSnapshot;
use crate::env::browser::page::{Frame, Node, Shim, Window};
use crate::env::browser::state::{ContextState, PendingWork, StreamWait, Tab};
use crate::store::archive::ArchiveSession;

/// Each new page restarts the settle timeout, but only for this long. Otherwise a page that keeps replacing itself
/// would hold the step for ever.
const MAX_RESTART_TIME: Duration = Duration::from_secs(15);
/// The pause before a probe is repeated, when its document went away under it.
const PROBE_RETRY_DELAY: Duration = Duration::from_millis(5);

pub struct Settler {
    window: Window,
    shim: Arc<Shim>,
    archive: Arc<ArchiveSession>,
    /// Whether the browser was not started here. Its screen may then be of another density.
    is_shared_browser: bool,
    /// What the latest wait saw as it ended, which the next observation can use.
    snapshot: Option<PageSnapshot>,
    /// Whether the page changed before a wait in the middle of the current action.
    has_changed_earlier: bool,
    /// The select whose own list the latest action opened, with a key or through a script. That list is closed again.
    opened_select: Option<Node>,
}

/// The progress of one wait.
struct Wait {
    began: Instant,
    /// The timeouts are counted from here. It moves when a new page arrives, or a frozen one is freed.
    timeout_start: Instant,
    /// The active tab, as it was when the timeouts were last restarted for a new page.
    tab: Option<Tab>,
    /// The traffic epoch at which a snapshot was last tried.
    snapshot_epoch: Option<u64>,
    /// Whether an observation follows the wait.
    wants_snapshot: bool,
    has_unfrozen: bool,
    settled: SettleReport,
}

impl Settler {
    pub fn new(window: Window, shim: Arc<Shim>, archive: Arc<ArchiveSession>, is_shared_browser: bool) -> Self {
        Self {
            window,
            shim,
            archive,
            is_shared_browser,
            snapshot: None,
            has_changed_earlier: false,
            opened_select: None,
        }
    }

    /// Marks the line between what was already going on and what the coming action causes.
    pub async fn begin_action(&mut self) -> Result<()> {
        self.has_changed_earlier = false;
        self.shim.update_settings();
        self.begin_input("beginAction").await
    }

    /// Returns when the active tab has stopped reacting to the action, or when the wait for that has timed out.
    pub async fn settle(&mut self) -> Result<SettleReport> {
        let mut wait = Wait::new(true);
        self.wait_until_quiet(&mut wait).await?;
        for (frame, mut shown) in self.end_action().await {
            if let Some(handle) = shown.open_select.take() {
                self.opened_select = Some(frame.node(handle));
            }
            // The picker may be in the screenshot, and it has now been closed.
            self.snapshot.take_if(|_| shown.has_picker());
            shown.into_notices().for_each(|notice| self.window.state.add_notice(notice));
        }
        let changed = wait.settled.changed || std::mem::take(&mut self.has_changed_earlier);
        Ok(SettleReport { ms: wait.began.elapsed().as_millis() as u64, changed, ..wait.settled })
    }

    /// Waits for the page in the middle of an action, whose next input depends on what the last one has opened.
    pub async fn settle_between_inputs(&mut self) -> Result<()> {
        let mut wait = Wait::new(false);
        self.wait_until_quiet(&mut wait).await?;
        self.has_changed_earlier |= wait.settled.changed;
        self.end_action().await;
        self.begin_input("resumeAction").await
    }

    pub fn take_opened_select(&mut self) -> Option<Node> {
        self.opened_select.take()
    }

    /// Returns the snapshot that the latest wait ended on, if it is of the document that this tab has now.
    pub fn take_snapshot_of(&mut self, tab: &Tab) -> Option<PageSnapshot> {
        self.snapshot.take().filter(|snapshot| snapshot.is_of(tab))
    }

    /// Drops the snapshot that the latest wait ended on, because the page may have changed since.
    pub fn drop_snapshot(&mut self) {
        self.snapshot = None;
    }

    fn callable_opener(&self, tab: &Tab) -> Option<Tab> {
        let state = self.window.state.lock();
        let opener = state.tabs.get(tab.opener_id.as_deref()?)?;
        if state.traffic.is_navigating(&opener.id) { None } else { Some(opener.clone()) }
    }

    /// Tells each frame by this function, and then the state, that input is about to be sent.
    async fn begin_input(&self, function: &'static str) -> Result<()> {
        wait_for_navigation(&self.window).await?;
        let tab = self.window.active_tab()?;
        let clock_shift_ms = self.archive.clock_shift_ms();
        let state = &self.window.state;
        // What is done in a popup often has its effect in the opener.
        for tab in [Some(tab.clone()), self.callable_opener(&tab)].iter().flatten() {
            let (top, subframes) = tokio::join!(Frame::top(state, tab), Frame::subframes(state, tab));
            if matches!(top, Err(CdpError::Timeout(_))) {
                unfreeze(&self.window).await;
            }
            join_all(top.iter().chain(&subframes).map(|frame| frame.call::<()>(function, (clock_shift_ms,)))).await;
        }
        state.lock().traffic.begin_action();
        Ok(())
    }

    /// Tells each frame, and the state, that whatever happens from now on is not caused by the action.
    async fn end_action(&self) -> Vec<(Frame, BrowserUi)> {
        let state = &self.window.state;
        let mut shown = Vec::new();
        if let Some(tab) = callable_tab(&self.window) {
            let (top, subframes) = tokio::join!(Frame::top(state, &tab), Frame::subframes(state, &tab));
            let frames: Vec<_> = top.into_iter().chain(subframes).collect();
            let replies = join_all(frames.iter().map(|frame| frame.call("endAction", ()))).await;
            shown.extend(frames.into_iter().zip(replies).filter_map(|(frame, reply)| Some((frame, reply.ok()?))));
        }
        let mut state = state.lock();
        state.traffic.end_action();
        state.input_in_progress = false;
        state.typing_address = false;
        shown
    }

    async fn wait_until_quiet(&mut self, wait: &mut Wait) -> Result<()> {
        let timeouts = self.window.state.timeouts.clone();
        self.snapshot = None;
        self.window.state.lock().traffic.causes.input_ended(wait.began);
        loop {
            if wait_for_navigation(&self.window).await? {
                wait.note(PageActivity::Navigation);
            }
            let tab = match self.window.active_tab() {
                Err(CdpError::Gone) => return Ok(()),
                tab => tab?,
            };
            wait.restart_if_new_page(&tab);
            if wait.timeout_start.elapsed() >= timeouts.settle {
                return Ok(());
            }
            let (epoch, pending) = self.pending_work(&tab);
            if let Some(work) = pending {
                wait.note(work.activity);
                self.wait_for_work(&tab, epoch, &work, wait.timeout_start + timeouts.settle).await;
                continue;
            }
            match self.watch_page(&tab, epoch, wait).await {
                Ok(Some(activity @ (PageActivity::Navigation | PageActivity::Request))) => wait.note(activity),
                Ok(Some(activity)) if wait.timeout_start.elapsed() < timeouts.animation => wait.note(activity),
                Ok(Some(_)) => return Ok(()),
                // The page was still, but traffic began or ended meanwhile.
                Ok(None) if self.window.state.lock().traffic.epoch != epoch => self.snapshot = None,
                Ok(None) => {
                    wait.settled.quiet = !self.window.state.lock().traffic.has_overdue_request(&tab.id);
                    return Ok(());
                }
                Err(CdpError::Timeout(_)) if !wait.has_unfrozen => {
                    unfreeze(&self.window).await;
                    wait.has_unfrozen = true;
                    wait.timeout_start = Instant::now();
                }
                Err(CdpError::Gone | CdpError::Refused(..)) => tokio::time::sleep(PROBE_RETRY_DELAY).await,
                Err(error) => return Err(error),
            }
        }
    }

    /// Returns the traffic epoch, and what the browser itself was still busy with at that epoch.
    fn pending_work(&self, tab: &Tab) -> (u64, Option<PendingWork>) {
        let state = self.window.state.lock();
        (state.traffic.epoch, state.pending_work(&tab.id))
    }

    /// Waits until the work is given up, or until the traffic changes so that there may be something else to wait for.
    async fn wait_for_work(&self, tab: &Tab, epoch: u64, work: &PendingWork, deadline: Instant) {
        let has_moved_on = |state: &ContextState| {
            state.traffic.epoch != epoch || state.pending_work(&tab.id).is_none_or(|next| next.until < work.until)
        };
        self.window.state.wait_until(work.until.min(deadline), has_moved_on).await;
    }

    /// Watches the page for a moment, and returns what it is still busy with.
    async fn watch_page(&mut self, tab: &Tab, epoch: u64, wait: &mut Wait) -> Result<Option<PageActivity>> {
        // A snapshot is tried only once for each page and each burst of traffic.
        if !wait.wants_snapshot || wait.snapshot_epoch.replace(epoch) == Some(epoch) {
            self.probe(tab, ProbePeriod::NextDraw, wait).await
        } else {
            self.watch_during_snapshot(tab, epoch, wait).await
        }
    }

    /// Takes the snapshot for the next observation at once, and keeps it if the page did not change meanwhile.
    ///
    /// A snapshot takes longer than the time for which a page must be seen to be still, so this saves that time.
    async fn watch_during_snapshot(&mut self, tab: &Tab, epoch: u64, wait: &mut Wait) -> Result<Option<PageActivity>> {
        let before = TabActivity::probe(&self.window, tab, ProbePeriod::SinceLastProbe).await?;
        match wait.record_probe(&before, self.stream_wait(tab)) {
            // The changes so far are the action's own, and will be in the screenshot.
            None | Some(PageActivity::Change) => {}
            busy => return Ok(busy),
        }
        if self.screenshot_may_lag(tab, &before) {
            return self.probe(tab, ProbePeriod::NextDraw, wait).await;
        }
        let state = &self.window.state;
        let deadline = Instant::now() + state.timeouts.navigation;
        let snapshot = tokio::select! {
            snapshot = PageSnapshot::take(&self.window, tab) => snapshot?,
            _ = state.wait_until(deadline, |state| state.traffic.epoch != epoch) => return Ok(None),
        };
        let busy = self.probe(tab, ProbePeriod::SinceLastProbe, wait).await?;
        self.snapshot = busy.is_none().then_some(snapshot);
        Ok(busy)
    }

    /// Returns whether a screenshot may be a little behind the page, with no change that a probe could see.
    ///
    /// That can happen with a canvas, with a frame in another process, and on a screen of another density.
    fn screenshot_may_lag(&self, tab: &Tab, activity: &TabActivity) -> bool {
        let has_cross_site_frames = !self.window.state.lock().tabs.cross_site_frames(tab).is_empty();
        self.is_shared_browser || activity.has_canvas() || has_cross_site_frames
    }

    async fn probe(&self, tab: &Tab, period: ProbePeriod, wait: &mut Wait) -> Result<Option<PageActivity>> {
        let activity = TabActivity::probe(&self.window, tab, period).await?;
        Ok(wait.record_probe(&activity, self.stream_wait(tab)))
    }

    fn stream_wait(&self, tab: &Tab) -> StreamWait {
        self.window.state.lock().traffic.stream_wait(&tab.id)
    }
}

impl Wait {
    fn new(wants_snapshot: bool) -> Self {
        let began = Instant::now();
        Self {
            began,
            timeout_start: began,
            tab: None,
            snapshot_epoch: None,
            wants_snapshot,
            has_unfrozen: false,
            settled: SettleReport::default(),
        }
    }

    fn restart_if_new_page(&mut self, tab: &Tab) {
        let is_same_page = self.tab.as_ref().is_some_and(|earlier| earlier.has_same_document(tab));
        if !is_same_page && self.began.elapsed() < MAX_RESTART_TIME {
            self.settled.changed |= self.tab.is_some();
            self.tab = Some(tab.clone());
            self.timeout_start = Instant::now();
        }
    }

    /// Notes whether the page has changed, and returns what it is still busy with.
    fn record_probe(&mut self, activity: &TabActivity, streams: StreamWait) -> Option<PageActivity> {
        self.settled.changed |= activity.changed_since_action();
        activity.busy_with(self.settled.changed, streams)
    }

    /// Notes that the activity was waited for. Each is listed once, with the latest last.
    fn note(&mut self, activity: PageActivity) {
        self.settled.waited_for.retain(|earlier| *earlier != activity);
        self.settled.waited_for.push(activity);
    }
}
