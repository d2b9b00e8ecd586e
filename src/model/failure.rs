//! Works out why a call failed. It does not know which provider answered, because gateways pass on each other's errors.
//!
//! The cause comes from the status and the error's code. Words count only where a provider has no code, and never if
//! the request has them too, because a server may quote the request.

use std::time::Duration;

use serde_json::Value;

use crate::net::remote::{ServerReply, asked_pause};

const QUOTA_CODES: [&str; 8] = [
    "insufficient_quota",
    "billing_error",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "contract_spend_limit_reached",
];
/// Anthropic has no code for an empty account, or for a limit that the user has set.
const QUOTA_PHRASES: [&str; 2] = ["credit balance", "specified api usage limits"];
/// The last code is CLOVA Studio's, for too many tokens and for too many images.
const TOO_LONG_CODES: [&str; 4] =
    ["context_length_exceeded", "exceed_context_size_error", "model_context_window_exceeded", "40003"];
/// vLLM, SGLang, Anthropic, Gemini and Ollama have no code for a request that is too long, only these phrases.
const TOO_LONG_PHRASES: [&str; 11] = [
    "maximum context length",
    "maximum model length",
    "image(s) may be provided",
    "longer than the model's context length",
    "image count",
    "prompt is too long",
    "too much media",
    "too many images",
    "exceeds the maximum number of tokens",
    "exceeds the context length",
    "can contain only one image",
];
/// The provider could not parse what its own model wrote.
const GARBLED_FINISH_REASONS: [&str; 4] =
    ["MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "schema_enforcement_failed"];
/// These codes are about one request, even when they come with a 403.
const REFUSAL_CODES: [&str; 7] = [
    "invalid_prompt",
    "content_filter",
    "content_policy_violation",
    "refusal",
    "misalignment_policy_violation",
    "bio_policy",
    "image_content_policy_violation",
];

/// A call that the server answered with an error.
pub struct CallFailure {
    pub cause: FailureCause,
    pub status: u64,
    /// The server's own explanation.
    pub message: String,
    /// The body is not JSON, so it probably comes from a gateway or a firewall in front of the server.
    pub is_from_gateway: bool,
    /// The parameter that the server blames. It is empty if the server has no field for that.
    param: String,
}

#[derive(Debug, PartialEq)]
pub enum FailureCause {
    BadKey,
    QuotaSpent,
    /// The model's name or the server's address is wrong.
    NotFound,
    /// The request does not fit the model's context.
    TooLong,
    /// The value is the pause that the server asks for, here and in the next variant.
    RateLimited(Option<Duration>),
    /// Another try may succeed.
    Transient(Option<Duration>),
    /// The provider could not parse what its own model wrote.
    MalformedOutput,
    /// The content is against the provider's rules.
    ContentRefused,
    /// The prompt asks the model to write out its reasoning, which Anthropic refuses for every task alike.
    AsksForReasoning,
    /// The server does not accept the request, for any other reason.
    Rejected,
}

impl CallFailure {
    /// `sent` is the request's body, and `body` is the response's. It is null if it is not JSON.
    pub fn of(sent: &Value, received: &ServerReply, body: &Value) -> Self {
        let response = ErrorResponse::new(sent, received, body);
        let param = response.error["param"].as_str().unwrap_or_default().to_owned();
        let cause = response.cause_from_body().unwrap_or_else(|| response.cause_from_status());
        Self { cause, status: response.status(), message: response.message, is_from_gateway: body.is_null(), param }
    }

    /// With a schema, some servers put the whole reply in the field for reasoning. They work correctly without one.
    pub fn reply_in_reasoning() -> Self {
        let message = "with a schema, it gave the whole reply as reasoning".to_owned();
        Self { cause: FailureCause::Rejected, status: 200, message, is_from_gateway: false, param: "schema".to_owned() }
    }

    /// Returns whether the server rejected the request because of a parameter with one of these names.
    pub fn blames(&self, names: &[&str]) -> bool {
        let blamed = if self.param.is_empty() { &self.message } else { &self.param };
        let blamed = blamed.to_lowercase();
        // OpenRouter answers 404 when none of a model's hosts accepts a parameter.
        let is_rejection = matches!(self.cause, FailureCause::Rejected | FailureCause::NotFound);
        is_rejection && names.iter().any(|name| blamed.contains(name))
    }
}

/// A failed response, with the parts that each provider puts in a different place.
struct ErrorResponse<'a> {
    sent: &'a Value,
    received: &'a ServerReply,
    body: &'a Value,
    /// The part of the body that describes the error, or else the whole body.
    error: &'a Value,
    finish_reason: Option<&'a str>,
    message: String,
    /// The message explains an error. If not, it is a web page or a broken reply, which may have any words.
    is_explanation: bool,
}

impl<'a> ErrorResponse<'a> {
    fn new(sent: &'a Value, received: &'a ServerReply, body: &'a Value) -> Self {
        let choice = &body["choices"][0];
        let error = [&body["error"], &choice["error"], &body[0]["error"], &body["status"]]
            .into_iter()
            .find(|error| error.is_object())
            .or(body.get("error").filter(|error| error.is_string()))
            .unwrap_or(body);
        let finish_reasons = [
            &body["stop_reason"],
            &body["candidates"][0]["finishReason"],
            &choice["native_finish_reason"],
            &choice["finish_reason"],
        ];
        let finish_reason = finish_reasons.into_iter().find_map(Value::as_str);
        let stated = error["message"].as_str().or(error.as_str()).or(finish_reason);
        let is_page = received.text.trim_start().starts_with('<');
        let is_explanation = stated.is_some() || !(is_page || received.status.is_success());
        let message = stated.unwrap_or(&received.text);
        // OpenRouter wraps the real error in its own.
        let message = match error["metadata"]["raw"].as_str() {
            Some(inner) => format!("{message}: {inner}"),
            None => message.to_owned(),
        };
        Self { sent, received, body, error, finish_reason, message, is_explanation }
    }

    /// Returns the HTTP status. A gateway may put the real one inside a 200.
    fn status(&self) -> u64 {
        match self.error["code"].as_u64() {
            Some(inner) if self.received.status.is_success() => inner,
            _ => self.received.status.as_u16().into(),
        }
    }

    /// Returns the cause if the body names it. That is more exact than the status.
    fn cause_from_body(&self) -> Option<FailureCause> {
        if self.body["stop_details"]["category"] == "reasoning_extraction" {
            Some(FailureCause::AsksForReasoning)
        } else if self.has_code(&QUOTA_CODES) || self.exceeds_daily_quota() || self.has_phrase(&QUOTA_PHRASES) {
            Some(FailureCause::QuotaSpent)
        } else if self.has_code(&TOO_LONG_CODES) || self.has_phrase(&TOO_LONG_PHRASES) {
            Some(FailureCause::TooLong)
        } else if self.has_code(&REFUSAL_CODES) || self.error["metadata"]["flagged_input"].is_string() {
            Some(FailureCause::ContentRefused)
        } else if self.finish_reason.is_some_and(|reason| GARBLED_FINISH_REASONS.contains(&reason)) {
            Some(FailureCause::MalformedOutput)
        } else if self.has_code(&["API_KEY_INVALID"]) {
            Some(FailureCause::BadKey)
        } else if self.has_code(&["rate_limit_exceeded"]) {
            Some(FailureCause::RateLimited(self.pause()))
        } else if self.has_code(&["invalid_image"]) {
            Some(FailureCause::Rejected)
        } else {
            None
        }
    }

    fn cause_from_status(&self) -> FailureCause {
        let headers = &self.received.headers;
        match self.status() {
            401 | 403 => FailureCause::BadKey,
            402 if headers.contains_key("retry-after") => FailureCause::RateLimited(self.pause()),
            402 => FailureCause::QuotaSpent,
            300..=399 | 404 | 405 => FailureCause::NotFound,
            413 => FailureCause::TooLong,
            429 => FailureCause::RateLimited(self.pause()),
            _ if headers.get("x-should-retry").is_some_and(|should| should == "false") => FailureCause::Rejected,
            200..300 | 408 | 409 | 500 | 502.. => FailureCause::Transient(self.pause()),
            _ => FailureCause::Rejected,
        }
    }

    /// Returns the pause that the body or the headers ask for.
    fn pause(&self) -> Option<Duration> {
        let seconds = self.details().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok());
        match seconds {
            Some(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            None => asked_pause(&self.received.headers),
        }
    }

    fn has_code(&self, wanted: &[&str]) -> bool {
        let codes = [
            &self.error["code"],
            &self.error["type"],
            &self.error["details"]["error_code"],
            &self.error["metadata"]["error_type"],
            &self.body["stop_reason"],
            &self.body["choices"][0]["finish_reason"],
        ];
        let reasons = self.details().map(|detail| &detail["reason"]);
        // A code may be a string or a number.
        codes.into_iter().chain(reasons).any(|code| wanted.contains(&code.to_string().trim_matches('"')))
    }

    fn has_phrase(&self, phrases: &[&str]) -> bool {
        let message = self.message.to_lowercase();
        let may_be_quoted = |phrase| self.sent.to_string().to_lowercase().contains(phrase);
        self.is_explanation && phrases.iter().any(|phrase| message.contains(phrase) && !may_be_quoted(phrase))
    }

    fn exceeds_daily_quota(&self) -> bool {
        let mut violations = self.details().filter_map(|detail| detail["violations"].as_array()).flatten();
        violations.any(|violation| violation["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")))
    }

    /// Returns the list of details that Google gives with an error.
    fn details(&self) -> impl Iterator<Item = &Value> {
        self.error["details"].as_array().into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cause(status: u16, body: Value) -> FailureCause {
        cause_after(&Value::Null, status, &body.to_string())
    }

    fn cause_after(sent: &Value, status: u16, text: &str) -> FailureCause {
        let received =
            ServerReply { status: status.try_into().unwrap(), headers: Default::default(), text: text.to_owned() };
        CallFailure::of(sent, &received, &serde_json::from_str(text).unwrap_or_default()).cause
    }

    #[test]
    fn words_that_a_server_only_quotes_decide_nothing() {
        for phrase in QUOTA_PHRASES.into_iter().chain(TOO_LONG_PHRASES) {
            let sent = json!({"messages": [{"content": format!("See: {}", phrase.to_uppercase())}]});
            let error = json!({"message": format!("1 validation error, input: 'See: {phrase}'")}).to_string();
            assert_ne!(cause_after(&Value::Null, 400, &error), FailureCause::Rejected);
            assert_eq!(cause_after(&sent, 400, &error), FailureCause::Rejected);
            let broken_reply = format!(r#"{{"choices": [{{"message": {{"content": "{phrase}"#);
            assert_eq!(cause_after(&Value::Null, 200, &broken_reply), FailureCause::Transient(None));
            assert_eq!(cause_after(&Value::Null, 502, &format!("<html>{phrase}")), FailureCause::Transient(None));
        }
    }

    #[test]
    fn a_429_is_retried_unless_its_details_say_that_the_quota_is_spent() {
        let gemini =
            |id: &str| json!({"error": {"details": [{"violations": [{"quotaId": id}]}, {"retryDelay": "45.5s"}]}});
        let pause = Some(Duration::from_millis(45_500));
        assert_eq!(cause(429, gemini("GenerateRequestsPerMinutePerProject")), FailureCause::RateLimited(pause));
        assert_eq!(cause(429, gemini("GenerateRequestsPerDayPerProject")), FailureCause::QuotaSpent);
        let anthropic = |code| json!({"error": {"type": "rate_limit_error", "details": {"error_code": code}}});
        assert_eq!(cause(429, anthropic("ramp_limit_exceeded")), FailureCause::RateLimited(None));
        assert_eq!(cause(429, anthropic("enforced_spend_limit_reached")), FailureCause::QuotaSpent);
    }

    #[test]
    fn an_error_inside_a_200_is_read_as_it_would_be_outside() {
        assert_eq!(cause(200, json!({"error": {"code": 402}})), FailureCause::QuotaSpent);
        assert_eq!(cause(200, json!({"choices": [{"error": {"code": 400}}]})), FailureCause::Rejected);
        assert_eq!(
            cause(200, json!({"status": "failed", "error": {"code": "invalid_prompt"}})),
            FailureCause::ContentRefused
        );
        assert_eq!(cause(200, json!({"stop_reason": "model_context_window_exceeded"})), FailureCause::TooLong);
        assert_eq!(
            cause(200, json!({"error": {"code": 400, "message": "", "metadata": {"raw": "prompt is too long"}}})),
            FailureCause::TooLong
        );
        assert_eq!(cause(200, json!("ok")), FailureCause::Transient(None));
    }

    #[test]
    fn an_error_about_one_request_is_not_taken_for_a_bad_key() {
        for kind in ["refusal", "content_policy_violation"] {
            assert_eq!(
                cause(403, json!({"error": {"code": 403, "metadata": {"error_type": kind}}})),
                FailureCause::ContentRefused
            );
        }
        for code in ["misalignment_policy_violation", "bio_policy", "image_content_policy_violation"] {
            assert_eq!(cause(403, json!({"error": {"code": code}})), FailureCause::ContentRefused);
        }
        assert_eq!(
            cause(403, json!({"error": {"code": 403, "metadata": {"error_type": "permission_denied"}}})),
            FailureCause::BadKey
        );
    }

    #[test]
    fn an_overflow_and_a_spending_limit_are_known_in_each_servers_form() {
        for body in [
            json!({"status": {"code": "40003", "message": "Context length exceeded"}}),
            json!({"error": {"code": "40003", "message": "Image limit exceeded"}}),
            json!({"error": {"code": "40000", "message": "Each user message can contain only one image"}}),
            json!({"object": "error", "message": "Image count 5 exceeds limit 3 per request."}),
        ] {
            assert_eq!(cause(400, body.clone()), FailureCause::TooLong, "{body}");
        }
        let limit = json!({"error": {"message": "You have reached your specified API usage limits."}});
        assert_eq!(cause(400, limit), FailureCause::QuotaSpent);
    }
}
