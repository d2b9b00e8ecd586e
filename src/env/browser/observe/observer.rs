//! Builds an observation from a snapshot and from the context's state.

use super::page_error::{self, FrameSummary};
use super::scan::PageScan;
use super::snapshot::PageSnapshot;
use super::text::all_lines;
use crate::domain::observation::{self, Observation, PageContent, PageError};
use crate::env::browser::cdp::Result;
use crate::env::browser::cdp::event::TargetInfo;
use crate::env::browser::network::{OwnPages, SocksProxy};
use crate::env::browser::page::Window;
use crate::env::browser::state::Tab;
use crate::files::image::Image;
use crate::text::printable;

const MAX_TITLE_CHARS: usize = 200;

pub struct Observer<'a> {
    pub window: &'a Window,
    pub own_pages: &'a OwnPages,
    /// The proxy knows why a server could not be reached.
    pub socks_proxy: &'a SocksProxy,
    /// All that the agent has typed, in folded form.
    pub typed_text: &'a str,
    /// Whether the scene also gets the text that is off screen, which the comparison in a replay needs.
    pub reads_whole_page: bool,
}

impl Observer<'_> {
    /// Returns the observation, and the scan that its numbered controls come from. It takes the pending notices.
    pub async fn observe(
        &self,
        tab: &Tab,
        mut snapshot: PageSnapshot,
        screenshot_name: &str,
    ) -> Result<(Observation, PageScan)> {
        snapshot.wait_for_pdf(self.window).await?;
        let PageSnapshot { mut scan, screenshot, targets, .. } = snapshot;
        scan.keep_named_controls_listed();
        let viewport = self.window.viewport;
        let main_frames = scan.main_frames((viewport.width * viewport.height).into());
        let page_error = self.page_error(tab, &main_frames);
        let whole = if self.reads_whole_page { all_lines(self.window).await? } else { Vec::new() };

        let mut state = self.window.state.lock();
        let describe_tab = |open: &Tab| observation::TabSummary {
            url: open.url.clone(),
            title: title_of(open, &targets),
            active: open.id == tab.id,
        };
        let observation = Observation {
            url: state.tabs.get(&tab.id).unwrap_or(tab).url.clone(),
            title: title_of(tab, &targets),
            frames: main_frames.iter().skip(1).map(|frame| frame.url.clone()).collect(),
            tabs: state.tabs.open.iter().map(describe_tab).collect(),
            screenshot: Some(Image { name: screenshot_name.to_owned(), ..screenshot }),
            controls: scan.controls.iter().map(|scanned| scanned.control.clone()).collect(),
            text: None,
            scene: PageContent { whole, ..scan.scene.clone() },
            scroll: Some(scan.scroll()),
            notices: state.take_notices(),
            trouble: page_error,
        };
        Ok((observation, scan))
    }

    fn page_error(&self, tab: &Tab, main_frames: &[&FrameSummary]) -> Option<PageError> {
        if self.own_pages.contains(&self.window.url()) {
            return None;
        }
        let mut result = self.window.state.lock().traffic.document_result(tab.loader_id.as_deref()?);
        // The browser sees only that its proxy failed, so the proxy's reason is the better one.
        if result.error.is_some()
            && let Some(failure) = self.socks_proxy.failure(&tab.url)
        {
            result.error = Some(failure.reason);
        }
        let error = page_error::classify(&tab.url, &result, main_frames, self.typed_text)?;
        Some(PageError { typed: tab.is_typed_address, ..error })
    }
}

fn title_of(tab: &Tab, targets: &[TargetInfo]) -> String {
    let target = targets.iter().find(|target| target.target_id == tab.id);
    printable(target.map_or("", |target| &target.title), MAX_TITLE_CHARS)
}
