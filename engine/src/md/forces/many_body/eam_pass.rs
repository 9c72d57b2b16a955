//! The embedded-atom method on the CPU, eight neighbors at a time. CUDA twin: `kernels/cuda/md/embedded_atom.cu`.
//!
//! The first pass sums each atom's density ρ, and stores the slope F′(ρ) of its embedding energy. The second
//! stages those slopes with the positions. Between atoms i and j, dE/dr = F′ᵢ ρ′ⱼᵢ + F′ⱼ ρ′ᵢⱼ + φ′.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, i32x8, u32x8};
use meniscus_kernels::layout::{EamTables, MAX_ELEMENTS, ManyBodyTerm};

use super::tile_walk::{ListedAtom, TileWalk};
use crate::md::reductions::MdReductions;
use crate::neighbor::{DisjointSlice, Halo, ListLine, Tile, gather};

const ELEMENT_MASK: u32 = MAX_ELEMENTS as u32 - 1;

/// With `MEASURED` it reads the exact tables, and otherwise the step tables.
pub(super) struct EamPass<'a, const MEASURED: bool> {
    pub walk: &'a TileWalk<'a>,
    pub term: &'a ManyBodyTerm,
    pub tables: &'a EamTables,
}

/// Eight neighbors of an atom, and where their distances fall in the tables.
#[derive(Clone, Copy)]
struct Neighbors<S: Simd> {
    offsets: [f32x8<S>; 3],
    words: f32x8<S>,
    r: f32x8<S>,
    /// The fraction of the interval.
    t: f32x8<S>,
    /// The interval in the table of what each gives to the atom, and in that of what the atom gives to each.
    inward: [u32; 8],
    outward: [u32; 8],
}

/// The value of a cubic in t, and its derivative.
#[inline(always)]
fn cubic<S: Simd>(table: &[[f32; 4]], intervals: &[u32; 8], t: f32x8<S>) -> (f32x8<S>, f32x8<S>) {
    let [c0, c1, c2, c3] = gather(
        t.simd,
        #[inline(always)]
        |lane| &table[intervals[lane] as usize],
    );
    (c3.mul_add(t, c2).mul_add(t, c1).mul_add(t, c0), (c3 * 3.0).mul_add(t, c2 + c2).mul_add(t, c1))
}

impl<const MEASURED: bool> EamPass<'_, MEASURED> {
    /// The first pass sets `slopes`, by index, for the atoms that the potential covers.
    pub(super) fn find_slopes(&self, slopes: &mut [f32], forces: &mut [[f32; 4]], total: &mut MdReductions) {
        let forces = &DisjointSlice::new(forces);
        let new_slopes = DisjointSlice::new(slopes);
        let embed = |tile: &Tile, halo: &Halo, reductions: &mut MdReductions| {
            // SAFETY: the tiles are a partition, and each is visited once.
            dispatch!(Level::new(), simd => unsafe { self.embed(simd, tile, halo, &new_slopes, forces, reductions) })
        };
        self.walk.run::<MEASURED>(self.term, |_, element| element, embed, total);
    }

    /// The second sets their `forces`.
    pub(super) fn find_forces(&self, slopes: &[f32], forces: &mut [[f32; 4]], total: &mut MdReductions) {
        let forces = &DisjointSlice::new(forces);
        // The element takes the lowest bits of the slope, which changes that by under a millionth.
        let mask = if self.term.elements == 1 { 0 } else { ELEMENT_MASK };
        let word = |index: usize, element: u32| {
            slopes[index].to_bits().wrapping_add(mask.div_ceil(2)) & !mask | element
        };
        let sum = |tile: &Tile, halo: &Halo, reductions: &mut MdReductions| {
            // SAFETY: the tiles are a partition, and each is visited once.
            dispatch!(Level::new(), simd => unsafe { self.sum_forces(simd, tile, halo, forces, reductions) })
        };
        self.walk.run::<MEASURED>(self.term, word, sum, total);
    }

    /// Every distance beyond the cutoff falls in the last interval of its table, which holds zeros.
    #[inline(always)]
    fn locate<S: Simd>(&self, simd: S, halo: &Halo, atom: &ListedAtom, line: &ListLine) -> Neighbors<S> {
        let tables = self.tables;
        let [xs, ys, zs, words] = gather(
            simd,
            #[inline(always)]
            |lane| &halo.0[usize::from(line[lane])],
        );
        let [x, y, z, _] = atom.staged;
        let (dx, dy, dz) = (x - xs, y - ys, z - zs);
        let r2 = dz.mul_add(dz, dy.mul_add(dy, dx * dx));
        let r = if MEASURED { r2.max(1e-8) } else { r2 }.sqrt();
        let intervals = if MEASURED { tables.distance_intervals } else { tables.step_intervals } as u32;
        let (whole, t) = if MEASURED {
            let x = r * tables.inverse_distance_step;
            let whole = x.min(intervals as f32 - 1.0).floor();
            (
                r.simd_lt(tables.cutoff).select(whole, f32x8::splat(simd, intervals as f32)),
                (x - whole).min(1.0),
            )
        } else {
            let x = (r * (intervals as f32 / tables.cutoff)).min(intervals as f32);
            (x.floor(), x - x.floor())
        };
        let interval = whole.to_int::<i32x8<S>>().bitcast::<u32x8<S>>();
        let (mut inward, mut outward) = (interval, interval);
        if self.term.elements > 1 {
            let (own, count) = (atom.element as u32, self.term.elements as u32);
            let others = words.bitcast::<u32x8<S>>() & ELEMENT_MASK;
            inward += (others * count + own) * (intervals + 1);
            outward += (others + own * count) * (intervals + 1);
        }
        Neighbors {
            offsets: [dx, dy, dz],
            words,
            r,
            t,
            inward: inward.to_array(),
            outward: outward.to_array(),
        }
    }

    /// Calls `visit` for each line of the atom's list. Locating a line ahead hides the wait for its square roots.
    #[inline(always)]
    fn for_each_line<S: Simd>(
        &self,
        simd: S,
        halo: &Halo,
        atom: &ListedAtom,
        mut visit: impl FnMut(&Neighbors<S>),
    ) {
        let Some((first, rest)) = atom.list.split_first() else { return };
        let mut current = self.locate(simd, halo, atom, first);
        for line in rest {
            let next = self.locate(simd, halo, atom, line);
            visit(&current);
            current = next;
        }
        visit(&current);
    }

    /// # Safety
    /// No other thread may run this pass on a tile that owns any of the same atoms.
    #[inline(always)]
    unsafe fn embed<S: Simd>(
        &self,
        simd: S,
        tile: &Tile,
        halo: &Halo,
        slopes: &DisjointSlice<f32>,
        forces: &DisjointSlice<[f32; 4]>,
        reductions: &mut MdReductions,
    ) {
        let tables = self.tables;
        let lines = tables.step_densities.as_flattened();
        for atom in self.walk.atoms(self.term, tile, halo) {
            let mut density = f32x8::splat(simd, 0.0);
            self.for_each_line(
                simd,
                halo,
                &atom,
                #[inline(always)]
                |near| {
                    density += if MEASURED {
                        cubic(&tables.densities, &near.inward, near.t).0
                    } else {
                        let [start, rise, ..] = gather(
                            simd,
                            #[inline(always)]
                            |lane| {
                                let first = 2 * near.inward[lane] as usize;
                                lines[first..first + 4].try_into().expect("four numbers")
                            },
                        );
                        rise.mul_add(near.t, start)
                    };
                },
            );
            let density = if MEASURED {
                density.to_array().into_iter().map(f64::from).sum()
            } else {
                f64::from(density.reduce_sum())
            };
            let x = density * tables.inverse_density_step;
            let interval = (x as usize).min(tables.density_intervals - 1);
            let t = x - interval as f64;
            if t > 1.0 && !self.walk.is_minimizing {
                self.walk.flag_unstable(atom.index, reductions);
            }
            let (t, beyond) = (t.min(1.0), (t - 1.0).max(0.0));
            let [c0, c1, c2, c3] =
                tables.embedding[atom.element * tables.density_intervals + interval].map(f64::from);
            let slope = (3.0 * c3 * t + 2.0 * c2) * t + c1;
            let own = atom.index..atom.index + 1;
            // SAFETY: only this tile owns the atom.
            unsafe {
                slopes.part(own.clone())[0] = (slope * tables.inverse_density_step) as f32;
                if MEASURED {
                    let energy = ((c3 * t + c2) * t + c1) * t + c0 + slope * beyond;
                    forces.part(own)[0][3] = energy as f32;
                    self.walk.book(atom.index, energy, [0.0; 6], reductions);
                }
            }
        }
    }

    /// Returns dE/dr for each neighbor, and with `MEASURED` the pair energies.
    #[inline(always)]
    fn slopes_and_energies<S: Simd>(&self, own: f32, near: &Neighbors<S>) -> (f32x8<S>, f32x8<S>) {
        let (tables, t) = (self.tables, near.t);
        if MEASURED {
            let (times_r, its_slope) = cubic(&tables.pairs, &near.inward, t);
            let embedding = cubic(&tables.densities, &near.inward, t).1 * own
                + cubic(&tables.densities, &near.outward, t).1 * near.words;
            let energy = times_r / near.r;
            return (
                (embedding + its_slope / near.r) * tables.inverse_distance_step - energy / near.r,
                energy,
            );
        }
        let [start, rise, pair_start, pair_rise] = gather(
            t.simd,
            #[inline(always)]
            |lane| &tables.step_slopes[near.inward[lane] as usize],
        );
        let taken = rise.mul_add(t, start);
        let embedding = if self.term.elements == 1 {
            taken * (near.words + own)
        } else {
            let [start, rise, ..] = gather(
                t.simd,
                #[inline(always)]
                |lane| &tables.step_slopes[near.outward[lane] as usize],
            );
            taken * own + rise.mul_add(t, start) * near.words
        };
        (embedding + pair_rise.mul_add(t, pair_start), t)
    }

    /// # Safety
    /// As for [`Self::embed`].
    #[inline(always)]
    unsafe fn sum_forces<S: Simd>(
        &self,
        simd: S,
        tile: &Tile,
        halo: &Halo,
        forces: &DisjointSlice<[f32; 4]>,
        reductions: &mut MdReductions,
    ) {
        let zero = f32x8::splat(simd, 0.0);
        for atom in self.walk.atoms(self.term, tile, halo) {
            let (mut pull, mut virial, mut energies) = ([zero; 3], [zero; 6], zero);
            self.for_each_line(
                simd,
                halo,
                &atom,
                #[inline(always)]
                |near| {
                    let (slope, energy) = self.slopes_and_energies(atom.staged[3], near);
                    let (factor, [dx, dy, dz]) = (slope / near.r, near.offsets);
                    pull = [
                        dx.mul_add(factor, pull[0]),
                        dy.mul_add(factor, pull[1]),
                        dz.mul_add(factor, pull[2]),
                    ];
                    if MEASURED {
                        energies += energy;
                        for (sum, product) in
                            virial.iter_mut().zip([dx * dx, dy * dy, dz * dz, dx * dy, dx * dz, dy * dz])
                        {
                            *sum = product.mul_add(factor, *sum);
                        }
                    }
                },
            );
            // SAFETY: only this tile owns the atom.
            let own = unsafe { &mut forces.part(atom.index..atom.index + 1)[0] };
            own[..3].copy_from_slice(&[-pull[0].reduce_sum(), -pull[1].reduce_sum(), -pull[2].reduce_sum()]);
            if MEASURED {
                let half = |lanes: f32x8<S>| lanes.to_array().into_iter().map(f64::from).sum::<f64>() / 2.0;
                own[3] += half(energies) as f32;
                // SAFETY: likewise.
                unsafe {
                    self.walk.book(atom.index, half(energies), virial.map(|sum| -half(sum)), reductions)
                };
            }
        }
    }
}
