//! Makes this process a file reader, if gilnun started it as one. It runs before `main` in every program that links
//! gilnun, so a library user's program needs no code for it.

use crate::files::document::{JOB_VARIABLE, serve};

#[ctor::ctor(unsafe)]
fn serve_if_asked() {
    if let Ok(order) = std::env::var(JOB_VARIABLE) {
        serve(&order);
    }
}
