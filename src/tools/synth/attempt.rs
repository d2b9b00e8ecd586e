//! Decides which attempt of a seed is due, from the records of its earlier drafts alone.

use super::candidate::DraftRecord;
use super::seeds::Seed;

/// How many drafts may be rejected before a seed is given up.
pub const MAX_ATTEMPTS: usize = 4;

/// A seed's next try at a draft, with what the proposer is told about earlier ones.
pub struct DraftAttempt<'a> {
    pub seed: &'a Seed,
    /// The draft's id: `SEED-NUMBER`.
    pub id: String,
    /// The seed's earlier drafts, in order.
    pub rejected: Vec<DraftRecord>,
    /// The accepted questions that the seed's page has given already.
    pub questions_from_page: Vec<String>,
}

impl<'a> DraftAttempt<'a> {
    /// Returns the attempt with this number if every earlier one was rejected and this one is not decided yet.
    pub fn if_due(seed: &'a Seed, number: usize, records: &[DraftRecord]) -> Option<Self> {
        let id_of = |number| format!("{}-{number}", seed.id);
        let decided = |number| records.iter().find(|record| record.id == id_of(number) && record.is_decided());
        if decided(number).is_some() {
            return None;
        }
        let rejected = (1..number)
            .map(|earlier| decided(earlier).filter(|record| record.is_rejected()).cloned())
            .collect::<Option<_>>()?;
        let questions_from_page = records
            .iter()
            .filter(|record| record.is_accepted() && seed.has_same_page_as(&record.id))
            .filter_map(|record| Some(record.draft.as_ref()?.question.clone()))
            .collect();
        Some(Self { seed, id: id_of(number), rejected, questions_from_page })
    }
}
