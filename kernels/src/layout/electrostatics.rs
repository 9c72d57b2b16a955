//! Real-space Coulomb and the PME grid, as both back ends read them. CUDA twins: `cuda/md/pair_styles.cuh`
//! and `cuda/md/pme_stencil.cuh`.
//!
//! Lengths are in units of the longest cutoff, and charges are scaled so that the Coulomb energy is q q′ / r.

use bytemuck::{Pod, Zeroable};

use super::MAX_SPECIES;

/// The bits of a packed word that hold the species in a system of up to 64 species. See [`ChargePacking`].
pub const NARROW_SPECIES_MASK: u32 = 63;
/// The number of coefficients in each polynomial of [`CoulombParams`].
pub const COULOMB_COEFFS: usize = 18;
/// The number of force coefficients that the kernels with analytic Lennard-Jones use.
pub const FEW_COULOMB_COEFFS: usize = 10;
/// The most classes of species that the `fast_step` kernel supports. Species with the same Lennard-Jones
/// coefficients form one class.
pub const MAX_FAST_CLASSES: usize = 32;
/// The most points along one edge of the PME grid.
pub const MAX_PME_EDGE: u32 = 2048;

/// How an atom's charge and species share one 32-bit word, so that a neighbor is read with one 16-byte load.
///
/// The species takes the low bits. In the *narrow* form, for up to 64 species, the rest of the word is the
/// charge as an `f32` that lacks its last six bits; that changes it by at most four parts in a million. In
/// the *wide* form the species takes nine bits. The other 23 are the mantissa of the charge plus `offset`,
/// a sum whose exponent is the same for all atoms; that changes a charge by under 10⁻⁶ of the largest.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ChargePacking {
    pub species_mask: u32,
    /// How far the charge's bits are shifted left: 0 in the narrow form, and 9 in the wide one.
    pub shift: u32,
    /// The exponent bits that the shift drops.
    pub exponent: u32,
    pub offset: f32,
}

impl ChargePacking {
    /// `largest_charge` is the greatest magnitude of any scaled charge.
    pub fn new(species: usize, largest_charge: f32) -> Self {
        if species <= NARROW_SPECIES_MASK as usize + 1 {
            return Self { species_mask: NARROW_SPECIES_MASK, ..Self::default() };
        }
        // A power of two that is over twice the largest charge. All sums lie between it and its double.
        let exponent = ((2.01 * largest_charge.max(1e-10)).to_bits() >> 23) + 1;
        let offset = 1.5 * f32::from_bits(exponent << 23);
        Self { species_mask: MAX_SPECIES as u32 - 1, shift: MAX_SPECIES.ilog2(), exponent, offset }
    }

    #[inline(always)]
    pub fn is_narrow(&self) -> bool {
        self.shift == 0
    }

    /// The word for a charge, rounded to the bits that it keeps, and with a species of 0.
    #[inline(always)]
    pub fn pack(&self, charge: f32) -> u32 {
        if self.is_narrow() {
            (charge.to_bits() + NARROW_SPECIES_MASK / 2) & !NARROW_SPECIES_MASK
        } else {
            (charge + self.offset).to_bits() << self.shift
        }
    }

    #[inline(always)]
    pub fn charge(&self, word: u32) -> f32 {
        f32::from_bits((word & !self.species_mask) >> self.shift | self.exponent << 23) - self.offset
    }
}

/// The real-space Coulomb interaction, in one form for PME, reaction field and damped shifted force.
///
/// Within the cutoff, U = q q′ (1/r − E(u) + shift r) and F/r = q q′ (1/r³ − P(u) − shift/r), where E and P
/// are polynomials in u = scale r² − 1.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct CoulombParams {
    /// The coefficients of P, from the constant up.
    pub force: [f32; COULOMB_COEFFS],
    /// The coefficients of E, from the constant up.
    pub energy: [f32; COULOMB_COEFFS],
    pub cutoff2: f32,
    pub scale: f32,
    pub shift: f32,
    /// An atom's self-energy divided by q².
    pub self_energy: f32,
    pub packing: ChargePacking,
}

impl CoulombParams {
    /// Whether the force needs only its first [`FEW_COULOMB_COEFFS`] coefficients.
    pub fn has_few_coeffs(&self) -> bool {
        self.force[FEW_COULOMB_COEFFS..].iter().all(|&term| term == 0.0)
    }
}

/// The grid of particle-mesh Ewald (PME). Its sizes are even and have no prime factor above 5.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PmeGrid {
    /// Grid spacings per fixed-point unit, along each axis.
    pub spacings_per_unit: [f64; 3],
    /// Row a is the reciprocal vector of edge a, without the factor 2π.
    pub reciprocal: [[f32; 3]; 3],
    pub size: [u32; 3],
    /// The order of the B-splines: 4 or 6.
    pub order: u32,
    /// (π / β)², where β is the Ewald splitting parameter.
    pub pi2_over_beta2: f32,
    /// 1 / (π V), where V is the volume that the grid spans.
    pub prefactor: f32,
    /// The largest magnitude of any charge. It sets the scale of the GPU's fixed-point charge grid.
    pub largest_charge: f32,
    /// One over the total mass, for cancelling PME's net force. Zero turns that correction off.
    pub inverse_mass: f32,
    /// The axis that is not periodic in a slab, and otherwise [`Self::NO_NORMAL`].
    pub normal: u32,
}

impl PmeGrid {
    pub const NO_NORMAL: u32 = 3;
}

/// The reciprocal-space force term of PME.
#[derive(Clone, Debug)]
pub struct PmeParams {
    pub grid: PmeGrid,
    /// The B-spline moduli along x, then y, then z.
    pub moduli: Vec<f32>,
    /// Whether any frozen atom is charged. A measurement then subtracts the frozen atoms' reciprocal-space
    /// interaction with each other.
    pub has_frozen_charges: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packed_charge_keeps_its_value_beside_any_species() {
        for (species, largest) in [(2, 9.7), (64, 0.3), (65, 1.0), (300, 15.99), (MAX_SPECIES, 16.0)] {
            let packing = ChargePacking::new(species, largest);
            assert_eq!(packing.charge(packing.pack(0.0) | 1), 0.0);
            for charge in (-1000..=1000).map(|k| largest * k as f32 / 1000.0) {
                let word = packing.pack(charge) | (species as u32 - 1);
                let bound = if packing.is_narrow() { 4e-6 * charge.abs() } else { 1e-6 * largest };
                assert!((packing.charge(word) - charge).abs() <= bound, "{charge} among {species} species");
                assert_eq!(word & packing.species_mask, species as u32 - 1);
            }
        }
    }
}
