//! Answers MediaWiki's script loader with the modules that it asks for, from whichever responses had them.
//!
//! The loader asks for a batch of modules, and leaves out those that it has cached in the browser. It fills that cache
//! when the page is idle, so a replay may ask for another batch than its recording did. The server only joins the
//! modules' scripts, and so the same can be done here.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::bytes::Regex;
use url::Url;

use crate::store::archive::{HttpExchange, HttpRequest, WarcReader};
use crate::text::byte_pattern;

/// A request for some modules' scripts.
struct Batch {
    /// The address without the fields that name the modules. The others choose their language and skin.
    base: Url,
    modules: Vec<String>,
}

/// Returns `None` unless the request is the loader's, and the archive has every one of its modules.
pub fn assemble(request: &HttpRequest, reader: &mut WarcReader) -> Option<HttpExchange> {
    let wanted = Batch::of(request)?;
    let mut scripts = HashMap::new();
    let mut model = None;
    for number in reader.numbers() {
        let recorded = Batch::of(&reader.exchange(number).request);
        if recorded.is_some_and(|batch| {
            batch.base == wanted.base && batch.modules.iter().any(|name| wanted.modules.contains(name))
        }) && let Some(exchange) = reader.exchange_with_body(number)
            && let Some(response) = exchange.response.as_ref().ok().filter(|response| response.delivery.is_none())
            && response.status == 200
        {
            scripts.extend(scripts_in(&response.body));
            model.get_or_insert(exchange);
        }
    }
    let parts = wanted.modules.iter().map(|name| scripts.remove(name)).collect::<Option<Vec<_>>>()?;
    let model = model?;
    Some(HttpExchange { response: model.response.map(|response| response.with_body(parts.join(&b'\n'))), ..model })
}

impl Batch {
    fn of(request: &HttpRequest) -> Option<Self> {
        let url = Url::parse(&request.url).ok().filter(|url| url.path().ends_with("/load.php"))?;
        let (_, packed) = url.query_pairs().find(|(name, _)| name == "modules")?;
        let others = url.query_pairs().filter(|(name, _)| name != "modules" && name != "version");
        let mut base = url.clone();
        base.query_pairs_mut().clear().extend_pairs(others);
        Some(Self { base, modules: packed.split('|').flat_map(unpack_group).collect() })
    }
}

/// `a.b,c` stands for the modules `a.b` and `a.c`.
fn unpack_group(group: &str) -> impl Iterator<Item = String> {
    let (prefix, names) = group.split_at(group.rfind('.').map_or(0, |dot| dot + 1));
    names.split(',').map(move |name| format!("{prefix}{name}"))
}

/// Returns each module's name and script. MediaWiki 1.41 changed the call with which a script begins.
fn scripts_in(body: &[u8]) -> Vec<(String, Vec<u8>)> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        byte_pattern(r#"(?:^|[;\n])(mw\.loader\.impl(?:ement\(|\(function\(\)\{return\[)"(@?[^"@]+)@)"#)
    });
    let starts =
        Vec::from_iter(START.captures_iter(body).filter_map(|found| Some((found.get(1)?.start(), found.get(2)?))));
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([body.len()]);
    let script = |((start, name), end): (&(usize, regex::bytes::Match), usize)| {
        (String::from_utf8_lossy(name.as_bytes()).into_owned(), body[*start..end].to_vec())
    };
    starts.iter().zip(ends).map(script).collect()
}
