//! Compares a replay with its original, step by step, apart from whatever moves by itself in either.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::OriginalEpisode;
use super::pictures::{Cell, Pair};
use crate::domain::observation::{ActionResult, Line, Notice, Observation, PageErrorKind, Rect};
use crate::domain::verdict::{CHECK, Verdict};
use crate::files::image::Image;
use crate::store::archive::Volatile;
use crate::store::trace::{Aspect, Divergence, Episode, Fidelity, Outcome, Run, Step};
use crate::text::{clip, pattern, readable_address};

/// Of the screen. A caret or a spinner is less, and the text tells of any small change that matters.
const TOLERATED_PICTURE: f64 = 0.005;
/// Of the lines that `read` gave, on a page with moving parts, whose text it cannot tell from the rest.
const TOLERATED_READING: f64 = 0.1;

/// A time with seconds is a clock, even where it is only written once.
static CLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9]{1,2}:[0-9]{2}:[0-9]{2}\b"));

type Found = (Aspect, String);

struct Comparison<'a> {
    original: &'a OriginalEpisode<'a>,
    run: &'a Run,
    episode: &'a Episode,
    volatile: Volatile,
    divergences: Vec<Divergence>,
    picture: Option<Image>,
    /// The share of each screen.
    masked: Vec<f64>,
}

impl OriginalEpisode<'_> {
    /// `episode` is being written to `run`, and has its steps there. Also gives the picture of the first divergence.
    pub fn compare(
        &self,
        run: &Run,
        episode: &Episode,
        check: Option<&Verdict>,
    ) -> Result<Option<(Fidelity, Option<Image>)>> {
        if !self.settings.replay && self.settings.from_step.is_none() {
            return Ok(None);
        }
        let (steps, count) = (run.steps(&episode.id())?, self.repeated().len());
        let volatile = Volatile::around(self.episode.page_time());
        let mut comparison = Comparison {
            original: self,
            run,
            episode,
            volatile,
            divergences: Vec::new(),
            picture: None,
            masked: Vec::new(),
        };
        let again = Vec::from_iter(steps.iter().filter(|step| step.turn.replays.is_some()));
        for (then, now) in self.repeated().iter().zip(&again) {
            comparison.step(then, now)?;
        }
        // The screen on which it ended, or on which another agent took over.
        let then = self.steps.get(again.len()).map(|step| &step.observation).or(self.episode.last.as_ref());
        let next = steps.get(again.last().map_or(0, |step| step.index + 1));
        let now = next.map(|step| &step.observation).or(episode.last.as_ref());
        let ending = self.ending(episode, check, again.len())?.map(|detail| (Aspect::Outcome, detail));
        comparison.screens(again.len(), then.zip(now), Vec::from_iter(ending))?;

        let Comparison { divergences, picture, masked, .. } = comparison;
        let masked = masked.iter().sum::<f64>() / masked.len().max(1) as f64;
        let steps = count.max(1);
        let unfaithful = divergences.iter().map(|found| found.step.min(steps - 1)).chain(again.len()..count);
        let faithful = steps - BTreeSet::from_iter(unfaithful).len();
        let name = picture.as_ref().map(|picture| picture.name.clone());
        Ok(Some((Fidelity { steps, faithful, masked, divergences, picture: name }, picture)))
    }

    /// On a page that has just loaded, what moves may only be found out while the agent thinks.
    fn later_moving(&self, step: usize, seen: &Observation) -> Vec<Rect> {
        let place = |seen: &Observation| (seen.url.clone(), seen.scroll.map(|scroll| scroll.above));
        let next = self.steps.get(step + 1).map(|step| &step.observation).or(self.episode.last.as_ref());
        next.filter(|next| place(next) == place(seen)).map(|next| next.scene.moving.clone()).unwrap_or_default()
    }

    fn ending(&self, episode: &Episode, check: Option<&Verdict>, reached: usize) -> Result<Option<String>> {
        let told = |outcome: &Outcome| {
            outcome.status().name().to_owned()
                + &outcome.detail().map(|why| format!(" ({})", clip(why, 120))).unwrap_or_default()
        };
        let (then, now) = (&self.episode.outcome, &episode.outcome);
        let first = self.run.verdicts(&self.episode.id())?.into_iter().find(|verdict| verdict.judge == CHECK);
        let checks = first.zip(check).filter(|(first, check)| first.success != check.success);
        Ok(match checks {
            _ if reached < self.repeated().len() => Some(format!("it ended early: {}", told(now))),
            _ if !self.settings.replay => None,
            _ if then.status() != now.status() => {
                Some(format!("it ended as {}, and had ended as {}", told(now), told(then)))
            }
            checks => checks.map(|(_, check)| match check.reasons.first() {
                Some(reason) => format!("its check now finds that {reason}"),
                None => "its check now passes".to_owned(),
            }),
        })
    }
}

impl Comparison<'_> {
    fn step(&mut self, then: &Step, now: &Step) -> Result<()> {
        let is_restless = [then, now].iter().any(|step| !step.observation.scene.moving.is_empty());
        let effects = then
            .actions
            .iter()
            .zip(&now.actions)
            .filter_map(|(then, now)| effect(&then.result, &now.result, is_restless));
        self.screens(then.index, Some((&then.observation, &now.observation)), effects.collect())
    }

    /// `more` is what else was found at this step.
    fn screens(&mut self, step: usize, seen: Option<(&Observation, &Observation)>, more: Vec<Found>) -> Result<()> {
        let (mut found, mut pair) = (Vec::new(), None);
        if let Some((then, now)) = seen {
            if !self.volatile.is_same_place(&then.url, &now.url) {
                let [now, then] = [now, then].map(|seen| readable_address(&seen.url, 150));
                found.push((Aspect::Url, format!("it is at {now}, and was at {then}")));
            }
            // The browser's own error page names a cause that a recording cannot bring about.
            let is_failure = |seen: &Observation| {
                matches!(
                    seen.trouble.as_ref().map(|trouble| trouble.kind),
                    Some(PageErrorKind::Network | PageErrorKind::Certificate)
                )
            };
            let (is_comparable, is_live) = (!(is_failure(then) && is_failure(now)), self.original.settings.live);
            let moving = [moving(then, now), self.original.later_moving(step, then)].concat();
            found.extend(
                text(then, now, &moving, is_live).filter(|_| is_comparable).map(|detail| (Aspect::Text, detail)),
            );
            pair = self.pair(then, now, &moving)?;
            let [share, masked] =
                [Cell::Different, Cell::Moving].map(|cell| pair.as_ref().map_or(0.0, |pair| pair.share(cell)));
            self.masked.push(masked);
            if is_comparable && !is_live && share > TOLERATED_PICTURE {
                found.push((Aspect::Picture, format!("{:.1}% of the screen differs", 100.0 * share)));
            }
        }
        found.extend(more);
        if self.divergences.is_empty() && !found.is_empty() {
            self.picture = pair.map(|pair| pair.side_by_side(step)).transpose()?;
        }
        self.divergences.extend(found.into_iter().map(|(aspect, detail)| Divergence { step, aspect, detail }));
        Ok(())
    }

    fn pair(&self, then: &Observation, now: &Observation, moving: &[Rect]) -> Result<Option<Pair>> {
        let Some((then, now)) = then.screenshot.as_ref().zip(now.screenshot.as_ref()) else { return Ok(None) };
        // The last one is not on disk yet.
        let now =
            if now.data.is_empty() { self.run.picture(&self.episode.id(), &now.name)? } else { now.data.to_vec() };
        let then = self
            .original
            .run
            .picture(&self.original.episode.id(), &then.name)
            .map_err(|error| anyhow::anyhow!("{error:#}"))?;
        Pair::of(&then, &now, moving).map(Some)
    }
}

fn moving(then: &Observation, now: &Observation) -> Vec<Rect> {
    let scenes = || [&then.scene, &now.scene].into_iter();
    let clocks =
        scenes().flat_map(|scene| &scene.lines).filter(|line| CLOCK.is_match(&line.text) && line.rect.height < 100.0);
    scenes().flat_map(|scene| scene.moving.iter().copied()).chain(clocks.map(|line| line.rect)).collect()
}

/// On the live web, a page may gain things and move them, so only what it has lost counts.
fn text(then: &Observation, now: &Observation, moving: &[Rect], is_live: bool) -> Option<String> {
    let is_moving = |rect: Rect| moving.iter().any(|mover| 2.0 * mover.shared_size(rect) >= rect.size().max(1.0));
    let still = |seen: &Observation| {
        let lines = seen.scene.lines.iter().map(|Line { text, rect }| (text, *rect));
        let values = seen.controls.iter().filter_map(|control| Some((control.element.value.as_ref()?, control.rect)));
        let still = lines.chain(values.filter(|_| !is_live)).filter(|(_, rect)| !is_moving(*rect));
        Vec::from_iter(still.map(|(text, _)| CLOCK.replace_all(text, "…").into_owned()))
    };
    let (mut lost, mut gained) = (Vec::new(), still(now));
    for line in still(then) {
        match gained.iter().position(|other| *other == line) {
            Some(index) => _ = gained.remove(index),
            None => lost.push(line),
        }
    }
    if is_live {
        let page = HashSet::<_>::from_iter(now.scene.whole.iter().map(|line| CLOCK.replace_all(line, "…")));
        lost.retain(|line| !page.contains(line.as_str()));
        gained.retain(|_| !lost.is_empty());
    }
    changed(lost.first(), gained.first())
}

fn changed(lost: Option<&String>, gained: Option<&String>) -> Option<String> {
    let [lost, gained] = [lost, gained].map(|text| text.map(|text| clip(text, 80)));
    let parts =
        [lost.map(|text| format!("the text {text:?} is gone")), gained.map(|text| format!("the text {text:?} is new"))];
    parts.into_iter().flatten().reduce(|first, second| format!("{first}, and {second}"))
}

fn effect(then: &ActionResult, now: &ActionResult, is_restless: bool) -> Option<Found> {
    let said = |effect: &ActionResult| {
        let message = |notice: &Notice| match notice {
            Notice::Dialog { message, .. } => Some(CLOCK.replace_all(message, "…").into_owned()),
            Notice::Download { name, bytes: Some(_) } => Some(name.replace(|c: char| c.is_ascii_digit(), "")),
            _ => None,
        };
        Vec::from_iter(effect.notices.iter().filter_map(message))
    };
    match ((&then.error, &now.error), then.hit.as_ref().zip(now.hit.as_ref())) {
        ((None, Some(error)), _) => Some((Aspect::Element, format!("the action failed: {error}"))),
        ((Some(_), None), _) => Some((Aspect::Element, "the action had failed, and now did not".to_owned())),
        // Plain text is its own label, and may be moving.
        (_, Some((then, now))) if !(then.is_like(now) || is_restless && then.role == "text" && now.role == "text") => {
            Some((Aspect::Element, format!("the action hit the {now}, and had hit the {then}")))
        }
        _ => differing(&said(then), &said(now), 0.0)
            .or_else(|| reading(then, now, is_restless))
            .map(|detail| (Aspect::Text, detail)),
    }
}

fn reading(then: &ActionResult, now: &ActionResult, is_restless: bool) -> Option<String> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\]\([^)]*\)"));
    let lines = |effect: &ActionResult| {
        let text = ADDRESS.replace_all(effect.read.as_ref().map_or("", |read| &read.text), "]");
        Vec::from_iter(CLOCK.replace_all(&text, "…").lines().filter(|line| !line.is_empty()).map(str::to_owned))
    };
    differing(&lines(then), &lines(now), if is_restless { TOLERATED_READING } else { 0.0 })
}

fn differing(then: &[String], now: &[String], tolerated: f64) -> Option<String> {
    fn beyond<'a>(these: &'a [String], those: &[String]) -> Vec<&'a String> {
        let those = HashSet::<_>::from_iter(those);
        these.iter().filter(|line| !those.contains(line)).collect()
    }
    let (lost, gained, room) = (beyond(then, now), beyond(now, then), (tolerated * then.len() as f64).ceil() as usize);
    changed(lost.first().copied(), gained.first().copied()).filter(|_| lost.len().max(gained.len()) > room)
}
