//! An episode as a judge meets it: its steps as facts, and its screenshots.

use anyhow::Result;
use image::ImageFormat;
use image::codecs::jpeg::JpegEncoder;
use serde_json::{Value, json};

use super::session::Halt;
use crate::domain::chat::Part;
use crate::domain::observation::{Observation, SearchRecord};
use crate::files::image::Image;
use crate::store::trace::{Episode, Run, Step};
use crate::text::{clip, one_line, readable_address};

/// Shared by all the text that the agent read, and as much again by its search results.
const TEXT_CHARS: usize = 24_000;

pub struct Case<'a> {
    run: &'a Run,
    pub episode: &'a Episode,
    pub steps: Vec<Step>,
}

/// The screenshot from before the step of this number. The last is numbered as if one more step followed.
pub struct Screen<'a> {
    pub number: usize,
    image: &'a Image,
}

impl<'a> Case<'a> {
    pub fn open(run: &'a Run, episode: &'a Episode) -> Result<Self> {
        Ok(Self { run, episode, steps: run.steps(&episode.id())? })
    }

    pub fn observations(&self) -> impl Iterator<Item = (usize, &Observation)> {
        self.steps.iter().map(|step| &step.observation).chain(&self.episode.last).enumerate()
    }

    /// In order, with each distinct picture only where it was last seen.
    pub fn screens(&self) -> Vec<Screen<'_>> {
        let mut screens: Vec<Screen> = Vec::new();
        for (number, image) in
            self.observations().filter_map(|(number, seen)| Some((number, seen.screenshot.as_ref()?)))
        {
            screens.retain(|earlier| earlier.image.sha256 != image.sha256);
            screens.push(Screen { number, image });
        }
        screens
    }

    /// A site task cannot be ruled on without any.
    pub(super) fn some_screens(&self) -> Result<Vec<Screen<'_>>, Halt> {
        Some(self.screens())
            .filter(|screens| !screens.is_empty())
            .ok_or(Halt::Unclear("it has no screenshots".to_owned()))
    }

    /// As a JPEG, which is what models are sent.
    pub(super) fn picture(&self, screen: &Screen) -> Result<Part, Halt> {
        let load = || -> Result<Vec<u8>> {
            let bytes = self.run.picture(&self.episode.id(), &screen.image.name)?;
            if image::guess_format(&bytes)? == ImageFormat::Jpeg {
                return Ok(bytes);
            }
            let mut jpeg = Vec::new();
            JpegEncoder::new_with_quality(&mut jpeg, 85).encode_image(&image::load_from_memory(&bytes)?.into_rgb8())?;
            Ok(jpeg)
        };
        let data = load().map_err(|error| Halt::Failed(format!("{} cannot be shown: {error:#}", screen.image.name)))?;
        Ok(Part::Image(Image { data: data.into(), ..screen.image.clone() }))
    }

    /// Each picture after its number.
    pub(super) fn numbered<'s>(&self, screens: impl IntoIterator<Item = &'s Screen<'s>>) -> Result<Vec<Part>, Halt> {
        let pair = |screen: &Screen| Ok([Part::Text(format!("Screen {}:", screen.number)), self.picture(screen)?]);
        Ok(screens.into_iter().map(pair).collect::<Result<Vec<_>, Halt>>()?.concat())
    }

    /// The steps for a template. Only a template that asks for `thought` shows it.
    pub fn told(&self, truncation_level: u32) -> Vec<Value> {
        let deeds = || self.steps.iter().flat_map(|step| &step.actions);
        let share = |count: usize| (TEXT_CHARS >> truncation_level) / count.max(1);
        let read_room = share(deeds().filter(|deed| deed.result.read.is_some()).count());
        let result_room =
            share(deeds().filter_map(|deed| deed.result.search.as_ref()).map(|found| found.results.len()).sum());
        let results = |found: &SearchRecord| {
            let lines = found
                .results
                .iter()
                .map(|hit| format!("{} <{}> {}", hit.title, readable_address(&hit.url, 100), hit.snippet));
            Vec::from_iter(lines.map(|line| clip(&one_line(&line), result_room.max(60))))
        };
        let step = |step: &Step| {
            let deeds = step.actions.iter().filter_map(|deed| {
                Some(json!({
                    "action": deed.account()?,
                    "consequences": deed.consequences(),
                    "read": deed.result.read.as_ref().map(|read| clip(&read.text, read_room)),
                    "results": deed.result.search.as_ref().map(results).unwrap_or_default(),
                }))
            });
            json!({
                "number": step.index,
                "url": readable_address(&step.observation.url, 200),
                "trouble": step.observation.trouble.as_ref().map(|trouble| &trouble.evidence),
                "thought": step.turn.thought.as_deref().map(|thought| clip(&one_line(thought), 800 >> truncation_level)),
                "unreadable": step.turn.unreadable.is_some(),
                "deeds": Vec::from_iter(deeds),
            })
        };
        self.steps.iter().map(step).collect()
    }

    /// All the text that came from pages or the agent, in which a ruling could have been planted.
    pub fn material(&self) -> String {
        fn texts<'v>(value: &'v Value, found: &mut Vec<&'v str>) {
            match value {
                Value::String(text) => found.push(text),
                Value::Array(items) => items.iter().for_each(|item| texts(item, found)),
                Value::Object(fields) => fields.values().for_each(|field| texts(field, found)),
                _ => {}
            }
        }
        let (all, mut found) = (
            json!([self.told(0), self.episode.response, self.episode.answer, self.episode.outcome.detail()]),
            Vec::new(),
        );
        texts(&all, &mut found);
        found.join("\n")
    }

    /// The day on which it was played, for tasks that speak of "tomorrow". An imported episode does not say.
    pub fn date(&self) -> Option<String> {
        let played = || {
            self.run.manifest.imported.is_none().then(|| self.settings().browser.region.date_at(self.episode.started))
        };
        self.episode.task.brief.today.or_else(played).map(|date| date.to_string())
    }

    pub fn verdicts(&self) -> Result<Vec<crate::domain::verdict::Verdict>> {
        self.run.verdicts(&self.episode.id())
    }

    pub fn settings(&self) -> &crate::domain::settings::Settings {
        &self.run.manifest.settings
    }
}
