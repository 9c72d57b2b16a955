//! The particles of either solver, with what brings their lists back as they were.

use meniscus_kernels::layout::{ParticleColumns, Position, REMOVED, SavedLists, Velocity};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::raw;
use crate::space::{GridMapping, Occupancy};

/// The columns are in the order of the last sort.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedParticles {
    #[serde(rename = "folding")]
    pub mapping: GridMapping,
    #[serde(rename = "crowding")]
    pub occupancy: Occupancy,
    #[serde(with = "raw")]
    pub positions: Vec<Position>,
    #[serde(with = "raw")]
    pub velocities: Vec<Velocity>,
    #[serde(with = "raw")]
    #[serde(rename = "windings")]
    pub images: Vec<[i32; 3]>,
    #[serde(with = "raw")]
    pub pressures: Vec<f32>,
    #[serde(with = "raw")]
    #[serde(rename = "anchors")]
    reference_positions: Vec<[u32; 3]>,
    is_narrow: bool,
    #[serde(with = "raw")]
    spreads: Vec<u32>,
    pub rebuilds: u64,
}

impl SavedParticles {
    pub(crate) fn new(
        (mapping, occupancy): (&GridMapping, Occupancy),
        columns: ParticleColumns,
        listing: SavedLists,
        rebuilds: u64,
    ) -> Self {
        let (
            ParticleColumns { positions, velocities, images: windings, pressures: scalars },
            SavedLists {
                reference_positions: anchors,
                uses_smallest_tiles: is_narrow,
                displacement_bounds: spreads,
            },
        ) = (columns, listing);
        let (mapping, pressures) = (mapping.clone(), scalars.unwrap_or_default());
        Self {
            mapping,
            occupancy,
            positions,
            velocities,
            images: windings,
            pressures,
            reference_positions: anchors,
            is_narrow,
            spreads,
            rebuilds,
        }
    }

    pub(crate) fn is_consistent(&self, is_fluid: bool) -> bool {
        let (count, grid) = (self.positions.len(), &self.mapping.cell_grid);
        let is_an_axis =
            |axis: usize| (1..1024).contains(&grid.cells[axis]) && (22..=26).contains(&grid.bits[axis]);
        let is_on_the_grid = |reference: &[u32; 3]| (0..3).all(|axis| reference[axis] < grid.period(axis));
        [self.velocities.len(), self.images.len(), self.reference_positions.len()] == [count; 3]
            && self.pressures.len() == if is_fluid { count } else { 0 }
            && (0..3).all(is_an_axis)
            && self.reference_positions.iter().all(is_on_the_grid)
    }

    /// As they stood when their lists were built. Fluid that has gone since is there again.
    pub(crate) fn at_reference_positions(&self, is_fluid: bool) -> ParticleColumns {
        let then = |(&quanta, now): (&[u32; 3], &Position)| Position {
            fixed: quanta,
            kind: if now.kind == REMOVED { 0 } else { now.kind },
        };
        ParticleColumns {
            positions: (&self.reference_positions, &self.positions).into_par_iter().map(then).collect(),
            velocities: self.velocities.clone(),
            images: self.images.clone(),
            pressures: is_fluid.then(|| self.pressures.clone()),
        }
    }

    /// Without the anchors, which the back end was given as positions.
    pub(crate) fn list_state(&self) -> SavedLists {
        SavedLists {
            reference_positions: Vec::new(),
            uses_smallest_tiles: self.is_narrow,
            displacement_bounds: self.spreads.clone(),
        }
    }
}
