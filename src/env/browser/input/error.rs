//! Says why an action was not carried out.

use crate::env::browser::cdp::CdpError;
use crate::env::browser::payment::InputCheckError;

pub type Result<T = (), E = ActionError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ActionError {
    /// The action cannot be done. The text tells the agent why.
    #[error("{0}")]
    Feedback(String),
    /// The payment guard held the action back. A notice tells the agent why.
    #[error("held back")]
    HeldBack,
    /// An input event was sent, and the page froze before it had dealt with it.
    #[error("the page did not answer an input")]
    Unanswered,
    #[error(transparent)]
    Browser(#[from] CdpError),
}

impl From<InputCheckError> for ActionError {
    fn from(error: InputCheckError) -> Self {
        match error {
            InputCheckError::HeldBack => Self::HeldBack,
            InputCheckError::Browser(error) => Self::Browser(error),
        }
    }
}

/// Returns the error that gives the agent this text.
pub fn feedback(text: impl Into<String>) -> ActionError {
    ActionError::Feedback(text.into())
}

/// Reads the reply to an input event. Input that closes its own window gets no reply, but it has still been delivered.
pub fn check_delivered<T>(reply: Result<T, CdpError>) -> Result {
    match reply {
        Ok(_) | Err(CdpError::Gone) => Ok(()),
        Err(CdpError::Timeout(_)) => Err(ActionError::Unanswered),
        Err(error) => Err(error.into()),
    }
}
