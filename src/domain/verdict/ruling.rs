//! The words in which commands, reports and exports state how an episode was ruled on.

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Ruling {
    Pass,
    Fail,
    /// A site, a provider or the harness lost the episode.
    Lost,
    /// No check or judge has ruled on the episode.
    Unjudged,
}

impl Ruling {
    /// Returns the ruling of a verdict with this `success`.
    pub fn of(success: Option<bool>) -> Self {
        match success {
            Some(true) => Self::Pass,
            Some(false) => Self::Fail,
            None => Self::Unjudged,
        }
    }
}
