//! Renders one practice page from its site's template. It keeps no state between requests.
//!
//! `docs/reference/practice-web.md` lists what a template can use.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use axum::http::{StatusCode, header};
use axum::response::Response;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use encoding_rs::{Encoding, UTF_8};
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode, percent_encode};
use serde_json::{Map, json};

use super::SiteFiles;

/// The parts of a request that a template may use.
#[derive(Default)]
pub struct PageRequest<'a> {
    pub host: &'a str,
    pub method: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub form: &'a [u8],
    pub cookies: &'a str,
}

/// What a template asks for in addition to its text, by calling `save`, `redirect` or `status`.
#[derive(Default)]
struct TemplateEffects {
    saved: Map<String, serde_json::Value>,
    redirect: Option<String>,
    status: Option<u16>,
}

pub fn render(request: &PageRequest) -> Result<Response<Vec<u8>>> {
    let data: serde_json::Value =
        serde_json::from_str(read_site_file(request.host, "_data.json").as_deref().unwrap_or("{}"))?;
    let charset = data["charset"].as_str().and_then(|label| Encoding::for_label(label.as_bytes())).unwrap_or(UTF_8);
    let effects = Arc::new(Mutex::new(TemplateEffects::default()));
    let name = template_for(request).unwrap_or_else(|| {
        effects.lock().status = Some(404);
        "_404.html".to_owned()
    });

    let mut state = read_state(request.cookies).unwrap_or_default();
    let query = parse_fields(request.query.as_bytes(), charset);
    let form = parse_fields(request.form, charset);
    let context = json!({
        "data": data,
        "state": state,
        "method": request.method,
        "path": request.path,
        "query": first_values(&query),
        "query_all": query,
        "form": first_values(&form),
        "form_all": form,
    });
    let text = environment(request.host, charset, &effects).get_template(&name)?.render(Serde(context))?;

    let effects = std::mem::take(&mut *effects.lock());
    let content_type = mime_guess::from_path(&name).first_or_text_plain();
    let mut response = Response::builder()
        .status(effects.status.unwrap_or(200))
        .header(header::CONTENT_TYPE, format!("{content_type}; charset={}", charset.name()))
        .header(header::CACHE_CONTROL, "no-store");
    if !effects.saved.is_empty() {
        state.extend(effects.saved);
        let cookie = BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&state)?);
        response = response.header(header::SET_COOKIE, format!("state={cookie}; Path=/; HttpOnly"));
    }
    if let Some(location) = effects.redirect {
        response = response.status(StatusCode::SEE_OTHER).header(header::LOCATION, location);
    }
    let (body, _, _) = charset.encode(&text);
    Ok(response.body(body.into_owned())?)
}

fn read_site_file(host: &str, name: &str) -> Option<String> {
    String::from_utf8(SiteFiles::get(&format!("{host}/{name}"))?.data.into_owned()).ok()
}

/// Returns the name of the template for the request's path, if the site has one.
fn template_for(request: &PageRequest) -> Option<String> {
    let path = request.path.trim_matches('/');
    let index = if path.is_empty() { "index.html".to_owned() } else { format!("{path}/index.html") };
    [format!("{path}.html"), format!("{path}.json"), format!("{path}.txt"), index]
        .into_iter()
        .find(|name| read_site_file(request.host, name).is_some())
}

fn environment(host: &str, charset: &'static Encoding, effects: &Arc<Mutex<TemplateEffects>>) -> Environment<'static> {
    let mut environment = Environment::new();
    let host = host.to_owned();
    environment.set_loader(move |name| Ok(read_site_file(&host, name)));
    environment.add_filter("commas", with_commas);
    environment.add_filter("urlencode", move |value: Value| {
        percent_encode(&charset.encode(&value.to_string()).0, NON_ALPHANUMERIC).to_string()
    });
    let for_save = effects.clone();
    environment.add_function("save", move |key: String, value: Serde<serde_json::Value>| {
        for_save.lock().saved.insert(key, value.0);
        Value::from_safe_string(String::new())
    });
    let for_redirect = effects.clone();
    environment.add_function("redirect", move |location: String| {
        for_redirect.lock().redirect = Some(location);
        Value::from_safe_string(String::new())
    });
    let for_status = effects.clone();
    environment.add_function("status", move |code: u16| {
        for_status.lock().status = Some(code);
        Value::from_safe_string(String::new())
    });
    environment
}

/// Writes a number with thousands separators.
fn with_commas(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}

/// Reads what the visitor's earlier pages saved in the `state` cookie.
fn read_state(cookies: &str) -> Option<Map<String, serde_json::Value>> {
    let value = cookies.split(';').find_map(|cookie| cookie.trim().strip_prefix("state="))?;
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(value).ok()?).ok()
}

/// Parses a query or a form's body. A URL library cannot do this: it assumes UTF-8, and browsers use the page's
/// charset.
fn parse_fields(encoded: &[u8], charset: &'static Encoding) -> BTreeMap<String, Vec<String>> {
    let decode = |part: &str| {
        let bytes: Cow<[u8]> = percent_decode(part.as_bytes()).into();
        charset.decode_without_bom_handling(&bytes).0.into_owned()
    };
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    let encoded = String::from_utf8_lossy(encoded).replace('+', " ");
    for (name, value) in encoded.split('&').filter_map(|pair| pair.split_once('=')) {
        fields.entry(decode(name)).or_default().push(decode(value));
    }
    fields
}

fn first_values(fields: &BTreeMap<String, Vec<String>>) -> BTreeMap<&String, Option<&String>> {
    fields.iter().map(|(name, values)| (name, values.first())).collect()
}
