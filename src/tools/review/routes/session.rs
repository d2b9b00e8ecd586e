//! The routes for signing in and out. They keep the credential in a cookie, and `access` decides what it means.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ReviewState;
use super::error::{ApiError, RouteResult};
use crate::domain::taxonomy::modes;
use crate::store::trace::Run;
use crate::tools::review::ReviewServer;
use crate::tools::review::access::{Team, Viewer};

const COOKIE_SECONDS: u32 = 30 * 24 * 60 * 60;

/// A route that takes a `Viewer` refuses everyone who has not signed in.
impl FromRequestParts<Arc<ReviewServer>> for Viewer {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, review: &Arc<ReviewServer>) -> RouteResult<Self> {
        let viewer = credentials(review, &parts.headers).find_map(|credential| review.team.viewer(credential));
        viewer.ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, "sign in first"))
    }
}

pub async fn current(State(review): ReviewState, headers: HeaderMap, viewer: RouteResult<Viewer>) -> Json<Value> {
    let index = review.index.lock();
    let viewer = viewer.ok();
    let sees_all = viewer.as_ref().is_some_and(|viewer| viewer.sees_all);
    let run_names = if sees_all { index.runs().map(Run::name).collect() } else { Vec::new() };
    Json(json!({
        "runs": run_names,
        "viewer": viewer,
        "needs_token": shared_token(&review, &headers).is_none(),
        "is_blind": review.team.is_blind,
        "has_training": index.episodes().any(|episode| episode.is_training()),
        "modes": modes(),
    }))
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum SignInRequest {
    /// Someone opened a link that has a token.
    Token { token: String },
    /// Someone who has the shared token entered a name.
    Name { name: String, lead: bool },
}

pub async fn sign_in(
    State(review): ReviewState,
    headers: HeaderMap,
    Json(request): Json<SignInRequest>,
) -> RouteResult<impl IntoResponse> {
    let team = &review.team;
    let invalid_link =
        || ApiError::new(StatusCode::UNAUTHORIZED, "that link is not valid; use one that gilnun review printed");
    let credential = match request {
        SignInRequest::Token { token } => match team.shared_token_in(&token) {
            Some(shared_token) => {
                // Someone who opens the shared link again keeps the name that they entered.
                let existing = credentials(&review, &headers).find(|credential| team.viewer(credential).is_some());
                existing.unwrap_or(shared_token).to_owned()
            }
            None if team.viewer(&token).is_some() => token,
            None => return Err(invalid_link()),
        },
        SignInRequest::Name { name, lead } => {
            let token = shared_token(&review, &headers).ok_or_else(invalid_link)?;
            Team::credential_for(token, &name, lead).map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, error))?
        }
    };
    Ok((set_cookie(&review, &credential), Json(team.viewer(&credential))))
}

/// The cookie keeps the shared token, so that the next person can enter their name.
pub async fn sign_out(State(review): ReviewState, headers: HeaderMap) -> impl IntoResponse {
    let credential = shared_token(&review, &headers).unwrap_or_default();
    (set_cookie(&review, credential), Json(json!({})))
}

/// Returns the credentials in the request's cookies.
fn credentials<'a>(review: &'a ReviewServer, headers: &'a HeaderMap) -> impl Iterator<Item = &'a str> {
    let lines = headers.get_all(header::COOKIE).iter();
    let cookies = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    cookies.filter_map(|cookie| {
        let cookie = str::from_utf8(cookie).ok()?.trim();
        cookie.strip_prefix(&review.cookie_name)?.strip_prefix('=')
    })
}

/// Returns the shared token, if this browser has opened the shared link.
fn shared_token<'a>(review: &'a ReviewServer, headers: &HeaderMap) -> Option<&'a str> {
    credentials(review, headers).find_map(|credential| review.team.shared_token_in(credential))
}

/// An empty credential removes the cookie.
fn set_cookie(review: &ReviewServer, credential: &str) -> [(HeaderName, String); 1] {
    let name = &review.cookie_name;
    let seconds = if credential.is_empty() { 0 } else { COOKIE_SECONDS };
    [(header::SET_COOKIE, format!("{name}={credential}; Path=/; HttpOnly; SameSite=Strict; Max-Age={seconds}"))]
}
