//! Gives handles on a context's tabs, frames and elements, and runs scripts in them.
//!
//! The JavaScript is in `scripts/`, which runs in an isolated world, and in `shim/`, which runs in the page's own. This
//! part must not know what the scripts' results are used for.

mod bundle;
mod frame;
mod shim;
mod window;

pub use bundle::{EARLY_SCRIPT, JQUERY_TARGETS, LIBRARY, WORLD_NAME};
pub use frame::{Frame, Hit, Node};
pub use shim::{KEEP_PDF_BINDING, Shim};
pub use window::Window;
