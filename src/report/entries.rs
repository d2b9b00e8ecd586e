//! A run's final episodes, each with the one verdict that counts.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use crate::label::History;
use crate::trace::{Episode, Run, Slot, Whose};
use crate::verdict::{CHECK, Failure, MATCH, MODES, PEOPLE, Verdict};

/// Whose rulings count. Two models' are never mixed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Choice<'a> {
    /// A judge's name, or its method or its model alone. Without it, the judge with the most rulings is taken.
    pub judge: Option<&'a str>,
    /// That judge also counts where a task's own check or people have ruled.
    pub overrules: bool,
    pub labeller: Option<&'a str>,
}

#[derive(Default)]
pub struct Entries {
    /// In the order planned.
    pub all: Vec<Entry>,
    /// The chosen judge and labeller.
    pub judge: Option<String>,
    pub labeller: Option<String>,
}

pub struct Entry {
    pub episode: Episode,
    /// All of them, without their details.
    pub verdicts: Vec<Verdict>,
    pub verdict: Option<Verdict>,
    /// The chosen labeller's, or a plain one. Only an episode that the agent failed has one.
    pub failure: Option<Failure>,
    /// People's. They are in no figure but their own.
    pub labels: History,
    /// Its place in the order in which people label.
    pub draw: String,
}

/// All that a rate needs to know of an episode.
pub struct Mark<'a> {
    pub episode: &'a Episode,
    /// It was the agent's to win or lose.
    pub is_runnable: bool,
    /// Absent while it is unjudged.
    pub success: Option<bool>,
}

impl Entries {
    pub fn of(run: &Run, choice: Choice) -> Result<Self> {
        let (mut all, mut histories) = (Vec::new(), run.histories()?);
        for slot in &run.manifest.planned {
            let Some(entry) = Entry::read(run, slot)? else { continue };
            all.push(Entry {
                labels: histories.remove(&(slot.clone(), entry.episode.attempt)).unwrap_or_default(),
                ..entry
            });
        }
        let mut entries = Self { all, ..Self::default() };
        entries.choose(choice).map(|()| entries)
    }

    /// Settles which verdict and which failure count for each.
    pub fn choose(&mut self, choice: Choice) -> Result<()> {
        let mut counts = BTreeMap::<String, usize>::new();
        for verdict in self.all.iter().flat_map(|entry| &entry.verdicts) {
            *counts.entry(verdict.judge.clone()).or_default() += usize::from(verdict.is_complete());
        }
        let (labellers, judges): (BTreeMap<_, _>, _) =
            counts.into_iter().partition(|(name, _)| method_of(name) == MODES);
        let judge = pick(&judges, choice.judge, choice.overrules)?;
        let labeller = pick(&labellers, choice.labeller, choice.overrules && choice.labeller.is_some())?;
        for entry in &mut self.all {
            let own = [CHECK, PEOPLE].iter().filter(|_| !choice.overrules || choice.judge.is_none());
            let own = own.filter_map(|name| entry.by(name)).find(|verdict| verdict.success.is_some());
            entry.verdict = own.or_else(|| entry.under(judge.as_deref())).cloned();
            let labelled = || entry.by(labeller.as_deref()?)?.failure.clone();
            entry.failure = entry.episode.plain_failure().or_else(labelled).filter(|_| entry.is_agents_failure());
        }
        (self.judge, self.labeller) = (judge, labeller);
        Ok(())
    }
}

fn method_of(name: &str) -> &str {
    name.split(':').next().unwrap_or(name)
}

/// Of equals the last by name is taken, which puts `webjudge` before `rubric`.
fn pick(counts: &BTreeMap<String, usize>, wanted: Option<&str>, must_exist: bool) -> Result<Option<String>> {
    let busiest = || {
        counts
            .iter()
            .filter(|(name, _)| name.contains(':'))
            .max_by_key(|(_, count)| **count)
            .map(|(name, _)| name.clone())
    };
    let Some(wanted) = wanted else { return Ok(busiest()) };
    let fits = |name: &&String| {
        *name == wanted || name.split_once(':').is_some_and(|parts| parts.0 == wanted || parts.1 == wanted)
    };
    match Vec::from_iter(counts.keys().filter(fits))[..] {
        [only] => Ok(Some(only.clone())),
        _ if !must_exist => Ok(busiest()),
        _ => bail!(
            "{wanted} does not name exactly one of its judges: [{}]",
            Vec::from_iter(counts.keys().cloned()).join(", ")
        ),
    }
}

impl Entry {
    /// Without its labels, and with no verdict chosen.
    pub fn read(run: &Run, slot: &Slot) -> Result<Option<Self>> {
        let Some(mut episode) = run.episode(slot)? else { return Ok(None) };
        let mut verdicts = run.verdicts(slot)?;
        verdicts.iter_mut().for_each(|verdict| (verdict.findings, verdict.evidence) = Default::default());
        // A report holds thousands of these.
        verdicts.shrink_to_fit();
        (episode.task.rubric.check, episode.task.rubric.solution) = Default::default();
        let (episode, (verdict, failure, labels)) =
            (Episode { last: None, response: None, ..episode }, Default::default());
        Ok(Some(Self { episode, verdicts, verdict, failure, labels, draw: run.draw(slot) }))
    }

    /// Whether people are asked to label it. A lost episode is a failure whatever they say.
    pub fn is_drawn(&self) -> bool {
        self.episode.outcome.status().whose() == Whose::Agent
    }

    pub fn by(&self, judge: &str) -> Option<&Verdict> {
        self.verdicts.iter().find(|verdict| verdict.judge == judge)
    }

    /// What counts if this judge alone is asked. Matching comes before any grader.
    pub fn under(&self, judge: Option<&str>) -> Option<&Verdict> {
        let no_ruling = || self.by(CHECK).filter(|check| check.success.is_none());
        judge.and_then(|judge| self.by(judge)).or(self.by(MATCH)).or_else(no_ruling)
    }

    pub fn mark(&self) -> Mark<'_> {
        self.mark_by(self.verdict.as_ref())
    }

    pub fn mark_by(&self, verdict: Option<&Verdict>) -> Mark<'_> {
        let is_runnable =
            self.episode.outcome.status().whose() == Whose::Agent && !verdict.is_some_and(|verdict| verdict.site_fault);
        let success = if is_runnable { verdict.and_then(|verdict| verdict.success) } else { Some(false) };
        Mark { episode: &self.episode, is_runnable, success }
    }

    pub fn is_runnable(&self) -> bool {
        self.mark().is_runnable
    }

    pub fn success(&self) -> Option<bool> {
        self.mark().success
    }

    /// In a word.
    pub fn ruling(&self) -> &'static str {
        match self.success() {
            _ if !self.is_runnable() => "lost",
            Some(true) => "pass",
            Some(false) => "fail",
            None => "unjudged",
        }
    }

    pub fn is_agents_failure(&self) -> bool {
        self.is_runnable() && self.success() == Some(false)
    }
}
