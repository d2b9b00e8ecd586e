//! Installs the shim in each new document's own world, and gives it the document's random seed and clock.
//!
//! The shim is the only script that a page can see. It watches timers, seeds random numbers and shifts the clock.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use chromiumoxide::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentParams as AddScript, RemoveScriptToEvaluateOnNewDocumentParams as RemoveScript,
    ScriptIdentifier,
};
use chromiumoxide::cdp::js_protocol::runtime::AddBindingParams;
use parking_lot::Mutex;
use serde_json::json;

use super::bundle::join_modules;
use crate::env::browser::cdp::CdpSession;
use crate::store::archive::ArchiveSession;

static SHIM_SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let modules = [
        include_str!("natives.js"),
        include_str!("timers.js"),
        include_str!("frames.js"),
        include_str!("random.js"),
        include_str!("clock.js"),
    ];
    format!("(() => {{\n{}\n}})()", join_modules(&modules))
});

/// `pdf_blobs.js` calls the function of this name, which arrives as `Event::PdfMade`.
const KEEP_PDF_BINDING: &str = "gilnunKeepPdf";

pub struct Shim {
    archive: Arc<ArchiveSession>,
    /// How often a tab has loaded each page. A page draws other numbers on each visit, and the same ones in a replay.
    visits: Mutex<BTreeMap<String, usize>>,
    /// The sessions that have the shim, by session id.
    sessions: Arc<Mutex<HashMap<String, ShimmedSession>>>,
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
        Self { archive, visits: Mutex::default(), sessions: Arc::default() }
    }

    pub fn install(&self, session: &CdpSession) {
        session.send(AddScript::new(SHIM_SCRIPT.as_str()));
        session.send(AddBindingParams::new(KEEP_PDF_BINDING));
        session.send(AddScript::new(include_str!("pdf_blobs.js")));
        let shimmed = ShimmedSession { session: session.clone(), settings_script: None, scripts_sent: 0 };
        self.sessions.lock().insert(session.id().to_owned(), shimmed);
        self.update_settings();
    }

    pub fn forget_session(&self, session_id: &str) {
        self.sessions.lock().remove(session_id);
    }

    pub fn count_visit(&self, url: &str) {
        if let Some(page) = url.split(['?', '#']).next().filter(|page| page.starts_with("http")) {
            *self.visits.lock().entry(page.to_owned()).or_default() += 1;
            self.update_settings();
        }
    }

    /// Gives the current seed and clock to the documents that open from now on.
    ///
    /// A script cannot be changed, so a new one is added and the old one is then removed. Meanwhile the later one wins.
    pub fn update_settings(&self) {
        let Some(seed) = &self.archive.seed else { return };
        let settings = json!({
            "seed": seed,
            "visits": *self.visits.lock(),
            "turn": self.archive.steps_begun(),
            "shift": self.archive.clock_shift_ms(),
        });
        let script = format!("dispatchEvent(new CustomEvent('gilnun:settings', {{detail: {settings}}}))");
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
