//! Works a bundle's report out again, and compares each figure with the one that the bundle states.
//!
//! A figure is confirmed only if it does not depend on a ruling that is in doubt. To find that out, the report is also
//! worked out with all such rulings as passes, and with all of them as failures.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};

use super::Status;
use super::episodes::EpisodeFindings;
use crate::eval::report::Report;
use crate::store::trace::{EpisodeId, Run};
use crate::tools::exchange::read_stated_report;

/// Another machine may round the last digits of a figure differently.
const TOLERANCE: f64 = 1e-9;

#[derive(Serialize)]
pub struct Figure {
    /// Its path in `report --json`. An item of a list is named by its `name`, or else by its position.
    pub name: String,
    pub status: Status,
    /// This is null if the bundle does not state the figure.
    pub stated: Value,
    pub found: Value,
}

/// Returns the figures, and the model judges whose stored rulings they rest on.
pub fn examine(run: &Run, episodes: &[EpisodeFindings]) -> Result<(Vec<Figure>, Vec<String>)> {
    let stated = read_stated_report(&run.folder)?.map(|report| figures_of(&report));
    let with_rulings = |for_doubtful: Option<bool>| {
        let doubtful = episodes.iter().filter(|findings| !findings.is_reliable());
        let rulings =
            doubtful.filter_map(|findings| Some((findings.id.clone(), findings.other_ruling.or(for_doubtful)?)));
        work_out(run, &rulings.collect())
    };
    let report = with_rulings(None)?;
    let found = figures_of(&report);
    let extremes = [figures_of(&with_rulings(Some(true))?), figures_of(&with_rulings(Some(false))?)];

    let only_stated = stated.iter().flat_map(Map::keys).filter(|name| !found.contains_key(*name));
    let figure = |name: &String| {
        let value_in = |figures: &Map<String, Value>| figures.get(name).cloned().unwrap_or_default();
        let found = value_in(&found);
        // A later gilnun may report more figures than the one that exported the bundle.
        let status = match stated.as_ref().and_then(|stated| stated.get(name)) {
            Some(stated) if !is_same(stated, &found) => Status::Differs,
            Some(_) if extremes.iter().all(|extreme| is_same(&value_in(extreme), &found)) => Status::Confirmed,
            _ => Status::NotChecked,
        };
        Figure { name: name.clone(), status, stated: stated.as_ref().map(value_in).unwrap_or_default(), found }
    };
    let figures = found
        .keys()
        .chain(only_stated)
        .map(figure)
        .filter(|figure| !(figure.stated.is_null() && figure.found.is_null()));
    let judges = report["ruled_by"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Ok((figures.collect(), judges.filter(|name| name.contains(':')).map(str::to_owned).collect()))
}

fn work_out(run: &Run, rulings: &HashMap<EpisodeId, bool>) -> Result<Value> {
    let runs = [run.clone()];
    Ok(serde_json::to_value(&Report::with_rulings(&runs, rulings)?.summaries[0])?)
}

/// Returns each number of a report by its path. A null is kept too, since it stands for a figure that is unknown.
fn figures_of(report: &Value) -> Map<String, Value> {
    let mut figures = Map::new();
    let fields = report.as_object().into_iter().flatten().filter(|(name, _)| *name != "settings");
    let mut left = Vec::from_iter(fields.map(|(name, value)| (name.clone(), value)).rev());
    while let Some((path, value)) = left.pop() {
        match value {
            Value::Object(fields) => {
                left.extend(fields.iter().rev().map(|(name, value)| (format!("{path}.{name}"), value)))
            }
            Value::Array(items) => left.extend(items.iter().enumerate().rev().map(|(index, item)| {
                let name = item["name"].as_str().map_or(index.to_string(), str::to_owned);
                (format!("{path}[{name}]"), item)
            })),
            Value::Number(_) | Value::Null => _ = figures.insert(path, value.clone()),
            Value::String(_) | Value::Bool(_) => {}
        }
    }
    figures
}

fn is_same(a: &Value, b: &Value) -> bool {
    match (a.as_f64(), b.as_f64()) {
        (Some(a), Some(b)) => (a - b).abs() <= TOLERANCE * a.abs().max(1.0),
        _ => a == b,
    }
}
