//! The particles of either solver in a checkpoint, with what rebuilds their neighbor lists as they were.

use std::mem::offset_of;

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{
    CellGrid, ParticleColumns, Position, Pressure, REMOVED, SavedLists, SavedRank, Velocity,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::form::{As, saved_struct};
use super::raw;
use super::shared::{by_rank, subdomains};
use crate::ranks::Ranks;
use crate::space::{GridMapping, Occupancy};

// Positions and velocities are stored as their bytes, so their layout is part of the format.
const _: () = assert!(size_of::<Position>() == 16 && offset_of!(Position, kind) == 12);
const _: () = assert!(size_of::<Velocity>() == 16 && offset_of!(Velocity, id) == 12);
const _: () = assert!(size_of::<SavedRank>() == 72 && offset_of!(SavedRank, particles) == 48);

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

/// The columns are in the back end's order, which is that of the last sort, and rank by rank. In a run over
/// several ranks, each has only its own part in memory.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedParticles {
    /// Empty if a single rank wrote it. It must come first.
    #[serde(rename = "ranks", with = "subdomains", default, skip_serializing_if = "Vec::is_empty")]
    pub subdomains: Vec<SavedRank>,
    /// Whether the particles have been put on a new grid, so that there are no lists to restore.
    #[serde(skip)]
    pub is_regridded: bool,
    #[serde(rename = "folding", with = "As::<SavedGridMapping>")]
    pub mapping: GridMapping,
    #[serde(rename = "crowding", with = "As::<SavedOccupancy>")]
    pub occupancy: Occupancy,
    #[serde(rename = "positions", with = "by_rank")]
    pub positions: Vec<Position>,
    #[serde(rename = "velocities", with = "by_rank")]
    pub velocities: Vec<Velocity>,
    #[serde(rename = "windings", with = "by_rank")]
    pub images: Vec<[i32; 3]>,
    /// Empty for atoms.
    #[serde(rename = "pressures", with = "by_rank")]
    pub pressures: Vec<f32>,
    /// The part of each pressure that damps sound. Empty for atoms, and in version 0.1.0.
    #[serde(rename = "damping_pressures", with = "by_rank", default)]
    pub damping_pressures: Vec<f32>,
    /// This field and the next two are those of [`SavedLists`].
    #[serde(rename = "anchors", with = "by_rank")]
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
            subdomains: lists.ranks,
            is_regridded: false,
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

    /// Whether as many ranks have saved the particles. Only then can their lists be restored.
    pub(crate) fn suits(&self, ranks: &Ranks) -> bool {
        self.subdomains.len().max(1) == ranks.count()
    }

    /// Takes out the particles that have not been removed, with their unwrapped positions.
    pub(crate) fn take_present(&mut self, is_fluid: bool) -> (ParticleColumns, Vec<DVec3>) {
        let present: Vec<_> =
            (0..self.positions.len()).filter(|&index| self.positions[index].kind != REMOVED).collect();
        let points = present
            .par_iter()
            .map(|&index| self.mapping.unwrapped(self.positions[index].fixed, self.images[index]))
            .collect();
        let pressures = is_fluid.then(|| present.iter().map(|&index| self.pressure(index)).collect());
        fn take<T: Copy>(column: &mut Vec<T>, present: &[usize]) -> Vec<T> {
            let column = std::mem::take(column);
            present.iter().map(|&index| column[index]).collect()
        }
        self.reference_positions = Vec::new();
        let columns = ParticleColumns {
            positions: take(&mut self.positions, &present),
            velocities: take(&mut self.velocities, &present),
            images: take(&mut self.images, &present),
            pressures,
        };
        (columns, points)
    }

    /// Puts them back, on a new grid and with new owners.
    pub(crate) fn put_back(
        &mut self,
        mapping: &GridMapping,
        occupancy: Occupancy,
        columns: ParticleColumns,
        ranks: Vec<SavedRank>,
    ) {
        let lists = SavedLists {
            reference_positions: columns.positions.iter().map(|position| position.fixed).collect(),
            ranks,
            ..SavedLists::default()
        };
        *self = Self { is_regridded: true, ..Self::new(mapping, occupancy, columns, lists, self.rebuilds) };
    }

    /// The state of the lists without the reference positions, which the back end is given as its positions.
    pub(crate) fn list_state(&self, ranks: &Ranks) -> SavedLists {
        let own = self.subdomains.get(ranks.rank());
        SavedLists {
            reference_positions: Vec::new(),
            uses_smallest_tiles: own.map_or(self.uses_smallest_tiles, |own| own.uses_smallest_tiles == 1),
            ranks: Vec::new(),
            displacement_bounds: self.displacement_bounds.clone(),
        }
    }
}
