//! Writes trajectories and single states, in the format that the file name's extension selects.

use std::collections::VecDeque;
use std::fs::File;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::{self, JoinHandle};

use meniscus_engine::internal::{
    EncodedFrame, Format, FrameRequest, Result, RunSettings, Units, WriterState, WrittenAtoms,
    free_host_bytes, vtk,
};
use meniscus_engine::{Error, Frame, Simulation};
use rayon::ThreadPool;

use super::folder::FRAME_PARTS;
use super::folder::OutputFolder;

/// The most frames that are being written at once.
const MAX_FRAMES_IN_FLIGHT: usize = 8;
/// Memory estimates count one frame. More are in flight only while they fit in this share of the free memory.
const MEMORY_SHARE: f64 = 0.25;
/// About the most host memory that a frame takes for each particle, on its way to the file.
const PARTICLE_BYTES: f64 = 400.0;

#[derive(Clone)]
struct FrameFormat {
    atoms: WrittenAtoms,
    format: Format,
    units: Units,
    /// Whether positions are unwrapped with their image flags.
    unwraps: bool,
    has_surface: bool,
}

impl FrameFormat {
    fn new(name: &str, settings: &RunSettings) -> Self {
        let format = Format::by_extension(name).expect("the scene was checked");
        Self {
            atoms: settings.output.atoms.clone(),
            format,
            units: settings.units,
            has_surface: settings.output.has_surface,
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
    let frame = simulation.solver_mut().capture(FrameRequest::Now)?(simulation.pool())?;
    let frame = settings.output.atoms.all(frame);
    write_frame(folder, name, frame, simulation, settings)
}

/// Writes the file that names the atoms of a trajectory of a selection, if the run has one.
pub(super) fn write_selection(
    folder: &mut OutputFolder,
    simulation: &mut Simulation,
    settings: &RunSettings,
) -> Result<()> {
    let Some(name) = settings.output.selection_file() else { return Ok(()) };
    let frame = simulation.solver_mut().capture(FrameRequest::Now)?(simulation.pool())?;
    let frame = settings.output.atoms.selected(frame);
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

/// Writes frames on other threads while the run continues. Several frames are converted and compressed at
/// once, and then take turns at the file.
pub(super) struct TrajectoryWriter {
    output: Arc<Mutex<TrajectoryFile>>,
    /// What each frame's thread starts from. `number` is that of the next frame.
    job: FrameJob,
    /// The oldest first.
    in_flight: VecDeque<JoinHandle<Result<()>>>,
    /// Receives once the newest frame is in the file. If that fails, it never does.
    last_turn: Option<mpsc::Receiver<()>>,
}

#[derive(Clone)]
struct FrameJob {
    folder: OutputFolder,
    frame_format: FrameFormat,
    number: u64,
}

/// What is left to append to the trajectory file, once the work that needs no turn is done.
enum FrameContents {
    Encoded(EncodedFrame),
    IndexEntries(String),
    Whole(Box<Frame>),
}

/// The open trajectory file. For a VTK series it is the `.pvd` index.
struct TrajectoryFile {
    name: String,
    file: File,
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
        Ok(Self {
            output: Arc::new(Mutex::new(TrajectoryFile { name: name.into(), file, write_position })),
            job: FrameJob { folder: folder.clone(), frame_format, number: write_position.frames },
            in_flight: VecDeque::new(),
            last_turn: None,
        })
    }

    /// Starts writing a frame. The run waits only if too many earlier frames are still in flight.
    pub(super) fn write(&mut self, simulation: &mut Simulation) -> Result<()> {
        let pool = simulation.pool().clone();
        self.wait_until(pool.current_num_threads().min(MAX_FRAMES_IN_FLIGHT) - 1)?;
        if !self.in_flight.is_empty() {
            let frame_bytes = PARTICLE_BYTES * simulation.solver().stats().particles as f64;
            self.wait_until(((MEMORY_SHARE * free_host_bytes() / frame_bytes) as usize).saturating_sub(1))?;
        }
        let request = if self.job.frame_format.format.has_only_positions() {
            FrameRequest::PositionsLater
        } else {
            FrameRequest::Later
        };
        let make_frame = simulation.solver_mut().capture(request)?;
        let (end_turn, next_turn) = mpsc::channel();
        let turn = self.last_turn.replace(next_turn);
        let mut job = self.job.clone();
        self.job.number += 1;
        let output = self.output.clone();
        let thread = thread::Builder::new().spawn(move || {
            let contents = job.prepare(make_frame(&pool)?, &pool)?;
            // If an earlier frame has failed, its thread reports that.
            if turn.is_none_or(|turn| turn.recv().is_ok()) {
                job.append(&contents, &mut lock(&output), &pool)?;
                _ = end_turn.send(());
            }
            Ok(())
        });
        self.in_flight
            .push_back(thread.map_err(|error| Error::failure(format!("cannot start a thread: {error}")))?);
        // The other ranks keep their parts of the frame only until they are told to do something else.
        if simulation.plan().ranks > 1 { self.wait() } else { Ok(()) }
    }

    /// Waits until at most `limit` frames are in flight, and returns the error of any that has failed.
    fn wait_until(&mut self, limit: usize) -> Result<()> {
        while self.in_flight.len() > limit || self.in_flight.front().is_some_and(JoinHandle::is_finished) {
            let oldest = self.in_flight.pop_front().expect("the queue is not empty");
            if let Err(error) = oldest.join().unwrap_or_else(|panic| resume_unwind(panic)) {
                _ = self.wait();
                return Err(error);
            }
        }
        Ok(())
    }

    /// Waits for all frames, and returns the first write error, if any.
    pub(super) fn wait(&mut self) -> Result<()> {
        self.wait_until(0)
    }

    /// Flushes all frames to disk, and returns the write position for a checkpoint.
    pub(super) fn sync(&mut self) -> Result<WriterState> {
        self.wait()?;
        let output = lock(&self.output);
        self.job
            .folder
            .check_write(&output.name, super::temp_file::sync_file(&output.file))
            .map(|()| output.write_position)
    }
}

impl FrameJob {
    /// Compresses the frame, or writes its own files if it is part of a VTK series.
    fn prepare(&mut self, frame: Frame, pool: &ThreadPool) -> Result<FrameContents> {
        let Self { folder, frame_format, number } = self;
        let frame = frame_format.atoms.selected(frame);
        if frame_format.format != Format::Pvd {
            let frame = frame_format.unwrap_if_wanted(frame);
            let encoded = EncodedFrame::new(frame_format.format, &frame, frame_format.units);
            return Ok(encoded.map_or_else(|| FrameContents::Whole(Box::new(frame)), FrameContents::Encoded));
        }
        let mut entries = String::new();
        let is_wanted = [true, frame.has_solids(), frame_format.has_surface];
        for (part, kind) in FRAME_PARTS.into_iter().enumerate().filter(|&(part, _)| is_wanted[part]) {
            let name = OutputFolder::series_frame_name(kind, *number);
            folder.write(&name, |out| match part {
                // The surfaces belong to the fluid as it lies in the box.
                0 if frame_format.unwraps => pool.install(|| vtk::write(out, &frame.clone().unwrapped())),
                0 => pool.install(|| vtk::write(out, &frame)),
                1 => pool.install(|| vtk::write_solids(out, &frame)),
                _ => pool.install(|| vtk::write_free_surface(out, &frame)),
            })?;
            entries += &vtk::index_entry(frame.time(), part, &name);
        }
        Ok(FrameContents::IndexEntries(entries))
    }

    fn append(&self, contents: &FrameContents, output: &mut TrajectoryFile, pool: &ThreadPool) -> Result<()> {
        let TrajectoryFile { name, file, write_position } = output;
        let FrameFormat { format, units, .. } = self.frame_format;
        let before = *write_position;
        let written = match contents {
            FrameContents::Encoded(encoded) => write_position.append_encoded(file, encoded),
            FrameContents::IndexEntries(entries) => write_position.append_index_entries(file, entries),
            FrameContents::Whole(frame) => {
                pool.install(|| write_position.append(file, format, frame, units, None))
            }
        };
        // Remove a partly written frame, so that the earlier frames stay readable on a full disk.
        self.folder.check_write(name, written.inspect_err(|_| _ = before.rewind(file, format)))
    }
}
