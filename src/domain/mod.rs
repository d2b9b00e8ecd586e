//! The plain data that the other modules share. Nothing here reads a file or opens a connection.

pub mod action;
pub mod chat;
pub mod key_names;
pub mod label;
pub mod observation;
pub mod region;
pub mod settings;
pub mod task;
pub mod taxonomy;
pub mod verdict;
