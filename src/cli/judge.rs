//! `gilnun judge`, and the flags and the work that it shares with `run --judge` and `audit`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::model::{CostArgs, ModelArgs};
use super::progress::say;
use super::{Done, Failure, interruption, print};
use crate::cli::values::choice;
use crate::domain::settings::Settings;
use crate::eval::judge::{self, Judge, JudgeModel, JudgeOptions, JudgeResult, Method};
use crate::eval::report::{Format, JudgeChoice, Report};
use crate::files::Lock;
use crate::model::CostBudget;
use crate::model::prompt::Prompts;
use crate::run::job::Rescored;
use crate::store::trace::{Run, Spenders, Work};
use crate::text::printable;

#[derive(clap::Args)]
#[command(mut_arg("model", |model| model.required(false)))]
pub struct Args {
    /// The run's folder
    run: PathBuf,
    #[command(flatten)]
    pub bench: BenchArgs,
}

/// The model that judges, where that is a command's only model.
#[derive(clap::Args)]
#[command(mut_arg("model", |model| {
    model.required(true).help("The judge, as for `gilnun run`. With --base-url, JUDGE_API_KEY wins over the provider's usual key")
}))]
pub struct BenchArgs {
    /// Episodes judged at once
    #[arg(long, default_value = "4", value_name = "N")]
    pub jobs: NonZeroUsize,
    /// Only the task with this id (may be repeated)
    #[arg(long, value_name = "ID")]
    pub only: Vec<String>,
    /// A folder of templates that replace the built-in prompts
    #[arg(long, value_name = "DIR")]
    prompts: Option<PathBuf>,
    #[command(flatten)]
    pub methods: MethodArgs,
    #[command(flatten)]
    pub model: ModelArgs,
    /// Further tries after a call fails in a way that may pass
    #[arg(long, default_value_t = 5, value_name = "N")]
    retries: usize,
    #[command(flatten)]
    pub cost: CostArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Judging")]
pub struct MethodArgs {
    /// What the judge does (may be repeated) [default: webjudge, or grader for questions, and then modes; rating for items]
    #[arg(long = "method", value_name = "NAME", value_delimiter = ',', value_parser = choice::<Method>())]
    pub methods: Vec<Method>,
    /// Screenshots in one request to a judge
    #[arg(long, default_value_t = JudgeOptions::USUAL_IMAGES, value_name = "N")]
    max_images: NonZeroUsize,
}

pub async fn run(args: Args) -> Done {
    let run = Run::open_whole(&args.run).map_err(Failure::Input)?;
    if args.bench.model.model.is_empty() {
        return rescore_alone(run, &args.bench.methods);
    }
    let methods = args.bench.methods.for_tasks(&run.manifest.settings);
    let budget = args.bench.cost.budget().map_err(Failure::Input)?;
    let judges = methods.and_then(|methods| args.bench.judges(&methods, &budget)).map_err(Failure::Input)?;
    args.bench.check_only(std::slice::from_ref(&run)).map_err(Failure::Input)?;
    let _locks = take_turn(&run, &budget).await?;
    let cut_off = until_interrupted(catch_up(&judges, &run, &args.bench.only, args.bench.jobs.get())).await?;
    let runs = [run];
    let report = Report::of(&runs, JudgeChoice::default())?;
    print(report.render(Format::Terminal)?)?;
    for judge in judges.iter().filter(|judge| report.passes_over(&judge.id)) {
        let (name, flag) = (judge.id.in_full(), if judge.id.labels_failures() { "--labeller" } else { "--judge" });
        say(format!(
            "Another judge counts in those figures. For this one's: gilnun report {} {flag} {name}",
            args.run.display()
        ));
    }
    Ok(require_all(cut_off)?)
}

/// Waits until no other command judges the run, and then counts what its judges have spent.
pub async fn take_turn(run: &Run, budget: &CostBudget) -> Result<Vec<Lock>> {
    let locks = until_interrupted(run.lock(Work::Judging)).await?;
    budget.carry_over(run.spent_towards_cap(Spenders::Judges, &budget.prices)?);
    Ok(locks)
}

/// Without a model, all that can be done is to score again what an earlier gilnun scored by rule.
fn rescore_alone(run: Run, methods: &MethodArgs) -> Done {
    if rescore(&run)? == 0 {
        methods.for_tasks(&run.manifest.settings).map_err(Failure::Input)?;
        return Err(Failure::Input(anyhow!("name the judge with --model PROVIDER/NAME")));
    }
    print(Report::of(&[run], JudgeChoice::default())?.render(Format::Terminal)?)
}

/// Gives how many verdicts were scored again.
fn rescore(run: &Run) -> Result<usize> {
    let Rescored { verdicts, changed } = crate::run::job::rescore(run)?;
    if verdicts > 0 {
        say(format!(
            "Scored {} again by this version's rules, which changed {changed} of the verdicts.",
            run.folder.display()
        ));
    }
    Ok(verdicts)
}

impl BenchArgs {
    pub fn check_only(&self, runs: &[Run]) -> Result<()> {
        let is_known =
            |id: &&String| runs.iter().flat_map(|run| &run.manifest.planned).any(|episode_id| episode_id.task == **id);
        self.only.iter().find(|id| !is_known(id)).map_or(Ok(()), |id| Err(anyhow!("--only {id} matches no task")))
    }

    pub fn judges(&self, methods: &[Method], budget: &Arc<CostBudget>) -> Result<Vec<Judge>> {
        let (bench, prompts) = (self.model.bench(budget)?, Prompts::load(self.prompts.as_deref())?);
        self.methods.judges(methods, &[bench], &Arc::new(prompts), self.retries)
    }
}

impl MethodArgs {
    pub fn for_tasks(&self, settings: &Settings) -> Result<Vec<Method>> {
        let (kind, usual, fit): (_, &[_], &[_]) = match (settings.items.kind, settings.search.mode) {
            (Some(kind), _) if !kind.is_judged() => {
                anyhow::bail!("{} items are scored by rule, and need no judge", kind.name())
            }
            (Some(_), _) => ("items", &[Method::Rating], &[]),
            (None, Some(_)) => ("questions", &[Method::Grader, Method::Modes], &[]),
            (None, None) => ("site tasks", &[Method::Webjudge, Method::Modes], &[Method::Rubric]),
        };
        if let Some(unfit) = self.methods.iter().find(|method| !usual.contains(method) && !fit.contains(method)) {
            anyhow::bail!("--method {} is not for {kind}; use {}", unfit, usual[0]);
        }
        Ok(if self.methods.is_empty() { usual.to_vec() } else { self.methods.clone() })
    }

    /// Each model with each method, and those that label failures last.
    pub fn judges(
        &self,
        methods: &[Method],
        benches: &[JudgeModel],
        prompts: &Arc<Prompts>,
        retries: usize,
    ) -> Result<Vec<Judge>> {
        let (manner, mut judges) =
            (JudgeOptions { retries, max_images: self.max_images, asked: Timestamp::now() }, Vec::new());
        for (_, method) in methods.iter().enumerate().filter(|(nth, method)| !methods[..*nth].contains(method)) {
            for bench in benches {
                judges.push(Judge::new(*method, bench, prompts.clone(), manner)?);
            }
        }
        let mut names = std::collections::HashSet::new();
        if let Some(twice) = judges.iter().find(|judge| !names.insert(judge.id.in_full())) {
            anyhow::bail!("two of the judges are both {}, so their verdicts could not be told apart", twice.id.name);
        }
        judges.sort_by_key(|judge| judge.method == Method::Modes);
        Ok(judges)
    }
}

/// Judges the finished episodes that need it. Gives how many rulings are missing because a call failed.
pub async fn catch_up(judges: &[Judge], run: &Run, only: &[String], jobs: usize) -> Result<usize> {
    rescore(run)?;
    let mut waiting = Vec::new();
    for episode_id in run
        .manifest
        .planned
        .iter()
        .filter(|episode_id| !judges.is_empty() && (only.is_empty() || only.contains(&episode_id.task)))
    {
        let verdicts = run.verdicts(episode_id)?;
        for judge in judges {
            judge.expect_same_model(&verdicts)?;
        }
        waiting.extend(
            run.episode(episode_id)?.filter(|episode| judges.iter().any(|judge| judge.is_needed(episode, &verdicts))),
        );
    }
    if !waiting.is_empty() {
        reach(judges).await?;
    }
    let judge_episode =
        |episode| async move { Ok::<_, anyhow::Error>((episode, judge::judge_episode(judges, run, episode).await?)) };
    let (mut judged, mut done, mut cut_off) = (stream::iter(&waiting).map(judge_episode).buffer_unordered(jobs), 0, 0);
    while let Some((episode, rulings)) = judged.try_next().await? {
        (done, cut_off) = (done + 1, cut_off + rulings.iter().filter(|ruled| ruled.was_cut_off).count());
        let rulings = Vec::from_iter(rulings.iter().map(told)).join("; ");
        say(format!("[judged {done}/{}] {}: {rulings}", waiting.len(), episode.id().name()));
    }
    Ok(cut_off)
}

fn told(JudgeResult { verdict, .. }: &JudgeResult) -> String {
    let ruling = match (verdict.success, &verdict.failure) {
        _ if verdict.measures.is_some() => verdict.reasons.first().cloned().unwrap_or_default(),
        (Some(true), _) => "pass".to_owned(),
        (Some(false), _) => if verdict.site_fault { "the site's fault" } else { "fail" }.to_owned(),
        (None, Some(failure)) => format!("{} at step {}", failure.primary, failure.step),
        (None, None) => format!("no ruling, since {}", printable(&verdict.reasons.concat(), 200)),
    };
    format!("{} {ruling}", verdict.judge.method().unwrap_or_default())
}

pub async fn reach(judges: &[Judge]) -> Result<()> {
    for judge in judges {
        judge.model.reach().await.map_err(|error| anyhow!("{error}. Start that server, or correct its address"))?;
    }
    Ok(())
}

pub async fn until_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let ended = tokio::select! {
        ended = work => ended,
        () = interruption()? => Err(anyhow!("interrupted")),
    };
    ended.map_err(|error| anyhow!("{error:#}.\nVerdicts and calls so far are kept, and the same command resumes."))
}

pub fn require_all(cut_off: usize) -> Result<()> {
    ensure!(
        cut_off == 0,
        "rulings that are missing because a call failed: {cut_off}. The same command tries them again"
    );
    Ok(())
}
