//! The four gates. A draft goes on to the next only while it has passed all before it.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::draft::{Draft, shows};
use super::output::Ruled;
use super::pages::Page;
use super::{Form, Role, Synth, episode_id};
use crate::domain::action::Action;
use crate::domain::observation::SearchResult;
use crate::domain::task::{Brief, Task};
use crate::domain::taxonomy::Code;
use crate::domain::verdict::{Finding, VerdictSelector};
use crate::eval::report::ScoredEpisode;
use crate::store::trace::{ActionRecord, Episode, Outcome, Run};
use crate::text::{clip, fold};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    Evidence,
    Search,
    Solver,
    Targets,
}

pub const PASS: &str = "pass";
pub const FAIL: &str = "fail";
/// A provider or a judge gave no result, which says nothing of the draft.
const UNDECIDED: &str = "undecided";

/// A ruling, and its reason.
type Ruling = (&'static str, String);

/// A draft on its way through.
pub struct Trial {
    pub id: String,
    aims: Vec<Code>,
    pub pages: Vec<Page>,
    pub draft: Option<Draft>,
    pub findings: Vec<Finding>,
}

impl Gate {
    pub const ALL: [Self; 4] = [Self::Evidence, Self::Search, Self::Solver, Self::Targets];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Trial {
    pub fn new(id: String, aims: Vec<Code>, pages: Vec<Page>) -> Self {
        Self { id, aims, pages, draft: None, findings: Vec::new() }
    }

    pub fn take_draft(&mut self, written: &Run) -> Result<()> {
        match finished(written, &self.id)? {
            Ok(episode) => self.draft = episode.answer.and_then(|answer| serde_json::from_str(&answer).ok()),
            Err(ruling) => self.rule(Gate::Evidence, ruling),
        }
        if self.draft.is_none() && self.findings.is_empty() {
            let fault =
                written.steps(&episode_id(&self.id))?.pop().and_then(|step| step.turn.unreadable).unwrap_or_default();
            self.rule(Gate::Evidence, (FAIL, format!("no reply was a draft: {fault}")));
        }
        Ok(())
    }

    /// Once it has met every gate that it will. Absent if it is undecided.
    pub fn is_accepted(&self) -> Option<bool> {
        Some(self.findings.last()?.ruling.as_str()).filter(|ruling| *ruling != UNDECIDED).map(|ruling| ruling == PASS)
    }

    fn open(&self) -> Option<Draft> {
        self.draft.clone().filter(|_| self.findings.iter().all(|finding| finding.ruling == PASS))
    }

    fn rule(&mut self, gate: Gate, (ruling, reason): Ruling) {
        self.findings.push(Finding { subject: gate.name(), step: None, ruling: ruling.to_owned(), reason });
    }
}

fn open(trials: &mut [Trial]) -> Vec<(Draft, &mut Trial)> {
    trials.iter_mut().filter_map(|trial| Some((trial.open()?, trial))).collect()
}

impl Synth<'_> {
    pub(super) fn check_evidence(&self, trials: &mut [Trial], ruled: &[Ruled]) {
        let pair = |task: &Task| (task.brief.instruction.clone(), task.rubric.answer.clone().unwrap_or_default());
        let accepted = ruled.iter().filter(|each| each.is_accepted == Some(true)).filter_map(|each| each.draft.clone());
        let mut taken = Vec::from_iter(
            self.examples
                .iter()
                .chain(&self.known)
                .map(pair)
                .chain(accepted.map(|draft| (draft.question, draft.answer))),
        );
        for (draft, trial) in open(trials) {
            // The later gates have chance in them, and the same question must not get a second throw.
            let has_failed = |each: &Ruled| {
                let is_same = each
                    .draft
                    .as_ref()
                    .is_some_and(|other| (&other.question, &other.answer) == (&draft.question, &draft.answer));
                is_same && each.is_accepted == Some(false) && each.passed > 0
            };
            let checked = match taken.iter().find(|(question, answer)| draft.is_like(question, answer)) {
                Some((question, _)) => Err(format!("it is nearly the same as the question {:?}", clip(question, 200))),
                None if ruled.iter().any(has_failed) => Err("this very question has been rejected already".to_owned()),
                None => draft.check(&trial.aims, &trial.pages),
            };
            taken.extend(checked.is_ok().then_some((draft.question, draft.answer)));
            trial.rule(Gate::Evidence, checked.map_or_else(|fault| (FAIL, fault), |reason| (PASS, reason)));
        }
    }

    /// The model that writes the queries does not know the answer.
    pub(super) async fn check_searches(&self, trials: &mut [Trial]) -> Result<()> {
        #[derive(Deserialize)]
        struct Queries {
            queries: Vec<String>,
        }
        let count = self.queries;
        let fields = json!({"queries": {"type": "array", "items": {"type": "string"}, "maxItems": count}});
        let mut form = Form::new("queries", fields, move |object| {
            let (mut queries, mut seen) =
                (serde_json::from_value::<Queries>(object)?.queries, HashSet::from([String::new()]));
            queries.retain(|query| seen.insert(fold(query)));
            ensure!(queries.len() >= count, "it needs {count} different queries");
            let searches = queries.into_iter().take(count).map(|query| Action::Search { query });
            Ok(searches.chain([Action::Answer { text: String::new(), confidence: None }]).collect())
        });
        let (open, mut tasks) = (open(trials), Vec::new());
        for (Draft { question, .. }, trial) in &open {
            let prompt =
                self.prompts.render("synth-queries.md", json!({"question": question, "count": self.queries}))?;
            tasks.push(form.task(&trial.id, question.clone(), prompt));
        }
        let Some(run) = self.play(Role::Searcher, tasks, Some(form)).await? else { return Ok(()) };
        for (draft, trial) in open {
            let ruling = finished(&run, &trial.id)?.map_or_else(Ok, |_| searched(&run, &trial.id, &draft.answer))?;
            trial.rule(Gate::Search, ruling);
        }
        Ok(())
    }

    /// It gets the pages that the chain cites, and not the quotes.
    pub(super) async fn check_solver(&self, trials: &mut [Trial]) -> Result<()> {
        let mut form =
            Form::new("answer", json!({"explanation": {"type": "string"}, "answer": {"type": "string"}}), |object| {
                let text = object["answer"].as_str().map_or_else(|| object["answer"].to_string(), str::to_owned);
                Ok(vec![Action::Answer { text, confidence: None }])
            });
        let (open, mut tasks) = (open(trials), Vec::new());
        for (draft, trial) in &open {
            let pages = Vec::from_iter(trial.pages.iter().filter(|page| draft.cites(page)));
            let prompt = self.prompts.render("synth-solve.md", json!({"question": draft.question, "pages": pages}))?;
            tasks.push(question(form.task(&trial.id, draft.question.clone(), prompt), draft, &trial.pages));
        }
        let Some(run) = self.play(Role::Solver, tasks, Some(form)).await? else { return Ok(()) };
        for (_, trial) in open {
            let ruling = graded(&run, &trial.id)?.map_or_else(
                |undecided| undecided,
                |(entry, is_right)| match is_right {
                    true => (PASS, "a solver with the pages answered correctly".to_owned()),
                    false => (FAIL, format!("a solver with the pages answered {}", answer_of(&entry.episode))),
                },
            );
            trial.rule(Gate::Solver, ruling);
        }
        Ok(())
    }

    pub(super) async fn check_targets(&self, trials: &mut [Trial]) -> Result<()> {
        for (index, model) in self.output.recipe.targets.iter().enumerate() {
            let open = open(trials);
            let asked = |(draft, trial): &(Draft, &mut Trial)| {
                question(
                    super::task(&trial.id, Brief { instruction: draft.question.clone(), ..Brief::default() }),
                    draft,
                    &trial.pages,
                )
            };
            let Some(run) = self.play(Role::Target(index), open.iter().map(asked).collect(), None).await? else {
                break;
            };
            for (draft, trial) in open {
                let (ruling, reason) =
                    graded(&run, &trial.id)?.map_or_else(|undecided| undecided, |graded| failed_as(draft.mode, graded));
                trial.rule(Gate::Targets, (ruling, format!("{model}: {reason}")));
            }
        }
        Ok(())
    }

    async fn play(&self, role: Role, tasks: Vec<Task>, form: Option<Form>) -> Result<Option<Run>> {
        if tasks.is_empty() { Ok(None) } else { self.troupe.play(role, tasks, form).await.map(Some) }
    }
}

/// With all that a grader and a labeller go by.
pub fn question(mut task: Task, draft: &Draft, pages: &[Page]) -> Task {
    let links = draft.chain.iter().map(|link| {
        let page = pages.iter().filter(|page| page.number == link.page);
        let sources = Vec::from_iter(page.flat_map(|page| [&page.url].into_iter().chain(&page.frames)));
        json!({"step": link.fact, "quote": link.quote, "sources": sources})
    });
    let calculation = Some(draft.calculation.trim()).filter(|written| !written.is_empty());
    task.rubric.expected_chain =
        links.chain(calculation.map(|written| json!({"step": written, "sources": []}))).collect();
    task.rubric.checklist = draft.checklist.iter().map(|value| json!(value)).collect();
    task.rubric.answer = Some(draft.answer.clone());
    task
}

fn finished(run: &Run, id: &str) -> Result<Result<Episode, Ruling>> {
    Ok(match run.episode(&episode_id(id))? {
        Some(episode) if !episode.outcome.is_lost() => Ok(episode),
        lost => Err((
            UNDECIDED,
            format!("it was lost: {}", lost.as_ref().and_then(|episode| episode.outcome.detail()).unwrap_or_default()),
        )),
    })
}

/// A query, and its results.
type Searched = (String, Vec<SearchResult>);

/// Each query with its results. Nothing if one failed, or if none found anything, since that shows nothing of a draft.
pub fn searches(run: &Run, id: &str) -> Result<Option<Vec<Searched>>> {
    let deeds = run.steps(&episode_id(id))?.into_iter().flat_map(|step| step.actions);
    let made = deeds.filter_map(|ActionRecord { action, result }| {
        let Action::Search { query } = action else { return None };
        Some(
            result
                .search
                .filter(|_| result.error.is_none())
                .map(|found| (query, found.results.iter().map(SearchResult::without_markup).collect::<Vec<_>>())),
        )
    });
    Ok(made.collect::<Option<Vec<_>>>().filter(|all| all.iter().any(|(_, results)| !results.is_empty())))
}

fn searched(run: &Run, id: &str, answer: &str) -> Result<Ruling> {
    let Some(searches) = searches(run, id)? else {
        return Ok((UNDECIDED, "the searches failed, or found nothing".to_owned()));
    };
    let mut results = searches.iter().flat_map(|(query, results)| results.iter().map(move |result| (query, result)));
    Ok(match results.find(|(_, result)| shows(&format!("{} | {}", result.title, result.snippet), answer, 2)) {
        Some((query, result)) => (
            FAIL,
            format!(
                "a search for {:?} shows the answer, in the snippet of {}",
                clip(query, 200),
                clip(&result.url, 200)
            ),
        ),
        None => (PASS, format!("searches that do not show the answer: {}", searches.len())),
    })
}

/// With whether it is right.
fn graded(run: &Run, id: &str) -> Result<Result<(ScoredEpisode, bool), Ruling>> {
    if let Err(undecided) = finished(run, id)? {
        return Ok(Err(undecided));
    }
    let entry = ScoredEpisode::read(run, &episode_id(id))?;
    let is_right = entry
        .as_ref()
        .and_then(|ScoredEpisode { verdicts, .. }| VerdictSelector::of_episode(verdicts).verdict(verdicts)?.success);
    Ok(entry.zip(is_right).ok_or((UNDECIDED, "the grader gave no ruling".to_owned())))
}

fn failed_as(aim: Code, (ScoredEpisode { episode, verdicts, .. }, is_right): (ScoredEpisode, bool)) -> Ruling {
    let labelled = VerdictSelector::of_episode(&verdicts).failure(&verdicts).cloned();
    match episode.plain_failure().or(labelled) {
        _ if is_right => {
            (FAIL, format!("it found the answer, with {} of its searches", episode.totals.searching.searches))
        }
        _ if episode.totals.cut_short > 0 => {
            (FAIL, "its reply was cut off at the output limit, which is no sign of a hard question".to_owned())
        }
        None => (UNDECIDED, "the labeller gave no ruling".to_owned()),
        Some(failure) if failure.primary == aim || failure.secondary.contains(&aim) => {
            (PASS, format!("it answered {}, and failed by {aim}", answer_of(&episode)))
        }
        Some(failure) => {
            (FAIL, format!("it answered {}, but failed by {} and not by {aim}", answer_of(&episode), failure.primary))
        }
    }
}

fn answer_of(episode: &Episode) -> String {
    match (&episode.outcome, &episode.answer) {
        (Outcome::Answered, Some(answer)) => format!("{:?}", clip(answer, 200)),
        _ => "nothing".to_owned(),
    }
}
