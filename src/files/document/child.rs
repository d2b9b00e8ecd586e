//! Runs one job in a child process, under limits of time and memory. It does not know what the job does.
//!
//! The child is this same executable, started with [`JOB_VARIABLE`] set. `cli/file_reader.rs` finds the variable before
//! `main` begins, so this also works in a user's own program.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fs, process, thread};

use rustix::process::{Resource, Rlimit, Signal, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::content::{Content, ParseError, Unreadable};
use super::parse::Job;
use crate::files::limit::MAX_READER_MEMORY_BYTES;
use crate::text::printable;

pub const JOB_VARIABLE: &str = "GILNUN_INTERNAL_READ_JOB";
const REPLY_FILE: &str = "reply.json";
/// The limit is on processor time, so that a busy machine reads the same files as an idle one. A child that gets no
/// processor is ended after this many times as long.
const CLOCK_TIME_FACTOR: u32 = 4;
const PARSER_STACK_BYTES: usize = 32 << 20;

#[derive(Serialize, Deserialize)]
struct ChildOrder {
    job: Job,
    /// An empty folder for the reply, and for the files that the job makes.
    folder: PathBuf,
    cpu_seconds: u64,
}

/// Runs the job in a child process. Dropping the future kills that process.
pub async fn run(job: Job, folder: &Path, cpu_time: Duration) -> Result<Content, ParseError> {
    let order = ChildOrder { job, folder: folder.to_owned(), cpu_seconds: cpu_time.as_secs().max(1) };
    let mut child = Command::new(own_executable()?)
        .arg0("gilnun-read-file")
        .env(JOB_VARIABLE, serde_json::to_string(&order).map_err(io::Error::from)?)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        // In a group of its own, the child does not get the user's Ctrl-C.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()?;
    // The child ends when this pipe closes, even if this process is killed.
    let _pipe_to_child = child.stdin.take();
    let ending = tokio::time::timeout(cpu_time * CLOCK_TIME_FACTOR, child.wait_with_output());
    let output = ending.await.or(Err(Unreadable::OutOfTime))??;
    match output.status.signal().and_then(Signal::from_named_raw) {
        Some(Signal::XCPU) => Err(Unreadable::OutOfTime.into()),
        // Rust aborts when it can get no more memory or stack.
        Some(Signal::ABORT | Signal::SEGV | Signal::BUS) => Err(Unreadable::OutOfMemory.into()),
        _ if output.status.success() => {
            let reply = tokio::fs::read(folder.join(REPLY_FILE)).await?;
            Ok(serde_json::from_slice::<Result<_, Unreadable>>(&reply).map_err(io::Error::from)??)
        }
        _ => {
            let said = printable(&String::from_utf8_lossy(&output.stderr), 300);
            Err(io::Error::other(format!("the reader ended with {}. {said}", output.status)).into())
        }
    }
}

/// On Linux, this path still works after an upgrade has replaced the executable.
fn own_executable() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// Is the whole life of the child process. `order` is the value of [`JOB_VARIABLE`].
pub fn serve(order: &str) -> ! {
    if let Err(error) = carry_out(order) {
        eprintln!("{error}");
        process::exit(1);
    }
    process::exit(0)
}

fn carry_out(order: &str) -> io::Result<()> {
    let ChildOrder { job, folder, cpu_seconds } = serde_json::from_str(order)?;
    limit(Resource::Core, 0);
    limit(Resource::Cpu, cpu_seconds);
    limit(Resource::Data, MAX_READER_MEMORY_BYTES);
    thread::Builder::new().spawn(exit_with_parent)?;

    let reply_path = folder.join(REPLY_FILE);
    let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn(move || job.run(&folder))?;
    let reply = match parser.join() {
        Ok(Ok(content)) => Ok(content),
        Ok(Err(ParseError::File(reason))) => Err(reason),
        Ok(Err(ParseError::Machine(error))) => return Err(error),
        Err(_panic) => Err(Unreadable::Damaged),
    };
    fs::write(reply_path, serde_json::to_vec(&reply)?)
}

/// This fails only if the limit is lower already, or if the system has no such limit.
fn limit(resource: Resource, amount: u64) {
    _ = setrlimit(resource, Rlimit { current: Some(amount), maximum: Some(amount + 1) });
}

fn exit_with_parent() {
    _ = io::copy(&mut io::stdin(), &mut io::sink());
    process::exit(1);
}
