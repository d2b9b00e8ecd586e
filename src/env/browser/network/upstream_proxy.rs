//! Opens tunnels through the user's own HTTP or SOCKS5 proxy, by which public sites are then reached.

use std::str::FromStr;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use fast_socks5::client::{Config, Socks5Stream};
use fast_socks5::util::target_addr::TargetAddr;
use fast_socks5::{AuthenticationMethod, ReplyError, Socks5Command, SocksError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::{Host, Url};

use crate::text::percent_decode;

const DEFAULT_SOCKS_PORT: u16 = 1080;
const MAX_REPLY_HEAD_BYTES: usize = 16_384;

/// The user's proxy. It may hold a password, so it does not implement `Debug`.
#[derive(Clone)]
pub struct UpstreamProxy {
    is_socks: bool,
    server: String,
    login: Option<(String, String)>,
}

/// The proxy works, and says that the site does not.
#[derive(Debug, thiserror::Error)]
#[error("cannot connect: the proxy says {0}")]
pub struct SiteUnreachable(String);

impl FromStr for UpstreamProxy {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
            .context("write --proxy as http://HOST:PORT or socks5://HOST:PORT, with any USER:PASSWORD@ before the host")
    }
}

impl UpstreamProxy {
    fn parse(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let is_socks = match url.scheme() {
            "socks5" | "socks5h" => true,
            "http" => false,
            _ => return None,
        };
        let server = format!("{}:{}", url.host_str()?, url.port_or_known_default().unwrap_or(DEFAULT_SOCKS_PORT));
        let login = url.password().map(|password| (percent_decode(url.username()), percent_decode(password)));
        Some(Self { is_socks, server, login })
    }

    /// Returns the proxy's address without its login.
    pub fn address(&self) -> String {
        format!("{}://{}", if self.is_socks { "socks5" } else { "http" }, self.server)
    }

    /// Connects to the proxy itself.
    pub async fn connect(&self) -> Result<TcpStream> {
        TcpStream::connect(&self.server)
            .await
            .with_context(|| format!("cannot connect to the proxy {}; check --proxy", self.address()))
    }

    /// Connects to a site. The proxy is given the host's name, so that it finds the servers that are near to it.
    pub(super) async fn tunnel(&self, host: &Host, port: u16) -> Result<TcpStream> {
        let stream = self.connect().await?;
        if self.is_socks {
            self.socks_tunnel(stream, host, port).await
        } else {
            self.http_tunnel(stream, host, port).await
        }
    }

    async fn socks_tunnel(&self, stream: TcpStream, host: &Host, port: u16) -> Result<TcpStream> {
        let login =
            self.login.clone().map(|(username, password)| AuthenticationMethod::Password { username, password });
        // The library's error is not passed on, since it quotes the login.
        let Ok(mut socks) = Socks5Stream::use_stream(stream, login, Config::default()).await else {
            bail!("the proxy refused the login, or does not speak SOCKS5; check --proxy");
        };
        let name = host.to_string().replace(['[', ']'], "");
        match socks.request(Socks5Command::TCPConnect, TargetAddr::Domain(name, port)).await {
            Ok(_) => Ok(socks.get_socket()),
            Err(SocksError::ReplyError(error)) if !matches!(error, ReplyError::ConnectionNotAllowed) => {
                bail!(SiteUnreachable(error.to_string()))
            }
            Err(error) => bail!("the proxy refused {host}:{port}: {error}"),
        }
    }

    async fn http_tunnel(&self, mut stream: TcpStream, host: &Host, port: u16) -> Result<TcpStream> {
        let mut request = format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n");
        if let Some((user, password)) = &self.login {
            let credentials = BASE64_STANDARD.encode(format!("{user}:{password}"));
            request.push_str(&format!("Proxy-Authorization: Basic {credentials}\r\n"));
        }
        request.push_str("\r\n");
        stream.write_all(request.as_bytes()).await?;
        match reply_status(&read_reply_head(&mut stream).await?) {
            Some(200..300) => Ok(stream),
            Some(status @ 500..600) => bail!(SiteUnreachable(format!("HTTP {status}"))),
            Some(status) => bail!(
                "the proxy answered {status} for {host}:{port}; \
                 check its login, and that it allows CONNECT to that port"
            ),
            None => bail!("the proxy does not speak HTTP; check --proxy"),
        }
    }
}

/// Reads up to the blank line. It reads byte by byte, since whatever follows that line comes from the site.
async fn read_reply_head(stream: &mut TcpStream) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_REPLY_HEAD_BYTES {
        head.push(stream.read_u8().await.context("the proxy hung up")?);
    }
    Ok(head)
}

/// Returns the status of an HTTP reply. Only the status line is parsed, so an unusual header cannot fail the tunnel.
fn reply_status(head: &[u8]) -> Option<u16> {
    let status_line = head.trim_ascii_start().split_inclusive(|byte| *byte == b'\n').next()?;
    let mut reply = httparse::Response::new(&mut []);
    reply.parse(status_line).ok()?;
    reply.code
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_of_a_connect_reply_is_read_whatever_its_headers() {
        for (head, expected) in [
            ("HTTP/1.1 200 Connection established\r\n\r\n", Some(200)),
            ("HTTP/1.0 200 OK\r\nProxy-agent: tinyproxy\r\nnot a header\r\n\r\n", Some(200)),
            ("HTTP/1.1 200\r\n\r\n", Some(200)),
            ("HTTP/1.1 407 인증 필요\r\nProxy-Authenticate: Basic\r\n\r\n", Some(407)),
            ("HTTP/1.1 502 Bad Gateway\r\n\r\n", Some(502)),
            ("ERROR 200 unknown command\r\n\r\n", None),
            ("\r\n\r\n", None),
        ] {
            assert_eq!(reply_status(head.as_bytes()), expected, "{head:?}");
        }
    }
}
