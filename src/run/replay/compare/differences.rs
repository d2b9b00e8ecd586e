//! Finds how the text of two screens differs, and how the results of two actions do. It reads no file.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::domain::observation::{ActionResult, Notice, Observation, Rect};
use crate::store::trace::DivergenceKind;
use crate::text::{pattern, truncate};

/// On a page with moving parts, this share of the lines that `read` gave may differ. `read` cannot tell the text of
/// those parts from the rest.
const TOLERATED_READ_SHARE: f64 = 0.1;
/// A taller block of text is not treated as moving just because it has a time in it.
const MAX_CLOCK_HEIGHT: f64 = 100.0;

/// A time with seconds is treated as a clock, even if the page wrote it only once. So is an age such as "5초 전".
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b[0-9]{1,2}:[0-9]{2}:[0-9]{2}\b|[0-9]+ ?(초|분) ?전|[0-9]+ ?(s|m|sec|min|seconds?|minutes?)\.? ago")
});

/// One way in which a replayed step is not like the recorded one.
pub struct Difference {
    pub aspect: DivergenceKind,
    pub detail: String,
}

/// Returns the areas that move by themselves on either screen, including clocks.
pub fn moving_areas(recorded: &Observation, replayed: &Observation) -> Vec<Rect> {
    let mut areas = Vec::new();
    for scene in [&recorded.scene, &replayed.scene] {
        let clocks =
            scene.lines.iter().filter(|line| CLOCK.is_match(&line.text) && line.rect.height < MAX_CLOCK_HEIGHT);
        areas.extend(&scene.moving);
        areas.extend(clocks.map(|line| line.rect));
    }
    areas
}

/// Names the first text that is gone from the screen and the first that is new. On the live web, a page may gain things
/// and move them, so a screen differs there only if the whole page has lost some text.
pub fn screen_text_difference(
    recorded: &Observation,
    replayed: &Observation,
    masked: &[Rect],
    is_live: bool,
    with_values: bool,
) -> Option<String> {
    let mut lost = Vec::new();
    let mut gained = still_texts(replayed, masked, with_values);
    for text in still_texts(recorded, masked, with_values) {
        if let Some(index) = gained.iter().position(|other| *other == text) {
            gained.remove(index);
        } else {
            lost.push(text);
        }
    }
    if is_live {
        let whole_page: HashSet<_> = replayed.scene.whole.iter().map(|line| without_clocks(line)).collect();
        lost.retain(|text| !whole_page.contains(text));
        if lost.is_empty() {
            return None;
        }
    }
    describe_change(lost.first(), gained.first())
}

/// Returns whether the texts in this area, apart from those that are masked already, differ between two screens.
pub fn text_differs_in(area: Rect, screens: [&Observation; 2], masked: &[Rect], with_values: bool) -> bool {
    let [recorded, replayed] = screens.map(|screen| {
        let inside = unmasked_texts(screen, masked, with_values).filter(|(_, rect)| lies_in(area, *rect));
        inside.map(|(text, _)| text)
    });
    !recorded.eq(replayed)
}

fn still_texts(observation: &Observation, masked: &[Rect], with_values: bool) -> Vec<String> {
    unmasked_texts(observation, masked, with_values).map(|(text, _)| text).collect()
}

/// Returns each text outside the masked areas, with its box. The values of controls may count as texts.
fn unmasked_texts(
    observation: &Observation,
    masked: &[Rect],
    with_values: bool,
) -> impl Iterator<Item = (String, Rect)> {
    let controls = observation.controls.iter().filter(move |_| with_values);
    let values = controls.filter_map(|control| Some((control.element.value.as_ref()?, control.rect)));
    let texts = observation.scene.lines.iter().map(|line| (&line.text, line.rect)).chain(values);
    let unmasked = texts.filter(|(_, rect)| !masked.iter().any(|area| lies_in(*area, *rect)));
    unmasked.map(|(text, rect)| (without_clocks(text), rect))
}

/// Returns whether at least half of the box is inside the area.
fn lies_in(area: Rect, rect: Rect) -> bool {
    2.0 * area.overlap_area(rect) >= rect.area().max(1.0)
}

/// Returns the first difference between two results of the same action: in whether it failed, in the element that it
/// hit, in its dialogs and downloads, or in the text that it read.
pub fn action_difference(
    recorded: &ActionResult,
    replayed: &ActionResult,
    has_moving_parts: bool,
) -> Option<Difference> {
    if let Some(detail) = element_difference(recorded, replayed, has_moving_parts) {
        return Some(Difference { aspect: DivergenceKind::Element, detail });
    }
    let tolerated_share = if has_moving_parts { TOLERATED_READ_SHARE } else { 0.0 };
    let detail = line_difference(&notice_lines(recorded), &notice_lines(replayed), 0.0)
        .or_else(|| line_difference(&read_lines(recorded), &read_lines(replayed), tolerated_share))?;
    Some(Difference { aspect: DivergenceKind::Text, detail })
}

fn element_difference(recorded: &ActionResult, replayed: &ActionResult, has_moving_parts: bool) -> Option<String> {
    match (&recorded.error, &replayed.error) {
        (None, Some(error)) => return Some(format!("the action failed: {error}")),
        (Some(_), None) => return Some("the action had failed, and now did not".to_owned()),
        _ => {}
    }
    let recorded_hit = recorded.hit.as_ref()?;
    let replayed_hit = replayed.hit.as_ref()?;
    // Plain text is its own label, so its label changes if the text moves by itself.
    let may_be_moving_text = has_moving_parts && recorded_hit.role == "text" && replayed_hit.role == "text";
    if recorded_hit.has_same_role_and_label(replayed_hit) || may_be_moving_text {
        return None;
    }
    Some(format!("the action hit the {replayed_hit}, and had hit the {recorded_hit}"))
}

/// Returns the messages of an action's dialogs and the names of its downloads. A name's digits are left out, because
/// they are often a date or a counter.
fn notice_lines(result: &ActionResult) -> Vec<String> {
    let line = |notice: &Notice| match notice {
        Notice::Dialog { message, .. } => Some(without_clocks(message)),
        Notice::Download { name, bytes: Some(_) } => Some(name.replace(|c: char| c.is_ascii_digit(), "")),
        _ => None,
    };
    result.notices.iter().filter_map(line).collect()
}

/// Returns the lines that a `read` action gave, without the addresses of their links.
fn read_lines(result: &ActionResult) -> Vec<String> {
    static LINK_ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\]\([^)]*\)"));
    let Some(excerpt) = &result.read else { return Vec::new() };
    let text = without_clocks(&LINK_ADDRESS.replace_all(&excerpt.text, "]"));
    let picture = excerpt.picture.as_ref().map(|picture| format!("the picture {}", picture.name));
    text.lines().filter(|line| !line.is_empty()).map(str::to_owned).chain(picture).collect()
}

/// Names the first line that is gone and the first that is new, if more lines differ than `tolerated_share` allows.
fn line_difference(recorded: &[String], replayed: &[String], tolerated_share: f64) -> Option<String> {
    let lost = lines_only_in(recorded, replayed);
    let gained = lines_only_in(replayed, recorded);
    let tolerated = (tolerated_share * recorded.len() as f64).ceil() as usize;
    if lost.len().max(gained.len()) <= tolerated {
        return None;
    }
    describe_change(lost.first().copied(), gained.first().copied())
}

fn lines_only_in<'a>(lines: &'a [String], others: &[String]) -> Vec<&'a String> {
    let others: HashSet<_> = others.iter().collect();
    lines.iter().filter(|line| !others.contains(line)).collect()
}

fn describe_change(lost: Option<&String>, gained: Option<&String>) -> Option<String> {
    let lost = lost.map(|text| format!("the text {:?} is gone", truncate(text, 80)));
    let gained = gained.map(|text| format!("the text {:?} is new", truncate(text, 80)));
    match (lost, gained) {
        (Some(lost), Some(gained)) => Some(format!("{lost}, and {gained}")),
        (lost, gained) => lost.or(gained),
    }
}

fn without_clocks(text: &str) -> String {
    CLOCK.replace_all(text, "…").into_owned()
}
