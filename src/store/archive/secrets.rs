//! Finds the secrets in recorded traffic, and reads an archive with them masked. It never changes the original.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use memchr::memmem;

use super::replay::content_headers_of;
use super::warc::{WarcReader, WarcWriter};
use super::{Archive, Headers, HttpExchange, HttpRequest, HttpResponse, MAX_BODY_BYTES};
use crate::text::secret::{MaskScope, SecretMask, Secrets, is_http_only, is_secret_name};

/// A masked request keeps these headers. It keeps another only if a replay needs it, since a secret may have any name.
const HARMLESS_HEADERS: [&str; 9] = [
    "host",
    "accept",
    "accept-language",
    "content-type",
    "origin",
    "range",
    "referer",
    "user-agent",
    "x-requested-with",
];
/// A larger body is not searched for secrets, because it is a list or an upload and not a sign-in.
const MAX_SEARCHED_BYTES: usize = 256 << 10;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

impl Headers {
    pub fn collect_secrets(&self, secrets: &mut Secrets) {
        for (name, value) in self.texts() {
            secrets.add_header(name, &value);
        }
    }

    fn mask(&mut self, mask: &SecretMask) {
        for (_, value) in &mut self.0 {
            *value = mask.bytes(value, MaskScope::Page).into_owned();
        }
    }
}

impl HttpRequest {
    fn collect_secrets(&self, secrets: &mut Secrets) {
        secrets.add_address(&self.url);
        self.headers.collect_secrets(secrets);
        if self.body.len() <= MAX_SEARCHED_BYTES {
            secrets.add_request_body(&String::from_utf8_lossy(&self.body));
        }
    }
}

impl HttpExchange {
    pub fn collect_secrets(&self, secrets: &mut Secrets) {
        let text = |body| String::from_utf8_lossy(body);
        self.request.collect_secrets(secrets);
        let Ok(response @ HttpResponse { headers, body, .. }) = &self.response else { return };
        headers.collect_secrets(secrets);
        if self.request.is_websocket() {
            for (part, message) in response.parts().filter(|(part, _)| part.length <= MAX_SEARCHED_BYTES) {
                if part.kind.is_sent() {
                    secrets.add_request_body(&text(message));
                } else {
                    secrets.add_reply(&text(message));
                }
            }
        } else if response.delivery.is_some()
            || (body.len() <= MAX_SEARCHED_BYTES && body.trim_ascii_start().starts_with(b"{"))
        {
            secrets.add_reply(&text(body));
            secrets.add_issued_tokens(&text(body));
        }
        if headers.lower_case("content-type").contains("html") {
            secrets.add_page(&text(body));
            secrets.add_issued_tokens(&text(body));
        }
    }
}

/// An archive that is read with its secrets masked.
pub struct MaskedArchive {
    reader: WarcReader,
    mask: SecretMask,
    /// For each address, the further request headers that tell its responses apart.
    needed_headers: HashMap<String, BTreeSet<String>>,
}

impl MaskedArchive {
    pub fn open(archive: &Archive, mask: SecretMask) -> io::Result<Self> {
        let reader = WarcReader::open(archive)?;
        Ok(Self { needed_headers: needed_headers(&reader), reader, mask })
    }

    /// Returns the exchanges in the order of their requests.
    pub fn exchanges(&mut self) -> impl Iterator<Item = io::Result<HttpExchange>> {
        self.reader.numbers().map(|number| {
            let exchange = whole_exchange(&mut self.reader, number)?;
            self.masked(exchange)
        })
    }

    /// Writes a copy. It is for sharing, so it gets the default permissions.
    pub fn copy_to(&mut self, copy: &Archive) -> io::Result<()> {
        let mut writer = WarcWriter::new(File::create(&copy.path)?, copy.bodies.clone())?;
        for exchange in self.exchanges() {
            writer.add(&exchange?)?;
        }
        writer.finish(&self.reader.timeline)
    }

    /// Returns whether whoever has the episode's seed might work out a secret from it.
    ///
    /// A page may have made a token from `Math.random`, or a key with which it encrypted a password.
    pub fn has_secret_from_seed(&mut self, secrets: &Secrets) -> io::Result<bool> {
        if secrets.has_password() {
            return Ok(true);
        }
        // The seed of a recording without a timeline gave the secure generator's values too.
        let seeded_all = self.reader.timeline.checkpoints.is_empty();
        let other_origins = SecretMask::of(&secrets.not_from_seed()).map_err(io::Error::other)?;
        let mut unexplained = named_tokens(&self.reader);
        unexplained.retain(|token, _| other_origins.text(token, MaskScope::Page) == *token);
        for number in self.reader.numbers() {
            if unexplained.is_empty() && !seeded_all {
                break;
            }
            let Ok(response) = whole_exchange(&mut self.reader, number)?.response else { continue };
            let head = response.headers.to_head("");
            let has =
                |text: &str| [&head, &response.body].iter().any(|part| memmem::find(part, text.as_bytes()).is_some());
            if seeded_all && (has("getRandomValues") || has("randomUUID")) {
                return Ok(true);
            }
            unexplained.retain(|token, first_sent| number >= *first_sent || !has(token));
        }
        Ok(!unexplained.is_empty())
    }

    fn masked(&self, mut exchange: HttpExchange) -> io::Result<HttpExchange> {
        let mask = &self.mask;
        let request = &mut exchange.request;
        let needed = self.needed_headers.get(&request.url);
        request
            .headers
            .remove(|name| !HARMLESS_HEADERS.contains(&name) && needed.is_none_or(|names| !names.contains(name)));
        request.url = mask.text(&request.url, MaskScope::Page);
        request.headers.mask(mask);
        request.body = masked_body(&request.body, mask, MaskScope::Prose)?.into_owned();
        let Ok(response) = &mut exchange.response else { return Ok(exchange) };
        response
            .headers
            .0
            .retain(|(name, value)| is_shareable(&name.to_lowercase(), &String::from_utf8_lossy(value), mask));
        response.headers.mask(mask);
        if request.is_websocket() {
            mask_messages(response, mask)?;
        } else if let Cow::Owned(body) = masked_body(&response.body, mask, MaskScope::Page)? {
            *response = std::mem::take(response).with_body(body);
        }
        Ok(exchange)
    }
}

/// Masks each message by itself, since masking may change its length.
fn mask_messages(socket: &mut HttpResponse, mask: &SecretMask) -> io::Result<()> {
    let mut body = Vec::new();
    let mut parts = Vec::new();
    for (part, message) in socket.parts() {
        let masked = masked_body(message, mask, if part.kind.is_sent() { MaskScope::Prose } else { MaskScope::Page })?;
        parts.push(super::Part { length: masked.len(), ..part });
        body.extend_from_slice(&masked);
    }
    socket.body = body;
    if let Some(delivery) = &mut socket.delivery {
        delivery.parts = parts;
    }
    Ok(())
}

/// Finds, for each address that gave several contents, the headers in which its requests differed.
fn needed_headers(reader: &WarcReader) -> HashMap<String, BTreeSet<String>> {
    let mut by_request = HashMap::<_, Vec<_>>::new();
    for (number, HttpExchange { request, .. }) in reader.exchanges().enumerate() {
        let headers = BTreeSet::from_iter(content_headers_of(request).0);
        by_request.entry((&request.url, &request.body)).or_default().push((headers, reader.body_digest(number)));
    }
    let mut needed = HashMap::<_, BTreeSet<_>>::new();
    for ((url, _), requests) in by_request {
        let (first_headers, first_content) = &requests[0];
        for (headers, _) in requests.iter().filter(|(_, content)| content != first_content) {
            let names = headers.symmetric_difference(first_headers).map(|(name, _)| name.clone());
            needed.entry(url.clone()).or_default().extend(names.filter(|name| !is_secret_name(name)));
        }
    }
    needed
}

/// Returns each token that a page sent under a secret's name, with the number of the first exchange that had it.
fn named_tokens(reader: &WarcReader) -> BTreeMap<String, usize> {
    let mut tokens = BTreeMap::new();
    for (number, exchange) in reader.exchanges().enumerate() {
        let mut request = exchange.request.clone();
        // Most cookies that pages make are for counting visitors, and only their names tell those from credentials.
        let cookies = request.headers.get("cookie").unwrap_or_default().replace("; ", "&");
        request.headers.remove(|name| name == "cookie");
        let mut secrets = Secrets::default();
        secrets.add_fields(&cookies);
        request.collect_secrets(&mut secrets);
        for token in secrets.into_tokens() {
            tokens.entry(token).or_insert(number);
        }
    }
    tokens
}

/// Returns whether a response header may stay in a shared archive.
///
/// Most headers and cookies stay, because a page's script may read them. One that is named like a secret stays only if
/// masking changes it, because a value can be too short to be masked.
fn is_shareable(name: &str, value: &str, mask: &SecretMask) -> bool {
    match name {
        "set-cookie" if is_http_only(value) => false,
        "set-cookie" => {
            let (name, value) = value.split(';').next().and_then(|pair| pair.split_once('=')).unwrap_or_default();
            !is_secret_name(name.trim()) || mask.text(value, MaskScope::Page) != value
        }
        _ => !is_secret_name(name) || name.starts_with("access-control-") || mask.text(value, MaskScope::Page) != value,
    }
}

/// Masks a body, also inside gzip, because pages compress what they send to analytics services.
fn masked_body<'a>(body: &'a [u8], mask: &SecretMask, scope: MaskScope) -> io::Result<Cow<'a, [u8]>> {
    let mut plain = Vec::new();
    if body.starts_with(GZIP_MAGIC)
        && MultiGzDecoder::new(body).take(MAX_BODY_BYTES as u64).read_to_end(&mut plain).is_ok()
        && let Cow::Owned(masked) = mask.bytes(&plain, scope)
    {
        let mut compressed = GzEncoder::new(Vec::new(), Compression::default());
        compressed.write_all(&masked)?;
        return compressed.finish().map(Cow::Owned);
    }
    Ok(mask.bytes(body, scope))
}

/// Collects the secrets of an archive. Returns whether it could be read to its end.
pub fn collect_secrets(archive: &Archive, secrets: &mut Secrets) -> io::Result<bool> {
    let mut reader = WarcReader::open(archive)?;
    for number in reader.numbers() {
        let Some(exchange) = reader.exchange_with_body(number) else { return Ok(false) };
        exchange.collect_secrets(secrets);
    }
    Ok(!reader.is_truncated)
}

fn whole_exchange(reader: &mut WarcReader, number: usize) -> io::Result<HttpExchange> {
    reader.exchange_with_body(number).ok_or(io::Error::other("it changed while it was read"))
}
