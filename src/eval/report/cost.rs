//! How a report speaks of money. A cost that is not known is never given as a number.

use super::Summary;
use super::tally::Tally;
use crate::store::trace::Spending;
use crate::text::dollars;

/// Of all the agent's calls, failed ones and earlier attempts too.
pub fn of_agent(Summary { spending, all, .. }: &Summary) -> Option<f64> {
    all.usage.cost.filter(|_| spending.agent_unpriced == 0).map(|counted| counted.max(spending.agent))
}

pub fn cell(cost: Option<f64>, tally: &Tally) -> String {
    match cost {
        Some(cost) => dollars(cost),
        None if tally.usage.tokens() == 0 && tally.unmetered == 0 => "-".to_owned(),
        None => "unknown".to_owned(),
    }
}

pub fn note(Summary { spending, all, .. }: &Summary) -> Option<String> {
    let Spending { calls, unpriced, timed_out, cost, agent, judges, priced_by, .. } = spending;
    let sources = priced_by.iter().map(|by| {
        if by == "provider" { "the provider's own figures".to_owned() } else { format!("the prices of {by}") }
    });
    let (sources, counted) = (Vec::from_iter(sources).join(" and "), cell(all.usage.cost, all));
    let (agent, judges) = (dollars(*agent), dollars(*judges));
    let note = match cost {
        Some(cost) => {
            let lost = if all.usage.cost.is_some() && counted != agent {
                format!(" ({counted} without failed calls and earlier attempts)")
            } else {
                String::new()
            };
            format!("Cost: {} by {sources}: {agent} for the agent{lost}, and {judges} for judges.", dollars(*cost))
        }
        None if *calls == 0 && counted == "-" => return None,
        None if *calls > 0 && all.unmetered >= *unpriced && unpriced == calls => {
            "Cost: unknown, since the server did not report token usage.".to_owned()
        }
        None if unpriced == calls => {
            "Cost: unknown. To give the model a price, pass --prices to gilnun run.".to_owned()
        }
        None => format!(
            "Cost: unknown, since some calls have no price. The rest cost {}.",
            dollars(spending.agent + spending.judges)
        ),
    };
    let timed_out = super::document::counted(*timed_out, " Calls that timed out, and may have been charged too: {}.");
    Some(note + &timed_out.unwrap_or_default())
}
