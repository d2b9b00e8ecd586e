//! `gilnun judge`, and the flags that it shares with `gilnun audit`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::slice;

use anyhow::{Result, anyhow, ensure};

use super::config::Config;
use super::flags::{CostFlags, MethodFlags, ModelFlags, RetryFlags};
use super::stderr::say;
use super::terminal::print;
use crate::eval::report::{Format, JudgeChoice, Report};
use crate::net::remote::RetryPolicy;
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::run::judge_command::{JudgeCommand, JudgeSpec};
use crate::run::judging;
use crate::run::spec::{AgentSpec, Method};
use crate::store::trace::Run;

#[derive(clap::Args)]
#[command(mut_arg("model", |model| model.required(false)))]
pub struct Args {
    /// The run's folder
    run: PathBuf,
    #[command(flatten)]
    judge: JudgeFlags,
}

#[derive(clap::Args)]
#[command(mut_arg("model", |model| model.required(true).help(
    "The judge, written as for `gilnun run`. With --base-url, JUDGE_API_KEY overrides the provider's usual key"
)))]
pub struct JudgeFlags {
    /// The number of episodes that are judged at once
    #[arg(long, default_value = "4", value_name = "N")]
    jobs: NonZeroUsize,
    /// Only the task with this id (may be repeated)
    #[arg(long, value_name = "ID")]
    only: Vec<String>,
    /// A folder with templates that replace the built-in prompts
    #[arg(long, value_name = "DIR")]
    prompts: Option<PathBuf>,
    #[command(flatten)]
    pub methods: MethodFlags,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    retrying: RetryFlags,
    #[command(flatten)]
    cost: CostFlags,
}

impl JudgeFlags {
    /// One spec for each model that is named.
    pub fn specs(&self, methods: &[Method], config: &Config) -> Result<Vec<JudgeSpec>> {
        let flags = AgentSpec { prompts: self.prompts.clone(), ..self.model.spec()?.into() };
        let to_spec = |named: AgentSpec| JudgeSpec {
            model: named.model,
            methods: methods.to_vec(),
            prompts: named.prompts,
            max_images: self.methods.max_images,
            retry_policy: RetryPolicy::new(self.retrying.retries, self.retrying.outage.max_outage_seconds),
            cost: self.cost.spec(),
            only: self.only.clone(),
            jobs: self.jobs,
        };
        Ok(config.agents(&self.model.model, &flags)?.into_iter().map(to_spec).collect())
    }
}

pub async fn run(args: &Args, config: &Config, host: &Host) -> Result<()> {
    let run = Run::open_with_content(&args.run).map_err(bad_input)?;
    let runs = slice::from_ref(&run);
    // Without a model, it can still make again the verdicts that need none.
    if args.judge.model.model.is_empty() && judging::update_old_verdicts(&run, host)? > 0 {
        return print(Report::of(runs, JudgeChoice::default())?.render(Format::Terminal)?);
    }
    let methods = judging::methods_for(&run.manifest.settings, &args.judge.methods.methods).map_err(bad_input)?;
    let specs = args.judge.specs(&methods, config).map_err(bad_input)?;
    if specs.is_empty() {
        return Err(bad_input(anyhow!("name the judge with --model PROVIDER/NAME")));
    }
    for spec in specs {
        let command = JudgeCommand::new(spec, host).map_err(bad_input)?;
        let missing = command.judge(runs, host).await?;
        let report = Report::of(runs, JudgeChoice::default())?;
        print(report.render(Format::Terminal)?)?;
        for judge in command.judges.iter().filter(|judge| report.ignores_judge(&judge.id)) {
            let flag = if judge.id.labels_failures() { "--labeller" } else { "--judge" };
            say(format!(
                "Another judge counts in those figures. For this one's: gilnun report {} {flag} {}",
                args.run.display(),
                judge.id.full_name()
            ));
        }
        require_no_missing_ruling(missing)?;
    }
    Ok(())
}

pub fn require_no_missing_ruling(count: usize) -> Result<()> {
    ensure!(count == 0, "rulings that are missing because a call failed: {count}. The same command tries them again");
    Ok(())
}
