//! The browser's events that matter here, with only the fields that are used.
//!
//! The generated types reject an event when a newer Chromium adds a value to any of its enums.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::store::archive::{self, Headers};

#[derive(Debug, Deserialize)]
#[serde(tag = "method", content = "params", rename_all_fields = "camelCase")]
pub enum Event {
    #[serde(rename = "Target.attachedToTarget")]
    Attached { session_id: String, target_info: TargetInfo },
    #[serde(rename = "Target.detachedFromTarget")]
    Detached { session_id: String },
    #[serde(rename = "Inspector.targetCrashed")]
    Crashed {},

    #[serde(rename = "Page.frameScheduledNavigation")]
    NavigationScheduled { frame_id: String, delay: f64 },
    #[serde(rename = "Page.frameClearedScheduledNavigation")]
    ScheduleCleared { frame_id: String },
    #[serde(rename = "Page.frameRequestedNavigation")]
    NavigationRequested { frame_id: String, url: String, disposition: String },
    #[serde(rename = "Page.frameNavigated")]
    Committed { frame: FrameInfo },
    #[serde(rename = "Page.navigatedWithinDocument")]
    MovedWithin { frame_id: String, url: String },
    #[serde(rename = "Page.frameStoppedLoading")]
    StoppedLoading { frame_id: String },
    #[serde(rename = "Page.frameDetached")]
    FrameDetached { frame_id: String, reason: Option<String> },
    #[serde(rename = "Page.windowOpen")]
    WindowOpen { url: String, user_gesture: bool },
    #[serde(rename = "Page.javascriptDialogOpening")]
    Dialog { r#type: String, message: String, default_prompt: Option<String> },
    #[serde(rename = "Page.fileChooserOpened")]
    FilePicker {},

    #[serde(rename = "Network.requestWillBeSent")]
    Requested(Requested),
    #[serde(rename = "Network.requestWillBeSentExtraInfo")]
    RawRequestHeaders { headers: Map<String, Value> },
    #[serde(rename = "Network.responseReceived")]
    Responded { request_id: String, response: Response },
    #[serde(rename = "Network.responseReceivedExtraInfo")]
    RawHeaders { request_id: String, headers: Map<String, Value> },
    #[serde(rename = "Network.dataReceived")]
    Received { request_id: String, data_length: u64 },
    #[serde(rename = "Network.loadingFinished")]
    Finished { request_id: String },
    #[serde(rename = "Network.loadingFailed")]
    Failed { request_id: String, error_text: String },

    #[serde(rename = "Network.webSocketCreated")]
    SocketOpened { url: String },
    #[serde(rename = "Network.webSocketFrameSent")]
    SocketSent {},
    #[serde(rename = "Network.webSocketFrameReceived")]
    SocketReceived {},

    #[serde(rename = "Fetch.requestPaused")]
    Paused(Paused),
    #[serde(rename = "Fetch.authRequired")]
    AuthRequired { request_id: String, request: Request },

    #[serde(rename = "Browser.downloadWillBegin")]
    DownloadBegan { frame_id: String, guid: String, suggested_filename: String },
    #[serde(rename = "Browser.downloadProgress")]
    DownloadProgress { guid: String, received_bytes: f64, state: String },
}

impl Event {
    pub fn decode(method: &str, params: Value) -> Option<Self> {
        let mut event = json!({"method": method});
        event["params"] = params;
        serde_json::from_value(event).ok()
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetInfo {
    pub target_id: String,
    pub r#type: String,
    pub title: String,
    pub opener_id: Option<String>,
    pub browser_context_id: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FrameInfo {
    pub id: String,
    pub parent_id: Option<String>,
    pub loader_id: String,
    pub url: String,
    pub url_fragment: Option<String>,
    /// Set on the browser's own error page.
    pub unreachable_url: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Requested {
    pub request_id: String,
    pub loader_id: String,
    pub frame_id: Option<String>,
    pub request: Request,
    pub r#type: Option<String>,
    pub initiator: Value,
    pub has_user_gesture: Option<bool>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Map<String, Value>,
    #[serde(default)]
    post_data_entries: Vec<Value>,
    #[serde(rename = "postData")]
    pub form: Option<String>,
}

impl Request {
    pub fn to_archive(&self) -> archive::HttpRequest {
        let parts =
            self.post_data_entries.iter().filter_map(|part| BASE64_STANDARD.decode(part["bytes"].as_str()?).ok());
        let (method, url) = (self.method.clone(), self.url.clone());
        archive::HttpRequest { method, url, headers: headers_of(&self.headers), body: parts.flatten().collect() }
    }
}

/// The protocol joins a header's values with line breaks.
pub fn headers_of(fields: &Map<String, Value>) -> Headers {
    let lines = fields
        .iter()
        .flat_map(|(name, value)| value.as_str().unwrap_or_default().split('\n').map(move |line| (name, line)));
    Headers(lines.map(|(name, line)| (name.clone(), line.to_owned())).collect())
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    pub status: u16,
    pub headers: Map<String, Value>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Paused {
    pub request_id: String,
    pub frame_id: String,
    pub request: Request,
    pub resource_type: String,
    /// Its id in the Network domain's events.
    pub network_id: Option<String>,
    /// Present if it has failed.
    pub response_error_reason: Option<String>,
    /// Present once the response has begun.
    response_status_code: Option<u16>,
    response_status_text: Option<String>,
    #[serde(default)]
    response_headers: Vec<Header>,
}

#[derive(Debug, Deserialize)]
struct Header {
    name: String,
    value: String,
}

impl Paused {
    /// Without its body, and without its cookies, which the browser leaves out here.
    pub fn response(&self) -> Option<archive::HttpResponse> {
        let headers =
            Headers(self.response_headers.iter().map(|each| (each.name.clone(), each.value.clone())).collect());
        let reason = self.response_status_text.clone().unwrap_or_default();
        Some(archive::HttpResponse { status: self.response_status_code?, reason, headers, body: Vec::new() })
    }
}
