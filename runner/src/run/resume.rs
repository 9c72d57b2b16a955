//! Resumes a run from its folder.

use std::fs;
use std::path::Path;

use meniscus_engine::internal::checkpoint::CHECKPOINT_NAMES;
use meniscus_engine::internal::{
    CheckedScene, CsvTable, Prepared, Result, RunSettings, SCENE, SavedSolver, probe_gpu, probe_wgpu,
    read_summary, scene_has_changed,
};
use meniscus_engine::{Backend, Error, Options, Scene};
use serde_json::Value;

use super::destination::foreign_file_error;
use super::folder::{OutputFolder, wait_for_release};
use super::manifest::{FolderKind, Manifest};
use super::setup::check_output_names;
use super::verify::{self, ChosenCheckpoint};
use super::{OutputPlan, OutputState, Run, RunEvent, RunOutcome, check_even_times, tables};

/// The scene of the run in a folder, with the `overrides` of a resume.
pub fn stored_scene(path: &Path, overrides: &[(String, String)]) -> Result<Scene> {
    require_run(path)?;
    let mut scene = Scene::load_stored(&path.join(SCENE))?;
    overrides.iter().try_for_each(|(key, value)| scene.set(key, value)).map(|()| scene)
}

/// Resumes from the newest intact checkpoint, or from the start if there is none yet.
/// `overrides` may lengthen the run. Nothing is changed unless the checks pass.
pub fn resume(
    path: &Path,
    overrides: &[(String, String)],
    options: &Options,
    observer: &mut dyn FnMut(RunEvent),
) -> Result<RunOutcome> {
    require_run(path)?;
    if !options.ranks().is_single() {
        wait_for_release(path);
    }
    let mut folder = OutputFolder::lock(path.into(), false)?;
    let mut scene = stored_scene(path, overrides)?;
    let summary = read_summary(path);
    let mut checked = scene.check_for_run(options)?;
    let ChosenCheckpoint { checkpoint, path: checkpoint_path, rejection } =
        verify::newest_checkpoint(&folder, &checked.settings, options.ranks())?;
    if !options.ranks().is_single()
        && checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.output.input_checksums.is_none())
    {
        return Err(Error::input(
            "version 0.1.0 wrote this checkpoint, and only a single rank can convert it\n\
             help: resume without mpirun or srun, and stop with Ctrl-C; the new checkpoint resumes on any number of ranks",
        ));
    }
    if let Some(checkpoint) = &checkpoint {
        let gauges = CsvTable::read(&path.join("gauges.csv"), 1).unwrap_or_default();
        if scene
            .restore_order(&checkpoint.solver.species_names(), gauges.columns.get(1..).unwrap_or_default())
        {
            checked = scene.check_for_run(options)?;
        }
    }
    let is_changed = match &checkpoint {
        Some(checkpoint) => scene_has_changed(
            &Scene::parse(&checkpoint.scene)?,
            &scene,
            checkpoint.solver.step_and_stage().1,
        )?,
        None => !overrides.is_empty() || !folder.manifest().is_unchanged(SCENE),
    };
    let is_complete = summary["status"] == "completed";
    match &checkpoint {
        None if is_complete && is_changed => {
            return Err(Error::input(format!(
                "{} has no checkpoint to resume from\nhelp: run its scene again in a new folder, with any --set: {}",
                path.display(),
                verify::rerun_command(path)
            )));
        }
        None if !is_complete => check_even_times(&scene, &checked, 0.0)?,
        // Only future frames are checked. Earlier uneven frames are no reason to abandon the run.
        Some(_) if is_changed => check_even_times(&scene, &checked, time_of_last_row(path))?,
        _ => {}
    }
    let CheckedScene { model, mut notes, settings } = checked;
    let output_plan = OutputPlan::new(settings, &model);
    checkpoint
        .iter()
        .try_for_each(|checkpoint| verify::check_inputs(path, &output_plan, &checkpoint.output))?;
    if is_complete && !is_changed {
        observer(RunEvent::Warning(
            "the run is complete already; to extend it, lengthen a stage or add one with --set",
        ));
        return Ok(RunOutcome { folder: folder.path, summary, is_stopped: false, work: None });
    }
    check_folder(&folder, &output_plan.settings, checkpoint.as_ref().map(|checkpoint| &checkpoint.output))?;

    notes.extend(
        rejection.iter().map(|why| format!("{why}, so the run resumes from the previous checkpoint")),
    );
    let earlier_backend = match &checkpoint {
        Some(checkpoint) if checkpoint.on_wgpu => Some(Backend::Wgpu),
        Some(checkpoint) => Some(if checkpoint.on_gpu { Backend::Cuda } else { Backend::Cpu }),
        None => [Backend::Cpu, Backend::Cuda, Backend::Wgpu]
            .into_iter()
            .find(|own| summary["backend"] == own.name()),
    };
    let options_now = options.clone().backend(choose_backend(options, earlier_backend, &mut notes));
    let restarts_from_scratch = checkpoint.is_none();
    let events_played = checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.events_played);
    let (saved, output_state) = checkpoint.map(|checkpoint| (checkpoint.solver, checkpoint.output)).unzip();
    let mut output_state = output_state.unwrap_or_default();
    output_state.restarts_averages = match &saved {
        Some(SavedSolver::Molecules(state)) if state.counted_frozen_pairs() => {
            let (step, stage) = state.step_and_stage();
            notes.push(format!(
                "rows up to step {step} include pairs of frozen atoms in the energy and the pressure, and the flow \
                 in the temperature; later rows do not, and no average mixes the two"
            ));
            Some(stage)
        }
        _ => None,
    };
    let mut simulation = Prepared::new(
        &scene,
        model,
        notes,
        &output_plan.settings.script,
        &options_now,
        saved.map(|saved| (saved, &*checkpoint_path)),
    )?
    .start()?;
    simulation.skip_events(events_played);
    if !restarts_from_scratch && output_state.input_checksums.is_none() {
        verify::check_inputs_by_forces(path, &output_plan.settings, &mut simulation)?;
    }

    folder.mark_as(FolderKind::Run)?;
    folder.adopt(SCENE)?;
    let text = if restarts_from_scratch {
        folder.reset_for_new_run(&scene, &output_plan.settings, false)?
    } else {
        clear_unusable_checkpoints(&mut folder, rejection.is_some())?;
        folder.reopen_existing_run();
        add_warnings_since_checkpoint(&mut output_state, &summary);
        scene.to_string()
    };
    Run::execute(simulation, output_plan, text, folder, output_state, options, observer)
}

fn require_run(path: &Path) -> Result<()> {
    let (cause, help) = match Manifest::read(path).kind {
        Some(FolderKind::Run) if path.join(SCENE).is_file() => return Ok(()),
        Some(FolderKind::Run) => (
            format!("has no {SCENE}"),
            "restore that file; or, if the run was killed before it wrote one, start again in another folder",
        ),
        Some(FolderKind::Sweep) => {
            ("holds a sweep".into(), "to continue a sweep, run the same `meniscus sweep` command again")
        }
        None => (
            "holds no run".into(),
            "give a folder that `meniscus run` wrote; to start a scene file, use `meniscus run`",
        ),
    };
    Err(Error::input(format!("{} {cause}\nhelp: {help}", path.display())))
}

fn time_of_last_row(folder: &Path) -> f64 {
    let thermo = CsvTable::read(&folder.join(tables::THERMO), 2).unwrap_or_default();
    thermo.last_value("time").unwrap_or(0.0)
}

/// Refuses to resume if a user's file has a name that the run needs to write.
fn check_folder(
    folder: &OutputFolder,
    settings: &RunSettings,
    output_state: Option<&OutputState>,
) -> Result<()> {
    let manifest = folder.manifest();
    let is_growing = |name: &str| {
        tables::NAMES.contains(&name)
            || settings.output.trajectory.as_ref().is_some_and(|named| named.0 == name)
    };
    // An edited scene is exempt because its edits are kept, and a checkpoint because it can be renamed.
    let is_exempt = |name: &str| match name {
        _ if output_state.is_some() && is_growing(name) => manifest.is_unchanged(name),
        _ if folder.path.join(name).is_symlink() => false,
        _ => name == SCENE || output_state.is_some() && CHECKPOINT_NAMES.contains(&name),
    };
    check_output_names(
        &folder.path,
        &manifest,
        settings,
        output_state.map_or(0, |output_state| output_state.trajectory.frames),
        is_exempt,
    )
}

/// With `auto`, a run stays on its earlier back end where possible, so that it continues bit for bit.
fn choose_backend(options: &Options, earlier: Option<Backend>, notes: &mut Vec<String>) -> Backend {
    let (Backend::Auto, Some(earlier)) = (options.requested_backend(), earlier) else {
        return options.requested_backend();
    };
    let missing = match earlier {
        Backend::Cuda => probe_gpu().err(),
        Backend::Wgpu => probe_wgpu(options).map_or_else(Some, |(name, is_software)| {
            is_software.then(|| format!("the only graphics adapter, {name}, is no real GPU"))
        }),
        _ => None,
    };
    missing.map_or(earlier, |cause| {
        notes.push(format!("the run was on a GPU and continues on the CPU, because {cause}"));
        Backend::Cpu
    })
}

/// Deletes a rejected `checkpoint.latest`, which would otherwise replace the good previous one at the next
/// checkpoint. A file too damaged to recognize may be the user's, so it is renamed instead.
fn clear_unusable_checkpoints(folder: &mut OutputFolder, is_latest_rejected: bool) -> Result<()> {
    for name in CHECKPOINT_NAMES {
        if !folder.manifest().may_write(name) {
            let aside = folder.path.join(folder.free_name("checkpoint.damaged"));
            fs::rename(folder.path.join(name), aside)
                .map_err(|_| foreign_file_error(&folder.path.join(name)))?;
        }
    }
    if is_latest_rejected {
        folder.manifest().remove(CHECKPOINT_NAMES[0]);
    }
    Ok(())
}

/// After a kill, the warnings given since the last checkpoint survive only in the summary.
fn add_warnings_since_checkpoint(output_state: &mut OutputState, summary: &Value) {
    if summary["status"] == "running"
        && let Ok(warnings) = serde_json::from_value(summary["warnings"].clone())
    {
        output_state.warnings = Some(warnings);
    }
}
