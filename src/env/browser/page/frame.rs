//! Calls the functions of `scripts/` in a frame's isolated world, and maps points between nested frames.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::dom::DescribeNodeParams;
use chromiumoxide::cdp::browser_protocol::page::{CreateIsolatedWorldParams, GetFrameTreeParams};
use chromiumoxide::cdp::js_protocol::runtime::{EvaluateParams, ExecutionContextId, ReleaseObjectParams};
use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::bundle::{INSTALL_SCRIPT, LIBRARY, WORLD_NAME};
use crate::domain::action::Point;
use crate::domain::observation::{Element, Rect};
use crate::env::browser::cdp::{CdpError, CdpSession, Result};
use crate::env::browser::state::{SharedState, Tab};

const MAX_FRAME_DEPTH: usize = 8;

/// A handle on one document.
#[derive(Clone)]
pub struct Frame {
    pub session: CdpSession,
    /// The document's isolated world.
    pub world: ExecutionContextId,
    /// The frame element that holds the document, if the document was reached through it.
    owner: Option<Arc<Node>>,
    state: Arc<SharedState>,
}

/// A handle on one element.
#[derive(Clone)]
pub struct Node {
    pub frame: Frame,
    /// The name by which the scripts know the element.
    pub handle: String,
}

/// The element that a pointer or the keyboard would reach, with its description.
pub struct Hit {
    pub node: Node,
    pub element: Element,
}

/// Where a frame's content lies in its parent.
#[derive(Deserialize)]
pub struct FramePlacement {
    x: f64,
    y: f64,
    scale: f64,
    /// For each point that was asked about, whether nothing in the parent covers it.
    pub exposed: Vec<bool>,
}

impl FramePlacement {
    pub fn point_in_parent(&self, inner: Point) -> Point {
        Point { x: self.x + inner.x * self.scale, y: self.y + inner.y * self.scale }
    }

    pub fn rect_in_parent(&self, inner: Rect) -> Rect {
        let Point { x, y } = self.point_in_parent(Point { x: inner.x, y: inner.y });
        Rect { x, y, width: inner.width * self.scale, height: inner.height * self.scale }
    }
}

impl Frame {
    pub async fn top(state: &Arc<SharedState>, tab: &Tab) -> Result<Self> {
        Self::enter(state, tab.session.clone(), tab.id.clone(), None).await
    }

    /// Returns every frame under the top one that answers, hidden ones included.
    pub async fn subframes(state: &Arc<SharedState>, tab: &Tab) -> Vec<Self> {
        let cross_site = state.lock().tabs.cross_site_frames(tab);
        let cross_site = cross_site.iter().map(|session| session.with_timeout(state.timeouts.frame_call));
        let mut sessions: Vec<_> = cross_site.filter(|session| !session.is_stuck()).collect();
        sessions.push(tab.session.clone());
        let by_session = join_all(sessions.into_iter().map(|session| Self::subframes_in(state, session, tab))).await;
        by_session.into_iter().flatten().collect()
    }

    /// Returns those subframes of the tab that run in this session's process.
    async fn subframes_in(state: &Arc<SharedState>, session: CdpSession, tab: &Tab) -> Vec<Self> {
        let tree: Value = session.call_as(GetFrameTreeParams {}).await.unwrap_or_default();
        let ids = frame_ids(&tree["frameTree"]).into_iter().filter(|id| *id != tab.id);
        let entered = join_all(ids.map(|id| Self::enter(state, session.clone(), id, None))).await;
        entered.into_iter().filter_map(Result::ok).collect()
    }

    async fn enter(
        state: &Arc<SharedState>,
        session: CdpSession,
        id: String,
        owner: Option<Arc<Node>>,
    ) -> Result<Self> {
        // A document gives the same world each time that it is asked for one by the same name.
        let params =
            CreateIsolatedWorldParams { world_name: Some(WORLD_NAME.to_owned()), ..CreateIsolatedWorldParams::new(id) };
        let world = session.call(params).await?.execution_context_id;
        Ok(Self { session, world, owner, state: state.clone() })
    }

    pub fn node(&self, handle: String) -> Node {
        Node { frame: self.clone(), handle }
    }

    /// Returns the frame elements around this frame, innermost first.
    pub fn owners(&self) -> Vec<&Node> {
        std::iter::successors(self.owner.as_deref(), |owner| owner.frame.owner.as_deref()).collect()
    }

    /// Calls a function that `scripts/` exports, with a tuple of arguments.
    pub async fn call<T: DeserializeOwned>(&self, function: &'static str, arguments: impl Serialize) -> Result<T> {
        self.call_function(function, json!(arguments), false).await
    }

    /// Calls a function that stands in for a person's input. The page may then do whatever it may do after a click.
    pub async fn call_as_user<T: DeserializeOwned>(
        &self,
        function: &'static str,
        arguments: impl Serialize,
    ) -> Result<T> {
        self.call_function(function, json!(arguments), true).await
    }

    async fn call_function<T: DeserializeOwned>(
        &self,
        function: &'static str,
        arguments: Value,
        user_gesture: bool,
    ) -> Result<T> {
        // The result is put in an array, so that the expression is undefined only if the scripts are not installed.
        let expression = format!("{LIBRARY} && (async () => [await {LIBRARY}.{function}(...{arguments} ?? [])])()");
        let params = EvaluateParams {
            return_by_value: Some(true),
            user_gesture: Some(user_gesture),
            ..EvaluateParams::new(expression)
        };
        let mut result = self.evaluate_with_library(params).await?;
        serde_json::from_value(result["value"][0].take())
            .map_err(|error| CdpError::Refused(function.into(), error.to_string()))
    }

    /// Evaluates an expression that is undefined until the scripts are installed, and installs them if it is.
    pub async fn evaluate_with_library(&self, params: EvaluateParams) -> Result<Value> {
        let result = self.evaluate(params.clone()).await?;
        if result["type"] != "undefined" {
            return Ok(result);
        }
        let install = self.evaluate(EvaluateParams::new(&*INSTALL_SCRIPT));
        let (installed, result) = tokio::join!(biased; install, self.evaluate(params));
        installed.and(result)
    }

    /// Returns the result as the protocol's `RemoteObject`.
    pub async fn evaluate(&self, params: EvaluateParams) -> Result<Value> {
        let params = EvaluateParams { context_id: Some(self.world), await_promise: Some(true), ..params };
        let mut reply: Value = self.session.call_as(params).await?;
        match reply["exceptionDetails"]["exception"]["description"].as_str() {
            Some(exception) => Err(CdpError::Refused("a script".into(), exception.to_owned())),
            None => Ok(reply["result"].take()),
        }
    }

    /// Returns the element at the point, in this frame or in one inside it.
    pub async fn hit_at(&self, point: Point) -> Result<Hit> {
        self.descend("hitAt", point).await
    }

    /// Returns the element that has the focus, in this frame or in one inside it.
    pub async fn focused(&self) -> Result<Hit> {
        self.descend("focusHit", Point::default()).await
    }

    /// Asks each frame in turn, for as long as the answer is another frame that can be entered.
    async fn descend(&self, function: &'static str, mut point: Point) -> Result<Hit> {
        #[derive(Deserialize)]
        struct FrameHit {
            handle: String,
            element: Element,
            /// If the element is a frame, this is the point in that frame's own pixels.
            inside: Option<Point>,
        }
        let mut frame = self.clone();
        loop {
            let FrameHit { handle, element, inside } = frame.call(function, (point,)).await?;
            let node = frame.node(handle);
            let Some(inside) = inside else { return Ok(Hit { node, element }) };
            let Ok(content) = node.content_frame().await else { return Ok(Hit { node, element }) };
            frame = content;
            point = inside;
        }
    }

    /// Returns where a point of this frame is on screen, or `None` if something in an outer frame covers it.
    pub async fn point_on_screen(&self, mut point: Point) -> Result<Option<Point>> {
        for owner in self.owners() {
            match owner.frame_placement(&[point]).await? {
                Some(placement) if placement.exposed == [true] => point = placement.point_in_parent(point),
                _ => return Ok(None),
            }
        }
        Ok(Some(point))
    }

    pub async fn rect_on_screen(&self, mut rect: Rect) -> Result<Rect> {
        for owner in self.owners() {
            let placement = owner.frame_placement(&[]).await?.ok_or(CdpError::Gone)?;
            rect = placement.rect_in_parent(rect);
        }
        Ok(rect)
    }
}

impl Node {
    /// Calls a function whose only argument is the element's handle.
    pub async fn call<T: DeserializeOwned>(&self, function: &'static str) -> Result<T> {
        self.frame.call(function, (&self.handle,)).await
    }

    /// Returns the document inside this frame element.
    pub async fn content_frame(&self) -> Result<Frame> {
        if self.frame.owners().len() >= MAX_FRAME_DEPTH {
            return Err(CdpError::Gone);
        }
        let id = self.content_frame_id().await?;
        let state = &self.frame.state;
        let own_session = state.lock().tabs.frame_session(&id);
        let session = match own_session.map(|session| session.with_timeout(state.timeouts.frame_call)) {
            Some(session) if session.is_stuck() => return Err(CdpError::Gone),
            Some(session) => session,
            None => self.frame.session.clone(),
        };
        Frame::enter(state, session, id, Some(Arc::new(self.clone()))).await
    }

    async fn content_frame_id(&self) -> Result<String> {
        let expression = format!("{LIBRARY}.elementOf({})", json!(self.handle));
        let element = self.frame.evaluate(EvaluateParams::new(expression)).await?;
        let object_id = element["objectId"].as_str().ok_or(CdpError::Gone)?.to_owned();
        let session = &self.frame.session;
        let description =
            session.call_as(DescribeNodeParams { object_id: Some(object_id.clone().into()), ..Default::default() });
        session.send(ReleaseObjectParams::new(object_id));
        let description: Value = description.await?;
        Ok(description["node"]["frameId"].as_str().ok_or(CdpError::Gone)?.to_owned())
    }

    /// Returns where the content of this frame element lies, and whether these points in it are uncovered.
    pub async fn frame_placement(&self, points: &[Point]) -> Result<Option<FramePlacement>> {
        self.frame.call("measureFrame", (&self.handle, points)).await
    }
}

fn frame_ids(tree: &Value) -> Vec<String> {
    let mut ids = Vec::new();
    if let Some(id) = tree["frame"]["id"].as_str() {
        ids.push(id.to_owned());
    }
    if let Some(children) = tree["childFrames"].as_array() {
        ids.extend(children.iter().flat_map(frame_ids));
    }
    ids
}
