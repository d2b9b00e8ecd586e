//! The flags that say what a judge does.

use std::num::NonZeroUsize;

use super::choice::choice;
use crate::run::spec::{JudgingSpec, Method};

#[derive(clap::Args)]
#[command(next_help_heading = "Judging")]
pub struct MethodFlags {
    /// What the judge does (may be repeated) [default: webjudge and modes for site tasks, grader and modes for
    /// questions, rating for items]
    #[arg(long = "method", value_name = "NAME", value_delimiter = ',', value_parser = choice::<Method>())]
    pub methods: Vec<Method>,
    /// The maximum number of screenshots in one request to a judge
    #[arg(long, default_value_t = JudgingSpec::default().max_images, value_name = "N")]
    pub max_images: NonZeroUsize,
}
