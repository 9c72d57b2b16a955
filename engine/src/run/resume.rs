//! Takes a run up again from its folder.

use std::fs;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::folder::{Folder, SCENE, read_summary};
use super::{Bookmarks, Event, Outcome, Run, tables};
use crate::backend::probe_card;
use crate::checkpoint::{Checkpoint, NAMES, checksum};
use crate::error::{Error, Result};
use crate::options::{Backend, Options};
use crate::prepare::Prepared;
use crate::scene::{About, Checked, Scene};
use crate::words::quoted;

/// Goes on from the newest checkpoint that is whole, or from the start if there is none yet.
/// `overrides` may lengthen the run. Nothing is changed unless the checks pass.
pub fn resume(
    path: &Path,
    overrides: &[(String, String)],
    options: &Options,
    observer: &mut dyn FnMut(Event),
) -> Result<Outcome> {
    if !path.join(SCENE).is_file() {
        let help = if path.join(crate::files::RUNS).is_dir() {
            "it holds a sweep, which goes on when `meniscus sweep` is run again"
        } else {
            "give the folder of a run; if one was stopped before it wrote that file, start it again with --force"
        };
        return Err(Error::input(format!("{} has no {SCENE}\nhelp: {help}", path.display())));
    }
    let (mut folder, mut scene) = (Folder::lock(path.into(), false)?, Scene::load(path.join(SCENE))?);
    overrides.iter().try_for_each(|(key, value)| scene.set(key, value))?;
    let (summary, Checked { model, mut notes, about }) = (read_summary(path), scene.check()?);
    let (checkpoint, refused) = newest_checkpoint(path, &about)?;
    let is_changed = match &checkpoint {
        Some(checkpoint) => {
            has_changed(&Scene::parse(&checkpoint.scene)?, &scene, checkpoint.solver.progress().1)?
        }
        None => !overrides.is_empty(),
    };
    if summary["status"] == "completed" && !is_changed {
        observer(Event::Warning(
            "the run is complete already; to go on, lengthen a stage or add one with --set",
        ));
        return Ok(Outcome { folder: folder.path, summary, is_stopped: false });
    }
    if checkpoint.is_none() && summary["status"] == "completed" {
        return Err(Error::input(format!(
            "{} has no checkpoint to go on from\nhelp: run its scene again, longer",
            path.display()
        )));
    }
    if checkpoint.is_some() {
        // What there was to say of the scene was said at its start.
        notes.clear();
    }
    notes.extend(refused.iter().map(|why| format!("{why}, so the run goes on from the checkpoint before")));

    let was_on_a_card = checkpoint
        .as_ref()
        .map(|checkpoint| checkpoint.on_a_card)
        .or(summary["backend"].as_str().map(|name| name == "cuda"));
    let backend = match (options.backend, was_on_a_card) {
        (Backend::Auto, Some(true)) => probe_card().map(|_| Backend::Cuda).unwrap_or_else(|cause| {
            notes.push(format!("the run was on a card, and goes on without one because {cause}"));
            Backend::Cpu
        }),
        (Backend::Auto, Some(false)) => Backend::Cpu,
        (chosen, _) => chosen,
    };
    let (played, saved, marks) =
        checkpoint.map_or((0, None, Bookmarks::default()), |own| (own.played, Some(own.solver), own.output));
    let mut simulation =
        Prepared::new(&scene, model, notes, &about.script, &options.clone().backend(backend), saved)?
            .start()?;
    simulation.played = played;

    folder.take_over();
    if refused.is_some() {
        // Otherwise it would take the place of the good one.
        _ = fs::remove_file(path.join(NAMES[0]));
    }
    for name in about.inputs.iter().filter_map(|input| input.1.strip_prefix(path).ok()?.to_str()) {
        folder.note(name);
    }
    Run::new(simulation, (about, scene.to_string()), folder, marks, options, observer)?.carry_out()
}

/// With what is wrong with the newer one, if it is the older.
fn newest_checkpoint(path: &Path, about: &About) -> Result<(Option<Checkpoint<Bookmarks>>, Option<String>)> {
    let mut refusals = Vec::new();
    for file in NAMES.map(|name| path.join(name)).into_iter().filter(|file| file.exists()) {
        let checkpoint = match Checkpoint::read(&file) {
            Ok(checkpoint) => checkpoint,
            Err(refusal) if refusal.is_damaged => {
                refusals.push(refusal.mistake.0);
                continue;
            }
            Err(refusal) => return Err(Error::mistake(refusal.mistake)),
        };
        match changed_file(path, about, &checkpoint.output) {
            Some(name) => refusals
                .push(format!("{name} is missing, or has changed since {} was written", file.display())),
            None => return Ok((Some(checkpoint), refusals.pop())),
        }
    }
    if refusals.is_empty() {
        return Ok((None, None));
    }
    let help = "put the files back from a copy; or remove the checkpoints, and `meniscus resume` starts the run over";
    Err(Error::input(format!("no checkpoint can be used: {}\nhelp: {help}", refusals.join("; "))))
}

/// One that does not start with what had been written to it. Of a trajectory, which may be huge, only the length is checked.
fn changed_file<'a>(path: &Path, about: &'a About, marks: &Bookmarks) -> Option<&'a str> {
    let start = |table: usize| {
        fs::File::open(path.join(tables::NAMES[table])).map(|file| file.take(marks.tables[table]))
    };
    let table = (0..2).find(|&table| {
        marks.tables[table] > 0 && start(table).and_then(checksum).ok() != Some(marks.table_sums[table])
    });
    let is_short =
        |name: &&str| path.join(name).metadata().map_or(0, |facts| facts.len()) < marks.trajectory.bytes;
    table.map(|table| tables::NAMES[table]).or(about
        .output
        .trajectory
        .as_ref()
        .map(|named| named.0.as_str())
        .filter(is_short))
}

/// Whether a scene differs from the one that has run as far as `stage`. It is refused if that could have changed the run so far.
fn has_changed(before: &Scene, now: &Scene, stage: usize) -> Result<bool> {
    let settled = |scene: &Scene| {
        let mut keys = scene.physics();
        let mut strike = |table: &str, names: &[&str]| {
            keys.pointer_mut(table)
                .and_then(Value::as_object_mut)
                .map(|table| table.retain(|name, _| !names.contains(&name.as_str())))
        };
        strike("/script", &["end"]);
        strike("/output", &["final"]);
        strike(&format!("/stage/{stage}"), &["name", "steps", "duration"]);
        keys["stage"].as_array_mut().into_iter().for_each(|stages| stages.truncate(stage + 1));
        keys
    };
    match difference(&settled(before), &settled(now), "") {
        None => Ok(before.physics() != now.physics()),
        Some(key) => Err(Error::input(format!(
            "{} is not what it was when the checkpoint was written\nhelp: a run can only be given a longer stage.{stage} or later stages; \
             for anything else, [import] its checkpoint into a new scene",
            quoted(key.trim_start_matches('.'))
        ))),
    }
}

/// The first key at which two scenes differ. An empty table is as good as none.
fn difference(a: &Value, b: &Value, key: &str) -> Option<String> {
    match (a, b) {
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let mut names = [a, b].into_iter().filter_map(Value::as_object).flat_map(|table| table.keys());
            names.find_map(|name| difference(&a[name], &b[name], &format!("{key}.{name}")))
        }
        (Value::Array(own), Value::Array(other)) => {
            (0..own.len().max(other.len())).find_map(|k| difference(&a[k], &b[k], &format!("{key}.{k}")))
        }
        _ => (a != b).then(|| key.into()),
    }
}
