//! The practice web: fictional Korean sites, served from the binary on a loopback port.
//!
//! The server keeps no state. What a visitor has done lives in a cookie, so episodes cannot see each other.

mod page;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use rust_embed::Embed;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::env::search::{Document, Folder};
use crate::text;

/// One folder a site, named after its host.
#[derive(Embed)]
#[folder = "tasks/practice/sites"]
struct Sites;

/// The running server. Dropping it stops it.
pub struct Server {
    pub address: SocketAddr,
    _task: AbortOnDropHandle<std::io::Result<()>>,
}

impl Server {
    /// Serves every site, and a user's folder as one more, on one port; 0 takes any free one.
    pub async fn start(port: u16, folder: Option<Folder>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .with_context(|| format!("cannot serve the practice sites on port {port}; choose another port"))?;
        let address = listener.local_addr()?;
        let serving = axum::serve(listener, axum::Router::new().fallback(respond).with_state(folder.map(Arc::new)));
        Ok(Self { address, _task: AbortOnDropHandle::new(tokio::spawn(serving.into_future())) })
    }
}

/// Each name that leads to the server, with its address.
pub fn routes(server: SocketAddr) -> impl Iterator<Item = (String, SocketAddr)> {
    hosts().into_iter().chain([Folder::HOST.to_owned()]).map(move |host| (host, server))
}

/// The sites' host names, in order.
pub fn hosts() -> Vec<String> {
    let mut hosts: Vec<_> = Sites::iter().filter_map(|path| Some(path.split_once('/')?.0.to_owned())).collect();
    hosts.sort();
    hosts.dedup();
    hosts
}

/// The pages that the sites' `_sitemap.txt` list, as a new visitor sees them.
pub fn documents() -> Result<Vec<Document>> {
    let source = |url: &Url| {
        let (host, path, query) = (url.host_str()?, url.path(), url.query().unwrap_or_default());
        let response = page::render(&page::Visit { host, method: "GET", path, query, ..Default::default() }).ok()?;
        response.status().is_success().then(|| text::decode(response.body()))
    };
    let mut documents = Vec::new();
    for host in hosts() {
        let sitemap = Url::parse(&format!("http://{host}/_sitemap"))?;
        for path in source(&sitemap).unwrap_or_default().split_whitespace() {
            let document = Document::of_html(sitemap.join(path)?, &source);
            documents.push(document.with_context(|| format!("the sitemap of {host} lists {path}, which is no page"))?);
        }
    }
    Ok(documents)
}

async fn respond(
    State(folder): State<Option<Arc<Folder>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let host = text(header::HOST).split(':').next().unwrap_or_default();
    let path = uri.path();
    if let Some((kind, content)) = folder.filter(|_| host == Folder::HOST).and_then(|folder| folder.get(path)) {
        return ([(header::CONTENT_TYPE, kind)], content).into_response();
    }
    if !hosts().iter().any(|known| known == host) || path.contains("/_") || path.contains("/.") {
        return StatusCode::NOT_FOUND.into_response();
    }
    if path.starts_with("/static/") {
        return asset(host, path);
    }
    let query = uri.query().unwrap_or_default();
    let visit = page::Visit { host, method: method.as_str(), path, query, form: &body, cookies: text(header::COOKIE) };
    match page::render(&visit) {
        Ok(response) => response.map(Body::from),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")).into_response(),
    }
}

fn asset(host: &str, path: &str) -> Response {
    let Some(file) = Sites::get(&format!("{host}{path}")) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = format!("{}; charset=utf-8", mime_guess::from_path(path).first_or_octet_stream());
    ([(header::CONTENT_TYPE, kind)], file.data).into_response()
}
