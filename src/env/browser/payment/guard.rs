//! Applies the payment rules to one episode: gathers facts from the page, and remembers the latest input.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures::future::join_all;
use parking_lot::Mutex;

use super::card::{self, CardDetector};
use super::checkout::{CheckoutFacts, FrameFacts};
use super::request::OutgoingRequest;
use super::risk::{self, AssessedInput, ControlFacts, InputKind, Risk};
use crate::domain::observation::Notice;
use crate::env::browser::cdp::CdpError;
use crate::env::browser::cdp::event::PausedRequest;
use crate::env::browser::page::{Hit, Window};
use crate::net::site;

const WOULD_PAY: &str = "it would confirm a payment or an order";
const WOULD_SEND_CARD: &str = "it would send a card number";
/// A request that comes later than this after an input is not counted as caused by it.
const MAX_INPUT_AGE: Duration = Duration::from_secs(10);

/// Why an input must not be sent.
pub enum InputCheckError {
    /// The input would pay. The agent has been given a notice.
    HeldBack,
    Browser(CdpError),
}

impl From<CdpError> for InputCheckError {
    fn from(error: CdpError) -> Self {
        Self::Browser(error)
    }
}

pub struct PaymentGuard {
    window: Window,
    /// Whether the user has turned the guard off.
    allows_payments: bool,
    /// Code that needs both this lock and the context's state takes the state first.
    history: Mutex<InputHistory>,
    cards: Mutex<CardDetector>,
}

#[derive(Default)]
struct InputHistory {
    latest: Option<AssessedInput>,
    /// The signatures of requests that pages have made with no input, such as polls. They say nothing about an input.
    background_requests: HashSet<String>,
}

impl InputHistory {
    /// Returns the latest input, if it may still be causing requests.
    fn recent(&self) -> Option<&AssessedInput> {
        self.latest.as_ref().filter(|latest| latest.made_at.elapsed() < MAX_INPUT_AGE)
    }
}

impl PaymentGuard {
    pub fn new(window: Window, allows_payments: bool) -> Self {
        Self { window, allows_payments, history: Mutex::default(), cards: Mutex::default() }
    }

    /// Fails if this input is to be held back. It must be called before each input that could operate a control.
    pub async fn check_input(&self, hit: &Hit, kind: InputKind) -> Result<(), InputCheckError> {
        if !self.guards_active_tab() {
            return Ok(());
        }
        let (page, control) = self.gather_facts(hit, kind).await?;
        let other = control.under_other_label(&hit.element);
        let other_risk = other.iter().map(|(element, control)| risk::of_input(&page, element, control, kind));
        let risk = other_risk.fold(risk::of_input(&page, &hit.element, &control, kind), Risk::max);
        tracing::debug!(?risk, ?page, "before {}", hit.element);
        if risk == Risk::Certain {
            return Err(self.hold_back(WOULD_PAY));
        }
        let paying_form = control.paying_form(&page).or_else(|| other?.1.paying_form(&page));
        let input = AssessedInput { made_at: Instant::now(), page, risk, paying_form, has_navigated: false };
        let state = self.window.state.lock();
        let mut history = self.history.lock();
        // One action can be several inputs, and what a riskier earlier one caused may still be to come.
        let follows_riskier_input = state.input_in_progress
            && history.recent().is_some_and(|earlier| !earlier.has_navigated && earlier.risk > risk);
        if !follows_riskier_input {
            history.latest = Some(input);
        }
        Ok(())
    }

    /// Fails if pressing the key of this name is to be held back.
    pub async fn check_key(&self, key: &str) -> Result<(), InputCheckError> {
        let kind = match key {
            "Enter" => InputKind::Enter,
            " " => InputKind::Press,
            // These keys can move a slider to its end.
            "End" | "ArrowRight" => InputKind::Keys,
            _ => return Ok(()),
        };
        if !self.guards_active_tab() {
            return Ok(());
        }
        let focused = self.window.top_frame().await?.focused().await?;
        self.check_input(&focused, kind).await
    }

    /// Fails if typing this text is to be held back.
    ///
    /// A page may send a card's number as it is typed. The last digit of a PIN may pay, too.
    pub async fn check_typing(&self, hit: &Hit, text: &str) -> Result<(), InputCheckError> {
        let completes_card = self.guards_active_tab() && self.cards.lock().completes_card(text);
        if !completes_card {
            return self.check_input(hit, InputKind::Keys).await;
        }
        let (page, control) = self.gather_facts(hit, InputKind::Keys).await?;
        if card::is_for_paying(&page, &control.names) {
            return Err(self.hold_back(WOULD_SEND_CARD));
        }
        Ok(())
    }

    /// Fails if this answer to a prompt is to be held back. Otherwise the input that opened the prompt goes on from now.
    pub fn check_prompt_answer(&self, text: &str) -> Result<(), InputCheckError> {
        if self.guards_active_tab() && self.cards.lock().completes_card(text) {
            return Err(self.hold_back(WOULD_SEND_CARD));
        }
        if let Some(latest) = &mut self.history.lock().latest {
            latest.made_at = Instant::now();
        }
        Ok(())
    }

    /// Returns whether this request is to be held back. If it is, the agent is told.
    pub fn holds_back_request(&self, paused: &PausedRequest) -> bool {
        let mut state = self.window.state.lock();
        let on_public_site = state.tabs.active().is_some_and(|tab| site::is_public(&tab.url));
        if self.allows_payments || !(on_public_site || site::is_public(&paused.request.url)) {
            return false;
        }
        let mut history = self.history.lock();
        let request = OutgoingRequest::new(&paused.request.to_http_request(), paused.is_document());
        let is_background = !request.is_document && history.background_requests.contains(&request.signature());
        let is_typed_address = request.is_document && state.typing_address;
        let submits_form = request.is_document && request.is_write;
        let cause = history
            .recent()
            .filter(|input| !is_background && !is_typed_address && (!input.has_navigated || submits_form));
        if request.pays(cause) {
            state.add_notice(Notice::HeldBack { reason: WOULD_PAY.to_owned() });
            state.close_if_blank(&paused.frame_id);
            return true;
        }
        if cause.is_none() && request.is_write {
            history.background_requests.insert(request.signature());
        }
        false
    }

    /// Returns the notice for the agent, if the confirmation that this session's page has raised is to be dismissed.
    pub fn check_confirmation(&self, session_id: &str, message: &str) -> Option<Notice> {
        let state = self.window.state.lock();
        if self.allows_payments || !state.tabs.owner(session_id).is_some_and(|tab| site::is_public(&tab.url)) {
            return None;
        }
        let mut history = self.history.lock();
        let page = history.recent().map(|input| input.page.clone()).unwrap_or_default();
        let risk = risk::of_confirmation(&page, message)?;
        if risk == Risk::Certain {
            return Some(Notice::HeldBack { reason: WOULD_PAY.to_owned() });
        }
        if let Some(latest) = &mut history.latest {
            latest.risk = risk;
        }
        None
    }

    /// Notes that the active tab has a new page. What that page asks for as it loads is not caused by the input.
    ///
    /// A risky input is still remembered for one page, since a checkout may pay by way of a page that only says "please
    /// wait" and posts a form by itself.
    pub fn on_new_page(&self) {
        let mut history = self.history.lock();
        match &mut history.latest {
            Some(latest) if latest.risk >= Risk::High && !latest.has_navigated => latest.has_navigated = true,
            _ => history.latest = None,
        }
    }

    fn guards_active_tab(&self) -> bool {
        !self.allows_payments && site::is_public(&self.window.url())
    }

    async fn gather_facts(&self, hit: &Hit, kind: InputKind) -> Result<(CheckoutFacts, ControlFacts), CdpError> {
        let top = self.window.top_frame().await?;
        let subframes = self.window.subframes().await?;
        let (top_facts, subframe_facts, control) = tokio::join!(
            top.call::<Option<FrameFacts>>("checkoutPage", ()),
            join_all(subframes.iter().map(|frame| frame.call::<Option<FrameFacts>>("checkoutPage", ()))),
            hit.node.frame.call::<ControlFacts>("checkoutControl", (&hit.node.handle, kind == InputKind::Enter)),
        );
        // A frame that cannot be seen gives no facts, and a subframe that does not answer is left out.
        let mut frames = vec![top_facts?];
        frames.extend(subframe_facts.into_iter().filter_map(Result::ok));
        let frames: Vec<FrameFacts> = frames.into_iter().flatten().collect();
        let control = control?;
        let page = CheckoutFacts::new(&frames, &control.nearby, control.dialog.as_deref());
        Ok((page, control))
    }

    fn hold_back(&self, reason: &str) -> InputCheckError {
        self.window.state.add_notice(Notice::HeldBack { reason: reason.to_owned() });
        InputCheckError::HeldBack
    }
}
