//! Carries out actions as a person would: with real mouse and key events, and with the browser's own buttons.
//!
//! Each action is made once, and is never retried. This part must not know which action comes next, or what the agent
//! is shown.

mod dropdown;
mod error;
mod keyboard;
mod keys;
mod locator;
mod mouse;
mod native_select;
mod navigator;
mod options;
mod picker_value;
mod select;
mod toggle;
mod toolbar;
mod typing;

pub use dropdown::Dropdown;
pub use error::{ActionError, feedback};
pub use keyboard::Keyboard;
pub use locator::Locator;
pub use mouse::{Click, Mouse};
pub use navigator::Navigator;
pub use select::OptionChooser;
pub use toggle::report_toggle;
pub use toolbar::Toolbar;
