//! The reciprocal-space part of smooth particle-mesh Ewald (PME) on the CPU (Essmann et al. 1995,
//! doi:10.1063/1.470117). CUDA twin: `kernels/cuda/md/pme.cu`.
//!
//! 1. `locate_atoms` finds each atom's *stencil*: the order³ grid points that its B-splines cover.
//! 2. `spread_charges` spreads the charges onto the grid, and transforms each z plane along x and y.
//! 3. `convolve` transforms along z, multiplies by the *influence function* (Ewald's Green's function with
//!    the splines' smoothing divided out), and transforms back, which leaves the potential on the grid.
//! 4. `gather_forces` interpolates the potential and its gradient at each atom.
//!
//! The grid is stored as z planes with x varying fastest. Each plane has a margin in x
//! and y, so that a stencil never wraps within it. The margin is folded in after spreading, and filled with
//! copies before gathering. One thread owns a plane and adds charges to it in a fixed order, so spreading
//! needs no atomics and does not depend on the number of threads.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x4, f32x8};
use glam::{DVec3, Mat3A, Vec3A, Vec4};
use meniscus_kernels::layout::{BoxScaling, EnergyTerm, PmeGrid, PmeParams, Timings};
use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::bspline::BSpline;
use super::fft::{FftScratch, PlaneFft};
use super::slab_correction::SlabCorrection;
use crate::md::forces::atom_lookup::Coordinates;
use crate::md::forces::term::{CpuForceTerm, TermInputs, TermOutputs};
use crate::md::reductions::{CHUNK, MdReductions, add_outer_product};
use crate::neighbor::{DisjointSlice, PerThread};

/// An atom's position on the PME grid, with its charge.
#[derive(Clone, Copy, Default)]
struct GridSite {
    /// The fractional part of its position, in grid spacings.
    fraction: [f32; 3],
    charge: f32,
    /// The offset of its stencil's first point within a plane.
    point: u32,
    /// The first z plane of its stencil.
    plane: u32,
}

pub(crate) struct CpuPme {
    pme_grid: PmeGrid,
    has_frozen_charges: bool,
    /// [`spline_moduli`](super::bspline::spline_moduli) along x, y and z.
    moduli: [Vec<f32>; 3],
    fft: PlaneFft,
    /// By atom index.
    sites: Vec<GridSite>,
    /// The charged atoms, by the first plane of their stencil.
    atoms_by_plane: Vec<Vec<GridSite>>,
    spline: BSpline,
    /// The real-space grid with its margins: the charges after spreading, the potentials after `convolve`.
    planes: Vec<f32>,
    /// The transformed planes, indexed by z, then x, then y.
    spectrum: Vec<Complex32>,
    /// The influence function, indexed by x, then y, then z. It is empty until first used with the current
    /// box.
    influence: Vec<f32>,
    scratch: PerThread<FftScratch>,
}

/// The grid's size, the length of a row with its margin, and the length of a plane with its margins. A row of
/// a stencil is one SIMD vector, whose lanes beyond the order need a margin too.
fn layout(grid: &PmeGrid) -> ([usize; 3], usize, usize) {
    let size = grid.size.map(|size| size as usize);
    let row = size[0] + grid.order.next_power_of_two() as usize - 1;
    (size, row, row * (size[1] + grid.order as usize - 1))
}

impl CpuForceTerm for CpuPme {
    fn add_forces(&mut self, inputs: &TermInputs, outputs: &mut TermOutputs) {
        let TermOutputs { forces, total, timer } = outputs;
        let (reductions, correction) =
            self.solve(inputs, &inputs.lookup.charges, &mut forces.column, &mut |phase| {
                timer.end_phase(phase)
            });
        forces.net_force_correction = correction;
        total.add_all(&[reductions]);
        if inputs.is_measured && self.has_frozen_charges {
            total.add_all(&[self.subtract_frozen(inputs, &mut forces.column)]);
        }
    }

    /// The grid keeps its number of points.
    fn scale_box(&mut self, scaling: &BoxScaling) {
        self.pme_grid = scaling.pme_grid.expect("a system with PME has a grid");
        self.influence.clear();
    }
}

impl CpuPme {
    pub(crate) fn new(PmeParams { grid, moduli, has_frozen_charges }: &PmeParams) -> Self {
        let [x, y, z] = grid.size.map(|size| size as usize);
        Self {
            pme_grid: *grid,
            has_frozen_charges: *has_frozen_charges,
            moduli: [moduli[..x].into(), moduli[x..x + y].into(), moduli[x + y..].into()],
            fft: PlaneFft::new([x, y, z]),
            sites: Vec::new(),
            atoms_by_plane: vec![Vec::new(); z],
            spline: BSpline::new(grid.order as usize),
            planes: vec![0.0; layout(grid).2 * z],
            spectrum: vec![Complex32::ZERO; (x / 2 + 1) * y * z],
            influence: Vec::new(),
            scratch: PerThread::new(),
        }
    }

    /// Adds the reciprocal-space force and energy of each atom to `atom_forces`. Returns the total energy and
    /// virial, and the uniform acceleration that cancels the net force, which smooth PME does not keep at
    /// zero.
    fn solve(
        &mut self,
        &TermInputs { coordinates, cutoff, is_measured, .. }: &TermInputs,
        charges: &[f32],
        atom_forces: &mut [[f32; 4]],
        end_phase: &mut dyn FnMut(&'static str),
    ) -> (MdReductions, Vec3A) {
        let mut reductions = MdReductions::default();
        self.locate_atoms(coordinates, charges);
        self.spread_charges();
        end_phase(Timings::SPREADING);
        reductions.totals.virial = self.convolve(is_measured);
        end_phase(Timings::FFT);
        // In two dimensions rounding must not push an atom out of the plane.
        let scale = Vec3A::new(1.0, 1.0, f32::from(coordinates.cell_grid.dimensions == 3));
        let parts = self.gather_forces(atom_forces, cutoff, scale);
        end_phase(Timings::GATHERING);
        reductions.totals.interaction_energy = parts.iter().map(|part| part.0).sum();
        reductions.totals.energies[EnergyTerm::Coulomb as usize] = reductions.totals.interaction_energy;
        (reductions, parts.iter().map(|part| part.1).sum::<DVec3>().as_vec3a() * -self.pme_grid.inverse_mass)
    }

    /// Subtracts the reciprocal-space interaction of frozen atoms with each other from a measurement, by
    /// running PME on their charges alone. Returns the change in the totals.
    fn subtract_frozen(&mut self, inputs: &TermInputs, atom_forces: &mut [[f32; 4]]) -> MdReductions {
        let each = inputs.lookup.charges.par_iter().zip(inputs.coordinates.positions);
        let frozen: Vec<_> =
            each.map(|(&charge, position)| if position.is_frozen() { charge } else { 0.0 }).collect();
        let mut own = vec![[0.0; 4]; atom_forces.len()];
        let mut reductions = self.solve(inputs, &frozen, &mut own, &mut |_| ()).0;
        atom_forces
            .par_iter_mut()
            .zip(own)
            .for_each(|(atom_force, own)| *atom_force = (Vec4::from(*atom_force) - Vec4::from(own)).into());
        reductions.totals.sums_mut().iter_mut().for_each(|sum| *sum = -*sum);
        reductions
    }

    /// Fills `sites` and `atoms_by_plane`.
    fn locate_atoms(&mut self, coordinates: Coordinates, charges: &[f32]) {
        let (level, row, pme_grid) = (Level::new(), layout(&self.pme_grid).1 as u32, &self.pme_grid);
        let (size, spacings_per_unit) =
            (DVec3::from(pme_grid.size.map(f64::from)), DVec3::from(pme_grid.spacings_per_unit));
        self.sites.resize(charges.len(), GridSite::default());
        self.sites.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, sites)| {
            dispatch!(level, _simd => for (index, site) in (chunk * CHUNK..).zip(sites) {
                let place = coordinates.unwrapped_position(index).as_dvec3() * spacings_per_unit;
                let whole = place.floor();
                let first = (whole - size * ((whole + 0.5) * size.recip()).floor()).as_uvec3();
                let fraction = (place - whole).as_vec3().into();
                *site = GridSite { fraction, charge: charges[index], point: first.y * row + first.x, plane: first.z };
            });
        });
        self.atoms_by_plane.iter_mut().for_each(Vec::clear);
        for site in self.sites.iter().filter(|site| site.charge != 0.0) {
            self.atoms_by_plane[site.plane as usize].push(*site);
        }
    }

    /// Spreads the charges onto the grid, and transforms each plane along x and y into `spectrum`.
    fn spread_charges(&mut self) {
        let order = self.pme_grid.order as usize;
        let (level, ([width, height, depth], row, plane)) = (Level::new(), layout(&self.pme_grid));

        let spectra = self.spectrum.par_chunks_mut((width / 2 + 1) * height);
        self.planes.par_chunks_mut(plane).zip(spectra).enumerate().for_each(|(z, (charges, spectrum))| {
            charges.fill(0.0);
            for k in 0..order {
                let sites = &self.atoms_by_plane[(z + depth - k) % depth];
                dispatch!(level, simd => match order {
                    4 => spread_to_plane::<_, f32x4<_>, 4>(simd, self.spline, sites, k, charges, row),
                    _ => spread_to_plane::<_, f32x8<_>, 6>(simd, self.spline, sites, k, charges, row),
                });
            }
            // Fold the margins back onto the start of the plane and of each row.
            let (inside, beyond) = charges.split_at_mut(height * row);
            inside.iter_mut().zip(beyond).for_each(|(charge, more)| *charge += *more);
            for line in inside.chunks_mut(row) {
                (0..order - 1).for_each(|x| line[x] += line[width + x]);
            }
            self.fft.forward(inside, row, spectrum, &mut self.scratch.get());
        });
    }

    /// The wave vector of a point of the spectrum, without the factor 2π.
    fn wave_vector(&self, point: [usize; 3]) -> Vec3A {
        let signed = |axis: usize| {
            let (k, size) = (point[axis] as f32, self.pme_grid.size[axis] as f32);
            if 2.0 * k > size { k - size } else { k }
        };
        Mat3A::from_cols_array_2d(&self.pme_grid.reciprocal) * Vec3A::new(signed(0), signed(1), signed(2))
    }

    /// Transforms along z, multiplies by the influence function, and transforms back along all three axes
    /// into `planes`. Returns the virial if `is_measured`, and zeros otherwise.
    fn convolve(&mut self, is_measured: bool) -> [f64; 6] {
        let ([width, height, depth], row, plane) = layout(&self.pme_grid);
        let (pme_grid, half, slab) = (self.pme_grid, width / 2 + 1, height * depth);
        if self.influence.is_empty() {
            let lines = (0..half * height).into_par_iter().flat_map_iter(|line| {
                let (this, x, y) = (&*self, line / height, line % height);
                (0..depth).map(move |z| match this.wave_vector([x, y, z]).length_squared() {
                    0.0 => 0.0,
                    m2 => {
                        (1.0 - SlabCorrection::new(&pme_grid, this.wave_vector([x, y, z]), [x, y, z])
                            .truncation)
                            * pme_grid.prefactor
                            * this.moduli[0][x]
                            * this.moduli[1][y]
                            * this.moduli[2][z]
                            * (-pme_grid.pi2_over_beta2 * m2).exp()
                            / m2
                    }
                })
            });
            self.influence = lines.collect();
        }
        let mut spectrum = std::mem::take(&mut self.spectrum);
        let shared = DisjointSlice::new(&mut spectrum);
        let virials = self.influence.par_chunks(slab).enumerate().map(|(x, influence)| {
            let (FftScratch { lines, work }, mut virial) = (&mut *self.scratch.get(), [0.0; 6]);
            let columns = || {
                (0..depth).map(|z| {
                    // SAFETY: each x is handled by one task, and this range holds only values of that x.
                    (z, unsafe { shared.part((z * half + x) * height..(z * half + x + 1) * height) })
                })
            };
            lines.resize(slab, Complex32::ZERO);
            columns().for_each(|(z, column)| {
                lines.chunks_exact_mut(depth).zip(column).for_each(|(line, value)| line[z] = *value)
            });
            self.fft.along(2, false, lines, work);
            for (k, (charge, influence)) in
                lines.iter().zip(influence).enumerate().take(if is_measured { slab } else { 0 })
            {
                let energy = f64::from(influence * charge.norm_sqr()) * if x == 0 { 0.5 } else { 1.0 };
                let point = [x, k / depth, k % depth];
                let m = self.wave_vector(point).as_dvec3();
                SlabCorrection::new(&pme_grid, self.wave_vector(point), point).add_virial(
                    m,
                    energy,
                    &mut virial,
                );
                virial[..3].iter_mut().for_each(|sum| *sum += energy);
                add_outer_product(
                    &mut virial,
                    m * (-2.0
                        * energy
                        * (m.length_squared().max(1e-30).recip() + f64::from(pme_grid.pi2_over_beta2))),
                    m,
                );
            }
            lines.iter_mut().zip(influence).for_each(|(charge, influence)| *charge *= influence);
            self.fft.along(2, true, lines, work);
            columns().for_each(|(z, column)| {
                lines.chunks_exact(depth).zip(column).for_each(|(line, value)| *value = line[z])
            });
            virial
        });
        let virials: Vec<_> = virials.collect();
        self.planes.par_chunks_mut(plane).zip(spectrum.par_chunks_mut(half * height)).for_each(
            |(potentials, spectrum)| {
                self.fft.inverse(spectrum, &mut potentials[..height * row], row, &mut self.scratch.get());
                potentials.chunks_mut(row).for_each(|line| line.copy_within(..row - width, width));
                potentials.copy_within(..plane - height * row, height * row);
            },
        );
        self.spectrum = spectrum;
        std::array::from_fn(|k| virials.iter().map(|virial| virial[k]).sum())
    }

    /// Interpolates each charged atom's force and energy from the grid. Forces are multiplied by `scale`,
    /// axis by axis. Returns each chunk's energy and net force.
    fn gather_forces(&self, atom_forces: &mut [[f32; 4]], cutoff: f32, scale: Vec3A) -> Vec<(f64, DVec3)> {
        let (level, size) = (Level::new(), Vec3A::from(self.pme_grid.size.map(|size| size as f32)));
        let to_force = Mat3A::from_cols_array_2d(&self.pme_grid.reciprocal)
            * Mat3A::from_diagonal((size * scale / -cutoff).into());
        let chunks = atom_forces.par_chunks_mut(CHUNK).zip(self.sites.par_chunks(CHUNK)).map(|(atom_forces, sites)| {
            let mut sums = (0.0, DVec3::ZERO);
            dispatch!(level, simd => for (atom_force, site) in atom_forces.iter_mut().zip(sites).filter(|both| both.1.charge != 0.0) {
                let (potential, gradient) = match self.pme_grid.order {
                    4 => self.potential::<_, f32x4<_>, 4>(simd, site),
                    _ => self.potential::<_, f32x8<_>, 6>(simd, site),
                };
                let (energy, force) = (site.charge * potential / 2.0, to_force * gradient * site.charge);
                *atom_force = (Vec4::from(*atom_force) + force.extend(energy)).into();
                sums = (sums.0 + f64::from(energy), sums.1 + force.as_dvec3());
            });
            sums
        });
        chunks.collect()
    }

    /// The potential at an atom, and its gradient with respect to the grid coordinates.
    #[inline(always)]
    fn potential<S: Simd, V: SimdFloat<S, Element = f32>, const ORDER: usize>(
        &self,
        simd: S,
        site: &GridSite,
    ) -> (f32, Vec3A) {
        let ([.., depth], row, plane) = layout(&self.pme_grid);
        let [x_weights, x_slopes] = self.spline.at::<S, V, ORDER>(simd, site.fraction[0]);
        let [y_weights, y_slopes] = self.spline.at::<S, V, ORDER>(simd, site.fraction[1]);
        let [z_weights, z_slopes] = self.spline.at::<S, V, ORDER>(simd, site.fraction[2]);
        let [mut values, mut along_y, mut along_z] = [V::splat(simd, 0.0); 3];
        for k in 0..ORDER {
            let z = site.plane as usize + k;
            let patch = &self.planes[(if z < depth { z } else { z - depth }) * plane + site.point as usize..];
            let [mut plane_values, mut plane_slopes] = [V::splat(simd, 0.0); 2];
            for j in 0..ORDER {
                let points = V::from_slice(simd, &patch[j * row..j * row + V::LEN]);
                plane_values = points.mul_add(y_weights[j], plane_values);
                plane_slopes = points.mul_add(y_slopes[j], plane_slopes);
            }
            values = plane_values.mul_add(z_weights[k], values);
            along_y = plane_slopes.mul_add(z_weights[k], along_y);
            along_z = plane_values.mul_add(z_slopes[k], along_z);
        }
        let gradient = Vec3A::new(
            (values * x_slopes).reduce_sum(),
            (along_y * x_weights).reduce_sum(),
            (along_z * x_weights).reduce_sum(),
        );
        ((values * x_weights).reduce_sum(), gradient)
    }
}

/// Spreads onto `plane` the charges of atoms for which it is plane `k` of their stencil.
#[inline(always)]
fn spread_to_plane<S: Simd, V: SimdFloat<S, Element = f32>, const ORDER: usize>(
    simd: S,
    spline: BSpline,
    sites: &[GridSite],
    k: usize,
    plane: &mut [f32],
    row: usize,
) {
    for site in sites {
        let [x, _] = spline.at::<S, V, ORDER>(simd, site.fraction[0]);
        let [y, _] = spline.at::<S, V, ORDER>(simd, site.fraction[1]);
        let charges = x * (spline.weight::<ORDER>(k, site.fraction[2]) * site.charge);
        for j in 0..ORDER {
            let first = site.point as usize + j * row;
            let points = &mut plane[first..first + V::LEN];
            charges.mul_add(y[j], V::from_slice(simd, points)).store_slice(points);
        }
    }
}
