//! The user's own proxy, through which the gate then reaches public sites.

use std::str::FromStr;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use fast_socks5::client::{Config, Socks5Stream};
use fast_socks5::util::target_addr::TargetAddr;
use fast_socks5::{AuthenticationMethod, ReplyError, Socks5Command, SocksError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::{Host, Url};

/// May hold a password, so it has no `Debug`.
#[derive(Clone)]
pub struct Proxy {
    is_socks: bool,
    server: String,
    login: Option<(String, String)>,
}

/// The proxy works, and says that the site does not.
#[derive(Debug, thiserror::Error)]
#[error("cannot connect: the proxy says {0}")]
pub struct SiteFailed(String);

impl FromStr for Proxy {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = |url: Url| {
            let is_socks = matches!(url.scheme(), "socks5" | "socks5h");
            let server = format!("{}:{}", url.host_str()?, url.port_or_known_default().unwrap_or(1080));
            let plain = crate::text::unescape;
            let login = url.password().map(|password| (plain(url.username()), plain(password)));
            (is_socks || url.scheme() == "http").then_some(Self { is_socks, server, login })
        };
        Url::parse(text)
            .ok()
            .and_then(read)
            .context("write --proxy as http://HOST:PORT or socks5://HOST:PORT, with any USER:PASSWORD@ before the host")
    }
}

impl Proxy {
    /// Without the login.
    pub fn address(&self) -> String {
        format!("{}://{}", if self.is_socks { "socks5" } else { "http" }, self.server)
    }

    pub async fn reach(&self) -> Result<TcpStream> {
        TcpStream::connect(&self.server)
            .await
            .with_context(|| format!("cannot connect to the proxy {}; check --proxy", self.address()))
    }

    /// The proxy is given the name, so that it finds the servers that are near to it.
    pub(super) async fn tunnel(&self, host: &Host, port: u16) -> Result<TcpStream> {
        let stream = self.reach().await?;
        if self.is_socks { self.socks(stream, host, port).await } else { self.http(stream, host, port).await }
    }

    async fn socks(&self, stream: TcpStream, host: &Host, port: u16) -> Result<TcpStream> {
        let login =
            self.login.clone().map(|(username, password)| AuthenticationMethod::Password { username, password });
        // Its errors quote the login.
        let Ok(mut socks) = Socks5Stream::use_stream(stream, login, Config::default()).await else {
            bail!("the proxy refused the login, or does not speak SOCKS5; check --proxy");
        };
        let name = host.to_string().replace(['[', ']'], "");
        match socks.request(Socks5Command::TCPConnect, TargetAddr::Domain(name, port)).await {
            Ok(_) => Ok(socks.get_socket()),
            Err(SocksError::ReplyError(error)) if !matches!(error, ReplyError::ConnectionNotAllowed) => {
                bail!(SiteFailed(error.to_string()))
            }
            Err(error) => bail!("the proxy refused {host}:{port}: {error}"),
        }
    }

    async fn http(&self, mut stream: TcpStream, host: &Host, port: u16) -> Result<TcpStream> {
        let basic = |(user, password): &(String, String)| BASE64_STANDARD.encode(format!("{user}:{password}"));
        let login = self.login.as_ref().map(|login| format!("Proxy-Authorization: Basic {}\r\n", basic(login)));
        let request =
            format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{}\r\n", login.unwrap_or_default());
        stream.write_all(request.as_bytes()).await?;
        // Byte by byte, since whatever follows the head is the site's.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < 16_384 {
            head.push(stream.read_u8().await.context("the proxy hung up")?);
        }
        match String::from_utf8_lossy(&head).split(' ').nth(1).and_then(|status| status.parse().ok()) {
            Some(200..300) => Ok(stream),
            Some(status @ 500..600) => bail!(SiteFailed(format!("HTTP {status}"))),
            Some(status) => bail!(
                "the proxy answered {status} for {host}:{port}; check its login, and that it allows CONNECT to that port"
            ),
            None => bail!("the proxy does not speak HTTP; check --proxy"),
        }
    }
}
