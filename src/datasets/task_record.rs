//! This module makes a site task or a question from one record. It does not know the format of the file.

use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::civil::Date;
use regex::Regex;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use url::Url;

use super::records::{Record, require_unrounded};
use super::task_fields::{TaskField, TaskFields};
use super::task_files::TaskFileFinder;
use super::unknown_fields;
use crate::domain::task::check::Condition;
use crate::domain::task::{Brief, Rubric, Task};
use crate::text;

pub fn to_task(record: Record, files: &mut TaskFileFinder) -> Result<Task> {
    let upload_field =
        record.fields.iter().find(|(name, value)| unknown_fields::is_upload(name) && files.can_find(value));
    let upload_name = upload_field.map(|(name, _)| text::printable(name, 60));
    let mut fields = TaskFields::of(record)?;
    let has_start_url = fields.has(TaskField::StartUrl);
    let has_problem = fields.has(TaskField::Problem);
    if !has_start_url
        && !has_problem
        && let Some(name) = fields.unknown_names.iter().find(|name| unknown_fields::is_address(name))
    {
        bail!(
            "start_url is missing. If {name} is where the task starts, rename it start_url. \
            If this is a question, put its text in a field named problem"
        );
    }

    let is_question = !has_start_url && (has_problem || fields.has(TaskField::Answer));
    let mut task = if is_question { question(&mut fields)? } else { site_task(&mut fields)? };
    unknown_fields::require_harmless(&fields.unknown_names, &task)?;
    require_unrounded("id", &task.id)?;
    if let Some(answer) = &task.rubric.answer {
        require_unrounded("answer", answer)?;
    }

    task.brief.today = fields.take_text(TaskField::Today)?.as_deref().map(today).transpose()?;
    task.level = fields.take_keyword(TaskField::Level)?;
    task.types = fields.take_tags(TaskField::Types)?;
    // Files of site tasks use the name `category` for other data too, so there a value that is not text is ignored.
    let category = fields.take_text(TaskField::Category);
    task.category = if is_question { category? } else { category.unwrap_or_default() };
    task.rubric.solution = fields.take_objects(TaskField::Solution)?;
    ensure!(
        !is_question || !fields.has(TaskField::Files),
        "a question has no site to upload to; remove or rename files"
    );
    if let Some(name) = upload_name.filter(|_| !is_question && !fields.has(TaskField::Files)) {
        bail!(
            "{name} names a file, but the agent could not upload it. Rename it files, or note if it is not for upload"
        );
    }
    task.files = files.find_all(&fields.take_list(TaskField::Files))?;
    Ok(task)
}

fn site_task(fields: &mut TaskFields) -> Result<Task> {
    ensure!(
        !fields.has(TaskField::Answer),
        "a task with a start_url is not graded by its answer field. {}",
        unknown_fields::USE_A_CHECK
    );
    let id = fields.take_required_text(TaskField::Id)?;
    let instruction = fields.take_required_text(TaskField::Instruction)?;
    let start_url = Some(start_url(&fields.take_required_text(TaskField::StartUrl)?)?);
    let rubric = Rubric {
        reference_length: fields.take_text(TaskField::ReferenceLength)?.as_deref().map(reference_length).transpose()?,
        check: fields.take_objects(TaskField::Check)?,
        ..Rubric::default()
    };
    rubric.check.iter().try_for_each(Condition::validate).context("in check")?;
    Ok(Task { id, brief: Brief { instruction, start_url, ..Brief::default() }, rubric, ..Task::default() })
}

fn question(fields: &mut TaskFields) -> Result<Task> {
    ensure!(!fields.has(TaskField::Check), "a question is graded by its answer, so it takes no check; remove that");
    // When gilnun writes a question out, it names the text `instruction`.
    let uses_instruction = fields.has(TaskField::Instruction) && !fields.has(TaskField::Problem);
    let text_field = if uses_instruction { TaskField::Instruction } else { TaskField::Problem };
    let instruction = fields.take_required_text(text_field)?;
    let rubric = Rubric {
        answer: Some(fields.take_required_text(TaskField::Answer)?),
        expected_chain: fields.take_list(TaskField::ExpectedChain),
        checklist: fields.take_list(TaskField::Checklist),
        ..Rubric::default()
    };
    let id = fields.take_text(TaskField::Id)?.unwrap_or_else(|| question_id(&instruction));
    let brief = Brief { instruction, ..Brief::default() };
    // Other files have a plain yes or no under this name. That names no model, so it is ignored.
    let origin = fields.take_list(TaskField::ModelWritten).pop().filter(Value::is_object);
    let model_written = origin.map(serde_json::from_value).transpose().context("cannot read model_written")?;
    let split = fields.take_keyword(TaskField::Split)?;
    Ok(Task { id, brief, model_written, split, rubric, ..Task::default() })
}

/// Returns an id that depends only on the question's wording. It stays the same when the rows are sorted, the answer is
/// corrected, or the file is saved in another way.
fn question_id(instruction: &str) -> String {
    format!("q-{}", &text::digest(text::fold(instruction))[..10])
}

/// Reads the address at which a task starts. It must be an http or https address, but the scheme may be left out.
pub fn start_url(address: &str) -> Result<Url> {
    let remedy = "write it like https://www.example.com/";
    let url =
        text::parse_address(address).map_err(|error| anyhow!("{address:?} is not an address ({error}); {remedy}"))?;
    ensure!(matches!(url.scheme(), "http" | "https"), "{address:?} is not an http or https address; {remedy}");
    let is_one_word = url.domain().is_some_and(|name| !name.contains('.') && name != "localhost");
    let is_bare_number = address.trim().parse::<f64>().is_ok();
    ensure!(address.contains("://") || !(is_one_word || is_bare_number), "{address:?} is not an address; {remedy}");
    Ok(url)
}

fn reference_length(written: &str) -> Result<u32> {
    match text::fold(written).parse::<f64>() {
        Ok(steps) if steps.fract() == 0.0 && (0.0..1e6).contains(&steps) => Ok(steps as u32),
        _ => bail!("reference_length is {written:?}, which is not a number of steps"),
    }
}

fn today(written: &str) -> Result<Date> {
    parse_date(written).with_context(|| format!("today is {written:?}; write it with the year first, like 2027-03-01"))
}

/// Reads a date with the year first, as Korean spreadsheets write it: `2026. 5. 7`, `2026/05/07 (목)`,
/// `2026년 5월 7일` or `20260507`. A time after the date is ignored.
fn parse_date(written: &str) -> Option<Date> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(concat!(
            r"^(?:([0-9]{4}) ?[-./년] ?([0-9]{1,2}) ?[-./월] ?([0-9]{1,2})(?:$|[^0-9])",
            r"|([0-9]{4})([0-9]{2})([0-9]{2})$)",
        ))
    });
    let half_width: String = written.nfkc().collect();
    let (_, [year, month, day]) = DATE.captures(&half_width)?.extract();
    Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()
}
