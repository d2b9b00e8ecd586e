//! The failure modes F0 to F8, which `tasks/taxonomy.toml` defines. Nothing here decides which one an episode has.

use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// The code of a failure mode.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FailureCode {
    F0,
    F1,
    F2,
    F3,
    F4,
    F5,
    F6,
    F7,
    F8,
}

/// A failure mode, with its names and definitions.
#[derive(Debug, Serialize, Deserialize)]
pub struct FailureMode {
    pub code: FailureCode,
    pub english: String,
    pub korean: String,
    /// What the mode means for a question.
    pub question: String,
    /// What the mode means for a site task.
    pub site: String,
    pub korean_meaning: String,
}

/// Returns every failure mode, in the order of their codes.
pub fn modes() -> &'static [FailureMode] {
    #[derive(Deserialize)]
    struct TaxonomyFile {
        mode: Vec<FailureMode>,
    }
    static TAXONOMY: LazyLock<TaxonomyFile> = LazyLock::new(|| {
        toml::from_str(include_str!("../../tasks/taxonomy.toml")).expect("the built-in taxonomy is valid")
    });
    &TAXONOMY.mode
}

/// Returns the failure modes that a question can be written to provoke.
pub fn target_modes() -> Vec<FailureCode> {
    modes().iter().map(|mode| mode.code).filter(|code| *code != FailureCode::F0).collect()
}

impl fmt::Display for FailureCode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}
