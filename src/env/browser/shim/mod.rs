//! Puts the shim into each new document's own world, and tells it the seed and the time that the document is to have.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use chromiumoxide::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentParams as AddScript, RemoveScriptToEvaluateOnNewDocumentParams as RemoveScript,
    ScriptIdentifier,
};
use parking_lot::Mutex;
use serde_json::json;

use super::cdp::Session;
use super::frame::in_one_scope;
use crate::store::archive::ArchiveSession;

static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let modules = [include_str!("timers.js"), include_str!("chance.js"), include_str!("clock.js")];
    format!("(() => {{\n{}\n}})()", in_one_scope(&modules))
});

#[derive(Default)]
pub struct Shim {
    /// How often a tab has loaded each page, so that it draws other numbers each time, and the same ones in a replay.
    visits: Mutex<BTreeMap<String, usize>>,
    /// By id: each session that has the shim, and its latest script of settings.
    sessions: Arc<Mutex<HashMap<String, Installed>>>,
}

struct Installed {
    session: Session,
    settings: Option<(usize, ScriptIdentifier)>,
    sent: usize,
}

impl Shim {
    pub fn install(&self, session: &Session, archive_session: &ArchiveSession) {
        session.tell(AddScript::new(SCRIPT.as_str()));
        self.sessions
            .lock()
            .insert(session.id().to_owned(), Installed { session: session.clone(), settings: None, sent: 0 });
        self.renew(archive_session);
    }

    pub fn forget(&self, session: &str) {
        self.sessions.lock().remove(session);
    }

    pub fn visited(&self, url: &str, archive_session: &ArchiveSession) {
        if let Some(page) = url.split(['?', '#']).next().filter(|page| page.starts_with("http")) {
            *self.visits.lock().entry(page.to_owned()).or_default() += 1;
            self.renew(archive_session);
        }
    }

    /// A script cannot be changed, so a new one is added and the old one then removed. Meanwhile the later one wins.
    pub fn renew(&self, archive_session: &ArchiveSession) {
        let Some(seed) = &archive_session.seed else { return };
        let detail = json!({"seed": seed, "visits": *self.visits.lock(), "turn": archive_session.turn(), "shift": archive_session.clock_shift_ms()});
        let script = format!("dispatchEvent(new CustomEvent('gilnun:settings', {{detail: {detail}}}))");
        for (id, installed) in self.sessions.lock().iter_mut() {
            installed.sent += 1;
            let (added, number) = (installed.session.call(AddScript::new(script.as_str())), installed.sent);
            let (sessions, id) = (self.sessions.clone(), id.clone());
            tokio::spawn(async move {
                let mut new = (number, added.await.ok()?.identifier);
                let mut sessions = sessions.lock();
                let Installed { session, settings, .. } = sessions.get_mut(&id)?;
                let kept = settings.get_or_insert(new.clone());
                if kept.0 < new.0 {
                    std::mem::swap(kept, &mut new);
                }
                (kept.0 != new.0).then(|| session.tell(RemoveScript::new(new.1)))
            });
        }
    }
}
