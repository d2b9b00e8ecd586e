//! Serves the practice web, a set of fictional Korean sites that are built into the binary, on a loopback port.
//!
//! The server keeps no state. What a visitor has done lives in a cookie, so episodes cannot see each other.

mod page;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use rust_embed::Embed;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::env::search::{Document, PageFolder};
use crate::text;
use page::PageRequest;

/// Each site has one folder, which is named after its host.
#[derive(Embed)]
#[folder = "tasks/practice/sites"]
struct SiteFiles;

/// The running server. Dropping it stops it.
pub struct PracticeServer {
    pub address: SocketAddr,
    _task: AbortOnDropHandle<std::io::Result<()>>,
}

impl PracticeServer {
    /// Serves every site on one port, and a user's folder as one more site. Port 0 means any free port.
    pub async fn start(port: u16, folder: Option<PageFolder>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .with_context(|| format!("cannot serve the practice sites on port {port}; choose another port"))?;
        let address = listener.local_addr()?;
        let router = Router::new().fallback(respond).with_state(folder.map(Arc::new));
        let serving = axum::serve(listener, router);
        Ok(Self { address, _task: AbortOnDropHandle::new(tokio::spawn(serving.into_future())) })
    }
}

/// Returns each host name that the server answers for, with the server's address.
pub fn routes(server: SocketAddr) -> impl Iterator<Item = (String, SocketAddr)> {
    hosts().into_iter().chain([PageFolder::HOST.to_owned()]).map(move |host| (host, server))
}

/// Returns the sites' host names, sorted.
pub fn hosts() -> Vec<String> {
    let mut hosts: Vec<_> = SiteFiles::iter().filter_map(|path| Some(path.split_once('/')?.0.to_owned())).collect();
    hosts.sort();
    hosts.dedup();
    hosts
}

/// Returns the pages that each site's `_sitemap.txt` lists, as a new visitor sees them.
pub fn documents() -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for host in hosts() {
        let sitemap = Url::parse(&format!("http://{host}/_sitemap"))?;
        for path in fetch(&sitemap).unwrap_or_default().split_whitespace() {
            let document = Document::of_html(sitemap.join(path)?, &fetch);
            documents.push(document.with_context(|| format!("the sitemap of {host} lists {path}, which is no page"))?);
        }
    }
    Ok(documents)
}

/// Renders a page without going through the server. Returns `None` unless the response is a success.
fn fetch(url: &Url) -> Option<String> {
    let request = PageRequest {
        host: url.host_str()?,
        method: "GET",
        path: url.path(),
        query: url.query().unwrap_or_default(),
        ..PageRequest::default()
    };
    let response = page::render(&request).ok()?;
    response.status().is_success().then(|| text::decode(response.body()))
}

async fn respond(
    State(folder): State<Option<Arc<PageFolder>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let header_text = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let host = header_text(header::HOST).split(':').next().unwrap_or_default();
    let path = uri.path();
    if host == PageFolder::HOST
        && let Some(folder) = folder
        && let Some((content_type, content)) = folder.get(path)
    {
        return ([(header::CONTENT_TYPE, content_type)], content).into_response();
    }
    // Files whose names begin with `_` hold a site's data and shared templates, which a visitor must not see.
    let is_private = path.contains("/_") || path.contains("/.");
    if is_private || !hosts().iter().any(|known| known == host) {
        return StatusCode::NOT_FOUND.into_response();
    }
    if path.starts_with("/static/") {
        return static_file(host, path);
    }
    let query = uri.query().unwrap_or_default();
    let request =
        PageRequest { host, method: method.as_str(), path, query, form: &body, cookies: header_text(header::COOKIE) };
    match page::render(&request) {
        Ok(response) => response.map(Body::from),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")).into_response(),
    }
}

fn static_file(host: &str, path: &str) -> Response {
    let Some(file) = SiteFiles::get(&format!("{host}{path}")) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let content_type = format!("{}; charset=utf-8", mime_guess::from_path(path).first_or_octet_stream());
    ([(header::CONTENT_TYPE, content_type)], file.data).into_response()
}
