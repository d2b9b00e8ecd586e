//! Gathers what is on screen from every visible frame, in the screen's own pixels.

use std::collections::HashSet;

use chromiumoxide::cdp::browser_protocol::dom::{BackendNodeId, ResolveNodeParams};
use chromiumoxide::cdp::browser_protocol::dom_debugger::GetEventListenersParams;
use chromiumoxide::cdp::js_protocol::runtime::{
    CallFunctionOnParams, EvaluateParams, ReleaseObjectGroupParams, ReleaseObjectParams, SerializationOptions,
    SerializationOptionsSerialization,
};
use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::cdp::{CdpError, Result};
use super::frame::{Frame, LIBRARY, Node};
use super::trouble::Gist;
use crate::domain::action::{Direction, Point};
use crate::domain::observation::{Control, Rect, Scene, Scroll};

/// Of the objects that the browser holds for one survey.
const GROUP: &str = "survey";
const CLICK_EVENTS: [&str; 6] = ["click", "dblclick", "mousedown", "mouseup", "pointerdown", "pointerup"];
/// An area or frame that is this large beside the largest is part of the page proper, and not a side panel or advert.
const MAJOR_SHARE: f64 = 0.4;

#[derive(Default)]
pub struct Survey {
    pub controls: Vec<Listed>,
    pub scene: Scene,
    /// The frames in sight that have a process of their own.
    pub isolated: Vec<Frame>,
    areas: Vec<(Node, Area)>,
    /// Each frame's visible box, the top one's first.
    gists: Vec<(Option<Rect>, Gist)>,
}

pub struct Listed {
    pub control: Control,
    pub node: Node,
    /// Its point in its own frame.
    pub local: Point,
}

/// Something that scrolls.
#[derive(Deserialize)]
pub struct Area {
    pub handle: String,
    room: Room,
    pub rect: Rect,
    #[serde(default)]
    modal: bool,
}

#[derive(Deserialize)]
struct Room {
    up: u32,
    down: u32,
    left: u32,
    right: u32,
}

impl Area {
    pub fn room(&self, direction: Direction) -> u32 {
        match direction {
            Direction::Up => self.room.up,
            Direction::Down => self.room.down,
            Direction::Left => self.room.left,
            Direction::Right => self.room.right,
        }
    }
}

#[derive(Deserialize)]
struct Report {
    entries: Vec<Entry>,
    scrollers: Vec<Area>,
    gist: Gist,
    scene: Scene,
}

/// A control, or a frame with the part of it that is in sight.
#[derive(Deserialize)]
struct Entry {
    handle: String,
    control: Option<Control>,
    clip: Option<Rect>,
}

impl Survey {
    pub async fn of(frame: &Frame, clip: Option<Rect>) -> Result<Self> {
        let listening = listening(frame, clip).await?;
        let Report { entries, scrollers, gist, scene } = frame.call("survey", (clip, listening)).await?;
        let areas = scrollers.into_iter().map(|area| (frame.node(area.handle.clone()), area)).collect();
        let mut survey = Self { scene, areas, gists: vec![(clip, gist)], ..Self::default() };
        for part in
            join_all(entries.into_iter().map(|entry| Self::of_entry(frame.node(entry.handle.clone()), entry))).await
        {
            survey.controls.extend(part.controls);
            survey.isolated.extend(part.isolated);
            survey.areas.extend(part.areas);
            survey.gists.extend(part.gists);
            survey.scene.lines.extend(part.scene.lines);
            survey.scene.moving.extend(part.scene.moving);
        }
        Ok(survey)
    }

    async fn of_entry(node: Node, entry: Entry) -> Self {
        if let Some(control) = entry.control {
            return Self { controls: vec![Listed { local: control.point, control, node }], ..Self::default() };
        }
        // A frame that is loading, hung or gone has nothing to list.
        Box::pin(Self::inside(node, entry.clip))
            .await
            .inspect_err(|error| tracing::debug!("{error}"))
            .unwrap_or_default()
    }

    async fn inside(owner: Node, clip: Option<Rect>) -> Result<Self> {
        let content = owner.content().await?;
        let mut survey = Self::of(&content, clip).await?;
        if content.session.id() != owner.frame.session.id() {
            survey.isolated.push(content);
        }
        let points = survey.controls.iter().map(|listed| listed.control.point);
        let points: Vec<_> = points.chain(survey.areas.iter().map(|(_, area)| area.rect.centre())).collect();
        let placement = owner.look_through(&points).await?.ok_or(CdpError::Gone)?;
        let mut exposed = placement.exposed.iter().copied();
        survey.controls.retain_mut(|Listed { control, .. }| {
            (control.point, control.rect) = (placement.point(control.point), placement.rect(control.rect));
            exposed.next() == Some(true)
        });
        survey.areas.retain_mut(|(_, area)| {
            area.rect = placement.rect(area.rect);
            exposed.next() == Some(true)
        });
        let Scene { lines, moving, .. } = &mut survey.scene;
        lines.iter_mut().map(|line| &mut line.rect).chain(moving).for_each(|rect| *rect = placement.rect(*rect));
        Ok(survey)
    }

    /// What "scroll the page" means here: a dialog over it, else the largest of its main areas that can still move.
    pub fn main_area(&self, direction: Direction) -> Option<(&Node, &Area)> {
        let largest = self.areas.iter().map(|(_, area)| area.rect.size()).fold(0.0, f64::max);
        let areas = self.areas.iter().filter(|(_, area)| area.modal || area.rect.size() >= MAJOR_SHARE * largest);
        let best = areas
            .filter(|(_, area)| area.room(direction) > 0)
            .max_by_key(|(_, area)| (area.modal, area.rect.size() as u64));
        best.map(|(node, area)| (node, area))
    }

    pub fn scroll(&self) -> Option<Scroll> {
        let room = |direction| self.main_area(direction).map_or(0, |(_, area)| area.room(direction));
        Some(Scroll { above: room(Direction::Up), below: room(Direction::Down) })
    }

    pub fn shows_pdf(&self) -> bool {
        self.gists.iter().any(|(_, gist)| gist.pdf)
    }

    /// The top frame's, and those of frames that fill much of the screen.
    pub fn main_gists(&self, screen: f64) -> Vec<&Gist> {
        let is_main = |clip: &Option<Rect>| clip.is_none_or(|clip| clip.size() >= MAJOR_SHARE * screen);
        self.gists.iter().filter(|(clip, _)| is_main(clip)).map(|(_, gist)| gist).collect()
    }
}

/// Which of the script's `unexplained` elements listen for clicks. On the way, it hands the script any closed shadow roots.
async fn listening(frame: &Frame, clip: Option<Rect>) -> Result<Vec<usize>> {
    let listeners = click_listeners(frame).await?;
    let expression = format!("{LIBRARY}?.unexplained({}, {})", json!(clip), !listeners.is_empty());
    let asked = frame.evaluate_installed(with_ids(expression)).await?;
    let elements = asked["deepSerializedValue"]["value"].as_array().map(Vec::as_slice).unwrap_or_default();
    join_all(elements.iter().filter_map(closed_root).map(|root| adopt(frame, root))).await;
    frame.session.tell(ReleaseObjectGroupParams::new(GROUP));
    let listens =
        |element: &Value| element["value"]["backendNodeId"].as_i64().is_some_and(|id| listeners.contains(&id));
    Ok((0..elements.len()).filter(|index| listens(&elements[*index])).collect())
}

/// Serialised this way, each node in the result comes with the browser's own id for it.
fn with_ids(expression: String) -> EvaluateParams {
    EvaluateParams {
        serialization_options: Some(SerializationOptions::new(SerializationOptionsSerialization::Deep)),
        object_group: Some(GROUP.to_owned()),
        ..EvaluateParams::new(expression)
    }
}

/// The browser's ids of the elements that have a listener, which no script can find out.
async fn click_listeners(frame: &Frame) -> Result<HashSet<i64>> {
    let document = frame.evaluate(with_ids("document".to_owned())).await?;
    let document = document["deepSerializedValue"]["value"]["backendNodeId"].as_i64().ok_or(CdpError::Gone)?;
    // It must be the document of the page's own world. Asked from an isolated one, Chromium crashes a little later.
    let in_main_world = ResolveNodeParams { backend_node_id: Some(BackendNodeId::new(document)), ..Default::default() };
    let object_id = frame.session.call(in_main_world).await?.object.object_id.ok_or(CdpError::Gone)?;
    let found = frame.session.call(GetEventListenersParams {
        depth: Some(-1),
        pierce: Some(true),
        object_id: object_id.clone(),
    });
    frame.session.tell(ReleaseObjectParams::new(object_id));
    let clicks = found.await?.listeners.into_iter().filter(|listener| CLICK_EVENTS.contains(&listener.r#type.as_str()));
    Ok(clicks.filter_map(|listener| Some(*listener.backend_node_id?.inner())).collect())
}

/// The browser's own roots, inside `<video>` or `<use>`, are called closed too, and a script that touches one crashes the page.
fn closed_root(element: &Value) -> Option<i64> {
    const HOSTS: &str = "article aside blockquote body div footer h1 h2 h3 h4 h5 h6 header main nav p section span";
    let (element, name) = (&element["value"], element["value"]["localName"].as_str()?);
    let is_html = element["namespaceURI"] == "http://www.w3.org/1999/xhtml";
    let is_authors = is_html && (name.contains('-') || HOSTS.split(' ').any(|host| host == name));
    let root = &element["shadowRoot"]["value"];
    root["backendNodeId"].as_i64().filter(|_| is_authors && root["mode"] == "closed")
}

async fn adopt(frame: &Frame, root: i64) -> Result<()> {
    let resolve = ResolveNodeParams {
        backend_node_id: Some(BackendNodeId::new(root)),
        execution_context_id: Some(frame.world),
        object_group: Some(GROUP.to_owned()),
        ..Default::default()
    };
    let object_id = frame.session.call(resolve).await?.object.object_id;
    let function = format!("function () {{ {LIBRARY}.adoptRoot(this) }}");
    frame.session.call(CallFunctionOnParams { object_id, ..CallFunctionOnParams::new(function) }).await.map(drop)
}
