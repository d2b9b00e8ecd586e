//! The flags that say how a model is prompted, and how its replies are read.

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser};

use super::choice::choice;
use crate::agent::dialect::DIALECTS;
use crate::domain::settings::DialectName;
use crate::run::spec::{AgentSpec, CoordinateSpace, ModelSpec, Observe, Viewport, defaults};

#[derive(clap::Args)]
#[command(next_help_heading = "The agent")]
pub struct AgentFlags {
    /// The format of prompts and replies [default: a GUI model's own, recognised by its name, and otherwise json]
    #[arg(long, value_name = "NAME", value_parser = dialects())]
    dialect: Option<String>,
    /// What the model is shown in the json dialect [default: list]
    #[arg(long, value_name = "MODE", value_parser = choice::<Observe>())]
    observe: Option<Observe>,
    /// The units of the model's x and y [default: the dialect's]
    #[arg(long, value_name = "SPACE", value_parser = choice::<CoordinateSpace>())]
    coordinates: Option<CoordinateSpace>,
    /// Shrink screenshots to this many pixels. Use it if the model's server would shrink them itself
    #[arg(long, value_name = "N")]
    max_pixels: Option<u32>,
    /// How many of the latest screenshots a request holds, in any dialect but json [default: the dialect's]
    #[arg(long, value_name = "N")]
    screenshots: Option<usize>,
    /// A folder with templates that replace the built-in prompts, or with KORMo-Web's trained prompt
    #[arg(long, value_name = "DIR")]
    prompts: Option<PathBuf>,
    /// The characters that earlier steps may take in each request of the json dialect
    #[arg(long, default_value_t = defaults::HISTORY_CHARS, value_name = "N")]
    history_chars: usize,
}

impl AgentFlags {
    pub fn spec(&self, model: ModelSpec, viewport: Viewport) -> AgentSpec {
        AgentSpec {
            model,
            dialect: self.dialect.clone(),
            observe: self.observe,
            coordinates: self.coordinates,
            max_pixels: self.max_pixels,
            screenshots: self.screenshots,
            prompts: self.prompts.clone(),
            history_chars: self.history_chars,
            viewport,
        }
    }
}

fn dialects() -> PossibleValuesParser {
    let json = PossibleValue::new(DialectName::JSON).help("One JSON object for each step, for any model");
    let native = DIALECTS.iter().map(|dialect| PossibleValue::new(dialect.name).help(dialect.description));
    PossibleValuesParser::new([json].into_iter().chain(native))
}
