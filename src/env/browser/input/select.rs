//! Carries out the `select` action. A native select is set by script, and a drawn one is operated as a person would.

use serde::Deserialize;

use super::error::{Result, feedback};
use super::keyboard::Keyboard;
use super::mouse::Click;
use super::native_select::choose_by_label;
use super::options::{SelectOption, find_option, wanted_label};
use crate::domain::action::{Point, Target};
use crate::domain::observation::{ActionResult, Notice};
use crate::env::browser::page::{Frame, Node};
use crate::env::browser::payment::InputKind;
use crate::text::fold;

/// A virtual list is scrolled by its own height up to this many times.
const MAX_LIST_SCROLLS: usize = 40;

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Select {
    /// The browser owns the list: that of a select element, or a field's suggestions.
    Native { handle: String },
    /// The page draws the list after a click at this point of the frame.
    Drawn { handle: String, point: Point },
}

/// What a drawn select shows.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DrawnList {
    options: Vec<DrawnOption>,
    /// Whether a field for searching the options has the focus.
    can_search: bool,
}

#[derive(Deserialize)]
struct DrawnOption {
    handle: String,
    /// Whether it is among several that are chosen, so that a click would remove it.
    chosen: bool,
    #[serde(flatten)]
    option: SelectOption,
}

impl DrawnList {
    fn has(&self, label: &str) -> bool {
        let wanted = wanted_label(label);
        self.options.iter().any(|drawn| drawn.option.is_named(&wanted))
    }

    fn plain_options(&self) -> Vec<SelectOption> {
        self.options.iter().map(|drawn| drawn.option.clone()).collect()
    }
}

/// Chooses an option. It has the keyboard, because a drawn select may have to be searched.
pub struct OptionChooser<'a> {
    pub keyboard: Keyboard<'a>,
}

impl OptionChooser<'_> {
    pub async fn select(&mut self, target: Target, label: &str, result: &mut ActionResult) -> Result {
        let (_, hit) = self.keyboard.locator.locate(target, result).await?;
        self.keyboard.payment_guard.check_input(&hit, InputKind::Keys).await?;
        let frame = &hit.node.frame;
        match hit.node.call("selectAt").await? {
            Some(Select::Native { handle }) => choose_by_label(self.keyboard.window, &frame.node(handle), label).await,
            Some(Select::Drawn { handle, point }) => self.choose_drawn(&frame.node(handle), point, label).await,
            None => Err(feedback("That is not a select. If it opens a list, click it, and then click the option.")),
        }
    }

    async fn choose_drawn(&mut self, select: &Node, point: Point, label: &str) -> Result {
        let frame = &select.frame;
        let mut list = self.open_list(select, point).await?;
        if !list.has(label) && list.can_search {
            list = self.search_for_option(frame, label).await?;
        } else if !list.has(label) {
            list = self.scroll_to_option(frame, list, label).await?;
        }
        if list.options.is_empty() {
            return Err(feedback("It was clicked, but showed no such option. Look at what it shows now."));
        }
        let index = find_in_open_list(&list.plain_options(), label)?;
        let DrawnOption { handle, chosen, option } = list.options.swap_remove(index);
        if !chosen {
            self.click(frame, frame.node(handle).call("revealOption").await?).await?;
        }
        self.keyboard.window.state.add_notice(Notice::Chose { option: option.label });
        Ok(())
    }

    /// Few lists say that they are open. If the click brings nothing into view, it has closed the list.
    async fn open_list(&mut self, select: &Node, point: Point) -> Result<DrawnList> {
        if select.call("watchForOptions").await? {
            return Ok(select.frame.call("drawnOptions", ()).await?);
        }
        self.click(&select.frame, Some(point)).await?;
        let list = self.settled_list(&select.frame).await?;
        if !list.options.is_empty() || !select.frame.call::<bool>("hasListClosed", ()).await? {
            return Ok(list);
        }
        select.call::<bool>("watchForOptions").await?;
        self.click(&select.frame, Some(point)).await?;
        self.settled_list(&select.frame).await
    }

    /// Returns the options that the search has left. If the label fits none of them, the search is emptied again.
    async fn search_for_option(&mut self, frame: &Frame, label: &str) -> Result<DrawnList> {
        self.keyboard.replace_focused_text(label).await?;
        let found = self.settled_list(frame).await?;
        let wanted = wanted_label(label);
        if found.options.iter().any(|drawn| fold(&drawn.option.label).contains(&wanted)) {
            return Ok(found);
        }
        self.keyboard.replace_focused_text("").await?;
        self.settled_list(frame).await
    }

    /// Goes through a virtual list from its start, and returns the part of it that has the option.
    async fn scroll_to_option(&mut self, frame: &Frame, mut list: DrawnList, label: &str) -> Result<DrawnList> {
        let mut seen: Vec<SelectOption> = Vec::new();
        let has_scrolled_back: bool = frame.call("scrollOptions", (true,)).await?;
        if has_scrolled_back {
            list = self.settled_list(frame).await?;
        }
        for _ in 0..MAX_LIST_SCROLLS {
            if list.has(label) {
                return Ok(list);
            }
            for option in list.plain_options() {
                if !seen.iter().any(|earlier| earlier.label == option.label && earlier.group == option.group) {
                    seen.push(option);
                }
            }
            if !frame.call::<bool>("scrollOptions", (false,)).await? {
                break;
            }
            list = self.settled_list(frame).await?;
        }
        if seen.len() <= list.options.len() {
            return Ok(list);
        }
        // The label may still be the start of just one option, which has gone out of the list again.
        let whole_label = &seen[find_in_open_list(&seen, label)?].label;
        if whole_label == label { Ok(list) } else { Box::pin(self.scroll_to_option(frame, list, whole_label)).await }
    }

    async fn settled_list(&mut self, frame: &Frame) -> Result<DrawnList> {
        self.keyboard.settler.settle_between_inputs().await?;
        Ok(frame.call("drawnOptions", ()).await?)
    }

    async fn click(&self, frame: &Frame, point: Option<Point>) -> Result {
        let on_screen = match point {
            Some(point) => frame.point_on_screen(point).await?,
            None => None,
        };
        let point = on_screen.ok_or_else(|| feedback("The list is covered or out of sight, so nothing was chosen."))?;
        let hit = self.keyboard.window.top_frame().await?.hit_at(point).await?;
        self.keyboard.payment_guard.check_input(&hit, InputKind::Press).await?;
        self.keyboard.mouse.click_at(point, Click::PLAIN).await
    }
}

fn find_in_open_list(options: &[SelectOption], label: &str) -> Result<usize> {
    find_option(options, label).map_err(|reason| feedback(format!("The list is open now. {reason}")))
}
