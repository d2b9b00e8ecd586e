//! What calls cost, and the most that they may.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use regex::Regex;
use serde::Deserialize;
use tokio::sync::{RwLock, RwLockReadGuard};

use crate::domain::chat::Usage;
use crate::net::remote::RemoteError;
use crate::text::{dollars, pattern};

/// By `PROVIDER/NAME`.
#[derive(Default)]
pub struct Prices(HashMap<String, Price>);

/// US dollars for a million tokens.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: f64,
    cached: Option<f64>,
    cache_write: Option<f64>,
    output: f64,
    /// The price of a whole call whose input has more tokens than its `above`.
    long: Option<Box<Price>>,
    above: Option<u64>,
    /// Its table's.
    #[serde(skip)]
    pub date: String,
}

impl Prices {
    /// The built-in table, with the user's own over it.
    pub fn load(own: Option<&Path>) -> Result<Self> {
        let mut prices = table(include_str!("prices.toml"))?;
        if let Some(path) = own {
            let read = crate::files::read_text(path).and_then(|text| table(&text));
            prices.extend(read.with_context(|| format!("cannot read the prices in {}", path.display()))?);
        }
        Ok(Self(prices))
    }

    /// A snapshot costs what its model does, unless it has a price of its own.
    pub fn of(&self, model: &str) -> Option<Price> {
        static SNAPSHOT: LazyLock<Regex> = LazyLock::new(|| pattern(r"-20\d\d-?\d\d-?\d\d$"));
        self.0.get(model).or_else(|| self.0.get(&*SNAPSHOT.replace(model, ""))).cloned()
    }
}

fn table(text: &str) -> Result<HashMap<String, Price>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Table {
        date: toml::Value,
        models: HashMap<String, Price>,
    }
    let Table { date, mut models } = toml::from_str(text)?;
    let date = date.as_str().map_or_else(|| date.to_string(), str::to_owned);
    let date: jiff::civil::Date = date.parse().ok().context("write its date like date = 2026-12-25")?;
    for (name, price) in &mut models {
        ensure!(super::Api::of(name).is_some(), "{name:?} is not PROVIDER/NAME, as --model takes it");
        ensure!(price.is_sound(false), "{name} needs prices of 0 or more, and `above` in any `long` and only there");
        price.date = date.to_string();
    }
    Ok(models)
}

impl Price {
    fn is_sound(&self, is_long: bool) -> bool {
        let mut rates = [Some(self.input), self.cached, self.cache_write, Some(self.output)].into_iter().flatten();
        rates.all(|rate| (0.0..1e6).contains(&rate))
            && self.above.is_some() == is_long
            && self.long.as_ref().is_none_or(|long| long.is_sound(true))
    }

    pub fn cost(&self, usage: &Usage) -> f64 {
        if let Some(long) = self.long.as_ref().filter(|long| long.above < Some(usage.input_tokens)) {
            return long.cost(usage);
        }
        let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens);
        let lines = [
            (fresh, self.input),
            (usage.cached_tokens, self.cached.unwrap_or(self.input)),
            (usage.cache_write_tokens, self.cache_write.unwrap_or(self.input)),
            (usage.output_tokens, self.output),
        ];
        lines.into_iter().map(|(tokens, rate)| tokens as f64 * rate / 1e6).sum()
    }
}

/// What all of a command's models share: the prices, and `--max-cost`.
pub struct CostBudget {
    pub prices: Prices,
    pub cap: Option<f64>,
    spent: Mutex<f64>,
    /// Of this command's calls.
    costliest: Mutex<f64>,
    /// Each call holds it for reading until it is paid for.
    under_way: RwLock<()>,
}

impl CostBudget {
    pub fn new(prices: Prices, cap: Option<f64>) -> Self {
        Self { prices, cap, spent: Mutex::default(), costliest: Mutex::default(), under_way: RwLock::default() }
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

    /// Waits for permission to make a call. A refusal stops the command, so it waits until the calls under way are paid for.
    pub async fn permit(&self) -> Result<RwLockReadGuard<'_, ()>, RemoteError> {
        let permit = self.under_way.read().await;
        let Some(cap) = self.cap.filter(|cap| *self.spent.lock() >= *cap) else { return Ok(permit) };
        drop(permit);
        let _alone = self.under_way.write().await;
        let (spent, cap) = (dollars(*self.spent.lock()), dollars(cap));
        Err(RemoteError::fatal(format!("{spent} is spent, and --max-cost is {cap}. Raise it to go on")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_token_has_its_rate_and_a_long_call_has_others() {
        let own = "date = 2026-01-02\n[models]\n'compat/a' = { input = 2, cached = 1, cache_write = 4, output = 10, \
            long = { above = 1000000, input = 3, output = 20 } }";
        let price = Prices(table(own).unwrap()).of("compat/a-2026-03-05").unwrap();
        let mut usage = Usage {
            input_tokens: 1_000_000,
            cached_tokens: 500_000,
            cache_write_tokens: 250_000,
            output_tokens: 100_000,
            ..Usage::default()
        };
        assert_eq!((price.cost(&usage), price.date.as_str()), (0.5 + 0.5 + 1.0 + 1.0, "2026-01-02"));
        usage.input_tokens *= 2;
        assert_eq!(price.cost(&usage), 6.0 + 2.0);
    }

    #[test]
    fn a_model_never_takes_the_price_of_one_with_a_like_name() {
        let prices = Prices::load(None).unwrap();
        assert!(prices.of("openai/gpt-5.4").is_some());
        assert!(
            ["openai/gpt-5.4-large", "compat/gpt-5.4", "openai/gpt-5"].iter().all(|name| prices.of(name).is_none())
        );
    }
}
