//! Has a model click and read on a test page, to find out whether its points are read in the right units.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use minijinja::value::Serde;
use serde_json::json;
use strum::VariantArray;

use super::Diagnosis;
use crate::agent::dialect::CoordinateMapper;
use crate::agent::{Agent, ModelAgent};
use crate::domain::action::{Action, Point};
use crate::domain::observation::ActionResult;
use crate::domain::region::Region;
use crate::domain::settings::{CoordinateSpace, Viewport};
use crate::domain::task::Brief;
use crate::env::browser::Browser;
use crate::env::{Decision, PastAction, PastStep, Screen, View};
use crate::text::{fold, printable};

/// Each button's label, colour and centre, as shares of the screen. They lie far apart, where wrong units miss most.
const BUTTONS: [(&str, &str, f64, f64); 4] = [
    ("ALPHA", "#c0392b", 0.12, 0.16),
    ("BRAVO", "#1f5fbf", 0.86, 0.2),
    ("DELTA", "#1e7d3a", 0.2, 0.68),
    ("OSCAR", "#7b2fa3", 0.8, 0.88),
];
/// A button's width and height, as a share of the screen's.
const BUTTON_SIZE: f64 = 0.1;
const WORDS: &str = "여수행 첫차는 닭갈비집 앞";
/// A model gets several steps, since it may begin by asking for a screenshot.
const MAX_STEPS: usize = 3;

pub async fn show_test_page(browser: &mut Browser) -> Result<Screen> {
    let values = Serde(json!({"words": WORDS, "buttons": BUTTONS, "size": BUTTON_SIZE}));
    let html = minijinja::Environment::new().render_str(include_str!("test_page.html"), values)?;
    let url = "http://doctor.test/".parse()?;
    let mut context = browser.new_context(Some(&url), None, Arc::default()).await?;
    context.show_own_page(&url, html).await?;
    Ok(Screen::from(&context.observe("screenshots/000.jpg").await?))
}

pub async fn check_clicks(agent: &mut ModelAgent, screen: &Screen, viewport: Viewport) -> Result<Diagnosis> {
    let dialect = agent.dialect.clone();
    let mapper = dialect.mapper().context("this dialect shows no screenshots")?;
    let mut clicks = Clicks { all: Vec::new(), viewport };
    let mut other_reply = None;
    for (label, _, x, y) in BUTTONS {
        let target = Point { x: x * f64::from(viewport.width), y: y * f64::from(viewport.height) };
        match ask(agent, screen, format!("Click the button {label}."), Action::point).await? {
            Ok(point) => clicks.all.push(Click { said: mapper.to_model_exactly(point), target }),
            Err(other) => other_reply = Some(other),
        }
    }
    let hits = clicks.hits(|point| mapper.to_page(point));
    let score = format!("{hits} of {} hit their targets", BUTTONS.len());
    let hits_in = |space: &CoordinateSpace| (clicks.hits(|point| mapper.in_space(*space).to_page(point)), *space);
    if let Some((best_hits, best)) = CoordinateSpace::VARIANTS.iter().map(hits_in).rev().max_by_key(|(hits, _)| *hits)
        && best_hits >= 2
        && best_hits > hits
    {
        let current = mapper.space;
        bail!("{score} with coordinates in {current}, and {best_hits} would in {best}. Give --coordinates {best}");
    }
    if let Some(remedy) = clicks.remedy_for_resizing(mapper, hits) {
        bail!("{score}, since {remedy}");
    }
    Ok(match other_reply {
        _ if hits == BUTTONS.len() => Diagnosis::Ok(score),
        Some(other) => Diagnosis::Warning(format!(
            "{score}. In place of a click, {other}. Check --dialect, unless the model is just too weak"
        )),
        None => Diagnosis::Warning(format!(
            "{score}, and no other units fit. The model may aim badly; json's list of controls helps"
        )),
    })
}

pub async fn check_reading(agent: &mut ModelAgent, screen: &Screen) -> Result<Diagnosis> {
    let task = "Answer with the Korean words in the middle of the page, exactly as they are written. Click nothing.";
    let answer = |action: &Action| if let Action::Answer { text, .. } = action { Some(text.clone()) } else { None };
    Ok(match ask(agent, screen, task.to_owned(), answer).await? {
        Ok(text) if fold(&text).contains(&fold(WORDS)) => Diagnosis::Ok(format!("it read {WORDS}")),
        Ok(text) => Diagnosis::Warning(format!(
            "it read {WORDS} as {:?}, so it may do badly on Korean sites",
            printable(&text, 60)
        )),
        Err(other) => Diagnosis::Warning(format!("in place of an answer, {other}")),
    })
}

struct Clicks {
    all: Vec<Click>,
    viewport: Viewport,
}

struct Click {
    /// The model's point, in its own units.
    said: Point,
    /// The centre of the button, in the page's pixels.
    target: Point,
}

impl Clicks {
    /// The number of clicks that hit their buttons, if the model's points are converted in this way.
    fn hits(&self, to_page: impl Fn(Point) -> Point) -> usize {
        let is_near = |a: f64, b: f64, side: u32| (a - b).abs() <= BUTTON_SIZE / 2.0 * f64::from(side);
        let is_hit = |click: &&Click| {
            let at = to_page(click.said);
            is_near(at.x, click.target.x, self.viewport.width) && is_near(at.y, click.target.y, self.viewport.height)
        };
        self.all.iter().filter(is_hit).count()
    }

    /// A server that resizes pictures scales every point by one factor, which least squares finds.
    fn remedy_for_resizing(&self, mapper: &CoordinateMapper, hits: usize) -> Option<String> {
        let pixels = mapper.in_space(CoordinateSpace::Pixels);
        let dot = |a: Point, b: Point| a.x * b.x + a.y * b.y;
        let covariance: f64 = self.all.iter().map(|click| dot(pixels.to_page(click.said), click.target)).sum();
        let variance: f64 = self.all.iter().map(|click| dot(click.target, click.target)).sum();
        let factor = covariance / variance;
        let hits_if_scaled = self.hits(|said| pixels.to_page(Point { x: said.x / factor, y: said.y / factor }));
        if hits_if_scaled < BUTTONS.len() || hits_if_scaled < hits + 2 {
            return None;
        }
        let width = (f64::from(mapper.picture_size.width) * factor).round();
        let height = (f64::from(mapper.picture_size.height) * factor).round();
        let remedy = if factor < 1.0 {
            format!("Give --max-pixels {:.0}, or raise the server's own limit", width * height)
        } else {
            "Lower the server's least picture size, or give a larger --viewport".to_owned()
        };
        Some(format!("they fit a picture of about {width}x{height}: the server seems to resize it. {remedy}"))
    }
}

/// Returns the first action that `pick` accepts, or else a description of the model's reply. It carries nothing out.
async fn ask<T>(
    agent: &mut ModelAgent,
    screen: &Screen,
    instruction: String,
    pick: impl Fn(&Action) -> Option<T>,
) -> Result<Result<T, String>> {
    let brief = Brief { instruction, ..Brief::default() };
    let date = Region::default().date_at(Timestamp::now());
    let mut steps = Vec::new();
    loop {
        let view = View { brief: &brief, date, steps: &steps, screen, searches_left: None };
        let Decision { turn, actions, .. } = agent.decide(view).await?;
        if let Some(found) = actions.iter().find_map(&pick) {
            return Ok(Ok(found));
        }
        let only_waits = actions.iter().all(|action| matches!(action, Action::Wait { .. }));
        if !only_waits || steps.len() + 1 >= MAX_STEPS {
            let said = match turn.reply {
                Some(reply) if reply.calls.is_empty() => reply.text,
                Some(reply) => json!(reply.calls).to_string(),
                None => String::new(),
            };
            return Ok(Err(format!("it said {}", printable(&said, 160))));
        }
        let actions =
            actions.into_iter().map(|action| PastAction { action, result: ActionResult::default() }).collect();
        steps.push(PastStep { index: steps.len(), screen: screen.clone(), searches_left: None, turn, actions });
    }
}
