//! What one submission asks of the workers, and where its things lie in the store.
//!
//! ```text
//! orders/NUMBER              the order
//! ID/parcels/ITEM/PARCEL/    what a worker wrote for one item: a run folder with one slot
//! ID/done/ITEM               the name of the parcel that stands
//! ```

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Store;
use crate::datasets::Suite;
use crate::run::job::Job;
use crate::store::trace::{Manifest, Run};

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub id: String,
    /// The command line and settings, from which each worker sets itself up.
    pub command: Value,
    pub suite: Suite,
    /// What each model's set-up must come to.
    pub manifests: Vec<Manifest>,
    /// US dollars, before this order.
    pub spent: f64,
    pub items: Vec<Item>,
}

/// One episode to play, by its places in the order's lists.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Item {
    pub run: usize,
    pub task: usize,
    pub repeat: u32,
    /// The run has a lost episode in its place.
    pub is_retry: bool,
}

impl Order {
    /// Oldest first. Only the last can be under way.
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
        let is_first = store.claim(&format!("orders/{number}"), serde_json::to_vec(self)?).await?;
        ensure!(is_first, "another gilnun has just submitted this run; the same command attaches to it");
        Ok(())
    }

    /// The item's run, and its job.
    pub fn job(&self, item: usize) -> Result<(usize, Job)> {
        let found = self.items.get(item).filter(|item| item.run < self.manifests.len()).and_then(|item| {
            Some((item.run, Job { task: self.suite.tasks.get(item.task)?.clone().into(), repeat: item.repeat }))
        });
        found.with_context(|| format!("the order has no item {item}; give --store another place"))
    }

    /// How these set-ups differ from those that were ordered.
    pub fn differences<'a>(&self, others: impl ExactSizeIterator<Item = &'a Manifest>) -> Vec<String> {
        let mut all = Vec::from_iter((others.len() != self.manifests.len()).then(|| "the models differ".to_owned()));
        for (ordered, other) in self.manifests.iter().zip(others) {
            all.extend(ordered.differences(other));
        }
        all
    }

    /// Whether these runs have a place for each of its episodes.
    pub fn fits(&self, runs: &[Run]) -> bool {
        let places = Vec::from_iter(runs.iter().map(|run| HashSet::<_>::from_iter(&run.manifest.planned)));
        let has_place = |(run, job): (usize, Job)| places.get(run).is_some_and(|own| own.contains(&job.episode_id()));
        (0..self.items.len()).all(|item| self.job(item).is_ok_and(has_place))
    }

    pub fn parcels(&self) -> String {
        format!("{}/parcels", self.id)
    }

    pub fn done(&self) -> String {
        format!("{}/done", self.id)
    }

    /// The name of the item's parcel that stands, once there is one.
    pub async fn standing(&self, store: &Store, item: usize) -> Result<Option<String>> {
        let name = store.get(&format!("{}/{item}", self.done())).await?;
        Ok(name.map(|name| String::from_utf8_lossy(&name).into_owned()))
    }
}
