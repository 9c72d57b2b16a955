//! The list of file formats, with their names, extensions and units.

use std::path::Path;

use super::text::{extension, is_compressed, uncompressed_name};
use crate::base::diagnostic::Diagnostic;
use crate::base::units::{AKMA_TIME, ANGSTROM, FEMTOSECOND};

/// The per-particle fields of a fluid that are read back from XYZ and VTK files.
pub(super) const FLUID_FIELDS: [&str; 3] = ["pressure", "dye", "mass"];

/// A format of structures or trajectories.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Xyz,
    LammpsData,
    LammpsDump,
    Gro,
    Pdb,
    Gsd,
    Xtc,
    Dcd,
    AmberRestart,
    AmberNetcdf,
    OpenMmState,
    Checkpoint,
    /// One frame in VTK's XML format.
    Vtp,
    /// The index of a series of `Vtp` files.
    Pvd,
}

impl Format {
    /// Whether the format stores no velocities or forces.
    pub fn has_only_positions(self) -> bool {
        matches!(self, Self::Xtc | Self::Dcd | Self::Pdb)
    }

    /// The formats that can be imported, by their names in `import.format`.
    pub(crate) const NAMES: [(&str, Self); 12] = [
        ("xyz", Self::Xyz),
        ("lammps_data", Self::LammpsData),
        ("lammps_dump", Self::LammpsDump),
        ("gro", Self::Gro),
        ("pdb", Self::Pdb),
        ("gsd", Self::Gsd),
        ("xtc", Self::Xtc),
        ("dcd", Self::Dcd),
        ("amber_restart", Self::AmberRestart),
        ("amber_netcdf", Self::AmberNetcdf),
        ("openmm_state", Self::OpenMmState),
        ("checkpoint", Self::Checkpoint),
    ];

    pub fn by_extension(path: impl AsRef<Path>) -> Option<Self> {
        Some(match &*extension(path.as_ref()) {
            "xyz" | "extxyz" => Self::Xyz,
            "data" | "lmp" | "lammps" => Self::LammpsData,
            "dump" | "lammpstrj" => Self::LammpsDump,
            "gro" => Self::Gro,
            "pdb" | "ent" => Self::Pdb,
            "gsd" => Self::Gsd,
            "xtc" => Self::Xtc,
            "dcd" => Self::Dcd,
            "inpcrd" | "rst7" | "rst" | "restrt" | "crd" => Self::AmberRestart,
            "ncrst" | "nc" => Self::AmberNetcdf,
            "xml" => Self::OpenMmState,
            "vtp" => Self::Vtp,
            "pvd" => Self::Pvd,
            _ => return None,
        })
    }

    /// The format of an input file by its extension, ignoring that of any compression.
    pub(super) fn of_input(path: &Path) -> Option<Self> {
        Self::by_extension(uncompressed_name(path))
    }

    /// Rejects a compressed file unless it is text, because the other formats need random access.
    pub(super) fn check_compression(self, path: &Path) -> Result<Self, Diagnostic> {
        let is_text = matches!(
            self,
            Self::Xyz
                | Self::LammpsData
                | Self::LammpsDump
                | Self::Gro
                | Self::Pdb
                | Self::AmberRestart
                | Self::OpenMmState
        );
        if is_compressed(path) && !is_text {
            let message = format!("{} is compressed, which only text formats may be", path.display());
            return Err(Diagnostic::new(message, "decompress it first"));
        }
        Ok(self)
    }

    /// The format's length unit in nm and its time unit in ps. For LAMMPS these are `real` units.
    /// They apply only to scenes in physical units.
    pub(crate) fn units(self) -> [f64; 2] {
        match self {
            Self::Xyz | Self::LammpsData | Self::LammpsDump => [ANGSTROM, FEMTOSECOND],
            Self::Dcd => [ANGSTROM, AKMA_TIME],
            Self::Pdb | Self::AmberRestart | Self::AmberNetcdf => [ANGSTROM, 1.0],
            _ => [1.0; 2],
        }
    }

    /// The same, but with `metal` units for the LAMMPS files of a metal.
    pub(super) fn units_for(self, is_metal: bool) -> [f64; 2] {
        match self {
            Self::LammpsData | Self::LammpsDump if is_metal => [ANGSTROM, 1.0],
            _ => self.units(),
        }
    }
}
