//! Writes what a run cost. A cost that is not known is never written as a number.

use crate::eval::report::figures::summary::Summary;
use crate::eval::report::numbers::count_note;
use crate::text::dollars;

/// Writes the agent's cost for a table.
pub fn agent_cell(summary: &Summary) -> String {
    match summary.agent_cost() {
        Some(cost) => dollars(cost),
        None if agent_used_no_model(summary) => "-".to_owned(),
        None => "unknown".to_owned(),
    }
}

/// Returns `None` if no model was called.
pub fn note(summary: &Summary) -> Option<String> {
    let spending = &summary.spending;
    let mut note = match spending.cost {
        Some(cost) => known_cost_note(summary, cost),
        None if spending.calls == 0 && summary.all.usage.cost.is_none() && agent_used_no_model(summary) => return None,
        None => unknown_cost_note(summary),
    };
    if let Some(timed_out) =
        count_note(" Calls that timed out or were cut off, and may have been charged too", spending.timed_out)
    {
        note += &timed_out;
    }
    Some(note)
}

fn agent_used_no_model(summary: &Summary) -> bool {
    summary.all.usage.tokens() == 0 && summary.all.unmetered == 0
}

fn known_cost_note(Summary { spending, all, .. }: &Summary, total: f64) -> String {
    let sources = spending.priced_by.iter().map(|source| match source.as_str() {
        "provider" => "the provider's own figures".to_owned(),
        price_list => format!("the prices of {price_list}"),
    });
    let sources = Vec::from_iter(sources).join(" and ");
    let agent = dollars(spending.agent);
    let judges = dollars(spending.judges);
    let detail = match all.usage.cost.map(dollars) {
        Some(counted) if counted != agent => format!(" ({counted} without failed calls and earlier attempts)"),
        _ => String::new(),
    };
    format!("Cost: {} by {sources}: {agent} for the agent{detail}, and {judges} for judges.", dollars(total))
}

fn unknown_cost_note(Summary { spending, all, .. }: &Summary) -> String {
    if spending.is_damaged {
        "Cost: unknown, since spending.jsonl is damaged.".to_owned()
    } else if spending.unpriced != spending.calls {
        let priced = dollars(spending.agent + spending.judges);
        format!("Cost: unknown, since some calls have no price. The rest cost {priced}.")
    } else if spending.calls > 0 && all.unmetered >= spending.unpriced {
        "Cost: unknown, since the server did not report token usage.".to_owned()
    } else {
        "Cost: unknown. To give the model a price, pass --prices to gilnun run.".to_owned()
    }
}
