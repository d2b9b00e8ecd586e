//! Finds the secrets in a run: passwords, keys, tokens and local folders. It does not mask them.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use super::damage::Remedy;
use super::layout::SECRETS;
use super::{Episode, EpisodeId, Outcome, Run, Step};
use crate::domain::action::Action;
use crate::domain::observation::{Element, Observation};
use crate::domain::task::Task;
use crate::domain::verdict::Verdict;
use crate::store::archive;
use crate::text::pattern;
use crate::text::secret::{Secrets, is_password_name};

pub struct EpisodeSecrets {
    pub found: Secrets,
    /// If this is false, a damaged file may have held more. Nothing of the episode can then be masked reliably.
    pub is_complete: bool,
}

impl Run {
    /// Returns the folder that holds the run, and the model's folder if the model's name is a local path.
    pub fn local_folders(&self) -> Secrets {
        let mut folders = Secrets::default();
        folders.add_parent_of(&self.folder);
        folders.add_model_name(&self.manifest.settings.agent.model);
        folders
    }

    /// Returns the secrets of the episode's final attempt.
    pub fn secrets(&self, episode_id: &EpisodeId) -> Result<EpisodeSecrets> {
        let listed = self.skip_damaged(self.listed_secrets(episode_id))?;
        let mut is_complete = listed.is_some();
        let listed = listed.flatten();
        let is_listed = listed.is_some();
        let mut found = listed.unwrap_or_default();

        let may_have_more = !self.manifest.masked && self.manifest.settings.opens_browser();
        if may_have_more && let Some(episode) = self.episode(episode_id)? {
            if !is_listed {
                is_complete &= self.find_secrets_in_trace(&episode, &mut found).with_context(|| {
                    format!("cannot find the secrets of {}", self.episode_folder(episode_id).display())
                })?;
            }
            add_task_passwords(&mut found, &episode.task);
        }
        Ok(EpisodeSecrets { found, is_complete })
    }

    /// Returns `None` if the episode never had a list.
    pub(super) fn listed_secrets(&self, episode_id: &EpisodeId) -> Result<Option<Secrets>> {
        let path = self.episode_folder(episode_id).join(SECRETS);
        let had_list = || self.episode_outline(episode_id).is_some_and(|outline| outline.inventory.secrets);
        if !path.exists() && !had_list() {
            return Ok(None);
        }
        self.unmasked().read_record(episode_id, &path, Remedy::Retry).map(Some)
    }

    /// Searches an episode that has no list of secrets, such as an imported one or one that gilnun 0.1 wrote. Returns
    /// whether all of its trace could be read.
    fn find_secrets_in_trace(&self, episode: &Episode, secrets: &mut Secrets) -> Result<bool> {
        let episode_id = episode.id();
        if let Some(start_url) = &episode.task.brief.start_url {
            secrets.add_start_address(start_url);
        }
        let steps = self.skip_damaged(self.steps(&episode_id))?;
        let has_whole_steps = steps.is_some();
        let steps = steps.unwrap_or_default();
        let observations: Vec<_> = steps.iter().map(|step| &step.observation).chain(&episode.last).collect();
        for observation in &observations {
            secrets.add_address(&observation.url);
        }
        for (index, step) in steps.iter().enumerate() {
            add_typed_passwords(secrets, step, observations.get(index + 1).copied());
        }
        let archive = self.archive(&episode_id);
        let is_searched = archive.path.is_file() && archive::collect_secrets(&archive, secrets)?;
        let has_whole_archive = is_searched || self.has_whole_archive(episode)?;
        Ok(has_whole_steps && has_whole_archive)
    }
}

/// Adds what a step typed into password fields. Some are recognised only in the next observation, by their dots.
fn add_typed_passwords(secrets: &mut Secrets, step: &Step, next_observation: Option<&Observation>) {
    for record in &step.actions {
        let Action::Type { text, .. } = &record.action else { continue };
        let Some(field) = &record.result.hit else { continue };
        let is_password_afterwards = next_observation.is_some_and(|next| {
            next.controls
                .iter()
                .any(|control| control.element.has_same_role_and_label(field) && is_password_field(&control.element))
        });
        if is_password_field(field) || is_password_afterwards {
            secrets.add_password(text.trim_end_matches('\n'));
        }
    }
}

/// Adds the passwords in a site task's instruction and in its reference solution.
fn add_task_passwords(secrets: &mut Secrets, task: &Task) {
    if task.brief.start_url.is_some() {
        secrets.add_instruction(&task.brief.instruction);
    }
    for step in &task.rubric.solution {
        let is_password = step.get("on").is_some_and(|field| is_password_label(field.to_string().trim_matches('"')));
        if is_password && let Some(text) = step.get("text").and_then(|text| text.as_str()) {
            secrets.add_password(text);
        }
    }
}

fn is_password_field(Element { label, value, .. }: &Element) -> bool {
    value.as_ref().is_some_and(|value| value.starts_with('•')) || is_password_label(label)
}

fn is_password_label(label: &str) -> bool {
    static KOREAN_LABEL: LazyLock<Regex> = LazyLock::new(|| pattern("비밀 ?번호|패스워드|암호"));
    KOREAN_LABEL.is_match(label) || is_password_name(label)
}

/// Adds the local folders that an episode and its verdicts mention.
pub fn add_local_folders(folders: &mut Secrets, episode: &Episode, verdicts: &[Verdict]) {
    if let Some(name) = &episode.served_model {
        folders.add_model_name(name);
    }
    for verdict in verdicts {
        if let Some(name) = &verdict.served_model {
            folders.add_model_name(name);
        }
        folders.add_model_name(&verdict.judge.name);
    }
    if let Outcome::Error { message, .. } = &episode.outcome {
        folders.add_error_message(message);
    }
    let incomplete = verdicts.iter().filter(|verdict| !verdict.is_complete());
    for reason in incomplete.flat_map(|verdict| &verdict.reasons) {
        folders.add_error_message(reason);
    }
}
