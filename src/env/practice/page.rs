//! Renders one practice page from its site's template. `docs/practice.md` lists what a template can use.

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

use super::Sites;

/// A request, as far as a template may know it.
#[derive(Default)]
pub struct Visit<'a> {
    pub host: &'a str,
    pub method: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub form: &'a [u8],
    pub cookies: &'a str,
}

/// What a template asks for beside its text.
#[derive(Default)]
struct Effects {
    saved: Map<String, serde_json::Value>,
    redirect: Option<String>,
    status: Option<u16>,
}

pub fn render(visit: &Visit) -> Result<Response<Vec<u8>>> {
    let data: serde_json::Value = serde_json::from_str(source(visit.host, "_data.json").as_deref().unwrap_or("{}"))?;
    let charset = data["charset"].as_str().and_then(|label| Encoding::for_label(label.as_bytes())).unwrap_or(UTF_8);
    let effects = Arc::new(Mutex::new(Effects::default()));
    let name = template_for(visit).unwrap_or_else(|| {
        effects.lock().status = Some(404);
        "_404.html".to_owned()
    });

    let mut state = read_state(visit.cookies).unwrap_or_default();
    let (query, form) = (fields(visit.query.as_bytes(), charset), fields(visit.form, charset));
    let context = json!({
        "data": data, "state": state, "method": visit.method, "path": visit.path,
        "query": firsts(&query), "query_all": query, "form": firsts(&form), "form_all": form,
    });
    let text = environment(visit.host, charset, &effects).get_template(&name)?.render(Serde(context))?;

    let effects = std::mem::take(&mut *effects.lock());
    let kind = mime_guess::from_path(&name).first_or_text_plain();
    let mut response = Response::builder()
        .status(effects.status.unwrap_or(200))
        .header(header::CONTENT_TYPE, format!("{kind}; charset={}", charset.name()))
        .header(header::CACHE_CONTROL, "no-store");
    if !effects.saved.is_empty() {
        state.extend(effects.saved);
        let cookie = BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&state)?);
        response = response.header(header::SET_COOKIE, format!("state={cookie}; Path=/; HttpOnly"));
    }
    if let Some(location) = effects.redirect {
        response = response.status(StatusCode::SEE_OTHER).header(header::LOCATION, location);
    }
    Ok(response.body(charset.encode(&text).0.into_owned())?)
}

fn source(host: &str, name: &str) -> Option<String> {
    String::from_utf8(Sites::get(&format!("{host}/{name}"))?.data.into_owned()).ok()
}

fn template_for(visit: &Visit) -> Option<String> {
    let path = visit.path.trim_matches('/');
    let index = if path.is_empty() { "index.html".to_owned() } else { format!("{path}/index.html") };
    [format!("{path}.html"), format!("{path}.json"), format!("{path}.txt"), index]
        .into_iter()
        .find(|name| source(visit.host, name).is_some())
}

fn environment(host: &str, charset: &'static Encoding, effects: &Arc<Mutex<Effects>>) -> Environment<'static> {
    let mut environment = Environment::new();
    let host = host.to_owned();
    environment.set_loader(move |name| Ok(source(&host, name)));
    environment.add_filter("commas", commas);
    environment.add_filter("urlencode", move |value: Value| {
        percent_encode(&charset.encode(&value.to_string()).0, NON_ALPHANUMERIC).to_string()
    });
    let [saving, redirecting, failing] = [(); 3].map(|()| effects.clone());
    environment.add_function("save", move |key: String, value: Serde<serde_json::Value>| {
        saving.lock().saved.insert(key, value.0);
        Value::from_safe_string(String::new())
    });
    environment.add_function("redirect", move |location: String| {
        redirecting.lock().redirect = Some(location);
        Value::from_safe_string(String::new())
    });
    environment.add_function("status", move |code: u16| {
        failing.lock().status = Some(code);
        Value::from_safe_string(String::new())
    });
    environment
}

fn commas(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", commas(number / 1000), number % 1000),
    }
}

fn read_state(cookies: &str) -> Option<Map<String, serde_json::Value>> {
    let value = cookies.split(';').find_map(|cookie| cookie.trim().strip_prefix("state="))?;
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(value).ok()?).ok()
}

/// A query or form body. Browsers encode both in the page's charset, which URL libraries take to be UTF-8.
fn fields(encoded: &[u8], charset: &'static Encoding) -> BTreeMap<String, Vec<String>> {
    let decode = |part: &str| {
        let bytes: Cow<[u8]> = percent_decode(part.as_bytes()).into();
        charset.decode_without_bom_handling(&bytes).0.into_owned()
    };
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in String::from_utf8_lossy(encoded).replace('+', " ").split('&').filter_map(|p| p.split_once('='))
    {
        fields.entry(decode(name)).or_default().push(decode(value));
    }
    fields
}

fn firsts(fields: &BTreeMap<String, Vec<String>>) -> BTreeMap<&String, Option<&String>> {
    fields.iter().map(|(name, values)| (name, values.first())).collect()
}
