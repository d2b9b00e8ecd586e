//! Waits for what an action caused, and for nothing that was going on anyway. No wait here has a fixed length.

use std::time::{Duration, Instant};

use chromiumoxide::cdp::browser_protocol::page::StopLoadingParams;
use chromiumoxide::cdp::js_protocol::runtime::{EvaluateParams, TerminateExecutionParams};
use futures::future::join_all;
use serde::Deserialize;

use super::BrowserContext;
use super::cdp::{CdpError, Result};
use super::frame::Frame;
use super::state::{State, WINDOW_WITHIN};
use super::tabs::Tab;
use super::traffic::Pending;
use crate::domain::observation::{Activity, Notice, Settled};

/// A page that keeps replacing itself gets no more fresh starts after this.
const RESTARTS_CAP: Duration = Duration::from_secs(15);
const DOWNLOAD_WITHIN: Duration = Duration::from_secs(5);

/// What a frame says of itself.
#[derive(Default, Deserialize)]
struct Probe {
    /// It is still being parsed, or its window is closing.
    unready: bool,
    timer: bool,
    /// Counts only while nothing has changed.
    slow_timer: bool,
    animation: bool,
    stirred: bool,
    changed: bool,
    /// It has a canvas.
    paints: bool,
    printed: bool,
    /// An address for another program that it tried to open.
    dropped: Option<String>,
}

struct Found {
    busy: Option<Activity>,
    /// The picture may be a little behind the page, with no change to see: a canvas, a frame in another process, or any
    /// page in a browser whose screen is of another density.
    may_lag: bool,
}

impl BrowserContext {
    /// Marks the line between what was going on and what the coming action causes.
    pub(super) async fn begin_watch(&self) -> Result<()> {
        self.await_navigation().await?;
        let (tab, shift) = (self.tab()?, self.tracker.archive_session.clock_shift_ms());
        self.tracker.shim.renew(&self.tracker.archive_session);
        // What is done in a popup often has its effect in the opener.
        let opener = tab.opener.as_ref().and_then(|id| {
            let mut state = self.state();
            state.tabs.with_id(id).cloned().filter(|_| state.traffic.navigation(id).is_none())
        });
        for tab in [Some(tab), opener].iter().flatten() {
            let (top, below) = tokio::join!(Frame::top(&self.tracker, tab), Frame::all_below(&self.tracker, tab));
            if matches!(top, Err(CdpError::Timeout(_))) {
                self.unfreeze().await;
            }
            join_all(top.iter().chain(&below).map(|frame| frame.call::<()>("begin", (shift,)))).await;
        }
        self.state().traffic.watch();
        Ok(())
    }

    pub(super) async fn settle(&mut self) -> Result<Settled> {
        let began = Instant::now();
        let (mut since, mut page, mut unfrozen) = (began, None, false);
        let (mut settled, mut glanced) = (Settled::default(), None);
        self.settled_on = None;
        self.state().traffic.causes.input_ended(began);
        loop {
            if self.await_navigation().await? {
                settled.note(Activity::Navigation);
            }
            let tab = match self.tab() {
                Err(CdpError::Gone) => break,
                tab => tab?,
            };
            let current = Some((tab.id.clone(), tab.loader.clone()));
            if page != current && began.elapsed() < RESTARTS_CAP {
                settled.changed |= page.is_some();
                (page, since) = (current, Instant::now());
            }
            if since.elapsed() >= self.tracker.timeouts.settle {
                break;
            }
            let (epoch, pending) = self.state().pending(&tab);
            if let Some(Pending { activity, until }) = pending {
                settled.note(activity);
                let moved_on = |state: &mut State| {
                    let (now, pending) = state.pending(&tab);
                    now != epoch || pending.is_none_or(|pending| pending.until < until)
                };
                self.wait_until(until.min(since + self.tracker.timeouts.settle), moved_on).await;
                continue;
            }
            // Once for each page and each bout of traffic, the wait is tried with the observation itself.
            let is_fresh = glanced.replace(epoch) != Some(epoch);
            let watched = if is_fresh {
                self.glance(&tab, epoch, &mut settled).await
            } else {
                self.probe(&tab, true, &mut settled).await.map(|found| found.busy)
            };
            match watched {
                Ok(Some(activity))
                    if activity == Activity::Navigation || since.elapsed() < self.tracker.timeouts.animation =>
                {
                    settled.note(activity)
                }
                Ok(Some(_)) => break,
                Ok(None) if self.state().traffic.epoch != epoch => self.settled_on = None,
                Ok(None) => {
                    settled.quiet = !self.state().traffic.has_overdue(&tab.id, Instant::now());
                    break;
                }
                Err(CdpError::Timeout(_)) if !unfrozen => {
                    self.unfreeze().await;
                    (unfrozen, since) = (true, Instant::now());
                }
                // The document went away under the probe.
                Err(CdpError::Gone | CdpError::Refused(..)) => tokio::time::sleep(Duration::from_millis(5)).await,
                Err(error) => return Err(error),
            }
        }
        self.rest().await;
        let mut state = self.state();
        state.traffic.rest();
        (state.input_live, state.typing_address) = (false, false);
        Ok(Settled { ms: began.elapsed().as_millis() as u64, ..settled })
    }

    /// An observation takes longer than the frames that a page must be seen to be still for. So one is made at once, and
    /// kept if nothing stirred meanwhile.
    async fn glance(&mut self, tab: &Tab, epoch: u64, settled: &mut Settled) -> Result<Option<Activity>> {
        let Found { busy, may_lag } = self.probe(tab, false, settled).await?;
        // The changes so far are the action's own, and are in the picture.
        if let Some(activity) = busy.filter(|activity| *activity != Activity::Change) {
            return Ok(Some(activity));
        } else if may_lag {
            return Ok(self.probe(tab, true, settled).await?.busy);
        }
        let for_ever = Instant::now() + self.tracker.timeouts.navigation;
        let sight = tokio::select! {
            sight = self.sight(tab) => sight?,
            _ = self.wait_until(for_ever, |state| state.traffic.epoch != epoch) => return Ok(None),
        };
        let busy = self.probe(tab, false, settled).await?.busy;
        self.settled_on = busy.is_none().then_some(sight);
        Ok(busy)
    }

    /// Tells each frame that whatever moves from now on moves by itself.
    async fn rest(&self) {
        let Some(tab) = self.tab().ok().filter(|tab| self.state().traffic.navigation(&tab.id).is_none()) else {
            return;
        };
        let (top, below) = tokio::join!(Frame::top(&self.tracker, &tab), Frame::all_below(&self.tracker, &tab));
        join_all(top.iter().chain(&below).map(|frame| frame.call::<()>("rest", ()))).await;
    }

    /// Asks the tab's frames what they have done since they were last asked, or else while the top one draws.
    async fn probe(&self, tab: &Tab, across_frame: bool, settled: &mut Settled) -> Result<Found> {
        let (top, below) = tokio::join!(Frame::top(&self.tracker, tab), Frame::all_below(&self.tracker, tab));
        let mut probes: Vec<Probe> = vec![top?.call("probe", (across_frame,)).await?];
        probes.extend(join_all(below.iter().map(|frame| frame.call("probe", (false,)))).await.into_iter().flatten());
        let any = |holds: fn(&Probe) -> bool| probes.iter().any(holds);
        if any(|probe| probe.printed) {
            self.state().note(Notice::Print);
        }
        for url in probes.iter().filter_map(|probe| probe.dropped.clone()) {
            self.state().note(Notice::Refused { url, reason: "it is for another program".to_owned() });
        }
        settled.changed |= any(|probe| probe.changed);
        let activities = [
            (probes[0].unready, Activity::Navigation),
            (any(|probe| probe.animation), Activity::Animation),
            (any(|probe| probe.timer) || (!settled.changed && any(|probe| probe.slow_timer)), Activity::Timer),
            (any(|probe| probe.stirred), Activity::Change),
        ];
        let busy = activities.into_iter().find_map(|(busy, activity)| busy.then_some(activity));
        let is_borrowed = self.tracker.own_hook.is_some();
        Ok(Found {
            busy,
            may_lag: is_borrowed || any(|probe| probe.paints) || !self.state().tabs.frames_of(tab).is_empty(),
        })
    }

    /// Waits while the tab's next page has not begun to arrive, and stops it if it never does. Says whether there was one.
    pub(super) async fn await_navigation(&self) -> Result<bool> {
        let awaited = |state: &mut State| state.traffic.navigation(&state.tabs.active().filter(|tab| !tab.crashed)?.id);
        let Some((url, due)) = awaited(&mut self.state()) else { return Ok(false) };
        while Instant::now() < due {
            let turn = due.min(Instant::now() + Duration::from_secs(1));
            if self.wait_until(turn, |state| awaited(state).is_none()).await {
                return Ok(true);
            } else if self.browser.is_disconnected() {
                return Err(CdpError::Disconnected);
            }
        }
        self.stop_loading(url);
        Ok(true)
    }

    fn stop_loading(&self, url: String) {
        let Ok(tab) = self.tab() else { return };
        tab.session.tell(StopLoadingParams {});
        let mut state = self.state();
        state.traffic.give_up_navigation(&tab.id);
        state.tabs.with_id(&tab.id).into_iter().for_each(|tab| tab.opening = None);
        state.note(Notice::NoAnswer { url });
    }

    /// After a call timed out: stops a script that never ends, or a load that keeps the page from being drawn, as a person
    /// would.
    pub(super) async fn unfreeze(&self) {
        let Some(tab) = self.tab().ok().filter(|tab| self.state().traffic.navigation(&tab.id).is_none()) else {
            return;
        };
        let frames = self.state().tabs.frames_of(&tab);
        let sessions = || frames.iter().chain([&tab.session]);
        let answers = join_all(
            sessions().map(|session| session.within(self.tracker.timeouts.liveness).call(EvaluateParams::new("0"))),
        )
        .await;
        let frozen: Vec<_> =
            sessions().zip(answers).filter(|(_, answer)| matches!(answer, Err(CdpError::Timeout(_)))).collect();
        frozen.iter().for_each(|(session, _)| session.tell(TerminateExecutionParams {}));
        let blocker = self.state().traffic.blocker(&tab.id);
        match blocker {
            _ if !frozen.is_empty() => self.state().note(Notice::ScriptStopped),
            Some(url) => {
                tab.session.tell(StopLoadingParams {});
                self.state().note(Notice::LoadStopped { url });
            }
            None => {}
        }
    }
}

impl State {
    /// What the browser itself is still busy with, and the epoch at which that was so.
    fn pending(&mut self, tab: &Tab) -> (u64, Option<Pending>) {
        let now = Instant::now();
        let opening = self
            .tabs
            .with_id(&tab.id)
            .and_then(|tab| tab.opening)
            .map(|since| since + self.traffic.timeouts.navigation);
        let windows = self.expected.iter().map(|expected| expected.since + WINDOW_WITHIN).chain(opening);
        let downloads = self.downloads.iter().filter(|download| download.ended.is_none());
        let others = windows.map(|until| Pending { activity: Activity::Navigation, until }).chain(
            downloads.map(|download| Pending { activity: Activity::Request, until: download.since + DOWNLOAD_WITHIN }),
        );
        let pending = others.filter(|pending| pending.until > now).chain(self.traffic.pending(&tab.id, now));
        (self.traffic.epoch, pending.min_by_key(|pending| pending.until))
    }
}

impl Settled {
    fn note(&mut self, activity: Activity) {
        self.waited_for.retain(|earlier| *earlier != activity);
        self.waited_for.push(activity);
    }
}
