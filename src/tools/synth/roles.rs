//! Plays each role's episodes as an ordinary run. All the roles share one cost budget and one search provider.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::SynthRole;
use super::draft::Draft;
use super::form::FormDialect;
use super::output::{OutputFolder, Recipe};
use super::spec::SynthSpec;
use crate::agent::dialect::Dialect;
use crate::datasets::SuiteSource;
use crate::domain::task::Task;
use crate::domain::verdict::JudgeSetup;
use crate::eval::judge::{Judge, Method};
use crate::model::Model;
use crate::model::prompt::Prompts;
use crate::run::host::{Host, PROXY_VARIABLE};
use crate::run::job::Job;
use crate::run::judging;
use crate::run::session::Session;
use crate::run::spec::{JudgingSpec, ModelSpec};
use crate::run::wiring::{Overrides, RunInputs, Services, access, models};
use crate::run::workload::Workload;
use crate::store::trace::{CostScope, Run, spent_towards_cap};
use crate::text;

pub struct RoleRunner {
    spec: SynthSpec,
    host: Host,
    services: Arc<Services>,
    /// The grader, and then the judge that labels failures.
    judges: Vec<Judge>,
    /// Each model that has a role, with its name.
    clients: Vec<(String, Arc<dyn Model>)>,
    pub prompts: Arc<Prompts>,
    pub output: OutputFolder,
}

impl RoleRunner {
    /// Opens the output folder. It finds any fault in a role's settings now, before the proposer is paid.
    pub async fn open(spec: SynthSpec, examples: &[Task], host: &Host) -> Result<Self> {
        let no_tasks = workload(Vec::new());
        let services = Services::start(&spec.reading, &no_tasks.suite, host).await?;
        let connect = |model: &ModelSpec| {
            let access = access::for_agent(model, &host.credentials);
            access.and_then(|access| models::judge_model(model, access, &host.credentials, &services.budget))
        };
        let mut clients = vec![(spec.proposer().model.name.clone(), connect(&spec.proposer().model)?.model)];
        let hint =
            |model: &ModelSpec| format!("cannot use {} (a settings file can give it a server of its own)", model.name);
        for model in spec.solver.iter().chain(&spec.targets) {
            clients.push((model.name.clone(), connect(model).with_context(|| hint(model))?.model));
        }
        let judge = spec.or_proposer(spec.judge.as_ref());
        let judge = connect(&judge).with_context(|| hint(&judge))?;
        let prompts = Arc::new(Prompts::load(spec.proposer().prompts.as_deref())?);
        let max_images = JudgingSpec::default().max_images;
        let retry_policy = spec.reading.execution.retry_policy();
        let methods = [Method::Grader, Method::Modes];
        let judges = judging::judges(&methods, std::slice::from_ref(&judge), &prompts, max_images, retry_policy)?;
        host.browser_source()?;
        let reading = spec.for_role(SynthRole::Reader);
        let overrides = &Overrides::default();
        RunInputs { spec: &reading, workload: &no_tasks, services: &services, host, overrides }.plan().await?;

        let fingerprint = |judge: &Judge| JudgeSetup { base_url: None, ..judge.setup.clone() }.fingerprint();
        let recipe = Recipe {
            model: spec.proposer().model.name.clone(),
            solver: spec.or_proposer(spec.solver.as_ref()).name,
            targets: spec.target_names(),
            judge: judge.settings.model,
            judge_url: judge.settings.base_url,
            judge_setup: judges.iter().map(fingerprint).collect(),
            queries: spec.queries,
            page_chars: spec.page_chars,
            examples: (!examples.is_empty()).then(|| serde_json::to_vec(examples)).transpose()?.map(text::digest),
        };
        let output = OutputFolder::open(&spec.folder(), recipe, spec.reading.execution.endpoint_moved)?;
        let budget = &services.budget;
        budget.carry_over(spent_towards_cap(&output.spending_lines()?, CostScope::All, &budget.prices));
        let runner = Self { spec, host: host.clone(), services, judges, clients, prompts, output };
        runner.check_resumable().await?;
        Ok(runner)
    }

    /// Checks that every run that exists already can be resumed.
    async fn check_resumable(&self) -> Result<()> {
        for role in self.output.roles() {
            if Run::open_if_has_results(&self.output.run_folder(role)).is_some() {
                let fills_in_forms = matches!(role, SynthRole::Writer | SynthRole::Searcher | SynthRole::Solver);
                self.wire(role, Vec::new(), fills_in_forms.then(Draft::form)).await?;
            }
        }
        Ok(())
    }

    pub async fn require_reachable(&self) -> Result<()> {
        for (name, client) in &self.clients {
            client
                .check_reachable()
                .await
                .map_err(|error| anyhow!("{name}: {error}. Start that server, or correct its address"))?;
        }
        judging::require_reachable(&self.judges).await
    }

    /// Plays the tasks that are not finished or were lost, and has them judged. `form` is the dialect of a role that
    /// fills in a form.
    pub async fn play(&self, role: SynthRole, tasks: Vec<Task>, form: Option<FormDialect>) -> Result<Run> {
        let ids: Vec<String> = tasks.iter().map(|task| task.id.clone()).collect();
        let session = self.wire(role, tasks, form).await?;
        session.judge_finished(&ids).await?;
        let context = &session.contexts[0];
        for job in &session.jobs {
            if role.has_no_usable_result(context.run(), &job.task.id)? {
                context.writer.reopen_episode(&job.episode_id())?;
            }
        }
        session.play_unfinished().await?;
        Ok(context.run().clone())
    }

    async fn wire(&self, role: SynthRole, tasks: Vec<Task>, form: Option<FormDialect>) -> Result<Session> {
        let judges = match role {
            SynthRole::Reader | SynthRole::Writer | SynthRole::Searcher => &[],
            SynthRole::Solver => &self.judges[..1],
            SynthRole::Target(_) => &self.judges[..],
        };
        let overrides = Overrides {
            dialect: form.map(|form| Arc::new(form) as Arc<dyn Dialect>),
            prompt_digests: self.prompts.digests("synth-"),
            judges: Some(judges.to_vec()),
            ..Overrides::default()
        };
        // The proxy is one of a run's settings, and only the reader uses it.
        let mut host = self.host.clone();
        if role != SynthRole::Reader {
            host.credentials.remove(PROXY_VARIABLE);
        }
        let spec = &self.spec.for_role(role);
        let workload = &workload(tasks);
        Session::wire(RunInputs { spec, workload, services: &self.services, host: &host, overrides: &overrides }).await
    }
}

fn workload(tasks: Vec<Task>) -> Workload {
    let source = SuiteSource { name: "synth".to_owned(), sha256: String::new(), revision: None };
    Workload::supplied(source, tasks.into_iter().map(|task| Job { task: task.into(), repeat: 1 }).collect())
}
