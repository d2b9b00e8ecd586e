//! Reads tables of prices, and works out what a call cost from its usage. It does not keep a total.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::Deserialize;

use super::Api;
use crate::domain::chat::Usage;
use crate::files;
use crate::text::pattern;

/// Each model's price, by `PROVIDER/NAME`.
#[derive(Default)]
pub struct Prices(HashMap<String, Price>);

/// One model's rates, in US dollars for a million tokens.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: f64,
    cached: Option<f64>,
    cache_write: Option<f64>,
    output: f64,
    /// The rates for the whole of a call whose input has more tokens than `long.above`.
    long: Option<Box<Price>>,
    /// Only a `long` price has this.
    above: Option<u64>,
    /// The date of the table that the price came from.
    #[serde(skip)]
    pub date: String,
}

impl Prices {
    /// Loads the built-in table. Prices in the user's table replace the built-in ones.
    pub fn load(user_table: Option<&Path>) -> Result<Self> {
        let mut prices = parse_table(include_str!("prices.toml"))?;
        if let Some(path) = user_table {
            let parsed = files::read_text(path).and_then(|text| parse_table(&text));
            prices.extend(parsed.with_context(|| format!("cannot read the prices in {}", path.display()))?);
        }
        Ok(Self(prices))
    }

    /// Returns a model's price. A dated snapshot costs the same as its model, unless it has a price of its own.
    pub fn of(&self, model: &str) -> Option<Price> {
        static DATE_SUFFIX: LazyLock<Regex> = LazyLock::new(|| pattern(r"-20\d\d-?\d\d-?\d\d$"));
        self.0.get(model).or_else(|| self.0.get(&*DATE_SUFFIX.replace(model, ""))).cloned()
    }
}

fn parse_table(text: &str) -> Result<HashMap<String, Price>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct PriceTable {
        date: toml::Value,
        models: HashMap<String, Price>,
    }
    let PriceTable { date, mut models } = toml::from_str(text)?;
    let date = date.as_str().map_or_else(|| date.to_string(), str::to_owned);
    let date: jiff::civil::Date = date.parse().ok().context("write its date like date = 2026-12-25")?;
    for (name, price) in &mut models {
        ensure!(Api::split_model(name).is_some(), "{name:?} is not PROVIDER/NAME, as --model takes it");
        ensure!(price.is_valid(false), "{name} needs prices of 0 or more, and `above` in any `long` and only there");
        price.date = date.to_string();
    }
    Ok(models)
}

impl Price {
    fn is_valid(&self, is_long: bool) -> bool {
        let mut rates = [Some(self.input), self.cached, self.cache_write, Some(self.output)].into_iter().flatten();
        rates.all(|rate| (0.0..1e6).contains(&rate))
            && self.above.is_some() == is_long
            && self.long.as_ref().is_none_or(|long| long.is_valid(true))
    }

    pub fn cost(&self, usage: &Usage) -> f64 {
        if let Some(long) = self.long.as_ref().filter(|long| long.above < Some(usage.input_tokens)) {
            return long.cost(usage);
        }
        let uncached_tokens =
            usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens);
        let charges = [
            (uncached_tokens, self.input),
            (usage.cached_tokens, self.cached.unwrap_or(self.input)),
            (usage.cache_write_tokens, self.cache_write.unwrap_or(self.input)),
            (usage.output_tokens, self.output),
        ];
        charges.into_iter().map(|(tokens, rate)| tokens as f64 * rate / 1e6).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_token_has_its_rate_and_a_long_call_has_others() {
        let own = "date = 2026-01-02\n[models]\n'compat/a' = { input = 2, cached = 1, cache_write = 4, output = 10, \
            long = { above = 1000000, input = 3, output = 20 } }";
        let price = Prices(parse_table(own).unwrap()).of("compat/a-2026-03-05").unwrap();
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
    fn a_model_never_takes_the_price_of_one_with_a_similar_name() {
        let prices = Prices::load(None).unwrap();
        assert!(prices.of("openai/gpt-5.4").is_some());
        assert!(
            ["openai/gpt-5.4-large", "compat/gpt-5.4", "openai/gpt-5"].iter().all(|name| prices.of(name).is_none())
        );
    }
}
