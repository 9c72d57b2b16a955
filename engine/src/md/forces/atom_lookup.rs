//! Finds an atom's own data and its partners on the CPU, and applies the exclusions to the neighbor lists.
//! CUDA twins: `kernels/cuda/md/atom_tables.cuh`, and `for_each_excluded_slot` in
//! `kernels/cuda/neighbor/rebuild.cuh`.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use glam::{DMat3, DVec3, I64Vec3};
use meniscus_kernels::layout::{AtomTables, CellGrid, PairForces, Position, TemplateAtom};
use rayon::prelude::*;

use crate::neighbor::MdNeighborList;
use crate::space::unwrap_fixed;

/// The tables use ids, which never change, while the columns use indices, which change at every rebuild of
/// the neighbor lists. This translates between the two.
pub(crate) struct AtomLookup {
    pub tables: AtomTables,
    /// The index of each atom, by id.
    index_of: Vec<AtomicU32>,
    /// By index.
    atoms: Vec<AtomRef>,
    /// By index, scaled as in [`TemplateAtom::charge`].
    pub charges: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
struct AtomRef {
    id: u32,
    template_index: u32,
}

impl AtomLookup {
    pub(crate) fn new(tables: AtomTables) -> Self {
        let count = tables.template_atom_of.len();
        Self {
            tables,
            index_of: (0..count).map(|_| AtomicU32::new(0)).collect(),
            atoms: vec![AtomRef::default(); count],
            charges: vec![0.0; count],
        }
    }

    /// Updates the indices after a rebuild, and removes the exclusions from the new neighbor lists. Scaled
    /// (1-4) pairs are removed too, since they are computed with the bonded terms.
    pub(crate) fn refresh_and_exclude(&mut self, neighbors: &mut MdNeighborList, pair: &PairForces) {
        let each = (&neighbors.columns.velocities, &mut self.atoms, &mut self.charges).into_par_iter();
        each.enumerate().with_min_len(4096).for_each(|(index, (stored, atom, charge))| {
            *atom =
                AtomRef { id: stored.id, template_index: self.tables.template_atom_of[stored.id as usize] };
            *charge = self.tables.template_atoms[atom.template_index as usize].charge;
            self.index_of[stored.id as usize].store(index as u32, Relaxed);
        });
        let this = &*self;
        let excluded = |index| {
            let atom = this.template_atom(index);
            let exceptions = &this.tables.exceptions[atom.first as usize..atom.end_excluded as usize];
            exceptions.iter().map(move |exception| this.partner(index, exception.offset))
        };
        neighbors.apply_exclusions(excluded, pair.charge_only_species);
    }

    /// Whether two atoms share a bonded term or an exclusion.
    pub(crate) fn are_bonded(&self, index: usize, other: usize) -> bool {
        let offset = self.atoms[other].id.wrapping_sub(self.atoms[index].id) as i32;
        let atom = self.template_atom(index);
        let exceptions = &self.tables.exceptions[atom.first as usize..atom.end as usize];
        exceptions.iter().any(|exception| exception.offset == offset)
    }

    /// The number of the atom's [`TemplateAtom`].
    #[inline(always)]
    pub(crate) fn template_index(&self, index: usize) -> usize {
        self.atoms[index].template_index as usize
    }

    #[inline(always)]
    pub(crate) fn template_atom(&self, index: usize) -> &TemplateAtom {
        &self.tables.template_atoms[self.template_index(index)]
    }

    #[inline(always)]
    pub(crate) fn index_of(&self, id: u32) -> usize {
        self.index_of[id as usize].load(Relaxed) as usize
    }

    /// The index of the atom whose id is `offset` more than the id of the atom at `index`.
    #[inline(always)]
    pub(crate) fn partner(&self, index: usize, offset: i32) -> usize {
        self.index_of(self.atoms[index].id.wrapping_add_signed(offset))
    }

    pub(crate) fn coordinates<'a>(
        &self,
        cell_grid: &'a CellGrid,
        positions: &'a [Position],
        images: &'a [[i32; 3]],
    ) -> Coordinates<'a> {
        Coordinates { cell_grid, positions, images, edges: self.tables.edges }
    }
}

/// The atoms' positions by index, with what is needed to take differences across periodic boundaries.
#[derive(Clone, Copy)]
pub(crate) struct Coordinates<'a> {
    pub cell_grid: &'a CellGrid,
    pub positions: &'a [Position],
    pub images: &'a [[i32; 3]],
    /// [`AtomTables::edges`].
    edges: [i64; 3],
}

impl Coordinates<'_> {
    #[inline(always)]
    pub(crate) fn unwrapped_position(&self, index: usize) -> I64Vec3 {
        unwrap_fixed(self.cell_grid, self.positions[index].fixed, self.images[index]).into()
    }

    /// The minimum-image vector from one atom of a molecule to another, in units of the longest cutoff.
    #[inline(always)]
    pub(crate) fn separation(&self, from: usize, to: usize) -> DVec3 {
        self.separation_from(self.unwrapped_position(from), to)
    }

    /// The minimum image of a vector in fixed-point units.
    pub(crate) fn minimum_image(&self, fixed: DVec3) -> DVec3 {
        let wrap = |axis: usize| match self.edges[axis] as f64 {
            0.0 => fixed[axis],
            edge => fixed[axis] - edge * (fixed[axis] / edge).round(),
        };
        DVec3::from([0, 1, 2].map(wrap))
    }

    /// Converts a vector from fixed-point units to units of the longest cutoff.
    pub(crate) fn to_length(self, fixed: DVec3) -> DVec3 {
        DMat3::from_cols_array_2d(&self.cell_grid.to_length_f64) * fixed
    }

    /// [`Self::separation`], from an atom's [`Self::unwrapped_position`].
    #[inline(always)]
    pub(crate) fn separation_from(&self, from: I64Vec3, to: usize) -> DVec3 {
        let mut fixed = self.unwrapped_position(to) - from;
        for (axis, edge) in self.edges.into_iter().enumerate() {
            if edge > 0 && 2 * fixed[axis].abs() > edge {
                fixed[axis] = (fixed[axis] + edge / 2).rem_euclid(edge) - edge / 2;
            }
        }
        DMat3::from_cols_array_2d(&self.cell_grid.to_length_f64) * fixed.as_dvec3()
    }
}
