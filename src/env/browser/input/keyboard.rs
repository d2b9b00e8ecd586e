//! Types text and presses keys. Hangul arrives as it does from an input method: composed, between key events.

use chromiumoxide::cdp::browser_protocol::input::{DispatchKeyEventType, ImeSetCompositionParams, InsertTextParams};
use futures::future::try_join_all;
use parking_lot::Mutex;
use serde::Deserialize;

use super::error::{Result, check_delivered, feedback};
use super::keys::{Chord, ime_key_event};
use super::locator::Locator;
use super::mouse::{Click, Mouse};
use super::navigator::Navigator;
use super::toolbar::Toolbar;
use crate::domain::action::Target;
use crate::domain::observation::{ActionResult, Element};
use crate::env::browser::cdp::CdpSession;
use crate::env::browser::page::{Hit, Window};
use crate::env::browser::payment::{InputKind, PaymentGuard};
use crate::env::browser::settle::Settler;
use crate::text::secret::Secrets;
use crate::text::{nfc, truncate};

/// A longer text is pasted, not typed.
const MAX_TYPED_CHARS: usize = 400;
const MAX_KEY_PRESSES: usize = 50;
const NON_TEXT_ROLES: [&str; 9] = ["button", "link", "select", "checkbox", "radio", "slider", "tab", "option", "file"];

/// How text gets into an element.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum TextEntry {
    Keys,
    /// The element is a picker for a date, a time or the like, whose value is set directly.
    Picker,
    Unsupported,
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
}

pub struct Keyboard<'a> {
    pub window: &'a Window,
    pub locator: Locator<'a>,
    /// A field is clicked before it is typed in.
    pub mouse: Mouse<'a>,
    /// That click may open another field, which has to be waited for.
    pub settler: &'a mut Settler,
    /// The browser's own shortcuts go to the toolbar, and not to the page.
    pub toolbar: &'a mut Toolbar,
    pub navigator: Navigator<'a>,
    pub payment_guard: &'a PaymentGuard,
    /// A password that is typed is added to these.
    pub secrets: &'a Mutex<Secrets>,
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
        let Field { hit, entry } = match target {
            Some(target) => self.focus_field(target, result).await?,
            None => self.focused_field().await?,
        };
        result.hit.get_or_insert(hit.element.clone());
        if hit.node.call("isSecretField").await? {
            self.secrets.lock().add_password(text);
        }
        self.payment_guard.check_typing(&hit, text).await?;
        match entry {
            TextEntry::Unsupported => return Err(feedback(why_nothing_was_typed(&hit.element, target.is_some()))),
            TextEntry::Picker => fill_picker(&hit, text).await?,
            TextEntry::Keys => {
                let has_selection = target.is_some() && hit.node.call("selectContents").await?;
                if has_selection && text.is_empty() {
                    self.press("Backspace").await?;
                }
                self.type_characters(text).await?;
            }
        }
        if enter {
            self.press("Enter").await?;
        }
        Ok(())
    }

    pub async fn press(&mut self, keys: &str) -> Result {
        let chords = Chord::parse_all(keys).map_err(|name| {
            let name = truncate(&name, 40);
            feedback(format!("{name:?} is not a key. Use names such as Enter or Control+a, and type for text."))
        })?;
        if chords.len() > MAX_KEY_PRESSES {
            return Err(feedback(format!("Press at most {MAX_KEY_PRESSES} keys in one step.")));
        }
        for chord in chords {
            if self.toolbar.handle_shortcut(self.navigator, chord).await? {
                continue;
            }
            self.payment_guard.check_key(chord.key.key).await?;
            self.window.state.lock().input_in_progress = true;
            send_chord(&self.window.active_tab()?.session, chord).await?;
        }
        Ok(())
    }

    /// Clicks the target, and returns the field that then has the focus.
    async fn focus_field(&mut self, target: Target, result: &mut ActionResult) -> Result<Field> {
        let (point, hit) = self.locator.locate(target, result).await?;
        let field = Field::new(hit).await?;
        let is_other_control =
            field.entry == TextEntry::Unsupported && NON_TEXT_ROLES.contains(&field.hit.element.role.as_str());
        // A click would operate the control, or open the browser's own picker over the page.
        if is_other_control || field.entry == TextEntry::Picker {
            return Ok(field);
        }
        let clicked = field.hit;
        self.payment_guard.check_input(&clicked, InputKind::Press).await?;
        let earlier_focus = self.focused_field().await?.hit.node.handle;
        self.mouse.click_at(point, Click::PLAIN).await?;
        if let Ok(Some(field)) = self.field_focused_by_click(&clicked, &earlier_focus).await {
            return Ok(field);
        }
        // A box that only looks like a field may open the real one, after a transition.
        self.settler.settle().await?;
        self.settler.begin_action().await?;
        let field = self.field_focused_by_click(&clicked, &earlier_focus).await?;
        Ok(field.unwrap_or(Field { hit: clicked, entry: TextEntry::Unsupported }))
    }

    /// Returns the field that has the focus, unless the click only left the focus on a field elsewhere on the page.
    async fn field_focused_by_click(&self, clicked: &Hit, earlier_focus: &str) -> Result<Option<Field>> {
        let field = self.focused_field().await?;
        if field.entry == TextEntry::Unsupported {
            return Ok(None);
        }
        let is_by_click = field.hit.node.handle != earlier_focus || clicked.node.call("overlapsFocus").await?;
        Ok(is_by_click.then_some(field))
    }

    async fn focused_field(&self) -> Result<Field> {
        Field::new(self.window.top_frame().await?.focused().await?).await
    }

    async fn type_characters(&mut self, text: &str) -> Result {
        let session = self.window.active_tab()?.session;
        if text.chars().count() > MAX_TYPED_CHARS {
            return check_delivered(session.call(InsertTextParams::new(text)).await);
        }
        for character in text.chars() {
            if character == '\n' {
                self.press("Enter").await?;
            } else if let Some(chord) = Chord::for_character(character) {
                send_chord(&session, chord).await?;
            } else {
                compose(&session, character).await?;
            }
        }
        Ok(())
    }
}

async fn fill_picker(hit: &Hit, text: &str) -> Result {
    if hit.node.frame.call("fillPicker", (&hit.node.handle, text)).await? {
        Ok(())
    } else {
        Err(feedback("The field did not take that. Write a date like 2027-03-01, and a time like 14:30."))
    }
}

/// Tells the agent why nothing was typed in this element, and whether it was clicked.
fn why_nothing_was_typed(element: &Element, was_target: bool) -> &'static str {
    match element.role.as_str() {
        "select" => "That is a select, so nothing was done. Choose from its options instead.",
        "slider" => "That is a slider, so nothing was done. Drag it, or click it and press the arrow keys.",
        "textbox" => {
            "That field is read-only or disabled, so nothing was typed. A picker or a button near it may fill it in."
        }
        _ if !was_target => "No text field has the focus, so nothing was typed. Aim at a field first.",
        role if NON_TEXT_ROLES.contains(&role) => {
            "That is not a text field, so nothing was done. To press it, use click."
        }
        _ => "That spot was clicked, but no text field took the focus, so nothing was typed.",
    }
}

async fn send_chord(session: &CdpSession, chord: Chord) -> Result {
    check_delivered(try_join_all(chord.events().into_iter().map(|event| session.call(event))).await)
}

/// Enters a character as an input method would.
///
/// Keys and text take different ways into the page, so each command is awaited to keep their order.
async fn compose(session: &CdpSession, character: char) -> Result {
    let length = character.len_utf16() as i64;
    let composing = async {
        session.call(ime_key_event(DispatchKeyEventType::RawKeyDown)).await?;
        session.call(ImeSetCompositionParams::new(character, length, length)).await?;
        session.call(InsertTextParams::new(character)).await?;
        session.call(ime_key_event(DispatchKeyEventType::KeyUp)).await
    };
    check_delivered(composing.await)
}
