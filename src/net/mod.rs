//! Calls to other servers, with their retries, and the sites that addresses belong to. It knows no tasks and no models.

pub mod hub;
pub mod remote;
pub mod site;
