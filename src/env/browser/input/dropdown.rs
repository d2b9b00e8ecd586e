//! Lets a native select be opened with a click, and an option be chosen with another or with keys.
//!
//! The browser's own list takes no synthetic click, so `dropdown.js` draws one in its place.

use serde::Deserialize;
use serde_json::Value;

use super::error::Result;
use super::keys::Chord;
use super::locator::Locator;
use super::native_select::{choose_by_index, choose_by_label};
use crate::domain::action::Action;
use crate::domain::observation::{ActionResult, Rect};
use crate::env::browser::page::{Frame, Hit, Node, Window};

/// The row of the open list that a click or a key came to.
#[derive(Deserialize)]
struct ListRow {
    /// The index of the option that is chosen. It is `None` for a heading, or if a key only moved the highlight.
    index: Option<usize>,
}

/// The list that stands in for the browser's own.
#[derive(Default)]
pub struct Dropdown {
    /// The select whose list is showing.
    select: Option<Node>,
}

impl Dropdown {
    /// Keeps the browser's own list from opening on the coming click. Returns whether the element has such a list.
    pub(super) async fn intercept_click(hit: &Hit) -> Result<bool> {
        Ok(hit.element.role == "select" && hit.node.call("interceptDropdown").await?)
    }

    /// Shows the list that the browser would show for this select.
    pub async fn open(&mut self, window: &Window, select: Node) -> Result {
        #[derive(Deserialize)]
        struct NativeList {
            rect: Rect,
            rows: Value,
        }
        let Some(NativeList { rect, rows }) = select.call("dropdownOf").await? else {
            return Ok(());
        };
        let anchor = select.frame.rect_on_screen(rect).await?;
        window.top_frame().await?.call::<()>("showDropdown", (anchor, rows)).await?;
        self.select = Some(select);
        Ok(())
    }

    /// Offers the action to the open list, and returns whether the list took it.
    ///
    /// The list closes whenever the browser's own would.
    pub async fn handle_action(
        &mut self,
        locator: Locator<'_>,
        action: &Action,
        result: &mut ActionResult,
    ) -> Result<bool> {
        let Some(select) = self.select.clone() else { return Ok(false) };
        let window = locator.window;
        let top = window.top_frame().await?;
        match action {
            Action::Wait { .. } | Action::Read { .. } | Action::Hover { .. } | Action::Scroll { .. } => Ok(false),
            Action::Press { keys } => {
                let row = top.call("dropdownKey", (key_names(keys),)).await?;
                self.use_row(window, &top, &select, row).await
            }
            Action::Click { target, .. } => {
                let (point, hit) = locator.locate(*target, result).await?;
                let row = top.call("dropdownRowAt", (point,)).await?;
                let was_on_list = self.use_row(window, &top, &select, row).await?;
                // A second click on the select only closes its list.
                Ok(was_on_list || hit.node.handle == select.handle)
            }
            Action::Select { target, option } => {
                let (point, _) = locator.locate(*target, result).await?;
                let row: Option<ListRow> = top.call("dropdownRowAt", (point,)).await?;
                self.close(&top).await?;
                if row.is_some() {
                    choose_by_label(window, &select, option).await?;
                }
                Ok(row.is_some())
            }
            _ => {
                self.close(&top).await?;
                Ok(false)
            }
        }
    }

    /// Chooses the row's option, if it has one. Without a row, the list closes. Returns whether there was a row.
    async fn use_row(&mut self, window: &Window, top: &Frame, select: &Node, row: Option<ListRow>) -> Result<bool> {
        let Some(row) = row else {
            self.close(top).await?;
            return Ok(false);
        };
        if let Some(index) = row.index {
            self.close(top).await?;
            choose_by_index(window, select, index).await?;
        }
        Ok(true)
    }

    async fn close(&mut self, top: &Frame) -> Result {
        top.call::<()>("hideDropdown", ()).await?;
        self.select = None;
        Ok(())
    }
}

fn key_names(keys: &str) -> Vec<&'static str> {
    Chord::parse_all(keys).unwrap_or_default().iter().map(|chord| chord.key.key).collect()
}
