//! Tells whether a scene may continue the run of another.

use serde_json::Value;

use super::Scene;
use crate::api::error::{Error, Result};
use crate::base::text::quoted;

/// Whether the scene differs from the one that has run up to `stage`. A change that could have affected the
/// steps already taken is an error.
pub fn scene_has_changed(before: &Scene, now: &Scene, stage: usize) -> Result<bool> {
    let immutable_keys = |scene: &Scene| {
        let mut keys = scene.physics_keys();
        // A run's stored scene states the default seed.
        keys["seed"] = Some(keys["seed"].take()).filter(|seed| !seed.is_null()).unwrap_or(0.into());
        let mut remove_keys = |table: &str, names: &[&str]| {
            keys.pointer_mut(table)
                .and_then(Value::as_object_mut)
                .map(|table| table.retain(|name, _| !names.contains(&name.as_str())))
        };
        remove_keys("/script", &["end"]);
        remove_keys("/output", &["final"]);
        remove_keys(&format!("/stage/{stage}"), &["name", "steps", "duration"]);
        keys["stage"].as_array_mut().into_iter().for_each(|stages| stages.truncate(stage + 1));
        keys
    };
    match first_difference(&immutable_keys(before), &immutable_keys(now), "") {
        None => Ok(before.physics_keys() != now.physics_keys()),
        Some(key) => Err(Error::input(format!(
            "{} has changed since the checkpoint was written\n\
             help: resuming can only lengthen stage.{stage} and change or add later stages; \
             for any other change, [import] the checkpoint into a new scene",
            quoted(key.trim_start_matches('.'))
        ))),
    }
}

/// The first key at which two scenes differ, with a leading dot. An empty table equals a missing one.
pub fn first_difference(a: &Value, b: &Value, key: &str) -> Option<String> {
    match (a, b) {
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let mut names = [a, b].into_iter().filter_map(Value::as_object).flat_map(|table| table.keys());
            names.find_map(|name| first_difference(&a[name], &b[name], &format!("{key}.{name}")))
        }
        (Value::Array(items), Value::Array(other_items)) => (0..items.len().max(other_items.len()))
            .find_map(|k| first_difference(&a[k], &b[k], &format!("{key}.{k}"))),
        _ => (a != b).then(|| key.into()),
    }
}
