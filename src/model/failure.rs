//! What a failed call means. One reading serves every provider, since gateways pass each other's errors on.

use std::time::Duration;

use serde_json::Value;

use crate::net::remote::{ErrorKind, Received, after, transient};

const SPENT: [&str; 8] = [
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
const SPENT_WORDS: [&str; 2] = ["credit balance", "specified api usage limits"];
/// The last is CLOVA Studio's, for too many tokens and for too many images.
const TOO_LONG: [&str; 4] =
    ["context_length_exceeded", "exceed_context_size_error", "model_context_window_exceeded", "40003"];
/// vLLM, SGLang, Anthropic, Gemini and Ollama have no code for an overflow, only these words.
const TOO_LONG_WORDS: [&str; 11] = [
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
const GARBLED: [&str; 4] =
    ["MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "schema_enforcement_failed"];
/// These are about one request, even when they come with a 403.
const REFUSED: [&str; 7] = [
    "invalid_prompt",
    "content_filter",
    "content_policy_violation",
    "refusal",
    "misalignment_policy_violation",
    "bio_policy",
    "image_content_policy_violation",
];

pub struct Fault {
    pub cause: Cause,
    pub status: u64,
    /// The server's own explanation.
    pub said: String,
    /// The parameter that it blames, where it has a field for that.
    param: String,
}

#[derive(Debug, PartialEq)]
pub enum Cause {
    Key,
    Spent,
    /// The model's name, or the address.
    Missing,
    TooLong,
    TooFast(ErrorKind),
    Passing(ErrorKind),
    /// The content is against the provider's rules.
    Refused,
    /// The prompt asks the model to write out its reasoning, which Anthropic refuses for every task alike.
    AsksForReasoning,
    Rejected,
}

impl Fault {
    pub fn of(received: &Received, body: &Value) -> Self {
        let choice = &body["choices"][0];
        let places = [&body["error"], &choice["error"], &body[0]["error"], &body["status"]];
        let error = places
            .into_iter()
            .find(|error| error.is_object())
            .or(body.get("error").filter(|error| error.is_string()))
            .unwrap_or(body);
        let endings = [
            &body["stop_reason"],
            &body["candidates"][0]["finishReason"],
            &choice["native_finish_reason"],
            &choice["finish_reason"],
        ];
        let ending = endings.into_iter().find_map(Value::as_str);
        let said = error["message"].as_str().or(error.as_str()).or(ending).unwrap_or(&received.text);
        // OpenRouter has the real error inside its own.
        let said = error["metadata"]["raw"].as_str().map_or(said.to_owned(), |inner| format!("{said}: {inner}"));
        let details = || error["details"].as_array().into_iter().flatten();
        let codes = [
            &error["code"],
            &error["type"],
            &error["details"]["error_code"],
            &error["metadata"]["error_type"],
            &body["stop_reason"],
            &choice["finish_reason"],
        ];
        let codes = Vec::from_iter(codes.into_iter().chain(details().map(|detail| &detail["reason"])));
        let is = |names: &[&str]| codes.iter().any(|code| names.contains(&code.to_string().trim_matches('"')));
        let says = |phrases: &[&str]| phrases.iter().any(|words| said.to_lowercase().contains(words));
        let mut quotas = details().filter_map(|detail| detail["violations"].as_array()).flatten();
        let is_daily = quotas.any(|quota| quota["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")));
        let delay = details().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok());
        let pause = delay.map_or(transient(&received.headers), |delay| after(Duration::try_from_secs_f64(delay).ok()));
        // A gateway may put the real status inside a 200.
        let inner = error["code"].as_u64().filter(|_| received.status.is_success());
        let status = inner.unwrap_or(received.status.as_u16().into());
        let cause = match status {
            _ if body["stop_details"]["category"] == "reasoning_extraction" => Cause::AsksForReasoning,
            _ if is(&SPENT) || is_daily || says(&SPENT_WORDS) => Cause::Spent,
            _ if is(&TOO_LONG) || says(&TOO_LONG_WORDS) => Cause::TooLong,
            _ if is(&REFUSED) || error["metadata"]["flagged_input"].is_string() => Cause::Refused,
            _ if ending.is_some_and(|ending| GARBLED.contains(&ending)) => Cause::Passing(ErrorKind::Garbled),
            _ if is(&["API_KEY_INVALID"]) => Cause::Key,
            _ if is(&["rate_limit_exceeded"]) => Cause::TooFast(pause),
            _ if is(&["invalid_image"]) => Cause::Rejected,
            401 | 403 => Cause::Key,
            402 if received.headers.contains_key("retry-after") => Cause::TooFast(pause),
            402 => Cause::Spent,
            300..=399 | 404 | 405 => Cause::Missing,
            413 => Cause::TooLong,
            429 => Cause::TooFast(pause),
            _ if received.headers.get("x-should-retry").is_some_and(|should| should == "false") => Cause::Rejected,
            200..300 | 408 | 409 | 500 | 502.. => Cause::Passing(pause),
            _ => Cause::Rejected,
        };
        Self { cause, status, said, param: error["param"].as_str().unwrap_or_default().to_owned() }
    }

    /// With a schema, some servers put the whole reply in the field for reasoning. Without one they are sound.
    pub fn misplaced_reply() -> Self {
        let said = "with a schema, it gave the whole reply as reasoning".to_owned();
        Self { cause: Cause::Rejected, status: 200, said, param: "schema".to_owned() }
    }

    pub fn blames(&self, names: &[&str]) -> bool {
        let words = if self.param.is_empty() { &self.said } else { &self.param }.to_lowercase();
        // OpenRouter says 404 when none of a model's hosts takes a parameter.
        matches!(self.cause, Cause::Rejected | Cause::Missing) && names.iter().any(|name| words.contains(name))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cause(status: u16, body: Value) -> Cause {
        let received =
            Received { status: status.try_into().unwrap(), headers: Default::default(), text: String::new() };
        Fault::of(&received, &body).cause
    }

    #[test]
    fn a_429_passes_unless_its_details_say_that_the_quota_is_spent() {
        let gemini =
            |id: &str| json!({"error": {"details": [{"violations": [{"quotaId": id}]}, {"retryDelay": "45.5s"}]}});
        let pause = ErrorKind::Transient(Some(Duration::from_millis(45_500)));
        assert_eq!(cause(429, gemini("GenerateRequestsPerMinutePerProject")), Cause::TooFast(pause));
        assert_eq!(cause(429, gemini("GenerateRequestsPerDayPerProject")), Cause::Spent);
        let anthropic = |code| json!({"error": {"type": "rate_limit_error", "details": {"error_code": code}}});
        assert_eq!(cause(429, anthropic("ramp_limit_exceeded")), Cause::TooFast(ErrorKind::Transient(None)));
        assert_eq!(cause(429, anthropic("enforced_spend_limit_reached")), Cause::Spent);
    }

    #[test]
    fn an_error_inside_a_200_is_read_as_it_would_be_outside() {
        assert_eq!(cause(200, json!({"error": {"code": 402}})), Cause::Spent);
        assert_eq!(cause(200, json!({"choices": [{"error": {"code": 400}}]})), Cause::Rejected);
        assert_eq!(cause(200, json!({"status": "failed", "error": {"code": "invalid_prompt"}})), Cause::Refused);
        assert_eq!(cause(200, json!({"stop_reason": "model_context_window_exceeded"})), Cause::TooLong);
        assert_eq!(
            cause(200, json!({"error": {"code": 400, "message": "", "metadata": {"raw": "prompt is too long"}}})),
            Cause::TooLong
        );
        assert_eq!(cause(200, json!("ok")), Cause::Passing(ErrorKind::Transient(None)));
    }

    #[test]
    fn an_error_about_one_request_is_not_taken_for_a_bad_key() {
        for kind in ["refusal", "content_policy_violation"] {
            assert_eq!(cause(403, json!({"error": {"code": 403, "metadata": {"error_type": kind}}})), Cause::Refused);
        }
        for code in ["misalignment_policy_violation", "bio_policy", "image_content_policy_violation"] {
            assert_eq!(cause(403, json!({"error": {"code": code}})), Cause::Refused);
        }
        assert_eq!(
            cause(403, json!({"error": {"code": 403, "metadata": {"error_type": "permission_denied"}}})),
            Cause::Key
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
            assert_eq!(cause(400, body.clone()), Cause::TooLong, "{body}");
        }
        let limit = json!({"error": {"message": "You have reached your specified API usage limits."}});
        assert_eq!(cause(400, limit), Cause::Spent);
    }
}
