//! The particles of either solver in a checkpoint, with what rebuilds their neighbor lists as they were.

use std::mem::offset_of;

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{
    CellGrid, ParticleColumns, Position, Pressure, REMOVED, SavedLists, Velocity,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::form::{As, saved_struct};
use super::raw;
use crate::space::{GridMapping, Occupancy};

// Positions and velocities are stored as their bytes, so their layout is part of the format.
const _: () = assert!(size_of::<Position>() == 16 && offset_of!(Position, kind) == 12);
const _: () = assert!(size_of::<Velocity>() == 16 && offset_of!(Velocity, id) == 12);

saved_struct! {
    struct SavedGridMapping for GridMapping {
        "torus" => cell_grid: SavedCellGrid,
        "origin" => origin: DVec3,
        "quantum" => fixed_point_unit: DMat3,
        "to_quanta" => to_fixed: DMat3,
        "periodic" => periodic: [bool; 3],
        #[serde(default)]
        "mesh" => pme_grid_size: [u32; 3],
        #[serde(default)]
        "slab_thickness" => slab_thickness: f64,
    }
}

saved_struct! {
    struct SavedCellGrid for CellGrid {
        "exact" => to_length_f64: [[f64; 3]; 3],
        "to_length" => to_length: [[f32; 3]; 3],
        "to_quanta" => to_fixed: [[f32; 3]; 3],
        "cells" => cells: [u32; 3],
        "bits" => bits: [u32; 3],
        "copies" => copies: [u32; 3],
        "dimensions" => dimensions: u32,
        "folded" => folded: u32,
        "reach" => list_radius: f32,
    }
}

saved_struct! {
    struct SavedOccupancy for Occupancy {
        "particles" => particles: u32,
        "in_a_cell" => mean_per_cell: f64,
        "most_in_a_cell" => max_per_cell: u32,
        "neighbors" => neighbors: f64,
    }
}

/// The columns are in the back end's order, which is that of the last sort.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedParticles {
    #[serde(rename = "folding", with = "As::<SavedGridMapping>")]
    pub mapping: GridMapping,
    #[serde(rename = "crowding", with = "As::<SavedOccupancy>")]
    pub occupancy: Occupancy,
    #[serde(rename = "positions", with = "raw")]
    pub positions: Vec<Position>,
    #[serde(rename = "velocities", with = "raw")]
    pub velocities: Vec<Velocity>,
    #[serde(rename = "windings", with = "raw")]
    pub images: Vec<[i32; 3]>,
    /// Empty for atoms.
    #[serde(rename = "pressures", with = "raw")]
    pub pressures: Vec<f32>,
    /// The part of each pressure that damps sound. Empty for atoms, and in version 0.1.0.
    #[serde(rename = "damping_pressures", with = "raw", default, skip_serializing_if = "Vec::is_empty")]
    pub damping_pressures: Vec<f32>,
    /// This field and the next two are those of [`SavedLists`].
    #[serde(rename = "anchors", with = "raw")]
    reference_positions: Vec<[u32; 3]>,
    #[serde(rename = "is_narrow")]
    uses_smallest_tiles: bool,
    #[serde(rename = "spreads", with = "raw")]
    displacement_bounds: Vec<u32>,
    /// Neighbor-list rebuilds since step 0.
    #[serde(rename = "rebuilds")]
    pub rebuilds: u64,
}

impl SavedParticles {
    pub(crate) fn new(
        mapping: &GridMapping,
        occupancy: Occupancy,
        columns: ParticleColumns,
        lists: SavedLists,
        rebuilds: u64,
    ) -> Self {
        let (pressures, damping_pressures) =
            columns.pressures.iter().flatten().map(|pressure| (pressure.value, pressure.damping)).unzip();
        Self {
            mapping: mapping.clone(),
            occupancy,
            positions: columns.positions,
            velocities: columns.velocities,
            images: columns.images,
            pressures,
            damping_pressures,
            reference_positions: lists.reference_positions,
            uses_smallest_tiles: lists.uses_smallest_tiles,
            displacement_bounds: lists.displacement_bounds,
            rebuilds,
        }
    }

    /// Whether the columns have equal lengths, and the reference positions lie on a valid cell grid.
    pub(crate) fn is_consistent(&self, is_fluid: bool) -> bool {
        let count = self.positions.len();
        let grid = &self.mapping.cell_grid;
        let is_valid_axis =
            |axis: usize| (1..1024).contains(&grid.cells[axis]) && (22..=26).contains(&grid.bits[axis]);
        let is_on_the_grid = |reference: &[u32; 3]| (0..3).all(|axis| reference[axis] < grid.period(axis));
        [self.velocities.len(), self.images.len(), self.reference_positions.len()] == [count; 3]
            && self.pressures.len() == if is_fluid { count } else { 0 }
            && (0..3).all(is_valid_axis)
            && self.reference_positions.iter().all(is_on_the_grid)
    }

    /// The particles where they were when their lists were built. Fluid particles that have been removed
    /// since are present again, as they were then.
    pub(crate) fn at_reference_positions(&self, is_fluid: bool) -> ParticleColumns {
        let at_reference = |(&fixed, current): (&[u32; 3], &Position)| Position {
            fixed,
            kind: if current.kind == REMOVED { 0 } else { current.kind },
        };
        ParticleColumns {
            positions: (&self.reference_positions, &self.positions)
                .into_par_iter()
                .map(at_reference)
                .collect(),
            velocities: self.velocities.clone(),
            images: self.images.clone(),
            pressures: is_fluid
                .then(|| (0..self.pressures.len()).map(|index| self.pressure(index)).collect()),
        }
    }

    pub(crate) fn pressure(&self, index: usize) -> Pressure {
        let damping = self.damping_pressures.get(index).copied().unwrap_or(0.0);
        Pressure { value: self.pressures[index], damping }
    }

    /// The state of the lists without the reference positions, which the back end is given as its positions.
    pub(crate) fn list_state(&self) -> SavedLists {
        SavedLists {
            reference_positions: Vec::new(),
            uses_smallest_tiles: self.uses_smallest_tiles,
            displacement_bounds: self.displacement_bounds.clone(),
        }
    }
}
