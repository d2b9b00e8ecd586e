//! Chooses the requests that show whether a model's server works. It sends nothing.

use crate::domain::chat::{ChatReply, ChatRequest, Message, Role};
use crate::net::remote::{RemoteError, RemoteErrorKind};

/// This prompt costs almost nothing.
const PLAIN_PROMPT: &str = "Reply with the word OK.";

#[derive(Default)]
pub struct Probes {
    last_answered: Option<ChatRequest>,
    /// The latest request was given up, and not because of its length.
    has_lost_request: bool,
}

impl Probes {
    /// Notes how a real request has ended, after all its tries.
    pub fn note(&mut self, request: &ChatRequest, result: &Result<ChatReply, RemoteError>) {
        self.has_lost_request =
            result.as_ref().is_err_and(|error| error.is_transient() || error.kind == RemoteErrorKind::Rejected);
        if result.is_ok() {
            self.last_answered = Some(request.clone());
        }
    }

    /// Returns whether a rejection may be an outage, because a server that worked has rejected the previous request too.
    pub fn doubts_rejections(&self) -> bool {
        self.has_lost_request && self.last_answered.is_some()
    }

    /// Returns a probe, and perhaps another to send if that one fails.
    pub fn after_failure_of(&self, failed: &ChatRequest) -> (ChatRequest, Option<ChatRequest>) {
        // A server may answer a short text while it fails on every picture, or on every large request.
        if self.has_lost_request
            && let Some(answered) = &self.last_answered
        {
            return (answered.clone(), None);
        }
        // Some servers of GUI models do the opposite, and fail on any request without a picture.
        let plain = ChatRequest { messages: vec![Message::text(Role::User, PLAIN_PROMPT)], ..ChatRequest::default() };
        (plain, Some(self.last_answered.as_ref().unwrap_or(failed).clone()))
    }
}
