//! Has a model click and read on a test page, to find out whether its points are being read in the right units.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use minijinja::value::Serde;
use serde_json::json;
use strum::VariantArray;

use super::Finding;
use crate::agent::dialect::CoordinateMapper;
use crate::agent::{Agent, AgentError, ModelAgent};
use crate::domain::action::{Action, Point};
use crate::domain::observation::ActionResult;
use crate::domain::region::Region;
use crate::domain::settings::{Space, Viewport};
use crate::domain::task::Brief;
use crate::env::browser::Browser;
use crate::env::{PastAction, PastStep, Screen, View};
use crate::text::{fold, printable};

/// Label, colour, and middle as shares of the screen. They lie far apart, where wrong units miss by the most.
const BUTTONS: [(&str, &str, f64, f64); 4] = [
    ("ALPHA", "#c0392b", 0.12, 0.16),
    ("BRAVO", "#1f5fbf", 0.86, 0.2),
    ("DELTA", "#1e7d3a", 0.2, 0.68),
    ("OSCAR", "#7b2fa3", 0.8, 0.88),
];
/// Of a button's sides, as a share of the screen's.
const SIZE: f64 = 0.1;
const WORDS: &str = "여수행 첫차는 닭갈비집 앞";
/// A model may begin by asking for a screenshot.
const TURNS: usize = 3;

pub async fn test_page(browser: &mut Browser) -> Result<Screen> {
    let values = Serde(json!({"words": WORDS, "buttons": BUTTONS, "size": SIZE}));
    let html = minijinja::Environment::new().render_str(include_str!("sight.html"), values)?;
    let url = "http://doctor.test/".parse()?;
    let mut context = browser.context(Some(&url), None, Arc::default()).await?;
    context.show(&url, html).await?;
    Ok(Screen::from(&context.observe("screenshots/000.jpg").await?))
}

pub async fn clicks(agent: &mut ModelAgent, seen: &Screen, viewport: Viewport) -> Result<Finding> {
    let (dialect, mut shots, mut instead) = (agent.dialect.clone(), Vec::new(), None);
    let mapper = dialect.mapper().context("this dialect shows no screenshots")?;
    for (label, _, x, y) in BUTTONS {
        let middle = Point { x: x * f64::from(viewport.width), y: y * f64::from(viewport.height) };
        match first(agent, seen, format!("Click the button {label}."), Action::point).await? {
            Ok(point) => shots.push((mapper.to_model_exactly(point), middle)),
            Err(other) => instead = Some(other),
        }
    }
    let range = Range { shots, viewport };
    let (hits, chosen) = (range.hits(|point| mapper.to_page(point)), mapper.space);
    let score = format!("{hits} of {} hit their targets", BUTTONS.len());
    let others =
        Space::VARIANTS.iter().map(|space| (range.hits(|point| mapper.in_space(*space).to_page(point)), *space));
    let (best, space) = others.rev().max_by_key(|(hits, _)| *hits).unwrap_or((0, mapper.space));
    if best >= 2 && best > hits {
        bail!("{score} with coordinates in {chosen}, and {best} would in {0}. Give --coordinates {0}", space);
    } else if let Some(remedy) = range.rescaling(mapper, hits) {
        bail!("{score}, since {remedy}");
    }
    Ok(match instead {
        _ if hits == BUTTONS.len() => Finding::Sound(score),
        Some(other) => Finding::Doubtful(format!(
            "{score}. In place of a click, {other}. Check --dialect, unless the model is just too weak"
        )),
        None => Finding::Doubtful(format!(
            "{score}, and no other units fit. The model may aim badly; json's list of controls helps"
        )),
    })
}

pub async fn reading(agent: &mut ModelAgent, seen: &Screen) -> Result<Finding> {
    let task = "Answer with the Korean words in the middle of the page, exactly as they are written. Click nothing.";
    let answer = |action: &Action| if let Action::Answer { text, .. } = action { Some(text.clone()) } else { None };
    Ok(match first(agent, seen, task.to_owned(), answer).await? {
        Ok(text) if fold(&text).contains(&fold(WORDS)) => Finding::Sound(format!("it read {WORDS}")),
        Ok(text) => Finding::Doubtful(format!(
            "it read {WORDS} as {:?}, so it may do badly on Korean sites",
            printable(&text, 60)
        )),
        Err(other) => Finding::Doubtful(format!("in place of an answer, {other}")),
    })
}

/// What the model said, in its own units, beside the middle of each target.
struct Range {
    shots: Vec<(Point, Point)>,
    viewport: Viewport,
}

impl Range {
    fn hits(&self, to_page: impl Fn(Point) -> Point) -> usize {
        let is_near = |a: f64, b: f64, side: u32| (a - b).abs() <= SIZE / 2.0 * f64::from(side);
        let is_hit = |at: Point, middle: Point| {
            is_near(at.x, middle.x, self.viewport.width) && is_near(at.y, middle.y, self.viewport.height)
        };
        self.shots.iter().filter(|(said, middle)| is_hit(to_page(*said), *middle)).count()
    }

    /// A server that resizes pictures puts every point off by one factor, which least squares finds.
    fn rescaling(&self, mapper: &CoordinateMapper, hits: usize) -> Option<String> {
        let pixels = mapper.in_space(Space::Pixels);
        let pairs = || self.shots.iter().map(|(said, middle)| (pixels.to_page(*said), *middle));
        let sum = |of: fn(Point, Point) -> f64| pairs().map(|(at, middle)| of(at, middle)).sum::<f64>();
        let factor =
            sum(|at, middle| at.x * middle.x + at.y * middle.y) / sum(|_, middle| middle.x.powi(2) + middle.y.powi(2));
        let fitted = self.hits(|said| pixels.to_page(Point { x: said.x / factor, y: said.y / factor }));
        let [width, height] =
            [mapper.picture.width, mapper.picture.height].map(|side| (f64::from(side) * factor).round());
        let remedy = match factor < 1.0 {
            true => format!("Give --max-pixels {:.0}, or raise the server's own limit", width * height),
            false => "Lower the server's least picture size, or give a larger --viewport".to_owned(),
        };
        let is_resized = fitted == BUTTONS.len() && hits + 2 <= fitted;
        is_resized
            .then(|| format!("they fit a picture of about {width}x{height}: the server seems to resize it. {remedy}"))
    }
}

/// The first thing of that kind that the model does, or else what it did. Nothing is carried out.
async fn first<T>(
    agent: &mut ModelAgent,
    seen: &Screen,
    instruction: String,
    pick: impl Fn(&Action) -> Option<T>,
) -> Result<Result<T, String>> {
    let (brief, mut steps, mut other) = (Brief { instruction, ..Brief::default() }, Vec::new(), String::new());
    for index in 0..TURNS {
        let started = Timestamp::now();
        let view = View {
            brief: &brief,
            date: Region::default().date_at(started),
            steps: &steps,
            screen: seen,
            searches_left: None,
        };
        let decision = agent.decide(view).await.map_err(|error| match error {
            AgentError::Fatal(error) => error,
            AgentError::Provider(message) => anyhow!(message),
        })?;
        if let Some(found) = decision.actions.iter().find_map(&pick) {
            return Ok(Ok(found));
        }
        let said = decision
            .turn
            .reply
            .as_ref()
            .map(|reply| if reply.calls.is_empty() { reply.text.clone() } else { json!(reply.calls).to_string() });
        other = format!("it said {}", printable(&said.unwrap_or_default(), 160));
        if !decision.actions.iter().all(|action| matches!(action, Action::Wait { .. })) {
            break;
        }
        let actions =
            decision.actions.into_iter().map(|action| PastAction { action, result: ActionResult::default() }).collect();
        steps.push(PastStep { index, screen: seen.clone(), searches_left: None, turn: decision.turn, actions });
    }
    Ok(Err(other))
}
