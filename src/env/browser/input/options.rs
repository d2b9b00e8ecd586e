//! Finds the option that a label means, in a native select or a drawn one. It knows no page.

use serde::Deserialize;

use crate::text::{fold, truncate};

const MAX_LISTED_CHARS: usize = 800;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct SelectOption {
    pub label: String,
    /// The heading that the option stands under, or an empty string.
    pub group: String,
    /// What a native option sends.
    pub value: Option<String>,
    /// Whether the option is neither disabled nor hidden.
    pub offered: bool,
}

impl SelectOption {
    fn name_with_group(&self) -> String {
        if self.group.is_empty() { self.label.clone() } else { format!("{} ({})", self.label, self.group) }
    }

    /// Returns whether the folded text is the option's label, alone or together with its group.
    pub fn is_named(&self, wanted: &str) -> bool {
        let label = fold(&self.label);
        let group = fold(&self.group);
        let beside_label = wanted.strip_prefix(&label).or(wanted.strip_suffix(&label));
        let is_group =
            |text: &str| !group.is_empty() && text.trim_matches(['(', ')', '>', '/', '-', ',', ':']) == group;
        label == wanted || beside_label.is_some_and(is_group)
    }

    /// "1" is not the start of "10".
    fn starts_with(&self, wanted: &str) -> bool {
        let splits_number = |rest: &str| wanted.ends_with(char::is_numeric) && rest.starts_with(char::is_numeric);
        fold(&self.label).strip_prefix(wanted).is_some_and(|rest| !splits_number(rest))
    }
}

/// Returns a label in the form in which it is compared. The list of controls ends a long label with an ellipsis.
pub fn wanted_label(label: &str) -> String {
    fold(label.trim_end_matches('…'))
}

/// Returns the index of the only option with that label, or else of the only one that begins with it.
///
/// Anything looser would choose for the model. The error is in words for the agent.
pub fn find_option(options: &[SelectOption], label: &str) -> Result<usize, String> {
    let wanted = wanted_label(label);
    let indexes_of =
        |fits: &dyn Fn(&SelectOption) -> bool| Vec::from_iter((0..options.len()).filter(|i| fits(&options[*i])));
    let mut matches = indexes_of(&|option| option.is_named(&wanted));
    if matches.is_empty() {
        matches = indexes_of(&|option| option.starts_with(&wanted));
        matches.truncate(usize::from(matches.len() == 1));
    }
    let label = truncate(label, 60);
    if matches.is_empty() {
        let offered: Vec<_> = options.iter().filter(|option| option.offered).map(|option| &*option.label).collect();
        let offered = truncate(&offered.join(" | "), MAX_LISTED_CHARS);
        return Err(format!("No single option is labelled {label:?}. There are: {offered}"));
    }
    matches.retain(|index| options[*index].offered);
    let first = *matches.first().ok_or_else(|| format!("The option {label:?} is disabled."))?;
    // A popular option is often repeated at the top of its list.
    let is_repeat = |index: &usize| options[first].value.is_some() && options[*index].value == options[first].value;
    if matches[1..].iter().all(is_repeat) {
        return Ok(first);
    }
    let names: Vec<_> = matches.iter().map(|index| options[*index].name_with_group()).collect();
    let has_groups = names.iter().any(|name| *name != names[0]);
    let remedy = if has_groups { "Name one with its group" } else { "Open the list, and click the one that you mean" };
    let count = names.len();
    let names = truncate(&names.join(" | "), MAX_LISTED_CHARS);
    Err(format!("Nothing was chosen, because {count} options are labelled {label:?}: {names}. {remedy}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn option(label: &str, group: &str, value: &str) -> SelectOption {
        let offered = label != "제주";
        SelectOption { label: label.to_owned(), group: group.to_owned(), value: Some(value.to_owned()), offered }
    }

    #[test]
    fn an_option_is_found_only_when_the_label_can_mean_no_other() {
        let labels = ["서울 특별시", "경상남도", "경상북도", "10명", "부산", "부산진구", "제주"];
        let options = labels.map(|label| option(label, "", label));
        assert_eq!(
            ["서울특별시", "서울", "부산", "10"].map(|label| find_option(&options, label)),
            [Ok(0), Ok(0), Ok(4), Ok(3)]
        );
        for unclear in ["경상", "1", "특별시", ""] {
            assert!(find_option(&options, unclear).unwrap_err().contains("경상남도 | 경상북도"), "{unclear}");
        }
        assert!(find_option(&options, "제주").unwrap_err().contains("disabled"));
    }

    #[test]
    fn options_with_one_label_are_told_apart_by_their_groups() {
        let options = [
            option("중구", "서울", "11"),
            option("중구", "부산", "26"),
            option("강남구", "인기", "12"),
            option("강남구", "서울", "12"),
        ];
        assert!(find_option(&options, "중구").unwrap_err().contains("중구 (서울) | 중구 (부산). Name one"));
        for label in ["중구 (부산)", "부산 중구", "부산 > 중구"] {
            assert_eq!(find_option(&options, label), Ok(1));
        }
        assert_eq!(find_option(&options, "강남구"), Ok(2));
    }
}
