//! Sets a worker up for one order: wires the order's spec on this machine, and checks that the result is the same as
//! the submitter's.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use super::evidence::learn_from_finished;
use super::order::Order;
use super::secrets::require_no_key_in_files;
use super::store::Store;
use super::task_files;
use super::wait_relay::publish_waits;
use crate::env::RateLimiter;
use crate::files::draft::Draft;
use crate::run::host::Host;
use crate::run::job::RunContext;
use crate::run::pool::Assignment;
use crate::run::preflight::{check_browser, check_servers};
use crate::run::session::Session;
use crate::run::wiring::Overrides;
use crate::run::workload::{Workload, select};
use crate::store::trace::RunWriter;
use crate::text::printable;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct WorkerSetup {
    pub order: Order,
    pub store: Store,
    session: Session,
    scratch: Draft,
    _wait_relay: AbortOnDropHandle<()>,
}

impl WorkerSetup {
    pub async fn new(store: Store, order_number: usize, host: &Host) -> Result<Self> {
        let mut order = Order::read(&store, order_number).await?;
        if let Some(other) = order.manifests.iter().find(|manifest| manifest.gilnun != VERSION) {
            bail!("this is gilnun {VERSION}, and the run is for {}; install the same on every machine", other.gilnun);
        }
        let scratch = Draft::folder_in(&std::env::temp_dir())?;
        let remedy = "an older gilnun submitted this run; end its workflow, and submit it again";
        let mut spec = order.spec.clone().context(remedy)?;
        spec.execution.out = Some(scratch.path().join("runs"));
        // The submitter has asked its user.
        spec.execution.resend_forms = true;
        spec.validate()?;
        require_no_key_in_files(&spec, &host.credentials)?;

        task_files::fetch(&mut order, &store, scratch.path()).await?;
        let jobs = (0..order.items.len()).map(|item| order.job(item)).collect::<Result<Vec<_>>>()?;
        let workload = Workload { suite: order.suite.clone(), jobs: jobs.iter().map(|(_, job)| job.clone()).collect() };
        let resumed = order.manifests.iter().map(|manifest| manifest.settings.clone()).collect();
        let session =
            Session::open_with(&spec, &workload, host, &Overrides { resumed, ..Overrides::default() }).await?;
        session.services.budget.carry_over(order.spent);
        let differences = order.differences(session.contexts.iter().map(|context| &context.run().manifest));
        ensure!(
            differences.is_empty(),
            "this worker's files or variables give other settings than the submitter's: {}",
            differences.join("; ")
        );

        let assign = |(run, job): (usize, _)| Assignment { context: session.contexts[run].clone(), job };
        let assignments: Vec<Assignment> = jobs.into_iter().map(assign).collect();
        let done_items = order.done_items(&store).await?;
        if done_items.is_empty() {
            check_servers(&assignments).await?;
        }
        learn_from_finished(&order, &store, &done_items, &assignments).await?;
        // An order may have only the sites that were down before, and those cannot show that the network works.
        if let Some(network) = session.contexts.first().and_then(|context| context.network()) {
            let tasks = select(&order.suite, &spec.shared.tasks)?;
            network.choose_task_sites(tasks.iter().flat_map(|task| &task.brief.start_url));
        }
        check_browser(&assignments).await?;
        host.say(format!("Joining a run of {}.", printable(&order.suite.source.name, 80)));
        let waits = session.services.retry_policy.outage.notices.listen();
        let wait_relay = tokio::spawn(publish_waits(store.clone(), order.wait_key(), waits));
        Ok(Self { order, store, session, scratch, _wait_relay: AbortOnDropHandle::new(wait_relay) })
    }

    /// The run's context for one episode. It writes to a new folder, and shares its rate limit with all workers.
    pub fn context_for_episode(&self, run: usize) -> Result<(TempDir, RunContext)> {
        let folder = TempDir::new_in(self.scratch.path())?;
        let wired = &self.session.contexts[run];
        let mut rate_limiter = RateLimiter::new(wired.rate_limiter.gap);
        rate_limiter.shared = Some(Arc::new(self.store.clone()));
        let context = RunContext {
            writer: RunWriter::open(folder.path(), wired.run().manifest.without_episodes(), false)?,
            driver: wired.driver.clone(),
            kind: wired.kind.clone(),
            pages: wired.pages.clone(),
            rate_limiter: Arc::new(rate_limiter),
            searcher: wired.searcher.clone(),
            judges: wired.judges.clone(),
            machine: wired.machine.clone(),
        };
        Ok((folder, context))
    }
}
