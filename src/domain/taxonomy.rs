//! The failure modes F0 to F8, from `tasks/taxonomy.toml`.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Code {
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

#[derive(Debug, Serialize, Deserialize)]
pub struct Mode {
    pub code: Code,
    pub english: String,
    pub korean: String,
    /// What it means for a question.
    pub question: String,
    /// What it means for a site task.
    pub site: String,
    pub korean_meaning: String,
}

/// In the order of their codes.
pub fn modes() -> &'static [Mode] {
    #[derive(Deserialize)]
    struct File {
        mode: Vec<Mode>,
    }
    static FILE: LazyLock<File> = LazyLock::new(|| {
        toml::from_str(include_str!("../../tasks/taxonomy.toml")).expect("the built-in taxonomy is valid")
    });
    &FILE.mode
}

/// Those that a question can be written to bring about.
pub fn aims() -> Vec<Code> {
    modes().iter().map(|mode| mode.code).filter(|code| *code != Code::F0).collect()
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}
