//! Writes states and trajectories, in the format of their extension.

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};

use super::folder::Folder;
use crate::error::Result;
use crate::formats::{vtk, xyz};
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

/// One XYZ file, or the index of a series of VTK files, which is whole after every frame.
pub(super) struct Trajectory {
    name: String,
    file: BufWriter<File>,
    frames: u64,
}

impl Trajectory {
    pub(super) fn open(folder: &mut Folder, name: &str) -> Result<Self> {
        Ok(Self { name: name.into(), file: folder.open(name)?, frames: 0 })
    }

    pub(super) fn write(
        &mut self,
        folder: &mut Folder,
        simulation: &mut Simulation,
        units: Units,
    ) -> Result<()> {
        let (frame, file) = (simulation.snapshot()?, &mut self.file);
        if !has_extension(&self.name, "pvd") {
            return folder.check(
                &self.name,
                simulation.pool.install(|| xyz::write(file, &frame, units)).and_then(|()| file.flush()),
            );
        }
        let mut index = String::from(if self.frames == 0 { vtk::INDEX_START } else { "" });
        for (part, what) in
            ["particles", "solids"].into_iter().enumerate().take(if frame.solids.is_empty() { 1 } else { 2 })
        {
            let name = folder.in_series(what, self.frames)?;
            folder.write(&name, |out| {
                if part == 0 { vtk::write(out, &frame) } else { vtk::write_solids(out, &frame) }
            })?;
            index += &vtk::index_entry(frame.time, part, &name);
        }
        self.frames += 1;
        let written = write!(file, "{index}{}", vtk::INDEX_END)
            .and_then(|()| file.seek(SeekFrom::Current(-(vtk::INDEX_END.len() as i64))));
        folder.check(&self.name, written.map(drop))
    }
}
