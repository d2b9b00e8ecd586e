//! One try at a job: wires the parts together, plays the episode, and applies the rulings that need no model.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use super::{Finished, Job, Player, Workshop, check};
use crate::agent::{Agent, Reference};
use crate::archive::Tape;
use crate::browser::{Browser, Context};
use crate::episode::{self, Ending, Played, Stage};
use crate::judge;
use crate::replay::Original;
use crate::search::Desk;
use crate::settings::Limits;
use crate::task::Task;
use crate::trace::{Culprit, Episode, Recorder, Step};
use crate::verdict::Verdict;

pub struct Attempt<'a> {
    pub workshop: &'a Workshop,
    pub job: &'a Job,
    /// The earlier episode that it stands on.
    pub original: Option<&'a Original<'a>>,
    /// What is repeated takes as long as it did.
    pub is_paced: bool,
}

impl Attempt<'_> {
    /// `spare` is the worker's browser, which is left there only if it can be trusted with another episode.
    pub async fn make(
        &self,
        spare: &mut Option<Browser>,
        recorder: &mut Recorder,
        on_step: &(dyn Fn(&Step) + Sync),
    ) -> Result<Finished> {
        let (Workshop { pacer, searcher, .. }, settings, task) = (self.workshop, self.workshop.settings(), self.task());
        let mut browser = match spare.take() {
            None => self.workshop.launch().await?,
            spare => spare,
        };
        let (started, version) = (Timestamp::now(), browser.as_ref().map(|browser| browser.version.clone()));
        let tape = Arc::new(self.tape(recorder)?);
        let desk = Desk::new(searcher.clone(), &settings.search, &task);
        let (mut agent, desk) =
            (self.agent(&tape)?, Arc::new(desk.repeating(self.original.map_or(&[], Original::repeated))));
        let context = match &mut browser {
            Some(browser) => {
                browser.context(task.brief.start_url.as_ref(), Some(desk.clone()), tape.clone()).await.map(Some)
            }
            None => Ok(None),
        };
        let (played, checked) = match context {
            Ok(mut context) => {
                let stage = Stage {
                    brief: &task.brief.without_login(),
                    limits: self.limits(),
                    region: &settings.browser.region,
                    agent: &mut *agent,
                    browser: context.as_mut(),
                    desk: &desk,
                    pacer,
                    recorder,
                    on_step,
                };
                let played = episode::play(stage).await?;
                let (checked, is_sound) = self.close(context, &played).await?;
                *spare = browser.filter(|_| is_sound);
                (played, checked)
            }
            Err(error) => (Played::from(Ending::error(Culprit::Browser, error)), None),
        };
        if version.is_some() {
            recorder.keep_secrets(&tape.secrets.lock())?;
        }
        let Played { ending: Ending { outcome, answer, confidence }, totals, last, last_words, served_model } = played;
        let mut episode = Episode {
            repeat: self.job.repeat,
            attempt: recorder.attempt,
            response: last_words.filter(|_| answer.is_some() && version.is_none()),
            answer,
            confidence,
            totals,
            started,
            browser: version,
            served_model,
            seed: tape.seed.clone().filter(|_| !settings.browser.no_shim),
            clock: self.original.filter(|_| tape.is_offline()).map(|original| original.episode.page_time()),
            archive: tape.served(),
            last,
            ..Episode::bare(task, outcome)
        };
        if let Some(original) = self.original {
            let compare = || original.compare(&self.workshop.writer.run, &episode, checked.as_ref());
            let (fidelity, picture) = tokio::task::block_in_place(compare)?.unzip();
            picture.flatten().iter().try_for_each(|picture| recorder.save(picture))?;
            episode.replay = fidelity;
        }
        Ok(Finished { verdict: checked.or_else(|| judge::by_matching(&episode)), episode })
    }

    /// On recorded pages, it is the day on which they were recorded.
    fn task(&self) -> Task {
        let mut task = Task::clone(&self.job.task);
        let recorded =
            self.original.filter(|_| self.workshop.settings().archive.is_offline()).map(|original| &original.episode);
        task.brief.today = task.brief.today.or(recorded.map(|episode| {
            episode.task.brief.today.unwrap_or(self.workshop.settings().browser.region.date_at(episode.started))
        }));
        task
    }

    /// A replay ends where its original did, and not by a limit of its own.
    fn limits(&self) -> Limits {
        let settings = self.workshop.settings();
        let none = Limits { max_steps: usize::MAX, max_seconds: None, ..settings.limits };
        if settings.archive.replay { none } else { settings.limits }
    }

    fn tape(&self, recorder: &Recorder) -> Result<Tape> {
        let settings = self.workshop.settings();
        let path = (!settings.archive.no_record && settings.search.needs_browser()).then(|| recorder.archive_path());
        let tape = Tape::new(path.as_deref(), self.original.and_then(|original| original.episode.seed.clone()))?;
        let task = &self.job.task;
        let opened = task.rubric.check.iter().flat_map(|condition| &condition.open);
        task.brief.start_url.iter().chain(opened).for_each(|address| tape.secrets.lock().add_start_address(address));
        match self.original {
            Some(original) => original.serve(tape, self.is_paced),
            None => Ok(tape),
        }
    }

    fn agent(&self, tape: &Arc<Tape>) -> Result<Box<dyn Agent>> {
        let own: Box<dyn Agent> = match (&self.workshop.player, self.original) {
            (_, Some(original)) if self.workshop.settings().archive.replay => {
                return Ok(original.agent(None, tape.clone(), self.is_paced));
            }
            (Player::Model(agent), _) => Box::new(self.workshop.enter(agent)),
            (Player::Own(new), _) => new(),
            (Player::Script, _) => Box::new(Reference::new(&self.job.task)?),
        };
        Ok(match self.original {
            Some(original) => original.agent(Some(own), tape.clone(), self.is_paced),
            None => own,
        })
    }

    /// Gives the check's verdict, and whether the browser showed the last screen and cleared up.
    async fn close(&self, context: Option<Context>, played: &Played) -> Result<(Option<Verdict>, bool)> {
        let Some(mut context) = context else { return Ok((None, false)) };
        context.tape().begin_turn(played.totals.steps + 1);
        let verdict = check::apply(&self.job.task.rubric.check, played, &mut context, &self.workshop.pacer).await;
        context.end_recording().await?;
        Ok((verdict, played.last.is_some() && context.close().await.is_ok()))
    }
}
