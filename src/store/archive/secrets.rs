//! Finds the secrets in recorded traffic, and copies an archive with them masked. It never changes the original.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::warc::{WarcReader, WarcWriter};
use super::{Headers, HttpExchange, HttpResponse, MAX_BODY_BYTES};
use crate::text::secret::{MaskScope, SecretMask, Secrets, is_http_only, is_secret_name};

/// A masked request keeps only these headers, since a site may give a secret any name and a replay needs none.
const HARMLESS_HEADERS: [&str; 5] = ["host", "accept", "accept-language", "content-type", "user-agent"];
/// A larger body is not searched for secrets, because it is a list or an upload and not a sign-in.
const MAX_SEARCHED_BYTES: usize = 256 << 10;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

impl Headers {
    pub fn collect_secrets(&self, secrets: &mut Secrets) {
        for (name, value) in &self.0 {
            secrets.add_header(name, value);
        }
    }

    fn mask(&mut self, mask: &SecretMask) {
        for (_, value) in &mut self.0 {
            *value = mask.text(value, MaskScope::Page);
        }
    }
}

impl HttpExchange {
    pub fn collect_secrets(&self, secrets: &mut Secrets) {
        let text = |body| String::from_utf8_lossy(body);
        secrets.add_address(&self.request.url);
        self.request.headers.collect_secrets(secrets);
        if self.request.body.len() <= MAX_SEARCHED_BYTES {
            secrets.add_request_body(&text(&self.request.body));
        }
        let Ok(HttpResponse { headers, body, .. }) = &self.response else { return };
        headers.collect_secrets(secrets);
        if body.len() <= MAX_SEARCHED_BYTES && body.trim_ascii_start().starts_with(b"{") {
            secrets.add_reply(&text(body));
            secrets.add_issued_tokens(&text(body));
        } else if headers.get("content-type").is_some_and(|content_type| content_type.contains("html")) {
            secrets.add_page(&text(body));
            secrets.add_issued_tokens(&text(body));
        }
    }

    fn masked(mut self, mask: &SecretMask) -> io::Result<Self> {
        let request = &mut self.request;
        request.url = mask.text(&request.url, MaskScope::Page);
        request.headers.remove(|name| !HARMLESS_HEADERS.contains(&name));
        request.headers.mask(mask);
        request.body = masked_body(&request.body, mask, MaskScope::Prose)?.into_owned();
        if let Ok(response) = &mut self.response {
            response.headers.0.retain(|(name, value)| is_shareable(&name.to_lowercase(), value, mask));
            response.headers.mask(mask);
            if let Cow::Owned(body) = masked_body(&response.body, mask, MaskScope::Page)? {
                *response = std::mem::take(response).with_body(body);
            }
        }
        Ok(self)
    }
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
pub fn collect_secrets(archive: &Path, secrets: &mut Secrets) -> io::Result<bool> {
    for_each_exchange(archive, |exchange| {
        exchange.collect_secrets(secrets);
        Ok(())
    })
}

/// Writes a masked copy of an archive. The copy is for sharing, so it gets the default permissions.
pub fn copy_masked(from: &Path, to: &Path, mask: &SecretMask) -> io::Result<()> {
    let mut writer = WarcWriter::new(File::create(to)?)?;
    for_each_exchange(from, |exchange| writer.add(&exchange.masked(mask)?))?;
    writer.finish()
}

/// Returns whether the archive could be read to its end.
fn for_each_exchange(archive: &Path, mut visit: impl FnMut(HttpExchange) -> io::Result<()>) -> io::Result<bool> {
    let mut reader = WarcReader::open(archive)?;
    let count = reader.exchanges().len();
    for index in 0..count {
        let exchange = reader.exchange_with_body(index).ok_or(io::Error::other("it changed while it was read"))?;
        visit(exchange)?;
    }
    Ok(!reader.is_truncated)
}
