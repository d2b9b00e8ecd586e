//! Chooses from a list that the browser owns: a select element's options, or a field's suggestions. A script does it.

use super::error::{Result, feedback};
use super::options::{SelectOption, find_option};
use crate::domain::observation::Notice;
use crate::env::browser::page::{Node, Window};

pub async fn choose_by_label(window: &Window, select: &Node, label: &str) -> Result {
    let options: Vec<SelectOption> = select.call("nativeOptions").await?;
    choose_by_index(window, select, find_option(&options, label).map_err(feedback)?).await
}

pub async fn choose_by_index(window: &Window, select: &Node, index: usize) -> Result {
    window.state.lock().input_in_progress = true;
    let chosen: Option<String> = select.frame.call_as_user("chooseOption", (&select.handle, index)).await?;
    let option = chosen.ok_or_else(|| feedback("The select has left the page."))?;
    window.state.add_notice(Notice::Chose { option });
    Ok(())
}
