//! Carries out the `type` action: finds the field, empties it, enters the text, and says if the field did not take it.

use serde::Deserialize;

use super::error::{ActionError, Result, feedback};
use super::keyboard::{Keyboard, is_pasted};
use super::mouse::Click;
use super::picker_value::picker_value;
use crate::domain::action::{Point, Target};
use crate::domain::observation::{ActionResult, Element, Notice, example_for_picker};
use crate::env::browser::cdp::CdpError;
use crate::env::browser::page::{Hit, Node};
use crate::env::browser::payment::InputKind;
use crate::env::browser::settle::callable_tab;
use crate::text::{nfc, truncate};

const MAX_REPORTED_CHARS: usize = 200;
const NON_TEXT_ROLES: [&str; 9] = ["button", "link", "select", "checkbox", "radio", "slider", "tab", "option", "file"];

/// How text gets into an element.
#[derive(Deserialize, PartialEq)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum TextEntry {
    /// An input or a textarea, whose value is its text.
    Plain,
    /// An editor that keeps its own text and selection.
    Editor,
    /// Something that only listens for keys, such as a grid's cell.
    Widget,
    /// A field for a date, a time or the like, whose parts take keys differently in every locale. Its value is set.
    Picker {
        r#type: String,
    },
    Unsupported,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FieldContent {
    text: String,
    has_focus: bool,
}

/// The element that text is meant for.
struct Field {
    hit: Hit,
    entry: TextEntry,
}

impl Field {
    async fn new(hit: Hit) -> Result<Self> {
        let entry = hit.node.call("textEntryOf").await?;
        Ok(Self { hit, entry })
    }

    fn holds_text(&self) -> bool {
        matches!(self.entry, TextEntry::Plain | TextEntry::Editor)
    }
}

impl Keyboard<'_> {
    /// Replaces the target's text, or else types at the caret.
    pub async fn type_text(
        &mut self,
        target: Option<Target>,
        text: &str,
        enter: bool,
        result: &mut ActionResult,
    ) -> Result {
        let text = nfc(text).replace("\r\n", "\n");
        // Some models end the text with a line break to submit it.
        let enter = enter || text.ends_with('\n');
        let text = text.strip_suffix('\n').unwrap_or(&text);
        self.window.state.lock().is_typing = true;
        let field = match target {
            Some(target) => self.focus_field(target, result).await?,
            None => self.focused_field().await?,
        };
        result.hit.get_or_insert(field.hit.element.clone());
        self.fill(&field, text, target.is_some()).await?;
        self.window.state.lock().is_typing = false;
        if enter {
            // Otherwise Enter would take the match for the earlier text.
            if callable_tab(self.window).is_some()
                && while_on_page(field.hit.node.call("isCombobox").await)? == Some(true)
            {
                self.settler.settle_between_inputs().await?;
            }
            self.press("Enter").await?;
        }
        Ok(())
    }

    /// Replaces the text of the field that has the focus.
    pub(super) async fn replace_focused_text(&mut self, text: &str) -> Result {
        let field = self.focused_field().await?;
        self.fill(&field, text, true).await
    }

    async fn fill(&mut self, field: &Field, text: &str, replaces: bool) -> Result {
        let Field { hit, entry } = field;
        let is_secret = hit.node.call("isSecretField").await?;
        if is_secret {
            self.secrets.lock().add_password(text);
        }
        self.payment_guard.check_typing(hit, text).await?;
        match entry {
            TextEntry::Unsupported => Err(feedback(why_nothing_was_typed(&hit.element, replaces))),
            TextEntry::Picker { r#type } => match picker_value(r#type, text) {
                Some(value) if hit.node.frame.call_as_user("fillField", (&hit.node.handle, &value)).await? => Ok(()),
                // The agent has clicked one part of the field, such as the year, and types only that.
                None if !replaces && text.len() <= 4 && text.bytes().all(|byte| byte.is_ascii_digit()) => {
                    self.enter_text(&hit.node.frame, text).await
                }
                _ => {
                    Err(feedback(format!("The field did not take that. Write it like {}.", example_for_picker(r#type))))
                }
            },
            TextEntry::Widget => self.type_in_widget(&hit.node, text).await,
            TextEntry::Plain | TextEntry::Editor => {
                let before: Option<FieldContent> = hit.node.call("contentOfField").await?;
                // An empty editor may have been set to bold or the like, which a new selection would undo.
                if replaces && !hit.node.call::<bool>("isEmptyField").await? {
                    self.select_for_replacing(field, text).await?;
                }
                // An editor would indent the lines, or run them together, if it did not know that they are pasted.
                if *entry == TextEntry::Editor && is_pasted(text) && hit.node.frame.call("offerPaste", (text,)).await? {
                    return self.wait_for_key_handlers(&hit.node.frame).await;
                }
                self.enter_text(&hit.node.frame, text).await?;
                let Some(before) = before else { return Ok(()) };
                let after = self.check_taken(&hit.node, &before.text, text).await?;
                if let Some(after) = after.filter(|_| *entry == TextEntry::Plain && !is_secret) {
                    self.report_difference(after, text, replaces);
                }
                Ok(())
            }
        }
    }

    async fn select_for_replacing(&mut self, Field { hit, entry }: &Field, text: &str) -> Result {
        // What keeps track of its own selection hears of a new one only through the key.
        if *entry == TextEntry::Editor || hit.node.call("hasPartSelected").await? {
            self.press("Control+a").await?;
        }
        hit.node.call::<()>("selectContents").await?;
        self.wait_for_key_handlers(&hit.node.frame).await?;
        // Some editors add a pasted text after what is selected.
        if text.is_empty() || (*entry == TextEntry::Editor && is_pasted(text)) {
            self.press("Backspace").await?;
            self.wait_for_key_handlers(&hit.node.frame).await?;
        }
        Ok(())
    }

    async fn type_in_widget(&mut self, widget: &Node, text: &str) -> Result {
        // The widget may be a button after all, which a space would press.
        if text.contains(' ') {
            self.payment_guard.check_key(" ").await?;
        }
        self.enter_text(&widget.frame, text).await?;
        if while_on_page(widget.call("showsTypedText").await)? == Some(false) {
            return Err(feedback("That is no text field, and the keys changed nothing. A double click may open one."));
        }
        Ok(())
    }

    /// Fails if the field has taken none of the text. Returns what it holds now, unless it has left the page.
    async fn check_taken(&self, field: &Node, before: &str, text: &str) -> Result<Option<FieldContent>> {
        if callable_tab(self.window).is_none() {
            return Ok(None);
        }
        let Some(after) = while_on_page(field.call::<Option<FieldContent>>("contentOfField").await)?.flatten() else {
            return Ok(None);
        };
        // A mask may have made the same value of the text as the field had before.
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let is_unchanged = (after.text.is_empty() || after.text == before) && letters(&after.text) != letters(text);
        // A field for tags empties itself, and shows the text beside it.
        if is_unchanged && !text.is_empty() && while_on_page(field.call("showsTypedText").await)? == Some(false) {
            return Err(feedback("The field did not take the text. It may accept only certain characters."));
        }
        Ok(Some(after))
    }

    fn report_difference(&self, FieldContent { text: held, has_focus }: FieldContent, typed: &str, replaces: bool) {
        let is_as_typed = if replaces { held == typed } else { held.contains(typed) };
        if !is_as_typed {
            let value = truncate(&held, MAX_REPORTED_CHARS);
            self.window.state.add_notice(Notice::FieldDiffers { value, lost_focus: !has_focus });
        }
    }

    /// Clicks the target, and returns the field that has the focus once the page has settled.
    ///
    /// The click may open the real field, or replace the one that was there.
    async fn focus_field(&mut self, target: Target, result: &mut ActionResult) -> Result<Field> {
        let (point, hit) = self.locator.locate(target, result).await?;
        let aimed_at = Field::new(hit).await?;
        let is_other_control =
            aimed_at.entry == TextEntry::Unsupported && NON_TEXT_ROLES.contains(&aimed_at.hit.element.role.as_str());
        // A click would operate the control, or open the browser's own picker over the page.
        if is_other_control || matches!(aimed_at.entry, TextEntry::Picker { .. }) {
            return Ok(aimed_at);
        }
        let mut focused = self.click_field(point, &aimed_at.hit).await?;
        // A grid may put a field in the cell without giving it the focus, and a timer may take the focus away.
        let at_point = Field::new(self.window.top_frame().await?.hit_at(point).await?).await?;
        if at_point.holds_text() && !at_point.hit.node.call::<bool>("overlapsFocus").await? {
            focused = self.click_field(point, &at_point.hit).await?;
        }
        match focused {
            Some(field) if field.entry == TextEntry::Editor && at_point.hit.node.call("isSheetCell").await? => {
                Ok(Field { entry: TextEntry::Widget, ..field })
            }
            Some(field) => Ok(field),
            None => Ok(Field { entry: TextEntry::Unsupported, ..aimed_at }),
        }
    }

    /// Returns the field that has the focus, unless the click only left the focus on a field elsewhere on the page.
    async fn click_field(&mut self, point: Point, clicked: &Hit) -> Result<Option<Field>> {
        self.payment_guard.check_input(clicked, InputKind::Press).await?;
        let earlier_focus = self.focused_field().await?.hit.node.handle;
        self.mouse.click_at(point, Click::PLAIN).await?;
        self.settler.settle_between_inputs().await?;
        let field = self.focused_field().await?;
        if field.entry == TextEntry::Unsupported {
            return Ok(None);
        }
        let is_by_click = field.hit.node.handle != earlier_focus
            || clicked.node.call("overlapsFocus").await?
            || (field.entry == TextEntry::Editor && clicked.node.call("isSheetCell").await?);
        Ok(is_by_click.then_some(field))
    }

    async fn focused_field(&self) -> Result<Field> {
        Field::new(self.window.top_frame().await?.focused().await?).await
    }
}

/// Returns `None` if the typing has made the page go away.
fn while_on_page<T>(reply: Result<T, CdpError>) -> Result<Option<T>> {
    match reply {
        Ok(value) => Ok(Some(value)),
        Err(CdpError::Gone | CdpError::Refused(..)) => Ok(None),
        Err(error) => Err(ActionError::Browser(error)),
    }
}

/// Tells the agent why nothing was typed in this element, and whether it was clicked.
fn why_nothing_was_typed(element: &Element, was_target: bool) -> &'static str {
    let is_locked = element.states.iter().any(|state| state == "readonly" || state == "disabled");
    match element.role.as_str() {
        "select" => "That is a select, so nothing was done. Choose from its options instead.",
        "slider" => "That is a slider, so nothing was done. Drag it, or click it and press the arrow keys.",
        _ if is_locked => {
            "That field is read-only or disabled, so nothing was typed. A picker or a button near it may fill it in."
        }
        _ if !was_target => "No text field has the focus, so nothing was typed. Aim at a field first.",
        role if NON_TEXT_ROLES.contains(&role) => {
            "That is not a text field, so nothing was done. To press it, use click."
        }
        _ => "That spot was clicked, but no text field took the focus, so nothing was typed.",
    }
}
