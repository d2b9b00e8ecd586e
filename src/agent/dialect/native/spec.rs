//! The data that defines a native dialect. It does not know how a conversation is built from that data.

use serde_json::Value;

use super::DIALECTS;
use super::action_spec::ActionSpec;
use super::call_format::{CallFormat, TAGGED_JSON};
use crate::agent::dialect::Sizing;
use crate::domain::settings::CoordinateSpace;
use crate::model::Api;
use crate::text::pattern;

pub struct DialectSpec {
    /// The value for `--dialect`.
    pub name: &'static str,
    /// The dialect's line in the help text.
    pub description: &'static str,
    /// A model gets this dialect by default if its name, in lower case, matches this regular expression.
    pub(super) model_pattern: Option<&'static str>,
    pub(super) call_format: CallFormat,
    /// The lists of actions. If two actions have the same name, the first is used.
    pub(super) actions: &'static [&'static [ActionSpec]],
    pub(super) sizing: Sizing,
    pub(super) space: CoordinateSpace,
    /// How many of the latest screenshots a request has.
    pub(super) screenshots: usize,
    pub(super) history: ScreenshotHistory,
    /// The temperature that the model's makers use. A flag overrides it, as it does the next two fields.
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    /// Returns further fields for the body of a request.
    pub extra_body: fn() -> Option<Value>,
    /// Returns the Hub repositories that may hold the prompts that the named model was trained with.
    pub repositories: Option<fn(&str) -> Vec<String>>,
}

/// How screenshots appear in a conversation. It must be the way that the models were trained to see them.
#[derive(Clone, Copy, PartialEq)]
pub enum ScreenshotHistory {
    /// A screenshot follows its text. When an old screenshot is dropped, its text stays.
    TextFirst,
    /// A screenshot opens its message. When an old screenshot is dropped, the whole message is.
    PictureFirst,
    /// Every screenshot is sent, and the provider clears the old ones.
    ClearedByProvider,
}

impl DialectSpec {
    /// A dialect takes from here every field that it does not set.
    pub(super) const DEFAULT: Self = Self {
        name: "",
        description: "",
        model_pattern: None,
        call_format: TAGGED_JSON,
        actions: &[],
        sizing: Sizing::ProviderLimits,
        space: CoordinateSpace::Pixels,
        screenshots: 3,
        history: ScreenshotHistory::TextFirst,
        temperature: None,
        max_tokens: None,
        extra_body: || None,
        repositories: None,
    };

    pub fn named(name: &str) -> Option<&'static Self> {
        DIALECTS.iter().find(|spec| spec.name == name)
    }

    /// Returns the dialect that a model, given as `PROVIDER/NAME`, gets by default.
    pub fn of_model(model: &str) -> Option<&'static Self> {
        let (api, name) = Api::split_model(model)?;
        let name = name.to_lowercase();
        let matches_name = |spec: &&Self| spec.model_pattern.is_some_and(|models| pattern(models).is_match(&name));
        DIALECTS.iter().filter(matches_name).find(|spec| spec.api().is_none_or(|required| required == api))
    }

    /// Returns the only provider that supports the dialect, if it uses a provider's own tool.
    pub fn api(&self) -> Option<Api> {
        self.call_format.provider_tool.map(|tool| tool.api)
    }
}
