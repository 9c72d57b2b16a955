//! Writes what a failed run leaves behind: a summary with the error, its tables, its last state and a report.

use std::io::Write;
use std::path::Path;

use meniscus_engine::internal::{
    LAST_GOOD_STEM, Purpose, Result, RunPlan, RunSettings, SCENE, SUMMARY, random,
};
use meniscus_engine::{Error, ErrorKind};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::Run;
use super::folder::OutputFolder;
use super::summary::{leading_keys, write_report, write_summary};
use super::tables::{TableHeaders, TableWriter};
use super::temp_file::temp_file_beside;
use super::trajectory::write_state;

/// Reserves disk space in a temporary file. A failing run deletes that file, so that it can write its summary
/// and analysis tables even on a full disk. Returns `None` if the disk is full already; the run continues.
pub(super) fn reserve_space(folder: &Path, stages_with_analyses: usize) -> Option<NamedTempFile> {
    const SUMMARY_BYTES: usize = 16 << 10;
    const BYTES_PER_STAGE: usize = 32 << 10;
    let length = (SUMMARY_BYTES + BYTES_PER_STAGE * stages_with_analyses).min(1 << 20);
    // Random bytes, because a compressing file system would allocate no space for zeros.
    let noise = (0..length as u64).map(|index| random(0, index, 0, Purpose::Sample).index_below(256) as u8);
    let mut reserve = temp_file_beside(&folder.join(SUMMARY)).ok()?;
    reserve.write_all(&noise.collect::<Vec<_>>()).ok().map(|()| reserve)
}

/// Tries an atomic write, then overwriting the old summary in place (which needs no free space), and then
/// overwriting it with only the status and the error.
fn write_failed_summary(folder: &mut OutputFolder, summary: &Value) -> Result<()> {
    write_summary(folder, summary).or_else(|_| folder.overwrite_summary(&summary.to_string())).or_else(|_| {
        let brief = json!({ "status": summary["status"], "error": summary["error"] });
        folder.overwrite_summary(&brief.to_string())
    })
}

/// Adds a note to the error that ended a run. The result never counts as bad input, because bad input
/// promises that nothing was written.
fn with_note(error: &Error, note: &str) -> Error {
    let kind = if error.is_bad_input() { ErrorKind::Other } else { error.kind() };
    Error::new(kind, format!("{error}\nnote: {note}"))
}

impl Run<'_> {
    /// Saves as much output as possible, the most useful first. Write errors are ignored, because the error
    /// to report is the one that ended the run.
    pub(super) fn record_failure(&mut self, error: Error) -> Error {
        _ = self.finish_frames();
        self.reserved_space = None;
        self.collect_warnings();
        let summary = self.summary("failed", Some(&error));
        _ = write_failed_summary(&mut self.folder, &summary);
        _ = self.tables.write_missing_headers(&mut self.folder, &self.headers);
        _ = self.write_analyses();
        let name =
            self.available_name(&format!("{LAST_GOOD_STEM}.{}", self.settings.units.usual_extensions()[0]));
        let kept = write_state(&mut self.folder, &name, &mut self.simulation, &self.settings);
        let kept = kept.map_or(String::new(), |()| format!(", and the last state in {name}"));
        _ = self.write_report("failed", Some(&error));
        _ = self.folder.seal();
        let summary = self.summary("failed", Some(&error));
        _ = write_failed_summary(&mut self.folder, &summary);
        with_note(&error, &format!("the results so far are in {}{kept}", self.folder.path.display()))
    }
}

/// A run whose back end failed during set-up, so that there is no `Simulation` to build a summary from.
pub(super) struct FailedStart<'a> {
    pub settings: &'a RunSettings,
    pub plan: &'a RunPlan,
    pub headers: &'a TableHeaders,
    /// The text to write to `scene.toml`.
    pub scene: &'a str,
}

impl FailedStart<'_> {
    /// Leaves a folder that `meniscus resume` can start again, and returns the error to show.
    pub(super) fn record(&self, mut folder: OutputFolder, error: Error) -> Error {
        _ = folder.write(SCENE, |out| out.write_all(self.scene.as_bytes()));
        _ = TableWriter::new([0; 2], [0; 2]).write_missing_headers(&mut folder, self.headers);
        let zero_progress = [
            ("particles", json!(self.plan.particles)),
            ("steps", json!(0)),
            ("time", json!(0.0)),
            ("rebuilds", json!(0)),
            ("particle_steps_per_second", json!(0.0)),
            ("peak_device_bytes", json!(0)),
            ("warnings", json!(self.plan.warnings)),
            ("averages", json!([])),
        ];
        let leading_keys = leading_keys("failed", Some(&error), self.settings, self.plan);
        let mut summary: Value = leading_keys.into_iter().chain(zero_progress).collect();
        _ = write_report(&mut folder, crate::report::NAME, &summary, self.scene);
        _ = folder.seal();
        summary["files"] = json!(folder.files);
        _ = write_failed_summary(&mut folder, &summary);
        let folder = folder.path.display();
        with_note(&error, &format!("no step was taken; `meniscus resume` restarts the run in {folder}"))
    }
}
