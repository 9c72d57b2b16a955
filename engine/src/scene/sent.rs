//! A scene on its way to another rank.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use super::{Override, Scene};
use crate::api::error::Error;

/// The fields of a [`Scene`]. Paths need not be UTF-8.
#[derive(Serialize, Deserialize)]
pub(crate) struct SentScene {
    label: String,
    folder: OsString,
    text: String,
    document: String,
    overrides: Vec<Override>,
    attached: Vec<(String, OsString)>,
    is_from_first_release: bool,
}

impl From<&Scene> for SentScene {
    fn from(scene: &Scene) -> Self {
        let Scene { label, folder, text, document, overrides, attached, is_from_first_release } =
            scene.clone();
        let attached = attached.into_iter().map(|(name, path)| (name, path.into())).collect();
        Self {
            label,
            folder: folder.into(),
            text: text.to_string(),
            document: document.to_string(),
            overrides,
            attached,
            is_from_first_release,
        }
    }
}

impl TryFrom<SentScene> for Scene {
    type Error = Error;

    fn try_from(sent: SentScene) -> Result<Self, Error> {
        let SentScene { label, folder, text, document, overrides, attached, is_from_first_release } = sent;
        let attached = attached.into_iter().map(|(name, path)| (name, path.into())).collect();
        let document = document
            .parse()
            .map_err(|error| Error::failure(format!("the scene cannot be read again: {error}")))?;
        Ok(Self {
            label,
            folder: folder.into(),
            text: text.into(),
            document,
            overrides,
            attached,
            is_from_first_release,
        })
    }
}
