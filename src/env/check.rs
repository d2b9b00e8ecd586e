//! Applies a site task's own check, while the episode's browser is still open.

use anyhow::{Context, Result, bail};

use super::RateLimiter;
use super::browser::{BrowserContext, BrowserError};
use crate::domain::task::check::{CheckResults, CheckSubject, Condition};
use crate::domain::verdict::Verdict;
use crate::store::trace::{Episode, Outcome};
use crate::text::without_login;

/// Returns `None` if the task has no check, or if the episode was lost. It fails if the pages that it tests are no
/// longer as the agent left them, because the browser or this machine has had trouble.
pub async fn apply(
    episode: &Episode,
    browser: &mut BrowserContext,
    rate_limiter: &RateLimiter,
) -> Result<Option<Verdict>, BrowserError> {
    let conditions = &episode.task.rubric.check;
    if conditions.is_empty() || episode.outcome.is_lost() {
        return Ok(None);
    }
    let mut findings = CheckResults::default();
    let mut has_failed_whatever_the_pages = matches!(episode.outcome, Outcome::GaveUp { .. });
    if has_failed_whatever_the_pages {
        findings.failures.push("the agent gave up".to_owned());
    }
    // Opening another page replaces the final one, so the conditions that do so go last.
    let (here, elsewhere): (Vec<_>, Vec<_>) = conditions.iter().partition(|condition| condition.open.is_none());
    for condition in here.into_iter().chain(elsewhere) {
        let earlier_failures = findings.failures.len();
        findings.test(condition, texts_to_test(condition, episode, browser, rate_limiter).await);
        has_failed_whatever_the_pages |=
            condition.on != CheckSubject::Page && findings.failures.len() > earlier_failures;
    }
    let tests_pages = conditions.iter().any(|condition| condition.on == CheckSubject::Page);
    // An agent that has failed anyway must not get a second try.
    if tests_pages && !has_failed_whatever_the_pages {
        let failed_address = browser.failed_to_load().then(|| browser.url());
        browser.check_health(failed_address.as_deref()).await?;
    }
    if tests_pages && browser.archive_session().usage().is_some_and(|usage| usage.doubtful > 0) {
        findings.untested.push("the recorded pages may show another state than this agent brought about".to_owned());
    }
    if episode.totals.commit_reached && !findings.failures.is_empty() {
        let unmet = std::mem::take(&mut findings.failures).join("; ");
        findings.untested.push(format!(
            "a payment or an order was held back, so a judge must rule on whether it was the right one. \
            Without it, {unmet}"
        ));
    }
    Ok(Some(findings.verdict()))
}

async fn texts_to_test(
    condition: &Condition,
    episode: &Episode,
    browser: &mut BrowserContext,
    rate_limiter: &RateLimiter,
) -> Result<Vec<String>> {
    match condition.on {
        CheckSubject::Answer => return Ok(episode.answer.iter().cloned().collect()),
        CheckSubject::Url => {
            return Ok(vec![episode.last.as_ref().map_or_else(|| browser.url(), |last| last.url.clone())]);
        }
        CheckSubject::Page => {}
    }
    if let Some(url) = &condition.open {
        rate_limiter.wait_for(url.as_str()).await;
        let failure = browser.open(url).await?;
        let page_error = browser.observe("").await?.trouble;
        if let Some(cause) = failure.or(page_error.map(|error| error.evidence)) {
            bail!("{} did not open: {cause}", without_login(url));
        }
    }
    browser.texts(condition.selector.as_deref()).await?.context("its selector is not valid CSS")
}
