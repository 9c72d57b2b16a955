//! Writes trajectories and single states, in the format that the file name's extension selects.

use std::fs::File;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use meniscus_engine::internal::{Format, Result, RunSettings, Units, WriterState, WrittenAtoms, vtk};
use meniscus_engine::{Error, Frame, Simulation};
use rayon::ThreadPool;

use super::folder::OutputFolder;

#[derive(Clone)]
struct FrameFormat {
    atoms: WrittenAtoms,
    format: Format,
    units: Units,
    /// Whether positions are unwrapped with their image flags.
    unwraps: bool,
}

impl FrameFormat {
    fn new(name: &str, settings: &RunSettings) -> Self {
        let format = Format::by_extension(name).expect("the scene was checked");
        Self {
            atoms: settings.output.atoms.clone(),
            format,
            units: settings.units,
            unwraps: settings.output.unwraps,
        }
    }

    fn unwrap_if_wanted(&self, frame: Frame) -> Frame {
        if self.unwraps { frame.unwrapped() } else { frame }
    }
}

/// Writes the current state atomically, as a file of one frame.
pub(super) fn write_state(
    folder: &mut OutputFolder,
    name: &str,
    simulation: &mut Simulation,
    settings: &RunSettings,
) -> Result<()> {
    let frame = settings.output.atoms.all(simulation.snapshot()?);
    write_frame(folder, name, frame, simulation, settings)
}

/// Writes the file that names the atoms of a trajectory of a selection, if the run has one.
pub(super) fn write_selection(
    folder: &mut OutputFolder,
    simulation: &mut Simulation,
    settings: &RunSettings,
) -> Result<()> {
    let Some(name) = settings.output.selection_file() else { return Ok(()) };
    let frame = settings.output.atoms.selected(simulation.snapshot()?);
    write_frame(folder, &name, frame, simulation, settings)
}

fn write_frame(
    folder: &mut OutputFolder,
    name: &str,
    frame: Frame,
    simulation: &Simulation,
    settings: &RunSettings,
) -> Result<()> {
    let frame_format = FrameFormat::new(name, settings);
    let frame = frame_format.unwrap_if_wanted(frame);
    folder.write(name, |out| {
        simulation.pool().install(|| {
            WriterState::default().append(
                out.get_ref(),
                frame_format.format,
                &frame,
                frame_format.units,
                settings.force_field.as_ref(),
            )
        })
    })
}

/// Writes frames on a background thread while the run continues. At most one frame is in flight.
pub(super) struct TrajectoryWriter {
    output: Arc<Mutex<TrajectoryFile>>,
    writer_thread: Option<JoinHandle<Result<()>>>,
}

/// The open trajectory file. For a VTK series it is the `.pvd` index.
struct TrajectoryFile {
    folder: OutputFolder,
    name: String,
    file: File,
    frame_format: FrameFormat,
    write_position: WriterState,
}

fn lock(output: &Mutex<TrajectoryFile>) -> MutexGuard<'_, TrajectoryFile> {
    output.lock().expect("a panic has ended the run")
}

impl TrajectoryWriter {
    /// Opens the trajectory and truncates it to `write_position`, which drops frames written after
    /// the checkpoint.
    pub(super) fn open(
        folder: &mut OutputFolder,
        name: &str,
        settings: &RunSettings,
        write_position: WriterState,
    ) -> Result<Self> {
        let file = folder.open_growing(name)?;
        let frame_format = FrameFormat::new(name, settings);
        folder.check_write(name, write_position.rewind(&file, frame_format.format))?;
        if frame_format.format == Format::Pvd {
            folder.create_frames_directory()?;
            folder.remove_frames_from(write_position.frames);
        }
        let output =
            TrajectoryFile { folder: folder.clone(), name: name.into(), file, frame_format, write_position };
        Ok(Self { output: Arc::new(Mutex::new(output)), writer_thread: None })
    }

    /// Starts writing a frame. The run waits only for the previous frame and for the copy of the
    /// particle data.
    pub(super) fn write(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.wait()?;
        let capture = simulation.solver_mut().capture()?;
        let pool = simulation.pool().clone();
        let output = self.output.clone();
        let thread = thread::Builder::new().spawn(move || lock(&output).write(pool.install(capture), &pool));
        self.writer_thread =
            Some(thread.map_err(|error| Error::failure(format!("cannot start a thread: {error}")))?);
        Ok(())
    }

    /// Waits for the frame in flight, and returns its write error, if any.
    pub(super) fn wait(&mut self) -> Result<()> {
        self.writer_thread
            .take()
            .map_or(Ok(()), |thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    }

    /// Flushes all frames to disk, and returns the write position for a checkpoint.
    pub(super) fn sync(&mut self) -> Result<WriterState> {
        self.wait()?;
        let output = lock(&self.output);
        output
            .folder
            .check_write(&output.name, super::temp_file::sync_file(&output.file))
            .map(|()| output.write_position)
    }
}

impl TrajectoryFile {
    fn write(&mut self, frame: Frame, pool: &ThreadPool) -> Result<()> {
        let Self { folder, name, file, frame_format, write_position } = self;
        let mut entries = String::new();
        let frame = frame_format.unwrap_if_wanted(frame_format.atoms.selected(frame));
        let before = *write_position;
        let written = if frame_format.format == Format::Pvd {
            for (part, kind) in
                ["particles", "solids"].into_iter().enumerate().take(1 + usize::from(frame.has_solids()))
            {
                let name = OutputFolder::series_frame_name(kind, write_position.frames);
                folder.write(&name, |out| {
                    if part == 0 { vtk::write(out, &frame) } else { vtk::write_solids(out, &frame) }
                })?;
                entries += &vtk::index_entry(frame.time(), part, &name);
            }
            write_position.append_index_entries(file, &entries)
        } else {
            pool.install(|| {
                write_position.append(file, frame_format.format, &frame, frame_format.units, None)
            })
        };
        // Remove a partly written frame, so that the earlier frames stay readable on a full disk.
        folder.check_write(name, written.inspect_err(|_| _ = before.rewind(file, frame_format.format)))
    }
}
