//! The particles of either solver, with what brings their lists back as they were.

use meniscus_kernels::layout::{Columns, GONE, Listing, Position, Velocity};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::raw;
use crate::space::{Crowding, Folding};

/// The columns are in the order of the last sort.
#[derive(Serialize, Deserialize)]
pub(crate) struct Particles {
    pub folding: Folding,
    pub crowding: Crowding,
    #[serde(with = "raw")]
    pub positions: Vec<Position>,
    #[serde(with = "raw")]
    pub velocities: Vec<Velocity>,
    #[serde(with = "raw")]
    pub windings: Vec<[i32; 3]>,
    #[serde(with = "raw")]
    pub pressures: Vec<f32>,
    #[serde(with = "raw")]
    anchors: Vec<[u32; 3]>,
    is_narrow: bool,
    #[serde(with = "raw")]
    spreads: Vec<u32>,
    pub rebuilds: u64,
}

impl Particles {
    pub(crate) fn new(
        (folding, crowding): (&Folding, Crowding),
        columns: Columns,
        listing: Listing,
        rebuilds: u64,
    ) -> Self {
        let (Columns { positions, velocities, windings, scalars }, Listing { anchors, is_narrow, spreads }) =
            (columns, listing);
        let (folding, pressures) = (folding.clone(), scalars.unwrap_or_default());
        Self {
            folding,
            crowding,
            positions,
            velocities,
            windings,
            pressures,
            anchors,
            is_narrow,
            spreads,
            rebuilds,
        }
    }

    pub(crate) fn is_sound(&self, is_fluid: bool) -> bool {
        let (count, torus) = (self.positions.len(), &self.folding.torus);
        let is_an_axis =
            |axis: usize| (1..1024).contains(&torus.cells[axis]) && (22..=26).contains(&torus.bits[axis]);
        let is_on_the_torus = |anchor: &[u32; 3]| (0..3).all(|axis| anchor[axis] < torus.period(axis));
        [self.velocities.len(), self.windings.len(), self.anchors.len()] == [count; 3]
            && self.pressures.len() == if is_fluid { count } else { 0 }
            && (0..3).all(is_an_axis)
            && self.anchors.iter().all(is_on_the_torus)
    }

    /// As they stood when their lists were built. Fluid that has gone since is there again.
    pub(crate) fn at_their_anchors(&self, is_fluid: bool) -> Columns {
        let then = |(&quanta, now): (&[u32; 3], &Position)| Position {
            quanta,
            kind: if now.kind == GONE { 0 } else { now.kind },
        };
        Columns {
            positions: (&self.anchors, &self.positions).into_par_iter().map(then).collect(),
            velocities: self.velocities.clone(),
            windings: self.windings.clone(),
            scalars: is_fluid.then(|| self.pressures.clone()),
        }
    }

    /// Without the anchors, which the back end was given as positions.
    pub(crate) fn listing(&self) -> Listing {
        Listing { anchors: Vec::new(), is_narrow: self.is_narrow, spreads: self.spreads.clone() }
    }
}
