//! Checks that a run's scene, input files and output still match its checkpoint, before the run is resumed.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use meniscus_engine::internal::checkpoint::{self, CHECKPOINT_NAMES, checksum};
use meniscus_engine::internal::{
    Checkpoint, CsvTable, Ranks, Result, RunSettings, SCENE, SavedSolver, shell_word,
};
use meniscus_engine::{Error, Simulation};

use super::folder::OutputFolder;
use super::{OutputPlan, OutputState, tables};

/// The checkpoint to resume from.
#[derive(Default)]
pub(super) struct ChosenCheckpoint {
    /// `None` if the run has not written one yet.
    pub checkpoint: Option<Checkpoint<OutputState>>,
    pub path: PathBuf,
    /// Why `checkpoint.latest` was rejected, if this is the previous checkpoint.
    pub rejection: Option<String>,
}

/// The command that runs a folder's scene again, into a new folder.
pub(super) fn rerun_command(folder: &Path) -> String {
    format!("meniscus run {}", shell_word(&folder.join(SCENE).to_string_lossy()))
}

/// Advice for a run that has an intact checkpoint but cannot be resumed in its own folder.
fn import_advice(folder: &Path, checkpoint: &Path) -> String {
    format!(
        "to start a new run from its last state without changing this folder: {} --set 'fill=[]' --set {}",
        rerun_command(folder),
        shell_word(&format!("import.file={}", checkpoint.display()))
    )
}

/// Finds the newest checkpoint that is intact and matches the output files.
pub(super) fn newest_checkpoint(
    folder: &OutputFolder,
    settings: &RunSettings,
    ranks: &Ranks,
) -> Result<ChosenCheckpoint> {
    let mut rejections = Vec::new();
    let mut newest_intact = None;
    for file in CHECKPOINT_NAMES.map(|name| folder.path.join(name)).into_iter().filter(|file| file.exists()) {
        let checkpoint = match Checkpoint::read_part(&file, ranks) {
            Ok(checkpoint) => checkpoint,
            Err(checkpoint::Unreadable::Damaged(diagnostic)) => {
                rejections.push(diagnostic.message);
                continue;
            }
            Err(checkpoint::Unreadable::TooNew(diagnostic)) => return Err(diagnostic.into()),
        };
        match changed_output(folder, settings, &checkpoint.output) {
            Some(name) => rejections
                .push(format!("{name} is missing, or has changed since {} was written", file.display())),
            None => {
                return Ok(ChosenCheckpoint {
                    checkpoint: Some(checkpoint),
                    path: file,
                    rejection: rejections.pop(),
                });
            }
        }
        newest_intact.get_or_insert(file);
    }
    if rejections.is_empty() {
        return Ok(ChosenCheckpoint::default());
    }
    let help = match newest_intact {
        Some(file) => format!(
            "restore the file (decompress it, if it has been compressed); or, {}",
            import_advice(&folder.path, &file)
        ),
        None => format!(
            "restore a checkpoint from a backup; or run the scene again in a new folder: {}",
            rerun_command(&folder.path)
        ),
    };
    Err(Error::input(format!("no checkpoint can be used: {}\nhelp: {help}", rejections.join("; "))))
}

/// The name of a table or trajectory that no longer holds what had been written to it at the checkpoint.
fn changed_output<'a>(
    folder: &OutputFolder,
    settings: &'a RunSettings,
    output_state: &OutputState,
) -> Option<&'a str> {
    // The manifest has the fingerprint of each file as the run left it, unless the run was killed.
    let is_altered = |name: &str| !folder.manifest().is_unchanged(name);
    let start = |table: usize| {
        fs::File::open(folder.path.join(tables::NAMES[table]))
            .map(|file| file.take(output_state.table_lengths[table]))
    };
    let table = (0..2).filter(|&table| output_state.table_lengths[table] > 0).find(|&table| {
        is_altered(tables::NAMES[table])
            || start(table).and_then(checksum).ok() != Some(output_state.table_checksums[table])
    });
    let is_lost = |name: &&str| {
        let length = folder.path.join(name).metadata().map_or(0, |metadata| metadata.len());
        output_state.trajectory.bytes > 0 && (length < output_state.trajectory.bytes || is_altered(name))
    };
    let trajectory = settings.output.trajectory.as_ref().map(|named| named.0.as_str());
    table.map(|table| tables::NAMES[table]).or(trajectory.filter(is_lost))
}

fn changed_input_error(folder: &Path, input: &Path) -> Error {
    Error::input(format!(
        "{} has changed since the checkpoint was written\nhelp: restore the file; or, {}",
        input.display(),
        import_advice(folder, folder)
    ))
}

/// Refuses an input file whose checksum differs from the one in the checkpoint.
pub(super) fn check_inputs(
    folder: &Path,
    output_plan: &OutputPlan,
    output_state: &OutputState,
) -> Result<()> {
    let Some(before) = &output_state.input_checksums else { return Ok(()) };
    let differs =
        |key: &str| before.get(key).is_some_and(|sum| Some(sum) != output_plan.input_checksums.get(key));
    let changed = output_plan.settings.inputs.iter().find(|input| differs(&input.key.to_string()));
    changed.map_or(Ok(()), |input| Err(changed_input_error(folder, &input.path)))
}

/// The same check for a checkpoint of version 0.1, which has no input checksums. An input counts as changed
/// if it is newer than the checkpoint and the forces or the energy differ too. Neither sign is enough alone:
/// copying a folder updates modification times, and a later version may correct an energy.
pub(super) fn check_inputs_by_forces(
    folder: &Path,
    settings: &RunSettings,
    simulation: &mut Simulation,
) -> Result<()> {
    /// Relative. The CPU and GPU back ends agree far better than this.
    const TOLERANCE: f64 = 1e-4;
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let latest = folder.join(CHECKPOINT_NAMES[0]);
    let Some(newer) = settings.inputs.iter().find(|input| modified(&input.path) > modified(&latest)) else {
        return Ok(());
    };

    let thermo = CsvTable::read(&folder.join(tables::THERMO), usize::MAX).unwrap_or_default();
    let row = simulation.measure()?;
    let has_other_energy = thermo.value_at(simulation.step() as f64, "potential").is_some_and(|recorded| {
        (row.potential() - recorded).abs() > TOLERANCE * (recorded.abs() + row.kinetic())
    });
    // There may be no row at the checkpoint's step. The saved velocities include a half kick, though, so
    // comparing them compares the forces.
    let saved = <Checkpoint>::read(&latest).ok().map(|checkpoint| checkpoint.solver);
    let has_other_forces = match (saved, simulation.solver_mut().save()?) {
        (Some(SavedSolver::Molecules(before)), SavedSolver::Molecules(now))
            if before.step_and_stage() == now.step_and_stage() =>
        {
            let [before, now] = [before, now].map(|state| state.into_structure().velocities);
            let change: f64 = before.iter().zip(&now).map(|(a, b)| a.distance_squared(*b)).sum();
            change > TOLERANCE.powi(2) * before.iter().map(|velocity| velocity.length_squared()).sum::<f64>()
        }
        _ => false,
    };
    if has_other_energy || has_other_forces { Err(changed_input_error(folder, &newer.path)) } else { Ok(()) }
}
