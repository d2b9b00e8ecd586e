//! Carries out `upload`. The browser is only ever given copies from this episode's own folder.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, io};

use chromiumoxide::cdp::browser_protocol::dom::{DescribeNodeParams, SetFileInputFilesParams};
use serde_json::Value;

use super::BrowserContext;
use crate::domain::action::Target;
use crate::domain::observation::{ActionResult, Notice};
use crate::env::browser::input::{ActionError, Click, Locator, Mouse, feedback};

/// A page may ask its server, or wait for an animation, before it opens the chooser.
const CHOOSER_TIMEOUT: Duration = Duration::from_secs(3);

impl BrowserContext {
    /// Says whether the task has files, which decides what the agent is told of a file chooser.
    pub fn with_uploads(self, task_has_files: bool) -> Self {
        self.window.state.lock().file_chooser.task_has_files = task_has_files;
        self
    }

    /// Makes the copy that an `upload` of this name gives.
    pub fn stage_upload(&self, name: &str, content: &[u8]) -> io::Result<()> {
        // The browser refuses to send a file that has been written again since it was chosen.
        if !self.uploads_folder().join(name).is_file() {
            fs::create_dir_all(self.uploads_folder())?;
            fs::write(self.uploads_folder().join(name), content)?;
        }
        Ok(())
    }

    /// Each name must have been staged.
    pub(super) async fn upload(
        &mut self,
        target: Option<Target>,
        names: Vec<String>,
        result: &mut ActionResult,
    ) -> Result<(), ActionError> {
        if let Some(target) = target {
            self.window.state.lock().file_chooser.is_expected = true;
            let opened = self.open_chooser(target, result).await;
            self.window.state.lock().file_chooser.is_expected = false;
            opened?;
        }
        let chooser = self.window.state.lock().file_chooser.open.clone();
        let chooser = chooser.ok_or_else(|| feedback("No file chooser is open. Click the control that opens one."))?;
        let input = DescribeNodeParams { backend_node_id: Some(chooser.input), ..Default::default() };
        if takes_folder(&chooser.session.call_as(input).await?) {
            return Err(feedback(
                "This chooser takes a folder, and only files can be uploaded. Nothing was given to it.",
            ));
        }
        if names.len() > 1 && !chooser.takes_several {
            return Err(feedback("This file chooser takes only one file. It is still open."));
        }
        let paths = names.iter().map(|name| self.uploads_folder().join(name).display().to_string()).collect();
        self.window.state.lock().file_chooser.open = None;
        let params =
            SetFileInputFilesParams { backend_node_id: Some(chooser.input), ..SetFileInputFilesParams::new(paths) };
        chooser.session.call(params).await?;
        self.window.state.add_notice(Notice::Uploaded { names });
        Ok(())
    }

    async fn open_chooser(&mut self, target: Target, result: &mut ActionResult) -> Result<(), ActionError> {
        let window = &self.window;
        let mouse = Mouse { window, locator: Locator { window, scan: &self.scan }, payment_guard: &self.payment_guard };
        mouse.click(target, Click::PLAIN, &mut self.dropdown, result).await?;
        let deadline = Instant::now() + CHOOSER_TIMEOUT;
        if window.state.wait_until(deadline, |state| state.file_chooser.open.is_some()).await {
            return Ok(());
        }
        Err(feedback("That was clicked, but it opened no file chooser."))
    }

    fn uploads_folder(&self) -> PathBuf {
        self.downloads.path().join("uploads")
    }
}

/// The browser accepts files for such an input, and then gives the page none.
fn takes_folder(description: &Value) -> bool {
    let names_and_values = description["node"]["attributes"].as_array();
    names_and_values.into_iter().flatten().step_by(2).any(|name| name == "webkitdirectory")
}
