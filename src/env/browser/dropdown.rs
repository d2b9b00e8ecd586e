//! Native selects: choosing an option by its label, or by clicking the select and then the option.

use serde::Deserialize;
use serde_json::Value;

use super::BrowserContext;
use super::act::{Acted, fail};
use super::frame::Node;
use super::keys::Chord;
use super::payment::Input;
use crate::domain::action::{Action, Target};
use crate::domain::observation::{ActionResult, Notice, Rect};
use crate::text::{clip, fold};

#[derive(Deserialize)]
struct Choice {
    label: String,
    offered: bool,
}

impl BrowserContext {
    pub(super) async fn select(&self, target: Target, label: &str, effect: &mut ActionResult) -> Acted {
        let (_, hit) = self.aim(target, effect).await?;
        self.vet_input(&hit, Input::Keys).await?;
        self.choose(&hit.node, label).await
    }

    async fn choose(&self, select: &Node, label: &str) -> Acted {
        let Some(choices) = select.ask::<Option<Vec<Choice>>>("selectOptions").await? else {
            return fail("That is not a native select. If it is a drawn list, click it, and then click the option.");
        };
        self.choose_at(select, pick(&choices, label).or_else(fail)?).await
    }

    async fn choose_at(&self, select: &Node, index: usize) -> Acted {
        self.state().input_live = true;
        let chosen: Option<String> = select.frame.call_as_user("chooseOption", (&select.handle, index)).await?;
        let Some(option) = chosen else { return fail("The select has left the page.") };
        self.state().note(Notice::Chose { option });
        Ok(())
    }

    /// Shows the list that a click on this select would have opened.
    pub(super) async fn open_dropdown(&mut self, select: Node) -> Acted {
        #[derive(Deserialize)]
        struct Held {
            rect: Rect,
            rows: Value,
        }
        let Some(Held { rect, rows }) = select.frame.call("heldDropdown", ()).await? else { return Ok(()) };
        let anchor = select.frame.rect_on_screen(rect).await?;
        self.top_frame().await?.call::<()>("showDropdown", (anchor, rows)).await?;
        self.dropdown = Some(select);
        Ok(())
    }

    /// Gives an open list its turn at the action, and closes it as the browser's own would close. Says whether it took the action.
    pub(super) async fn use_dropdown(&mut self, action: &Action, effect: &mut ActionResult) -> Acted<bool> {
        #[derive(Deserialize)]
        struct Row {
            index: Option<usize>,
        }
        let Some(select) = self.dropdown.clone() else { return Ok(false) };
        let top = self.top_frame().await?;
        let (row, hit) = match action {
            Action::Wait { .. } | Action::Read { .. } | Action::Hover { .. } | Action::Scroll { .. } => {
                return Ok(false);
            }
            Action::Press { keys } => match top.call::<Option<Row>>("dropdownKey", (key_names(keys),)).await? {
                Some(Row { index: None }) => return Ok(true),
                row => (row, None),
            },
            Action::Click { target, .. } | Action::Select { target, .. } => {
                let (point, hit) = self.aim(*target, effect).await?;
                (top.call::<Option<Row>>("dropdownRowAt", (point,)).await?, Some(hit.node.handle))
            }
            _ => (None, None),
        };
        if matches!((action, &row), (Action::Click { .. }, Some(Row { index: None }))) {
            return Ok(true);
        }
        top.call::<()>("hideDropdown", ()).await?;
        self.dropdown = None;
        match (action, row) {
            (Action::Select { option, .. }, Some(_)) => self.choose(&select, option).await?,
            (_, Some(Row { index: Some(index) })) => self.choose_at(&select, index).await?,
            // A second click on the select only closes its list.
            (Action::Click { .. }, None) => return Ok(hit == Some(select.handle)),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn key_names(keys: &str) -> Vec<&'static str> {
    Chord::parse_all(keys).unwrap_or_default().iter().map(|chord| chord.key.key).collect()
}

/// The option with that label, or else the only one that begins with it. Anything looser would choose for the model.
fn pick(choices: &[Choice], label: &str) -> Result<usize, String> {
    let wanted = fold(label.trim_end_matches('…'));
    let matching = |fits: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..choices.len()).filter(|index| fits(&fold(&choices[*index].label))).collect()
    };
    let splits_number =
        |own: &str| own[wanted.len()..].starts_with(char::is_numeric) && wanted.ends_with(char::is_numeric);
    let (whole, begun) =
        (matching(&|own| own == wanted), matching(&|own| own.starts_with(&wanted) && !splits_number(own)));
    let found = if whole.is_empty() && begun.len() == 1 { begun } else { whole };
    match found.iter().find(|index| choices[**index].offered) {
        Some(index) => Ok(*index),
        None if found.is_empty() => {
            let labels: Vec<_> =
                choices.iter().filter(|choice| choice.offered).map(|choice| choice.label.as_str()).collect();
            Err(format!(
                "No single option is labelled {:?}. There are: {}",
                clip(label, 60),
                clip(&labels.join(" | "), 800)
            ))
        }
        None => Err(format!("The option {:?} is disabled.", clip(label, 60))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_picked_only_when_the_label_can_mean_no_other() {
        let labels = ["서울 특별시", "경상남도", "경상북도", "10명", "부산", "부산진구", "제주"];
        let choices: Vec<_> =
            labels.iter().map(|label| Choice { label: label.to_string(), offered: *label != "제주" }).collect();
        assert_eq!(
            ["서울특별시", "서울", "부산", "10"].map(|label| pick(&choices, label)),
            [Ok(0), Ok(0), Ok(4), Ok(3)]
        );
        for unclear in ["경상", "1", "특별시", ""] {
            assert!(pick(&choices, unclear).unwrap_err().contains("경상남도 | 경상북도"), "{unclear}");
        }
        assert!(pick(&choices, "제주").unwrap_err().contains("disabled"));
    }
}
