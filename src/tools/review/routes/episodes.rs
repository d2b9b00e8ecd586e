//! The routes that list episodes, show their steps and pictures, and store labels.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use tokio::task::block_in_place;
use uuid::Uuid;

use super::ReviewState;
use super::error::{ApiError, RouteResult};
use crate::domain::label::{Annotation, Label};
use crate::store::trace::{EpisodeId, Run};
use crate::tools::review::access::Viewer;
use crate::tools::review::index::{EpisodeIndex, IndexedEpisode};
use crate::tools::review::listing::{self, EpisodeFilter};
use crate::tools::review::queue::{QueueRequest, ReviewAssignment};
use crate::tools::review::{ReviewServer, detail};

const MAX_SIBLINGS: usize = 30;

/// Everything that is needed to read an episode's files without keeping the index locked.
struct EpisodeHandle {
    run: Arc<Run>,
    id: EpisodeId,
    is_unblinded: bool,
}

impl EpisodeHandle {
    fn new(episode: IndexedEpisode, viewer: &Viewer) -> Self {
        Self { run: episode.run.clone(), id: episode.scored.episode.id(), is_unblinded: viewer.is_unblinded(episode) }
    }

    fn find(review: &ReviewServer, viewer: &Viewer, id: &str) -> RouteResult<Self> {
        let index = review.index.lock();
        Ok(Self::new(index.find(id).ok_or_else(ApiError::not_found)?, viewer))
    }
}

pub async fn list(State(review): ReviewState, viewer: Viewer, Query(filter): Query<EpisodeFilter>) -> RouteResult {
    block_in_place(|| {
        let index = review.index_with_latest_labels()?;
        Ok(Json(listing::page(&index, &viewer, &filter)))
    })
}

pub async fn next_in_queue(
    State(review): ReviewState,
    viewer: Viewer,
    Json(request): Json<QueueRequest>,
) -> RouteResult<Json<ReviewAssignment>> {
    block_in_place(|| {
        let mut queue = review.queue.lock();
        let index = review.index_with_latest_labels()?;
        Ok(Json(queue.next(&index, &viewer.name, request)))
    })
}

pub async fn one(
    State(review): ReviewState,
    viewer: Viewer,
    Path(id): Path<String>,
    Query(filter): Query<EpisodeFilter>,
) -> RouteResult {
    block_in_place(|| {
        let index = review.index_with_latest_labels()?;
        let episode = index.find(&id).ok_or_else(ApiError::not_found)?;
        let handle = EpisodeHandle::new(episode, &viewer);
        let mut response = json!({
            "row": listing::row(episode, &viewer),
            "history": handle.is_unblinded.then_some(&episode.scored.labels),
            "siblings": Vec::from_iter(siblings(&index, episode).into_iter().map(|other| listing::row(other, &viewer))),
            "neighbours": filter.neighbours(&index, &viewer, &id),
        });
        drop(index);
        response["episode"] = detail::episode(&handle.run, &handle.id, handle.is_unblinded)?;
        Ok(Json(response))
    })
}

/// Returns other episodes of the same task, for the side-by-side view. Training episodes are never compared.
fn siblings<'a>(index: &'a EpisodeIndex, episode: IndexedEpisode) -> Vec<IndexedEpisode<'a>> {
    if episode.is_training() {
        return Vec::new();
    }
    let task_id = &episode.scored.episode.task.id;
    let others = index.episodes().filter(|other| other.keys.id != episode.keys.id && !other.is_training());
    others.filter(|other| other.scored.episode.task.id == *task_id).take(MAX_SIBLINGS).collect()
}

#[derive(Deserialize)]
pub struct LabelRequest {
    id: Uuid,
    /// The annotator and the attempt that the page shows. The label is refused if either has changed since.
    annotator: String,
    attempt: u32,
    #[serde(default)]
    adjudicates: bool,
    #[serde(flatten)]
    annotation: Annotation,
}

pub async fn save_label(
    State(review): ReviewState,
    viewer: Viewer,
    Path(id): Path<String>,
    Json(request): Json<LabelRequest>,
) -> RouteResult {
    block_in_place(|| {
        let mut index = review.index_with_latest_labels()?;
        let episode = index.find(&id).ok_or_else(ApiError::not_found)?;
        let label = checked_label(request, episode, &viewer)?;
        index.save_label(&id, label).context("the label could not be stored")?;
        Ok(Json(json!({})))
    })
}

fn checked_label(request: LabelRequest, indexed: IndexedEpisode, viewer: &Viewer) -> RouteResult<Label> {
    let episode = &indexed.scored.episode;
    if request.annotator != viewer.name {
        let message = format!("this browser is now signed in as {}; reload the page", viewer.name);
        return Err(ApiError::new(StatusCode::CONFLICT, message));
    }
    if request.attempt != episode.attempt {
        return Err(ApiError::new(StatusCode::CONFLICT, "the episode has been run again; reload the page"));
    }
    if request.adjudicates && !viewer.is_lead {
        return Err(ApiError::new(StatusCode::FORBIDDEN, "only a lead may adjudicate"));
    }
    let annotation = request.annotation.validated(episode.totals.steps);
    Ok(Label {
        id: request.id.to_string(),
        task: episode.task.id.clone(),
        repeat: episode.repeat,
        attempt: request.attempt,
        annotator: request.annotator,
        adjudicates: request.adjudicates,
        ruling: annotation.map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, error))?,
        blind: !viewer.is_unblinded(indexed),
        made: Timestamp::now(),
    })
}

pub async fn model_call(
    State(review): ReviewState,
    viewer: Viewer,
    Path((id, step)): Path<(String, usize)>,
) -> RouteResult {
    block_in_place(|| {
        let episode = EpisodeHandle::find(&review, &viewer, &id)?;
        let mut step = episode.run.step(&episode.id, step)?.ok_or_else(ApiError::not_found)?;
        step.turn.request = episode.run.request(&episode.id, step.index)?;
        Ok(Json(detail::model_call(step, episode.is_unblinded)))
    })
}

/// The number after the last step gives the final screen.
pub async fn screenshot(
    State(review): ReviewState,
    viewer: Viewer,
    Path((id, step)): Path<(String, usize)>,
) -> RouteResult<Response> {
    picture(&review, &viewer, &id, |EpisodeHandle { run, id, .. }| {
        let observation = match run.step(id, step)? {
            Some(step) => Some(step.observation),
            None => run.episode(id)?.filter(|episode| episode.totals.steps == step).and_then(|episode| episode.last),
        };
        let is_whole = |image: &_| matches!(run.skip_damaged(run.whole_picture(id, image)), Ok(Some(_)));
        Ok(observation.and_then(|observation| observation.screenshot).filter(is_whole).map(|image| image.name))
    })
}

/// Serves the picture that a `read` action gave.
pub async fn picture_read(
    State(review): ReviewState,
    viewer: Viewer,
    Path((id, step, action)): Path<(String, usize, usize)>,
) -> RouteResult<Response> {
    picture(&review, &viewer, &id, |EpisodeHandle { run, id, .. }| {
        Ok(run.step(id, step)?.and_then(|step| Some(step.actions.get(action)?.result.picture()?.name.clone())))
    })
}

/// Serves an image that was sent to the model.
pub async fn prompt_image(
    State(review): ReviewState,
    viewer: Viewer,
    Path((id, step, number)): Path<(String, usize, usize)>,
) -> RouteResult<Response> {
    picture(&review, &viewer, &id, |EpisodeHandle { run, id, .. }| {
        let request = run.request(id, step)?;
        Ok(request.and_then(|request| request.images().nth(number).map(|image| image.name.clone())))
    })
}

/// Serves the picture that shows where a replay differed from the original.
pub async fn replay_difference(
    State(review): ReviewState,
    viewer: Viewer,
    Path(id): Path<String>,
) -> RouteResult<Response> {
    picture(&review, &viewer, &id, |EpisodeHandle { run, id, is_unblinded }| {
        let episode = run.episode(id)?.filter(|_| *is_unblinded);
        Ok(episode.and_then(|episode| episode.replay?.picture))
    })
}

/// Serves a picture from a trace. Its type is found from its bytes, so a file that is not a picture is never served.
fn picture(
    review: &ReviewServer,
    viewer: &Viewer,
    id: &str,
    find_name: impl Fn(&EpisodeHandle) -> Result<Option<String>>,
) -> RouteResult<Response> {
    block_in_place(|| {
        let episode = EpisodeHandle::find(review, viewer, id)?;
        let name = find_name(&episode)?.ok_or_else(ApiError::not_found)?;
        let bytes = episode.run.picture(&episode.id, &name).map_err(|_| ApiError::not_found())?;
        let format = image::guess_format(&bytes).ok().filter(|format| format.reading_enabled());
        let content_type = format.ok_or_else(ApiError::not_found)?.to_mime_type();
        let headers = [(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "private, max-age=3600")];
        Ok((headers, bytes).into_response())
    })
}
