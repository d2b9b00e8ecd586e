//! `gilnun doctor`: tries each thing that a run needs, and gives the remedy for any that fails.

mod sight;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use image::{Rgb, RgbImage};
use indicatif::HumanBytes;
use serde_json::json;

use super::browser::BrowserArgs;
use super::dialect::{self, DialectArgs};
use super::model::{CostArgs, ModelArgs};
use super::search::{ProviderArgs, Search};
use super::{Done, Failure, print};
use crate::agent::ModelAgent;
use crate::domain::chat::{ChatRequest, Message, Part, Role};
use crate::domain::settings::{BrowserSettings, DialectName, Observe, Provider, Settings, Viewport};
use crate::env::browser::{Browser, BrowserSource, Network, Timeouts};
use crate::env::search::PLAIN_QUERY;
use crate::files::canvas::Canvas;
use crate::net::remote::{ErrorKind, RetryLog};
use crate::text::printable;
use crate::text::reasoning::without_reasoning;

pub const NO_HANGUL: &str = "the browser has no Korean font, so the model would see boxes for Hangul. \
    Install one (Debian and Ubuntu: apt install fonts-noto-cjk; Fedora: dnf install google-noto-sans-cjk-fonts)";

/// 312 episodes of 20 steps, with screenshots of 200 KB, take 1.2 GB.
const ROOM_FOR_A_SUITE: u64 = 2 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that runs will go in
    #[arg(long, default_value = "traces", value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    browser: BrowserArgs,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    dialect: DialectArgs,
    /// The size of pages and screenshots
    #[arg(long, default_value_t, value_name = "WxH", help_heading = "The browser")]
    viewport: Viewport,
    #[command(flatten)]
    search: ProviderArgs,
}

enum Finding {
    Sound(String),
    /// A run would work, but the model may do badly in it.
    Doubtful(String),
    Failed(anyhow::Error),
    /// With what it needs.
    Untried(&'static str),
}

impl From<Result<String>> for Finding {
    fn from(found: Result<String>) -> Self {
        found.map_or_else(Self::Failed, Self::Sound)
    }
}

/// Prints findings as they come, and counts the failures.
#[derive(Default)]
struct Chart(usize);

impl Chart {
    fn add(&mut self, name: &str, finding: impl Into<Finding>) -> Done {
        print(match finding.into() {
            Finding::Sound(found) => format!("ok    {name:8} {found}"),
            Finding::Doubtful(found) => format!("warn  {name:8} {found}"),
            Finding::Untried(need) => format!("-     {name:8} not tried: {need}"),
            Finding::Failed(error) => {
                self.0 += 1;
                format!("FAIL  {name:8} {error:#}")
            }
        })
    }
}

pub async fn run(args: Args) -> Done {
    let ((settings, agent), mut chart) = (args.agent().await.map_err(Failure::Input)?, Chart::default());
    let (mut browser, started) = match start_browser(&args.browser, &settings.browser).await {
        Ok((browser, found)) => (Some(browser), Ok(found)),
        Err(error) => (None, Err(error)),
    };
    chart.add("browser", started)?;
    match &mut browser {
        Some(browser) => chart.add("Hangul", draw_hangul(browser).await)?,
        None => chart.add("Hangul", Finding::Untried("it needs the browser"))?,
    }
    chart.add("disk", disk(&args.out))?;
    match agent {
        Some(agent) => examine(agent, &settings, browser, &mut chart).await?,
        None => chart.add("model", Finding::Untried("give --model PROVIDER/NAME"))?,
    }
    match args.search.named() {
        Some(provider) => chart.add("search", search(&args.search, provider).await)?,
        None => chart.add("search", Finding::Untried("give --search NAME"))?,
    }
    if chart.0 > 0 { Err(anyhow!("{} of the checks failed", chart.0).into()) } else { Ok(()) }
}

impl Args {
    /// As a run would have it, but with no list of controls, which would give the targets away.
    async fn agent(&self) -> Result<(Settings, Option<ModelAgent>)> {
        let mut settings =
            Settings { agent: self.dialect.settings(&self.model, true, None, None)?, ..Settings::default() };
        (settings.agent.observe, settings.browser.viewport, settings.limits.max_steps) =
            (Observe::Screenshot, self.viewport, 10);
        let (prompts, budget) = (self.dialect.prompts(&settings.agent).await?, CostArgs::default().budget()?);
        let agent = dialect::agent(&self.model, &settings, prompts, &budget, 2)?;
        Ok((settings, agent))
    }
}

async fn examine(mut agent: ModelAgent, settings: &Settings, browser: Option<Browser>, chart: &mut Chart) -> Done {
    let asked = ask(&agent, settings).await;
    let browser = browser.filter(|_| asked.is_ok());
    let name = &settings.agent.model;
    chart.add("model", asked.map(|found| format!("{found} ({name})")).with_context(|| name.clone()))?;
    chart.add("dialect", Ok(dialect::described(&agent, settings).unwrap_or_default().replacen("dialect ", "", 1)))?;
    let Some(mut browser) = browser else {
        return chart.add("clicks", Finding::Untried("it needs the browser and the model"));
    };
    let seen = sight::test_page(&mut browser).await?;
    chart.add(
        "clicks",
        sight::clicks(&mut agent, &seen, settings.browser.viewport).await.unwrap_or_else(Finding::Failed),
    )?;
    chart.add("reading", sight::reading(&mut agent, &seen).await.unwrap_or_else(Finding::Failed))
}

async fn start_browser(args: &BrowserArgs, settings: &BrowserSettings) -> Result<(Browser, String)> {
    let source = args.source()?;
    let browser = Browser::launch(&source, settings, Network::new(settings, None, []), Timeouts::default()).await?;
    let found = match source {
        BrowserSource::Program(program) => format!("{} at {}", browser.version, program.display()),
        BrowserSource::Running(_) => format!("{}, running already", browser.version),
    };
    Ok((browser, found))
}

async fn draw_hangul(browser: &mut Browser) -> Result<String> {
    ensure!(browser.draws_hangul().await?, NO_HANGUL);
    Ok("한글 is drawn with real glyphs".to_owned())
}

fn disk(out: &Path) -> Result<String> {
    let out = std::path::absolute(out)?;
    let folder = out.ancestors().find(|folder| folder.exists()).unwrap_or(&out);
    tempfile::tempfile_in(folder)
        .with_context(|| format!("cannot write in {}; choose another folder with --out", folder.display()))?;
    let space = rustix::fs::statvfs(folder)?;
    let free = space.f_bavail.saturating_mul(space.f_frsize);
    let found = format!("{} free for {}", HumanBytes(free), out.display());
    ensure!(
        free >= ROOM_FOR_A_SUITE,
        "{found}, and a full suite may need {}; make room, or choose another folder with --out",
        HumanBytes(ROOM_FOR_A_SUITE)
    );
    Ok(found)
}

/// One small request: text, a picture, and a schema if the dialect sends one.
async fn ask(ModelAgent { model, ledger, .. }: &ModelAgent, settings: &Settings) -> Result<String> {
    model.reach().await.map_err(|error| anyhow!("{error}. Start the server, or correct --base-url"))?;
    let picture = Canvas(RgbImage::from_pixel(224, 224, Rgb([220, 20, 20]))).into_jpeg(String::new())?;
    let question = "What colour is this picture? Reply with a JSON object that has the one key \"colour\".";
    let messages = vec![Message::new(Role::User, vec![Part::Text(question.to_owned()), Part::Image(picture)])];
    let colours = json!({"type": "string", "enum": ["black", "blue", "green", "red", "white"]});
    let schema = json!({"type": "object", "properties": {"colour": colours}, "required": ["colour"], "additionalProperties": false});
    let schema = (settings.agent.dialect == DialectName::default()).then(|| Arc::new(schema));
    let (request, began) = (ChatRequest { messages, schema, ..ChatRequest::default() }, Instant::now());

    let reply = model.ask(&request, 0, ledger, &mut RetryLog::default()).await;
    let reply = reply.map_err(|error| match error.kind {
        ErrorKind::Fatal => anyhow!(error),
        _ => anyhow!("{error}. A run needs a model that takes images"),
    })?;
    if let Some(stop) = &reply.stop {
        anyhow::bail!("{stop}");
    }
    let manner =
        request.schema.map_or("", |_| if reply.structured { "takes a schema; " } else { "does not take a schema; " });
    let (seconds, said) = (began.elapsed().as_secs_f64(), printable(without_reasoning(&reply.text), 60));
    Ok(format!("{manner}shown a red picture, it said {said} in {seconds:.1} s"))
}

/// One query, which a hosted provider charges for.
async fn search(args: &ProviderArgs, provider: Provider) -> Result<String> {
    let backend = args.open(provider, &mut Search::default(), Some(&super::keys::KeyPolicy::Anywhere))?;
    let results = backend.results(&backend.ask(PLAIN_QUERY).await?).unwrap_or_default();
    Ok(format!("{} results for {PLAIN_QUERY}", results.len()))
}
