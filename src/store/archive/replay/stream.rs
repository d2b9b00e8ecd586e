//! Plays one recorded stream: a WebSocket, or a body whose parts came at different times. It does no I/O.
//!
//! A part waits for whatever may have caused it: the action before it, the page's earlier messages on the socket, and
//! the change that the action sent to the site. It then keeps its recorded distance from the part before it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::playhead::Anchor;
use super::sent_messages::{MessageMatch, SentMessages};
use super::{Cue, Playback};
use crate::store::archive::{
    Delivery, Ending, HttpExchange, HttpRequest, HttpResponse, MAX_BODY_BYTES, Part, PartKind, RequestTiming,
};

/// A page may have closed a WebSocket itself, which the recording does not tell. It gets this long to do so again,
/// unless a checkpoint comes first.
const CLOSING_GRACE_MS: u64 = 1000;

pub struct StreamPlayer {
    playback: Arc<Playback>,
    pub recorded: RequestTiming,
    pub response: HttpResponse,
    /// Each part, with the range of its bytes in the body.
    parts: Vec<(Part, Range<usize>)>,
    sent: SentMessages,
    /// The place of the next part to consider.
    next: usize,
    previous: Anchor,
    replayed: ReplayedRequest,
    /// What has passed so far. It is recorded when the player is dropped.
    passed_body: Vec<u8>,
    passed: Delivery,
}

/// The request as it was made in the replay, and the way to the replay's own archive.
pub struct ReplayedRequest {
    pub timing: RequestTiming,
    pub request: HttpRequest,
    pub episode_began: Instant,
    pub record: Box<dyn Fn(HttpExchange) + Send + Sync>,
}

pub enum StreamEvent {
    Part(PartKind, Vec<u8>),
    /// The ending is whole or cut. A stream that stayed open never gives this event.
    End(Ending),
}

impl StreamPlayer {
    pub(in crate::store::archive) fn new(
        playback: Arc<Playback>,
        recorded: RequestTiming,
        response: HttpResponse,
        replayed: ReplayedRequest,
    ) -> Self {
        let state = playback.state.lock();
        let sent = SentMessages::of(&response, &state.playhead.timeline, &state.index);
        drop(state);
        let mut end = 0;
        let with_range = |(part, bytes): (Part, &[u8])| {
            end += bytes.len();
            (part, end - bytes.len()..end)
        };
        Self {
            parts: response.parts().map(with_range).collect(),
            previous: Anchor::now(recorded.answered_ms()),
            passed: Delivery { parts: Vec::new(), ending: Ending::Open, ended_ms: 0 },
            passed_body: Vec::new(),
            next: 0,
            playback,
            recorded,
            response,
            sent,
            replayed,
        }
    }

    /// Returns the next thing that the server did, when it is due. It may be cancelled and called again.
    pub async fn next(&mut self) -> StreamEvent {
        while self.parts.get(self.next).is_some_and(|(part, _)| part.kind.is_sent()) {
            self.next += 1;
        }
        let Some((part, range)) = self.parts.get(self.next).cloned() else { return self.end().await };
        self.wait_for(part.at_ms).await;
        self.next += 1;
        self.previous = Anchor::now(part.at_ms);
        let bytes = self.playback.update(|state| {
            let passed = state.playhead.timeline.passed_at(part.at_ms);
            let steps_begun = passed.last().map_or(0, |checkpoint| checkpoint.steps_begun);
            if !state.follows_recording && state.index.sites.has_left_recording(&self.replayed.request.url, steps_begun)
            {
                state.index.usage.doubtful += 1;
            }
            state.index.renaming.to_new(&self.response.body[range]).into_owned()
        });
        self.note_passed(part.kind, &bytes);
        StreamEvent::Part(part.kind, bytes)
    }

    /// Takes a message that the page has sent on the WebSocket.
    pub fn on_sent(&mut self, kind: PartKind, bytes: &[u8]) {
        self.note_passed(kind, bytes);
        let url = &self.replayed.request.url;
        self.playback.update(|state| {
            state.activity += 1;
            let follows_recording = state.follows_recording;
            let actions_begun = follows_recording.then(|| state.playhead.actions_begun());
            let has_no_reply = match self.sent.take(kind, bytes, actions_begun, &mut state.index) {
                MessageMatch::New { place, is_exact } => {
                    state.index.usage.answered += 1;
                    state.index.usage.loose += usize::from(!is_exact);
                    let at_ms = self.parts[place].0.at_ms;
                    if at_ms >= self.previous.recorded_ms {
                        self.previous = Anchor::now(at_ms);
                    }
                    self.sent.unsent(follows_recording).any(|earlier| earlier < place)
                }
                MessageMatch::Repeat { is_idle } => !is_idle,
                MessageMatch::Missed => {
                    state.index.usage.note_miss("A message to", url);
                    true
                }
            };
            if has_no_reply && !follows_recording {
                state.index.usage.doubtful += 1;
                state.index.sites.note_unrecorded_change(url);
            }
        });
    }

    async fn end(&mut self) -> StreamEvent {
        let Some(&Delivery { ending: ending @ (Ending::Whole | Ending::Cut), ended_ms, .. }) =
            self.response.delivery.as_ref()
        else {
            return std::future::pending().await;
        };
        let grace_ms = if self.replayed.request.is_websocket() { CLOSING_GRACE_MS } else { 0 };
        let latest_ms = self.playback.state.lock().playhead.timeline.last_ms_before_checkpoint(ended_ms);
        self.wait_for(ended_ms.saturating_add(grace_ms).min(latest_ms)).await;
        self.passed.ending = ending;
        StreamEvent::End(ending)
    }

    async fn wait_for(&self, at_ms: u64) {
        let follows_recording = self.playback.state.lock().follows_recording;
        let unsent = self.sent.unsent(follows_recording).take_while(|place| *place < self.next).last();
        let unsent_ms = unsent.map(|place| self.parts[place].0.at_ms);
        let opened_ms = self.recorded.sent_ms;
        self.playback
            .wait_for(Cue { url: &self.replayed.request.url, opened_ms, at_ms, previous: self.previous, unsent_ms })
            .await;
    }

    fn elapsed_ms(&self) -> u64 {
        self.replayed.episode_began.elapsed().as_millis() as u64
    }

    fn note_passed(&mut self, kind: PartKind, bytes: &[u8]) {
        if self.passed_body.len() + bytes.len() <= MAX_BODY_BYTES {
            self.passed.parts.push(Part { at_ms: self.elapsed_ms(), length: bytes.len(), kind });
            self.passed_body.extend(bytes);
        }
    }
}

impl Drop for StreamPlayer {
    fn drop(&mut self) {
        let delivery = Delivery { ended_ms: self.elapsed_ms(), ..self.passed.clone() };
        let body = std::mem::take(&mut self.passed_body);
        let response = HttpResponse { body, delivery: Some(delivery), ..std::mem::take(&mut self.response) };
        let request = std::mem::take(&mut self.replayed.request);
        (self.replayed.record)(HttpExchange { timing: self.replayed.timing, request, response: Ok(response) });
    }
}
