//! Says how to reach a model's server, and what the user can do when it refuses a call. It sends nothing.

use url::Url;

use super::Api;
use super::failure::{CallFailure, FailureCause};
use crate::net::remote::RemoteErrorKind;

/// How to reach a model's server, and what the user calls those settings.
pub struct ApiAccess {
    pub api: Api,
    pub base: Url,
    pub key: Option<String>,
    pub headers: Vec<(&'static str, String)>,
    /// What error messages call the server.
    pub title: &'static str,
    /// The environment variable that holds the key.
    pub key_variable: String,
    /// The flag or variable that sets the address.
    pub url_flag: &'static str,
}

impl ApiAccess {
    /// Returns whether to try a failed call again, and the words that follow the server's own in the message.
    ///
    /// Once the model `has_answered`, its name and address are known to be right. An error that denies them, or that
    /// comes from a gateway, is then an outage.
    pub(super) fn diagnose(
        &self,
        failure: &CallFailure,
        has_effort: bool,
        has_answered: bool,
    ) -> (RemoteErrorKind, String) {
        use RemoteErrorKind::*;
        let Self { api, key_variable, url_flag, .. } = self;
        let url_hint = if *api == Api::Compat { ", which usually ends in /v1" } else { "" };
        let (kind, remedy): (_, &str) = match failure.cause {
            FailureCause::NotFound if has_answered => (Transient(None), ""),
            FailureCause::BadKey | FailureCause::Rejected if has_answered && failure.is_from_gateway => {
                (Transient(None), "")
            }
            FailureCause::BadKey => (Denied, &format!(". Check {key_variable}")),
            FailureCause::QuotaSpent => (Denied, ". The quota is spent"),
            FailureCause::NotFound => (Denied, &format!(". Check the model's name, and {url_flag}{url_hint}")),
            FailureCause::AsksForReasoning => (
                if has_answered { Rejected } else { Fatal },
                ". It will not write out its reasoning, so have your --prompts ask for notes or an explanation",
            ),
            FailureCause::TooLong => {
                (TooLong, ". Give the server a longer context, or lower --max-tokens or --screenshots")
            }
            FailureCause::MalformedOutput => (MalformedOutput, ""),
            FailureCause::Transient(pause) if failure.status < 300 => {
                (Transient(pause), ". That reply has no completion")
            }
            FailureCause::Transient(pause) | FailureCause::RateLimited(pause) => (Transient(pause), ""),
            // The effort is never dropped, because a run at another effort would be another experiment.
            _ if has_effort && !has_answered && failure.blames(&["effort", "think", "reasoning"]) => {
                (Denied, ". Give another --effort, or none")
            }
            FailureCause::ContentRefused | FailureCause::Rejected => (Rejected, ""),
        };
        (kind, remedy.to_owned())
    }
}
