//! Keeps an episode's tabs, the sessions under them, and which tab has the focus. It sends no command.

use std::collections::HashMap;
use std::time::Instant;

use crate::env::browser::cdp::CdpSession;

#[derive(Clone)]
pub struct Tab {
    /// The tab's target id, which is also the id of its top frame.
    pub id: String,
    pub session: CdpSession,
    pub opener_id: Option<String>,
    pub url: String,
    /// The id of the tab's current document, or `None` until it has loaded one.
    pub loader_id: Option<String>,
    /// Whether the agent typed the address of the current document, or of one that went here by itself.
    pub is_typed_address: bool,
    /// When the tab opened. This is set only until its first page arrives.
    pub opening_since: Option<Instant>,
    pub crashed: bool,
}

impl Tab {
    /// Returns whether both are the same tab, with the same document in it.
    pub fn has_same_document(&self, other: &Self) -> bool {
        self.id == other.id && self.loader_id == other.loader_id
    }
}

/// A frame that runs in another process, or a worker.
struct ChildTarget {
    target_id: String,
    session: CdpSession,
    /// The id of the session that it was attached through.
    parent_id: String,
    is_frame: bool,
}

#[derive(Default)]
pub struct Tabs {
    /// The tabs, in the order in which they opened.
    pub open: Vec<Tab>,
    /// The ids of the tabs that have had the focus, with the current one last.
    focus_history: Vec<String>,
    children_by_session: HashMap<String, ChildTarget>,
}

impl Tabs {
    pub fn active(&self) -> Option<&Tab> {
        self.focus_history.last().and_then(|id| self.get(id)).or(self.open.first())
    }

    /// Returns the position of the active tab among the open ones.
    pub fn active_index(&self) -> Option<usize> {
        self.open.iter().position(|tab| self.is_active(&tab.id))
    }

    pub fn is_active(&self, id: &str) -> bool {
        self.active().is_some_and(|tab| tab.id == id)
    }

    pub fn focus(&mut self, id: &str) {
        self.focus_history.retain(|other| other != id);
        self.focus_history.push(id.to_owned());
    }

    pub fn contains(&self, id: &str) -> bool {
        self.get(id).is_some()
    }

    pub fn get(&self, id: &str) -> Option<&Tab> {
        self.open.iter().find(|tab| tab.id == id)
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Tab> {
        self.open.iter_mut().find(|tab| tab.id == id)
    }

    pub fn add_child(&mut self, parent: &CdpSession, session: CdpSession, target_id: String, is_frame: bool) {
        let child = ChildTarget { target_id, session, parent_id: parent.id().to_owned(), is_frame };
        self.children_by_session.insert(child.session.id().to_owned(), child);
    }

    /// Returns the tab that a session belongs to.
    pub fn owner(&self, session_id: &str) -> Option<&Tab> {
        match self.children_by_session.get(session_id) {
            Some(child) => self.owner(&child.parent_id),
            None => self.open.iter().find(|tab| tab.session.id() == session_id),
        }
    }

    /// Returns the frame's own session, if it runs in another process than its parent.
    pub fn frame_session(&self, frame_id: &str) -> Option<CdpSession> {
        self.children_by_session.values().find(|child| child.target_id == frame_id).map(|child| child.session.clone())
    }

    /// Returns the sessions of those frames of a tab that run in other processes.
    pub fn cross_site_frames(&self, tab: &Tab) -> Vec<CdpSession> {
        let is_inside = |child: &&ChildTarget| {
            child.is_frame && self.owner(&child.parent_id).is_some_and(|owner| owner.id == tab.id)
        };
        self.children_by_session.values().filter(is_inside).map(|child| child.session.clone()).collect()
    }

    /// Forgets a session and all the sessions under it, since those get no event of their own.
    ///
    /// Returns the tab, if the session was a tab's.
    pub fn remove(&mut self, session: &CdpSession) -> Option<Tab> {
        session.abandon();
        self.children_by_session.remove(session.id());
        let children = self.children_by_session.values().filter(|child| child.parent_id == session.id());
        let child_sessions: Vec<_> = children.map(|child| child.session.clone()).collect();
        for child_session in &child_sessions {
            self.remove(child_session);
        }

        let index = self.open.iter().position(|tab| tab.session.id() == session.id())?;
        let had_focus = self.is_active(&self.open[index].id);
        let tab = self.open.remove(index);
        self.focus_history.retain(|id| *id != tab.id);
        if had_focus
            && let Some(opener_id) = &tab.opener_id
            && self.contains(opener_id)
        {
            self.focus(opener_id);
        }
        Some(tab)
    }
}
