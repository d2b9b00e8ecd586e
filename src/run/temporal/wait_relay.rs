//! Carries the news that workers are waiting, as for a model that is down, through the store to the submitter.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::store::Store;
use crate::net::remote::{WaitListener, WaitNotice};

/// A worker whose next try is this long overdue is gone, and its notice is not shown.
const MAX_DELAY: SignedDuration = SignedDuration::from_mins(5);

/// Puts each of a worker's notices in the store, in place of any other worker's.
pub async fn publish_waits(store: Store, key: String, mut waits: WaitListener) {
    loop {
        let notice = waits.next().await;
        let notice = WaitNotice { message: format!("on {}: {}", machine_name(), notice.message), ..notice };
        let publish = async { store.put(&key, serde_json::to_vec(&notice)?.into()).await };
        if let Err(error) = publish.await {
            tracing::debug!("{error:#}");
        }
    }
}

pub fn machine_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Chooses the notices that the submitter shows.
#[derive(Default)]
pub struct WaitReader {
    shown: Option<WaitNotice>,
}

impl WaitReader {
    /// Returns the workers' latest notice, if it is to be shown.
    pub async fn read(&mut self, store: &Store, key: &str) -> Result<Option<WaitNotice>> {
        let latest = store.get(key).await?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Ok(latest.filter(|notice| self.accept(notice, Timestamp::now())))
    }

    /// All the workers tell of the same outage, so one notice is shown for each pause.
    fn accept(&mut self, notice: &WaitNotice, now: Timestamp) -> bool {
        let announced_try = self.shown.as_ref().and_then(|shown| shown.next_try);
        let is_news = match notice.next_try {
            None => announced_try.is_some(),
            Some(next_try) => {
                let is_stale = now.duration_since(next_try) > MAX_DELAY;
                !is_stale && self.shown.as_ref() != Some(notice) && announced_try.is_none_or(|time| time <= now)
            }
        };
        if is_news {
            self.shown = Some(notice.clone());
        }
        is_news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_notice_is_shown_for_each_pause_and_none_that_is_stale() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut reader = WaitReader::default();
        for (now, next_try, is_shown) in [
            (1000, None, false),
            (1000, Some(100), false),
            (1000, Some(1060), true),
            (1010, Some(1070), false),
            (1061, Some(1060), false),
            (1062, Some(1122), true),
            (1063, None, true),
            (1064, None, false),
        ] {
            let notice = WaitNotice { message: String::new(), next_try: next_try.map(at) };
            assert_eq!(reader.accept(&notice, at(now)), is_shown, "at {now}");
        }
    }
}
