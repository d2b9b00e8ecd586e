//! Spaces out the actions on each public site, across all of a run's episodes. Korean sites ban a fast visitor for hours.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::action::Action;
use crate::site::Site;
use crate::text;

pub struct Pacer {
    pub gap: Duration,
    /// When each site may next be visited.
    free_at: Mutex<HashMap<Site, Instant>>,
    /// Used in place of that, where other processes work on the run too.
    pub shared: Option<Arc<dyn Diary>>,
}

#[async_trait]
pub trait Diary: Send + Sync {
    /// Books a turn that is `gap` from any other at the site, and gives the time until it.
    async fn book(&self, site: &str, gap: Duration) -> Duration;
}

impl Pacer {
    pub fn new(gap: Duration) -> Self {
        Self { gap, free_at: Mutex::default(), shared: None }
    }

    /// Waits for the site's next turn, and gives how long that was.
    pub async fn wait_for(&self, address: &str) -> Duration {
        let now = Instant::now();
        let wait = match (&self.shared, Site::of(address)) {
            (Some(diary), Some(site)) if site.public && !self.gap.is_zero() => diary.book(&site.name, self.gap).await,
            _ => self.book(address, now),
        };
        if wait.is_zero() {
            return wait;
        }
        tokio::time::sleep(wait).await;
        now.elapsed()
    }

    fn book(&self, address: &str, now: Instant) -> Duration {
        let Some(site) = Site::of(address).filter(|site| site.public) else { return Duration::ZERO };
        let mut free_at = self.free_at.lock();
        let turn = free_at.get(&site).map_or(now, |free| now.max(*free));
        free_at.insert(site, turn + self.gap);
        turn - now
    }
}

/// The address that an action may send requests to, if it may send any.
pub fn visited_by(action: &Action, current: String) -> Option<String> {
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
    fn turns_queue_up_on_one_public_site_and_nowhere_else() {
        let (pacer, now) = (Pacer::new(Duration::from_secs(2)), Instant::now());
        let addresses =
            ["https://a.example.com", "https://b.example.com", "https://example.org", "https://example.com"];
        assert_eq!(addresses.map(|address| pacer.book(address, now).as_secs()), [0, 2, 0, 4]);
        assert_eq!(pacer.book("https://example.com", now + Duration::from_secs(9)), Duration::ZERO);
        assert_eq!(["http://127.0.0.1:8000"; 2].map(|address| pacer.book(address, now).as_secs()), [0, 0]);
    }
}
