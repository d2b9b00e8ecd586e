//! Tries each thing that a run needs, and gives the remedy for any that fails.

mod vision;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use image::{Rgb, RgbImage};
use indicatif::HumanBytes;
use serde_json::json;

use crate::agent::{ModelAgent, dialect};
use crate::domain::chat::{ChatRequest, Message, MessagePart, Role};
use crate::domain::settings::{BrowserSettings, DialectName, Observe, SearchProvider, Settings};
use crate::env::browser::{Browser, BrowserSource, NetworkRules};
use crate::env::search::PLAIN_QUERY;
use crate::files::canvas::Canvas;
use crate::net::remote::{RemoteErrorKind, RetryLog, RetryPolicy};
use crate::run::error::bad_input;
use crate::run::host::Host;
use crate::run::preflight::NO_HANGUL;
use crate::run::spec::{AgentKind, AgentSpec, CostSpec, SearchSpec};
use crate::run::wiring::agents::{self, AgentInput};
use crate::run::wiring::{models, search};
use crate::text::printable;
use crate::text::reasoning::without_reasoning;

/// 312 episodes of 20 steps, with screenshots of 200 KB, take 1.2 GB.
const BYTES_FOR_A_SUITE: u64 = 2 << 30;
const RETRIES: usize = 2;

/// The set-up to try.
pub struct DoctorSpec {
    /// Its model's name is empty if no model is to be tried.
    pub agent: AgentSpec,
    pub search: SearchSpec,
    /// The folder that runs will go in.
    pub out: PathBuf,
}

pub enum Diagnosis {
    Ok(String),
    /// A run would work, but the model may do badly in it.
    Warning(String),
    Failed(anyhow::Error),
    /// It holds what the check would need.
    Skipped(&'static str),
}

impl From<Result<String>> for Diagnosis {
    fn from(found: Result<String>) -> Self {
        found.map_or_else(Self::Failed, Self::Ok)
    }
}

/// Is given each check's name and diagnosis as soon as it is known.
type Listener<'a> = dyn FnMut(&str, Diagnosis) -> Result<()> + 'a;

pub async fn check(spec: &DoctorSpec, host: &Host, report: &mut Listener<'_>) -> Result<()> {
    let (settings, agent) = wire_agent(&spec.agent, host).await.map_err(bad_input)?;
    let browser = check_browser(&settings.browser, host, report).await?;
    report("disk", check_disk(&spec.out).into())?;
    match agent {
        Some(agent) => check_model(agent, &settings, browser, report).await?,
        None => report("model", Diagnosis::Skipped("give --model PROVIDER/NAME"))?,
    }
    match spec.search.named_provider() {
        Some(provider) => report("search", check_search(provider, &spec.search, host).await.into()),
        None => report("search", Diagnosis::Skipped("give --search NAME")),
    }
}

/// Makes the agent as a run would, but with no list of controls, which would give the targets away.
async fn wire_agent(agent: &AgentSpec, host: &Host) -> Result<(Settings, Option<ModelAgent>)> {
    agent.validate()?;
    let mut settings =
        Settings { agent: agents::settings(agent, AgentInput::Browser, None, host)?, ..Settings::default() };
    settings.agent.observe = Observe::Screenshot;
    settings.browser.viewport = agent.viewport;
    settings.limits.max_steps = 10;
    let prompts = agents::prompts(agent, &settings.agent, host).await?;
    if agent.model.name.is_empty() || agent.model.kind() != AgentKind::Model {
        return Ok((settings, None));
    }
    let client = agents::client(&agent.model, &settings.agent, &models::cost_budget(&CostSpec::default())?, host)?;
    let dialect = dialect::from_settings(&settings, prompts.clone())?;
    agents::warn_of_unused_prompts(dialect.as_ref(), &settings.agent, &prompts);
    Ok((settings, Some(ModelAgent::new(client, dialect, RetryPolicy::new(RETRIES, 0)))))
}

/// Returns the browser if it started.
async fn check_browser(settings: &BrowserSettings, host: &Host, report: &mut Listener<'_>) -> Result<Option<Browser>> {
    let (mut browser, description) = match start_browser(settings, host).await {
        Ok(started) => started,
        Err(error) => {
            report("browser", Diagnosis::Failed(error))?;
            report("Hangul", Diagnosis::Skipped("it needs the browser"))?;
            return Ok(None);
        }
    };
    report("browser", Diagnosis::Ok(description))?;
    let hangul = match browser.draws_hangul().await {
        Ok(true) => Diagnosis::Ok("한글 is drawn with real glyphs".to_owned()),
        Ok(false) => Diagnosis::Failed(anyhow!(NO_HANGUL)),
        Err(error) => Diagnosis::Failed(error),
    };
    report("Hangul", hangul)?;
    Ok(Some(browser))
}

async fn start_browser(settings: &BrowserSettings, host: &Host) -> Result<(Browser, String)> {
    let source = host.browser_source()?;
    let browser =
        Browser::launch(&source, settings, NetworkRules::new(settings, None, []), host.browser_timeouts()?).await?;
    let description = match source {
        BrowserSource::Program(program) => format!("{} at {}", browser.version, program.display()),
        BrowserSource::Running(_) => format!("{}, running already", browser.version),
    };
    Ok((browser, description))
}

fn check_disk(out: &Path) -> Result<String> {
    let out = std::path::absolute(out)?;
    let folder = out.ancestors().find(|folder| folder.exists()).unwrap_or(&out);
    tempfile::tempfile_in(folder)
        .with_context(|| format!("cannot write in {}; choose another folder with --out", folder.display()))?;
    let space = rustix::fs::statvfs(folder)?;
    let free = space.f_bavail.saturating_mul(space.f_frsize);
    let found = format!("{} free for {}", HumanBytes(free), out.display());
    ensure!(
        free >= BYTES_FOR_A_SUITE,
        "{found}, and a full suite may need {}; make room, or choose another folder with --out",
        HumanBytes(BYTES_FOR_A_SUITE)
    );
    Ok(found)
}

async fn check_model(
    mut agent: ModelAgent,
    settings: &Settings,
    browser: Option<Browser>,
    report: &mut Listener<'_>,
) -> Result<()> {
    let name = &settings.agent.model;
    let answered = ask_about_picture(&agent, settings).await;
    let browser = browser.filter(|_| answered.is_ok());
    report("model", answered.map(|found| format!("{found} ({name})")).with_context(|| name.clone()).into())?;
    report("dialect", Diagnosis::Ok(agents::describe_dialect(&agent, settings).unwrap_or_default()))?;
    let Some(mut browser) = browser else {
        return report("clicks", Diagnosis::Skipped("it needs the browser and the model"));
    };
    let screen = vision::show_test_page(&mut browser).await?;
    let clicks = vision::check_clicks(&mut agent, &screen, settings.browser.viewport).await;
    report("clicks", clicks.unwrap_or_else(Diagnosis::Failed))?;
    report("reading", vision::check_reading(&mut agent, &screen).await.unwrap_or_else(Diagnosis::Failed))
}

/// Sends one small request with text and a picture, and with a schema if the dialect sends one.
async fn ask_about_picture(agent: &ModelAgent, settings: &Settings) -> Result<String> {
    agent.model.check_reachable().await.map_err(|error| anyhow!("{error}. Start the server, or correct --base-url"))?;
    let picture = Canvas(RgbImage::from_pixel(224, 224, Rgb([220, 20, 20]))).into_jpeg(String::new())?;
    let question = "What colour is this picture? Reply with a JSON object that has the one key \"colour\".";
    let schema = json!({
        "type": "object",
        "properties": {"colour": {"type": "string", "enum": ["black", "blue", "green", "red", "white"]}},
        "required": ["colour"],
        "additionalProperties": false,
    });
    let request = ChatRequest {
        messages: vec![Message::new(
            Role::User,
            vec![MessagePart::Text(question.to_owned()), MessagePart::Image(picture)],
        )],
        schema: (settings.agent.dialect == DialectName::default()).then(|| Arc::new(schema)),
        ..ChatRequest::default()
    };

    let began = Instant::now();
    let reply = agent.model.ask(&request, &RetryPolicy::new(0, 0), &agent.ledger, &mut RetryLog::default()).await;
    let reply = reply.map_err(|error| match error.kind {
        RemoteErrorKind::Fatal => anyhow!(error),
        _ => anyhow!("{error}. A run needs a model that takes images"),
    })?;
    if let Some(stop) = &reply.stop {
        bail!("{stop}");
    }
    let schema_support = match (request.schema, reply.structured) {
        (None, _) => "",
        (Some(_), true) => "takes a schema; ",
        (Some(_), false) => "does not take a schema; ",
    };
    let said = printable(without_reasoning(&reply.text), 60);
    Ok(format!("{schema_support}shown a red picture, it said {said} in {:.1} s", began.elapsed().as_secs_f64()))
}

/// Sends one query, which a hosted provider charges for.
async fn check_search(provider: SearchProvider, wanted: &SearchSpec, host: &Host) -> Result<String> {
    let backend = search::open_provider(provider, wanted, &host.credentials)?.backend;
    let results = backend.results(&backend.ask(PLAIN_QUERY).await?).unwrap_or_default();
    Ok(format!("{} results for {PLAIN_QUERY}", results.len()))
}
