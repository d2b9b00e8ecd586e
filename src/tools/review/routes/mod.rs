//! The app's HTTP routes. No part of a URL ever becomes a file path: episodes and pictures have ids and numbers.

mod episodes;
mod error;
mod session;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use rust_embed::Embed;
use serde::Deserialize;
use tokio::task::block_in_place;

use super::ReviewServer;
use super::access::Viewer;
use crate::eval::report::{Format, JudgeChoice, Report};
use crate::files::limit;
use error::{ApiError, RouteResult};

const APP_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";
const REPORT_SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'; sandbox";
/// Every response gets these headers, unless its route has set them.
const DEFAULT_HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", APP_SECURITY_POLICY),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

#[derive(Embed)]
#[folder = "src/tools/review/app"]
struct AppFiles;

type ReviewState = State<Arc<ReviewServer>>;

pub fn router(review: Arc<ReviewServer>) -> Router {
    Router::new()
        .route("/api/session", get(session::current).post(session::sign_in).delete(session::sign_out))
        .route("/api/queue", post(episodes::next_in_queue))
        .route("/api/report", get(report))
        .route("/api/episodes", get(episodes::list))
        .route("/api/episodes/{id}", get(episodes::one))
        .route("/api/episodes/{id}/labels", post(episodes::save_label))
        .route("/api/episodes/{id}/difference", get(episodes::replay_difference))
        .route("/api/episodes/{id}/steps/{step}", get(episodes::model_call))
        .route("/api/episodes/{id}/steps/{step}/screenshot", get(episodes::screenshot))
        .route("/api/episodes/{id}/steps/{step}/actions/{action}/picture", get(episodes::picture_read))
        .route("/api/episodes/{id}/steps/{step}/images/{number}", get(episodes::prompt_image))
        .fallback(get(app_file))
        .layer(DefaultBodyLimit::max(limit::MAX_REQUEST_BYTES))
        .layer(middleware::from_fn_with_state(review.clone(), secure))
        .with_state(review)
}

/// Refuses requests from other sites, and adds the security headers.
async fn secure(State(review): ReviewState, request: Request, next: Next) -> Response {
    let mut response = match review.team.reason_to_refuse(request.headers()) {
        Some(reason) => ApiError::new(StatusCode::FORBIDDEN, reason).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in DEFAULT_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Serves the app's own files. The address of any view gets `index.html`, whose script then draws that view.
async fn app_file(uri: Uri) -> RouteResult<Response> {
    let name = match uri.path().strip_prefix("/app/") {
        Some(name) => AppFiles::iter().find(|known| known == name).ok_or_else(ApiError::not_found)?,
        None if uri.path().starts_with("/api/") => return Err(ApiError::not_found()),
        None => "index.html".into(),
    };
    let file = AppFiles::get(&name).ok_or_else(ApiError::not_found)?;
    let content_type = format!("{}; charset=utf-8", mime_guess::from_path(&*name).first_or_text_plain());
    Ok(([(header::CONTENT_TYPE, content_type)], file.data).into_response())
}

#[derive(Deserialize)]
struct ReportQuery {
    /// Without a run's name, the report compares all the runs.
    run: Option<String>,
}

async fn report(State(review): ReviewState, viewer: Viewer, Query(query): Query<ReportQuery>) -> RouteResult<Response> {
    if !viewer.sees_all {
        let reason = "the report names the models and the verdicts, so only a lead may read it";
        return Err(ApiError::new(StatusCode::FORBIDDEN, reason));
    }
    block_in_place(|| {
        let mut runs = Vec::from_iter(review.index.lock().runs().cloned());
        runs.retain(|run| query.run.as_ref().is_none_or(|name| *name == run.name()));
        if runs.is_empty() {
            return Err(ApiError::not_found());
        }
        let page = Report::of(&runs, JudgeChoice::default())?.render(Format::Html)?;
        Ok(([(header::CONTENT_SECURITY_POLICY, REPORT_SECURITY_POLICY)], Html(page)).into_response())
    })
}
