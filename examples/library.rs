//! Uses gilnun as a library: plays a run, steps an episode by hand, and reads both runs. It needs no model.
//!
//! ```sh
//! cargo run --example library
//! ```

use gilnun::{Decision, Host, ManualRun, ReportFormat, RunFolder, RunSpec};
use serde_json::json;

const TASK: &str = "rail-fare-mokpo";

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let host = Host::new(std::env::vars_os());
    let traces = tempfile::tempdir()?;

    // This is `gilnun run practice --model reference --only rail-fare-mokpo --out FOLDER`.
    let mut spec = RunSpec::new("practice", "reference");
    spec.shared.tasks.only = vec![TASK.to_owned()];
    spec.execution.out = Some(traces.path().join("reference"));
    gilnun::run(&spec, &host).await?;

    // Any run on disk can be opened.
    let run = RunFolder::open(traces.path().join("reference"))?;
    println!("{}", run.render_report(ReportFormat::Terminal)?);

    // The same task, stepped by this program. It reads the page, and then answers with its title.
    spec.agents[0].model.name = "own/by-hand".to_owned();
    spec.execution.out = Some(traces.path().join("by-hand"));
    let manual = ManualRun::open(&spec, &host).await?;
    let mut env = manual.start(TASK).await?;
    while let Some(view) = env.view() {
        let sight = view.sight();
        let action = match sight.step {
            0 => json!({"action": "read"}),
            _ => json!({"action": "answer", "text": sight.observation["title"]}),
        };
        let decision = Decision::from_json(&action, view);
        env.step(decision).await?;
    }
    let passed = manual.finish(env).await?;
    println!("By hand: passed {passed:?}, in {} steps.", manual.folder().report()?["steps"]);
    Ok(())
}
