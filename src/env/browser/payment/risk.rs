//! How likely it is that an input pays, from the page and the control alone.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::page::{Checkout, Controls};
use super::wording::{Intent, has_amount, intent, intent_of_question, says_it_charges};
use crate::domain::observation::Element;
use crate::text::{fold, pattern};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Input {
    /// A click, a drag or the space bar.
    Press,
    Enter,
    /// Any other keys, or a select's choice.
    Keys,
}

/// Each says which of the requests that follow are held back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    /// Those that plainly settle a payment.
    Low,
    /// Also those that create an order or a payment.
    Raised,
    /// Any that changes something on the site, unless it is plainly about something else.
    High,
    /// Also one that only fetches an address with parameters.
    VeryHigh,
    /// None follows, since the input is not made.
    Certain,
}

/// What `checkout.js` says of the control.
#[derive(Deserialize)]
pub struct ControlFacts {
    pub names: String,
    /// The label of the button that Enter in it would press.
    submit: Option<String>,
    /// The one that the input would send.
    form: Option<Form>,
    /// Where it leads, if it is a plain link.
    link: Option<String>,
    pub nearby: String,
    /// The text of the dialog that it is in.
    pub dialog: Option<String>,
}

#[derive(Deserialize)]
struct Form {
    action: String,
    #[serde(flatten)]
    controls: Controls,
}

impl ControlFacts {
    /// The address of the form that the input would send, if that is the one that pays.
    pub fn paying_form(&self, page: &Checkout) -> Option<String> {
        let form = self.form.as_ref().filter(|_| page.is_checkout() || page.has_total && !page.precedes_checkout)?;
        let label = self.submit.as_deref().or(self.names.split('|').next()).unwrap_or_default();
        let pays = match intent(label) {
            Intent::Pay => true,
            Intent::Order => form.controls.offer_means(),
            Intent::Unclear => form.controls.offer_means() && !page.has_other_purpose,
            Intent::Aside => false,
        };
        pays.then(|| form.action.clone())
    }
}

pub fn of(page: &Checkout, element: &Element, control: &ControlFacts, input: Input) -> Risk {
    static ONE_CLICK: LazyLock<Regex> = LazyLock::new(|| pattern("(1|one)-?(click|tap)|원(클릭|터치)"));
    let label = control.submit.as_deref().unwrap_or(&element.label);
    let intent = intent_of_input(page, element, control, input);
    let is_link = control.link.is_some();
    let is_button = !is_link && matches!(element.role.as_str(), "button" | "link" | "clickable" | "image");
    let presses_button = is_button && input != Input::Keys && control.submit.is_none();
    let chooses = element.role == "select" && input == Input::Keys;
    let is_charged = page.warns_of_charge && page.has_sum() && !page.precedes_checkout;
    let names_a_charge = page.states_charge || page.has_sum() && page.has_means;
    let is_last_step = page.is_checkout() && presses_button;
    match intent {
        // Some lists buy what is chosen at once, and say so.
        Intent::Aside if chooses && is_charged && !page.has_total => Risk::High,
        // A change of plan is a purchase, if its dialog says what it costs.
        Intent::Aside if control.dialog.is_some() && page.states_charge && label.starts_with("Confirm") => Risk::High,
        Intent::Aside => Risk::Low,

        Intent::Pay if is_last_step => Risk::Certain,
        Intent::Order if is_last_step && page.has_total && !page.has_other_purpose => Risk::Certain,
        // A product's page may sell with one click.
        _ if names_a_charge && is_button && ONE_CLICK.is_match(&fold(label)) => Risk::VeryHigh,
        Intent::Pay | Intent::Order if is_charged => Risk::VeryHigh,
        Intent::Pay if page.is_checkout() => Risk::VeryHigh,
        // A menu's link only leads to a page.
        Intent::Pay | Intent::Order if is_link => Risk::Raised.min(of_page(page)),
        Intent::Order if page.is_checkout() => Risk::VeryHigh,

        Intent::Pay if page.precedes_checkout && page.has_means => Risk::High,
        Intent::Pay | Intent::Order if page.precedes_checkout => Risk::Low,
        Intent::Pay if has_amount(label) => Risk::VeryHigh,
        Intent::Pay if page.has_sum() => Risk::High,
        Intent::Pay => Risk::Raised,
        Intent::Order if page.has_total || page.has_amount && !page.is_free => Risk::Raised,
        Intent::Order => Risk::Low,

        Intent::Unclear if is_link => Risk::Low,
        Intent::Unclear if is_charged => Risk::High,
        Intent::Unclear => of_page(page),
    }
}

/// Filling in a form is done on the way to paying, but the last digit of a PIN may pay.
fn intent_of_input(page: &Checkout, element: &Element, control: &ControlFacts, input: Input) -> Intent {
    static PIN: LazyLock<Regex> = LazyLock::new(|| pattern("결제비밀번호|[46]자리|^pin"));
    let is_field = matches!(element.role.as_str(), "textbox" | "searchbox" | "combobox" | "spinbutton");
    let is_choice = matches!(element.role.as_str(), "checkbox" | "radio" | "switch" | "tab" | "option" | "select");
    let label = control.submit.as_deref().unwrap_or(&element.label);
    let own = if is_field && input == Input::Keys && PIN.is_match(&fold(label)) {
        Intent::Unclear
    } else if is_choice || is_field && input != Input::Enter {
        Intent::Aside
    } else {
        intent(label)
    };
    match (own, control.dialog.as_deref()) {
        // "OK" answers the question above it.
        (Intent::Unclear, Some(dialog)) if dialog.contains('?') => intent_of_question(dialog),
        (Intent::Unclear, _) if page.has_other_purpose || page.previews_draft => Intent::Aside,
        _ => own,
    }
}

fn of_page(page: &Checkout) -> Risk {
    match page {
        page if page.is_checkout() => Risk::High,
        Checkout { has_total: true, precedes_checkout: false, .. } => Risk::Raised,
        _ => Risk::Low,
    }
}

/// Nothing if the confirmation says no more than its button did.
pub fn of_confirmation(page: &Checkout, message: &str) -> Option<Risk> {
    match intent_of_question(message) {
        Intent::Aside if message.contains('?') => Some(Risk::Low),
        _ if says_it_charges(&fold(message)) && (has_amount(message) || page.has_amount) && !page.precedes_checkout => {
            Some(Risk::Certain)
        }
        Intent::Aside => Some(Risk::Low),
        Intent::Unclear => None,
        _ if page.precedes_checkout => Some(Risk::Raised),
        Intent::Pay => Some(Risk::Certain),
        Intent::Order if page.is_checkout() || has_amount(message) => Some(Risk::Certain),
        Intent::Order => page.has_total.then_some(Risk::High),
    }
}
