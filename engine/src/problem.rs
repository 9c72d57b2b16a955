//! Something wrong with a scene, tied to a key. The scene's source turns the key into a line.

use std::fmt;

/// A path through the scene's tables and arrays, such as `stage.0.steps`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Key(pub Vec<String>);

impl Key {
    pub(crate) fn new(dotted: &str) -> Self {
        Self(dotted.split('.').map(String::from).collect())
    }

    pub(crate) fn join(&self, part: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([part.to_string()]).collect())
    }

    pub(crate) fn problem(&self, message: impl Into<String>, help: impl Into<String>) -> Problem {
        Problem { key: self.clone(), in_name: false, message: message.into(), help: help.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
    pub key: Key,
    /// Whether the key's name is at fault, and not its value.
    pub in_name: bool,
    pub message: String,
    /// What would be right.
    pub help: String,
}
