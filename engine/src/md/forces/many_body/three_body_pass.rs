//! A three-body potential on the CPU. CUDA twin: `kernels/cuda/md/three_body.cu`.
//!
//! Each atom adds forces to its neighbors, which other threads may own. The sums are therefore integers, whose
//! order does not matter. A tile sums by slot, and adds to the shared sums at its end. A slot's fourth number holds
//! the atom's element.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use glam::{DVec3, Vec3};
use meniscus_kernels::layout::{LARGEST_BOND_FORCE, MAX_BONDS, ManyBodyTerm, THREE_BODY_SCALE};

use super::bonds::{Bond, BondForce, ThreeBodyStyle, Triplets};
use super::tile_walk::{ListedAtom, TileWalk};
use crate::md::reductions::{MdReductions, add_outer_product};
use crate::neighbor::{Halo, Tile, gather};

pub(super) struct ThreeBodyPass<'a, P, const MEASURED: bool> {
    pub walk: &'a TileWalk<'a>,
    pub term: &'a ManyBodyTerm,
    pub params: &'a [P],
    /// By index: the force and the energy, times [`THREE_BODY_SCALE`].
    pub sums: &'a [[AtomicI64; 4]],
}

/// One atom's bonds, with the slots of the atoms at their ends.
struct Bonds {
    all: Vec<Bond>,
    ends: Vec<usize>,
}

impl<P: ThreeBodyStyle, const MEASURED: bool> ThreeBodyPass<'_, P, MEASURED> {
    pub(super) fn run(&self, total: &mut MdReductions) {
        let visit = |tile: &Tile, halo: &Halo, reductions: &mut MdReductions| {
            // SAFETY: the tiles are a partition, and each is visited once.
            dispatch!(Level::new(), simd => unsafe { self.run_tile(simd, tile, halo, reductions) })
        };
        self.walk.run::<MEASURED>(self.term, |_, element| element, visit, total);
    }

    #[inline(always)]
    fn find_bonds<S: Simd>(
        simd: S,
        triplets: &Triplets<P>,
        halo: &Halo,
        atom: &ListedAtom,
        bonds: &mut Bonds,
    ) {
        bonds.all.clear();
        bonds.ends.clear();
        let [x, y, z, _] = atom.staged;
        for line in atom.list {
            let [xs, ys, zs, _] = gather(
                simd,
                #[inline(always)]
                |lane| &halo.0[usize::from(line[lane])],
            );
            let (dx, dy, dz) = (xs - x, ys - y, zs - z);
            let mut near = dz.mul_add(dz, dy.mul_add(dy, dx * dx)).simd_lt(1.0).to_bitmask();
            while near != 0 {
                let slot = usize::from(line[near.trailing_zeros() as usize]);
                let other = halo.0[slot];
                near &= near - 1;
                let offset = (Vec3::from_slice(&other) - Vec3::new(x, y, z)).as_dvec3();
                let r = offset.length_squared().max(1e-8).sqrt();
                let element = other[3].to_bits() as usize;
                if r < triplets.at(element, element).bond_range() {
                    bonds.all.push(Bond::new(offset, r, element));
                    bonds.ends.push(slot);
                }
            }
        }
    }

    #[inline(always)]
    fn share(&self, tile: &Tile, by_slot: &[[i64; 4]]) {
        for (index, slot) in tile.runs.iter().flat_map(|run| run.particles().zip(run.slots())) {
            for (sum, value) in self.sums[index].iter().zip(by_slot[slot]).filter(|&(_, value)| value != 0) {
                sum.fetch_add(value, Relaxed);
            }
        }
    }

    /// # Safety
    /// No other thread may run this pass on a tile that owns any of the same atoms.
    #[inline(always)]
    unsafe fn run_tile<S: Simd>(&self, simd: S, tile: &Tile, halo: &Halo, reductions: &mut MdReductions) {
        let largest = f64::from(LARGEST_BOND_FORCE);
        let as_integer = |value: f64| (value.min(largest) * f64::from(THREE_BODY_SCALE)) as i64;
        let mut bonds = Bonds { all: Vec::with_capacity(MAX_BONDS), ends: Vec::with_capacity(MAX_BONDS) };
        let mut forces = [BondForce::default(); MAX_BONDS];
        let mut by_slot = vec![[0i64; 4]; tile.slots as usize];
        let mut add = |slot: usize, values: [i64; 4]| {
            let sums = by_slot[slot].iter_mut().zip(values).take(3 + usize::from(MEASURED));
            sums.for_each(|(sum, value)| *sum = sum.wrapping_add(value));
        };
        for atom in self.walk.atoms(self.term, tile, halo) {
            let triplets = Triplets::around(self.params, self.term.elements, atom.element);
            Self::find_bonds(simd, &triplets, halo, &atom, &mut bonds);
            if bonds.all.len() > MAX_BONDS {
                self.walk.flag_unstable(atom.index, reductions);
                continue;
            }
            let energy = P::site_energy(&triplets, &bonds.all, &mut forces);
            let mut own = [0, 0, 0, as_integer(energy)];
            let mut virial = [0.0; 6];
            for ((bond, &end), given) in bonds.all.iter().zip(&bonds.ends).zip(&forces) {
                let mut force: DVec3 = given.force;
                let size = force.abs().element_sum();
                if !size.is_finite() || size > largest {
                    force *= largest / size;
                    if !MEASURED || !size.is_finite() {
                        self.walk.flag_unstable(atom.index, reductions);
                    }
                }
                let values = [force.x, force.y, force.z, given.energy].map(as_integer);
                add(end, values);
                own.iter_mut().zip(values).for_each(|(sum, value)| *sum = sum.wrapping_sub(value));
                if MEASURED {
                    add_outer_product(&mut virial, bond.direction * bond.r, force);
                }
            }
            add(atom.slot, own);
            if MEASURED {
                // SAFETY: only this tile owns the atom.
                unsafe { self.walk.book(atom.index, energy, virial, reductions) };
            }
        }
        self.share(tile, &by_slot);
    }
}
