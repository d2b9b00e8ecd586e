//! Waits for what an action caused, and not for anything that was going on anyway. No wait here has a fixed length.
//!
//! It also stops a navigation or a script that never ends. It must not know which action was taken.

mod browser_ui;
mod probe;
mod recovery;
mod settler;

pub use recovery::{callable_tab, unfreeze, wait_for_navigation};
pub use settler::Settler;
