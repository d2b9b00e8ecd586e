//! Presses keys and enters characters. Hangul arrives as it does from an input method: composed, between key events.

use chromiumoxide::cdp::browser_protocol::input::{DispatchKeyEventType, ImeSetCompositionParams, InsertTextParams};
use futures::future::try_join_all;
use parking_lot::Mutex;

use super::error::{ActionError, Result, check_delivered, feedback};
use super::keys::{Chord, ime_key_event};
use super::locator::Locator;
use super::mouse::Mouse;
use super::navigator::Navigator;
use super::toolbar::Toolbar;
use crate::env::browser::cdp::{CdpError, CdpSession};
use crate::env::browser::page::{Frame, Window};
use crate::env::browser::payment::PaymentGuard;
use crate::env::browser::settle::{Settler, callable_tab};
use crate::text::secret::Secrets;
use crate::text::truncate;

/// A longer text is pasted, not typed.
const MAX_TYPED_CHARS: usize = 400;
/// No masked field is longer, so later characters do not wait for the timers of the one before.
const MAX_PACED_CHARS: usize = 32;
const MAX_KEY_PRESSES: usize = 50;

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
    pub async fn press(&mut self, keys: &str) -> Result {
        let chords = Chord::parse_all(keys).map_err(|name| {
            let name = truncate(&name, 40);
            feedback(format!("{name:?} is not a key. Use names such as Enter or Control+a, and type for text."))
        })?;
        if chords.len() > MAX_KEY_PRESSES {
            return Err(feedback(format!("Press at most {MAX_KEY_PRESSES} keys in one step.")));
        }
        for (index, chord) in chords.into_iter().enumerate() {
            if index > 0 && callable_tab(self.window).is_some() {
                self.wait_for_key_handlers(&self.window.top_frame().await?).await?;
            }
            if self.toolbar.handle_shortcut(self.navigator, chord).await? {
                continue;
            }
            self.payment_guard.check_key(chord.key.key).await?;
            self.window.state.lock().input_in_progress = true;
            send_chord(&self.window.active_tab()?.session, chord).await?;
        }
        Ok(())
    }

    /// Enters the text wherever the focus is, which is in this frame to begin with.
    pub(super) async fn enter_text(&self, frame: &Frame, text: &str) -> Result {
        let session = self.window.active_tab()?.session;
        if is_pasted(text) {
            check_delivered(session.call(InsertTextParams::new(text)).await)?;
            return self.wait_for_key_handlers(frame).await;
        }
        for (index, character) in text.chars().enumerate() {
            match Chord::for_character(character) {
                Some(chord) => send_chord(&session, chord).await?,
                None => compose(&session, character).await?,
            }
            if index < MAX_PACED_CHARS {
                self.wait_for_key_handlers(frame).await?;
            }
        }
        self.wait_for_key_handlers(frame).await
    }

    /// Waits for the short timers that the last key has set in this frame, unless the key has made the page go away.
    pub(super) async fn wait_for_key_handlers(&self, frame: &Frame) -> Result {
        if callable_tab(self.window).is_none() {
            return Ok(());
        }
        match frame.call::<()>("waitForKeyHandlers", ()).await {
            Ok(()) | Err(CdpError::Gone | CdpError::Refused(..)) => Ok(()),
            Err(error) => Err(ActionError::Browser(error)),
        }
    }
}

/// A text of several lines is pasted, because editors answer Enter with indentation or a new bullet, and chats send.
pub(super) fn is_pasted(text: &str) -> bool {
    text.chars().count() > MAX_TYPED_CHARS || text.contains('\n')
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
