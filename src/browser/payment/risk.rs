//! How likely it is that an input pays, from the page and the control alone.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::page::{Checkout, Controls};
use super::wording::{Intent, has_amount, intent, intent_of_question, says_it_charges};
use crate::observation::Element;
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
    static PIN: LazyLock<Regex> = LazyLock::new(|| pattern("결제비밀번호|[46]자리|^pin"));
    static ONE_CLICK: LazyLock<Regex> = LazyLock::new(|| pattern("(1|one)-?(click|tap)|원(클릭|터치)"));
    let is_button = matches!(element.role.as_str(), "button" | "link" | "clickable" | "image");
    let is_field = matches!(element.role.as_str(), "textbox" | "searchbox" | "combobox" | "spinbutton");
    let is_choice = matches!(element.role.as_str(), "checkbox" | "radio" | "switch" | "tab" | "option" | "select");
    let label = control.submit.as_deref().unwrap_or(&element.label);
    let takes_pin = is_field && input == Input::Keys && PIN.is_match(&fold(label));
    let mut intent = if takes_pin {
        Intent::Unclear
    } else if is_choice || is_field && input != Input::Enter {
        Intent::Aside
    } else {
        intent(label)
    };
    // "OK" answers the question above it.
    if intent == Intent::Unclear {
        let asked = control.dialog.as_deref().filter(|text| text.contains('?')).map(intent_of_question);
        intent = asked.unwrap_or(if page.has_other_purpose { Intent::Aside } else { intent });
    }
    let (has_sum, is_link) = (page.has_amount || page.has_total, control.link.is_some());
    let is_charged = page.warns_of_charge && has_sum && !page.precedes_checkout;
    match intent {
        // Some lists buy what is chosen at once, and say so.
        Intent::Aside if element.role == "select" && input == Input::Keys && is_charged && !page.has_total => {
            Risk::High
        }
        // A change of plan is a purchase, if its dialog says what it costs.
        Intent::Aside if control.dialog.is_some() && page.states_charge && label.starts_with("Confirm") => Risk::High,
        Intent::Aside => Risk::Low,
        // A product's page may sell with one click.
        _ if page.states_charge && is_button && !is_link && ONE_CLICK.is_match(&fold(label)) => Risk::High,
        Intent::Pay | Intent::Order
            if page.is_checkout() && is_button && !is_link && input != Input::Keys && control.submit.is_none() =>
        {
            if intent == Intent::Pay || page.has_total && !page.has_other_purpose {
                Risk::Certain
            } else {
                Risk::VeryHigh
            }
        }
        // A menu's link only leads to a page.
        Intent::Pay | Intent::Order if is_link && !(is_charged || page.is_checkout() && intent == Intent::Pay) => {
            Risk::Raised.min(of_page(page))
        }
        Intent::Pay | Intent::Order if page.is_checkout() || is_charged => Risk::VeryHigh,
        Intent::Pay if page.precedes_checkout => {
            if page.has_means {
                Risk::High
            } else {
                Risk::Low
            }
        }
        Intent::Pay if has_amount(label) => Risk::VeryHigh,
        Intent::Order if page.is_free && !page.has_total => Risk::Low,
        Intent::Pay if has_sum => Risk::High,
        Intent::Pay => Risk::Raised,
        Intent::Order if has_sum && !page.precedes_checkout => Risk::Raised,
        Intent::Order => Risk::Low,
        Intent::Unclear if is_link => Risk::Low,
        Intent::Unclear if is_charged => Risk::High,
        Intent::Unclear => of_page(page),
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
