//! Decodes the browser's events that this layer handles, with only the fields that it uses.
//!
//! The generated types reject an event when a newer Chromium adds a value to any of its enums.

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::WINDOWS_1252;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::store::archive::{Headers, HttpRequest, HttpResponse};

#[derive(Debug, Deserialize)]
#[serde(tag = "method", content = "params", rename_all_fields = "camelCase")]
pub enum Event {
    #[serde(rename = "Target.attachedToTarget")]
    Attached { session_id: String, target_info: TargetInfo },
    #[serde(rename = "Target.detachedFromTarget")]
    Detached { session_id: String },
    #[serde(rename = "Inspector.targetCrashed")]
    Crashed {},

    #[serde(rename = "Page.frameRequestedNavigation")]
    NavigationRequested { frame_id: String, url: String, disposition: String },
    #[serde(rename = "Page.frameNavigated")]
    FrameNavigated { frame: FrameInfo },
    #[serde(rename = "Page.navigatedWithinDocument")]
    NavigatedWithinDocument { frame_id: String, url: String },
    #[serde(rename = "Page.frameStoppedLoading")]
    StoppedLoading { frame_id: String },
    #[serde(rename = "Page.frameDetached")]
    FrameDetached { frame_id: String, reason: Option<String> },
    #[serde(rename = "Page.windowOpen")]
    WindowOpen { url: String, user_gesture: bool },
    #[serde(rename = "Page.javascriptDialogOpening")]
    DialogOpened { r#type: String, message: String, default_prompt: Option<String> },
    #[serde(rename = "Page.javascriptDialogClosed")]
    DialogClosed {},
    #[serde(rename = "Page.fileChooserOpened")]
    FileChooserOpened { backend_node_id: Option<i64>, mode: String },
    /// The shim has reported something.
    #[serde(rename = "Runtime.bindingCalled")]
    BindingCalled { name: String, payload: String },

    #[serde(rename = "Network.requestWillBeSent")]
    RequestSent(RequestSent),
    #[serde(rename = "Network.requestWillBeSentExtraInfo")]
    RawRequestHeaders { headers: Map<String, Value> },
    #[serde(rename = "Network.responseReceived")]
    ResponseReceived(ResponseReceived),
    #[serde(rename = "Network.requestServedFromCache")]
    ServedFromMemory { request_id: String },
    #[serde(rename = "Network.responseReceivedExtraInfo")]
    RawResponseHeaders { request_id: String, status_code: u16, headers: Map<String, Value> },
    #[serde(rename = "Network.dataReceived")]
    DataReceived { request_id: String, data_length: u64, data: Option<String> },
    #[serde(rename = "Network.loadingFinished")]
    LoadingFinished { request_id: String },
    #[serde(rename = "Network.loadingFailed")]
    LoadingFailed { request_id: String, error_text: String },

    #[serde(rename = "Network.eventSourceMessageReceived")]
    ServerEventReceived { request_id: String },
    #[serde(rename = "Network.webSocketCreated")]
    SocketOpened { request_id: String, url: String },
    #[serde(rename = "Network.webSocketHandshakeResponseReceived")]
    SocketConnected { request_id: String, response: ResponseInfo },
    #[serde(rename = "Network.webSocketFrameSent")]
    SocketSent { request_id: String, response: SocketMessage },
    #[serde(rename = "Network.webSocketFrameReceived")]
    SocketReceived { request_id: String, response: SocketMessage },
    #[serde(rename = "Network.webSocketFrameError")]
    SocketFailed { request_id: String },
    #[serde(rename = "Network.webSocketClosed")]
    SocketClosed { request_id: String },

    #[serde(rename = "Fetch.requestPaused")]
    RequestPaused(PausedRequest),
    #[serde(rename = "Fetch.authRequired")]
    AuthRequired { request_id: String, request: RequestInfo },

    #[serde(rename = "Browser.downloadWillBegin")]
    DownloadBegan { frame_id: String, guid: String, url: String, suggested_filename: String },
    #[serde(rename = "Browser.downloadProgress")]
    DownloadProgress { guid: String, received_bytes: f64, state: String },
}

impl Event {
    /// Returns `None` for an event that this layer does not handle.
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
    pub url: String,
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
    /// The address that failed to load, if the frame shows the browser's own error page.
    pub unreachable_url: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestSent {
    pub request_id: String,
    pub loader_id: String,
    pub frame_id: Option<String>,
    pub request: RequestInfo,
    pub r#type: Option<String>,
    pub initiator: Value,
    pub has_user_gesture: Option<bool>,
    /// The response that sent the browser here, if the request follows a redirect.
    pub redirect_response: Option<ResponseInfo>,
    #[serde(default)]
    pub redirect_has_extra_info: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResponseReceived {
    pub request_id: String,
    pub response: ResponseInfo,
    /// Whether the response's raw headers come in an event of their own.
    #[serde(default)]
    pub has_extra_info: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SocketMessage {
    pub opcode: u8,
    /// The text itself, or Base64 if the message is binary.
    pub payload_data: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestInfo {
    pub method: String,
    pub url: String,
    pub headers: Map<String, Value>,
    #[serde(default)]
    post_data_entries: Vec<Value>,
}

impl RequestInfo {
    pub fn to_http_request(&self) -> HttpRequest {
        HttpRequest {
            method: self.method.clone(),
            url: self.url.clone(),
            headers: parse_headers(&self.headers),
            body: self.body(),
        }
    }

    /// Returns the body as text, if there is one.
    pub fn form(&self) -> Option<String> {
        (!self.post_data_entries.is_empty()).then(|| String::from_utf8_lossy(&self.body()).into_owned())
    }

    fn body(&self) -> Vec<u8> {
        let decode = |part: &Value| BASE64_STANDARD.decode(part["bytes"].as_str()?).ok();
        Vec::from_iter(self.post_data_entries.iter().filter_map(decode)).concat()
    }
}

/// Splits each header into its values, which the protocol joins with line breaks.
pub fn parse_headers(fields: &Map<String, Value>) -> Headers {
    let mut headers = Vec::new();
    for (name, values) in fields {
        for value in values.as_str().unwrap_or_default().split('\n') {
            headers.push((name.clone(), value.into()));
        }
    }
    Headers(headers)
}

/// Like [`parse_headers`], with each value's original bytes. The Network domain gives one character for each byte: by
/// Windows-1252 in some events, and by Latin-1 in others.
pub fn parse_response_headers(fields: &Map<String, Value>) -> Headers {
    let to_bytes = |character: char| match u8::try_from(character) {
        Ok(byte) => vec![byte],
        Err(_) => WINDOWS_1252.encode(&character.to_string()).0.into_owned(),
    };
    let mut headers = parse_headers(fields);
    for (_, value) in headers.0.iter_mut().filter(|(_, value)| !value.is_ascii()) {
        *value = String::from_utf8_lossy(value).chars().flat_map(to_bytes).collect();
    }
    headers
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResponseInfo {
    pub status: u16,
    #[serde(default)]
    status_text: String,
    pub headers: Map<String, Value>,
    #[serde(default)]
    pub from_service_worker: bool,
}

impl ResponseInfo {
    pub fn header(&self, wanted: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        value.as_str()
    }

    /// The response has no body, and lacks the cookies of an HTTP response.
    pub fn to_http_response(&self) -> HttpResponse {
        let headers = parse_response_headers(&self.headers);
        HttpResponse { status: self.status, reason: self.status_text.clone(), headers, ..HttpResponse::default() }
    }
}

/// A request that the Fetch domain holds, either before it is sent or when its response begins.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PausedRequest {
    pub request_id: String,
    pub frame_id: String,
    pub request: RequestInfo,
    pub resource_type: String,
    /// The request's id in the Network domain's events.
    pub network_id: Option<String>,
    /// This is set if the request has failed.
    pub response_error_reason: Option<String>,
    /// This is set once the response has begun.
    response_status_code: Option<u16>,
    response_status_text: Option<String>,
    #[serde(default)]
    response_headers: Vec<HeaderField>,
}

#[derive(Debug, Deserialize)]
struct HeaderField {
    name: String,
    value: String,
}

impl PausedRequest {
    /// Returns whether the request is for the page of a tab or a frame.
    pub fn is_document(&self) -> bool {
        self.resource_type == "Document"
    }

    /// Returns whether the request has been sent, and has been answered or has failed.
    pub fn has_response(&self) -> bool {
        self.response_status_code.is_some() || self.response_error_reason.is_some()
    }

    /// Returns the response, if it has begun. It has no body, and no cookies, since the browser leaves them out here.
    pub fn response(&self) -> Option<HttpResponse> {
        let fields = self.response_headers.iter().map(|field| (field.name.clone(), field.value.clone().into_bytes()));
        let headers = Headers(fields.collect());
        let reason = self.response_status_text.clone().unwrap_or_default();
        Some(HttpResponse { status: self.response_status_code?, reason, headers, ..HttpResponse::default() })
    }
}
