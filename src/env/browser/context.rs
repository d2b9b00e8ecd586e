//! One episode's view of the browser: its own cookies, tabs and way to the network.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::cdp::browser_protocol::browser::{SetDownloadBehaviorBehavior, SetDownloadBehaviorParams};
use chromiumoxide::cdp::browser_protocol::page::{CaptureScreenshotFormat, CaptureScreenshotParams};
use chromiumoxide::cdp::browser_protocol::target::{
    CreateBrowserContextParams, CreateTargetParams, DisposeBrowserContextParams, GetTargetsParams,
};
use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use futures::future::join_all;
use serde::Deserialize;
use url::Url;

use super::cdp::{CdpError, Listener, Session};
use super::event::TargetInfo;
use super::frame::{Frame, Node};
use super::gate::Gate;
use super::guard::AddressPolicy;
use super::payment::CardWatch;
use super::secrets::Login;
use super::shortcut::Bar;
use super::state::State;
use super::survey::Survey;
use super::tabs::Tab;
use super::tracker::{Tracker, auto_attach};
use super::trouble::Gist;
use super::{Browser, BrowserError, NavigationPolicy, hook, trouble};
use crate::domain::observation::{self, Observation, PageError, Scene};
use crate::files::image::Image;
use crate::store::archive::ArchiveSession;

const JPEG_QUALITY: i64 = 85;
/// A page that is replaced while it is being looked at is looked at again, this often.
const LOOKS: usize = 6;

pub struct BrowserContext {
    pub(super) browser: Session,
    pub(super) tracker: Arc<Tracker>,
    /// From the latest observation, which is what a `ref` refers to.
    pub(super) survey: Survey,
    /// The select whose list is showing.
    pub(super) dropdown: Option<Node>,
    /// A part of the browser's own window that has the keyboard.
    pub(super) bar: Option<Bar>,
    pub(super) cards: CardWatch,
    /// What the latest wait saw as it ended, for the observation that follows it.
    pub(super) settled_on: Option<Sight>,
    gate: Gate,
    _downloads: tempfile::TempDir,
}

pub(super) struct Sight {
    /// The tab and its document.
    page: (String, Option<String>),
    survey: Survey,
    screenshot: Image,
    titles: Vec<TargetInfo>,
}

impl BrowserContext {
    pub(super) async fn new(
        of: &Browser,
        start: Option<&Url>,
        warden: Option<Arc<dyn NavigationPolicy>>,
        archive_session: Arc<ArchiveSession>,
    ) -> Result<Self, BrowserError> {
        let (browser, guard) =
            (of.cdp.browser(), Arc::new(AddressPolicy::new(of.network.clone(), start, archive_session.is_offline())));
        let scratch = of.process.as_ref().map_or_else(std::env::temp_dir, |process| process.scratch().to_owned());
        let (downloads, gate) = (tempfile::tempdir_in(scratch)?, Gate::open(guard.clone()).await?);
        let through_gate = CreateBrowserContextParams {
            dispose_on_detach: Some(true),
            proxy_server: of.gated.then(|| format!("socks5://{}", gate.address)),
            proxy_bypass_list: of.gated.then(|| "<-loopback>".to_owned()),
            ..Default::default()
        };
        let id = browser.call(through_gate).await?.browser_context_id;
        let tracker = Arc::new(Tracker {
            context_id: id.inner().clone(),
            settings: of.settings.clone(),
            timeouts: of.timeouts.clone(),
            guard,
            login: start.and_then(Login::of),
            warden,
            own_pages: Default::default(),
            own_hook: of.process.is_none().then(|| hook::enable(of.gated, &archive_session)),
            archive_session,
            recording: Default::default(),
            shim: Default::default(),
            downloads_folder: downloads.path().to_owned(),
            state: State::new(of.timeouts.clone()).into(),
            changed: Default::default(),
        });
        of.cdp.listen(Arc::downgrade(&(tracker.clone() as Arc<dyn Listener>)));
        let keep_downloads = SetDownloadBehaviorParams {
            browser_context_id: Some(id),
            download_path: Some(downloads.path().display().to_string()),
            events_enabled: Some(true),
            behavior: SetDownloadBehaviorBehavior::AllowAndName,
        };
        tokio::try_join!(browser.call(auto_attach()), browser.call(keep_downloads))?;
        if tracker.own_hook.is_none() {
            browser.call(hook::enable(true, &tracker.archive_session)).await?;
        }
        let (survey, cards) = Default::default();
        let context = Self {
            browser,
            tracker,
            survey,
            dropdown: None,
            bar: None,
            cards,
            settled_on: None,
            gate,
            _downloads: downloads,
        };
        context.new_tab().await?;
        Ok(context)
    }

    /// Asks for a name that leads nowhere, and sees whether the question came to the gate.
    pub(super) async fn reaches_gate(&self) -> anyhow::Result<bool> {
        const NOWHERE: &str = "http://gate.invalid/";
        let frame = self.top_frame().await?;
        frame.evaluate(EvaluateParams::new(format!("fetch('{NOWHERE}').catch(() => 0)"))).await?;
        Ok(self.gate.failure(NOWHERE).is_some())
    }

    pub fn archive_session(&self) -> &ArchiveSession {
        &self.tracker.archive_session
    }

    /// Returns when the episode's archive is whole. It does not need the browser to be alive.
    pub async fn end_recording(&self) -> std::io::Result<()> {
        self.note_cookies().await;
        self.tracker.recording.end(self.archive_session()).await;
        self.archive_session().finish().await
    }

    pub async fn close(self) -> Result<(), BrowserError> {
        self.browser.call(DisposeBrowserContextParams::new(self.tracker.context_id.clone())).await?;
        Ok(())
    }

    /// The address of the current tab.
    pub fn url(&self) -> String {
        self.state().tabs.active().map(|tab| tab.url.clone()).unwrap_or_default()
    }

    /// Whether the current page is one that was given to `show`.
    pub fn shows_own_page(&self) -> bool {
        self.tracker.own_page(&self.url()).is_some()
    }

    /// Whether the current page is a network error or a server's.
    pub fn failed_to_load(&self) -> bool {
        let state = self.state();
        let arrival = state.tabs.active().and_then(|tab| Some(state.traffic.arrival(tab.loader.as_deref()?)));
        arrival.is_some_and(|arrival| arrival.status.map_or(arrival.error.is_some(), |status| status >= 500))
    }

    /// The current tab as it stands. `screenshot` is the name that its picture is to have.
    pub async fn observe(&mut self, screenshot: &str) -> Result<Observation, BrowserError> {
        let (mut looks, mut unfrozen) = (0, false);
        loop {
            looks += 1;
            if self.state().tabs.open.is_empty() {
                self.new_tab().await?;
            }
            self.await_navigation().await?;
            let tab = self.tab()?;
            let seen = self.look(&tab, screenshot).await;
            let is_same = self.tab().is_ok_and(|now| now.id == tab.id && now.loader == tab.loader);
            match seen {
                Ok(observation) if is_same || looks >= LOOKS => {
                    let failure = observation.trouble.as_ref().and_then(|trouble| self.gate.failure(&trouble.url));
                    return failure
                        .filter(|failure| failure.is_proxys)
                        .map_or(Ok(observation), |failure| Err(BrowserError::Proxy(failure.why)));
                }
                Err(CdpError::Timeout(_)) if !unfrozen => {
                    self.unfreeze().await;
                    unfrozen = true;
                }
                Err(error @ (CdpError::Timeout(_) | CdpError::Disconnected)) => return Err(error.into()),
                Err(error) if looks >= LOOKS => return Err(error.into()),
                _ => self.state().traffic.watch(),
            }
            self.settle().await?;
        }
    }

    /// Lists and photographs the tab at once. It changes nothing, so it can be dropped half-way or thrown away.
    pub(super) async fn sight(&self, tab: &Tab) -> Result<Sight, CdpError> {
        let ((screenshot, survey), titles) = tokio::try_join!(self.screenshot_and_survey(tab), self.titles())?;
        Ok(Sight { page: (tab.id.clone(), tab.loader.clone()), survey, screenshot, titles })
    }

    /// A screenshot waits only for the tab's own process to paint, so frames in other processes are waited for first.
    async fn screenshot_and_survey(&self, tab: &Tab) -> Result<(Image, Survey), CdpError> {
        let survey = async { Survey::of(&Frame::top(&self.tracker, tab).await?, None).await };
        if self.state().tabs.frames_of(tab).is_empty() {
            return tokio::try_join!(self.screenshot(tab), survey);
        }
        let survey = survey.await?;
        join_all(survey.isolated.iter().map(|frame| frame.call::<()>("painted", ()))).await;
        Ok((self.screenshot(tab).await?, survey))
    }

    async fn look(&mut self, tab: &Tab, name: &str) -> Result<Observation, CdpError> {
        let Sight { survey, screenshot, titles, .. } = match self.settled_on.take() {
            Some(sight) if sight.page == (tab.id.clone(), tab.loader.clone()) => sight,
            _ => self.sight(tab).await?,
        };
        let screenshot = if survey.shows_pdf() { self.still_picture(tab, screenshot).await? } else { screenshot };
        self.survey = survey;
        let trouble = self.trouble(tab);
        let whole = if self.archive_session().is_retracing { self.all_lines().await? } else { Vec::new() };
        let mut state = self.state();
        let title = |tab: &Tab| {
            let found = titles.iter().find(|info| info.target_id == tab.id);
            crate::text::printable(found.map_or("", |info| &info.title), 200)
        };
        let describe =
            |each: &Tab| observation::Tab { url: each.url.clone(), title: title(each), active: each.id == tab.id };
        Ok(Observation {
            url: state.tabs.with_id(&tab.id).map_or(&tab.url, |now| &now.url).clone(),
            title: title(tab),
            frames: self.main_gists().iter().skip(1).map(|gist| gist.url.clone()).collect(),
            tabs: state.tabs.open.iter().map(describe).collect(),
            screenshot: Some(Image { name: name.to_owned(), ..screenshot }),
            controls: self.survey.controls.iter().map(|listed| listed.control.clone()).collect(),
            text: None,
            scene: Scene { whole, ..self.survey.scene.clone() },
            scroll: self.survey.scroll(),
            notices: state.take_notices(),
            trouble,
        })
    }

    /// The PDF viewer paints with no event or change that a script could see, so it is watched until it stops.
    async fn still_picture(&self, tab: &Tab, mut picture: Image) -> Result<Image, CdpError> {
        for _ in 0..10 {
            tokio::time::sleep(Duration::from_millis(400)).await;
            let next = self.screenshot(tab).await?;
            if std::mem::replace(&mut picture, next).sha256 == picture.sha256 {
                break;
            }
        }
        Ok(picture)
    }

    async fn screenshot(&self, tab: &Tab) -> Result<Image, CdpError> {
        let jpeg = CaptureScreenshotParams {
            format: Some(CaptureScreenshotFormat::Jpeg),
            quality: Some(JPEG_QUALITY),
            ..Default::default()
        };
        let encoded = tab.session.call(jpeg).await?.data;
        let unreadable = |error: &dyn std::fmt::Display| CdpError::Refused("a screenshot".into(), error.to_string());
        let data = BASE64_STANDARD.decode(AsRef::<str>::as_ref(&encoded)).map_err(|error| unreadable(&error))?;
        let reader = image::ImageReader::with_format(std::io::Cursor::new(&data), image::ImageFormat::Jpeg);
        let (size, viewport) =
            (reader.into_dimensions().map_err(|error| unreadable(&error))?, self.tracker.settings.viewport);
        // Every coordinate rests on one pixel of the picture being one of the page.
        if size != (viewport.width, viewport.height) {
            return Err(unreadable(&format!("it is {}x{}, not {viewport}", size.0, size.1)));
        }
        Ok(Image::new(String::new(), size, data))
    }

    async fn titles(&self) -> Result<Vec<TargetInfo>, CdpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Targets {
            target_infos: Vec<TargetInfo>,
        }
        Ok(self.browser.call_as::<Targets, _>(GetTargetsParams::default()).await?.target_infos)
    }

    fn trouble(&self, tab: &Tab) -> Option<PageError> {
        if self.shows_own_page() {
            return None;
        }
        let mut arrival = self.state().traffic.arrival(tab.loader.as_deref()?);
        arrival.error = arrival.error.map(|error| self.gate.failure(&tab.url).map_or(error, |failure| failure.why));
        trouble::classify(&tab.url, &arrival, &self.main_gists())
            .map(|trouble| PageError { typed: tab.typed && trouble.url == tab.url, ..trouble })
    }

    fn main_gists(&self) -> Vec<&Gist> {
        let viewport = self.tracker.settings.viewport;
        self.survey.main_gists((viewport.width * viewport.height).into())
    }

    /// Opens a blank tab and gives it the focus.
    pub(super) async fn new_tab(&self) -> Result<(), CdpError> {
        let browser_context_id = Some(self.tracker.context_id.clone().into());
        let blank = CreateTargetParams { browser_context_id, ..CreateTargetParams::new("about:blank") };
        let id = self.browser.call(blank).await?.target_id.inner().clone();
        if !self.wait_until(Instant::now() + Duration::from_secs(15), |state| state.tabs.with_id(&id).is_some()).await {
            return Err(CdpError::Timeout("a new tab".into()));
        }
        self.state().tabs.focus(&id);
        // Its set-up is answered in order, so this waits for all of it.
        self.top_frame().await.map(drop)
    }

    /// Whether the condition came true in time.
    pub(super) async fn wait_until(&self, deadline: Instant, holds: impl Fn(&mut State) -> bool) -> bool {
        loop {
            let changed = self.tracker.changed.notified();
            if holds(&mut self.state()) {
                return true;
            } else if tokio::time::timeout_at(deadline.into(), changed).await.is_err() {
                return false;
            }
        }
    }

    pub(super) fn state(&self) -> parking_lot::MutexGuard<'_, State> {
        self.tracker.state.lock()
    }

    pub(super) fn tab(&self) -> Result<Tab, CdpError> {
        match self.state().tabs.active() {
            Some(tab) if tab.crashed => Err(CdpError::Crashed),
            tab => tab.cloned().ok_or(CdpError::Gone),
        }
    }

    pub(super) async fn top_frame(&self) -> Result<Frame, CdpError> {
        Frame::top(&self.tracker, &self.tab()?).await
    }
}
