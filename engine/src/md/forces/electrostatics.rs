//! Electrostatics: the parameters of particle-mesh Ewald (PME), reaction field and damped shifted force.
//!
//! Within the cutoff each method is 1/r minus a smooth function of r², which the back ends get as a
//! polynomial. The damped shifted force (Fennell and Gezelter 2006, doi:10.1063/1.2206581) adds a term that
//! is linear in r. PME follows Essmann et al. 1995, doi:10.1063/1.470117.
//!
//! A box that is periodic along two axes is a *slab*. Its PME grid has a height L of a little over twice the
//! thickness that the charges occupy, and the Coulomb interaction is truncated at L / 2 along the normal.
//! Every pair within the slab then interacts in full, and no charge feels a periodic image above or below.
//! For a wave vector with wave number k parallel to the slab and n periods along the normal, the influence
//! function is multiplied by 1 − (−1)ⁿ exp(−k L / 2) (Ismail-Beigi 2006, doi:10.1103/PhysRevB.73.233103).
//! Unlike a correction for the slab's dipole alone, this is exact for a slab of any width.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{COULOMB_COEFFS, ChargePacking, CoulombParams, FEW_COULOMB_COEFFS, PmeGrid};

use crate::base::units::Units;
use crate::space::{AXES, Domain, GridMapping};

/// A new PME grid is chosen when a barostat has made the spacing this many times the widest allowed.
const TOO_COARSE: f64 = 1.02;
/// A new PME grid is also chosen when the present one has this many times the points needed along an edge.
const TOO_FINE: f64 = 1.2;
/// The damped shifted force's default α times the cutoff: Fennell and Gezelter's 0.2/Å at 12 Å.
pub(crate) const DEFAULT_DAMPING: f64 = 2.4;

#[derive(Clone, Copy)]
pub struct Electrostatics {
    pub method: CoulombMethod,
    pub cutoff: f64,
    /// The energy of two elementary charges at a unit distance.
    pub coulomb_constant: f64,
    /// Whether the scene names the method, rather than leaving it to the default.
    pub is_explicit: bool,
    /// Whether this is the plain Coulomb energy of an imported molecule without a box.
    pub is_vacuum: bool,
}

/// The one axis that is not periodic, if the box is a slab. In two dimensions that is z.
pub(crate) fn slab_normal(domain: &Domain) -> Option<usize> {
    let mut others = (0..3).filter(|&axis| !domain.is_periodic(axis));
    others.next().filter(|_| others.next().is_none())
}

/// The box's width along the normal of a slab. It is zero if the box is not a slab, or is two-dimensional.
pub(crate) fn box_thickness(domain: &Domain) -> f64 {
    slab_normal(domain).filter(|&axis| axis < domain.dimensions).map_or(0.0, |axis| domain.width(axis))
}

#[derive(Clone, Copy)]
pub enum CoulombMethod {
    /// `tolerance` is the target relative error of the forces.
    Pme {
        tolerance: f64,
    },
    /// `dielectric` is the permittivity beyond the cutoff relative to that within it. It may be infinite.
    ReactionField {
        dielectric: f64,
    },
    DampedShiftedForce {
        alpha: f64,
    },
}

impl Electrostatics {
    /// The Ewald splitting parameter, or the damping α, as an inverse length. It is zero for a reaction
    /// field.
    pub(crate) fn beta(&self) -> f64 {
        match self.method {
            CoulombMethod::Pme { tolerance } => (4.0 / tolerance).ln().sqrt() / self.cutoff,
            CoulombMethod::DampedShiftedForce { alpha } => alpha,
            CoulombMethod::ReactionField { .. } => 0.0,
        }
    }

    /// The B-spline order and the widest grid spacing that meet the tolerance, or `None` without PME. The
    /// factors are fitted to liquid water.
    pub(crate) fn pme_resolution(&self) -> Option<(u32, f64)> {
        let CoulombMethod::Pme { tolerance } = self.method else { return None };
        let (order, factor) = if tolerance >= 1e-4 { (4, 2.47) } else { (6, 1.9) };
        Some((order, factor * tolerance.powf(1.0 / f64::from(order)) / self.beta()))
    }

    /// The PME grid's height for a slab of this thickness. Adding the cutoff leaves room for the tails of
    /// Ewald's Gaussians.
    fn pme_grid_height(&self, thickness: f64) -> f64 {
        2.0 * (thickness + self.cutoff)
    }

    /// The PME grid's points along each edge, or zeros without PME. Each count is even and has no prime
    /// factor above 5. `thickness` matters only for a slab.
    pub(crate) fn pme_grid_size(&self, domain: &Domain, thickness: f64) -> [u32; 3] {
        let Some((_, spacing)) = self.pme_resolution() else { return [0; 3] };
        let is_fft_size = |&size: &u64| 30u128.pow(20).is_multiple_of(size.into());
        [0, 1, 2].map(|axis| {
            let edge = if domain.is_periodic(axis) {
                domain.cell.col(axis).length()
            } else {
                self.pme_grid_height(thickness)
            };
            let fewest = (edge / spacing).ceil().clamp(8.0, 1e6) as u64;
            (fewest.next_multiple_of(2)..).step_by(2).find(is_fft_size).expect("a power of two follows")
                as u32
        })
    }

    /// Whether a PME grid of `size` points is still adequate for a periodic box that a barostat has rescaled.
    pub(crate) fn pme_grid_suits(&self, size: [u32; 3], domain: &Domain) -> bool {
        let Some((_, spacing)) = self.pme_resolution() else { return true };
        let (size, fresh) = (size.map(f64::from), self.pme_grid_size(domain, 0.0).map(f64::from));
        (0..3).all(|axis| {
            domain.cell.col(axis).length() < TOO_COARSE * spacing * size[axis]
                && size[axis] <= TOO_FINE * fresh[axis] + 2.0
        })
    }

    /// The energy of the k = 0 term, which PME leaves out, and the diagonal of its virial. `charge2` is the
    /// square of the net charge. In a fully periodic box this is the energy of a uniform neutralizing
    /// background.
    pub(crate) fn net_charge_term(&self, charge2: f64, domain: &Domain, thickness: f64) -> (f64, DVec3) {
        if self.is_vacuum {
            // This undoes the shift of every pair's energy, provided that all lie within the cutoff.
            return (self.coulomb_constant * charge2 / (2.0 * self.cutoff), DVec3::ZERO);
        }
        if self.pme_resolution().is_none() {
            return (0.0, DVec3::ZERO);
        }
        let Some(normal) = slab_normal(domain) else {
            let energy =
                -PI * self.coulomb_constant * charge2 / (2.0 * domain.volume() * self.beta().powi(2));
            return (energy, DVec3::splat(energy));
        };
        let area = domain.volume() / domain.width(normal);
        let energy = -PI * self.coulomb_constant * charge2 * self.pme_grid_height(thickness) / (4.0 * area);
        (energy, (1.0 - 2.0 * DVec3::AXES[normal]) * energy)
    }

    /// The method in words, for `run` and `check`.
    pub(crate) fn describe(&self, domain: &Domain, mapping: &GridMapping, units: Units) -> String {
        let cutoff = units.format_length(self.cutoff);
        match self.method {
            CoulombMethod::Pme { .. } => {
                let [x, y, z] = mapping.pme_grid_size;
                let slab = slab_normal(domain)
                    .map_or(String::new(), |axis| format!(" with the slab correction along {}", AXES[axis]));
                format!(
                    "charges interact by particle-mesh Ewald (PME){slab}, on a grid of {x} × {y} × {z} points"
                )
            }
            CoulombMethod::ReactionField { .. } => {
                format!("charges interact through a reaction field, up to {cutoff}")
            }
            CoulombMethod::DampedShiftedForce { .. } => {
                format!("charges interact by the damped shifted force, up to {cutoff}")
            }
        }
    }

    /// The real-space parameters for the back ends, with lengths in `unit`. The energy is shifted to zero at
    /// the cutoff.
    pub(crate) fn compile(&self, unit: f64, packing: ChargePacking) -> CoulombParams {
        let (cutoff, beta) = (self.cutoff / unit, self.beta() * unit);
        let (reaction, tolerance) = match self.method {
            CoulombMethod::ReactionField { dielectric } => {
                ((1.0 - 3.0 / (2.0 * dielectric + 1.0)) / cutoff.powi(3), 1e-3)
            }
            CoulombMethod::Pme { tolerance } => (0.0, tolerance),
            CoulombMethod::DampedShiftedForce { .. } => (0.0, 1e-3),
        };
        // The smooth parts: `energy` is subtracted from 1/r (up to a constant), and `force` from 1/r³.
        let energy = |r: f64| libm::erf(beta * r) / r - reaction / 2.0 * r * r;
        let force = |r: f64| {
            (libm::erf(beta * r) / r - beta * FRAC_2_SQRT_PI * (-(beta * r).powi(2)).exp()) / (r * r)
                + reaction
        };
        let is_shifted = matches!(self.method, CoulombMethod::DampedShiftedForce { .. });
        let shift = if is_shifted { cutoff.powi(-2) - cutoff * force(cutoff) } else { 0.0 };
        let constant = 1.0 / cutoff + shift * cutoff - energy(cutoff);

        let radius = |u: f64| cutoff * ((u + 1.0) / 2.0).sqrt();
        let mut forces = chebyshev(|u| force(radius(u)));
        // If the higher coefficients are below the tolerance, drop them so that the faster kernels apply.
        if forces[FEW_COULOMB_COEFFS..].iter().map(|term| term.abs()).sum::<f64>() * cutoff.powi(3)
            < tolerance
        {
            forces[FEW_COULOMB_COEFFS..].fill(0.0);
        }
        CoulombParams {
            force: to_monomials(forces),
            energy: to_monomials(chebyshev(|u| energy(radius(u)) + constant)),
            cutoff2: (cutoff * cutoff) as f32,
            scale: (2.0 / (cutoff * cutoff)) as f32,
            shift: shift as f32,
            packing,
            self_energy: (-(beta * FRAC_2_SQRT_PI + constant) / 2.0) as f32,
        }
    }

    /// The PME grid's parameters with lengths in `unit`, or `None` without PME. `largest_charge` is scaled as
    /// the back ends' charges are. PME's net force is removed as a uniform acceleration of the total `mass`.
    pub(crate) fn pme_grid(
        &self,
        mapping: &GridMapping,
        unit: f64,
        largest_charge: f32,
        mass: f64,
    ) -> Option<PmeGrid> {
        let (order, mut edges) =
            (self.pme_resolution()?.0, DVec3::from(mapping.edges().map(|edge| edge as f64)));
        let normal = (0..3).find(|&axis| edges[axis] == 0.0);
        if let Some(axis) = normal {
            edges[axis] =
                self.pme_grid_height(mapping.slab_thickness) / mapping.fixed_point_unit.col(axis).length();
        }
        let cell = mapping.fixed_point_unit * DMat3::from_diagonal(edges) / unit;
        Some(PmeGrid {
            spacings_per_unit: (DVec3::from(mapping.pme_grid_size.map(f64::from)) / edges).into(),
            reciprocal: cell.inverse().transpose().as_mat3().to_cols_array_2d(),
            size: mapping.pme_grid_size,
            order,
            pi2_over_beta2: (PI / (self.beta() * unit)).powi(2) as f32,
            prefactor: (1.0 / (PI * cell.determinant().abs())) as f32,
            largest_charge,
            inverse_mass: mass.recip() as f32,
            normal: normal.map_or(PmeGrid::NO_NORMAL, |axis| axis as u32),
        })
    }
}

/// The first coefficients of a function's Chebyshev series on [−1, 1].
fn chebyshev(function: impl Fn(f64) -> f64) -> [f64; COULOMB_COEFFS] {
    const NODES: u32 = 40;
    let angles = || (0..NODES).map(|node| PI * (f64::from(node) + 0.5) / f64::from(NODES));
    std::array::from_fn(|k| {
        let sum: f64 = angles().map(|angle| function(angle.cos()) * (k as f64 * angle).cos()).sum();
        sum / f64::from(NODES) * if k == 0 { 1.0 } else { 2.0 }
    })
}

/// Converts a Chebyshev series to the coefficients of 1, u, u² and so on.
fn to_monomials(series: [f64; COULOMB_COEFFS]) -> [f32; COULOMB_COEFFS] {
    let unit = |power: usize| std::array::from_fn::<_, COULOMB_COEFFS, _>(|k| f64::from(k == power));
    // The recurrence Tₙ₊₁ = 2u Tₙ − Tₙ₋₁ starts from T₋₁ = T₁.
    let (mut before, mut now, mut sum) = (unit(1), unit(0), [0.0; COULOMB_COEFFS]);
    for term in series {
        sum = std::array::from_fn(|k| sum[k] + term * now[k]);
        (before, now) = (
            now,
            std::array::from_fn(|k| k.checked_sub(1).map_or(0.0, |lower| 2.0 * now[lower]) - before[k]),
        );
    }
    sum.map(|coefficient| coefficient as f32)
}
