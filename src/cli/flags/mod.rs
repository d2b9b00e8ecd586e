//! Groups of flags that several commands share. Each group converts into its part of a run spec.

mod agent;
mod browser;
mod choice;
mod judging;
mod model;
mod retry;
mod search;
mod tasks;

pub use agent::AgentFlags;
pub use browser::{BrowserFlags, BrowsingFlags};
pub use choice::choice;
pub use judging::MethodFlags;
pub use model::{CostFlags, ModelFlags};
pub use retry::{OutageFlags, RetryFlags};
pub use search::{ProviderFlags, SearchFlags};
pub use tasks::SelectionFlags;
