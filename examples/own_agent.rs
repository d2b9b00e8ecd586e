//! An agent of one's own: it follows the link that has the most in common with its task, and answers with the title
//! of the page that it comes to. It is no good at tasks, and shows all that a better one needs.
//!
//! ```sh
//! cargo run --example own_agent -- run practice --model own/follower --limit 3
//! ```

use std::error::Error;
use std::process::ExitCode;

use gilnun::{OwnAgent, Sight};
use serde_json::{Value, json};

struct Follower;

impl OwnAgent for Follower {
    async fn decide(&mut self, sight: Sight) -> Result<Value, Box<dyn Error + Send + Sync>> {
        let shared = |control: &Value| {
            let label = control["label"].as_str().unwrap_or_default();
            label.split_whitespace().filter(|word| sight.instruction.contains(word)).count()
        };
        let controls = sight.observation["controls"].as_array().into_iter().flatten().zip(1..);
        let best = controls.filter(|(control, _)| control["role"] == "link").max_by_key(|(control, _)| shared(control));
        Ok(match best {
            Some((_, number)) if sight.step == 0 => json!({"action": "click", "ref": number}),
            _ => json!({"action": "answer", "text": sight.observation["title"]}),
        })
    }
}

fn main() -> ExitCode {
    gilnun::run_with(std::env::args_os(), || Follower)
}
