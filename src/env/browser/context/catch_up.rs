//! Marks each action and each screenshot in the archive's timeline. In a replay, it first lets the pages get whatever
//! they had got by then in the recording: the messages on their streams, the runs of their timers, and the progress of
//! their animations.

use std::time::{Duration, Instant};

use futures::future::join_all;

use super::BrowserContext;
use crate::env::browser::page::Frame;
use crate::store::archive::{AnimationTimes, CheckpointKind, Playback};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The pages have taken in what they were given when no request has followed for this long.
const QUIET_TIME: Duration = Duration::from_millis(60);
/// A stream that makes no progress for this long is waiting for something that the page will not send.
const STALL_TIME: Duration = Duration::from_secs(1);
const MAX_TRAFFIC_TIME: Duration = Duration::from_secs(10);
const MAX_TIMER_TIME: Duration = Duration::from_secs(120);

impl BrowserContext {
    pub(super) async fn pass_action_checkpoint(&mut self) {
        self.catch_up(CheckpointKind::Action).await;
        self.pass_checkpoint(CheckpointKind::Action, Instant::now(), AnimationTimes::new()).await;
    }

    /// Notes the checkpoint. In a replay, the pages then learn which timers may run until the next one.
    pub(super) async fn pass_checkpoint(&self, kind: CheckpointKind, time: Instant, animations: AnimationTimes) {
        self.archive.pass(kind, time, animations);
        let Some(ticks) = self.archive.playback.as_ref().and_then(|playback| playback.ticks()) else { return };
        self.event_handler.shim.update_settings();
        if !ticks.ticks.is_empty() {
            join_all(self.all_frames().await.iter().map(|frame| frame.call::<()>("setTicks", (&ticks,)))).await;
        }
    }

    /// In a replay, brings the pages to where they were at the recording's next checkpoint of this kind.
    pub(super) async fn catch_up(&mut self, kind: CheckpointKind) {
        let archive = self.archive.clone();
        let Some(playback) = archive.approach(kind) else { return };
        let has_ticks = playback.ticks().is_some_and(|recorded| !recorded.ticks.is_empty());
        if has_ticks {
            join_all(self.all_frames().await.iter().map(run_ticks)).await;
        }
        if has_ticks || playback.has_streamed() {
            self.wait_until_still(playback, kind).await;
            self.settler.drop_snapshot();
        }
        let times = playback.animation_times();
        if !times.is_empty() {
            join_all(self.all_frames().await.iter().map(|frame| frame.call::<()>("setAnimationTimes", (&times,))))
                .await;
            self.settler.drop_snapshot();
        }
    }

    /// Waits until the pages have got all that is due, and have stopped reacting to it.
    async fn wait_until_still(&self, playback: &Playback, kind: CheckpointKind) {
        let deadline = Instant::now() + MAX_TRAFFIC_TIME;
        while Instant::now() < deadline {
            // Between two actions, a page sends only such things as heartbeats, which need not be repeated.
            if !wait_for_traffic(playback, deadline).await && kind == CheckpointKind::Action {
                playback.release();
                wait_for_traffic(playback, deadline).await;
            }
            let activity = playback.activity();
            join_all(self.all_frames().await.iter().map(|frame| frame.call::<()>("waitUntilStill", ()))).await;
            if playback.activity() == activity {
                break;
            }
        }
    }

    /// Returns the frames of every tab that can be called now.
    async fn all_frames(&self) -> Vec<Frame> {
        let state = &self.window.state;
        let mut tabs = state.lock().tabs.open.clone();
        tabs.retain(|tab| !state.lock().traffic.is_navigating(&tab.id));
        let mut frames = Vec::new();
        for mut tab in tabs {
            tab.session = tab.session.with_timeout(state.timeouts.frame_call);
            if !tab.session.is_stuck() {
                let (top, subframes) = tokio::join!(Frame::top(state, &tab), Frame::subframes(state, &tab));
                frames.extend(top.into_iter().chain(subframes));
            }
        }
        frames
    }
}

async fn run_ticks(frame: &Frame) {
    let deadline = Instant::now() + MAX_TIMER_TIME;
    while frame.call("runRecordedTicks", ()).await.unwrap_or(false) && Instant::now() < deadline {}
}

/// Returns whether the pages have got everything that is due.
async fn wait_for_traffic(playback: &Playback, deadline: Instant) -> bool {
    let mut activity = playback.activity();
    let mut quiet_since = Instant::now();
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let earlier = std::mem::replace(&mut activity, playback.activity());
        if activity != earlier {
            quiet_since = Instant::now();
        }
        let is_behind = playback.is_behind();
        if quiet_since.elapsed() >= if is_behind { STALL_TIME } else { QUIET_TIME } || Instant::now() >= deadline {
            return !is_behind;
        }
    }
}
