//! Parses a flag whose value is one of the variants of an enum.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::{EnumMessage, VariantArray};

/// Accepts the name of any variant of `T`. Each variant's doc comment is its help text.
pub fn choice<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + EnumMessage + ToString + Copy + Send + Sync,
{
    let describe = |variant: &T| {
        let value = PossibleValue::new(variant.to_string());
        match variant.get_documentation() {
            Some(help) => value.help(help),
            None => value,
        }
    };
    PossibleValuesParser::new(T::VARIANTS.iter().map(describe)).try_map(|name| {
        T::VARIANTS.iter().copied().find(|variant| variant.to_string() == name).ok_or("there is no such choice")
    })
}
