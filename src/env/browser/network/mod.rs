//! Controls a context's traffic: where the agent may go, and what is recorded or played back.
//!
//! Every connection passes the [`SocksProxy`], and navigations also pass the [`Interceptor`]. Both ask the
//! [`AddressPolicy`]. This part must not know actions or observations.

mod address_policy;
mod connectivity;
mod cookies;
mod interceptor;
mod login;
mod navigation_policy;
mod own_pages;
mod pdf;
mod playback;
mod record;
mod replay_server;
pub mod secrets;
mod socks_proxy;
mod upstream_proxy;

pub use address_policy::{AddressPolicy, DebugPortBlock, NetworkRules};
pub use interceptor::{Interceptor, interception_params};
pub use login::{SiteLogin, answer_auth_challenge};
pub use navigation_policy::NavigationPolicy;
pub use own_pages::OwnPages;
pub use pdf::PdfStore;
pub use record::TrafficRecorder;
pub use replay_server::ReplayServer;
pub use socks_proxy::SocksProxy;
pub use upstream_proxy::UpstreamProxy;
