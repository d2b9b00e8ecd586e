//! Plays the practice episodes whose true verdicts are known. Judges are audited on them, and annotators train on them.

use std::path::Path;

use anyhow::Result;

use crate::datasets::flaws::FLAWED_SUITES;
use crate::domain::settings::REFERENCE;
use crate::eval::report::audit;
use crate::run::host::Host;
use crate::run::library::run;
use crate::run::spec::RunSpec;
use crate::store::trace::Run;

pub const DEFAULT_FOLDER: &str = "traces/audit";

/// Plays the episodes that `out` does not have yet, and returns one run for each suite.
pub async fn play_known_episodes(out: &Path, host: &Host) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for suite in FLAWED_SUITES {
        let folder = out.join(suite);
        let mut spec = RunSpec::new(suite, REFERENCE);
        spec.execution.out = Some(std::path::absolute(&folder)?);
        spec.execution.jobs = Some(2);
        spec.execution.retry = true;
        run(&spec, host).await?;
        let played = Run::open(&folder)?;
        audit::store_true_results(&played)?;
        runs.push(played);
    }
    Ok(runs)
}
