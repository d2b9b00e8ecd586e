//! Finds out through the protocol what no script can: which elements listen for clicks, and which have closed shadow
//! roots.

use std::collections::{BTreeSet, HashMap, HashSet};

use chromiumoxide::cdp::browser_protocol::dom::{BackendNodeId, ResolveNodeParams};
use chromiumoxide::cdp::browser_protocol::dom_debugger::GetEventListenersParams;
use chromiumoxide::cdp::js_protocol::runtime::{
    CallFunctionOnParams, EvaluateParams, ReleaseObjectGroupParams, RemoteObjectId, SerializationOptions,
    SerializationOptionsSerialization,
};
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::delegation;
use crate::domain::observation::Rect;
use crate::env::browser::cdp::{CdpError, Result};
use crate::env::browser::page::{Frame, JQUERY_TARGETS, LIBRARY};

const CLICK_EVENTS: [&str; 6] = ["click", "dblclick", "mousedown", "mouseup", "pointerdown", "pointerup"];
/// Apart from custom elements, a page can attach a shadow root only to these.
const SHADOW_HOSTS: &str = "article aside blockquote body div footer h1 h2 h3 h4 h5 h6 header main nav p section span";

/// What is known of a frame's click listeners. An element is given by its index in the list from `elementsToInspect`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListenerReport {
    /// The elements that have a listener, or that jQuery delegates one to.
    listening: Vec<usize>,
    /// What the listeners of each element look for inside it. Without an element, the listener is the page's.
    selectors: BTreeSet<(Option<usize>, String)>,
    /// Whether the document or the window has a listener.
    page_listens: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listener {
    r#type: String,
    /// The browser's id of the node. The window has none.
    backend_node_id: Option<i64>,
    #[serde(default)]
    handler: Value,
}

impl Listener {
    fn source(&self) -> &str {
        self.handler["description"].as_str().unwrap_or_default()
    }
}

/// Finds the click listeners of the elements that the script's `elementsToInspect` lists.
///
/// On the way, it hands the script the closed shadow roots of those elements.
pub async fn inspect_elements(frame: &Frame, clip: Option<Rect>) -> Result<ListenerReport> {
    let objects = ObjectGroup::new(frame);
    let (document_id, document) = objects.main_world_document().await?;
    let listeners = objects.click_listeners(&document).await?;
    let expression = format!("{LIBRARY}?.elementsToInspect({}, {})", json!(clip), !listeners.is_empty());
    let uses_jquery = listeners.iter().any(|listener| delegation::is_jquery(listener.source()));
    let delegated = async { if uses_jquery { objects.jquery_targets(&document).await } else { HashSet::new() } };
    let (element_ids, delegated) = tokio::join!(objects.elements_with_roots(expression), delegated);

    let indexes: HashMap<i64, usize> = element_ids?.into_iter().zip(0..).collect();
    let mut report = ListenerReport { listening: Vec::new(), selectors: BTreeSet::new(), page_listens: false };
    let mut types_by_element: HashMap<usize, HashSet<&str>> = HashMap::new();
    for listener in &listeners {
        let index = match listener.backend_node_id.filter(|id| *id != document_id) {
            Some(id) if !indexes.contains_key(&id) => continue,
            id => id.map(|id| indexes[&id]),
        };
        match index {
            Some(index) => _ = types_by_element.entry(index).or_default().insert(&listener.r#type),
            None => report.page_listens = true,
        }
        report.selectors.extend(delegation::selectors_in(listener.source()).map(|selector| (index, selector)));
    }
    // React listens for everything at its root, which says nothing of what can be clicked.
    types_by_element.retain(|_, types| types.len() < CLICK_EVENTS.len());
    report.listening.extend(types_by_element.keys().chain(delegated.iter().filter_map(|id| indexes.get(id))));
    Ok(report)
}

/// Hands the script the closed shadow roots of the whole frame, so that their text can be read.
pub async fn register_closed_roots(frame: &Frame) -> Result<()> {
    ObjectGroup::new(frame).elements_with_roots(format!("{LIBRARY}?.possibleShadowHosts()")).await.map(drop)
}

/// The objects that the browser holds for one look at a frame. They are released when this is dropped.
struct ObjectGroup<'a> {
    frame: &'a Frame,
    /// Frames of one process are scanned side by side, so each has a name of its own.
    name: String,
}

impl Drop for ObjectGroup<'_> {
    fn drop(&mut self) {
        self.frame.session.send(ReleaseObjectGroupParams::new(&self.name));
    }
}

impl<'a> ObjectGroup<'a> {
    fn new(frame: &'a Frame) -> Self {
        Self { frame, name: format!("scan-{}", frame.world.inner()) }
    }

    /// Returns the document's id, and its object in the page's own world.
    ///
    /// If listeners are asked for through an isolated world's object, Chromium crashes a little later.
    async fn main_world_document(&self) -> Result<(i64, RemoteObjectId)> {
        let document = self.frame.evaluate(self.with_node_ids("document".to_owned())).await?;
        let id = node_id(&document["deepSerializedValue"]).ok_or(CdpError::Gone)?;
        let resolve = ResolveNodeParams {
            backend_node_id: Some(BackendNodeId::new(id)),
            object_group: Some(self.name.clone()),
            ..Default::default()
        };
        Ok((id, self.frame.session.call(resolve).await?.object.object_id.ok_or(CdpError::Gone)?))
    }

    /// Returns the click listeners of the window, the document and all that is in it.
    async fn click_listeners(&self, document: &RemoteObjectId) -> Result<Vec<Listener>> {
        let of_window = async {
            let window = self.call_on(document, "function () { return window }", None).await?;
            self.listeners_of(window["objectId"].as_str().ok_or(CdpError::Gone)?.to_owned().into()).await
        };
        let (of_document, of_window) = tokio::join!(self.listeners_of(document.clone()), of_window);
        let mut listeners = of_document?;
        listeners.extend(of_window.unwrap_or_default());
        listeners.retain(|listener| CLICK_EVENTS.contains(&listener.r#type.as_str()));
        Ok(listeners)
    }

    async fn listeners_of(&self, object_id: RemoteObjectId) -> Result<Vec<Listener>> {
        #[derive(Deserialize)]
        struct Reply {
            listeners: Vec<Listener>,
        }
        let params = GetEventListenersParams { depth: Some(-1), pierce: Some(true), object_id };
        Ok(self.frame.session.call_as::<Reply, _>(params).await?.listeners)
    }

    /// Returns the ids of the elements that jQuery delegates listeners to.
    async fn jquery_targets(&self, document: &RemoteObjectId) -> HashSet<i64> {
        let targets = self.call_on(document, &JQUERY_TARGETS, Some(deep_serialization())).await.unwrap_or_default();
        listed_nodes(&targets).iter().filter_map(node_id).collect()
    }

    async fn call_on(
        &self,
        object_id: &RemoteObjectId,
        function: &str,
        serialization_options: Option<SerializationOptions>,
    ) -> Result<Value> {
        let params = CallFunctionOnParams {
            object_id: Some(object_id.clone()),
            silent: Some(true),
            serialization_options,
            ..CallFunctionOnParams::new(function)
        };
        Ok(self.frame.session.call_as::<Value, _>(params).await?["result"].take())
    }

    /// Returns the ids of the elements that the expression lists, and hands the script their closed shadow roots.
    async fn elements_with_roots(&self, expression: String) -> Result<Vec<i64>> {
        let result = self.frame.evaluate_with_library(self.with_node_ids(expression)).await?;
        let elements = listed_nodes(&result);
        join_all(elements.iter().filter_map(closed_root_id).map(|root_id| self.register_closed_root(root_id))).await;
        Ok(elements.iter().map(|element| node_id(element).unwrap_or_default()).collect())
    }

    async fn register_closed_root(&self, root_id: i64) -> Result<()> {
        let resolve = ResolveNodeParams {
            backend_node_id: Some(BackendNodeId::new(root_id)),
            execution_context_id: Some(self.frame.world),
            object_group: Some(self.name.clone()),
            ..Default::default()
        };
        let root = self.frame.session.call(resolve).await?.object.object_id.ok_or(CdpError::Gone)?;
        self.call_on(&root, &format!("function () {{ {LIBRARY}.registerClosedRoot(this) }}"), None).await.map(drop)
    }

    fn with_node_ids(&self, expression: String) -> EvaluateParams {
        EvaluateParams {
            serialization_options: Some(deep_serialization()),
            object_group: Some(self.name.clone()),
            ..EvaluateParams::new(expression)
        }
    }
}

/// With deep serialisation, each node in the result comes with the browser's own id for it.
fn deep_serialization() -> SerializationOptions {
    SerializationOptions::new(SerializationOptionsSerialization::Deep)
}

fn listed_nodes(result: &Value) -> &[Value] {
    result["deepSerializedValue"]["value"].as_array().map(Vec::as_slice).unwrap_or_default()
}

fn node_id(serialized: &Value) -> Option<i64> {
    serialized["value"]["backendNodeId"].as_i64()
}

/// Returns the id of the element's shadow root, if the page made it and it is closed.
///
/// The browser's own roots, inside `<video>` or `<use>`, are reported as closed too. A script that touches one of those
/// crashes the page.
fn closed_root_id(serialized: &Value) -> Option<i64> {
    let element = &serialized["value"];
    let name = element["localName"].as_str()?;
    let is_html = element["namespaceURI"] == "http://www.w3.org/1999/xhtml";
    let may_have_page_root = is_html && (name.contains('-') || SHADOW_HOSTS.split(' ').any(|host| host == name));
    let root = &element["shadowRoot"]["value"];
    if may_have_page_root && root["mode"] == "closed" { root["backendNodeId"].as_i64() } else { None }
}
