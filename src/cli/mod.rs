//! The command line: one file a subcommand. It is the only code that prints or reads the environment.

mod audit;
mod browser;
mod config;
mod dialect;
mod doctor;
mod export;
mod import;
mod judge;
mod keys;
mod model;
mod practice;
mod progress;
mod replay;
mod report;
mod review;
mod run;
mod search;
mod suite;
mod synth;
mod tasks;
mod values;
mod worker;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use rustix::process::{Resource, Rlimit};
use tokio::signal::unix::{SignalKind, signal};
use url::Url;

use crate::agent::{self, AgentFactory, OwnAgent};
use config::{Config, ConfigArgs};
use model::ModelArgs;
use progress::LogFormat;

/// Evaluates web agents on the live Korean web, and records every step.
#[derive(Parser)]
#[command(version, after_help = "To prove a set-up with no model:  gilnun run practice --model reference")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    _config: ConfigArgs,
    /// The form of what goes to stderr
    #[arg(
        long,
        global = true,
        default_value = "text",
        env = "GILNUN_LOG_FORMAT",
        value_name = "FORMAT",
        display_order = 902
    )]
    log_format: LogFormat,
}

#[derive(Subcommand)]
enum Command {
    /// Have a model do tasks or answer questions. The same command again resumes
    Run(Box<run::Args>),
    /// Have a model rule on a run's episodes, and label its failures. The same command again resumes
    Judge(judge::Args),
    /// Find out how often a model judges wrongly, on practice episodes whose truth is known
    Audit(audit::Args),
    /// Repeat a run's actions on its recorded pages, with no model and no network, and compare each step
    Replay(replay::Args),
    /// Serve a web app in which people look at episodes and label them
    Review(review::Args),
    /// Set out the figures of runs, and compare them
    Report(report::Args),
    /// Write a run as a leaderboard submission, Harbor trajectories, animations, a bundle to share, or its labels
    Export(export::Args),
    /// Make a run of another agent's Online-Mind2Web submission, or runs of its human labels; or add labels to a run
    Import(import::Args),
    /// List the named suites, or the tasks of one suite or file
    Tasks(tasks::Args),
    /// Have a model write new hard questions, and keep those that other models fail. The same command again resumes
    Synth(Box<synth::Args>),
    /// Play the episodes of runs that were submitted with --temporal
    Worker(worker::Args),
    /// Check the browser, Korean fonts, disk and a search provider, and whether a model can click and read Hangul
    Doctor(doctor::Args),
    /// Serve the practice sites, to look at them yourself
    Practice(practice::Args),
    /// Print a shell's completions, for its own folder of them
    Completions { shell: clap_complete::Shell },
}

impl Command {
    fn model(&mut self) -> Option<&mut ModelArgs> {
        match self {
            Self::Run(args) => Some(&mut args.model),
            Self::Judge(judge::Args { bench, .. }) | Self::Audit(audit::Args { bench, .. }) => Some(&mut bench.model),
            Self::Doctor(args) => Some(&mut args.model),
            Self::Synth(args) => Some(&mut args.model),
            _ => None,
        }
    }
}

/// Why a command did not do its work.
enum Failure {
    /// The flags were wrong, or asked for help.
    Usage(clap::Error),
    /// Bad input: exit 2.
    Input(anyhow::Error),
    /// Anything else: exit 1.
    Work(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Work(error.into())
    }
}

impl Failure {
    fn into_cause(self) -> anyhow::Error {
        match self {
            Self::Usage(error) => error.into(),
            Self::Input(error) | Self::Work(error) => error,
        }
    }
}

type Done<T = ()> = Result<T, Failure>;

/// Runs the `gilnun` command with this process's arguments.
pub fn main() -> ExitCode {
    start(std::env::args_os().collect(), None)
}

/// Runs the `gilnun` command, in which `--model own/NAME` is an agent of your own.
///
/// `arguments` begin with the program's name, and `new` makes an agent for each episode. This starts a runtime, so
/// call it from outside any.
pub fn run_with<A: OwnAgent>(
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
    new: impl Fn() -> A + Send + Sync + 'static,
) -> ExitCode {
    start(arguments.into_iter().map(Into::into).collect(), Some(agent::factory(new)))
}

fn start(words: Vec<OsString>, own: Option<AgentFactory>) -> ExitCode {
    let typed = Cli::command().ignore_errors(true).try_get_matches_from(&words).ok();
    progress::start_logging(typed.and_then(|flags| flags.get_one("log_format").copied()).unwrap_or(LogFormat::Text));
    raise_open_file_limit();
    let done = Config::load(words).map_err(Failure::Input).and_then(|config| {
        config.path.iter().for_each(|path| progress::say(format!("Using the settings in {}.", path.display())));
        execute(config.commands().map_err(Failure::Usage)?, &config, own)
    });
    let (code, error) = match done {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Usage(error)) => {
            _ = error.print();
            return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
        }
        Err(Failure::Work(error)) => (1, error),
        Err(Failure::Input(error)) => (2, error),
    };
    progress::fail(&error);
    ExitCode::from(code)
}

/// There is one command for each model. Those of `run` go together, and any others in turn.
fn execute(commands: Vec<Command>, config: &Config, own: Option<AgentFactory>) -> Done {
    let runtime = tokio::runtime::Runtime::new()?;
    let done = runtime.block_on(async {
        let (mut runs, mut examined) = (Vec::new(), Ok(()));
        for command in commands {
            match command {
                Command::Run(args) => runs.push(*args),
                Command::Judge(args) => judge::run(args).await?,
                Command::Audit(args) => audit::run(args).await?,
                Command::Export(args) => export::run(args).await?,
                Command::Import(args) => import::run(args).await?,
                Command::Replay(args) => replay::run(args).await?,
                Command::Review(args) => review::run(args).await?,
                Command::Report(args) => report::run(args)?,
                Command::Synth(args) => synth::run(*args, config).await?,
                Command::Tasks(args) => tasks::run(args).await?,
                Command::Worker(args) => worker::run(args, own.clone()).await?,
                Command::Doctor(args) => examined = examined.and(doctor::run(args).await),
                Command::Practice(args) => practice::run(args).await?,
                Command::Completions { shell } => print(completions(shell))?,
            }
        }
        if runs.is_empty() { examined } else { run::run(&runs, config, own).await }
    });
    // A DNS lookup cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_background();
    done
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "gilnun", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// Each of a page's connections takes two descriptors here, and some systems start a process with 256.
fn raise_open_file_limit() {
    let Rlimit { current, maximum } = rustix::process::getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(10_240);
    if current.is_some_and(|current| current < wanted) {
        _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

/// Writes data to stdout. A reader that has stopped reading, as `head` does, is no error.
fn print(text: impl std::fmt::Display) -> Done {
    let text = text.to_string();
    match write!(std::io::stdout(), "{text}{}", if text.ends_with('\n') { "" } else { "\n" }) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn non_negative(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..=3600.0).contains(number)).ok_or("give a number from 0 to 3600")
}

/// Read here rather than by clap, whose errors would quote a password.
fn web_address(flag: &str, typed: &str) -> anyhow::Result<Url> {
    let url = crate::text::parse_address(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| anyhow::anyhow!("{flag} is not an http or https address; write it like http://127.0.0.1:8000/v1"))
}

/// A variable of the environment. An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Takes over Ctrl-C and SIGTERM from now on, and comes when either does.
fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
