//! Applies a site task's own check, while the episode's browser is still open.

use anyhow::{Context as _, Result, bail};

use crate::browser::Context;
use crate::episode::{Pacer, Played};
use crate::task::check::{Condition, Findings, Subject};
use crate::text::without_login;
use crate::trace::{Outcome, Whose};
use crate::verdict::Verdict;

/// The verdict of the task's own conditions. An episode that a site or the harness lost gets none.
pub async fn apply(conditions: &[Condition], played: &Played, browser: &mut Context, pacer: &Pacer) -> Option<Verdict> {
    if conditions.is_empty() || played.ending.outcome.status().whose() != Whose::Agent {
        return None;
    }
    let mut findings = Findings::default();
    if matches!(played.ending.outcome, Outcome::GaveUp { .. }) {
        findings.faults.push("the agent gave up".to_owned());
    }
    // Opening another page takes the final one away, so those conditions go last.
    let (here, elsewhere): (Vec<_>, Vec<_>) = conditions.iter().partition(|condition| condition.open.is_none());
    for condition in here.into_iter().chain(elsewhere) {
        findings.test(condition, subject_of(condition, played, browser, pacer).await);
    }
    let tests_pages = conditions.iter().any(|condition| condition.on == Subject::Page);
    if tests_pages && browser.tape().served().is_some_and(|served| served.doubtful > 0) {
        findings.obstacles.push("the recorded pages may show another state than this agent brought about".to_owned());
    }
    if played.totals.commit_reached && !findings.faults.is_empty() {
        let unmet = std::mem::take(&mut findings.faults).join("; ");
        findings.obstacles.push(format!(
            "a payment or an order was held back, so a judge must rule on whether it was the right one. Without it, {unmet}"
        ));
    }
    Some(findings.verdict())
}

async fn subject_of(
    condition: &Condition,
    played: &Played,
    browser: &mut Context,
    pacer: &Pacer,
) -> Result<Vec<String>> {
    match condition.on {
        Subject::Answer => return Ok(played.ending.answer.iter().cloned().collect()),
        Subject::Url => return Ok(vec![played.last.as_ref().map_or_else(|| browser.url(), |last| last.url.clone())]),
        Subject::Page => {}
    }
    if let Some(url) = &condition.open {
        pacer.wait_for(url.as_str()).await;
        let missing = browser.open(url).await?;
        if let Some(why) = missing.or(browser.observe("").await?.trouble.map(|trouble| trouble.evidence)) {
            bail!("{} did not open: {why}", without_login(url));
        }
    }
    browser.texts(condition.selector.as_deref()).await?.context("its selector is not valid CSS")
}
