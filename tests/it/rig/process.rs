//! Starts, finds and ends the processes of one test. It never touches another test's.

use std::io::{BufRead, BufReader, Lines};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::mpsc;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{CommandOutput, Rig};

/// A process that a test started. Dropping the guard kills the process and all its helpers.
pub struct ChildGuard(pub Child);

impl ChildGuard {
    /// The process's stderr becomes the test's own output, which is shown only if the test fails.
    pub fn new(command: &mut Command) -> Self {
        let mut child = command.process_group(0).stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        std::thread::spawn(move || {
            for line in stderr.split(b'\n').map_while(Result::ok) {
                eprintln!("{}", String::from_utf8_lossy(&line));
            }
        });
        Self(child)
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        _ = self.0.wait();
    }
}

/// What a running command writes to its stderr, which must be piped.
pub struct StderrLines(Lines<BufReader<ChildStderr>>);

impl StderrLines {
    pub fn of(child: &mut Child) -> Self {
        Self(BufReader::new(child.stderr.take().unwrap()).lines())
    }

    /// Returns the next line that has this text.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        let mut lines = self.0.by_ref().map(Result::unwrap).inspect(|line| eprintln!("{line}"));
        lines.find(|line| line.contains(text)).unwrap_or_else(|| panic!("the command ended without saying {text:?}"))
    }
}

/// Sends a signal. It is no error if the process has ended already.
pub fn signal(process: i32, signal: Signal) {
    _ = kill_process(Pid::from_raw(process).unwrap(), signal);
}

/// One line of the output of `ps`.
pub struct Process {
    pub id: i32,
    pub command_line: String,
    group: i32,
    is_zombie: bool,
}

impl Process {
    fn parse(line: &str) -> Self {
        let words: Vec<_> = line.split_whitespace().collect();
        Self {
            id: words[0].parse().unwrap(),
            group: words[1].parse().unwrap(),
            is_zombie: words[2].starts_with('Z'),
            command_line: words[3..].join(" "),
        }
    }
}

impl Rig {
    /// Returns the live processes of this test's browsers. They name the scratch folder, or share a process group with
    /// one that does.
    pub fn processes(&self) -> Vec<Process> {
        let listing = Command::new("ps").args(["-A", "-ww", "-o", "pid=,pgid=,stat=,args="]).output().unwrap().stdout;
        let all: Vec<_> = String::from_utf8_lossy(&listing).lines().map(Process::parse).collect();
        let folder = self.folder.path().to_str().unwrap();
        let naming_folder = all.iter().filter(|process| process.command_line.contains(folder));
        let groups: Vec<_> = naming_folder.map(|process| process.group).collect();
        all.into_iter().filter(|process| groups.contains(&process.group) && !process.is_zombie).collect()
    }

    /// Kills those of this test's browser processes whose command line matches, and returns how many there were.
    pub fn kill_processes(&self, matches: impl Fn(&str) -> bool) -> usize {
        let victims: Vec<_> = self.processes().into_iter().filter(|process| matches(&process.command_line)).collect();
        for victim in &victims {
            signal(victim.id, Signal::KILL);
        }
        victims.len()
    }

    /// Runs the rig's tasks, and holds the model's first reply for this step until `strike` has returned. That function
    /// gets the id of gilnun's process.
    pub fn run_striking_at(&self, step: usize, flags: &str, strike: impl FnOnce(i32)) -> CommandOutput {
        let (arrive, arrival) = mpsc::channel();
        let (go_on, permission) = mpsc::channel();
        let mut is_first = true;
        self.model.intercept(move |call| {
            if call.step == step && std::mem::take(&mut is_first) {
                arrive.send(()).unwrap();
                permission.recv().unwrap()
            }
            None
        });
        let child = self.spawn(flags);
        arrival.recv().unwrap();
        strike(child.id() as i32);
        go_on.send(()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    /// Returns the browser profiles that gilnun has made and not yet removed.
    pub fn profiles(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().path());
        entries.filter(|path| path.to_string_lossy().contains("gilnun-profile-")).collect()
    }
}
