//! How a report speaks of money. A cost that is not known is never given as a number.

use super::Summary;
use super::tally::Tally;
use crate::text::dollars;
use crate::trace::Spending;

/// Of the agent's calls in the counted episodes.
pub fn cell(tally: &Tally) -> String {
    match tally.usage.cost {
        Some(cost) => dollars(cost),
        None if tally.usage.tokens() == 0 && tally.unmetered == 0 => "-".to_owned(),
        None => "unknown".to_owned(),
    }
}

pub fn note(Summary { spending, all, .. }: &Summary) -> Option<String> {
    let Spending { calls, unpriced, cost, agent, judges, priced_by } = spending;
    let sources = priced_by.iter().map(|by| {
        if by == "provider" { "the provider's own figures".to_owned() } else { format!("the prices of {by}") }
    });
    let (sources, counted) = (Vec::from_iter(sources).join(" and "), cell(all));
    let (agent, judges) = (dollars(*agent), dollars(*judges));
    Some(match cost {
        Some(cost) => {
            let lost = if all.usage.cost.is_some() && counted != agent {
                format!(" ({counted} without failed calls and earlier attempts)")
            } else {
                String::new()
            };
            format!("Cost: {} by {sources}: {agent} for the agent{lost}, and {judges} for judges.", dollars(*cost))
        }
        None if *calls == 0 && counted == "-" => return None,
        None if unpriced == calls => "Cost: unknown. --prices gives a model a price.".to_owned(),
        None => format!(
            "Cost: unknown, since some calls have no price. The rest cost {agent} for the agent, and {judges} for judges."
        ),
    })
}
