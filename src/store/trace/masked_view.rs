//! Gives a view of a run in which its secrets are masked. Whatever leaves the run is read through this view, and the
//! files on disk are never changed.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::masking::{EpisodeMask, masked};
use super::secrets::{EpisodeSecrets, add_local_folders};
use super::{EpisodeId, Manifest, Run};
use crate::text::secret::{SecretMask, Secrets};

impl Run {
    /// Returns the same run, whose records, labels and pictures are read with secrets and local paths masked.
    ///
    /// An episode whose secrets are not all known cannot be masked, so it is read as unfinished.
    pub fn masked(&self) -> Result<Self> {
        self.masked_without(HashSet::new())
    }

    /// Like [`Self::masked`], but these episodes are also read as unfinished.
    pub fn masked_without(&self, mut left_out: HashSet<EpisodeId>) -> Result<Self> {
        let mut folders = self.local_folders();
        for episode in self.episodes(&[])? {
            add_local_folders(&mut folders, &episode, &self.verdicts(&episode.id())?);
        }
        let masks = RunMasks::of(self, &folders)?;
        let settings = masked(&self.manifest.settings, &masks.folders)?;
        let mut manifest = Manifest { settings, ..self.manifest.clone() };
        // The review order depends on the model's name, so it must be stored if masking changes that name.
        if manifest.settings.agent.model != self.manifest.settings.agent.model {
            manifest.draws = manifest
                .planned
                .iter()
                .map(|episode_id| (episode_id.name(), self.review_order_key(episode_id)))
                .collect();
        }
        left_out.extend(masks.unmaskable.iter().cloned());
        let view = MaskedView { unmasked: self.clone(), masks, left_out, cached: Mutex::default() };
        Ok(Self { manifest, masked_view: Some(Arc::new(view)), ..self.clone() })
    }

    pub fn unmasked(&self) -> &Self {
        self.masked_view.as_ref().map_or(self, |view| &view.unmasked)
    }

    /// Counts the episodes that are read as unfinished because they are damaged.
    pub fn left_out_count(&self) -> usize {
        self.masked_view.as_ref().map_or(0, |view| view.left_out.len())
    }

    /// Returns the mask through which the episode is read. It is empty unless the run came from [`Self::masked`].
    pub fn mask(&self, episode_id: &EpisodeId) -> Result<SecretMask> {
        match &self.masked_view {
            Some(view) => view.masks.of_episode(episode_id),
            None => Ok(SecretMask::default()),
        }
    }

    /// Returns a note for the user on how many secrets are masked, if any are.
    pub fn masking_note(&self) -> Option<String> {
        let RunMasks { password_count, token_count, .. } = self.masked_view.as_ref()?.masks;
        if password_count == 0 && token_count == 0 {
            return None;
        }
        Some(format!(
            "Passwords masked: {password_count}. Keys and tokens masked: {token_count}. \
            Each has a made-up one in its place."
        ))
    }
}

/// The masks for all of a run's episodes.
pub struct RunMasks {
    /// It masks only local folders.
    pub(super) folders: SecretMask,
    /// It masks local folders, and also passwords and keys, which may appear in any episode.
    run_wide: SecretMask,
    /// The secrets that are valid only within one episode's session.
    session_secrets: HashMap<EpisodeId, Secrets>,
    /// The episodes whose secrets are not all known, because a file is damaged.
    pub unmaskable: HashSet<EpisodeId>,
    password_count: usize,
    token_count: usize,
}

impl RunMasks {
    pub fn of(run: &Run, folders: &Secrets) -> Result<Self> {
        let mut all_secrets = Secrets::default();
        let mut lasting_secrets = Secrets::default();
        let mut session_secrets = HashMap::new();
        let mut unmaskable = HashSet::new();
        for episode_id in &run.manifest.planned {
            let EpisodeSecrets { found: secrets, is_complete } = run.secrets(episode_id)?;
            if !is_complete {
                unmaskable.insert(episode_id.clone());
            }
            all_secrets.extend(&secrets);
            lasting_secrets.extend_lasting(&secrets);
            session_secrets.insert(episode_id.clone(), secrets.session_only());
        }
        let folders = SecretMask::of(folders)?;
        let run_wide = folders.with(&lasting_secrets)?;
        let [password_count, token_count] = all_secrets.counts();
        Ok(Self { folders, run_wide, session_secrets, unmaskable, password_count, token_count })
    }

    pub fn of_episode(&self, episode_id: &EpisodeId) -> Result<SecretMask> {
        self.run_wide.with(self.session_secrets.get(episode_id).unwrap_or(&Secrets::default()))
    }
}

/// What a masked [`Run`] needs in order to mask each record that it reads.
pub(super) struct MaskedView {
    unmasked: Run,
    pub masks: RunMasks,
    pub left_out: HashSet<EpisodeId>,
    /// Episodes are read one after another, so only the latest episode's mask is kept.
    cached: Mutex<Option<(EpisodeId, Arc<EpisodeMask>)>>,
}

impl MaskedView {
    pub fn episode_mask(&self, episode_id: &EpisodeId) -> Result<Arc<EpisodeMask>> {
        let mut cached = self.cached.lock();
        if let Some((cached_id, mask)) = &*cached
            && cached_id == episode_id
        {
            return Ok(mask.clone());
        }
        let mask = Arc::new(EpisodeMask::new(&self.unmasked, episode_id, self.masks.of_episode(episode_id)?)?);
        *cached = Some((episode_id.clone(), mask.clone()));
        Ok(mask)
    }
}

/// The view holds secrets, so none of its fields is shown.
impl fmt::Debug for MaskedView {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("masked")
    }
}
