//! An order is what one submission asks of the workers. It has these keys in the store:
//!
//! ```text
//! orders/NUMBER              the order
//! files/SHA256               a file that a task uploads
//! ID/parcels/ITEM/UPLOAD/    what a worker wrote for one item: a run folder with one episode
//! ID/leases/ITEM             present while a worker is playing the item
//! ID/done/ITEM               the name of the upload that is final
//! ID/wait                    the workers' latest notice of a wait
//! ```

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::store::Store;
use crate::datasets::Suite;
use crate::run::job::Job;
use crate::run::spec::RunSpec;
use crate::store::trace::{EPISODE_FILE, Episode, Manifest, Run};

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub id: String,
    /// Each worker wires this. An order of gilnun 0.1.0 has none, and its episodes can only be collected.
    #[serde(default)]
    pub spec: Option<RunSpec>,
    pub suite: Suite,
    /// The manifest that each agent's run must have on every worker.
    pub manifests: Vec<Manifest>,
    /// The US dollars that were spent before this order.
    pub spent: f64,
    pub items: Vec<OrderItem>,
}

/// One episode to play.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct OrderItem {
    /// An index into the order's manifests.
    pub run: usize,
    /// An index into the suite's tasks.
    pub task: usize,
    pub repeat: u32,
    /// It replaces an episode that was lost.
    pub is_retry: bool,
}

impl Order {
    /// All the orders, oldest first. Only the last one can be running.
    pub async fn all_in(store: &Store) -> Result<Vec<Self>> {
        let mut orders = Vec::new();
        for number in 0..store.list("orders").await?.len() {
            orders.push(Self::read(store, number).await?);
        }
        Ok(orders)
    }

    pub async fn read(store: &Store, number: usize) -> Result<Self> {
        let missing = || format!("{} has lost its order; give --store another place", store.location);
        let bytes = store.get(&format!("orders/{number}")).await?.with_context(missing)?;
        serde_json::from_slice(&bytes).with_context(|| format!("an order in {} is damaged", store.location))
    }

    pub async fn place(&self, store: &Store, number: usize) -> Result<()> {
        let is_first = store.claim(&format!("orders/{number}"), serde_json::to_vec(self)?.into()).await?;
        ensure!(is_first, "another gilnun has just submitted this run; the same command attaches to it");
        Ok(())
    }

    /// The index of the item's run, and the item's job.
    pub fn job(&self, index: usize) -> Result<(usize, Job)> {
        let missing = || format!("the order has no item {index}; give --store another place");
        let item = self.items.get(index).filter(|item| item.run < self.manifests.len()).with_context(missing)?;
        let task = self.suite.tasks.get(item.task).with_context(missing)?;
        Ok((item.run, Job { task: task.clone().into(), repeat: item.repeat }))
    }

    /// How these manifests differ from the order's.
    pub fn differences<'a>(&self, others: impl ExactSizeIterator<Item = &'a Manifest>) -> Vec<String> {
        let mut differences = Vec::new();
        if others.len() != self.manifests.len() {
            differences.push("the models differ".to_owned());
        }
        for (ordered, other) in self.manifests.iter().zip(others) {
            differences.extend(ordered.differences(other));
        }
        differences
    }

    /// Whether these runs have planned each of the order's episodes.
    pub fn fits(&self, runs: &[Run]) -> bool {
        let planned: Vec<HashSet<_>> = runs.iter().map(|run| run.manifest.planned.iter().collect()).collect();
        let is_planned = |(run, job): (usize, Job)| planned.get(run).is_some_and(|ids| ids.contains(&job.episode_id()));
        (0..self.items.len()).all(|item| self.job(item).is_ok_and(is_planned))
    }

    pub fn all_uploads_prefix(&self) -> String {
        format!("{}/parcels", self.id)
    }

    pub fn uploads_prefix(&self, item: usize) -> String {
        format!("{}/{item}", self.all_uploads_prefix())
    }

    pub fn lease_key(&self, item: usize) -> String {
        format!("{}/leases/{item}", self.id)
    }

    pub fn wait_key(&self) -> String {
        format!("{}/wait", self.id)
    }

    fn done_prefix(&self) -> String {
        format!("{}/done", self.id)
    }

    pub fn done_key(&self, item: usize) -> String {
        format!("{}/{item}", self.done_prefix())
    }

    /// The items that have a final upload.
    pub async fn done_items(&self, store: &Store) -> Result<Vec<usize>> {
        Ok(store.list(&self.done_prefix()).await?.iter().filter_map(|item| item.parse().ok()).collect())
    }

    /// Makes an upload final if its worker died after it had sent the whole episode.
    pub async fn claim_finished_upload(&self, store: &Store, item: usize) -> Result<()> {
        let (_, job) = self.job(item)?;
        let last_file = format!("/episodes/{}/{EPISODE_FILE}", job.episode_id().name());
        let files = store.list(&self.uploads_prefix(item)).await?;
        if let Some(name) = files.iter().find_map(|file| file.strip_suffix(&last_file)) {
            store.claim(&self.done_key(item), name.to_owned().into()).await?;
        }
        Ok(())
    }

    /// The key of the item's final upload and its episode, once there is one.
    pub async fn final_episode(&self, store: &Store, item: usize) -> Result<Option<(String, Episode)>> {
        let Some(name) = self.final_upload(store, item).await? else { return Ok(None) };
        let upload = format!("{}/{name}", self.uploads_prefix(item));
        let (_, job) = self.job(item)?;
        let key = format!("{upload}/episodes/{}/{EPISODE_FILE}", job.episode_id().name());
        let episode = serde_json::from_slice(&store.get(&key).await?.unwrap_or_default());
        Ok(Some((upload, episode.with_context(|| format!("{key} in {} is damaged", store.location))?)))
    }

    /// The name of the item's final upload, once there is one.
    pub async fn final_upload(&self, store: &Store, item: usize) -> Result<Option<String>> {
        Ok(store.get(&self.done_key(item)).await?.map(|name| String::from_utf8(name.into())).transpose()?)
    }
}
