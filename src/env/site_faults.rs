//! Decides when an error page ends an episode as the site's fault.
//!
//! Such an episode is left out of the runnable rate, so an agent's own mistake must never count as one.

use url::Url;

use super::view::PastStep;
use crate::domain::observation::{Notice, Observation, PageError, PageErrorKind};
use crate::net::site::Site;
use crate::store::trace::Outcome;

/// An agent that meets the site's errors on this many steps in a row has had its chance to find another way.
const MAX_ERRORS_IN_A_ROW: usize = 3;

pub struct SiteFaults {
    /// The task's start address, and the address that it redirected to.
    start_addresses: Vec<String>,
    /// The site's own errors on the latest steps.
    latest_errors: Vec<PageError>,
    /// The latest page is the error of an address that the agent typed, or an error that this one led to.
    follows_typed_error: bool,
}

impl SiteFaults {
    /// A question has no start address, so no site can be at fault in it.
    pub fn new(start: Option<&Url>) -> Self {
        Self {
            start_addresses: start.iter().map(ToString::to_string).collect(),
            latest_errors: Vec::new(),
            follows_typed_error: false,
        }
    }

    pub fn add_start_address(&mut self, address: &str) {
        self.start_addresses.push(address.to_owned());
    }

    /// Call this once for each observation, with the step that led to it. Returns an outcome if the episode must end.
    pub fn check(&mut self, observation: &Observation, previous: Option<&PastStep>) -> Option<Outcome> {
        let error = observation.trouble.clone().or_else(|| unanswered_navigation(previous?));
        // A link on such an error page, such as "try again", is no better than the address itself.
        self.follows_typed_error = error.as_ref().is_some_and(|error| error.typed || self.follows_typed_error);
        let Some(error) = error.filter(|error| previous.is_none() || self.is_fault_of_site(error)) else {
            self.latest_errors.clear();
            return None;
        };
        let blocks_visitor =
            matches!(error.kind, PageErrorKind::Denial | PageErrorKind::Captcha | PageErrorKind::Queue);
        let is_start_page = previous.is_none() || self.start_addresses.contains(&error.url);
        // If the start page is only missing, the agent may still find its way from there.
        let ends_at_once = blocks_visitor || (is_start_page && error.kind != PageErrorKind::Missing);
        self.latest_errors.push(error);
        self.current().filter(|_| ends_at_once || self.latest_errors.len() >= MAX_ERRORS_IN_A_ROW)
    }

    /// The outcome that charges the site, if the current page is its error. Giving up there is not the agent's failure.
    pub fn current(&self) -> Option<Outcome> {
        use PageErrorKind::*;
        let evidence = self.latest_errors.last()?.clone();
        Some(match evidence.kind {
            Network | Certificate | ServerError | Maintenance | Missing | NotExecutable => {
                Outcome::Unreachable { evidence }
            }
            Forbidden | Denial | Captcha | SecurityProgram | Queue => Outcome::Blocked { evidence },
        })
    }

    fn is_fault_of_site(&self, error: &PageError) -> bool {
        let site = Site::of(&error.url);
        let is_tasks_site = site.is_some() && self.start_addresses.iter().any(|start| Site::of(start) == site);
        // A healthy site answers an invented address with an error, or with an "abnormal access" page.
        let is_about_visitor = error.kind == PageErrorKind::Captcha || matches!(error.status, Some(418 | 429));
        let may_be_agents_mistake =
            error.kind == PageErrorKind::Missing || (self.follows_typed_error && !is_about_visitor);
        is_tasks_site && (!may_be_agents_mistake || self.start_addresses.contains(&error.url))
    }
}

/// A page that never answered leaves the old page on the screen, so only the step's notices show the error.
fn unanswered_navigation(step: &PastStep) -> Option<PageError> {
    let last = step.actions.last()?;
    last.result.notices.iter().find_map(|notice| match notice {
        Notice::NoAnswer { url, typed } => {
            Some(PageError { typed: *typed, ..network_error(url, "no answer".to_owned()) })
        }
        _ => None,
    })
}

/// The outcome of an episode whose start address gave no page.
pub fn unreachable(start: &Url, cause: String) -> Outcome {
    Outcome::Unreachable { evidence: network_error(start.as_str(), cause) }
}

fn network_error(url: &str, evidence: String) -> PageError {
    PageError { kind: PageErrorKind::Network, url: url.to_owned(), status: None, evidence, typed: false }
}
