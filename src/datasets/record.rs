//! Makes a task of one record, whichever benchmark's field names it uses.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::civil::Date;
use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use url::Url;

use super::unknown;
use crate::domain::task::check::Condition;
use crate::domain::task::{Brief, Rubric, Task};
use crate::files::spreadsheet;
use crate::text;

pub const EXPECTED: &str = "A task needs task_id, instruction and start_url (as in Ko-Bench), \
    or task_id, confirmed_task and website (as in Online-Mind2Web). \
    A question needs problem and answer (as in K-BrowseComp)";

pub type Records = Box<dyn Iterator<Item = Result<Record>>>;

/// One row or object of a task file.
pub struct Record {
    pub line: usize,
    pub fields: Vec<(String, Value)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Field {
    Id,
    Instruction,
    StartUrl,
    Level,
    Types,
    ReferenceLength,
    Today,
    Check,
    Solution,
    Problem,
    Answer,
    Category,
    Split,
    ExpectedChain,
    Checklist,
    ModelWritten,
}

/// Each field's names, Ko-Bench's first.
const NAMES: [(Field, &[&str]); 16] = [
    (Field::Id, &["task_id", "id"]),
    (Field::Instruction, &["instruction", "confirmed_task"]),
    (Field::StartUrl, &["start_url", "website"]),
    (Field::Level, &["task_level", "level"]),
    (Field::Types, &["task_type", "task_types", "types", "type"]),
    (Field::ReferenceLength, &["reference_length"]),
    (Field::Today, &["today"]),
    (Field::Check, &["check"]),
    (Field::Solution, &["solution"]),
    (Field::Problem, &["problem", "question"]),
    (Field::Answer, &["answer"]),
    (Field::Category, &["category"]),
    (Field::Split, &["split"]),
    (Field::ExpectedChain, &["expected_chain"]),
    (Field::Checklist, &["checklist"]),
    (Field::ModelWritten, &["model_written"]),
];

impl Field {
    /// Ignores case and separators, so `Task ID` and `taskId` are `task_id`.
    pub fn named(name: &str) -> Option<Self> {
        let letters = |name: &str| text::fold(name).replace(['_', '-', '"'], "");
        let wanted = letters(name);
        NAMES.iter().find(|(_, names)| names.iter().any(|known| letters(known) == wanted)).map(|(field, _)| *field)
    }

    fn name(self) -> &'static str {
        NAMES.iter().find(|(field, _)| *field == self).map_or("", |(_, names)| names[0])
    }
}

impl Record {
    pub fn into_task(self) -> Result<Task> {
        let filled: Vec<_> =
            self.fields.iter().filter(|(_, value)| !is_blank(value)).map(|(name, _)| name.as_str()).collect();
        let found = text::printable(&filled.join(", "), 200);
        let others = Vec::from_iter(
            self.fields
                .iter()
                .filter(|(name, value)| Field::named(name).is_none() && !is_blank(value))
                .map(|(name, _)| name.clone()),
        );
        let mut values = Values::of(self.fields, found)?;
        let is_question = !values.has(Field::StartUrl) && (values.has(Field::Problem) || values.has(Field::Answer));
        if let Some(name) = others
            .iter()
            .find(|name| unknown::is_address(name))
            .filter(|_| !values.has(Field::StartUrl) && !values.has(Field::Problem))
        {
            bail!(
                "start_url is missing. If {name} is where the task starts, rename it start_url. If this is a question, call its text problem"
            );
        }
        let mut task = if is_question { values.question()? } else { values.site_task()? };
        unknown::refuse_what_decides_a_score(&others, &task)?;
        for (what, text) in [("id", Some(&task.id)), ("answer", task.rubric.answer.as_ref())] {
            text.map(|text| require_unrounded(what, text)).transpose()?;
        }
        task.brief.today = values.text(Field::Today)?.as_deref().map(date).transpose()?;
        task.level = values.word(Field::Level)?;
        task.types = values.labels(Field::Types)?;
        // Site tasks' files use the name for things of their own.
        task.category =
            values.text(Field::Category).or_else(|error| if is_question { Err(error) } else { Ok(None) })?;
        task.rubric.solution = values.list(Field::Solution)?;
        Ok(task)
    }
}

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

pub fn require_unrounded(what: &str, text: &str) -> Result<()> {
    ensure!(
        !spreadsheet::is_rounded_number(text),
        "the {what} {text} was rounded by a spreadsheet; format the column as text, and type it again. \
        If it is meant as it stands, write its E in lower case"
    );
    Ok(())
}

/// With the year first, as Korean spreadsheets write it: `2026. 5. 7`, `2026/05/07 (목)`, `2026년 5월 7일`, `20260507`.
/// A time after it is ignored.
fn date(written: &str) -> Result<Date> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"^(?:([0-9]{4}) ?[-./년] ?([0-9]{1,2}) ?[-./월] ?([0-9]{1,2})(?:$|[^0-9])|([0-9]{4})([0-9]{2})([0-9]{2})$)",
        )
    });
    let read = || {
        let narrow = String::from_iter(written.nfkc());
        let (_, [year, month, day]) = DATE.captures(&narrow)?.extract();
        Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()
    };
    read().with_context(|| format!("today is {written:?}; write it with the year first, like 2027-03-01"))
}

/// A record's known fields that are not blank.
struct Values {
    known: HashMap<Field, Value>,
    /// The names of all that it had, for an error to show.
    found: String,
}

impl Values {
    fn of(fields: Vec<(String, Value)>, found: String) -> Result<Self> {
        let mut named: HashMap<Field, (String, Value)> = HashMap::new();
        for (name, value) in fields {
            let Some(field) = Field::named(&name).filter(|_| !is_blank(&value)) else { continue };
            if let Some((other, _)) = named.get(&field).filter(|(_, earlier)| *earlier != value) {
                bail!("{other} and {name} both give the {}, and they differ; remove or rename one", field.name());
            }
            named.insert(field, (name, value));
        }
        Ok(Self { known: named.into_iter().map(|(field, (_, value))| (field, value)).collect(), found })
    }

    fn site_task(&mut self) -> Result<Task> {
        ensure!(
            !self.has(Field::Answer),
            "a task with a start_url is not graded by its answer field. {}",
            unknown::USE_A_CHECK
        );
        let (id, instruction) = (self.required(Field::Id)?, self.required(Field::Instruction)?);
        let start_url = Some(start_url(&self.required(Field::StartUrl)?)?);
        let length = |text: String| {
            let steps = text::fold(&text).parse::<f64>().ok().filter(|n| n.fract() == 0.0 && (0.0..1e6).contains(n));
            steps
                .map(|steps| steps as u32)
                .with_context(|| format!("reference_length is {text:?}, which is not a number of steps"))
        };
        let rubric = Rubric {
            reference_length: self.text(Field::ReferenceLength)?.map(length).transpose()?,
            check: self.list(Field::Check)?,
            ..Rubric::default()
        };
        rubric.check.iter().try_for_each(Condition::validate).context("in check")?;
        Ok(Task { id, brief: Brief { instruction, start_url, ..Brief::default() }, rubric, ..Task::default() })
    }

    fn question(&mut self) -> Result<Task> {
        ensure!(!self.has(Field::Check), "a question is graded by its answer, so it takes no check; remove that");
        let is_ours = self.has(Field::Instruction) && !self.has(Field::Problem);
        let instruction = self.required(if is_ours { Field::Instruction } else { Field::Problem })?;
        let rubric = Rubric {
            answer: Some(self.required(Field::Answer)?),
            expected_chain: self.notes(Field::ExpectedChain),
            checklist: self.notes(Field::Checklist),
            ..Rubric::default()
        };
        // From the wording alone, so that it outlasts a new order of rows, a corrected answer and any way of saving.
        let id =
            self.text(Field::Id)?.unwrap_or_else(|| format!("q-{}", &text::digest(text::fold(&instruction))[..10]));
        let brief = Brief { instruction, ..Brief::default() };
        // Other files have a plain yes or no under this name, which names no model.
        let origin = self.notes(Field::ModelWritten).pop().filter(Value::is_object);
        let model_written = origin.map(serde_json::from_value).transpose().context("cannot read model_written")?;
        Ok(Task { id, brief, model_written, split: self.word(Field::Split)?, rubric, ..Task::default() })
    }

    fn has(&self, field: Field) -> bool {
        self.known.contains_key(&field)
    }

    fn required(&mut self, field: Field) -> Result<String> {
        let missing = format!("{} is missing or empty (found: {}). {EXPECTED}", field.name(), self.found);
        self.text(field)?.context(missing)
    }

    fn word(&mut self, field: Field) -> Result<Option<String>> {
        Ok(self.text(field)?.map(|word| text::one_line(&word.nfkc().collect::<String>()).to_lowercase()))
    }

    /// Items of any shape, which are never a reason to refuse a file: a list, JSON in a cell, or lines of text.
    fn notes(&mut self, field: Field) -> Vec<Value> {
        let decode =
            |cell: &str| serde_json::from_str(cell).ok().filter(|value: &Value| value.is_array() || value.is_object());
        match self.known.remove(&field).map(|value| value.as_str().and_then(decode).unwrap_or(value)) {
            None => Vec::new(),
            Some(Value::Array(items)) => items,
            Some(Value::String(lines)) => {
                lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(Value::from).collect()
            }
            Some(other) => vec![other],
        }
    }

    fn text(&mut self, field: Field) -> Result<Option<String>> {
        self.known.remove(&field).map(|value| scalar(field, &value)).transpose()
    }

    /// A list, or a cell that spells one: `a, b`, `a|b`, or `['a', 'b']` as pandas writes it.
    fn labels(&mut self, field: Field) -> Result<Vec<String>> {
        let written = match self.known.remove(&field) {
            None => Vec::new(),
            Some(Value::Array(items)) => items.iter().map(|item| scalar(field, item)).collect::<Result<_>>()?,
            Some(value) => split_labels(&scalar(field, &value)?),
        };
        let mut labels: Vec<String> = Vec::new();
        for label in written {
            if !label.is_empty() && !labels.contains(&label) {
                labels.push(label);
            }
        }
        Ok(labels)
    }

    /// A list of objects or a single one, which a table's cell holds as JSON.
    fn list<T: DeserializeOwned>(&mut self, field: Field) -> Result<Vec<T>> {
        let context = || format!("cannot read {}", field.name());
        let value = match self.known.remove(&field) {
            None => return Ok(Vec::new()),
            Some(Value::String(cell)) => serde_json::from_str(&cell).with_context(context)?,
            Some(value) => value,
        };
        serde_json::from_value(if value.is_array() { value } else { Value::Array(vec![value]) }).with_context(context)
    }
}

pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn scalar(field: Field, value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text::nfc(text.trim())),
        Value::Number(number) => Ok(number.to_string()),
        other => bail!("{} should be text, and is {}", field.name(), text::printable(&other.to_string(), 60)),
    }
}

fn split_labels(cell: &str) -> Vec<String> {
    let inner = cell.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(cell);
    let labels: Vec<&str> = match inner.trim_start().chars().next() {
        Some(quote @ ('\'' | '"')) => inner.split(quote).skip(1).step_by(2).collect(),
        _ => inner.split([',', ';', '|', '\n']).collect(),
    };
    labels.into_iter().map(|label| label.trim().to_owned()).collect()
}
