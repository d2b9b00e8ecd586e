//! A run's secrets, and a view of the run in which they are masked. Whatever leaves the run is read through that view.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use regex::Regex;

use super::masking::{EpisodeMask, masked};
use super::{Episode, EpisodeId, Manifest, Outcome, Run, SECRETS, Step, read_json};
use crate::domain::action::Action;
use crate::domain::observation::Element;
use crate::domain::task::Task;
use crate::domain::verdict::Verdict;
use crate::text::pattern;
use crate::text::secret::{Mask, Secrets};

/// The masks for all of a run's episodes.
pub struct Masks {
    pub(super) folders: Mask,
    /// Also for passwords and keys, which may turn up in any episode.
    lasting: Mask,
    sessions: HashMap<EpisodeId, Secrets>,
    /// As [`Secrets::counts`] gives them.
    counts: [usize; 2],
}

pub(super) struct View {
    run: Run,
    pub masks: Masks,
    /// Episodes are read one after another, so only the latest one's is kept.
    latest: Mutex<Option<(EpisodeId, Arc<EpisodeMask>)>>,
}

impl Masks {
    pub fn of(run: &Run, folders: &Secrets) -> Result<Self> {
        let (mut lasting, mut all) = (Secrets::default(), Secrets::default());
        let mut sessions = HashMap::new();
        for episode_id in &run.manifest.planned {
            let secrets = run.secrets(episode_id)?;
            all.extend(&secrets);
            lasting.extend_lasting(&secrets);
            sessions.insert(episode_id.clone(), secrets.of_session());
        }
        let folders = Mask::of(folders)?;
        Ok(Self { lasting: folders.with(&lasting)?, folders, sessions, counts: all.counts() })
    }

    pub fn of_episode(&self, episode_id: &EpisodeId) -> Result<Mask> {
        self.lasting.with(self.sessions.get(episode_id).unwrap_or(&Secrets::default()))
    }
}

impl View {
    pub fn of_episode(&self, episode_id: &EpisodeId) -> Result<Arc<EpisodeMask>> {
        let mut latest = self.latest.lock();
        if let Some((_, mask)) = latest.as_ref().filter(|(own, _)| own == episode_id) {
            return Ok(mask.clone());
        }
        let mask = Arc::new(EpisodeMask::new(&self.run, episode_id, self.masks.of_episode(episode_id)?)?);
        *latest = Some((episode_id.clone(), mask.clone()));
        Ok(mask)
    }
}

impl std::fmt::Debug for View {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("masked")
    }
}

impl Run {
    /// The same run, whose episodes, steps, verdicts, labels and pictures are read with secrets and local paths masked.
    pub fn masked(&self) -> Result<Self> {
        let mut folders = self.own_folders();
        for episode in self.episodes(&[])? {
            add_folders(&mut folders, &episode, &self.verdicts(&episode.id())?);
        }
        let masks = Masks::of(self, &folders)?;
        let settings = masked(&self.manifest.settings, &masks.folders)?;
        let mut manifest = Manifest { settings, ..self.manifest.clone() };
        if manifest.settings.agent.model != self.manifest.settings.agent.model {
            manifest.draws =
                manifest.planned.iter().map(|episode_id| (episode_id.name(), self.draw(episode_id))).collect();
        }
        let view = View { run: self.clone(), masks, latest: Mutex::default() };
        Ok(Self { manifest, view: Some(Arc::new(view)), ..self.clone() })
    }

    /// The mask through which this slot is read. It is empty unless the run is [`Self::masked`].
    pub fn mask(&self, episode_id: &EpisodeId) -> Result<Mask> {
        self.view.as_ref().map_or(Ok(Mask::default()), |view| view.masks.of_episode(episode_id))
    }

    /// A sentence on what this view masks, if that is anything.
    pub fn masking_note(&self) -> Option<String> {
        let [passwords, tokens] =
            self.view.as_ref().map(|view| view.masks.counts).filter(|counts| *counts != [0; 2])?;
        Some(format!(
            "Passwords masked: {passwords}. Keys and tokens masked: {tokens}. Each has a made-up one in its place."
        ))
    }

    /// The folder that it lies in, and that of its model.
    pub fn own_folders(&self) -> Secrets {
        let mut folders = Secrets::default();
        folders.add_parent_of(&self.folder);
        folders.add_model_name(&self.manifest.settings.agent.model);
        folders
    }

    /// Those of the slot's final episode.
    pub fn secrets(&self, episode_id: &EpisodeId) -> Result<Secrets> {
        let folder = self.episode_folder(episode_id);
        let listed = folder.join(SECRETS).exists().then(|| read_json::<Secrets>(&folder.join(SECRETS))).transpose()?;
        let is_plain = !self.manifest.masked && self.manifest.settings.opens_browser();
        let Some(episode) = is_plain.then(|| self.episode(episode_id)).transpose()?.flatten() else {
            return Ok(listed.unwrap_or_default());
        };
        let found = listed.map_or_else(|| self.secrets_in_trace(&episode), Ok);
        let mut secrets = found.with_context(|| format!("cannot find the secrets of {}", folder.display()))?;
        add_told_passwords(&mut secrets, &episode.task);
        Ok(secrets)
    }

    /// For an imported episode, or one of gilnun 0.1, which kept no list.
    fn secrets_in_trace(&self, episode: &Episode) -> Result<Secrets> {
        let (mut secrets, episode_id) = (Secrets::default(), &episode.id());
        if let Some(start) = &episode.task.brief.start_url {
            secrets.add_start_address(start);
        }
        let steps = self.steps(episode_id)?;
        let screens = Vec::from_iter(steps.iter().map(|step| &step.observation).chain(&episode.last));
        screens.iter().for_each(|seen| secrets.add_address(&seen.url));
        for (Step { actions, .. }, after) in steps.iter().zip(1..) {
            for deed in actions {
                let (Action::Type { text, .. }, Some(hit)) = (&deed.action, &deed.result.hit) else { continue };
                let mut later =
                    screens.get(after).into_iter().flat_map(|seen| &seen.controls).map(|control| &control.element);
                if is_password_field(hit) || later.any(|field| field.is_like(hit) && is_password_field(field)) {
                    secrets.add_password(text.trim_end_matches('\n'));
                }
            }
        }
        if self.archive_path(episode_id).exists() {
            crate::store::archive::collect_secrets(&self.archive_path(episode_id), &mut secrets)?;
        }
        Ok(secrets)
    }
}

/// Those in a site task's instruction and solution.
fn add_told_passwords(secrets: &mut Secrets, task: &Task) {
    if task.brief.start_url.is_some() {
        secrets.add_instruction(&task.brief.instruction);
    }
    for step in &task.rubric.solution {
        let is_for_password = step.get("on").is_some_and(|field| names_a_password(field.to_string().trim_matches('"')));
        if let Some(text) = step.get("text").and_then(|text| text.as_str()).filter(|_| is_for_password) {
            secrets.add_password(text);
        }
    }
}

fn is_password_field(Element { label, value, .. }: &Element) -> bool {
    value.as_ref().is_some_and(|value| value.starts_with('•')) || names_a_password(label)
}

fn names_a_password(label: &str) -> bool {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern("비밀 ?번호|패스워드|암호"));
    LABEL.is_match(label) || crate::text::secret::is_password_name(label)
}

/// The local folders that an episode and its verdicts name.
pub fn add_folders(folders: &mut Secrets, episode: &Episode, verdicts: &[Verdict]) {
    let judges = verdicts.iter().flat_map(|verdict| verdict.served_model.iter().chain([&verdict.judge.name]));
    episode.served_model.iter().chain(judges).for_each(|name| folders.add_model_name(name));
    if let Outcome::Error { message, .. } = &episode.outcome {
        folders.add_error_message(message);
    }
    let unruled = verdicts.iter().filter(|verdict| !verdict.is_complete());
    unruled.flat_map(|verdict| &verdict.reasons).for_each(|reason| folders.add_error_message(reason));
}
