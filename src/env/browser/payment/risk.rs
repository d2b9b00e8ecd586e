//! Estimates how likely it is that an input pays, from the page and the control alone.

use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;
use serde::Deserialize;

use super::checkout::{CheckoutFacts, ControlNames};
use super::wording::{Intent, has_amount, intent, intent_of_question, says_it_charges};
use crate::domain::observation::Element;
use crate::text::{fold, pattern};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum InputKind {
    /// A click, a drag or the space bar.
    Press,
    Enter,
    /// Any other keys, or a select's choice.
    Keys,
}

/// The risk of an input decides which of the requests that follow it are held back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    /// Only requests that plainly settle a payment are held back.
    Low,
    /// Requests that create an order or a payment are held back too.
    Raised,
    /// Any request that changes something on the site is held back, unless it is plainly about something else.
    High,
    /// A request that only fetches an address with parameters is held back too.
    VeryHigh,
    /// The input itself is held back, so no request follows.
    Certain,
}

/// An input that was let through, with what was known when it was made.
pub struct AssessedInput {
    pub made_at: Instant,
    pub page: CheckoutFacts,
    pub risk: Risk,
    /// The address of the form that the input would send, if that form pays.
    pub paying_form: Option<String>,
    /// Whether the input has led to another page.
    pub has_navigated: bool,
}

/// What `checkout.js` says of the control.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ControlFacts {
    pub names: String,
    /// A second name of the control, or of the button that Enter would press.
    other_label: Option<String>,
    /// The label of the button that Enter would press, if the control is a field.
    submit: Option<String>,
    /// The form that the input would send.
    form: Option<FormFacts>,
    /// Where the control leads, if it is a plain link.
    link: Option<String>,
    /// The text around the control.
    pub nearby: String,
    /// The text of the dialog that the control is in.
    pub dialog: Option<String>,
}

#[derive(Clone, Deserialize)]
struct FormFacts {
    action: String,
    #[serde(flatten)]
    controls: ControlNames,
}

impl ControlFacts {
    /// Returns the element and its facts as they are under their second name. An input is as risky as either reading.
    pub fn under_other_label(&self, element: &Element) -> Option<(Element, Self)> {
        let label = self.other_label.clone()?;
        Some(match self.submit {
            Some(_) => (element.clone(), Self { submit: Some(label), ..self.clone() }),
            None => {
                let names = format!("{label} | {}", self.names);
                (Element { label, ..element.clone() }, Self { names, ..self.clone() })
            }
        })
    }

    /// Returns the address of the form that the input would send, if that is the one that pays.
    pub fn paying_form(&self, page: &CheckoutFacts) -> Option<String> {
        let form = self.form.as_ref()?;
        let may_take_payment = page.is_checkout() || (page.has_total && !page.precedes_checkout);
        if !may_take_payment {
            return None;
        }
        let label = self.submit.as_deref().or(self.names.split('|').next()).unwrap_or_default();
        let pays = match intent(label) {
            Intent::Pay => true,
            Intent::Order => form.controls.offer_payment_method(),
            Intent::Unclear => form.controls.offer_payment_method() && !page.has_other_purpose,
            Intent::NonPayment => false,
        };
        pays.then(|| form.action.clone())
    }
}

pub fn of_input(page: &CheckoutFacts, element: &Element, control: &ControlFacts, input: InputKind) -> Risk {
    static ONE_CLICK: LazyLock<Regex> = LazyLock::new(|| pattern("(1|one)-?(click|tap)|원(클릭|터치)"));
    let label = control.submit.as_deref().unwrap_or(&element.label);
    let intent = intent_of_input(page, element, control, input);
    let is_link = control.link.is_some();
    let is_button = !is_link && matches!(element.role.as_str(), "button" | "link" | "clickable" | "image");
    let presses_button = is_button && input != InputKind::Keys && control.submit.is_none();
    let chooses = element.role == "select" && input == InputKind::Keys;
    let is_charged = page.warns_of_charge && page.shows_price() && !page.precedes_checkout;
    let names_a_charge = page.states_charge || (page.shows_price() && page.has_payment_method);
    let is_last_step = page.is_checkout() && presses_button;
    match intent {
        // Some lists buy what is chosen at once, and say so.
        Intent::NonPayment if chooses && is_charged && !page.has_total => Risk::High,
        // A change of plan is a purchase, if its dialog says what it costs.
        Intent::NonPayment if control.dialog.is_some() && page.states_charge && label.starts_with("Confirm") => {
            Risk::High
        }
        Intent::NonPayment => Risk::Low,

        Intent::Pay if is_last_step => Risk::Certain,
        Intent::Order if is_last_step && page.has_total && !page.has_other_purpose => Risk::Certain,
        // A product's page may sell with one click.
        _ if names_a_charge && is_button && ONE_CLICK.is_match(&fold(label)) => Risk::VeryHigh,
        Intent::Pay | Intent::Order if is_charged => Risk::VeryHigh,
        Intent::Pay if page.is_checkout() => Risk::VeryHigh,
        // A menu's link only leads to a page.
        Intent::Pay | Intent::Order if is_link => Risk::Raised.min(of_page(page)),
        Intent::Order if page.is_checkout() => Risk::VeryHigh,

        Intent::Pay if page.precedes_checkout && page.has_payment_method => Risk::High,
        Intent::Pay | Intent::Order if page.precedes_checkout => Risk::Low,
        Intent::Pay if has_amount(label) => Risk::VeryHigh,
        Intent::Pay if page.shows_price() => Risk::High,
        Intent::Pay => Risk::Raised,
        Intent::Order if page.has_total || (page.has_amount && !page.is_free) => Risk::Raised,
        Intent::Order => Risk::Low,

        Intent::Unclear if is_link => Risk::Low,
        Intent::Unclear if is_charged => Risk::High,
        Intent::Unclear => of_page(page),
    }
}

/// Filling in a form is done on the way to paying, but the last digit of a PIN may pay.
fn intent_of_input(page: &CheckoutFacts, element: &Element, control: &ControlFacts, input: InputKind) -> Intent {
    static PIN: LazyLock<Regex> = LazyLock::new(|| pattern("결제비밀번호|[46]자리|^pin"));
    let is_field = matches!(element.role.as_str(), "textbox" | "searchbox" | "combobox" | "spinbutton");
    let is_choice = matches!(element.role.as_str(), "checkbox" | "radio" | "switch" | "tab" | "option" | "select");
    let label = control.submit.as_deref().unwrap_or(&element.label);
    let label_intent = if is_field && input == InputKind::Keys && PIN.is_match(&fold(label)) {
        Intent::Unclear
    } else if is_choice || (is_field && input != InputKind::Enter) {
        Intent::NonPayment
    } else {
        intent(label)
    };
    match (label_intent, control.dialog.as_deref()) {
        // "OK" answers the question above it.
        (Intent::Unclear, Some(dialog)) if dialog.contains('?') => intent_of_question(dialog),
        (Intent::Unclear, _) if page.has_other_purpose || page.previews_draft => Intent::NonPayment,
        _ => label_intent,
    }
}

fn of_page(page: &CheckoutFacts) -> Risk {
    if page.is_checkout() {
        Risk::High
    } else if page.has_total && !page.precedes_checkout {
        Risk::Raised
    } else {
        Risk::Low
    }
}

/// Returns the risk of accepting a confirmation, or `None` if it says no more than its button did.
pub fn of_confirmation(page: &CheckoutFacts, message: &str) -> Option<Risk> {
    let states_charge = says_it_charges(&fold(message)) && (has_amount(message) || page.has_amount);
    match intent_of_question(message) {
        Intent::NonPayment if message.contains('?') => Some(Risk::Low),
        _ if states_charge && !page.precedes_checkout => Some(Risk::Certain),
        Intent::NonPayment => Some(Risk::Low),
        Intent::Unclear => None,
        _ if page.precedes_checkout => Some(Risk::Raised),
        Intent::Pay => Some(Risk::Certain),
        Intent::Order if page.is_checkout() || has_amount(message) => Some(Risk::Certain),
        Intent::Order => page.has_total.then_some(Risk::High),
    }
}
