//! The loop over each atom's own neighbor list on the CPU, eight neighbors at a time. CUDA twin: `pair_force`
//! in `kernels/cuda/md/pair_forces.cuh`.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec3A;

use super::simd::{SimdPairStyle, SplitPairTerm};
use crate::neighbor::{Halo, ListLine, Tile, gather};

/// The sums over one atom's neighbor list, with lengths in units of the longest cutoff. The energy and the
/// virial count each pair in full, so the atom's share is half of them.
#[derive(Clone, Copy, Default)]
pub(crate) struct AtomForce {
    pub force: Vec3A,
    pub energy: f32,
    /// The two parts of `energy`.
    pub lj_energy: f32,
    pub coulomb_energy: f32,
    pub virial: [f32; 6],
}

/// One thread's scratch space.
pub(crate) struct TileScratch {
    pub halo: Box<Halo>,
    /// One for each atom that the tile owns, in order.
    pub atom_forces: Vec<AtomForce>,
    /// For cluster lists: the force and the energy of each slot.
    pub halo_forces: Box<Halo>,
}

impl Default for TileScratch {
    fn default() -> Self {
        Self { halo: bytemuck::zeroed_box(), atom_forces: Vec::new(), halo_forces: bytemuck::zeroed_box() }
    }
}

/// Sums the pair interactions of the atom in `slot` of the halo over its neighbor list.
#[inline(always)]
fn pair_force<S: Simd, const MEASURED: bool>(
    simd: S,
    style: &impl SimdPairStyle,
    halo: &Halo,
    slot: usize,
    list: &[ListLine],
) -> AtomForce {
    let [x, y, z, word] = halo.0[slot];
    let zero = f32x8::splat(simd, 0.0);
    let mut force = [zero; 3];
    let mut virial = [zero; 6];
    let [mut energy, mut lj_energy, mut coulomb_energy] = [zero; 3];
    let offsets = std::convert::identity(
        #[inline(always)]
        |line: &ListLine| {
            let [xs, ys, zs, words] = gather(
                simd,
                #[inline(always)]
                |lane| &halo.0[usize::from(line[lane])],
            );
            let (dx, dy, dz) = (x - xs, y - ys, z - zs);
            [dx, dy, dz, dz.mul_add(dz, dy.mul_add(dy, dx * dx)), words]
        },
    );
    let Some(first) = list.first() else { return AtomForce::default() };
    let mut next = offsets(first);
    for (number, line) in list.iter().enumerate() {
        let other = |lane: usize| &halo.0[usize::from(line[lane])];
        let [dx, dy, dz, r2, words] = next;
        // Gathering a line ahead halves the chain of operations that the processor has to overlap.
        if let Some(line) = list.get(number + 1) {
            next = offsets(line);
        }
        let SplitPairTerm { sum: term, lj_energy: lj, coulomb_energy: coulomb } =
            style.packed_term::<S, MEASURED>(r2, word.to_bits(), words, |lane| other(lane)[3].to_bits());
        let factor = term.force_over_r;
        force = [dx.mul_add(factor, force[0]), dy.mul_add(factor, force[1]), dz.mul_add(factor, force[2])];
        if MEASURED {
            energy += term.energy;
            lj_energy += lj;
            coulomb_energy += coulomb;
            for (sum, product) in
                virial.iter_mut().zip([dx * dx, dy * dy, dz * dz, dx * dy, dx * dz, dy * dz])
            {
                *sum = product.mul_add(factor, *sum);
            }
        }
    }
    let force = Vec3A::new(force[0].reduce_sum(), force[1].reduce_sum(), force[2].reduce_sum());
    let mut atom_force = AtomForce { force, ..AtomForce::default() };
    if MEASURED {
        atom_force.energy = energy.reduce_sum();
        atom_force.lj_energy = lj_energy.reduce_sum();
        atom_force.coulomb_energy = coulomb_energy.reduce_sum();
        for (sum, lanes) in atom_force.virial.iter_mut().zip(virial) {
            *sum = lanes.reduce_sum();
        }
    }
    atom_force
}

/// Computes the pair forces of a tile, whose halo is already staged in `scratch`, into `scratch.atom_forces`.
#[inline(always)]
pub(crate) fn tile_pair_forces<S: Simd, const MEASURED: bool>(
    simd: S,
    style: &impl SimdPairStyle,
    tile: &Tile,
    scratch: &mut TileScratch,
) {
    scratch.atom_forces.resize(tile.lengths.len(), AtomForce::default());
    let (mut lines, mut members) = (&tile.lines[..], tile.lengths.iter().zip(&mut scratch.atom_forces));
    for run in &tile.own {
        for (slot, (&length, atom_force)) in run.slots().zip(&mut members) {
            let list;
            (list, lines) = lines.split_at(length.into());
            *atom_force = pair_force::<S, MEASURED>(simd, style, &scratch.halo, slot, list);
        }
    }
}
