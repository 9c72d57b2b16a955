//! Something that is wrong, and what to do about it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A path through the scene's tables and arrays, such as `stage.0.steps`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Key(pub Vec<String>);

impl Key {
    pub fn new(dotted: &str) -> Self {
        Self(dotted.split('.').map(String::from).collect())
    }

    pub fn join(&self, part: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([part.to_string()]).collect())
    }

    /// A diagnostic about this key's value.
    pub fn diagnostic(&self, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message, help).at(self)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// Something wrong with a scene, a file or the machine. `scene/locate.rs` turns its key into a line of the
/// scene.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    /// The scene key at fault. It is empty if there is none, or until the caller adds it with [`Self::at`].
    pub key: Key,
    /// Whether the key's name is at fault, and not its value.
    pub in_name: bool,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: String,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { key: Key::default(), in_name: false, message: message.into(), help: help.into() }
    }

    /// Ties the diagnostic to a key of the scene.
    pub fn at(self, key: &Key) -> Self {
        Self { key: key.clone(), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\nhelp: {}", self.message, self.help)
    }
}
