//! Runs the real program in scratch folders, against real Chromium and servers on loopback.
//!
//! `rig` has what the tests share, and `slow` has the tests that `scripts/test` runs only with `--slow`.
#![allow(clippy::unwrap_used)]

mod rig;
mod slow;

mod actions;
mod address_policy;
mod archived_pages;
mod blocks;
mod browser_setups;
mod catalog;
mod commands;
mod configs;
mod controls;
mod costs;
mod crashes;
mod damage;
mod dialects;
mod doctor;
mod drafts;
mod exchange;
mod faults;
mod formats;
mod grading;
mod item_files;
mod items;
mod judging;
mod korean;
mod label_sheets;
mod labels;
mod layers;
mod leaks;
mod library;
mod limits;
mod machine;
mod manual;
mod models;
mod outages;
mod outcomes;
mod overwriting;
mod own_agent;
mod payments;
mod practice;
mod prompts;
mod protocols;
mod providers;
mod public_sites;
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
mod secrets;
mod settling;
mod shards;
mod sharing;
mod synth;
mod terminal;
mod videos;
mod windows;
