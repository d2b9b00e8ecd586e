//! Finds out through the protocol what no script can: which elements listen for clicks, and which have closed shadow
//! roots.

use std::collections::HashSet;

use chromiumoxide::cdp::browser_protocol::dom::{BackendNodeId, ResolveNodeParams};
use chromiumoxide::cdp::browser_protocol::dom_debugger::GetEventListenersParams;
use chromiumoxide::cdp::js_protocol::runtime::{
    CallFunctionOnParams, EvaluateParams, ReleaseObjectGroupParams, ReleaseObjectParams, SerializationOptions,
    SerializationOptionsSerialization,
};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::domain::observation::Rect;
use crate::env::browser::cdp::{CdpError, Result};
use crate::env::browser::page::{Frame, LIBRARY};

/// The objects that the browser holds for one scan are in this group, so that they can be released together.
const OBJECT_GROUP: &str = "scan";
const CLICK_EVENTS: [&str; 6] = ["click", "dblclick", "mousedown", "mouseup", "pointerdown", "pointerup"];
/// Apart from custom elements, a page can attach a shadow root only to these.
const SHADOW_HOSTS: &str = "article aside blockquote body div footer h1 h2 h3 h4 h5 h6 header main nav p section span";

/// Returns the indexes of the elements that listen for clicks, in the list that the script's `elementsToInspect` gives.
///
/// On the way, it hands the script the closed shadow roots of those elements.
pub async fn inspect_elements(frame: &Frame, clip: Option<Rect>) -> Result<Vec<usize>> {
    let listener_ids = click_listener_ids(frame).await?;
    let expression = format!("{LIBRARY}?.elementsToInspect({}, {})", json!(clip), !listener_ids.is_empty());
    let result = frame.evaluate_with_library(with_node_ids(expression)).await?;
    let elements = result["deepSerializedValue"]["value"].as_array().map(Vec::as_slice).unwrap_or_default();
    join_all(elements.iter().filter_map(closed_root_id).map(|root_id| register_closed_root(frame, root_id))).await;
    frame.session.send(ReleaseObjectGroupParams::new(OBJECT_GROUP));
    let listens =
        |element: &Value| element["value"]["backendNodeId"].as_i64().is_some_and(|id| listener_ids.contains(&id));
    Ok((0..elements.len()).filter(|index| listens(&elements[*index])).collect())
}

/// With deep serialisation, each node in the result comes with the browser's own id for it.
fn with_node_ids(expression: String) -> EvaluateParams {
    EvaluateParams {
        serialization_options: Some(SerializationOptions::new(SerializationOptionsSerialization::Deep)),
        object_group: Some(OBJECT_GROUP.to_owned()),
        ..EvaluateParams::new(expression)
    }
}

/// Returns the browser's ids of the elements that have a click listener.
async fn click_listener_ids(frame: &Frame) -> Result<HashSet<i64>> {
    let document = frame.evaluate(with_node_ids("document".to_owned())).await?;
    let document_id = document["deepSerializedValue"]["value"]["backendNodeId"].as_i64().ok_or(CdpError::Gone)?;
    // The object must be from the page's own world. If it is from an isolated one, Chromium crashes a little later.
    let in_main_world =
        ResolveNodeParams { backend_node_id: Some(BackendNodeId::new(document_id)), ..Default::default() };
    let object_id = frame.session.call(in_main_world).await?.object.object_id.ok_or(CdpError::Gone)?;
    let params = GetEventListenersParams { depth: Some(-1), pierce: Some(true), object_id: object_id.clone() };
    let reply = frame.session.call(params);
    frame.session.send(ReleaseObjectParams::new(object_id));
    let listeners = reply.await?.listeners;
    let click_listeners = listeners.into_iter().filter(|listener| CLICK_EVENTS.contains(&listener.r#type.as_str()));
    Ok(click_listeners.filter_map(|listener| Some(*listener.backend_node_id?.inner())).collect())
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

async fn register_closed_root(frame: &Frame, root_id: i64) -> Result<()> {
    let resolve = ResolveNodeParams {
        backend_node_id: Some(BackendNodeId::new(root_id)),
        execution_context_id: Some(frame.world),
        object_group: Some(OBJECT_GROUP.to_owned()),
        ..Default::default()
    };
    let object_id = frame.session.call(resolve).await?.object.object_id;
    let function = format!("function () {{ {LIBRARY}.registerClosedRoot(this) }}");
    frame.session.call(CallFunctionOnParams { object_id, ..CallFunctionOnParams::new(function) }).await?;
    Ok(())
}
