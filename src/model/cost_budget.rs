//! Enforces `--max-cost` across all of a command's models. It does not price calls, and writes no ledger.

use parking_lot::Mutex;
use tokio::sync::{RwLock, RwLockReadGuard};

use super::Prices;
use crate::net::remote::RemoteError;
use crate::text::dollars;

/// What all of a command's models share: the prices, and `--max-cost`. Amounts are in US dollars.
pub struct CostBudget {
    pub prices: Prices,
    /// The value of `--max-cost`.
    pub cap: Option<f64>,
    spent: Mutex<f64>,
    /// The cost of this command's most expensive call so far.
    costliest: Mutex<f64>,
    /// Each call holds a read lock until it has been charged.
    calls_in_flight: RwLock<()>,
}

impl CostBudget {
    pub fn new(prices: Prices, cap: Option<f64>) -> Self {
        Self { prices, cap, spent: Mutex::default(), costliest: Mutex::default(), calls_in_flight: RwLock::default() }
    }

    /// Counts what was spent before this command.
    pub fn carry_over(&self, spent: f64) {
        *self.spent.lock() += spent;
    }

    /// Counts one call. If its cost is unknown, it counts as the costliest one so far.
    pub(super) fn spend(&self, cost: Option<f64>) {
        let mut costliest = self.costliest.lock();
        *costliest = costliest.max(cost.unwrap_or_default());
        *self.spent.lock() += cost.unwrap_or(*costliest);
    }

    /// Waits for permission to make a call.
    ///
    /// A refusal stops the command, so it is returned only after the calls in flight have been charged.
    pub async fn permit(&self) -> Result<RwLockReadGuard<'_, ()>, RemoteError> {
        let permit = self.calls_in_flight.read().await;
        let Some(cap) = self.cap.filter(|cap| *self.spent.lock() >= *cap) else { return Ok(permit) };
        drop(permit);
        let _no_calls_in_flight = self.calls_in_flight.write().await;
        let spent = dollars(*self.spent.lock());
        let cap = dollars(cap);
        Err(RemoteError::fatal(format!("{spent} is spent, and --max-cost is {cap}. Raise it to go on")))
    }
}
