//! The secrets in an exchange, and the exchange without them.

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::{Headers, HttpExchange, HttpResponse, LARGEST_BODY, Reader, Writer};
use crate::text::secret::{Mask, Scope, Secrets, is_http_only, is_secret_name};

/// A masked request keeps only these headers, since a site may give a secret any name and a replay needs none.
const HARMLESS: [&str; 5] = ["host", "accept", "accept-language", "content-type", "user-agent"];
/// A larger body is a list or an upload, and no sign-in.
const LARGEST_SEARCHED: usize = 256 << 10;

impl Headers {
    pub fn collect_secrets(&self, secrets: &mut Secrets) {
        self.0.iter().for_each(|(name, value)| secrets.add_header(name, value));
    }

    fn mask(&mut self, mask: &Mask) {
        self.0.iter_mut().for_each(|(_, value)| *value = mask.text(value, Scope::Page));
    }
}

impl HttpExchange {
    pub fn collect_secrets(&self, secrets: &mut Secrets) {
        let text = |body| String::from_utf8_lossy(body);
        secrets.add_address(&self.request.url);
        self.request.headers.collect_secrets(secrets);
        if self.request.body.len() <= LARGEST_SEARCHED {
            secrets.add_request_body(&text(&self.request.body));
        }
        let Ok(HttpResponse { headers, body, .. }) = &self.answer else { return };
        headers.collect_secrets(secrets);
        if body.len() <= LARGEST_SEARCHED && body.trim_ascii_start().starts_with(b"{") {
            secrets.add_reply(&text(body));
            secrets.add_issued_tokens(&text(body));
        } else if headers.get("content-type").is_some_and(|kind| kind.contains("html")) {
            secrets.add_page(&text(body));
            secrets.add_issued_tokens(&text(body));
        }
    }

    fn masked(mut self, mask: &Mask) -> io::Result<Self> {
        let request = &mut self.request;
        request.url = mask.text(&request.url, Scope::Page);
        request.headers.remove(|name| !HARMLESS.contains(&name));
        request.headers.mask(mask);
        request.body = masked_body(&request.body, mask, Scope::Prose)?.into_owned();
        if let Ok(response) = &mut self.answer {
            response.headers.0.retain(|(name, value)| is_shareable(&name.to_lowercase(), value, mask));
            response.headers.mask(mask);
            if let Cow::Owned(body) = masked_body(&response.body, mask, Scope::Page)? {
                *response = std::mem::take(response).with_body(body);
            }
        }
        Ok(self)
    }
}

/// A page's script may read a response's headers and cookies, so they stay. One that is named like a secret stays only
/// if masking changes it, since a value can be too short to be masked.
fn is_shareable(name: &str, value: &str, mask: &Mask) -> bool {
    match name {
        "set-cookie" if is_http_only(value) => false,
        "set-cookie" => {
            let (name, value) = value.split(';').next().and_then(|pair| pair.split_once('=')).unwrap_or_default();
            !is_secret_name(name.trim()) || mask.text(value, Scope::Page) != value
        }
        _ => !is_secret_name(name) || name.starts_with("access-control-") || mask.text(value, Scope::Page) != value,
    }
}

/// Pages compress what they send to analytics services.
fn masked_body<'a>(body: &'a [u8], mask: &Mask, scope: Scope) -> io::Result<Cow<'a, [u8]>> {
    let mut plain = Vec::new();
    if body.starts_with(b"\x1f\x8b")
        && MultiGzDecoder::new(body).take(LARGEST_BODY as u64).read_to_end(&mut plain).is_ok()
        && let Cow::Owned(masked) = mask.bytes(&plain, scope)
    {
        let mut compressed = GzEncoder::new(Vec::new(), Compression::default());
        compressed.write_all(&masked)?;
        return compressed.finish().map(Cow::Owned);
    }
    Ok(mask.bytes(body, scope))
}

/// Those of a whole archive.
pub fn collect_secrets(archive: &Path, secrets: &mut Secrets) -> io::Result<()> {
    each_exchange(archive, |exchange| {
        exchange.collect_secrets(secrets);
        Ok(())
    })
}

/// The copy is for sharing, so it can be read as any new file can.
pub fn copy_masked(from: &Path, to: &Path, mask: &Mask) -> io::Result<()> {
    let mut writer = Writer::new(std::fs::File::create(to)?)?;
    each_exchange(from, |exchange| writer.add(&exchange.masked(mask)?))?;
    writer.finish()
}

fn each_exchange(archive: &Path, mut take: impl FnMut(HttpExchange) -> io::Result<()>) -> io::Result<()> {
    let mut reader = Reader::open(archive)?;
    let count = reader.exchanges().len();
    (0..count).try_for_each(|index| take(reader.whole(index).ok_or(io::Error::other("it changed while it was read"))?))
}
