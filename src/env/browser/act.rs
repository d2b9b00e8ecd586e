//! Carries out one action, once, and says what came of it. A failed action is feedback for the agent, not an error.

use std::time::Duration;

use super::cdp::CdpError;
use super::frame::Hit;
use super::mouse::Presses;
use super::{BrowserContext, BrowserError};
use crate::domain::action::{Action, Point, Target};
use crate::domain::observation::ActionResult;

const LONGEST_WAIT: f64 = 30.0;

pub(super) type Acted<T = ()> = Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// In words for the agent.
    #[error("{0}")]
    Feedback(String),
    /// The notices say why.
    #[error("held back")]
    HeldBack,
    #[error(transparent)]
    Browser(#[from] CdpError),
}

pub(super) fn fail<T>(feedback: impl Into<String>) -> Acted<T> {
    Err(Failure::Feedback(feedback.into()))
}

impl BrowserContext {
    /// Returns when the page has settled.
    pub async fn act(&mut self, action: &Action) -> Result<ActionResult, BrowserError> {
        let mut effect = ActionResult::default();
        match self.perform(action, &mut effect).await {
            Ok(()) | Err(Failure::HeldBack) => {}
            Err(Failure::Feedback(feedback)) => effect.error = Some(feedback),
            Err(Failure::Browser(CdpError::Timeout(_))) => self.unfreeze().await,
            Err(Failure::Browser(error @ (CdpError::Gone | CdpError::Refused(..)))) => {
                effect.error = Some(
                    "The page changed meanwhile, so this may not have been done. Look before you repeat it.".to_owned(),
                );
                effect.cause = Some(error.to_string());
            }
            Err(Failure::Browser(error)) => return Err(error.into()),
        }
        effect.settled = Some(self.settle().await?);
        effect.notices = self.state().take_notices();
        Ok(effect)
    }

    async fn perform(&mut self, action: &Action, effect: &mut ActionResult) -> Acted {
        if let Action::Wait { seconds } = action {
            let pause = Duration::try_from_secs_f64(seconds.min(LONGEST_WAIT));
            tokio::time::sleep(pause.or(fail("\"seconds\" cannot be negative."))?).await;
        }
        if self.state().tabs.open.is_empty() {
            self.new_tab().await?;
        }
        self.begin_watch().await?;
        if self.use_bar(action).await? || self.use_dropdown(action, effect).await? {
            return Ok(());
        }
        match action {
            Action::Click { target, button, count, held } => {
                self.click(*target, Presses::new(*button, *count, held.as_deref())?, effect).await
            }
            Action::Hover { target } => self.hover(*target, effect).await,
            Action::Drag { target, to } => self.drag(*target, *to, effect).await,
            Action::Scroll { target, direction, pixels } => self.scroll(*target, *direction, *pixels, effect).await,
            Action::Type { target, text, enter } => self.type_text(*target, text, *enter, effect).await,
            Action::Select { target, option } => self.select(*target, option, effect).await,
            Action::Press { keys } => self.press(keys).await,
            Action::Goto { url } => self.goto(url).await,
            Action::Back => self.travel(-1).await,
            Action::Forward => self.travel(1).await,
            Action::SwitchTab { tab } => self.switch_tab(*tab),
            Action::CloseTab { tab } => self.close_tab(*tab).await,
            Action::Read { page } => self.read(*page).await.map(|excerpt| effect.read = Some(excerpt)),
            Action::Imported { .. } => fail("Another harness's action cannot be carried out."),
            Action::Wait { .. } | Action::Search { .. } | Action::Answer { .. } | Action::GiveUp { .. } => Ok(()),
        }
    }

    /// Finds the target's point and what is there now, and records both.
    pub(super) async fn aim(&self, target: Target, effect: &mut ActionResult) -> Acted<(Point, Hit)> {
        let point = self.point_of(target).await?;
        effect.point = Some(point);
        let hit = self.top_frame().await?.hit_at(point).await?;
        effect.hit = Some(hit.element.clone());
        Ok((point, hit))
    }

    pub(super) async fn point_of(&self, target: Target) -> Acted<Point> {
        let number = match target {
            Target::Point(point) => return self.on_screen(point),
            Target::Ref { number } => number,
        };
        let controls = &self.survey.controls;
        let Some(listed) = number.checked_sub(1).and_then(|index| controls.get(index)) else {
            return fail(format!("There is no control {number}. The list had {}, numbered from 1.", controls.len()));
        };
        // The page may have moved while the model thought.
        let frame = &listed.node.frame;
        let found = match frame.call::<Option<Point>>("locate", (&listed.node.handle, listed.local)).await {
            Ok(Some(point)) => frame.point_on_screen(point).await?,
            Ok(None) | Err(CdpError::Gone | CdpError::Refused(..)) => None,
            Err(error) => return Err(error.into()),
        };
        match found {
            Some(point) => self.on_screen(point),
            None => fail(format!("Control {number}, {}, is now gone or covered.", listed.control.element)),
        }
    }

    pub(super) fn on_screen(&self, point: Point) -> Acted<Point> {
        let viewport = self.tracker.settings.viewport;
        if (0.0..viewport.width.into()).contains(&point.x) && (0.0..viewport.height.into()).contains(&point.y) {
            return Ok(point);
        }
        // It gives no figures, since the model may count in other units.
        fail("That point is outside the screenshot. Scroll to bring the target into view.")
    }
}

/// Input that closes its own window gets no reply, and has still been delivered.
pub(super) fn delivered<T>(sent: Result<T, CdpError>) -> Acted {
    match sent {
        Ok(_) | Err(CdpError::Gone) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
