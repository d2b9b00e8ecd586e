//! The app's addresses. No part of one ever becomes a path: episodes and pictures are named by ids and numbers.

use std::sync::Arc;

use anyhow::Context;
use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use jiff::Timestamp;
use parking_lot::MutexGuard;
use rust_embed::Embed;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::access::{Team, Viewer};
use super::catalog::Catalog;
use super::listing::{self, Filter};
use super::queue::{Turn, Wish};
use super::{Review, detail};
use crate::domain::label::{Annotation, Label};
use crate::domain::taxonomy::modes;
use crate::eval::report::{Format, JudgeChoice, Report};
use crate::store::trace::{EpisodeId, Run};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const REPORT_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'; sandbox";
const MOST_SIBLINGS: usize = 30;

#[derive(Embed)]
#[folder = "src/tools/review/app"]
struct App;

type Shared = State<Arc<Review>>;
type Answer<T = Json<Value>> = Result<T, Refusal>;

pub fn all(review: Arc<Review>) -> Router {
    Router::new()
        .route("/api/session", get(session).post(sign_in).delete(sign_out))
        .route("/api/queue", post(queue))
        .route("/api/report", get(report))
        .route("/api/episodes", get(list))
        .route("/api/episodes/{id}", get(episode))
        .route("/api/episodes/{id}/labels", post(save))
        .route("/api/episodes/{id}/difference", get(difference))
        .route("/api/episodes/{id}/steps/{step}", get(exchange))
        .route("/api/episodes/{id}/steps/{step}/screenshot", get(screenshot))
        .route("/api/episodes/{id}/steps/{step}/images/{number}", get(sent_image))
        .fallback(get(asset))
        .layer(middleware::from_fn_with_state(review.clone(), guard))
        .with_state(review)
}

struct Refusal(StatusCode, String);

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        let error = format!("{:#}", error.into());
        tracing::warn!("{error}");
        Self(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1}))).into_response()
    }
}

fn refuse(status: StatusCode, why: impl ToString) -> Refusal {
    Refusal(status, why.to_string())
}

fn missing() -> Refusal {
    refuse(StatusCode::NOT_FOUND, "there is nothing at this address")
}

async fn guard(State(review): Shared, request: Request, next: Next) -> Response {
    let mut response = match review.team.refusal(request.headers()) {
        Some(why) => refuse(StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

impl FromRequestParts<Arc<Review>> for Viewer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, review: &Arc<Review>) -> Result<Self, Response> {
        let viewer = review.passes(&parts.headers).find_map(|pass| review.team.viewer(pass));
        viewer.ok_or_else(|| refuse(StatusCode::UNAUTHORIZED, "sign in first").into_response())
    }
}

impl Review {
    /// With every label that has been stored.
    fn current(&self) -> anyhow::Result<MutexGuard<'_, Catalog>> {
        let mut catalog = self.catalog.lock();
        catalog.catch_up().map(|()| catalog)
    }

    /// Its run, its slot, and whether the viewer may know all of it. Reading it then holds no one else up.
    fn locate(&self, id: &str, viewer: &Viewer) -> Answer<(Arc<Run>, EpisodeId, bool)> {
        let catalog = self.catalog.lock();
        let item = catalog.find(id).ok_or_else(missing)?;
        Ok((item.run.clone(), item.entry.episode.id(), viewer.knows(item)))
    }

    /// Those in the request's cookies.
    fn passes<'a>(&'a self, headers: &'a HeaderMap) -> impl Iterator<Item = &'a str> {
        let cookies =
            headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        cookies.filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(&self.cookie)?.strip_prefix('='))
    }

    /// Present if the browser has been given the link that all share.
    fn shared_token(&self, headers: &HeaderMap) -> Option<&str> {
        self.passes(headers).find_map(|pass| self.team.shared_token_in(pass))
    }

    /// An empty pass removes the cookie.
    fn giving(&self, pass: &str) -> [(header::HeaderName, String); 1] {
        let seconds = if pass.is_empty() { 0 } else { 30 * 86_400 };
        [(header::SET_COOKIE, format!("{}={pass}; Path=/; HttpOnly; SameSite=Strict; Max-Age={seconds}", self.cookie))]
    }
}

/// Every view's address gives the same page.
async fn asset(uri: Uri) -> Answer<Response> {
    let name = match uri.path().strip_prefix("/app/") {
        Some(name) => App::iter().find(|known| known == name).ok_or_else(missing)?,
        None if uri.path().starts_with("/api/") => return Err(missing()),
        None => "index.html".into(),
    };
    let kind = format!("{}; charset=utf-8", mime_guess::from_path(&*name).first_or_text_plain());
    Ok(([(header::CONTENT_TYPE, kind)], App::get(&name).ok_or_else(missing)?.data).into_response())
}

async fn session(State(review): Shared, headers: HeaderMap, viewer: Result<Viewer, Response>) -> Json<Value> {
    let (catalog, viewer) = (review.catalog.lock(), viewer.ok());
    Json(json!({
        "runs": Vec::from_iter(catalog.runs().filter(|_| viewer.as_ref().is_some_and(|viewer| viewer.sees_all)).map(Run::name)),
        "viewer": viewer,
        "needs_token": review.shared_token(&headers).is_none(),
        "is_blind": review.team.is_blind,
        "has_training": catalog.items().any(|item| item.truth.is_some()),
        "modes": modes(),
    }))
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Claim {
    Token { token: String },
    Name { name: String, lead: bool },
}

async fn sign_in(State(review): Shared, headers: HeaderMap, Json(claim): Json<Claim>) -> Answer<impl IntoResponse> {
    let team = &review.team;
    let pass = match claim {
        // Opening the shared link again keeps the name that was given.
        Claim::Token { token } if team.shared_token_in(&token).is_some() => review
            .passes(&headers)
            .find(|pass| team.viewer(pass).is_some())
            .or(team.shared_token_in(&token))
            .map(str::to_owned),
        Claim::Token { token } => Some(token).filter(|token| team.viewer(token).is_some()),
        Claim::Name { name, lead } => {
            let pass = review.shared_token(&headers).map(|token| Team::pass_for(token, &name, lead));
            pass.transpose().map_err(|why| refuse(StatusCode::BAD_REQUEST, why))?
        }
    };
    let pass =
        pass.ok_or(refuse(StatusCode::UNAUTHORIZED, "that link is not valid; use one that gilnun review printed"))?;
    Ok((review.giving(&pass), Json(team.viewer(&pass))))
}

/// The shared token stays, so that the next person can give their name.
async fn sign_out(State(review): Shared, headers: HeaderMap) -> impl IntoResponse {
    (review.giving(review.shared_token(&headers).unwrap_or_default()), Json(json!({})))
}

async fn list(State(review): Shared, viewer: Viewer, Query(filter): Query<Filter>) -> Answer {
    block_in_place(|| Ok(Json(listing::page(&*review.current()?, &viewer, &filter))))
}

async fn queue(State(review): Shared, viewer: Viewer, Json(wish): Json<Wish>) -> Answer<Json<Turn>> {
    block_in_place(|| Ok(Json(review.queue.lock().next(&*review.current()?, &viewer.name, wish))))
}

async fn episode(
    State(review): Shared,
    viewer: Viewer,
    Path(id): Path<String>,
    Query(filter): Query<Filter>,
) -> Answer {
    block_in_place(|| {
        let catalog = review.current()?;
        let item = catalog.find(&id).ok_or_else(missing)?;
        let (run, episode_id, knows) = (item.run.clone(), item.entry.episode.id(), viewer.knows(item));
        let siblings =
            catalog.items().filter(|other| other.entry.episode.task.id == episode_id.task && other.card.id != id);
        let siblings = siblings.filter(|other| other.truth.is_none() && item.truth.is_none()).take(MOST_SIBLINGS);
        let mut answer = json!({
            "row": listing::row(item, &viewer),
            "history": knows.then_some(&item.entry.labels),
            "siblings": Vec::from_iter(siblings.map(|other| listing::row(other, &viewer))),
            "neighbours": filter.neighbours(&catalog, &viewer, &id),
        });
        drop(catalog);
        answer["episode"] = detail::episode(&run, &episode_id, knows)?;
        Ok(Json(answer))
    })
}

#[derive(Deserialize)]
struct Saving {
    id: uuid::Uuid,
    /// Who and what the page took itself to be labelling.
    annotator: String,
    attempt: u32,
    #[serde(default)]
    adjudicates: bool,
    #[serde(flatten)]
    ruling: Annotation,
}

async fn save(State(review): Shared, viewer: Viewer, Path(id): Path<String>, Json(saving): Json<Saving>) -> Answer {
    block_in_place(|| {
        let mut catalog = review.current()?;
        let item = catalog.find(&id).ok_or_else(missing)?;
        let (episode, Saving { annotator, attempt, adjudicates, .. }) = (&item.entry.episode, &saving);
        if *annotator != viewer.name {
            return Err(refuse(
                StatusCode::CONFLICT,
                format!("this browser is now signed in as {}; reload the page", viewer.name),
            ));
        } else if *attempt != episode.attempt {
            return Err(refuse(StatusCode::CONFLICT, "the episode has been run again; reload the page"));
        } else if *adjudicates && !viewer.is_lead {
            return Err(refuse(StatusCode::FORBIDDEN, "only a lead may adjudicate"));
        }
        let label = Label {
            id: saving.id.to_string(),
            task: episode.task.id.clone(),
            repeat: episode.repeat,
            attempt: *attempt,
            adjudicates: *adjudicates,
            ruling: saving.ruling.checked(episode.totals.steps).map_err(|why| refuse(StatusCode::BAD_REQUEST, why))?,
            blind: !viewer.knows(item),
            annotator: viewer.name,
            made: Timestamp::now(),
        };
        catalog.save(&id, label).context("the label could not be stored")?;
        Ok(Json(json!({})))
    })
}

async fn exchange(State(review): Shared, viewer: Viewer, Path((id, step)): Path<(String, usize)>) -> Answer {
    block_in_place(|| {
        let (run, episode_id, knows) = review.locate(&id, &viewer)?;
        Ok(Json(detail::exchange(run.step(&episode_id, step)?.ok_or_else(missing)?, knows)))
    })
}

async fn screenshot(
    State(review): Shared,
    viewer: Viewer,
    Path((id, step)): Path<(String, usize)>,
) -> Answer<Response> {
    picture(&review, &viewer, &id, |run, episode_id, _| {
        let seen = match run.step(episode_id, step)? {
            Some(step) => Some(step.observation),
            None => {
                run.episode(episode_id)?.filter(|episode| episode.totals.steps == step).and_then(|episode| episode.last)
            }
        };
        Ok(seen.and_then(|seen| Some(seen.screenshot?.name)))
    })
}

async fn sent_image(
    State(review): Shared,
    viewer: Viewer,
    Path((id, step, number)): Path<(String, usize, usize)>,
) -> Answer<Response> {
    picture(&review, &viewer, &id, |run, episode_id, _| {
        Ok(run.step(episode_id, step)?.and_then(|step| Some(step.turn.request?.images().nth(number)?.name.clone())))
    })
}

async fn difference(State(review): Shared, viewer: Viewer, Path(id): Path<String>) -> Answer<Response> {
    picture(&review, &viewer, &id, |run, episode_id, knows| {
        Ok(run.episode(episode_id)?.filter(|_| knows).and_then(|episode| episode.replay?.picture))
    })
}

/// Its type follows from its bytes, so whatever else a trace names is never served.
fn picture(
    review: &Review,
    viewer: &Viewer,
    id: &str,
    name: impl Fn(&Run, &EpisodeId, bool) -> anyhow::Result<Option<String>>,
) -> Answer<Response> {
    block_in_place(|| {
        let (run, episode_id, knows) = review.locate(id, viewer)?;
        let bytes =
            run.picture(&episode_id, &name(&run, &episode_id, knows)?.ok_or_else(missing)?).map_err(|_| missing())?;
        let kind = image::guess_format(&bytes).ok().filter(|format| format.reading_enabled()).ok_or_else(missing)?;
        Ok(([(header::CONTENT_TYPE, kind.to_mime_type()), (header::CACHE_CONTROL, "private, max-age=3600")], bytes)
            .into_response())
    })
}

#[derive(Deserialize)]
struct Subject {
    /// Without it, all are compared.
    run: Option<String>,
}

async fn report(State(review): Shared, viewer: Viewer, Query(subject): Query<Subject>) -> Answer<impl IntoResponse> {
    if !viewer.sees_all {
        return Err(refuse(
            StatusCode::FORBIDDEN,
            "the report names the models and the verdicts, so only a lead may read it",
        ));
    }
    block_in_place(|| {
        let mut runs = Vec::from_iter(review.catalog.lock().runs().cloned());
        runs.retain(|run| subject.run.as_ref().is_none_or(|name| *name == run.name()));
        if runs.is_empty() {
            return Err(missing());
        }
        let page = Report::of(&runs, JudgeChoice::default())?.render(Format::Html)?;
        Ok(([(header::CONTENT_SECURITY_POLICY, REPORT_POLICY)], Html(page)))
    })
}
