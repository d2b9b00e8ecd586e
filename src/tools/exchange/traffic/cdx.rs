//! Writes the lines of a CDXJ index. A replay tool computes a request's key by itself, so these keys must be the same as
//! pywb's: an address in SURT form, to whose query a request that is no GET adds its method and its body.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, percent_encode};
use regex::Regex;
use serde_json::{Value, json};
use url::Url;
use url::form_urlencoded::Serializer;

use crate::store::archive::{HttpExchange, HttpRequest, HttpResponse, RecordPlace};
use crate::text::pattern;

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'%');
const FORM_TYPE: &str = "application/x-www-form-urlencoded";
const MAX_BODY_CHARS: usize = 4096;

/// Returns `None` if the request's address is not valid.
pub fn line(exchange: &HttpExchange, response: &HttpResponse, place: &RecordPlace, file_name: &str) -> Option<String> {
    let request = &exchange.request;
    let content_type = response.headers.lower_case("content-type");
    let mut fields = json!({
        "url": request.url,
        "mime": if place.is_revisit { "warc/revisit" } else { content_type.split(';').next().unwrap_or_default().trim() },
        "status": response.status.to_string(),
        "digest": format!("sha256:{}", place.digest),
        "length": place.length.to_string(),
        "offset": place.offset.to_string(),
        "filename": file_name,
    });
    let mut added_query = String::new();
    if request.method != "GET" {
        let body = String::from_iter(body_as_query(request).chars().take(MAX_BODY_CHARS));
        added_query = format!("__wb_method={}{}{body}", request.method, if body.is_empty() { "" } else { "&" });
        fields["method"] = json!(request.method);
        // ReplayWeb.page reads this field and not the key. It expects a form as it was sent.
        let is_form = request.headers.lower_case("content-type").starts_with(FORM_TYPE);
        let form = str::from_utf8(&request.body).ok().filter(|form| is_form && form.len() <= MAX_BODY_CHARS);
        fields["requestBody"] = json!(form.unwrap_or(&body));
    }
    let key = surt(&Url::parse(&request.url).ok()?, &added_query)?;
    Some(format!("{key} {} {fields}\n", exchange.timing.date.strftime("%Y%m%d%H%M%S")))
}

/// Turns `http://www.a.kr:81/P/?b=1&a` into `kr,a:81)/p?a&b=1`.
fn surt(url: &Url, added_query: &str) -> Option<String> {
    static WWW: LazyLock<Regex> = LazyLock::new(|| pattern(r"^www\d*\."));
    static SESSION_ID: LazyLock<Regex> = LazyLock::new(|| pattern("(jsessionid|phpsessid|sid)=[0-9a-z]{32}(&|$)"));
    let host = Vec::from_iter(WWW.replace(url.host_str()?, "").rsplit('.')).join(",");
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let path = canonical(url.path());
    let path = Vec::from_iter(path.split('/').filter(|segment| !segment.is_empty())).join("/");

    let queries = url.query().into_iter().chain([added_query].into_iter().filter(|added| !added.is_empty()));
    // Whatever follows a `#` in a body is taken for a fragment.
    let query = canonical(Vec::from_iter(queries).join("&").split('#').next().unwrap_or_default());
    let query = SESSION_ID.replace(&query, "");
    let mut fields = Vec::from_iter(query.split('&'));
    fields.sort_by_key(|field| field.split_once('=').map_or((*field, None), |(name, value)| (name, Some(value))));
    Some(format!("{host}{port})/{path}{}{}", if query.is_empty() { "" } else { "?" }, fields.join("&")))
}

/// Undoes every layer of escapes, escapes only what must be, and gives the result in lower case.
fn canonical(text: &str) -> String {
    let mut bytes = text.replace(['\t', '\r', '\n'], "").into_bytes();
    loop {
        let decoded = Vec::from_iter(percent_decode(&bytes));
        if decoded.len() == bytes.len() {
            return percent_encode(&bytes, ESCAPED).to_string().to_lowercase();
        }
        bytes = decoded;
    }
}

fn body_as_query(HttpRequest { method, headers, body, .. }: &HttpRequest) -> String {
    if body.is_empty() || !["POST", "PUT"].contains(&method.as_str()) {
        return String::new();
    }
    let content_type = headers.lower_case("content-type");
    let is = |media_type| content_type.starts_with(media_type);
    let as_json = || Some(json_as_query(&serde_json::from_slice(body).ok()?));
    let query = match str::from_utf8(body) {
        Ok(form) if is(FORM_TYPE) => {
            Some(percent_decode(form.replace('+', " ").as_bytes()).decode_utf8_lossy().into_owned())
        }
        Ok(form) if is("multipart/") => Some(multipart_as_query(form)),
        _ if is("application/json") => Some(as_json().unwrap_or_default()),
        _ if is("text/plain") => as_json(),
        _ => None,
    };
    query.unwrap_or_else(|| format!("__wb_post_data={}", BASE64_STANDARD.encode(body)))
}

fn multipart_as_query(form: &str) -> String {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?s); name="([^"]*)".*?\r\n\r\n(.*?)\r\n--"#));
    let fields = FIELD.captures_iter(form).map(|found| found.extract()).map(|(_, [name, value])| (name, value));
    Serializer::new(String::new()).extend_pairs(fields).finish()
}

/// Lists each value under the name of its field, at any depth. A name that comes again is numbered.
fn json_as_query(json: &Value) -> String {
    let mut query = Serializer::new(String::new());
    let mut counts = HashMap::<_, usize>::new();
    let mut left = vec![("", json)];
    while let Some((name, value)) = left.pop() {
        match value {
            Value::Object(fields) => left.extend(fields.iter().rev().map(|(name, value)| (name.as_str(), value))),
            Value::Array(items) => left.extend(items.iter().rev().map(|item| (name, item))),
            _ if name.is_empty() => {}
            _ => {
                let count = counts.entry(name).or_default();
                *count += 1;
                let name = if *count == 1 { name.to_owned() } else { format!("{name}.{count}_") };
                query.append_pair(&name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            }
        }
    }
    query.finish()
}
