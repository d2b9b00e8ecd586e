//! Keeps the values that pages drew from the browser's secure generator. Any of them may be a key or a token.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Later values are not kept. A page that draws this many makes noise or ids with them.
const MAX_VALUES: usize = 4096;
const MAX_VALUE_BYTES: usize = 256;

/// Each value is in hexadecimal. They are listed in order, under a hash of the code that drew them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Drawn(BTreeMap<String, Vec<String>>);

impl Drawn {
    pub fn add(&mut self, stream: &str, hexadecimal: &str) {
        let count: usize = self.0.values().map(Vec::len).sum();
        if count < MAX_VALUES && hexadecimal.len() <= 2 * MAX_VALUE_BYTES {
            self.0.entry(stream.to_owned()).or_default().push(hexadecimal.to_owned());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn values(&self) -> impl Iterator<Item = Vec<u8>> {
        self.0.values().flatten().filter_map(|value| hex::decode(value).ok())
    }
}
