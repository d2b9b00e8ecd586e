//! What all the runs of one command share: the cost budget, the search, the practice server and the rate limiter.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::search::Search;
use super::{agents, models};
use crate::datasets::Suite;
use crate::domain::settings::{AgentSettings, DialectName};
use crate::env::search::PageFolder;
use crate::env::{RateLimiter, practice};
use crate::model::{CostBudget, Model};
use crate::net::remote::RetryPolicy;
use crate::run::host::Host;
use crate::run::job::Machine;
use crate::run::spec::{ModelSpec, PageSource, RunSpec};

pub struct Services {
    pub budget: Arc<CostBudget>,
    pub search: Search,
    pub rate_limiter: Arc<RateLimiter>,
    pub machine: Arc<Machine>,
    /// Every call of the runs uses this, so its notices tell of all their waits.
    pub retry_policy: RetryPolicy,
    /// An offline replay has none.
    practice: Option<practice::PracticeServer>,
    clients: Mutex<Vec<CachedClient>>,
}

struct CachedClient {
    /// It has the sampling that is really used, and no alias.
    model: ModelSpec,
    /// A dialect may add fields to each request.
    dialect: DialectName,
    client: Arc<dyn Model>,
}

impl Services {
    pub async fn start(spec: &RunSpec, suite: &Suite, host: &Host) -> Result<Arc<Self>> {
        let retry_policy = spec.execution.retry_policy();
        let (search, practice) = match &spec.shared.pages {
            PageSource::Live | PageSource::Archive { .. } => {
                let (search, own_pages) = Search::open(spec, suite, host, &retry_policy)?;
                (search, Some(practice::PracticeServer::start(0, own_pages).await?))
            }
            // A replay takes its search results from the trace.
            PageSource::Replay { live: true, .. } => {
                let own_pages = spec.shared.search.pages.as_deref().map(PageFolder::open).transpose()?;
                (Search::default(), Some(practice::PracticeServer::start(0, own_pages).await?))
            }
            PageSource::Replay { live: false, .. } => (Search::default(), None),
        };
        // Recorded pages need no rate limit.
        let pace = if spec.shared.pages.recorded_run().is_some() { 0.0 } else { spec.execution.pace };
        Ok(Arc::new(Self {
            budget: models::cost_budget(&spec.execution.cost)?,
            search,
            rate_limiter: Arc::new(RateLimiter::new(Duration::from_secs_f64(pace))),
            machine: Arc::new(Machine::new(retry_policy.clone())),
            retry_policy,
            practice,
            clients: Mutex::default(),
        }))
    }

    /// The practice sites' names, each with its server. Without a server the names are still known.
    pub fn practice_routes(&self) -> impl Iterator<Item = (String, SocketAddr)> {
        practice::routes(self.practice.as_ref().map_or((Ipv4Addr::LOCALHOST, 0).into(), |server| server.address))
    }

    /// An agent's client is made once, since it learns which parameters its server refuses.
    pub fn client(&self, model: &ModelSpec, settings: &AgentSettings, host: &Host) -> Result<Arc<dyn Model>> {
        let sampled = ModelSpec {
            alias: None,
            max_tokens: settings.max_tokens,
            temperature: settings.temperature,
            effort: settings.effort.clone(),
            ..model.clone()
        };
        let mut clients = self.clients.lock();
        if let Some(cached) =
            clients.iter().find(|cached| cached.model == sampled && cached.dialect == settings.dialect)
        {
            return Ok(cached.client.clone());
        }
        let client = agents::client(model, settings, &self.budget, host)?;
        clients.push(CachedClient { model: sampled, dialect: settings.dialect.clone(), client: client.clone() });
        Ok(client)
    }
}
