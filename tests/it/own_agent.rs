//! Tests an agent that a Rust program supplies through the library.

use std::error::Error;
use std::process::ExitCode;
use std::sync::mpsc::{Sender, channel};

use gilnun::{OwnAgent, Sight};
use serde_json::{Value, json};

use crate::rig::*;

struct Scripted(Sender<Sight>);

impl OwnAgent for Scripted {
    async fn decide(&mut self, sight: Sight) -> Result<Value, Box<dyn Error + Send + Sync>> {
        self.0.send(sight.clone())?;
        let moves = [act("fly"), search("절"), json!({"action": "click", "ref": 1}), answer("낙산사", 60)];
        if sight.instruction.contains("<broken>") { Err("out of memory".into()) } else { Ok(moves[sight.step].clone()) }
    }
}

#[test]
fn it_plays_in_the_same_loop_and_is_shown_no_more_than_a_model() {
    let results =
        [["절", "{site}/done", "바닷가"], ["정답", "https://a.example/", &format!("과제 <q> {QUESTION} 낙산사")]];
    let rig = Rig::chromium().question("q", json!([])).question("broken", json!([])).search_results(&results);
    rig.run("--model own/mine").fails(2, &["gilnun::run_with"]);

    let folder = rig.folder.path().display();
    let (sender, sights) = channel();
    let command = format!(
        "mine run {folder}/tasks.json --model own/mine --out {folder}/run --allow-host 127.0.0.1 {}",
        rig.search.flags("searxng")
    );
    assert_eq!(gilnun::run_with(command.split_whitespace(), move || Scripted(sender.clone())), ExitCode::SUCCESS);
    let report = rig.report();
    assert_eq!(json!([report["model"], report["successes"], report["dialect"]]), json!(["own/mine", 1, null]));
    assert_eq!(rig.trace("broken").episode["message"], "the agent failed: out of memory");
    assert_eq!((rig.received().len(), &rig.trace("q").episode["leaks"]), (1, &json!(1)));

    let sights = Vec::from_iter(sights.try_iter());
    assert_eq!(image::load_from_memory(&sights[0].screenshot).unwrap().width(), 1280);
    assert_has(&sights[1].last.to_string(), &["is not an action"]);
    assert_has(&sights[2].last.to_string(), &["바닷가"]);
    assert_lacks(
        &String::from_iter(sights.iter().map(|sight| format!("{}{}", sight.last, sight.observation))),
        &["낙산사", "\"scene\""],
    );
}
