//! The one error type of the public API.

use std::fmt;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a scene was refused or a run stopped. Its text is meant for the user, and may span lines.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    bad_input: bool,
}

impl Error {
    /// Internal: input that is refused.
    #[doc(hidden)]
    pub fn input(message: impl Into<String>) -> Self {
        Self { message: message.into(), bad_input: true }
    }

    /// Internal: work that failed.
    #[doc(hidden)]
    pub fn failure(message: impl Into<String>) -> Self {
        Self { message: message.into(), bad_input: false }
    }

    /// Whether the input was refused before anything ran, as opposed to a run that failed.
    pub fn is_bad_input(&self) -> bool {
        self.bad_input
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
