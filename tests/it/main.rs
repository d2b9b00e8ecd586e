//! Runs the real program in scratch folders, against real Chromium and servers on loopback.
#![allow(clippy::unwrap_used)]

mod rig;

mod actions;
mod audit;
mod blocks;
mod catalog;
mod commands;
mod configs;
mod controls;
mod costs;
mod crashes;
mod dialects;
mod doctor;
mod exchange;
mod faults;
#[cfg(feature = "temporal")]
mod fleet;
mod formats;
mod frozen;
mod grading;
mod guard;
mod guests;
mod item_files;
mod items;
mod judging;
mod korean;
mod labels;
mod leaks;
mod limits;
mod models;
mod outcomes;
mod own_agent;
mod practice;
mod prompts;
mod protocols;
mod providers;
mod questions;
mod rates;
mod recording;
mod replaying;
mod reports;
mod resuming;
mod review_app;
mod review_server;
mod search_only;
mod search_providers;
mod settling;
mod setups;
mod shards;
mod sharing;
mod synth;
mod videos;
mod windows;
