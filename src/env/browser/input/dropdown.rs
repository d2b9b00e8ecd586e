//! Operates native selects: an option is chosen by its label, or by clicking the select and then the option.
//!
//! The browser's own list takes no synthetic click, so `dropdown.js` draws one in its place.

use serde::Deserialize;
use serde_json::Value;

use super::error::{Result, feedback};
use super::keys::Chord;
use super::locator::Locator;
use crate::domain::action::{Action, Target};
use crate::domain::observation::{ActionResult, Notice, Rect};
use crate::env::browser::page::{Frame, Hit, Node, Window};
use crate::env::browser::payment::{InputKind, PaymentGuard};
use crate::text::{fold, truncate};

#[derive(Deserialize)]
struct SelectOption {
    label: String,
    /// Whether the option is neither disabled nor hidden.
    offered: bool,
}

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

    /// Shows the list that the intercepted click on this select would have opened.
    pub(super) async fn open(&mut self, window: &Window, select: Node) -> Result {
        #[derive(Deserialize)]
        struct InterceptedList {
            rect: Rect,
            rows: Value,
        }
        let Some(InterceptedList { rect, rows }) = select.frame.call("interceptedDropdown", ()).await? else {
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

/// Carries out the `select` action.
pub async fn select_option(
    locator: Locator<'_>,
    payment_guard: &PaymentGuard,
    target: Target,
    label: &str,
    result: &mut ActionResult,
) -> Result {
    let (_, hit) = locator.locate(target, result).await?;
    payment_guard.check_input(&hit, InputKind::Keys).await?;
    choose_by_label(locator.window, &hit.node, label).await
}

async fn choose_by_label(window: &Window, select: &Node, label: &str) -> Result {
    let Some(options) = select.call::<Option<Vec<SelectOption>>>("selectOptions").await? else {
        return Err(feedback(
            "That is not a native select. If it is a drawn list, click it, and then click the option.",
        ));
    };
    let index = find_option(&options, label).map_err(feedback)?;
    choose_by_index(window, select, index).await
}

async fn choose_by_index(window: &Window, select: &Node, index: usize) -> Result {
    window.state.lock().input_in_progress = true;
    let chosen: Option<String> = select.frame.call_as_user("chooseOption", (&select.handle, index)).await?;
    let option = chosen.ok_or_else(|| feedback("The select has left the page."))?;
    window.state.add_notice(Notice::Chose { option });
    Ok(())
}

fn key_names(keys: &str) -> Vec<&'static str> {
    Chord::parse_all(keys).unwrap_or_default().iter().map(|chord| chord.key.key).collect()
}

/// Returns the index of the option with that label, or else of the only one that begins with it.
///
/// Anything looser would choose for the model. The error is in words for the agent.
fn find_option(options: &[SelectOption], label: &str) -> Result<usize, String> {
    let wanted = fold(label.trim_end_matches('…'));
    let mut exact = Vec::new();
    let mut by_prefix = Vec::new();
    for (index, option) in options.iter().enumerate() {
        let folded = fold(&option.label);
        let Some(rest) = folded.strip_prefix(&wanted) else { continue };
        if rest.is_empty() {
            exact.push(index);
        }
        // "1" is not the start of "10".
        let splits_number = wanted.ends_with(char::is_numeric) && rest.starts_with(char::is_numeric);
        if !splits_number {
            by_prefix.push(index);
        }
    }
    let matches = if exact.is_empty() && by_prefix.len() == 1 { by_prefix } else { exact };
    let label = truncate(label, 60);
    if matches.is_empty() {
        let offered: Vec<_> = options.iter().filter(|option| option.offered).map(|option| &*option.label).collect();
        return Err(format!(
            "No single option is labelled {label:?}. There are: {}",
            truncate(&offered.join(" | "), 800)
        ));
    }
    let offered_match = matches.into_iter().find(|index| options[*index].offered);
    offered_match.ok_or_else(|| format!("The option {label:?} is disabled."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_found_only_when_the_label_can_mean_no_other() {
        let labels = ["서울 특별시", "경상남도", "경상북도", "10명", "부산", "부산진구", "제주"];
        let options = labels.map(|label| SelectOption { label: label.to_owned(), offered: label != "제주" });
        assert_eq!(
            ["서울특별시", "서울", "부산", "10"].map(|label| find_option(&options, label)),
            [Ok(0), Ok(0), Ok(4), Ok(3)]
        );
        for unclear in ["경상", "1", "특별시", ""] {
            assert!(find_option(&options, unclear).unwrap_err().contains("경상남도 | 경상북도"), "{unclear}");
        }
        assert!(find_option(&options, "제주").unwrap_err().contains("disabled"));
    }
}
