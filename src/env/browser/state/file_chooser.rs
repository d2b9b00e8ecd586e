//! Remembers the file chooser that a page has opened. The browser shows none, and only reports it.

use chromiumoxide::cdp::browser_protocol::dom::{BackendNodeId, ResolveNodeParams};

use crate::domain::action::Action;
use crate::domain::observation::Notice;
use crate::env::browser::cdp::CdpSession;

#[derive(Default)]
pub struct FileChooser {
    pub task_has_files: bool,
    pub open: Option<OpenChooser>,
    /// The current action will answer the chooser that it opens, so the agent need not be told of it.
    pub is_expected: bool,
}

#[derive(Clone)]
pub struct OpenChooser {
    pub session: CdpSession,
    /// The file input that opened it.
    pub input: BackendNodeId,
    pub takes_several: bool,
}

impl FileChooser {
    /// An action that touches the page closes the chooser, as a person would have to.
    pub fn begin_action(&mut self, action: &Action) {
        self.is_expected = false;
        if !matches!(action, Action::Wait { .. } | Action::Read { .. } | Action::Upload { target: None, .. }) {
            self.open = None;
        }
    }

    /// Returns the notice for the agent, if it needs one. `input` is absent if no file input opened the chooser.
    pub fn on_opened(&mut self, session: &CdpSession, input: Option<i64>, takes_several: bool) -> Option<Notice> {
        let input = input.filter(|_| self.task_has_files).map(BackendNodeId::new);
        self.open = input.map(|input| OpenChooser { session: session.clone(), input, takes_several });
        if input.is_some() {
            // A script may click an input that it never adds to the page. This keeps it from being collected.
            session.send(ResolveNodeParams { backend_node_id: input, ..Default::default() });
        }
        (!self.is_expected).then_some(Notice::FilePicker { can_upload: input.is_some(), multiple: takes_several })
    }
}
