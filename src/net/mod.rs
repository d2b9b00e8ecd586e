//! Calls other servers, with retries, and tells which site an address belongs to. It knows no tasks and no models.

pub mod hub;
pub mod remote;
pub mod site;
