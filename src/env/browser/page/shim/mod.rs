//! Installs the shim in each new document's own world and in each worker, and gives it their random seed and clock.
//!
//! The shim is the only script that a page can see. It watches timers, seeds random numbers and shifts the clock.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use chromiumoxide::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentParams as AddScript, RemoveScriptToEvaluateOnNewDocumentParams as RemoveScript,
    ScriptIdentifier,
};
use chromiumoxide::cdp::js_protocol::runtime::{AddBindingParams, EvaluateParams};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::bundle::join_modules;
use crate::env::browser::cdp::CdpSession;
use crate::store::archive::{ArchiveSession, Tick};

static SHIM_SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let modules = [
        include_str!("natives.js"),
        include_str!("events.js"),
        include_str!("timers.js"),
        include_str!("frames.js"),
        include_str!("random.js"),
        include_str!("clock.js"),
        include_str!("ticks.js"),
        include_str!("document.js"),
    ];
    format!("(() => {{\n{}\n}})()", join_modules(&modules))
});

static WORKER_MODULES: LazyLock<String> = LazyLock::new(|| {
    join_modules(&[
        include_str!("natives.js"),
        include_str!("random.js"),
        include_str!("clock.js"),
        include_str!("worker.js"),
    ])
});

/// `pdf_blobs.js` calls the function of this name with a blob's address, a space, and its content as a `data:` address.
pub const KEEP_PDF_BINDING: &str = "gilnunKeepPdf";
/// `natives.js` calls the function of this name.
const REPORT_BINDING: &str = "gilnunReport";

pub struct Shim {
    archive: Arc<ArchiveSession>,
    /// How often a tab has loaded each page. A page draws other numbers on each visit, and the same ones in a replay.
    visits: Mutex<BTreeMap<String, usize>>,
    /// The sessions that have the shim, by session id.
    sessions: Arc<Mutex<HashMap<String, ShimmedSession>>>,
    /// Every worker so far, by its script's address. A worker that has ended has no session any more.
    workers: Mutex<Vec<(String, Option<CdpSession>)>>,
}

struct ShimmedSession {
    session: CdpSession,
    /// The newest settings script that the browser has confirmed.
    settings_script: Option<SettingsScript>,
    scripts_sent: usize,
}

struct SettingsScript {
    /// Scripts are numbered in the order in which they were sent.
    number: usize,
    id: ScriptIdentifier,
}

impl Shim {
    pub fn new(archive: Arc<ArchiveSession>) -> Self {
        Self { archive, visits: Mutex::default(), sessions: Arc::default(), workers: Mutex::default() }
    }

    pub fn install(&self, session: &CdpSession) {
        let random = self.random_settings();
        if random.is_some() {
            session.send(AddBindingParams::new(REPORT_BINDING));
        }
        session.send(AddScript::new(SHIM_SCRIPT.as_str()));
        if let Some(random) = random {
            session.send(AddScript::new(event_script("random", &random)));
        }
        session.send(AddBindingParams::new(KEEP_PDF_BINDING));
        session.send(AddScript::new(include_str!("pdf_blobs.js")));
        let shimmed = ShimmedSession { session: session.clone(), settings_script: None, scripts_sent: 0 };
        self.sessions.lock().insert(session.id().to_owned(), shimmed);
        self.update_settings();
    }

    /// The worker must still be waiting to run.
    pub fn install_in_worker(&self, session: &CdpSession, url: &str) {
        let Some(random) = self.random_settings() else { return };
        // A blob's address is random.
        let script = if url.starts_with("http") { without_query(url) } else { "inline" };
        let mut workers = self.workers.lock();
        let name = format!("{script} {}", workers.iter().filter(|(earlier, _)| earlier == script).count());
        workers.push((script.to_owned(), Some(session.clone())));
        let arguments = json!([name, random, self.archive.clock_shift_ms()]);
        session.send(AddBindingParams::new(REPORT_BINDING));
        session
            .send(EvaluateParams::new(format!("(() => {{\n{}\nsetUpWorker(...{arguments})\n}})()", *WORKER_MODULES)));
    }

    pub fn forget_session(&self, session_id: &str) {
        self.sessions.lock().remove(session_id);
        for (_, session) in self.workers.lock().iter_mut() {
            session.take_if(|session| session.id() == session_id);
        }
    }

    /// Takes what `report` in `natives.js` has sent.
    pub fn on_report(&self, payload: &str) {
        match Vec::from_iter(payload.splitn(3, ' '))[..] {
            ["drawn", stream, value] => self.archive.secrets.lock().drawn.add(stream, value),
            ["tick", timer, date] => {
                self.archive.note_tick(Tick {
                    at_ms: 0,
                    timer: timer.to_owned(),
                    date: date.parse().unwrap_or_default(),
                });
            }
            _ => {}
        }
    }

    pub fn count_visit(&self, url: &str) {
        if url.starts_with("http") {
            *self.visits.lock().entry(without_query(url).to_owned()).or_default() += 1;
            self.update_settings();
        }
    }

    /// Gives the current clock to the workers, and the current settings to the documents that open from now on.
    ///
    /// A script cannot be changed, so a new one is added and the old one is then removed. Meanwhile the later one wins.
    pub fn update_settings(&self) {
        if self.archive.seed.is_none() {
            return;
        }
        if let Some(shift_ms) = self.archive.clock_shift_ms() {
            for worker in self.workers.lock().iter().flat_map(|(_, session)| session) {
                worker.send(EvaluateParams::new(event_script("shift", &json!(shift_ms))));
            }
        }
        let settings = json!({
            "visits": *self.visits.lock(),
            "turn": self.archive.steps_begun(),
            "shift": self.archive.clock_shift_ms(),
            "ticks": self.archive.playback.as_ref().and_then(|playback| playback.ticks()),
        });
        let script = event_script("settings", &settings);
        for (session_id, shimmed) in self.sessions.lock().iter_mut() {
            shimmed.scripts_sent += 1;
            let number = shimmed.scripts_sent;
            let adding = shimmed.session.call(AddScript::new(script.as_str()));
            let sessions = self.sessions.clone();
            let session_id = session_id.clone();
            tokio::spawn(async move {
                let Ok(added) = adding.await else { return };
                if let Some(shimmed) = sessions.lock().get_mut(&session_id) {
                    shimmed.keep_newer(SettingsScript { number, id: added.identifier });
                }
            });
        }
    }

    /// Returns `None` if the pages keep their own random numbers.
    fn random_settings(&self) -> Option<Value> {
        let playback = self.archive.playback.as_ref();
        Some(json!({
            "seed": self.archive.seed.as_ref()?,
            "drawn": playback.map_or(json!({}), |playback| json!(playback.options.drawn)),
            "seedsSecure": playback.is_some_and(|playback| playback.is_of_format_1),
        }))
    }
}

fn event_script(name: &str, detail: &Value) -> String {
    format!("dispatchEvent(new CustomEvent('gilnun:{name}', {{detail: {detail}}}))")
}

fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

impl ShimmedSession {
    /// Keeps the newer of this script and the current one, and removes the other. Replies are handled in any order.
    fn keep_newer(&mut self, added: SettingsScript) {
        let outdated = match &self.settings_script {
            Some(current) if current.number > added.number => Some(added),
            _ => self.settings_script.replace(added),
        };
        if let Some(outdated) = outdated {
            self.session.send(RemoveScript::new(outdated.id));
        }
    }
}
