//! Plays a run on many machines. Temporal hands out the episodes. A store carries the order to the workers, and their
//! traces back. Only the submitter writes the run's folder, and no key passes through Temporal or the store.

mod activities;
mod backend;
mod client;
mod collect;
mod evidence;
mod lease;
mod leased_job;
mod order;
mod secrets;
mod store;
mod submit;
mod task_files;
mod upload;
mod wait_relay;
mod worker;
mod worker_setup;
mod workflow;

pub use client::Temporal;
pub use submit::{SubmitOptions, submit};
pub use worker::{serve, use_one_memory_arena};
