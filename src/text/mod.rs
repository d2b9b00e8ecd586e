//! Operations on text that must be right for Hangul. Nothing here knows about tasks, models or browsers.

mod address;
mod decode;
mod digest;
#[cfg(test)]
pub mod fuzz;
pub mod json_objects;
mod money;
pub mod option_letter;
mod pattern;
pub mod reasoning;
pub mod secret;
mod terminal;
mod unicode;
pub mod value;

pub use address::{decode_form_field, parse_address, percent_decode, readable_address, without_login};
pub use decode::{EncodingError, decode, decode_strict};
pub use digest::{digest, digest_of_files, digest_of_json, is_digest};
pub use money::dollars;
pub use pattern::{byte_pattern, pattern};
pub use terminal::{escape_controls, printable};
pub use unicode::{even_share, fold, nfc, one_line, truncate};
