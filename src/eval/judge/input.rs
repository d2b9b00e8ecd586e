//! Presents an episode to a judge: its steps as template values, and its screenshots. It does not know which method is
//! judging.

use anyhow::Result;
use image::ImageFormat;
use image::codecs::jpeg::JpegEncoder;
use serde_json::{Value, json};

use super::session::JudgeError;
use crate::domain::chat::MessagePart;
use crate::domain::observation::{Observation, SearchRecord, SearchResult};
use crate::domain::settings::Settings;
use crate::domain::verdict::Verdict;
use crate::files::image::Image;
use crate::store::trace::{ActionRecord, Damage, Episode, Run, Step};
use crate::text::{one_line, readable_address, truncate};

/// All the texts that the agent read share this many characters. Its search results share as many again.
const MAX_TEXT_CHARS: usize = 24_000;
/// A search result gets at least this many characters, however many results there are.
const MIN_RESULT_CHARS: usize = 60;
const JPEG_QUALITY: u8 = 85;

/// All that a judge may look at for one episode.
pub struct JudgeInput<'a> {
    run: &'a Run,
    pub episode: &'a Episode,
    pub steps: Vec<Step>,
}

/// The screenshot from before the step with this number. The final screenshot is numbered as if one more step followed.
pub struct NumberedScreenshot<'a> {
    pub number: usize,
    image: &'a Image,
    /// It is a picture from a file that the previous step read, which the agent saw together with that screen.
    is_from_file: bool,
}

impl<'a> JudgeInput<'a> {
    pub fn open(run: &'a Run, episode: &'a Episode) -> Result<Self> {
        Ok(Self { run, episode, steps: run.steps(&episode.id())? })
    }

    /// Returns the observation before each step and then the final one, with their numbers.
    pub fn observations(&self) -> impl Iterator<Item = (usize, &Observation)> {
        self.steps.iter().map(|step| &step.observation).chain(&self.episode.last).enumerate()
    }

    pub(super) fn actions(&self) -> impl Iterator<Item = &ActionRecord> {
        self.steps.iter().flat_map(|step| &step.actions)
    }

    /// Returns the screenshots and the pictures that were read, in order. One that was seen several times is listed
    /// only where it was last seen.
    pub(super) fn screenshots(&self) -> Vec<NumberedScreenshot<'_>> {
        let mut screenshots: Vec<NumberedScreenshot> = Vec::new();
        for (number, observation) in self.observations() {
            let previous_step = number.checked_sub(1).map(|index| &self.steps[index]);
            let read = previous_step.into_iter().flat_map(Step::pictures_read).map(|image| (image, true));
            for (image, is_from_file) in read.chain(observation.screenshot.iter().map(|image| (image, false))) {
                screenshots.retain(|earlier| earlier.image.sha256 != image.sha256);
                screenshots.push(NumberedScreenshot { number, image, is_from_file });
            }
        }
        screenshots
    }

    /// Returns the screenshots, or an error if there are none. A site task cannot be ruled on without them.
    pub(super) fn required_screenshots(&self) -> Result<Vec<NumberedScreenshot<'_>>, JudgeError> {
        let screenshots = self.screenshots();
        if screenshots.is_empty() {
            return Err(JudgeError::NoClearRuling("it has no screenshots".to_owned()));
        }
        Ok(screenshots)
    }

    /// Loads a screenshot as a part of a request.
    pub(super) fn image_part(&self, screenshot: &NumberedScreenshot) -> Result<MessagePart, JudgeError> {
        let name = &screenshot.image.name;
        let data = self.load_jpeg(screenshot.image).map_err(|error| {
            if error.is::<Damage>() {
                JudgeError::Fatal(error)
            } else {
                JudgeError::CallFailed(format!("{name} cannot be shown: {error:#}"))
            }
        })?;
        Ok(MessagePart::Image(Image { data: data.into(), ..screenshot.image.clone() }))
    }

    /// Models are sent JPEG, so a picture in another format is converted.
    fn load_jpeg(&self, screenshot: &Image) -> Result<Vec<u8>> {
        let bytes = self.run.whole_picture(&self.episode.id(), screenshot)?;
        if image::guess_format(&bytes)? == ImageFormat::Jpeg {
            return Ok(bytes);
        }
        let pixels = image::load_from_memory(&bytes)?.into_rgb8();
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY).encode_image(&pixels)?;
        Ok(jpeg)
    }

    /// Loads screenshots as parts of a request, each after a line with its number.
    pub(super) fn numbered_parts<'s>(
        &self,
        screenshots: impl IntoIterator<Item = &'s NumberedScreenshot<'s>>,
    ) -> Result<Vec<MessagePart>, JudgeError> {
        let mut parts = Vec::new();
        for screenshot in screenshots {
            let origin = if screenshot.is_from_file { ", a picture from the file that the agent read" } else { "" };
            parts.push(MessagePart::Text(format!("Screen {}{origin}:", screenshot.number)));
            parts.push(self.image_part(screenshot)?);
        }
        Ok(parts)
    }

    /// Returns the steps as template values. A judge sees the agent's thoughts only if its template uses `thought`.
    pub(super) fn step_values(&self, truncation_level: u32) -> Vec<Value> {
        let chars_each = |count: usize| (MAX_TEXT_CHARS >> truncation_level) / count.max(1);
        let read_count = self.actions().filter(|record| record.result.read.is_some()).count();
        let searches = self.actions().filter_map(|record| record.result.search.as_ref());
        let result_count = searches.map(|search| search.results.len()).sum();
        let max_read_chars = chars_each(read_count);
        let max_result_chars = chars_each(result_count).max(MIN_RESULT_CHARS);
        let max_thought_chars = 800 >> truncation_level;

        let action_value = |record: &ActionRecord| {
            let results = record.result.search.as_ref().map(|search| result_lines(search, max_result_chars));
            Some(json!({
                "action": record.description()?,
                "consequences": record.consequences(),
                "read": record.result.read.as_ref().map(|read| truncate(&read.text, max_read_chars)),
                "results": results.unwrap_or_default(),
            }))
        };
        let step_value = |step: &Step| {
            json!({
                "number": step.index,
                "url": readable_address(&step.observation.url, 200),
                "trouble": step.observation.trouble.as_ref().map(|error| &error.evidence),
                "thought": step.turn.thought.as_deref().map(|thought| truncate(&one_line(thought), max_thought_chars)),
                "unreadable": step.turn.unreadable.is_some(),
                "deeds": step.actions.iter().filter_map(action_value).collect::<Vec<_>>(),
            })
        };
        self.steps.iter().map(step_value).collect()
    }

    /// Returns all the text that came from pages or from the agent. A false ruling could have been planted in it.
    pub(super) fn untrusted_text(&self) -> String {
        let episode = self.episode;
        let values = json!([self.step_values(0), episode.response, episode.answer, episode.outcome.detail()]);
        strings_in(&values).join("\n")
    }

    /// Returns the day on which the episode was played, which a task that says "tomorrow" depends on. An imported
    /// episode has a date only if its task gives one.
    pub fn date(&self) -> Option<String> {
        let date = match self.episode.task.brief.today {
            Some(today) => today,
            None if self.run.manifest.imported.is_some() => return None,
            None => self.settings().browser.region.date_at(self.episode.started),
        };
        Some(date.to_string())
    }

    pub fn verdicts(&self) -> Result<Vec<Verdict>> {
        self.run.verdicts(&self.episode.id())
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.run.manifest.settings
    }
}

fn result_lines(search: &SearchRecord, max_chars: usize) -> Vec<String> {
    let line = |SearchResult { title, url, snippet }: &SearchResult| {
        truncate(&one_line(&format!("{title} <{}> {snippet}", readable_address(url, 100))), max_chars)
    };
    search.results.iter().map(line).collect()
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}
