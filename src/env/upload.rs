//! Decides which files an `upload` may give. It is the only way from the task's files to the browser.

use super::browser::BrowserError;
use super::{Env, StepError};
use crate::domain::action::Action;
use crate::domain::observation::ActionResult;
use crate::text::truncate;

impl Env {
    /// The agent's words are only compared with the files' names, and never become a path.
    pub(super) async fn upload(&mut self, action: &Action, names: &[String]) -> Result<ActionResult, StepError> {
        for file in self.config.task.files.iter().filter(|file| names.contains(&file.name())) {
            let content = file.read().map_err(StepError::Fatal)?;
            self.config.recorder.save_upload(file, &content).map_err(|error| StepError::Fatal(error.into()))?;
            if let Some(browser) = &self.context {
                browser.stage_upload(&file.name(), &content).map_err(BrowserError::from)?;
            }
        }
        let known = &self.brief.file_names;
        let problem = match names.iter().find(|name| !known.contains(name)) {
            _ if known.is_empty() => return Ok(ActionResult::failed("This task has no file to upload.")),
            Some(unknown) => format!("There is no file {:?}.", truncate(unknown, 100)),
            None if names.is_empty() => "No file was named.".to_owned(),
            None => return self.browse(action).await,
        };
        Ok(ActionResult::failed(format!("{problem} The task's files are {known:?}.")))
    }
}
