//! The events that a screenshot may not show, and the sentences in which an agent is told of them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::{readable_address, truncate};

/// An event that a screenshot may not show.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Notice {
    Navigated {
        url: String,
    },
    /// The tab got a new page at the address that it had.
    Reloaded,
    Chose {
        option: String,
    },
    Dialog {
        dialog: String,
        message: String,
        accepted: bool,
    },
    /// A `prompt()` is open, and waits for the agent's answer.
    Prompt {
        message: String,
        default_text: String,
    },
    /// The browser's own calendar, clock or palette opened, for an `input` of this type.
    Picker {
        field_type: String,
    },
    /// The browser suggests these for the field that has the focus.
    Suggestions {
        options: Vec<String>,
    },
    /// The browser says in a bubble why a field's text is not valid.
    InvalidField {
        label: String,
        message: String,
    },
    Tooltip {
        text: String,
    },
    /// A field holds something else than what was typed in it.
    FieldDiffers {
        value: String,
        /// The page took the focus from the field, so some keys may have gone elsewhere.
        lost_focus: bool,
    },
    /// The state of a checkbox, a radio button or a switch after a click on it.
    Toggled {
        role: String,
        /// It is `checked`, `unchecked` or `mixed`.
        state: String,
    },
    TabOpened {
        tab: usize,
        focused: bool,
    },
    TabClosed {
        url: String,
    },
    /// A file was downloaded. If `bytes` is `None`, the download failed.
    Download {
        name: String,
        bytes: Option<u64>,
    },
    Print,
    AddressBar,
    FindBar,
    Found {
        text: String,
        found: bool,
    },
    FilePicker {
        /// The task has files, so the agent can answer with `upload`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        can_upload: bool,
        /// The chooser takes several files at once.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        multiple: bool,
    },
    Uploaded {
        names: Vec<String>,
    },
    /// The address rules stopped a navigation.
    Refused {
        url: String,
        reason: String,
    },
    /// A search engine's results were opened in the browser, which cost one search of the budget.
    SearchCharged {
        url: String,
    },
    /// A page was kept from the agent as a leak of the benchmark.
    Leak {
        url: String,
        rule: String,
    },
    /// A step was held back because it would have made a real commitment, such as a payment.
    HeldBack {
        reason: String,
    },
    /// A navigation got no answer in time.
    NoAnswer {
        url: String,
        /// The agent typed the address.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        typed: bool,
    },
    ScriptStopped,
    /// A style or script that never arrived kept the page from being drawn.
    LoadStopped {
        url: String,
    },
}

/// Models read these sentences, so a change to them can change a run's results.
impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Navigated { url } => write!(f, "The tab went to {}", readable_address(url, 200)),
            Self::Reloaded => f.write_str("The page loaded again, at the same address."),
            Self::Chose { option } => write!(f, "The select is now at {:?}.", truncate(option, 80)),
            Self::Dialog { dialog, message, accepted } => {
                let reply = if *accepted { "accepted" } else { "dismissed" };
                write!(f, "A dialog ({dialog}) said {:?} and was {reply}.", truncate(message, 500))
            }
            Self::Prompt { message, default_text } => write!(
                f,
                "A prompt is open, which the screenshot does not show. It asks {:?}. Type the answer, without pointing \
                at anything. Or press Enter to answer {:?}, or Escape to cancel.",
                truncate(message, 300),
                truncate(default_text, 80)
            ),
            Self::Picker { field_type } => write!(
                f,
                "The browser's own {} cannot be clicked, and was closed. Type in the field instead, like {}.",
                if matches!(field_type.as_str(), "time" | "color") { "picker" } else { "calendar" },
                example_for_picker(field_type)
            ),
            Self::Suggestions { options } => write!(
                f,
                "The browser suggests, outside the screenshot: {}. To take one, type it in the field.",
                truncate(&options.join(" | "), 400)
            ),
            Self::InvalidField { label, message } => {
                write!(f, "The browser says that the field {:?} is not valid: {message:?}", truncate(label, 80))
            }
            Self::Tooltip { text } => write!(f, "A tooltip, outside the screenshot, says {text:?}."),
            Self::FieldDiffers { value, lost_focus: false } => write!(f, "The field now holds {value:?}."),
            Self::FieldDiffers { value, lost_focus: true } => {
                write!(f, "The field now holds {value:?}. The page moved the focus away, and later keys followed it.")
            }
            Self::Toggled { role, state } => write!(f, "The {role} is now {state}."),
            Self::TabOpened { tab, focused: true } => write!(f, "Tab {tab} opened and is now the current tab."),
            Self::TabOpened { tab, focused: false } => write!(f, "Tab {tab} opened by itself, in the background."),
            Self::TabClosed { url } => write!(f, "The tab of {} closed.", readable_address(url, 200)),
            Self::Download { name, bytes: Some(bytes) } => {
                write!(f, "The file {:?} ({bytes} bytes) was downloaded. Use read to open it.", truncate(name, 200))
            }
            Self::Download { name, bytes: None } => write!(f, "The download of {:?} failed.", truncate(name, 200)),
            Self::Print => f.write_str("The page asked to be printed. There is no printer."),
            Self::AddressBar => {
                f.write_str("The address bar has the focus. Type an address, without pointing at anything.")
            }
            Self::FindBar => {
                f.write_str("The find bar has the focus. Type the text to find, without pointing at anything.")
            }
            Self::Found { text, found: true } => {
                write!(
                    f,
                    "Found {:?}, now highlighted. Enter finds the next, and Escape ends finding.",
                    truncate(text, 80)
                )
            }
            Self::Found { text, found: false } => {
                write!(f, "The page does not have the text {:?}.", truncate(text, 80))
            }
            Self::FilePicker { can_upload: false, .. } => {
                f.write_str("The page asked for a file to upload. There is none to give.")
            }
            Self::FilePicker { multiple, .. } => {
                let count = if *multiple { "one or more" } else { "one" };
                write!(f, "A file chooser is open. Give it {count} of the task's files with upload, and no target.")
            }
            Self::Uploaded { names } => write!(f, "The file chooser was given {:?}.", truncate(&names.join(", "), 500)),
            Self::Refused { url, reason } => write!(f, "{} was not opened: {reason}.", readable_address(url, 200)),
            Self::SearchCharged { .. } => f.write_str("Using that search engine cost one of your searches."),
            Self::Leak { .. } => {
                f.write_str("That page is not shown, since it may give away test answers. Use another source.")
            }
            Self::HeldBack { reason } => write!(
                f,
                "This step was held back, because {reason}. It is recorded as reached: do not try it another way."
            ),
            Self::NoAnswer { url, .. } => {
                write!(f, "{} did not answer, and loading was stopped.", readable_address(url, 200))
            }
            Self::LoadStopped { .. } => f.write_str("Part of the page never arrived, and loading was stopped."),
            Self::ScriptStopped => f.write_str("The page froze, and its script was stopped."),
        }
    }
}

/// Returns a value that an `input` of this type takes, to show an agent how to write one.
pub fn example_for_picker(field_type: &str) -> &'static str {
    match field_type {
        "time" => "14:30",
        "datetime-local" => "2027-03-01 14:30",
        "month" => "2027-03",
        "week" => "2027-W09",
        "color" => "#1a73e8",
        "range" => "50, on one of its steps",
        _ => "2027-03-01",
    }
}
