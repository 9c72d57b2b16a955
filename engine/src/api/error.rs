//! The one error type of the public API.

use std::fmt;

use crate::base::diagnostic::Diagnostic;
use crate::ranks::Ranks;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a scene was refused or a run stopped. Its text is meant for the user, and may span lines.
///
/// ```
/// # use meniscus_engine::*;
/// let error = Scene::builtin("droplets").unwrap_err();
/// assert!(error.to_string().contains("`droplet`"));
/// ```
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What kind of thing went wrong, for a program that handles some errors and reports the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A scene, an input file or an argument was refused.
    InvalidInput,
    /// The back end that was asked for cannot be used, for example because there is no NVIDIA driver.
    BackendUnavailable,
    /// The system was refused because it would not fit in the memory of the host or of the GPU.
    TooLarge,
    /// The physics stopped the run: it blew up, a particle escaped, or the box collapsed.
    Unstable,
    /// The GPU or its driver failed.
    Device,
    /// A file could not be written.
    Io,
    /// None of the other kinds.
    Other,
}

impl Error {
    /// What kind of thing went wrong.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// assert_eq!(Scene::parse("box = [").unwrap_err().kind(), ErrorKind::InvalidInput);
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the input was refused before anything ran, as opposed to a run that failed.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// assert!(Scene::parse("box = [").unwrap_err().is_bad_input());
    /// ```
    pub fn is_bad_input(&self) -> bool {
        matches!(self.kind, ErrorKind::InvalidInput | ErrorKind::BackendUnavailable | ErrorKind::TooLarge)
    }
}

/// For the other crates of Meniscus.
#[doc(hidden)]
impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// Input that is refused.
    pub fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// A failure of no particular kind.
    pub fn failure(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    pub fn cannot_write(path: &std::path::Path, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Io, format!("cannot write {}: {cause}", path.display()))
    }

    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }
}

impl Error {
    /// Gives every rank the error of the lowest one that has failed. Unless that is the first, the message names it.
    pub(crate) fn agree<T>(ranks: &Ranks, outcome: Result<T>) -> Result<T> {
        use ErrorKind::{BackendUnavailable, Device, InvalidInput, Io, Other, TooLarge, Unstable};
        const KINDS: [ErrorKind; 7] =
            [InvalidInput, BackendUnavailable, TooLarge, Unstable, Device, Io, Other];
        let own = outcome
            .as_ref()
            .err()
            .map(|error| (KINDS.iter().position(|&kind| kind == error.kind), error.message.clone()));
        let Some(((kind, message), rank)) = ranks.first(own) else { return outcome };
        let place = if rank == 0 { String::new() } else { format!("on rank {rank}: ") };
        Err(Self::new(kind.map_or(Other, |kind| KINDS[kind]), place + &message))
    }
}

/// A diagnostic that points at no line of a scene refuses the input.
#[doc(hidden)]
impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::input(diagnostic.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
