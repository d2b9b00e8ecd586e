//! Finds the secrets in a run: passwords, keys, tokens and local folders. It does not mask them.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use super::layout::{self, SECRETS};
use super::{Episode, EpisodeId, Outcome, Run, Step};
use crate::domain::action::Action;
use crate::domain::observation::{Element, Observation};
use crate::domain::task::Task;
use crate::domain::verdict::Verdict;
use crate::store::archive;
use crate::text::pattern;
use crate::text::secret::{Secrets, is_password_name};

impl Run {
    /// Returns the folder that holds the run, and the model's folder if the model's name is a local path.
    pub fn local_folders(&self) -> Secrets {
        let mut folders = Secrets::default();
        folders.add_parent_of(&self.folder);
        folders.add_model_name(&self.manifest.settings.agent.model);
        folders
    }

    /// Returns the secrets of the episode's final attempt.
    pub fn secrets(&self, episode_id: &EpisodeId) -> Result<Secrets> {
        let folder = self.episode_folder(episode_id);
        let list_path = folder.join(SECRETS);
        let listed: Option<Secrets> = if list_path.exists() { Some(layout::read_json(&list_path)?) } else { None };

        let may_have_more = !self.manifest.masked && self.manifest.settings.opens_browser();
        let episode = if may_have_more { self.episode(episode_id)? } else { None };
        let Some(episode) = episode else { return Ok(listed.unwrap_or_default()) };

        let mut secrets = match listed {
            Some(listed) => listed,
            None => self
                .find_secrets_in_trace(&episode)
                .with_context(|| format!("cannot find the secrets of {}", folder.display()))?,
        };
        add_task_passwords(&mut secrets, &episode.task);
        Ok(secrets)
    }

    /// Searches an episode that has no list of secrets: an imported one, or one that gilnun 0.1 wrote.
    fn find_secrets_in_trace(&self, episode: &Episode) -> Result<Secrets> {
        let episode_id = episode.id();
        let mut secrets = Secrets::default();
        if let Some(start_url) = &episode.task.brief.start_url {
            secrets.add_start_address(start_url);
        }
        let steps = self.steps(&episode_id)?;
        let observations: Vec<_> = steps.iter().map(|step| &step.observation).chain(&episode.last).collect();
        for observation in &observations {
            secrets.add_address(&observation.url);
        }
        for (index, step) in steps.iter().enumerate() {
            add_typed_passwords(&mut secrets, step, observations.get(index + 1).copied());
        }
        let archive_path = self.archive_path(&episode_id);
        if archive_path.exists() {
            archive::collect_secrets(&archive_path, &mut secrets)?;
        }
        Ok(secrets)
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
