//! Hashes a suite's tasks. The steps of a very long task repeat each other's histories, and that part is left out.

use std::io;

use serde::Serialize;

use crate::domain::task::Task;
use crate::text;

/// An item's history is hashed whole up to this many entries. The hashes in stored runs depend on this number.
const MAX_WHOLE_HISTORY: usize = 1000;

#[derive(Serialize)]
#[serde(untagged)]
enum HashedTask<'a> {
    Whole(&'a Task),
    /// Its history has only the entries that it adds to the previous task's.
    Continued {
        continued: Box<Task>,
    },
}

/// The hash stays the same when the file is saved again in another format or encoding.
pub fn digest_of_tasks(tasks: &[Task]) -> io::Result<String> {
    let previous_tasks = std::iter::once(None).chain(tasks.iter().map(Some));
    let hashed = tasks.iter().zip(previous_tasks).map(|(task, previous)| {
        match previous.and_then(|previous| without_repeated_history(task, previous)) {
            Some(continued) => HashedTask::Continued { continued: Box::new(continued) },
            None => HashedTask::Whole(task),
        }
    });
    text::digest_of_json(&Vec::from_iter(hashed))
}

fn without_repeated_history(task: &Task, previous: &Task) -> Option<Task> {
    let history = &task.brief.exhibit.as_ref().filter(|exhibit| exhibit.before.len() > MAX_WHOLE_HISTORY)?.before;
    let added = history.after(&previous.brief.exhibit.as_ref()?.before)?;
    let mut shortened = task.clone();
    shortened.brief.exhibit.as_mut()?.before = added.to_vec().into();
    Some(shortened)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::task::item::{ItemHistory, ItemInput, Media};

    fn step(before: ItemHistory) -> Task {
        let mut task = Task::default();
        task.brief.exhibit = Some(Box::new(ItemInput { media: Media::Picture("a.png".to_owned()), before }));
        task
    }

    #[test]
    fn a_long_history_is_hashed_by_its_content_whether_or_not_it_is_shared() {
        let actions = Vec::from_iter((0..MAX_WHOLE_HISTORY + 5).map(|number| format!("click {number}")));
        let history = ItemHistory::from(actions.clone());
        let lengths = MAX_WHOLE_HISTORY - 1..=actions.len();
        let shared = Vec::from_iter(lengths.clone().map(|length| step(history.first(length))));
        let copied = Vec::from_iter(lengths.map(|length| step(actions[..length].to_vec().into())));
        assert_eq!(digest_of_tasks(&shared).unwrap(), digest_of_tasks(&copied).unwrap());
        assert_eq!(digest_of_tasks(&shared[..2]).unwrap(), text::digest_of_json(&&shared[..2]).unwrap());

        for changed_entry in [0, actions.len() - 1] {
            let mut other_actions = actions.clone();
            other_actions[changed_entry] = "scroll".to_owned();
            let mut other = shared.clone();
            *other.last_mut().unwrap() = step(other_actions.into());
            assert_ne!(digest_of_tasks(&other).unwrap(), digest_of_tasks(&shared).unwrap());
        }
    }
}
