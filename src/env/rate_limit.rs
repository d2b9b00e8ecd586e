//! Spaces out the actions on each public site, across all episodes of a run. Korean sites ban a fast visitor for hours.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::domain::action::Action;
use crate::net::site::Site;
use crate::text;

pub struct RateLimiter {
    /// The least time between two actions on one site.
    pub gap: Duration,
    /// When each site may next be visited.
    free_at: Mutex<HashMap<Site, Instant>>,
    /// Used in place of `free_at` if other processes work on the run too.
    pub shared: Option<Arc<dyn SharedRateLimiter>>,
}

#[async_trait]
pub trait SharedRateLimiter: Send + Sync {
    /// Reserves a visit that is at least `gap` from any other visit to the site. Returns the time until that visit.
    async fn reserve(&self, site: &str, gap: Duration) -> Duration;
}

impl RateLimiter {
    pub fn new(gap: Duration) -> Self {
        Self { gap, free_at: Mutex::default(), shared: None }
    }

    /// Waits until the address may be visited, and returns how long that took.
    pub async fn wait_for(&self, address: &str) -> Duration {
        let now = Instant::now();
        let wait = match (&self.shared, Site::of(address)) {
            (Some(shared), Some(site)) if site.public && !self.gap.is_zero() => {
                shared.reserve(&site.name, self.gap).await
            }
            _ => self.reserve(address, now),
        };
        if wait.is_zero() {
            return wait;
        }
        tokio::time::sleep(wait).await;
        now.elapsed()
    }

    fn reserve(&self, address: &str, now: Instant) -> Duration {
        let Some(site) = Site::of(address).filter(|site| site.public) else { return Duration::ZERO };
        let mut free_at = self.free_at.lock();
        let visit = free_at.get(&site).map_or(now, |free| now.max(*free));
        free_at.insert(site, visit + self.gap);
        visit - now
    }
}

/// The address that an action may send requests to. It is `None` for an action that sends none.
pub fn address_visited_by(action: &Action, current: String) -> Option<String> {
    match action {
        Action::Wait { .. } | Action::Read { .. } | Action::SwitchTab { .. } | Action::CloseTab { .. } => None,
        Action::Goto { url } => Some(text::parse_address(url).map_or(current, String::from)),
        _ => Some(current),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visits_queue_up_on_one_public_site_and_nowhere_else() {
        let limiter = RateLimiter::new(Duration::from_secs(2));
        let now = Instant::now();
        let addresses =
            ["https://a.example.com", "https://b.example.com", "https://example.org", "https://example.com"];
        assert_eq!(addresses.map(|address| limiter.reserve(address, now).as_secs()), [0, 2, 0, 4]);
        assert_eq!(limiter.reserve("https://example.com", now + Duration::from_secs(9)), Duration::ZERO);
        assert_eq!(["http://127.0.0.1:8000"; 2].map(|address| limiter.reserve(address, now).as_secs()), [0, 0]);
    }
}
