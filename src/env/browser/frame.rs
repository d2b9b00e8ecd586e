//! Calls the functions of `scripts/` in a frame's isolated world, where the page can neither see nor break them.

use std::sync::{Arc, LazyLock};

use chromiumoxide::cdp::browser_protocol::dom::DescribeNodeParams;
use chromiumoxide::cdp::browser_protocol::page::{CreateIsolatedWorldParams, GetFrameTreeParams};
use chromiumoxide::cdp::js_protocol::runtime::{EvaluateParams, ExecutionContextId, ReleaseObjectParams};
use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cdp::{CdpError, Result, Session};
use super::tabs::Tab;
use super::tracker::Tracker;
use crate::domain::action::Point;
use crate::domain::observation::{Element, Rect};

const DEEPEST: usize = 8;
pub const WORLD: &str = "gilnun";
pub const LIBRARY: &str = "globalThis[Symbol.for('gilnun')]";

const MODULES: [&str; 13] = [
    include_str!("scripts/dom.js"),
    include_str!("scripts/describe.js"),
    include_str!("scripts/reach.js"),
    include_str!("scripts/scroll.js"),
    include_str!("scripts/scene.js"),
    include_str!("scripts/activity.js"),
    include_str!("scripts/gist.js"),
    include_str!("scripts/survey.js"),
    include_str!("scripts/fields.js"),
    include_str!("scripts/checkout.js"),
    include_str!("scripts/dropdown.js"),
    include_str!("scripts/markdown.js"),
    include_str!("scripts/glyphs.js"),
];

static INSTALL: LazyLock<String> = LazyLock::new(|| {
    let lines = MODULES.iter().flat_map(|module| module.lines());
    let exports = lines.filter_map(|line| line.strip_prefix("export ")?.split('(').next()?.rsplit(' ').next());
    let (body, exports) = (in_one_scope(&MODULES), exports.collect::<Vec<_>>().join(", "));
    format!("void ({LIBRARY} ??= (() => {{ 'use strict';\n{body}\nreturn {{ {exports} }}; }})())")
});

/// Modules as one script. They share a scope, so imports are dropped and no two may declare the same name.
pub fn in_one_scope(modules: &[&str]) -> String {
    let lines = modules.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    Vec::from_iter(lines.map(|line| line.strip_prefix("export ").unwrap_or(line))).join("\n")
}

/// One document.
#[derive(Clone)]
pub struct Frame {
    pub session: Session,
    pub world: ExecutionContextId,
    /// The element that holds it, if it was reached from above.
    owner: Option<Arc<Node>>,
    pub tracker: Arc<Tracker>,
}

/// One element.
#[derive(Clone)]
pub struct Node {
    pub frame: Frame,
    pub handle: String,
}

/// What a pointer or the keyboard would reach.
pub struct Hit {
    pub node: Node,
    pub element: Element,
}

/// Where a frame's content lies in its parent.
#[derive(Deserialize)]
pub struct Placement {
    x: f64,
    y: f64,
    scale: f64,
    /// For each point that was asked about, whether nothing in the parent covers it.
    pub exposed: Vec<bool>,
}

impl Placement {
    pub fn point(&self, inner: Point) -> Point {
        Point { x: self.x + inner.x * self.scale, y: self.y + inner.y * self.scale }
    }

    pub fn rect(&self, inner: Rect) -> Rect {
        let Point { x, y } = self.point(Point { x: inner.x, y: inner.y });
        Rect { x, y, width: inner.width * self.scale, height: inner.height * self.scale }
    }
}

impl Frame {
    pub async fn top(tracker: &Arc<Tracker>, tab: &Tab) -> Result<Self> {
        Self::enter(tracker, tab.session.clone(), tab.id.clone(), None).await
    }

    /// Every frame under the top one that answers, hidden ones too.
    pub async fn all_below(tracker: &Arc<Tracker>, tab: &Tab) -> Vec<Self> {
        let isolated = tracker.state.lock().tabs.frames_of(tab);
        let isolated = isolated.iter().map(|session| session.within(tracker.timeouts.frame_call));
        let trees =
            isolated.filter(|session| !session.is_stuck()).chain([tab.session.clone()]).map(|session| async move {
                let tree: Value = session.call_as(GetFrameTreeParams {}).await.unwrap_or_default();
                let ids = frame_ids(&tree["frameTree"]).into_iter().filter(|id| *id != tab.id);
                join_all(ids.map(|id| Self::enter(tracker, session.clone(), id, None))).await
            });
        join_all(trees).await.into_iter().flatten().flatten().collect()
    }

    async fn enter(tracker: &Arc<Tracker>, session: Session, id: String, owner: Option<Arc<Node>>) -> Result<Self> {
        // A document gives the same world each time that it is asked for one by the same name.
        let named =
            CreateIsolatedWorldParams { world_name: Some(WORLD.to_owned()), ..CreateIsolatedWorldParams::new(id) };
        let world = session.call(named).await?.execution_context_id;
        Ok(Self { session, world, owner, tracker: tracker.clone() })
    }

    pub fn node(&self, handle: String) -> Node {
        Node { frame: self.clone(), handle }
    }

    /// The frame elements around it, innermost first.
    pub fn owners(&self) -> Vec<&Node> {
        std::iter::successors(self.owner.as_deref(), |owner| owner.frame.owner.as_deref()).collect()
    }

    /// Calls an exported function with a tuple of arguments.
    pub async fn call<T: DeserializeOwned>(&self, function: &'static str, arguments: impl Serialize) -> Result<T> {
        self.call_with(function, json!(arguments), false).await
    }

    /// For what stands in for a person's input, so that the page may do what it may after a click.
    pub async fn call_as_user<T: DeserializeOwned>(
        &self,
        function: &'static str,
        arguments: impl Serialize,
    ) -> Result<T> {
        self.call_with(function, json!(arguments), true).await
    }

    async fn call_with<T: DeserializeOwned>(
        &self,
        function: &'static str,
        arguments: Value,
        gesture: bool,
    ) -> Result<T> {
        let expression = format!("{LIBRARY} && (async () => [await {LIBRARY}.{function}(...{arguments} ?? [])])()");
        let by_value = EvaluateParams {
            return_by_value: Some(true),
            user_gesture: Some(gesture),
            ..EvaluateParams::new(expression)
        };
        let mut result = self.evaluate_installed(by_value).await?;
        serde_json::from_value(result["value"][0].take())
            .map_err(|error| CdpError::Refused(function.into(), error.to_string()))
    }

    /// For an expression that is undefined until the scripts are in the document.
    pub async fn evaluate_installed(&self, params: EvaluateParams) -> Result<Value> {
        let result = self.evaluate(params.clone()).await?;
        if result["type"] != "undefined" {
            return Ok(result);
        }
        let (installed, result) =
            tokio::join!(biased; self.evaluate(EvaluateParams::new(&*INSTALL)), self.evaluate(params));
        installed.and(result)
    }

    /// The result, as the protocol describes it.
    pub async fn evaluate(&self, params: EvaluateParams) -> Result<Value> {
        let params = EvaluateParams { context_id: Some(self.world), await_promise: Some(true), ..params };
        let mut reply: Value = self.session.call_as(params).await?;
        match reply["exceptionDetails"]["exception"]["description"].as_str() {
            Some(thrown) => Err(CdpError::Refused("a script".into(), thrown.to_owned())),
            None => Ok(reply["result"].take()),
        }
    }

    pub async fn hit_at(&self, point: Point) -> Result<Hit> {
        self.descend("hitAt", point).await
    }

    pub async fn focus(&self) -> Result<Hit> {
        self.descend("focusHit", Point::default()).await
    }

    /// Asks each frame in turn, for as long as the answer is another frame that can be entered.
    async fn descend(&self, function: &'static str, mut point: Point) -> Result<Hit> {
        #[derive(Deserialize)]
        struct Found {
            handle: String,
            element: Element,
            inside: Option<Point>,
        }
        let mut frame = self.clone();
        loop {
            let Found { handle, element, inside } = frame.call(function, (point,)).await?;
            let node = frame.node(handle);
            let Some(inside) = inside else { return Ok(Hit { node, element }) };
            let Ok(content) = node.content().await else { return Ok(Hit { node, element }) };
            (frame, point) = (content, inside);
        }
    }

    /// Where a point of this frame is on screen. Nothing if an outer frame covers it.
    pub async fn point_on_screen(&self, mut point: Point) -> Result<Option<Point>> {
        for owner in self.owners() {
            let Some(placement) = owner.look_through(&[point]).await?.filter(|found| found.exposed == [true]) else {
                return Ok(None);
            };
            point = placement.point(point);
        }
        Ok(Some(point))
    }

    pub async fn rect_on_screen(&self, mut rect: Rect) -> Result<Rect> {
        for owner in self.owners() {
            rect = owner.look_through(&[]).await?.ok_or(CdpError::Gone)?.rect(rect);
        }
        Ok(rect)
    }
}

impl Node {
    /// The document inside a frame element.
    pub async fn content(&self) -> Result<Frame> {
        let Frame { session, tracker, .. } = &self.frame;
        if self.frame.owners().len() >= DEEPEST {
            return Err(CdpError::Gone);
        }
        let element =
            self.frame.evaluate(EvaluateParams::new(format!("{LIBRARY}.elementOf({})", json!(self.handle)))).await?;
        let object = element["objectId"].as_str().ok_or(CdpError::Gone)?.to_owned();
        let described =
            session.call_as(DescribeNodeParams { object_id: Some(object.clone().into()), ..Default::default() });
        session.tell(ReleaseObjectParams::new(object));
        let described: Value = described.await?;
        let id = described["node"]["frameId"].as_str().ok_or(CdpError::Gone)?;
        let isolated =
            tracker.state.lock().tabs.isolated(id).map(|session| session.within(tracker.timeouts.frame_call));
        if isolated.as_ref().is_some_and(Session::is_stuck) {
            return Err(CdpError::Gone);
        }
        Frame::enter(tracker, isolated.unwrap_or(session.clone()), id.to_owned(), Some(Arc::new(self.clone()))).await
    }

    /// For a frame element: where its content lies, and whether these points in it are uncovered.
    pub async fn look_through(&self, points: &[Point]) -> Result<Option<Placement>> {
        self.frame.call("lookThrough", (&self.handle, points)).await
    }

    /// Calls a function that takes just the element's handle.
    pub async fn ask<T: DeserializeOwned>(&self, function: &'static str) -> Result<T> {
        self.frame.call(function, (&self.handle,)).await
    }
}

fn frame_ids(tree: &Value) -> Vec<String> {
    let children = tree["childFrames"].as_array().into_iter().flatten().flat_map(frame_ids);
    tree["frame"]["id"].as_str().map(str::to_owned).into_iter().chain(children).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A second function of one name would replace the first without an error.
    #[test]
    fn no_two_scripts_declare_the_same_function() {
        let (scope, mut names) = (in_one_scope(&MODULES), std::collections::HashSet::new());
        for found in crate::text::pattern(r"(?m)^(?:async )?function\*? (\w+)").captures_iter(&scope) {
            assert!(names.insert(found[1].to_owned()), "{}", &found[1]);
        }
    }
}
