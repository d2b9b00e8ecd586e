//! Handles Ctrl-C and SIGTERM for the `gilnun` command. A program that calls the library handles its own signals.
//!
//! Work that can stop in an orderly way waits for an [`interruption`]. At any other time, a signal removes the drafts
//! and ends the process.

use std::io;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use tokio::sync::broadcast::Sender;

use crate::files::draft;

static LISTENERS: LazyLock<Sender<()>> = LazyLock::new(|| Sender::new(1));
static IS_WATCHING: AtomicBool = AtomicBool::new(false);
/// A signal has reached a listener, so the command is stopping by itself.
static IS_STOPPING: AtomicBool = AtomicBool::new(false);

/// Does a command's work, and handles the signals from now on.
pub fn handle_during<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    if !IS_WATCHING.swap(true, Ordering::SeqCst) {
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        std::thread::Builder::new().spawn(move || signals.forever().for_each(handle))?;
    }
    let result = work();
    // Tasks that were still running are not waited for, so they may not have dropped their drafts.
    if IS_STOPPING.swap(false, Ordering::SeqCst) {
        draft::remove_own(|| {});
    }
    Ok(result)
}

/// Returns a future that completes at the next signal. While it exists, a signal does not end the process.
pub fn interruption() -> impl Future<Output = ()> {
    let mut listener = LISTENERS.subscribe();
    async move { _ = listener.recv().await }
}

fn handle(signal: i32) {
    if LISTENERS.receiver_count() > 0 {
        IS_STOPPING.store(true, Ordering::SeqCst);
    }
    // Programs such as `timeout` send a signal twice, and the second must not cut an orderly stop short.
    if LISTENERS.send(()).is_err() && !IS_STOPPING.load(Ordering::SeqCst) {
        draft::remove_own(|| _ = emulate_default_handler(signal));
    }
}
