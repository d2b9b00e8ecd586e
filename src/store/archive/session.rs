//! One episode's tie to archives: the one that it writes, the one that it is served from, and the chance and time that its
//! pages get.

use std::io;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::{ArchiveUsage, Found, Gap, HttpExchange, HttpRequest, HttpResponse, ReplayIndex, When, Writer};
use crate::text::secret::Secrets;

/// A request that took longer was a long poll, and would come back at once for ever.
const LONG_POLL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct ArchiveSession {
    /// Of its pages' random numbers. Without one, they are left alone.
    pub seed: Option<String>,
    /// It repeats an episode on the live web, where what was in sight may have moved anywhere on its page.
    pub is_retracing: bool,
    /// Those that have passed so far, whether or not it records.
    pub secrets: Mutex<Secrets>,
    /// Each answer takes as long as it did.
    is_paced: bool,
    shelf: Option<Mutex<ReplayIndex>>,
    scribe: Mutex<Option<Scribe>>,
    position: Mutex<Position>,
}

/// Compresses and writes away from the browser's events.
type Scribe = (mpsc::Sender<HttpExchange>, JoinHandle<io::Result<()>>);

#[derive(Default)]
struct Position {
    order: u64,
    turn: usize,
    /// The agent follows the recorded actions.
    is_following: bool,
    /// From the real time to the pages'.
    shift_ms: Option<i64>,
}

impl ArchiveSession {
    /// Pages get the network, and `path` what passed.
    pub fn new(path: Option<&Path>, seed: Option<String>) -> io::Result<Self> {
        let start = |mut writer: Writer| {
            let (sender, receiver) = mpsc::channel();
            let write =
                move || receiver.iter().try_for_each(|exchange| writer.add(&exchange)).and_then(|()| writer.finish());
            (sender, tokio::task::spawn_blocking(write))
        };
        let seed = seed.or(path.map(|_| uuid::Uuid::new_v4().simple().to_string()));
        Ok(Self { seed, scribe: Mutex::new(path.map(Writer::create).transpose()?.map(start)), ..Self::default() })
    }

    /// Pages get these answers in place of the network, and their clock starts at `time`.
    pub fn served_from(self, shelf: ReplayIndex, time: Timestamp, is_paced: bool) -> Self {
        let archive_session = Self { shelf: Some(Mutex::new(shelf)), is_paced, ..self };
        archive_session.position.lock().is_following = true;
        archive_session.set_clock(time);
        archive_session
    }

    pub fn retracing(self) -> Self {
        Self { is_retracing: true, ..self }
    }

    pub fn is_offline(&self) -> bool {
        self.shelf.is_some()
    }

    pub fn records_network(&self) -> bool {
        !self.is_offline() && self.scribe.lock().is_some()
    }

    pub fn begin_turn(&self, turn: usize) {
        self.position.lock().turn = turn;
    }

    pub fn turn(&self) -> usize {
        self.position.lock().turn
    }

    /// From now on the agent goes its own way.
    pub fn let_go(&self) {
        self.position.lock().is_following = false;
    }

    /// It never goes back. On the live web it is the real one.
    pub fn set_clock(&self, time: Timestamp) {
        let (shift, mut position) = (time.as_millisecond() - Timestamp::now().as_millisecond(), self.position.lock());
        position.shift_ms = position.shift_ms.max(self.is_offline().then_some(shift));
    }

    pub fn clock_shift_ms(&self) -> Option<i64> {
        self.position.lock().shift_ms
    }

    /// For a request that is made now.
    pub fn stamp(&self) -> When {
        let mut position = self.position.lock();
        position.order += 1;
        When { date: Timestamp::now(), order: position.order, turn: position.turn, waited: Duration::ZERO }
    }

    pub fn keep(&self, exchange: HttpExchange) {
        exchange.collect_secrets(&mut self.secrets.lock());
        if let Some((sender, _)) = &*self.scribe.lock() {
            // A scribe that has stopped says why in `finish`.
            _ = sender.send(exchange);
        }
    }

    /// No hook sees a WebSocket, so it is neither recorded nor answered.
    pub fn note_socket(&self, url: &str) {
        let request = HttpRequest { method: "GET".to_owned(), url: url.to_owned(), ..HttpRequest::default() };
        self.shelf.iter().for_each(|shelf| shelf.lock().note_miss(&request));
        self.keep(HttpExchange { when: self.stamp(), request, answer: Err(Gap::Stream) });
    }

    /// The recorded answer, when it is due, with the time at which it was first given.
    pub async fn answer(&self, request: HttpRequest) -> Result<(HttpResponse, Timestamp), Gap> {
        let when = self.stamp();
        let turn = self.position.lock().is_following.then_some(when.turn);
        let found = self.shelf.as_ref().and_then(|shelf| shelf.lock().take(&request, turn));
        let (first, is_repeat, answer) = match found {
            Some(Found { exchange, is_repeat }) => (exchange.when, is_repeat, exchange.answer),
            None => (when, false, Err(Gap::Missed)),
        };
        // The browser asks for icons when it pleases, and no page shows them.
        let is_miss =
            matches!(answer, Err(Gap::Missed | Gap::Large | Gap::Stream)) && !request.url.ends_with("/favicon.ico");
        self.shelf.iter().filter(|_| is_miss).for_each(|shelf| shelf.lock().note_miss(&request));
        self.keep(HttpExchange {
            when: When { date: first.date, waited: first.waited, ..when },
            request,
            answer: answer.clone(),
        });
        // A page that asks again as soon as it is answered must not spin.
        if answer.is_ok() && (self.is_paced || is_repeat || first.waited > LONG_POLL) {
            tokio::time::sleep(first.waited).await;
        }
        Ok((answer?, first.date))
    }

    pub fn served(&self) -> Option<ArchiveUsage> {
        Some(self.shelf.as_ref()?.lock().served.clone())
    }

    /// Returns when all that was kept is on disk.
    pub async fn finish(&self) -> io::Result<()> {
        let Some((sender, writing)) = self.scribe.lock().take() else { return Ok(()) };
        drop(sender);
        writing.await?
    }
}
