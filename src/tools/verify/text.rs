//! Writes a verification for a terminal.

use serde_json::Value;

use super::figures::Figure;
use super::{Status, Verification};
use crate::eval::report::plain_table;
use crate::text::printable;

/// A longer list is cut here. The JSON has all of it.
const MAX_LISTED: usize = 20;
const MAX_REASON_CHARS: usize = 300;
/// These figures are always shown, and the others only if they differ.
const HEADLINE_FIGURES: [&str; 8] =
    ["episodes", "successes", "rate", "interval[0]", "interval[1]", "runnable.rate", "unjudged", "errors"];

impl Verification {
    pub fn text(&self) -> String {
        let sections = [self.files_text(), self.episodes_text(), self.figures_text()];
        sections.map(|lines| lines.join("\n")).join("\n\n")
    }

    fn files_text(&self) -> Vec<String> {
        let mut lines = vec![match self.files.status {
            Status::Confirmed => format!("Files: all {} match their hashes.", self.file_count),
            Status::NotChecked => "Files: they could not be checked.".to_owned(),
            Status::Differs => "Files: some do not match their hashes.".to_owned(),
        }];
        lines.extend(listed(self.files.reasons.clone()));
        lines.extend(
            self.digest
                .iter()
                .map(|digest| format!("Compare this digest with the one that its authors published: {digest}")),
        );
        lines
    }

    fn episodes_text(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (subject, title) in [("trace", "Traces"), ("replay", "Replays"), ("ruling", "Checks and matched answers")] {
            let of_episodes = self.episodes.iter().filter_map(|episode| {
                let (_, finding) = episode.findings().find(|(name, _)| *name == subject)?;
                Some((&episode.episode, finding))
            });
            let mut findings = Vec::from_iter(of_episodes);
            if findings.is_empty() {
                continue;
            }
            lines.push(format!("{title}: {}", counts(findings.iter().map(|(_, finding)| finding.status))));
            findings.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.status));
            findings.retain(|(_, finding)| finding.status != Status::Confirmed);
            let describe = |(episode, finding): &(_, &super::Finding)| {
                format!("{episode} {}: {}", finding.status, finding.reasons.join("; "))
            };
            lines.extend(listed(findings.iter().map(describe).collect()));
        }
        if !self.stored_judges.is_empty() {
            let judges = printable(&self.stored_judges.join(", "), MAX_REASON_CHARS);
            lines.push(format!(
                "The rulings of {judges} are used as they are stored. To ask a model again, run gilnun judge."
            ));
        }
        lines
    }

    fn figures_text(&self) -> Vec<String> {
        let is_headline = |figure: &&Figure| HEADLINE_FIGURES.contains(&figure.name.as_str());
        let (headline, others): (Vec<_>, Vec<_>) = self.figures.iter().partition(is_headline);
        let differing = others.into_iter().filter(|figure| figure.status == Status::Differs).take(MAX_LISTED);
        let mut table = plain_table(&["figure", "stated", "found", "status"]);
        for Figure { name, status, stated, found } in headline.into_iter().chain(differing) {
            table.add_row([printable(name, 60), number(stated), number(found), status.to_string()]);
        }
        let counts = counts(self.figures.iter().map(|figure| figure.status));
        vec![format!("Figures: {counts} --json lists all of them."), table.trim_fmt()]
    }
}

fn counts(statuses: impl Iterator<Item = Status> + Clone) -> String {
    let [confirmed, differing, not_checked] = [Status::Confirmed, Status::Differs, Status::NotChecked]
        .map(|wanted| statuses.clone().filter(|status| *status == wanted).count());
    format!("{confirmed} confirmed, {differing} different, {not_checked} not checked.")
}

fn listed(items: Vec<String>) -> impl Iterator<Item = String> {
    let more = items.len().checked_sub(MAX_LISTED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    items.into_iter().take(MAX_LISTED).chain(more).map(|item| format!("  {}", printable(&item, MAX_REASON_CHARS)))
}

fn number(figure: &Value) -> String {
    match figure {
        Value::Number(number) if number.is_f64() => format!("{:.4}", number.as_f64().unwrap_or_default()),
        Value::Null => "-".to_owned(),
        _ => figure.to_string(),
    }
}
