//! Clicks, hovers, drags and scrolls, with real input events.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::DispatchMouseEventType::{
    self, MouseMoved, MousePressed, MouseReleased, MouseWheel,
};
use chromiumoxide::cdp::browser_protocol::input::{DispatchMouseEventParams, MouseButton};
use futures::future::try_join_all;

use super::dropdown::Dropdown;
use super::error::{Result, check_delivered, feedback};
use super::keys::parse_modifiers;
use super::locator::Locator;
use crate::domain::action::{Button, Direction, Point, Target};
use crate::domain::observation::{ActionResult, Notice, Rect};
use crate::env::browser::observe::{PageScan, ScrollArea};
use crate::env::browser::page::{Hit, Node, Window};
use crate::env::browser::payment::{InputKind, PaymentGuard};

/// A scroll moves by this share of its area. The rest stays on screen, so that a fixed header hides nothing unseen.
const SCROLL_SHARE: f64 = 0.8;
const DRAG_STEPS: u32 = 12;
/// Libraries tell a drag from a click by how long the button is held before the pointer moves.
const DRAG_HOLD: Duration = Duration::from_millis(550);
/// The button is also held for as long as a timer of up to this length, which its press has set, is running.
const MAX_HOLD_TIMER_MS: u32 = 1200;
const DRAG_STEP_PAUSE: Duration = Duration::from_millis(40);
/// A list ignores the pointer while it slides its items into place, and a map flies on if the pointer was moving.
const DRAG_REST: Duration = Duration::from_millis(250);

/// Which button is clicked, how often, and with which modifier keys.
#[derive(Clone, Copy)]
pub struct Click {
    button: Button,
    count: u32,
    modifiers: i64,
}

impl Click {
    pub const PLAIN: Self = Self { button: Button::Left, count: 1, modifiers: 0 };

    pub fn new(button: Button, count: u32, held_keys: Option<&str>) -> Result<Self> {
        if !(1..=3).contains(&count) {
            return Err(feedback("\"count\" must be 1, 2 or 3."));
        }
        let modifiers = parse_modifiers(held_keys.unwrap_or_default())
            .map_err(|_| feedback("Only Control, Shift and Alt can be held for a click."))?;
        Ok(Self { button, count, modifiers })
    }
}

#[derive(Clone, Copy)]
pub struct Mouse<'a> {
    pub window: &'a Window,
    pub locator: Locator<'a>,
    pub payment_guard: &'a PaymentGuard,
}

impl Mouse<'_> {
    /// Returns what was clicked. A click on a native select opens `dropdown` in place of the browser's own list.
    pub async fn click(
        &self,
        target: Target,
        click: Click,
        dropdown: &mut Dropdown,
        result: &mut ActionResult,
    ) -> Result<Hit> {
        let (point, hit) = self.locator.locate(target, result).await?;
        self.payment_guard.check_input(&hit, InputKind::Press).await?;
        if click.button == Button::Left && Dropdown::intercept_click(&hit).await? {
            self.click_at(point, Click::PLAIN).await?;
            if hit.node.frame.call("hasInterceptedClick", ()).await? {
                dropdown.open(self.window, hit.node.clone()).await?;
            }
        } else {
            self.click_at(point, click).await?;
        }
        Ok(hit)
    }

    /// The caller must have asked the payment guard.
    pub(super) async fn click_at(&self, point: Point, Click { button, count, modifiers }: Click) -> Result {
        let mut events = vec![mouse_event(MouseMoved, point)];
        for click_count in 1..=count {
            events.push(button_event(MousePressed, point, button, click_count));
            events.push(button_event(MouseReleased, point, button, click_count));
        }
        for event in &mut events {
            event.modifiers = Some(modifiers);
        }
        self.window.state.lock().input_in_progress = true;
        self.send(events).await
    }

    pub async fn hover(&self, target: Target, result: &mut ActionResult) -> Result {
        let (point, hit) = self.locator.locate(target, result).await?;
        let tooltip: Option<String> = hit.node.call("tooltipOf").await?;
        if let Some(text) = tooltip {
            self.window.state.add_notice(Notice::Tooltip { text });
        }
        self.send([mouse_event(MouseMoved, point)]).await
    }

    pub async fn drag(&self, target: Target, to: Point, result: &mut ActionResult) -> Result {
        self.locator.check_on_screen(to)?;
        let (from, hit) = self.locator.locate(target, result).await?;
        self.payment_guard.check_input(&hit, InputKind::Press).await?;
        self.send([mouse_event(MouseMoved, from), button_event(MousePressed, from, Button::Left, 1)]).await?;
        let holding = hit.node.frame.call::<()>("waitForTimers", (MAX_HOLD_TIMER_MS,));
        // The button must be released even if the press has replaced the page.
        _ = tokio::join!(holding, tokio::time::sleep(DRAG_HOLD));
        for step in 1..=DRAG_STEPS {
            let share = f64::from(step) / f64::from(DRAG_STEPS);
            let point = Point { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
            self.send([button_event(MouseMoved, point, Button::Left, 0)]).await?;
            tokio::time::sleep(DRAG_STEP_PAUSE).await;
        }
        // A drop is taken only where the page has seen the pointer rest. A hand trembles a little meanwhile.
        for point in [Point { x: to.x + 1.0, ..to }, to] {
            tokio::time::sleep(DRAG_REST / 2).await;
            self.send([button_event(MouseMoved, point, Button::Left, 0)]).await?;
        }
        self.send([button_event(MouseReleased, to, Button::Left, 1)]).await
    }

    /// Scrolls what is under the target, or else the page.
    pub async fn scroll(
        &self,
        target: Option<Target>,
        direction: Direction,
        pixels: Option<u32>,
        result: &mut ActionResult,
    ) -> Result {
        let Some(target) = target else { return self.scroll_page(direction, pixels).await };
        let screen = self.screen();
        let (point, hit) = self.locator.locate(target, result).await?;
        let area = nearest_scroll_area(&hit.node, direction).await?.unwrap_or(screen);
        let visible = Rect { width: area.width.min(screen.width), height: area.height.min(screen.height), ..area };
        self.turn_wheel(point, ScrollDelta::new(visible, direction, pixels)).await
    }

    /// A wheel at any fixed spot might zoom a map or move a side list instead, so the page is moved directly.
    async fn scroll_page(&self, direction: Direction, pixels: Option<u32>) -> Result {
        let scan = PageScan::of(&self.window.top_frame().await?, None).await?;
        if let Some((node, area)) = scan.main_scroll_area(direction) {
            let delta = ScrollDelta::new(area.rect, direction, pixels);
            return Ok(node.frame.call("scrollElement", (&node.handle, delta.x, delta.y)).await?);
        }
        // Some pages move only by script, when they see a wheel.
        let screen = self.screen();
        self.turn_wheel(screen.centre(), ScrollDelta::new(screen, direction, pixels)).await
    }

    async fn turn_wheel(&self, point: Point, delta: ScrollDelta) -> Result {
        let wheel = DispatchMouseEventParams {
            delta_x: Some(delta.x),
            delta_y: Some(delta.y),
            ..mouse_event(MouseWheel, point)
        };
        self.send([mouse_event(MouseMoved, point), wheel]).await?;
        // The compositor answers before the page hears of the wheel. Waiting for the next draw closes that gap.
        Ok(self.window.top_frame().await?.call("waitForDraw", ()).await?)
    }

    /// Sends the events together. They then arrive in order, without each waiting for a draw.
    async fn send(&self, events: impl IntoIterator<Item = DispatchMouseEventParams>) -> Result {
        let session = self.window.active_tab()?.session;
        check_delivered(try_join_all(events.into_iter().map(|event| session.call(event))).await)
    }

    fn screen(&self) -> Rect {
        let viewport = self.window.viewport;
        Rect { x: 0.0, y: 0.0, width: viewport.width.into(), height: viewport.height.into() }
    }
}

/// How many pixels to scroll to the right and down.
struct ScrollDelta {
    x: f64,
    y: f64,
}

impl ScrollDelta {
    fn new(area: Rect, direction: Direction, pixels: Option<u32>) -> Self {
        let distance = |side: f64| pixels.map_or((side * SCROLL_SHARE).round(), f64::from);
        match direction {
            Direction::Up => Self { x: 0.0, y: -distance(area.height) },
            Direction::Down => Self { x: 0.0, y: distance(area.height) },
            Direction::Left => Self { x: -distance(area.width), y: 0.0 },
            Direction::Right => Self { x: distance(area.width), y: 0.0 },
        }
    }
}

/// Returns the box of what a wheel over this element would move, which may be in an outer frame.
async fn nearest_scroll_area(node: &Node, direction: Direction) -> Result<Option<Rect>> {
    for node in std::iter::once(node).chain(node.frame.owners()) {
        let areas: Vec<ScrollArea> = node.call("scrollersAround").await?;
        if let Some(area) = areas.iter().find(|area| area.room(direction) > 0) {
            return Ok(Some(area.rect));
        }
    }
    Ok(None)
}

fn mouse_event(kind: DispatchMouseEventType, point: Point) -> DispatchMouseEventParams {
    DispatchMouseEventParams::new(kind, point.x, point.y)
}

fn button_event(
    kind: DispatchMouseEventType,
    point: Point,
    button: Button,
    click_count: u32,
) -> DispatchMouseEventParams {
    let (button, mask) = match button {
        Button::Left => (MouseButton::Left, 1),
        Button::Right => (MouseButton::Right, 2),
        Button::Middle => (MouseButton::Middle, 4),
    };
    DispatchMouseEventParams {
        button: Some(button),
        buttons: Some(if kind == MouseReleased { 0 } else { mask }),
        click_count: Some(click_count.into()),
        ..mouse_event(kind, point)
    }
}
