//! Takes a tab's screenshot, and the scan that goes with it.

use std::fmt::Display;
use std::io::Cursor;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::cdp::browser_protocol::page::{CaptureScreenshotFormat, CaptureScreenshotParams};
use chromiumoxide::cdp::browser_protocol::target::GetTargetsParams;
use futures::future::join_all;
use image::{ImageFormat, ImageReader};
use serde::Deserialize;

use super::scan::PageScan;
use crate::env::browser::cdp::event::TargetInfo;
use crate::env::browser::cdp::{CdpError, Result};
use crate::env::browser::page::{Frame, Window};
use crate::env::browser::state::Tab;
use crate::files::image::Image;

const JPEG_QUALITY: i64 = 85;
const PDF_POLL_INTERVAL: Duration = Duration::from_millis(400);
const MAX_PDF_POLLS: usize = 10;
/// An animation begins and ends with a frame, so it may take this much longer than it says.
const SLIDE_MARGIN: Duration = Duration::from_millis(50);

/// What a tab showed at one time.
pub struct PageSnapshot {
    tab: Tab,
    pub taken: Instant,
    pub(super) scan: PageScan,
    pub(super) screenshot: Image,
    /// All the browser's targets, which give the titles of the tabs.
    pub(super) targets: Vec<TargetInfo>,
}

impl PageSnapshot {
    /// Scans the tab and takes its screenshot: side by side, or one after the other if it has cross-site frames.
    ///
    /// This changes nothing in the page, so it can be cancelled half-way, and its result can be thrown away.
    pub async fn take(window: &Window, tab: &Tab) -> Result<Self> {
        let taken = Instant::now();
        let ((screenshot, scan), targets) = tokio::try_join!(screenshot_and_scan(window, tab), targets(window))?;
        Ok(Self { tab: tab.clone(), taken, scan, screenshot, targets })
    }

    /// If this shows a carousel half-way between two slides, takes another when that has come to rest.
    pub async fn with_slides_at_rest(self, window: &Window) -> Result<Self> {
        if self.scan.slides_ms == 0 {
            return Ok(self);
        }
        tokio::time::sleep(Duration::from_millis(self.scan.slides_ms) + SLIDE_MARGIN).await;
        Self::take(window, &self.tab).await
    }

    /// Returns whether this is a snapshot of the document that the tab has now.
    pub fn is_of(&self, tab: &Tab) -> bool {
        self.tab.has_same_document(tab)
    }

    /// If the tab shows a PDF, takes new screenshots until two in a row are the same.
    ///
    /// The PDF viewer paints with no event or change that a script could see.
    pub(super) async fn wait_for_pdf(&mut self, window: &Window) -> Result<()> {
        if !self.scan.shows_pdf() {
            return Ok(());
        }
        for _ in 0..MAX_PDF_POLLS {
            tokio::time::sleep(PDF_POLL_INTERVAL).await;
            let next = screenshot(window, &self.tab).await?;
            if next.sha256 == self.screenshot.sha256 {
                break;
            }
            self.screenshot = next;
        }
        Ok(())
    }
}

async fn screenshot_and_scan(window: &Window, tab: &Tab) -> Result<(Image, PageScan)> {
    let scanning = async { PageScan::of(&Frame::top(&window.state, tab).await?, None).await };
    if window.state.lock().tabs.cross_site_frames(tab).is_empty() {
        return tokio::try_join!(screenshot(window, tab), scanning);
    }
    // A screenshot waits only for the tab's own process to paint, so frames in other processes are waited for first.
    let scan = scanning.await?;
    join_all(scan.cross_site_frames.iter().map(|frame| frame.call::<()>("waitForPaint", ()))).await;
    Ok((screenshot(window, tab).await?, scan))
}

async fn screenshot(window: &Window, tab: &Tab) -> Result<Image> {
    let params = CaptureScreenshotParams {
        format: Some(CaptureScreenshotFormat::Jpeg),
        quality: Some(JPEG_QUALITY),
        ..Default::default()
    };
    let encoded = tab.session.call(params).await?.data;
    let jpeg = BASE64_STANDARD.decode(AsRef::<str>::as_ref(&encoded)).map_err(unusable_screenshot)?;
    let reader = ImageReader::with_format(Cursor::new(&jpeg), ImageFormat::Jpeg);
    let (width, height) = reader.into_dimensions().map_err(unusable_screenshot)?;
    // Every coordinate rests on one pixel of the picture being one pixel of the page.
    let viewport = window.viewport;
    if width != viewport.width || height != viewport.height {
        return Err(unusable_screenshot(format!("it is {width}x{height}, not {viewport}")));
    }
    Ok(Image::new(String::new(), (width, height), jpeg))
}

fn unusable_screenshot(reason: impl Display) -> CdpError {
    CdpError::Refused("a screenshot".into(), reason.to_string())
}

async fn targets(window: &Window) -> Result<Vec<TargetInfo>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct TargetList {
        target_infos: Vec<TargetInfo>,
    }
    let list: TargetList = window.browser.call_as(GetTargetsParams::default()).await?;
    Ok(list.target_infos)
}
