//! Carries the files that tasks upload from the submitter to the workers, through the store.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::order::Order;
use super::store::Store;
use crate::domain::task::TaskFile;

/// Puts the files of the order's episodes into the store. Call it before the order is placed.
pub async fn send(order: &Order, store: &Store) -> Result<()> {
    let mut sent = HashSet::new();
    for file in order.items.iter().flat_map(|item| &order.suite.tasks[item.task].files) {
        if sent.insert(&file.sha256) {
            store.put(&key(file), file.read()?.into()).await?;
        }
    }
    Ok(())
}

/// Copies those files into the folder, and makes the order's tasks use the copies.
pub async fn fetch(order: &mut Order, store: &Store, folder: &Path) -> Result<()> {
    let played: HashSet<_> = order.items.iter().map(|item| item.task).collect();
    let tasks = order.suite.tasks.iter_mut().enumerate().filter(|(index, _)| played.contains(index));
    for file in tasks.flat_map(|(_, task)| &mut task.files) {
        file.source = folder.join(file.stored_name());
        if !file.source.exists() {
            store.download(&key(file), &file.source).await??;
            file.read()?;
        }
    }
    Ok(())
}

fn key(file: &TaskFile) -> String {
    format!("files/{}", file.stored_name())
}
