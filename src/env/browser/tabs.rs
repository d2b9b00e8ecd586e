//! An episode's tabs, the sessions under them, and which tab has the focus. Bookkeeping only.

use std::collections::HashMap;
use std::time::Instant;

use super::cdp::Session;

#[derive(Clone)]
pub struct Tab {
    /// Also the id of its top frame.
    pub id: String,
    pub session: Session,
    pub opener: Option<String>,
    pub url: String,
    /// Names its current document. Absent until it has loaded one.
    pub loader: Option<String>,
    /// The agent typed the address of its current document.
    pub typed: bool,
    /// When it opened, while its first page has still to arrive.
    pub opening: Option<Instant>,
    pub crashed: bool,
}

/// A frame that runs in another process, or a worker.
struct Part {
    target: String,
    session: Session,
    parent: String,
    is_frame: bool,
}

#[derive(Default)]
pub struct Tabs {
    /// In the order in which they opened.
    pub open: Vec<Tab>,
    /// Tabs that have had the focus, the current one last.
    focused: Vec<String>,
    /// By session.
    parts: HashMap<String, Part>,
}

impl Tabs {
    pub fn active(&self) -> Option<&Tab> {
        self.focused.last().and_then(|id| self.open.iter().find(|tab| tab.id == *id)).or(self.open.first())
    }

    pub fn is_active(&self, id: &str) -> bool {
        self.active().is_some_and(|tab| tab.id == id)
    }

    pub fn focus(&mut self, id: &str) {
        self.focused.retain(|other| other != id);
        self.focused.push(id.to_owned());
    }

    pub fn with_id(&mut self, id: &str) -> Option<&mut Tab> {
        self.open.iter_mut().find(|tab| tab.id == id)
    }

    pub fn add_part(&mut self, parent: &Session, session: Session, target: String, is_frame: bool) {
        self.parts.insert(session.id().to_owned(), Part { target, session, parent: parent.id().to_owned(), is_frame });
    }

    /// The tab that a session belongs to.
    pub fn owner(&self, session: &str) -> Option<&Tab> {
        match self.parts.get(session) {
            Some(part) => self.owner(&part.parent),
            None => self.open.iter().find(|tab| tab.session.id() == session),
        }
    }

    /// The frame's own session, if it runs in another process than its parent.
    pub fn isolated(&self, frame: &str) -> Option<Session> {
        self.parts.values().find(|part| part.target == frame).map(|part| part.session.clone())
    }

    /// The sessions of a tab's isolated frames.
    pub fn frames_of(&self, tab: &Tab) -> Vec<Session> {
        let is_inside =
            |part: &&Part| part.is_frame && self.owner(&part.parent).is_some_and(|owner| owner.id == tab.id);
        self.parts.values().filter(is_inside).map(|part| part.session.clone()).collect()
    }

    /// Forgets a session and all under it, since those get no event of their own. Gives the tab, if it was one.
    pub fn remove(&mut self, session: &Session) -> Option<Tab> {
        session.abandon();
        self.parts.remove(session.id());
        let children: Vec<_> =
            self.parts.values().filter(|part| part.parent == session.id()).map(|part| part.session.clone()).collect();
        children.iter().for_each(|child| _ = self.remove(child));

        let index = self.open.iter().position(|tab| tab.session.id() == session.id())?;
        let had_focus = self.is_active(&self.open[index].id);
        let tab = self.open.remove(index);
        self.focused.retain(|id| *id != tab.id);
        if let Some(opener) =
            tab.opener.as_deref().filter(|opener| had_focus && self.open.iter().any(|tab| tab.id == *opener))
        {
            self.focus(opener);
        }
        Some(tab)
    }
}
