//! The force field as a list of terms, which set-up builds once and each back end walks.
//!
//! A *force term* adds forces and a virial, and reports its energies by name. The pair term walks the
//! neighbor lists and starts each atom's force, with that of any many-body terms. The others add to it in their
//! order. If there are none, and the atoms have no tables of their own, a back end fuses the pair term with
//! the integrator into one pass.

use bytemuck::{Pod, Zeroable};

use super::{AtomTables, ElectricFieldParams, ManyBodyTerm, PairForces, PmeParams, RestraintParams};

/// Everything that a back end needs to compute forces and accelerations.
#[derive(Clone, Debug)]
pub struct ForceField {
    /// The terms that come before the pair term.
    pub many_body: Vec<ManyBodyTerm>,
    pub pair: PairForces,
    /// Whether the pair term has nothing to compute, so that its pass can leave the lists alone.
    pub skips_pairs: bool,
    /// Whether frozen atoms list each other, and so interact.
    pub lists_frozen_pairs: bool,
    /// The terms after the pair term. There are none without `atoms`.
    pub terms: Vec<ForceTerm>,
    /// Gravity and the walls, which the pair term's pass adds as well.
    pub external: ExternalField,
    /// By species, and then by side of the box.
    pub walls: Vec<[WallParams; 6]>,
    /// By species: the mass and its inverse. Only a system without `atoms` uses them.
    pub species_masses: Vec<[f32; 2]>,
    /// `None` without bonds and charges, so that a plain melt pays nothing for them.
    pub atoms: Option<AtomTables>,
}

#[derive(Clone, Debug)]
pub enum ForceTerm {
    Bonded(BondedParams),
    Pme(PmeParams),
    Restraint(RestraintParams),
    ElectricField(ElectricFieldParams),
}

/// The parts of the energy that a measurement reports. Each is an index into
/// [`Totals::energies`](super::Totals::energies).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EnergyTerm {
    Bond,
    Angle,
    UreyBradley,
    /// Proper dihedrals.
    Proper,
    Improper,
    Cmap,
    /// The pair potential of scaled pairs.
    Lj14,
    /// The direct Coulomb energy of the 1-4 (or other scaled) pairs: `coulomb_scale` × q q′ / r.
    Coulomb14,
    /// The pair potential, of whatever style, of all other pairs.
    Lj,
    /// All other electrostatics: real space, reciprocal space, self-energy and the corrections for
    /// exclusions.
    Coulomb,
    Restraint,
    /// The embedded-atom, Tersoff and Stillinger–Weber potentials.
    ManyBody,
}

/// The number of variants of [`EnergyTerm`].
pub const ENERGY_TERMS: usize = 12;
/// The number of bonded styles that the kernels' arguments have room for.
pub const MAX_BONDED_STYLES: usize = 16;

/// The force term of the interactions within molecules: first the exclusions' corrections and the scaled
/// pairs of [`AtomTables`], then the bonded terms of each style.
#[derive(Clone, Debug, Default)]
pub struct BondedParams {
    /// One array for each style that the system uses, in order of style.
    pub arrays: Vec<BondedArray>,
    /// Whether a step can skip this term, as for rigid water: there is no flexible bonded term, and no
    /// exception that a step evaluates. A measurement never skips it.
    pub is_idle_in_steps: bool,
    /// The ids of the atoms that have work in a step, if those have many terms each, as a protein's do. A GPU
    /// then gives each of them several threads. Otherwise this is empty.
    pub busy_ids: Vec<u32>,
}

/// All bonded terms of one style. The style decides how many atoms and parameters a term has.
///
/// Each atom of a term has a record of its own for it. On a GPU it computes only the force on itself.
#[derive(Clone, Debug, Default)]
pub struct BondedArray {
    /// The style's number: its position in `BondedStyles` of `cuda/md/bonded_styles.cuh`.
    pub style: usize,
    /// By template atom, the number of its first record; followed by the total number of records.
    pub starts: Vec<u32>,
    /// A record is the index of the term's first parameter in `params`, and then the ids of the term's
    /// atoms, in order, minus the id of the record's atom. In a two-atom term that atom comes first.
    pub records: Vec<i32>,
    /// Lengths are in units of the longest cutoff.
    pub params: Vec<f32>,
}

/// A Lennard-Jones 9-3 wall: U = repulsion (σ/z)⁹ − attraction (σ/z)³ − energy_shift, at a distance z below
/// the cutoff.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct WallParams {
    pub sigma: f32,
    pub repulsion: f32,
    pub attraction: f32,
    pub cutoff: f32,
    pub energy_shift: f32,
}

/// Gravity, and where the walls are.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ExternalField {
    /// The box's upper sides in fixed-point units, where they are walls. Its lower sides are at zero.
    pub box_upper: [i64; 3],
    pub gravity: [f32; 3],
    /// The length of one fixed-point unit along each axis, in model units.
    pub fixed_point_unit: [f32; 3],
    /// A bit for each side that is a wall: x min, x max, y min and so on.
    pub walled_sides: u32,
    /// The longest pair cutoff in model units. It is the unit of length of the pair and bonded kernels.
    pub cutoff: f32,
}

#[cfg(test)]
mod tests {
    use super::ENERGY_TERMS;
    use super::EnergyTerm::{self, *};

    #[test]
    fn cuda_numbers_the_energy_terms_alike() {
        let mut terms: [EnergyTerm; ENERGY_TERMS] = [
            Bond,
            Angle,
            UreyBradley,
            Proper,
            Improper,
            Cmap,
            Lj14,
            Coulomb14,
            Lj,
            Coulomb,
            Restraint,
            ManyBody,
        ];
        terms.sort_by_key(|&term| term as usize);
        let names = terms.map(|term| format!("{term:?}").to_uppercase()).join(", ");
        let source = include_str!("../../cuda/md/totals.cuh").replace('_', "");
        let source = source.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(source.contains(&format!("enum EnergyTerm : u32 {{ {names}, ENERGYTERMS }};")));
    }
}
