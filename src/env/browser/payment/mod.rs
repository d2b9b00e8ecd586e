//! The payment guard. On a public site it holds back a step that would pay, or place an order that must be paid for.
//!
//! It decides in two stages. Before an input, the page and the control say how likely a payment is (`risk`), and a
//! plain one is held there. After it, each request and confirmation that follows is tested as strictly as that risk
//! calls for (`request`). So a button with no words is held by what it sends.

mod card;
mod page;
mod request;
mod risk;
mod wording;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures::future::join_all;

use super::BrowserContext;
use super::act::{Acted, Failure};
use super::event::Paused;
use super::frame::{Frame, Hit};
use super::tracker::Tracker;
use crate::domain::observation::Notice;
use crate::net::site;
pub use card::CardWatch;
use page::{Checkout, FrameFacts};
use request::Outgoing;
pub use risk::Input;
use risk::{ControlFacts, Risk};

const PAYS: &str = "it would confirm a payment or an order";
const SENDS_CARD: &str = "it would send a card number";
/// A request that comes later than this is no longer put down to the input.
const CAUSED_WITHIN: Duration = Duration::from_secs(10);

/// What is known of the latest input.
#[derive(Default)]
pub struct PaymentWatch {
    latest: Option<Suspicion>,
    /// The kinds of request that pages have made with no input, such as polls. They say nothing of an input.
    unprompted: HashSet<String>,
}

struct Suspicion {
    since: Instant,
    page: Checkout,
    risk: Risk,
    /// Where a form with a means of payment would go.
    form: Option<String>,
    /// The input led to another page.
    has_left: bool,
}

impl PaymentWatch {
    fn current(&self) -> Option<&Suspicion> {
        self.latest.as_ref().filter(|latest| latest.since.elapsed() < CAUSED_WITHIN)
    }

    /// What a new page asks for as it loads is its own doing. But a checkout may pay by way of a page that only says
    /// "please wait", and posts a form by itself.
    pub fn page_changed(&mut self) {
        let latest = self.latest.take().filter(|latest| latest.risk >= Risk::High && !latest.has_left);
        self.latest = latest.map(|latest| Suspicion { has_left: true, ..latest });
    }
}

impl BrowserContext {
    fn guards_payments(&self) -> bool {
        !self.tracker.settings.allow_commit && site::is_public(&self.url())
    }

    /// Called before each input that could work a control. It fails if the input is to be held back.
    pub(super) async fn vet_input(&self, hit: &Hit, input: Input) -> Acted {
        if !self.guards_payments() {
            return Ok(());
        }
        let (page, control) = self.surroundings(hit, input).await?;
        let (risk, form) = (risk::of(&page, &hit.element, &control, input), control.paying_form(&page));
        tracing::debug!(?risk, ?page, "before {}", hit.element);
        if risk == Risk::Certain {
            return self.hold(PAYS);
        }
        let (suspicion, mut state) =
            (Suspicion { since: Instant::now(), page, risk, form, has_left: false }, self.state());
        // One action can be several inputs, and what the first one caused may still be to come.
        if !state.input_live || state.payment.current().is_none_or(|earlier| earlier.has_left || earlier.risk <= risk) {
            state.payment.latest = Some(suspicion);
        }
        Ok(())
    }

    /// `key` is the name of one that is about to be pressed.
    pub(super) async fn vet_key(&self, key: &str) -> Acted {
        let input = match key {
            "Enter" => Input::Enter,
            " " => Input::Press,
            // They can move a slider to its end.
            "End" | "ArrowRight" => Input::Keys,
            _ => return Ok(()),
        };
        if self.guards_payments() {
            self.vet_input(&self.top_frame().await?.focus().await?, input).await
        } else {
            Ok(())
        }
    }

    /// A page may send a card's number as it is typed. The last digit of a PIN may pay, too.
    pub(super) async fn vet_typing(&mut self, hit: &Hit, text: &str) -> Acted {
        if !self.guards_payments() || !self.cards.completes_card(text) {
            return self.vet_input(hit, Input::Keys).await;
        }
        let (page, control) = self.surroundings(hit, Input::Keys).await?;
        if card::is_for_paying(&page, &control.names) { self.hold(SENDS_CARD) } else { Ok(()) }
    }

    async fn surroundings(&self, hit: &Hit, input: Input) -> Acted<(Checkout, ControlFacts)> {
        let (top, below) = (self.top_frame().await?, Frame::all_below(&self.tracker, &self.tab()?).await);
        let (of_top, of_others, control) = tokio::join!(
            top.call::<Option<FrameFacts>>("checkoutPage", ()),
            join_all(below.iter().map(|frame| frame.call::<Option<FrameFacts>>("checkoutPage", ()))),
            hit.node.frame.call::<ControlFacts>("checkoutControl", (&hit.node.handle, input == Input::Enter)),
        );
        let frames = Vec::from_iter(of_top?.into_iter().chain(of_others.into_iter().flatten().flatten()));
        let control = control?;
        Ok((Checkout::of(&frames, &control.nearby, control.dialog.as_deref()), control))
    }

    fn hold(&self, reason: &str) -> Acted {
        self.state().note(Notice::HeldBack { reason: reason.to_owned() });
        Err(Failure::HeldBack)
    }
}

impl Tracker {
    /// Whether this request is held back. If so, the agent is told.
    pub(super) fn holds_request(&self, paused: &Paused) -> bool {
        let mut state = self.state.lock();
        let on_public_site = state.tabs.active().is_some_and(|tab| site::is_public(&tab.url));
        if self.settings.allow_commit || !(on_public_site || site::is_public(&paused.request.url)) {
            return false;
        }
        let request = Outgoing::of(&paused.request.to_archive(), paused.resource_type == "Document");
        let is_routine = !request.is_page && state.payment.unprompted.contains(&request.kind());
        let is_typed_address = request.is_page && state.typing_address;
        let suspicion = state.payment.current().filter(|_| !is_routine && !is_typed_address);
        let suspicion = suspicion.filter(|latest| !latest.has_left || request.is_page && request.is_change);
        if request.pays(suspicion) {
            state.note(Notice::HeldBack { reason: PAYS.to_owned() });
            state.close_if_blank(&paused.frame_id);
            return true;
        }
        if suspicion.is_none() && request.is_change {
            state.payment.unprompted.insert(request.kind());
        }
        false
    }

    /// The same for a confirmation that this session's page has raised.
    pub(super) fn holds_confirmation(&self, session: &str, message: &str) -> Option<Notice> {
        let mut state = self.state.lock();
        if self.settings.allow_commit || !state.tabs.owner(session).is_some_and(|tab| site::is_public(&tab.url)) {
            return None;
        }
        let page = state.payment.current().map(|latest| latest.page.clone()).unwrap_or_default();
        match risk::of_confirmation(&page, message) {
            Some(Risk::Certain) => return Some(Notice::HeldBack { reason: PAYS.to_owned() }),
            Some(risk) => state.payment.latest.iter_mut().for_each(|latest| latest.risk = risk),
            None => {}
        }
        None
    }
}
