//! Pointer actions, as real input events.

use chromiumoxide::cdp::browser_protocol::input::{
    DispatchMouseEventParams, DispatchMouseEventType as Kind, MouseButton,
};
use futures::future::try_join_all;

use super::BrowserContext;
use super::act::{Acted, delivered, fail};
use super::frame::Node;
use super::keys;
use super::payment::Input;
use super::survey::{Area, Survey};
use crate::domain::action::{Button, Direction, Point, Target};
use crate::domain::observation::{ActionResult, Rect};

/// The rest stays in sight, so that a fixed header hides nothing that was never shown.
const SCROLL_SHARE: f64 = 0.8;
const DRAG_STEPS: u32 = 12;

/// How a button is pressed.
#[derive(Clone, Copy)]
pub(super) struct Presses {
    button: Button,
    count: u32,
    modifiers: i64,
}

impl Presses {
    pub const PLAIN: Self = Self { button: Button::Left, count: 1, modifiers: 0 };

    pub fn new(button: Button, count: u32, held: Option<&str>) -> Acted<Self> {
        if !(1..=3).contains(&count) {
            return fail("\"count\" must be 1, 2 or 3.");
        }
        let modifiers = keys::modifiers(held.unwrap_or_default());
        Ok(Self {
            button,
            count,
            modifiers: modifiers.or(fail("Only Control, Shift and Alt can be held for a click."))?,
        })
    }
}

impl BrowserContext {
    pub(super) async fn click(&mut self, target: Target, presses: Presses, effect: &mut ActionResult) -> Acted {
        let (point, hit) = self.aim(target, effect).await?;
        self.vet_input(&hit, Input::Press).await?;
        let opens_list =
            presses.button == Button::Left && hit.element.role == "select" && hit.node.ask("holdDropdown").await?;
        self.click_at(point, if opens_list { Presses::PLAIN } else { presses }).await?;
        if opens_list {
            self.open_dropdown(hit.node).await?;
        }
        Ok(())
    }

    pub(super) async fn click_at(&self, point: Point, Presses { button, count, modifiers }: Presses) -> Acted {
        let event = |kind| DispatchMouseEventParams { modifiers: Some(modifiers), ..event(kind, point) };
        let presses = (1..=count).flat_map(|nth| {
            [Kind::MousePressed, Kind::MouseReleased].map(|kind| with_button(event(kind), button, nth))
        });
        self.state().input_live = true;
        self.send(std::iter::once(event(Kind::MouseMoved)).chain(presses)).await
    }

    pub(super) async fn hover(&self, target: Target, effect: &mut ActionResult) -> Acted {
        let (point, _) = self.aim(target, effect).await?;
        self.send([event(Kind::MouseMoved, point)]).await
    }

    pub(super) async fn drag(&self, target: Target, to: Point, effect: &mut ActionResult) -> Acted {
        let (to, (from, hit)) = (self.on_screen(to)?, self.aim(target, effect).await?);
        self.vet_input(&hit, Input::Press).await?;
        self.send([event(Kind::MouseMoved, from), with_button(event(Kind::MousePressed, from), Button::Left, 1)])
            .await?;
        // Each move is awaited, or the browser would merge them into one.
        for step in 1..=DRAG_STEPS {
            let share = f64::from(step) / f64::from(DRAG_STEPS);
            let point = Point { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
            self.send([with_button(event(Kind::MouseMoved, point), Button::Left, 0)]).await?;
        }
        // A drop is taken only where the page has seen the pointer rest.
        self.send([with_button(event(Kind::MouseMoved, to), Button::Left, 0)]).await?;
        self.send([with_button(event(Kind::MouseReleased, to), Button::Left, 1)]).await
    }

    pub(super) async fn scroll(
        &self,
        target: Option<Target>,
        direction: Direction,
        pixels: Option<u32>,
        effect: &mut ActionResult,
    ) -> Acted {
        let distance = |area| distance(area, direction, pixels);
        let viewport = self.tracker.settings.viewport;
        let screen = Rect { x: 0.0, y: 0.0, width: viewport.width.into(), height: viewport.height.into() };
        let Some(target) = target else {
            // A wheel at any fixed spot might zoom a map or move a side list instead, so the page is moved directly.
            return match Survey::of(&self.top_frame().await?, None).await?.main_area(direction) {
                Some((node, area)) => {
                    let (left, top) = distance(area.rect);
                    Ok(node.frame.call("scrollElement", (&node.handle, left, top)).await?)
                }
                // Some pages move only by script, when they see a wheel.
                None => self.wheel(screen.centre(), distance(screen)).await,
            };
        };
        let (point, hit) = self.aim(target, effect).await?;
        let area = nearest_area(&hit.node, direction).await?.unwrap_or(screen);
        let in_sight = Rect { width: area.width.min(screen.width), height: area.height.min(screen.height), ..area };
        self.wheel(point, distance(in_sight)).await
    }

    async fn wheel(&self, point: Point, (across, down): (f64, f64)) -> Acted {
        let wheel =
            DispatchMouseEventParams { delta_x: Some(across), delta_y: Some(down), ..event(Kind::MouseWheel, point) };
        self.send([event(Kind::MouseMoved, point), wheel]).await?;
        // The compositor answers before the page hears of it. Waiting for a frame closes that gap.
        Ok(self.top_frame().await?.call("drawn", ()).await?)
    }

    /// Sent together, they arrive in order without each waiting for a frame.
    async fn send(&self, events: impl IntoIterator<Item = DispatchMouseEventParams>) -> Acted {
        let session = self.tab()?.session;
        delivered(try_join_all(events.into_iter().map(|event| session.call(event))).await)
    }
}

/// The box of what a wheel over this element would move, which may be in an outer frame.
async fn nearest_area(node: &Node, direction: Direction) -> Acted<Option<Rect>> {
    for node in std::iter::once(node).chain(node.frame.owners()) {
        let around: Vec<Area> = node.ask("scrollersAround").await?;
        if let Some(area) = around.iter().find(|area| area.room(direction) > 0) {
            return Ok(Some(area.rect));
        }
    }
    Ok(None)
}

fn distance(area: Rect, direction: Direction, pixels: Option<u32>) -> (f64, f64) {
    let [across, down] = [area.width, area.height].map(|side| pixels.map_or((side * SCROLL_SHARE).round(), f64::from));
    match direction {
        Direction::Up => (0.0, -down),
        Direction::Down => (0.0, down),
        Direction::Left => (-across, 0.0),
        Direction::Right => (across, 0.0),
    }
}

fn event(kind: Kind, point: Point) -> DispatchMouseEventParams {
    DispatchMouseEventParams::new(kind, point.x, point.y)
}

fn with_button(event: DispatchMouseEventParams, button: Button, nth: u32) -> DispatchMouseEventParams {
    let (button, mask) = match button {
        Button::Left => (MouseButton::Left, 1),
        Button::Right => (MouseButton::Right, 2),
        Button::Middle => (MouseButton::Middle, 4),
    };
    let held = if event.r#type == Kind::MouseReleased { 0 } else { mask };
    DispatchMouseEventParams { button: Some(button), buttons: Some(held), click_count: Some(nth.into()), ..event }
}
