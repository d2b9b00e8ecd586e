//! Gathers the controls, scrolling areas and text of every visible frame, in the screen's own pixels.

use futures::future::join_all;
use serde::Deserialize;

use super::listeners::inspect_elements;
use super::page_error::FrameSummary;
use crate::domain::action::{Direction, Point};
use crate::domain::observation::{Control, PageContent, Rect, ScrollPosition};
use crate::env::browser::cdp::{CdpError, Result};
use crate::env::browser::page::{Frame, Node};
use crate::store::archive::AnimationTimes;

/// A scrolling area with this share of the largest one's size, or a frame with this share of the screen, is a main part
/// of the page. A smaller one is a side panel or an advert.
const MAIN_PART_SHARE: f64 = 0.4;

/// What is on screen in a frame and in the frames inside it.
#[derive(Default)]
pub struct PageScan {
    pub controls: Vec<ScannedControl>,
    pub scene: PageContent,
    pub animations: AnimationTimes,
    /// The milliseconds until the carousels that are turning have come to rest.
    pub slides_ms: u64,
    /// The visible frames that have a process of their own.
    pub cross_site_frames: Vec<Frame>,
    scroll_areas: Vec<(Node, ScrollArea)>,
    /// The top frame is first.
    frames: Vec<ScannedFrame>,
}

pub struct ScannedControl {
    pub control: Control,
    pub node: Node,
    /// The control's point in its own frame's pixels.
    pub point_in_frame: Point,
}

struct ScannedFrame {
    /// The visible part of the frame, or `None` for the top frame.
    clip: Option<Rect>,
    summary: FrameSummary,
}

/// A part of the page that scrolls.
#[derive(Deserialize)]
pub struct ScrollArea {
    handle: String,
    room: ScrollRoom,
    pub rect: Rect,
    /// Whether the area is in a fixed layer over the middle of the screen.
    #[serde(default)]
    modal: bool,
}

#[derive(Deserialize)]
struct ScrollRoom {
    up: u32,
    down: u32,
    left: u32,
    right: u32,
}

impl ScrollArea {
    /// Returns how many pixels the area can still scroll in this direction.
    pub fn room(&self, direction: Direction) -> u32 {
        match direction {
            Direction::Up => self.room.up,
            Direction::Down => self.room.down,
            Direction::Left => self.room.left,
            Direction::Right => self.room.right,
        }
    }
}

/// What `scan.js` says of one frame.
#[derive(Deserialize)]
struct FrameScan {
    elements: Vec<ScannedElement>,
    scrollers: Vec<ScrollArea>,
    summary: FrameSummary,
    scene: PageContent,
    animations: AnimationTimes,
    slides_ms: u64,
}

/// A control, or a frame element with the part of it that is visible.
#[derive(Deserialize)]
struct ScannedElement {
    handle: String,
    control: Option<Control>,
    clip: Option<Rect>,
}

impl PageScan {
    /// Scans the part of the frame that is within `clip`, or else all of it.
    pub async fn of(frame: &Frame, clip: Option<Rect>) -> Result<Self> {
        let listeners = inspect_elements(frame, clip).await?;
        let FrameScan { elements, scrollers, summary, scene, animations, slides_ms } =
            frame.call("scanFrame", (clip, listeners)).await?;
        let scroll_areas = scrollers.into_iter().map(|area| (frame.node(area.handle.clone()), area)).collect();
        let frames = vec![ScannedFrame { clip, summary }];
        let mut scan = Self { scene, animations, slides_ms, scroll_areas, frames, ..Self::default() };
        for part in join_all(elements.into_iter().map(|element| Self::of_element(frame, element))).await {
            scan.append(part);
        }
        Ok(scan)
    }

    async fn of_element(frame: &Frame, element: ScannedElement) -> Self {
        let node = frame.node(element.handle);
        if let Some(control) = element.control {
            let scanned = ScannedControl { point_in_frame: control.point, control, node };
            return Self { controls: vec![scanned], ..Self::default() };
        }
        // A frame that is loading, hung or gone has nothing to list.
        let scan = Box::pin(Self::of_subframe(node, element.clip)).await;
        scan.inspect_err(|error| tracing::debug!("{error}")).unwrap_or_default()
    }

    /// Scans the content of a frame element, in its parent's pixels. Whatever the parent covers is left out.
    async fn of_subframe(owner: Node, clip: Option<Rect>) -> Result<Self> {
        let content = owner.content_frame().await?;
        let mut scan = Self::of(&content, clip).await?;
        if content.session.id() != owner.frame.session.id() {
            scan.cross_site_frames.push(content);
        }
        let mut points: Vec<_> = scan.controls.iter().map(|scanned| scanned.control.point).collect();
        points.extend(scan.scroll_areas.iter().map(|(_, area)| area.rect.centre()));
        let placement = owner.frame_placement(&points).await?.ok_or(CdpError::Gone)?;
        let mut exposed = placement.exposed.iter().copied();
        scan.controls.retain_mut(|ScannedControl { control, .. }| {
            control.point = placement.point_in_parent(control.point);
            control.rect = placement.rect_in_parent(control.rect);
            exposed.next() == Some(true)
        });
        scan.scroll_areas.retain_mut(|(_, area)| {
            area.rect = placement.rect_in_parent(area.rect);
            exposed.next() == Some(true)
        });
        for line in &mut scan.scene.lines {
            line.rect = placement.rect_in_parent(line.rect);
        }
        for rect in &mut scan.scene.moving {
            *rect = placement.rect_in_parent(*rect);
        }
        Ok(scan)
    }

    fn append(&mut self, other: Self) {
        self.controls.extend(other.controls);
        self.cross_site_frames.extend(other.cross_site_frames);
        self.scroll_areas.extend(other.scroll_areas);
        self.frames.extend(other.frames);
        self.scene.lines.extend(other.scene.lines);
        self.scene.moving.extend(other.scene.moving);
        self.animations.extend(other.animations);
        self.slides_ms = self.slides_ms.max(other.slides_ms);
    }

    /// Moves the controls without a name, such as a heat map's cells, to the end, if a prompt has no room for all.
    pub fn keep_named_controls_listed(&mut self) {
        if self.controls.len() > Control::MAX_LISTED {
            self.controls.sort_by_key(|scanned| scanned.control.element.label.is_empty());
        }
    }

    /// Returns what "scroll the page" moves: a dialog over the page, or else the largest main area that can still move.
    pub fn main_scroll_area(&self, direction: Direction) -> Option<&(Node, ScrollArea)> {
        let largest = self.scroll_areas.iter().map(|(_, area)| area.rect.area()).fold(0.0, f64::max);
        let is_main = |area: &ScrollArea| area.modal || area.rect.area() >= MAIN_PART_SHARE * largest;
        let movable = self.scroll_areas.iter().filter(|(_, area)| is_main(area) && area.room(direction) > 0);
        movable.max_by_key(|(_, area)| (area.modal, area.rect.area() as u64))
    }

    /// Returns how much of the page is above and below the screen.
    pub fn scroll(&self) -> ScrollPosition {
        let room = |direction| self.main_scroll_area(direction).map_or(0, |(_, area)| area.room(direction));
        ScrollPosition { above: room(Direction::Up), below: room(Direction::Down) }
    }

    pub fn shows_pdf(&self) -> bool {
        self.frames.iter().any(|frame| frame.summary.pdf)
    }

    /// Returns the summary of the top frame, and then those of the frames that fill much of the screen.
    pub fn main_frames(&self, screen_area: f64) -> Vec<&FrameSummary> {
        let is_main =
            |frame: &&ScannedFrame| frame.clip.is_none_or(|clip| clip.area() >= MAIN_PART_SHARE * screen_area);
        self.frames.iter().filter(is_main).map(|frame| &frame.summary).collect()
    }
}
