//! The extra state of the CPU back end for a system with bonds or charges. GPU twin:
//! `kernels/src/md/molecules.rs`.
//!
//! Forces and integration are then separate passes: pair, bonded and PME forces accumulate in one column,
//! and then the atoms move, one constraint cluster at a time.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use glam::{DMat3, DVec3, I64Vec3, Vec3A};
use meniscus_kernels::layout::molecule::{BondedTables, TemplateAtom};
use meniscus_kernels::layout::{CellGrid, Position};
use rayon::prelude::*;

use crate::md::forces::pme::reciprocal::CpuPme;
use crate::neighbor::MdNeighborList;
use crate::space::unwrap_fixed;

pub(crate) use crate::md::forces::bonded::styles::add_bonded;
pub(crate) use crate::md::forces::pme::reciprocal::BSpline;
pub(crate) use crate::md::integrate::rattle::{Rattle, RattleTask};

/// Atoms in a chunk. Chunks are summed separately and then added in order, so that results do not depend on
/// the number of threads.
pub(crate) const CHUNK: usize = 512;

pub(crate) struct CpuMolecules {
    pub lookup: AtomLookup,
    /// By atom index: the three components of the force, and in a measurement the energy.
    pub atom_forces: Vec<[f32; 4]>,
    pub pme: Option<CpuPme>,
    /// The uniform acceleration that cancels PME's net force, so that momentum is conserved.
    pub net_force_correction: Vec3A,
}

/// Finds an atom's bonded terms and partners. The tables use ids, which never change, while the columns use
/// indices, which change at every rebuild of the neighbor lists.
pub(crate) struct AtomLookup {
    pub tables: BondedTables,
    /// [`BondedTables::has_terms`].
    pub(crate) has_terms: [bool; 2],
    /// The index of each atom, by id.
    index_of: Vec<AtomicU32>,
    /// By index: the atom's id and the number of its [`TemplateAtom`].
    atoms: Vec<[u32; 2]>,
    /// By index, scaled as in [`TemplateAtom::charge`].
    pub charges: Vec<f32>,
}

impl CpuMolecules {
    pub(crate) fn new(tables: BondedTables) -> Self {
        let count = tables.template_atom_of.len();
        Self {
            atom_forces: vec![[0.0; 4]; count],
            pme: tables.pme.as_ref().map(|(pme_grid, moduli)| CpuPme::new(*pme_grid, moduli)),
            net_force_correction: Vec3A::ZERO,
            lookup: AtomLookup {
                has_terms: tables.has_terms(),
                tables,
                index_of: (0..count).map(|_| AtomicU32::new(0)).collect(),
                atoms: vec![[0; 2]; count],
                charges: vec![0.0; count],
            },
        }
    }

    pub(crate) fn coordinates<'a>(
        &self,
        cell_grid: &'a CellGrid,
        positions: &'a [Position],
        images: &'a [[i32; 3]],
    ) -> Coordinates<'a> {
        Coordinates { cell_grid, positions, images, edges: self.lookup.tables.edges }
    }
}

impl AtomLookup {
    /// Updates the indices after a rebuild, and removes the exclusions from the new neighbor lists. Scaled
    /// (1-4) pairs are removed too, since they are computed with the bonded terms.
    pub(crate) fn refresh_and_exclude(&mut self, neighbors: &mut MdNeighborList) {
        let each = (&neighbors.columns.velocities, &mut self.atoms, &mut self.charges).into_par_iter();
        each.enumerate().with_min_len(4096).for_each(|(index, (stored, atom, charge))| {
            *atom = [stored.id, self.tables.template_atom_of[stored.id as usize]];
            *charge = self.tables.template_atoms[atom[1] as usize].charge;
            self.index_of[stored.id as usize].store(index as u32, Relaxed);
        });
        let excluded = |index| {
            let (template_atom, this) = (self.template_atom(index), &*self);
            let term_refs =
                &self.tables.term_refs[template_atom.first as usize..template_atom.first_bonded as usize];
            term_refs.iter().map(move |term_ref| this.partner(index, term_ref.offsets[1]))
        };
        neighbors.apply_exclusions(excluded, self.tables.charge_only_species);
    }

    /// Whether two atoms share a bonded term or an exclusion.
    pub(crate) fn are_bonded(&self, index: usize, other: usize) -> bool {
        let offset = self.atoms[other][0].wrapping_sub(self.atoms[index][0]) as i32;
        let template_atom = self.template_atom(index);
        self.tables.term_refs[template_atom.first as usize..template_atom.end as usize]
            .iter()
            .any(|term_ref| term_ref.offsets.contains(&offset))
    }

    #[inline(always)]
    pub(crate) fn template_atom(&self, index: usize) -> &TemplateAtom {
        &self.tables.template_atoms[self.atoms[index][1] as usize]
    }

    /// The index of the atom whose id is `offset` more than the id of the atom at `index`.
    #[inline(always)]
    pub(crate) fn partner(&self, index: usize, offset: i32) -> usize {
        self.index_of[self.atoms[index][0].wrapping_add_signed(offset) as usize].load(Relaxed) as usize
    }
}

/// The atoms' positions by index, with what is needed to take differences across periodic boundaries.
#[derive(Clone, Copy)]
pub(crate) struct Coordinates<'a> {
    pub(crate) cell_grid: &'a CellGrid,
    pub(crate) positions: &'a [Position],
    pub(crate) images: &'a [[i32; 3]],
    /// [`BondedTables::edges`].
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
        let mut fixed = self.unwrapped_position(to) - self.unwrapped_position(from);
        for (axis, edge) in self.edges.into_iter().enumerate() {
            if edge > 0 && 2 * fixed[axis].abs() > edge {
                fixed[axis] = (fixed[axis] + edge / 2).rem_euclid(edge) - edge / 2;
            }
        }
        DMat3::from_cols_array_2d(&self.cell_grid.to_length_f64) * fixed.as_dvec3()
    }
}
