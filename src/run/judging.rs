//! Makes a command's judges, and has them rule on the finished episodes of a run.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::host::Host;
use super::rescore::{self, Rescored};
use crate::domain::settings::Settings;
use crate::domain::verdict::{Ruling, Verdict};
use crate::eval::judge::{self, Judge, JudgeModel, JudgeOptions, Method};
use crate::model::prompt::Prompts;
use crate::net::remote::RetryPolicy;
use crate::store::trace::{Episode, Run};
use crate::text::printable;

/// The methods that were asked for, or else the usual ones for this kind of task.
pub fn methods_for(settings: &Settings, asked: &[Method]) -> Result<Vec<Method>> {
    let (tasks, usual, also_valid): (_, &[_], &[_]) = match (settings.items.kind, settings.search.mode) {
        (Some(kind), _) if !kind.is_judged() => bail!("{} items are scored by rule, and need no judge", kind.name()),
        (Some(_), _) => ("items", &[Method::Rating], &[]),
        (None, Some(_)) => ("questions", &[Method::Grader, Method::Modes], &[]),
        (None, None) => ("site tasks", &[Method::Webjudge, Method::Modes], &[Method::Rubric]),
    };
    if let Some(invalid) = asked.iter().find(|method| !usual.contains(method) && !also_valid.contains(method)) {
        bail!("--method {invalid} is not for {tasks}; use {}", usual[0]);
    }
    Ok(if asked.is_empty() { usual } else { asked }.to_vec())
}

/// One judge for each model and each method. Those that label failures come last, since they need a ruling.
pub fn judges(
    methods: &[Method],
    models: &[JudgeModel],
    prompts: &Arc<Prompts>,
    max_images: NonZeroUsize,
    retry_policy: RetryPolicy,
) -> Result<Vec<Judge>> {
    let options = JudgeOptions { retry_policy, max_images, started: Timestamp::now() };
    let mut judges = Vec::new();
    for (index, method) in methods.iter().enumerate() {
        if methods[..index].contains(method) {
            continue;
        }
        for model in models {
            judges.push(Judge::new(*method, model, prompts.clone(), options.clone())?);
        }
    }
    let mut names = HashSet::new();
    if let Some(twice) = judges.iter().find(|judge| !names.insert(judge.id.full_name())) {
        bail!("two of the judges are both {}, so their verdicts could not be told apart", twice.id.name);
    }
    judges.sort_by_key(|judge| judge.method == Method::Modes);
    Ok(judges)
}

pub async fn require_reachable(judges: &[Judge]) -> Result<()> {
    for judge in judges {
        judge
            .model
            .check_reachable()
            .await
            .map_err(|error| anyhow!("{error}. Start that server, or correct its address"))?;
    }
    Ok(())
}

/// Makes again the verdicts that need no model, if they are damaged or from an earlier version. Returns their number.
pub fn update_old_verdicts(run: &Run, host: &Host) -> Result<usize> {
    let Rescored { verdicts, changed, repaired } = rescore::rescore(run)?;
    let folder = run.folder.display();
    if verdicts > 0 {
        host.say(format!("Scored {folder} again by this version's rules, which changed {changed} of the verdicts."));
    }
    if repaired > 0 {
        host.say(format!("Damaged verdicts of {folder} that were made again without a model: {repaired}."));
    }
    Ok(verdicts + repaired)
}

/// Judges the finished episodes that still need it, `jobs` at a time. `only` has task ids, or is empty for all.
/// Returns the number of rulings that are missing because a call failed.
pub async fn judge_finished(judges: &[Judge], run: &Run, only: &[String], jobs: usize, host: &Host) -> Result<usize> {
    let work = async {
        update_old_verdicts(run, host)?;
        let waiting = episodes_to_judge(judges, run, only)?;
        if !waiting.is_empty() {
            require_reachable(judges).await?;
        }
        let total = waiting.len();
        let judge = |episode: Episode| async move {
            anyhow::Ok((judge::judge_episode(judges, run, &episode).await?, episode.id()))
        };
        let mut judged = stream::iter(waiting).map(judge).buffer_unordered(jobs);
        let mut done = 0;
        let mut missing = 0;
        while let Some((results, id)) = judged.try_next().await? {
            done += 1;
            missing += results.iter().filter(|result| result.call_failed).count();
            let rulings: Vec<String> = results.iter().map(|result| summarise(&result.verdict)).collect();
            let rulings =
                if rulings.is_empty() { "no ruling, since its trace is damaged".into() } else { rulings.join("; ") };
            host.say(format!("[judged {done}/{total}] {}: {rulings}", id.name()));
        }
        Ok(missing)
    };
    until_interrupted(host, work).await
}

fn episodes_to_judge(judges: &[Judge], run: &Run, only: &[String]) -> Result<Vec<Episode>> {
    let mut waiting = Vec::new();
    if judges.is_empty() {
        return Ok(waiting);
    }
    for id in run.manifest.planned.iter().filter(|id| only.is_empty() || only.contains(&id.task)) {
        let verdicts = run.verdicts(id)?;
        for judge in judges {
            judge.expect_same_model(&verdicts)?;
        }
        if let Some(episode) = run.episode(id)?
            && !run.is_diverged_replay(&episode)
            && judges.iter().any(|judge| judge.is_needed(&episode, &verdicts))
        {
            waiting.push(episode);
        }
    }
    Ok(waiting)
}

fn summarise(verdict: &Verdict) -> String {
    let ruling = match (verdict.success, &verdict.failure) {
        _ if verdict.measures.is_some() => verdict.reasons.first().cloned().unwrap_or_default(),
        (Some(false), _) if verdict.site_fault => "the site's fault".to_owned(),
        (Some(_), _) => Ruling::of(verdict.success).to_string(),
        (None, Some(failure)) => format!("{} at step {}", failure.primary, failure.step),
        (None, None) => format!("no ruling, since {}", printable(&verdict.reasons.concat(), 200)),
    };
    format!("{}: {ruling}", verdict.judge.method().unwrap_or_default())
}

/// Does judging work until it ends or the user stops it. An error says that nothing is lost.
pub async fn until_interrupted<T>(host: &Host, work: impl Future<Output = Result<T>>) -> Result<T> {
    let ended = tokio::select! {
        ended = work => ended,
        () = host.frontend.interruption()? => Err(anyhow!("interrupted")),
    };
    ended.map_err(|error| anyhow!("{error:#}.\nVerdicts and calls so far are kept, and the same command resumes."))
}
