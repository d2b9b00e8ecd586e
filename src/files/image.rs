//! A picture in memory, with the facts that a trace keeps about it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A picture that a trace stores beside its steps: a JPEG, unless it was imported or is an item's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Image {
    /// Its path in the episode's folder.
    pub name: String,
    pub width: u32,
    pub height: u32,
    pub sha256: String,
    #[serde(skip)]
    pub data: Arc<[u8]>,
}

impl Image {
    pub fn new(name: String, (width, height): (u32, u32), data: Vec<u8>) -> Self {
        Self { name, width, height, sha256: crate::text::digest(&data), data: data.into() }
    }

    /// Of one that is sent to a model.
    pub fn media_type(&self) -> &'static str {
        if self.data.starts_with(b"\x89PNG") { "image/png" } else { "image/jpeg" }
    }
}
