//! What decides a batch of written questions, and the run spec that follows from it for each role.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::SynthRole;
use super::seeds::Seed;
use crate::datasets::protocol;
use crate::domain::region::Region;
use crate::domain::taxonomy::FailureCode;
use crate::env::practice;
use crate::run::spec::{
    AgentKind, AgentSpec, LimitSpec, ModelSpec, QuestionMode, RunSpec, SearchProvider, SearchSpec, SharedSpec,
};
use crate::run::wiring::{folders, models};
use crate::store::trace::Run;

/// A model that must fill in a form gets this many steps to give a valid one.
const FORM_STEPS: usize = 3;

pub struct SynthSpec {
    /// Addresses, files of addresses, or judged runs.
    pub seeds: Vec<String>,
    pub max_seeds: Option<usize>,
    /// The number of questions to try for from each seed.
    pub per_seed: usize,
    /// The failure modes to aim at.
    pub aims: Vec<FailureCode>,
    /// A task file or a suite with example questions.
    pub examples: Option<PathBuf>,
    /// How many characters of page text one request may hold.
    pub page_chars: usize,
    /// How many searches the search gate makes for a draft.
    pub queries: usize,
    /// The run in which the proposer reads pages. Its one agent is the proposer, and its `out` is the output folder.
    pub reading: RunSpec,
    /// The models that must fail each question.
    pub targets: Vec<ModelSpec>,
    /// The default is the proposer.
    pub solver: Option<ModelSpec>,
    /// The default is the proposer.
    pub judge: Option<ModelSpec>,
}

impl SynthSpec {
    pub fn validate(&self) -> Result<()> {
        self.reading.validate()?;
        ensure!(self.search_budget() > 0, "--search-budget must be at least 1");
        for model in self.models() {
            model.validate()?;
            ensure!(model.kind() == AgentKind::Model, "each role needs a model; write PROVIDER/NAME");
        }
        Ok(())
    }

    /// Fills in the defaults of the reading run, some of which depend on the seeds.
    pub fn fill_defaults(&mut self, seeds: &[Seed]) -> Result<()> {
        let practice_hosts = practice::hosts();
        let is_practice = |seed: &Seed| practice_hosts.iter().any(|host| seed.url.host_str() == Some(host));
        let SharedSpec { search, browser, .. } = &mut self.reading.shared;
        let provider = search.named_provider().or(seeds.iter().all(is_practice).then_some(SearchProvider::Index));
        let remedy = "the gates need a search: give --search with perplexity, brave, exa, tavily, searxng or index";
        search.provider = Some(provider.context(remedy)?);
        search.screen_pages = true;
        browser.named_hosts_only |= provider == Some(SearchProvider::Index);
        let Region { locale, timezone } = Region::default();
        browser.locale.get_or_insert(locale);
        browser.timezone.get_or_insert(timezone);
        Ok(())
    }

    pub fn proposer(&self) -> &AgentSpec {
        &self.reading.agents[0]
    }

    /// The proposer's model, and every other that is named.
    fn models(&self) -> impl Iterator<Item = &ModelSpec> {
        [&self.proposer().model].into_iter().chain(&self.solver).chain(&self.judge).chain(&self.targets)
    }

    pub fn folder(&self) -> PathBuf {
        let default = || folders::in_traces(&format!("synth-{}", self.proposer().model.short_name()));
        self.reading.execution.out.clone().unwrap_or_else(default)
    }

    pub fn target_names(&self) -> Vec<String> {
        self.targets.iter().map(|model| model.name.clone()).collect()
    }

    /// The named model, or else the proposer's with the token limit that it has in the browser.
    pub fn or_proposer(&self, named: Option<&ModelSpec>) -> ModelSpec {
        named.cloned().unwrap_or_else(|| {
            let mut model = self.proposer().model.clone();
            model.max_tokens.get_or_insert(models::max_tokens_with_browser(&model));
            model
        })
    }

    /// The spec of one role's run. Only the reader has a browser.
    pub fn for_role(&self, role: SynthRole) -> RunSpec {
        let folder = self.folder().join(role.folder(&self.target_names()));
        let mut spec = self.reading.clone();
        spec.execution.out = Some(folder.clone());
        spec.execution.retry = true;
        let (model, searches, max_steps) = match role {
            SynthRole::Reader => return spec,
            SynthRole::Writer => (self.or_proposer(None), 0, FORM_STEPS),
            SynthRole::Searcher => (self.or_proposer(self.solver.as_ref()), self.queries, FORM_STEPS),
            SynthRole::Solver => (self.or_proposer(self.solver.as_ref()), 0, FORM_STEPS),
            SynthRole::Target(index) => {
                let mut model = self.targets[index].clone();
                let resumed = Run::open_if_has_results(&folder).map(|run| run.manifest.settings.agent);
                model.effort = model.effort.or(protocol::effort_for_questions(&model.name, resumed.as_ref()));
                (model, self.search_budget(), self.search_budget() + 2)
            }
        };
        spec.agents = vec![AgentSpec { prompts: self.proposer().prompts.clone(), history_chars: 0, ..model.into() }];
        spec.shared = SharedSpec {
            limits: LimitSpec { max_steps, max_seconds: None, max_queue_seconds: 0 },
            search: SearchSpec { mode: Some(QuestionMode::SearchOnly), budget: Some(searches), ..spec.shared.search },
            ..SharedSpec::default()
        };
        spec
    }

    fn search_budget(&self) -> usize {
        self.reading.shared.search.budget.unwrap_or_default()
    }
}
