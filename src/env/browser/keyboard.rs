//! Typing and key presses. Hangul arrives as from an input method: composed, between key events.

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchKeyEventType as Kind, ImeSetCompositionParams, InsertTextParams,
};
use futures::future::try_join_all;
use serde::Deserialize;

use super::BrowserContext;
use super::act::{Acted, delivered, fail};
use super::cdp::Session;
use super::frame::Hit;
use super::keys::{Chord, process_key};
use super::mouse::Presses;
use super::payment::Input;
use crate::domain::action::Target;
use crate::domain::observation::{ActionResult, Element};
use crate::text;

/// More than this is pasted rather than typed.
const MOST_TYPED: usize = 400;
const MOST_PRESSES: usize = 50;
const NOT_FIELDS: [&str; 9] = ["button", "link", "select", "checkbox", "radio", "slider", "tab", "option", "file"];

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Takes {
    Keys,
    /// A date, a time or the like.
    Value,
    Nothing,
}

impl BrowserContext {
    pub(super) async fn type_text(
        &mut self,
        target: Option<Target>,
        text: &str,
        enter: bool,
        effect: &mut ActionResult,
    ) -> Acted {
        let text = text::nfc(text).replace("\r\n", "\n");
        // Some models end the text with a line break to submit it.
        let (text, enter) = text.strip_suffix('\n').map_or((text.as_str(), enter), |text| (text, true));
        let (hit, takes) = self.focus_field(target, effect).await?;
        let Hit { node, element } = &hit;
        effect.hit.get_or_insert(element.clone());
        if node.ask("takesSecret").await? {
            self.archive_session().secrets.lock().add_password(text);
        }
        self.vet_typing(&hit, text).await?;
        match takes {
            Takes::Nothing => return fail(why_not(element, target.is_some())),
            Takes::Value if !node.frame.call::<bool>("fillPicker", (&node.handle, text)).await? => {
                return fail("The field did not take that. Write a date like 2027-03-01, and a time like 14:30.");
            }
            Takes::Value => {}
            Takes::Keys => {
                let selected = target.is_some() && node.ask("selectContents").await?;
                if selected && text.is_empty() {
                    self.press("Backspace").await?;
                }
                self.key_in(text).await?;
            }
        }
        if enter { self.press("Enter").await } else { Ok(()) }
    }

    /// Clicks the target, if there is one, and gives what has the focus then.
    async fn focus_field(&mut self, target: Option<Target>, effect: &mut ActionResult) -> Acted<(Hit, Takes)> {
        let Some(target) = target else { return self.focused().await };
        let (point, hit) = self.aim(target, effect).await?;
        let takes = hit.node.ask("howItTakesText").await?;
        // A click would press the button, or open the browser's own picker over the page.
        if takes == Takes::Value || (takes == Takes::Nothing && NOT_FIELDS.contains(&hit.element.role.as_str())) {
            return Ok((hit, takes));
        }
        self.vet_input(&hit, Input::Press).await?;
        let before = self.focused().await?.0.node.handle;
        self.click_at(point, Presses::PLAIN).await?;
        if let Ok(Some(focus)) = self.field_reached(&hit, &before).await {
            return Ok(focus);
        }
        // A box that only looks like a field may open the real one, after a transition.
        self.settle().await?;
        self.begin_watch().await?;
        Ok(self.field_reached(&hit, &before).await?.unwrap_or((hit, Takes::Nothing)))
    }

    /// The field that has the focus, unless the click only left it where it was `before`, somewhere else on the page.
    async fn field_reached(&self, clicked: &Hit, before: &str) -> Acted<Option<(Hit, Takes)>> {
        let (focus, takes) = self.focused().await?;
        let is_reached =
            takes != Takes::Nothing && (focus.node.handle != before || clicked.node.ask("meetsFocus").await?);
        Ok(is_reached.then_some((focus, takes)))
    }

    async fn focused(&self) -> Acted<(Hit, Takes)> {
        let hit = self.top_frame().await?.focus().await?;
        let takes = hit.node.ask("howItTakesText").await?;
        Ok((hit, takes))
    }

    async fn key_in(&mut self, text: &str) -> Acted {
        let session = self.tab()?.session;
        if text.chars().count() > MOST_TYPED {
            return delivered(session.call(InsertTextParams::new(text)).await);
        }
        for character in text.chars() {
            match Chord::typing(character) {
                _ if character == '\n' => self.press("Enter").await?,
                Some(chord) => strike(&session, chord).await?,
                None => compose(&session, character).await?,
            }
        }
        Ok(())
    }

    pub(super) async fn press(&mut self, keys: &str) -> Acted {
        let unknown = |name: String| {
            format!(
                "{:?} is not a key. Use names such as Enter or Control+a, and type for text.",
                text::clip(&name, 40)
            )
        };
        let chords = Chord::parse_all(keys).or_else(|name| fail(unknown(name)))?;
        if chords.len() > MOST_PRESSES {
            return fail(format!("Press at most {MOST_PRESSES} keys in one step."));
        }
        for chord in chords {
            if self.shortcut(chord).await? {
                continue;
            }
            self.vet_key(chord.key.key).await?;
            self.state().input_live = true;
            strike(&self.tab()?.session, chord).await?;
        }
        Ok(())
    }
}

/// Why nothing was typed in that element, and whether it was clicked.
fn why_not(element: &Element, was_aimed_at: bool) -> &'static str {
    match element.role.as_str() {
        "select" => "That is a select, so nothing was done. Choose from its options instead.",
        "slider" => "That is a slider, so nothing was done. Drag it, or click it and press the arrow keys.",
        "textbox" => {
            "That field is read-only or disabled, so nothing was typed. A picker or a button near it may fill it in."
        }
        _ if !was_aimed_at => "No text field has the focus, so nothing was typed. Aim at a field first.",
        role if NOT_FIELDS.contains(&role) => "That is not a text field, so nothing was done. To press it, use click.",
        _ => "That spot was clicked, but no text field took the focus, so nothing was typed.",
    }
}

async fn strike(session: &Session, chord: Chord) -> Acted {
    delivered(try_join_all(chord.events().into_iter().map(|event| session.call(event))).await)
}

/// Keys and text take different ways into the page, so each is awaited to keep their order.
async fn compose(session: &Session, character: char) -> Acted {
    let length = character.len_utf16() as i64;
    let composing = async {
        session.call(process_key(Kind::RawKeyDown)).await?;
        session.call(ImeSetCompositionParams::new(character, length, length)).await?;
        session.call(InsertTextParams::new(character)).await?;
        session.call(process_key(Kind::KeyUp)).await
    };
    delivered(composing.await)
}
