//! Finds the point on screen that an action's target means, and the element that is there now.

use super::error::{Result, feedback};
use crate::domain::action::{Point, Target};
use crate::domain::observation::ActionResult;
use crate::env::browser::cdp::CdpError;
use crate::env::browser::observe::PageScan;
use crate::env::browser::page::{Hit, Window};

#[derive(Clone, Copy)]
pub struct Locator<'a> {
    pub window: &'a Window,
    /// The scan of the latest observation, whose numbered controls a `ref` refers to.
    pub scan: &'a PageScan,
}

impl Locator<'_> {
    /// Returns the target's point and the element that is there now, and records both in the result.
    pub async fn locate(&self, target: Target, result: &mut ActionResult) -> Result<(Point, Hit)> {
        let point = match target {
            Target::Point(point) => point,
            Target::Ref { number } => self.point_of_control(number).await?,
        };
        self.check_on_screen(point)?;
        result.point = Some(point);
        let hit = self.window.top_frame().await?.hit_at(point).await?;
        result.hit = Some(hit.element.clone());
        Ok((point, hit))
    }

    pub fn check_on_screen(&self, point: Point) -> Result {
        let viewport = self.window.viewport;
        if (0.0..viewport.width.into()).contains(&point.x) && (0.0..viewport.height.into()).contains(&point.y) {
            return Ok(());
        }
        // The message gives no figures, since the model may count in other units.
        Err(feedback("That point is outside the screenshot. Scroll to bring the target into view."))
    }

    async fn point_of_control(&self, number: usize) -> Result<Point> {
        let controls = &self.scan.controls;
        let Some(scanned) = number.checked_sub(1).and_then(|index| controls.get(index)) else {
            let count = controls.len();
            return Err(feedback(format!("There is no control {number}. The list had {count}, numbered from 1.")));
        };
        // The page may have moved while the model thought.
        let frame = &scanned.node.frame;
        let point = match frame.call::<Option<Point>>("locate", (&scanned.node.handle, scanned.point_in_frame)).await {
            Ok(Some(point)) => frame.point_on_screen(point).await?,
            Ok(None) | Err(CdpError::Gone | CdpError::Refused(..)) => None,
            Err(error) => return Err(error.into()),
        };
        point.ok_or_else(|| feedback(format!("Control {number}, {}, is now gone or covered.", scanned.control.element)))
    }
}
