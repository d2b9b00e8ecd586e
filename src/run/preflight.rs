//! Finds problems that would spoil every episode, before any is played.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, ensure};
use futures::TryFutureExt;

use super::job::{Driver, EpisodeKind};
use super::judging;
use super::pool::Assignment;
use crate::domain::settings::{SearchProvider, Settings};
use crate::env::browser::Browser;
use crate::env::practice;

pub const NO_HANGUL: &str = "the browser has no Korean font, so the model would see boxes for Hangul. \
    Install one (Debian and Ubuntu: apt install fonts-noto-cjk; Fedora: dnf install google-noto-sans-cjk-fonts)";

/// Tries the models, the judges, the proxy and the browser. Returns that browser, for the first worker to use.
pub async fn preflight(assignments: &[Assignment]) -> Result<Option<Browser>> {
    check_servers(assignments).await?;
    check_browser(assignments).await
}

pub async fn check_servers(assignments: &[Assignment]) -> Result<()> {
    let Some(Assignment { context: first, .. }) = assignments.first() else { return Ok(()) };
    let mut checked_runs = HashSet::new();
    for Assignment { context, .. } in assignments {
        if checked_runs.insert(&context.run().folder)
            && let Driver::Model(agent) = &context.driver
        {
            agent
                .model
                .check_reachable()
                .await
                .map_err(|error| anyhow!("{error}. Start the server, or correct --base-url"))?;
        }
    }
    judging::require_reachable(&first.judges).await?;
    if let EpisodeKind::Browser(setup) = &first.kind
        && let Some(proxy) = setup.network.proxy.as_ref().filter(|_| !first.settings().archive.is_offline())
    {
        proxy.connect().await?;
    }
    Ok(())
}

/// Returns a browser that works, or `None` if the run needs none.
pub async fn check_browser(assignments: &[Assignment]) -> Result<Option<Browser>> {
    let Some(Assignment { context, .. }) = assignments.first() else { return Ok(None) };
    let try_browser = || async {
        let Some(mut browser) = context.launch_browser().await? else { return anyhow::Ok(None) };
        let draws_hangul = browser.draws_hangul().await.context("the browser cannot show a page")?;
        Ok(Some((browser, draws_hangul)))
    };
    // One failure may be bad luck, such as a kill for lack of memory.
    let Some((browser, draws_hangul)) = try_browser().or_else(|_| try_browser()).await? else { return Ok(None) };
    if !browser.uses_socks_proxy {
        check_remote_browser(context.settings(), assignments)?;
    }
    ensure!(draws_hangul, NO_HANGUL);
    Ok(Some(browser))
}

/// A browser on another machine cannot use this machine's SOCKS proxy, on which some features depend.
fn check_remote_browser(settings: &Settings, assignments: &[Assignment]) -> Result<()> {
    ensure!(
        !settings.archive.is_offline(),
        "the browser at --cdp-url is on another machine, where it cannot be kept off the network; use one here"
    );
    let practice_hosts = practice::hosts();
    let mut sites = assignments.iter().filter_map(|assignment| assignment.job.task.brief.site());
    let needs_this_machine = settings.browser.proxy.is_some()
        || !settings.browser.resolve.is_empty()
        || settings.search.search == Some(SearchProvider::Index)
        || sites.any(|site| practice_hosts.contains(&site.name));
    ensure!(
        !needs_this_machine,
        "the browser at --cdp-url is on another machine, so the practice sites, the index's pages, --proxy and \
        --resolve are out of its reach"
    );
    tracing::warn!("the browser is on another machine, so the rules on addresses do not hold for its WebSockets");
    Ok(())
}
