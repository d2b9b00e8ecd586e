//! The payment guard. On a public site it holds back a step that would pay, or place an order that must be paid for.
//!
//! It decides in two stages. Before an input, the page and the control say how likely a payment is (`risk`), and an
//! obvious payment is held back there. After the input, each request and confirmation that follows is tested as
//! strictly as that risk calls for (`request`). So a button with no words is held back by what it sends.
//!
//! The guard only decides, and tells the agent. It must not know how input is sent or how a request is stopped.

mod card;
mod checkout;
mod gateway;
mod guard;
mod request;
mod risk;
mod wording;

pub use guard::{InputCheckError, PaymentGuard};
pub use risk::InputKind;
