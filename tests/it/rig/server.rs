//! An HTTP server on loopback that remembers every request.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio_util::task::AbortOnDropHandle;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone, Debug)]
pub struct Hit {
    pub method: Method,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub at: Instant,
}

impl Hit {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn fields(&self) -> String {
        let escaped = format!("{}{}", self.query, String::from_utf8_lossy(&self.body)).replace('+', " ");
        percent_encoding::percent_decode_str(&escaped).decode_utf8_lossy().into_owned()
    }
}

#[derive(Clone)]
pub struct Page {
    status: u16,
    headers: HashMap<&'static str, String>,
    body: Vec<u8>,
    delay: Duration,
    /// Between the headers and the body.
    pause: Duration,
    ends: bool,
}

impl<T: AsRef<str>> From<T> for Page {
    fn from(html: T) -> Self {
        Self::bytes("text/html; charset=utf-8", format!("<!doctype html>{}", html.as_ref()))
    }
}

impl Page {
    pub fn bytes(kind: &str, body: impl Into<Vec<u8>>) -> Self {
        let headers = HashMap::from([("content-type", kind.to_owned()), ("cache-control", "no-store".to_owned())]);
        Self { status: 200, headers, body: body.into(), delay: Duration::ZERO, pause: Duration::ZERO, ends: true }
    }

    pub fn json(value: Value) -> Self {
        Self::bytes("application/json", value.to_string())
    }

    pub fn redirect(to: &str) -> Self {
        Self::from("").status(302).header("location", to)
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(name, value.to_owned());
        self
    }

    pub fn after(self, milliseconds: u64) -> Self {
        Self { delay: Duration::from_millis(milliseconds), ..self }
    }

    pub fn body_after(self, milliseconds: u64) -> Self {
        Self { pause: Duration::from_millis(milliseconds), ..self }
    }

    pub fn never_ending(self) -> Self {
        Self { ends: false, ..self }
    }

    pub fn never() -> Self {
        Self::from("").after(3_600_000)
    }

    pub(super) fn map_text(mut self, change: impl Fn(&str) -> String) -> Self {
        self.headers.values_mut().for_each(|value| *value = change(value));
        let body = String::from_utf8(self.body).map_or_else(|error| error.into_bytes(), |text| change(&text).into());
        Self { body, ..self }
    }
}

type Route = Arc<dyn Fn(&Hit) -> Page + Send + Sync>;

#[derive(Default)]
struct Books {
    routes: HashMap<String, Route>,
    hits: Vec<Hit>,
}

#[derive(Clone)]
pub struct Server {
    pub port: u16,
    books: Arc<Mutex<Books>>,
    _task: Arc<AbortOnDropHandle<std::io::Result<()>>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, books) = (listener.local_addr().unwrap().port(), Arc::<Mutex<Books>>::default());
        let shared = books.clone();
        let app = axum::Router::new()
            .fallback(move |method, uri, headers, body| respond(shared.clone(), method, uri, headers, body));
        let serving = axum::serve(listener, app.layer(DefaultBodyLimit::disable()));
        Self { port, books, _task: Arc::new(AbortOnDropHandle::new(RUNTIME.spawn(serving.into_future()))) }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn on(&self, path: &str, route: impl Fn(&Hit) -> Page + Send + Sync + 'static) {
        self.books.lock().routes.insert(path.to_owned(), Arc::new(route));
    }

    /// Gives these pages in turn, and the last one from then on.
    pub fn in_turn(&self, path: &str, pages: impl IntoIterator<Item = Page>) {
        let pages = Mutex::new(pages.into_iter().collect::<Vec<_>>());
        self.on(path, move |_| {
            let mut pages = pages.lock();
            if pages.len() > 1 { pages.remove(0) } else { pages[0].clone() }
        });
    }

    pub fn hits(&self) -> Vec<Hit> {
        self.books.lock().hits.clone()
    }
}

/// A port that refuses connections. It is one end of a connection, so no other test's server can take it meanwhile.
pub struct ClosedPort {
    pub port: u16,
    _held: (TcpListener, TcpStream),
}

impl ClosedPort {
    pub fn hold() -> Self {
        RUNTIME.block_on(async {
            let (listener, socket) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpSocket::new_v4().unwrap());
            socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
            let stream = socket.connect(listener.local_addr().unwrap()).await.unwrap();
            Self { port: stream.local_addr().unwrap().port(), _held: (listener, stream) }
        })
    }
}

async fn respond(books: Arc<Mutex<Books>>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let hit = Hit {
        method,
        path: uri.path().to_owned(),
        query: uri.query().unwrap_or("").to_owned(),
        headers,
        body,
        at: Instant::now(),
    };
    let route = books.lock().routes.get(&hit.path).cloned();
    books.lock().hits.push(hit.clone());
    let page = route
        .map_or_else(|| Page::from("없는 페이지").status(404), |route| tokio::task::block_in_place(|| route(&hit)));
    if !page.delay.is_zero() {
        tokio::time::sleep(page.delay).await;
    }
    let response =
        page.headers.iter().fold(Response::builder(), |response, (name, value)| response.header(*name, value));
    let Page { status, body, pause, ends, .. } = page;
    if pause.is_zero() && ends {
        return response.status(status).body(body.into()).unwrap();
    }
    let chunk = stream::once(tokio::time::sleep(pause)).map(move |()| std::io::Result::Ok(body.clone()));
    response.status(status).body(Body::from_stream(chunk.chain(stream::pending().take(usize::from(!ends))))).unwrap()
}
