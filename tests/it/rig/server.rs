//! An HTTP server on loopback that remembers every request.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone, Debug)]
pub struct HttpRequest {
    pub method: Method,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub at: Instant,
}

impl HttpRequest {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Returns the query and the body, unescaped.
    pub fn fields(&self) -> String {
        let escaped = format!("{}{}", self.query, String::from_utf8_lossy(&self.body)).replace('+', " ");
        percent_encoding::percent_decode_str(&escaped).decode_utf8_lossy().into_owned()
    }
}

/// An HTTP response. A string converts to an HTML page.
#[derive(Clone)]
pub struct Page {
    status: u16,
    headers: BTreeMap<&'static str, Vec<u8>>,
    body: Vec<u8>,
    /// The milliseconds before the headers.
    delay: u64,
    signal: Option<Arc<Notify>>,
    /// The milliseconds between the headers and the body.
    body_delay: u64,
    body_signal: Option<Arc<Notify>>,
    /// Further parts of the body, each with the milliseconds before it.
    later_parts: Box<[(u64, String)]>,
    ends: bool,
    is_cut: bool,
}

impl<T: AsRef<str>> From<T> for Page {
    fn from(html: T) -> Self {
        Self::bytes("text/html; charset=utf-8", format!("<!doctype html>{}", html.as_ref()))
    }
}

impl Page {
    pub fn bytes(kind: &str, body: impl Into<Vec<u8>>) -> Self {
        let headers = BTreeMap::from([("content-type", kind.into()), ("cache-control", "no-store".into())]);
        Self {
            status: 200,
            headers,
            body: body.into(),
            delay: 0,
            signal: None,
            body_delay: 0,
            body_signal: None,
            later_parts: Box::default(),
            ends: true,
            is_cut: false,
        }
    }

    pub fn json(value: Value) -> Self {
        Self::bytes("application/json", value.to_string())
    }

    pub fn redirect(to: &str) -> Self {
        Self::from("").status(302).header("location", to)
    }

    /// Sends one more part of the body, this long after the one before.
    pub fn then_after(self, milliseconds: u64, part: &str) -> Self {
        let later_parts = self.later_parts.into_iter().chain([(milliseconds, part.to_owned())]).collect();
        Self { later_parts, ..self }
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(self, name: &'static str, value: &str) -> Self {
        self.raw_header(name, value.as_bytes())
    }

    pub fn raw_header(mut self, name: &'static str, value: &[u8]) -> Self {
        self.headers.insert(name, value.to_vec());
        self
    }

    pub fn delayed(self, milliseconds: u64) -> Self {
        Self { delay: milliseconds, ..self }
    }

    /// Sends nothing until the signal is given.
    pub fn after(self, signal: Arc<Notify>) -> Self {
        Self { signal: Some(signal), ..self }
    }

    pub fn body_delayed(self, milliseconds: u64) -> Self {
        Self { body_delay: milliseconds, ..self }
    }

    /// Sends the headers at once, and the body only when the signal is given.
    pub fn body_after(self, signal: Arc<Notify>) -> Self {
        Self { body_signal: Some(signal), ..self }
    }

    /// Sends the body, and then keeps the response open for ever.
    pub fn never_ending(self) -> Self {
        Self { ends: false, ..self }
    }

    /// Sends the body, and then breaks the connection.
    pub fn cut_off(self) -> Self {
        Self { is_cut: true, ..self.then_after(200, "") }
    }

    pub fn never_answering() -> Self {
        Self::from("").delayed(3_600_000)
    }

    fn into_body(self) -> Body {
        if self.body_delay == 0 && self.body_signal.is_none() && self.later_parts.is_empty() && self.ends {
            return self.body.into();
        }
        let content = stream::once(async move {
            tokio::time::sleep(Duration::from_millis(self.body_delay)).await;
            if let Some(signal) = self.body_signal {
                signal.notified().await;
            }
            std::io::Result::Ok(self.body)
        });
        let content = content.chain(stream::iter(self.later_parts).then(|(milliseconds, part)| async move {
            tokio::time::sleep(Duration::from_millis(milliseconds)).await;
            Ok(part.into_bytes())
        }));
        let content = content.chain(stream::iter(self.is_cut.then(|| Err(std::io::ErrorKind::BrokenPipe.into()))));
        if self.ends { Body::from_stream(content) } else { Body::from_stream(content.chain(stream::pending())) }
    }

    pub(super) fn map_text(mut self, change: impl Fn(&str) -> String) -> Self {
        for bytes in self.headers.values_mut().chain([&mut self.body]) {
            if let Ok(text) = str::from_utf8(bytes) {
                *bytes = change(text).into();
            }
        }
        self
    }
}

type Route = Arc<dyn Fn(&HttpRequest) -> Page + Send + Sync>;

#[derive(Default)]
struct State {
    routes: HashMap<String, Route>,
    requests: Vec<HttpRequest>,
}

#[derive(Clone)]
pub struct Server {
    pub port: u16,
    state: Arc<Mutex<State>>,
    _task: Arc<AbortOnDropHandle<std::io::Result<()>>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let app = axum::Router::new()
            .fallback(move |method, uri, headers, body| respond(shared.clone(), method, uri, headers, body));
        let serving = axum::serve(listener, app.layer(DefaultBodyLimit::disable()));
        Self { port, state, _task: Arc::new(AbortOnDropHandle::new(RUNTIME.spawn(serving.into_future()))) }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Sets or replaces the handler of a path.
    pub fn on(&self, path: &str, route: impl Fn(&HttpRequest) -> Page + Send + Sync + 'static) {
        self.state.lock().routes.insert(path.to_owned(), Arc::new(route));
    }

    /// Serves these pages one after another, and then keeps serving the last one.
    pub fn on_sequence(&self, path: &str, pages: impl IntoIterator<Item = Page>) {
        let pages = Mutex::new(pages.into_iter().collect::<Vec<_>>());
        self.on(path, move |_| {
            let mut pages = pages.lock();
            if pages.len() > 1 { pages.remove(0) } else { pages[0].clone() }
        });
    }

    pub fn requests(&self) -> Vec<HttpRequest> {
        self.state.lock().requests.clone()
    }
}

async fn respond(state: Arc<Mutex<State>>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let request = HttpRequest {
        method,
        path: uri.path().to_owned(),
        query: uri.query().unwrap_or("").to_owned(),
        headers,
        body,
        at: Instant::now(),
    };
    let route = state.lock().routes.get(&request.path).cloned();
    state.lock().requests.push(request.clone());
    let page = route
        .map_or_else(|| Page::from("없는 페이지").status(404), |route| tokio::task::block_in_place(|| route(&request)));
    if page.delay > 0 {
        tokio::time::sleep(Duration::from_millis(page.delay)).await;
    }
    if let Some(signal) = &page.signal {
        signal.notified().await;
    }
    let mut response = Response::builder().status(page.status);
    for (name, value) in &page.headers {
        response = response.header(*name, value.as_slice());
    }
    response.body(page.into_body()).unwrap()
}
