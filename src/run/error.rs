//! Tells errors in what the user gave from errors in the work.

/// Marks an error in what the user gave: a spec, a flag or a file. The `gilnun` command exits with 2 on it, and with 1
/// on any other error. Test for it with `error.is::<InputError>()`.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct InputError(anyhow::Error);

pub fn bad_input(error: anyhow::Error) -> anyhow::Error {
    InputError(error).into()
}
