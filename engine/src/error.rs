//! The one error type of the public API.

use std::fmt;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a scene was refused or a run stopped. Its text is meant for the user, and may span lines.
///
/// ```
/// # use meniscus_engine::*;
/// let error = Scene::builtin("droplets").unwrap_err();
/// assert!(error.to_string().contains("`droplet`"));
/// ```
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    bad_input: bool,
}

impl Error {
    /// Input that is refused.
    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self { message: message.into(), bad_input: true }
    }

    /// Input that is refused, with what to do about it.
    pub(crate) fn mistake((message, help): (String, String)) -> Self {
        Self::input(format!("{message}\nhelp: {help}"))
    }

    /// Work that failed.
    pub(crate) fn failure(message: impl Into<String>) -> Self {
        Self { message: message.into(), bad_input: false }
    }

    /// Whether the input was refused before anything ran, as opposed to a run that failed.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// assert!(Scene::parse("box = [").unwrap_err().is_bad_input());
    /// ```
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

/// Something that a machine lacks, and what to do about it.
#[allow(missing_docs)]
pub struct Lack {
    pub cause: String,
    pub remedy: String,
}
