//! Writes states and trajectories, in the format of their extension.

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rayon::ThreadPool;

use super::folder::Folder;
use crate::error::{Error, Result};
use crate::formats::{vtk, xyz};
use crate::frame::Frame;
use crate::simulation::Simulation;
use crate::units::Units;

fn has_extension(name: &str, extension: &str) -> bool {
    name.rsplit('.').next().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

pub(super) fn write_state(
    folder: &mut Folder,
    name: &str,
    simulation: &mut Simulation,
    units: Units,
) -> Result<()> {
    let (frame, pool) = (simulation.snapshot()?, &simulation.pool);
    folder.write(name, |out| {
        if has_extension(name, "vtp") {
            vtk::write(out, &frame)
        } else {
            pool.install(|| xyz::write(out, &frame, units))
        }
    })
}

/// Frames are written by another thread while the run goes on, one at a time.
pub(super) struct Trajectory {
    reel: Arc<Mutex<Reel>>,
    writing: Option<JoinHandle<Result<()>>>,
}

/// One XYZ file, or the index of a series of VTK files, which is whole after every frame.
struct Reel {
    folder: Folder,
    name: String,
    file: BufWriter<File>,
    units: Units,
    frames: u64,
}

impl Trajectory {
    pub(super) fn open(folder: &mut Folder, name: &str, units: Units) -> Result<Self> {
        let file = folder.open(name)?;
        if has_extension(name, "pvd") {
            folder.begin_series()?;
        }
        let reel = Reel { folder: folder.clone(), name: name.into(), file, units, frames: 0 };
        Ok(Self { reel: Arc::new(Mutex::new(reel)), writing: None })
    }

    /// The run waits only for the copy of the particles, and for the frame before if that is not yet written.
    pub(super) fn write(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.wait()?;
        let (capture, pool, reel) =
            (simulation.solver.capture()?, simulation.pool.clone(), self.reel.clone());
        let write = move || {
            let frame = pool.install(capture);
            reel.lock().expect("a panic has ended the run").write(&frame, &pool)
        };
        let thread = thread::Builder::new().spawn(write);
        self.writing =
            Some(thread.map_err(|error| Error::failure(format!("cannot start a thread: {error}")))?);
        Ok(())
    }

    pub(super) fn wait(&mut self) -> Result<()> {
        self.writing
            .take()
            .map_or(Ok(()), |thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl Reel {
    fn write(&mut self, frame: &Frame, pool: &ThreadPool) -> Result<()> {
        let (folder, file) = (&mut self.folder, &mut self.file);
        if !has_extension(&self.name, "pvd") {
            let written = pool.install(|| xyz::write(file, frame, self.units));
            return folder.check(&self.name, written.and_then(|()| file.flush()));
        }
        let mut index = String::from(if self.frames == 0 { vtk::INDEX_START } else { "" });
        for (part, what) in
            ["particles", "solids"].into_iter().enumerate().take(if frame.solids.is_empty() { 1 } else { 2 })
        {
            let name = Folder::in_series(what, self.frames);
            folder.write(&name, |out| {
                if part == 0 { vtk::write(out, frame) } else { vtk::write_solids(out, frame) }
            })?;
            index += &vtk::index_entry(frame.time, part, &name);
        }
        self.frames += 1;
        let written = write!(file, "{index}{}", vtk::INDEX_END)
            .and_then(|()| file.seek(SeekFrom::Current(-(vtk::INDEX_END.len() as i64))));
        folder.check(&self.name, written.map(drop))
    }
}
