//! Compares a replay with its original episode, step by step. It masks what moves by itself, wherever that differs.

mod differences;

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};

use super::OriginalEpisode;
use super::screenshot_diff::{CellState, ScreenshotDiff};
use crate::domain::observation::{ActionResult, Observation, PageErrorKind, Rect};
use crate::domain::verdict::{CHECK, Verdict};
use crate::files::image::Image;
use crate::store::archive::RequestNormalizer;
use crate::store::trace::{Divergence, DivergenceKind, Episode, Fidelity, Outcome, Run, Step};
use crate::text::{readable_address, truncate};
use differences::{Difference, action_difference, moving_areas, screen_text_difference, text_differs_in};

/// This share of the screen may differ. A caret or a spinner is smaller, and a small change that matters is found by
/// comparing the text.
const TOLERATED_SCREEN_SHARE: f64 = 0.005;

/// A step is not compared if more than this share of its screen is masked.
const MAX_MASKED_SHARE: f64 = 0.25;

/// What has been found so far in comparing one replayed episode.
struct ReplayComparison<'a> {
    original: &'a OriginalEpisode<'a>,
    /// The run that has the replayed episode.
    run: &'a Run,
    episode: &'a Episode,
    volatile: RequestNormalizer,
    divergences: Vec<Divergence>,
    /// The picture of the first divergence.
    picture: Option<Image>,
    /// For each screen, its step and the share of it that was masked.
    masked_shares: Vec<(usize, f64)>,
}

impl OriginalEpisode<'_> {
    /// Returns how faithful the replay was, and a picture of its first divergence. Returns `None` if no step was to be
    /// repeated. `episode` is still being written to `run`, but its steps are there already.
    pub fn compare(
        &self,
        run: &Run,
        episode: &Episode,
        check: Option<&Verdict>,
    ) -> Result<Option<(Fidelity, Option<Image>)>> {
        if !self.settings.replay && self.settings.from_step.is_none() {
            return Ok(None);
        }
        let steps = run.steps(&episode.id())?;
        let replayed_steps: Vec<_> = steps.iter().filter(|step| step.turn.replays.is_some()).collect();
        let reached = replayed_steps.len();
        let mut comparison = ReplayComparison::new(self, run, episode);
        for (recorded, replayed) in self.repeated().iter().zip(&replayed_steps) {
            comparison.compare_step(recorded, replayed)?;
        }

        // The last screen to compare is the one on which the replay ended, or on which another agent took over.
        let recorded_end = self.observation_before(reached);
        let next_step = steps.get(replayed_steps.last().map_or(0, |step| step.index + 1));
        let replayed_end = next_step.map(|step| &step.observation).or(episode.last.as_ref());
        let ending = self.ending_difference(episode, check, reached)?;
        let ending = Vec::from_iter(ending.map(|detail| Difference { aspect: DivergenceKind::Outcome, detail }));
        match recorded_end.zip(replayed_end) {
            Some((recorded, replayed)) => comparison.compare_screens(reached, recorded, replayed, ending)?,
            None => comparison.add(reached, ending),
        }
        Ok(Some(comparison.finish(reached)))
    }

    /// Returns the observation before this step, or the final observation if there is no such step.
    fn observation_before(&self, step: usize) -> Option<&Observation> {
        self.steps.get(step).map(|step| &step.observation).or(self.episode.last.as_ref())
    }

    /// Returns the moving areas of the next observation, if that shows the same part of the same page. On a page that
    /// has just loaded, it may become clear what moves only while the agent thinks.
    fn areas_moving_later(&self, step: usize, observation: &Observation) -> &[Rect] {
        let scrolled = |observation: &Observation| observation.scroll.map(|scroll| scroll.above);
        match self.observation_before(step + 1) {
            Some(next) if next.url == observation.url && scrolled(next) == scrolled(observation) => &next.scene.moving,
            _ => &[],
        }
    }

    /// Says how the replay's ending differs from the original's. `reached` is the number of steps that were repeated.
    fn ending_difference(&self, episode: &Episode, check: Option<&Verdict>, reached: usize) -> Result<Option<String>> {
        let recorded_check = self.run.verdicts(&self.episode.id())?.into_iter().find(|verdict| verdict.judge == CHECK);
        let recorded = &self.episode.outcome;
        let replayed = &episode.outcome;
        if reached < self.repeated().len() {
            return Ok(Some(format!("it ended early: {}", describe(replayed))));
        }
        // Another agent took over, so the ending is its own.
        if !self.settings.replay {
            return Ok(None);
        }
        if recorded.status() != replayed.status() {
            return Ok(Some(format!("it ended as {}, and had ended as {}", describe(replayed), describe(recorded))));
        }
        let Some((recorded_check, check)) = recorded_check.zip(check) else { return Ok(None) };
        if recorded_check.success == check.success {
            return Ok(None);
        }
        Ok(Some(match check.reasons.first() {
            Some(reason) => format!("its check now finds that {reason}"),
            None => Divergence::NEW_PASS.to_owned(),
        }))
    }
}

impl<'a> ReplayComparison<'a> {
    fn new(original: &'a OriginalEpisode<'a>, run: &'a Run, episode: &'a Episode) -> Self {
        let volatile = RequestNormalizer::around(original.episode.page_time());
        Self { original, run, episode, volatile, divergences: Vec::new(), picture: None, masked_shares: Vec::new() }
    }

    fn compare_step(&mut self, recorded: &Step, replayed: &Step) -> Result<()> {
        let has_moving_parts = [recorded, replayed].iter().any(|step| !step.observation.scene.moving.is_empty());
        let in_actions = recorded
            .actions
            .iter()
            .zip(&replayed.actions)
            .map(|(recorded, replayed)| {
                [&recorded.result, &replayed.result].map(|result| self.comparable_result(result))
            })
            .filter_map(|[recorded, replayed]| action_difference(&recorded, &replayed, has_moving_parts))
            .collect();
        self.compare_screens(recorded.index, &recorded.observation, &replayed.observation, in_actions)
    }

    /// Returns whether both episodes described pages by the same rules. If not, the same page may have other labels,
    /// values and text for `read`, and only the rest is compared.
    fn has_same_descriptions(&self) -> bool {
        self.original.episode.description_version == self.episode.description_version
    }

    fn comparable_result(&self, result: &ActionResult) -> ActionResult {
        let result = result.clone();
        if self.has_same_descriptions() { result } else { ActionResult { hit: None, read: None, ..result } }
    }

    /// Adds the differences between the two screens before a step, and then `others`, which were found at that step.
    fn compare_screens(
        &mut self,
        step: usize,
        recorded: &Observation,
        replayed: &Observation,
        others: Vec<Difference>,
    ) -> Result<()> {
        let mut differences = Vec::new();
        if !self.volatile.is_same_page(&recorded.url, &replayed.url) {
            let replayed_url = readable_address(&replayed.url, 150);
            let recorded_url = readable_address(&recorded.url, 150);
            let detail = format!("it is at {replayed_url}, and was at {recorded_url}");
            differences.push(Difference { aspect: DivergenceKind::Url, detail });
        }
        // The browser's own error page names its cause, and a recording cannot reproduce that cause.
        let is_comparable = !(is_browser_error_page(recorded) && is_browser_error_page(replayed));
        let is_live = self.original.settings.live;
        let mut moving = moving_areas(recorded, replayed);
        moving.extend(self.original.areas_moving_later(step, recorded));
        let with_values = !is_live && self.has_same_descriptions();
        let mut diff = self.screenshot_diff(recorded, replayed)?;
        // Only what is needed to explain the differences is masked, so small areas are tried before those around them.
        moving.sort_by(|a, b| a.area().total_cmp(&b.area()));
        let mut masked = Vec::new();
        for area in moving {
            let looks_different = diff.as_ref().is_some_and(|diff| diff.differs_near(area));
            if looks_different || text_differs_in(area, [recorded, replayed], &masked, with_values) {
                masked.push(area);
                if let Some(diff) = &mut diff {
                    diff.mask(area);
                }
            }
        }
        if is_comparable && let Some(detail) = screen_text_difference(recorded, replayed, &masked, is_live, with_values)
        {
            differences.push(Difference { aspect: DivergenceKind::Text, detail });
        }

        let share_of = |state| diff.as_ref().map_or(0.0, |diff| diff.share(state));
        self.masked_shares.push((step, share_of(CellState::Masked)));
        let different_share = share_of(CellState::Different);
        if is_comparable && !is_live && different_share > TOLERATED_SCREEN_SHARE {
            let detail = format!("{:.1}% of the screen differs", 100.0 * different_share);
            differences.push(Difference { aspect: DivergenceKind::Picture, detail });
        }

        differences.extend(others);
        if self.divergences.is_empty() && !differences.is_empty() {
            self.picture = diff.map(|diff| diff.side_by_side(step)).transpose()?;
        }
        self.add(step, differences);
        Ok(())
    }

    fn add(&mut self, step: usize, differences: Vec<Difference>) {
        for Difference { aspect, detail } in differences {
            self.divergences.push(Divergence { step, aspect, detail });
        }
    }

    fn screenshot_diff(&self, recorded: &Observation, replayed: &Observation) -> Result<Option<ScreenshotDiff>> {
        let Some(recorded) = &recorded.screenshot else { return Ok(None) };
        let Some(replayed) = &replayed.screenshot else { return Ok(None) };
        // The replay's final screenshot is not on disk yet.
        let replayed = if replayed.data.is_empty() {
            self.run.picture(&self.episode.id(), &replayed.name)?
        } else {
            replayed.data.to_vec()
        };
        let original = self.original;
        let recorded =
            original.run.picture(&original.episode.id(), &recorded.name).map_err(|error| anyhow!("{error:#}"))?;
        ScreenshotDiff::new(&recorded, &replayed).map(Some)
    }

    /// A step is faithful if it was reached, was compared, and did not diverge. The final screen counts towards the last
    /// step.
    fn finish(self, reached: usize) -> (Fidelity, Option<Image>) {
        let Self { original, divergences, picture, masked_shares, .. } = self;
        let to_repeat = original.repeated().len();
        let steps = to_repeat.max(1);
        let diverged = divergences.iter().map(|divergence| divergence.step.min(steps - 1));
        let unfaithful: BTreeSet<_> = diverged.chain(reached..to_repeat).collect();
        let much_masked = masked_shares.iter().filter(|(_, share)| *share > MAX_MASKED_SHARE);
        let much_masked: BTreeSet<_> = much_masked.map(|(step, _)| (*step).min(steps - 1)).collect();
        let not_compared = much_masked.difference(&unfaithful).count();
        let fidelity = Fidelity {
            steps,
            faithful: steps - unfaithful.len() - not_compared,
            not_compared,
            masked: masked_shares.iter().map(|(_, share)| share).sum::<f64>() / masked_shares.len().max(1) as f64,
            divergences,
            picture: picture.as_ref().map(|picture| picture.name.clone()),
        };
        (fidelity, picture)
    }
}

fn is_browser_error_page(observation: &Observation) -> bool {
    let kind = observation.trouble.as_ref().map(|error| error.kind);
    matches!(kind, Some(PageErrorKind::Network | PageErrorKind::Certificate))
}

fn describe(outcome: &Outcome) -> String {
    let status = outcome.status().name();
    match outcome.detail() {
        Some(detail) => format!("{status} ({})", truncate(detail, 120)),
        None => status.to_owned(),
    }
}
