//! Chooses the barostat's compressibility when the scene gives none.
//!
//! The compressibility sets only how fast the box follows the pressure, not the distribution that is sampled.
//! But a value that suits water would take microseconds to move a gas, and would shake a hard crystal apart.
//! So it is derived from the *stiffness* of the current state: the bulk modulus with every atom held in place
//! (the Born term). It is changed only when it is several times off, so in a steady state it is constant, as
//! the barostat's equation assumes.

use glam::DVec3;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::barostat::Barostat;
use crate::api::solver::{Halt, Solver};
use crate::md::solver::MdSolver;
use crate::space::SpatialHash;

/// Compressibility times stiffness is about 1 in a crystal, 3 in a simple liquid and 9 in water.
const TARGET_PRODUCT: f64 = 3.0;
const ACCEPTED_PRODUCTS: std::ops::RangeInclusive<f64> = 1.0..=12.0;
/// The stiffness is estimated again when the stage has doubled in length (but after at least and at most
/// these numbers of steps), or when the volume has changed by the fraction below. An estimate costs as much
/// as 200 steps on a GPU.
const STEPS_BETWEEN: [u64; 2] = [2000, 50_000];
const VOLUME_CHANGE: f64 = 0.1;
/// The number of atoms from whose neighbors the stiffness is estimated.
const SAMPLE_ATOMS: usize = 512;
/// The largest fraction of a strain in the bonds that one box update may undo. Above 2 the box is unstable.
const BOND_FEEDBACK: f64 = 0.3;

/// The barostat's current compressibility and update interval.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct PressureCoupling {
    pub compressibility: f64,
    /// The box is updated before each step that is a multiple of this.
    pub period: u64,
    /// The step and the volume at which the compressibility was last checked.
    step: u64,
    volume: f64,
}

impl MdSolver {
    /// As the scene has it, or with the usual compressibility of a liquid.
    pub(crate) fn initial_coupling(&self, barostat: &Barostat) -> PressureCoupling {
        PressureCoupling {
            compressibility: barostat.compressibility,
            period: barostat.period(self.model.stages[self.stage()].dt()),
            step: self.step(),
            volume: self.model.domain.volume(),
        }
    }

    /// The coupling for the next step, which is revised first if that is due.
    pub(crate) fn coupling(&mut self, barostat: &Barostat) -> Result<PressureCoupling, Halt> {
        let (step, volume) = (self.step(), self.model.domain.volume());
        let is_due = self.box_state.coupling.is_none_or(|old| {
            let wait = (old.step - self.clock.start_step).clamp(STEPS_BETWEEN[0], STEPS_BETWEEN[1]);
            step.is_multiple_of(old.period)
                && (step >= old.step + wait || (volume / old.volume).ln().abs() > VOLUME_CHANGE)
        });
        let mut coupling = self.box_state.coupling.unwrap_or_else(|| self.initial_coupling(barostat));
        if is_due && !barostat.is_compressibility_chosen {
            coupling = self.revised(barostat, coupling.compressibility)?;
        }
        Ok(*self.box_state.coupling.insert(coupling))
    }

    fn revised(&self, barostat: &Barostat, mut compressibility: f64) -> Result<PressureCoupling, Halt> {
        let first = self.initial_coupling(barostat);
        // The bulk modulus of a gas is its pressure. One that is far above the target expands up to ten times as fast.
        let targets =
            barostat.pressures.iter().flatten().map(|&ramp| self.ramp_value(ramp, first.step).abs());
        let ideal_pressure =
            self.counts.molecule_count() as f64 * self.target_temperature(first.step) / first.volume;
        let of_a_gas = TARGET_PRODUCT * targets.fold(ideal_pressure / 10.0, f64::max);
        let stiffness = self.pair_stiffness()?.max(of_a_gas);
        if stiffness > 0.0 && !ACCEPTED_PRODUCTS.contains(&(compressibility * stiffness)) {
            compressibility = TARGET_PRODUCT / stiffness;
        }
        // Flexible bonds are stretched with the box, and in a gas they are far stiffer than all else.
        let steps = barostat.time / self.model.stages[self.stage()].dt();
        let most = BOND_FEEDBACK * steps / self.bond_stiffness();
        let compressibility = compressibility.min(most);
        let period = first.period.min((most / compressibility) as u64).max(1);
        Ok(PressureCoupling { compressibility, period, ..first })
    }

    /// Σ k r² / (d² V) over the flexible bonds.
    fn bond_stiffness(&self) -> f64 {
        let pieces = self.counts.assembly.blocks.iter().map(|piece| {
            let bonds = piece
                .template
                .topology
                .typed_terms()
                .map(|(_, kind)| kind.style.stiffness() * kind.style.equilibrium_value().powi(2));
            piece.copy_count() as f64 * bonds.sum::<f64>()
        });
        let domain = &self.model.domain;
        // A sum of no terms is −0.
        pieces.sum::<f64>().abs() / (domain.dimensions.pow(2) as f64 * domain.volume())
    }

    /// Σ (r² U″ − (d − 1) r U′) / (d² V) over the pairs, from the neighbors of a sample of the atoms.
    fn pair_stiffness(&self) -> Result<f64, Halt> {
        let (model, count) = (&self.model, self.counts.particles as usize);
        let (mut points, mut kinds) = (vec![DVec3::ZERO; count], vec![0; count]);
        self.backend.inspect(&mut |columns, _| {
            for ((position, &image_flags), stored) in
                columns.positions.iter().zip(&columns.images).zip(&columns.velocities)
            {
                points[stored.id as usize] = self.mapping.to_box(position.fixed, image_flags).0;
                kinds[stored.id as usize] = position.kind as usize;
            }
        })?;
        let (counts, dimensions) = (&self.counts, model.domain.dimensions as f64);
        let parts: Vec<f64> = self.pool.install(|| {
            let near = SpatialHash::new(&model.domain, model.cutoff, &points, 0);
            let of_atom = |id: usize| {
                let mut others: Vec<_> = near
                    .candidates_near(&points, points[id])
                    .filter(|found| found.1 < model.cutoff)
                    .collect();
                others.sort_unstable_by_key(|found| found.0);
                others.dedup_by_key(|found| found.0);
                others.retain(|&(other, _)| {
                    other != id && kinds[id] & kinds[other] & 1 == 0 && !counts.is_excluded(model, id, other)
                });
                let born_term = |&(other, r): &(usize, f64)| {
                    let pair = model.pairs.get(kinds[id] / 2, kinds[other] / 2);
                    let (slope, inner_slope) = (pair.at(r).1, pair.at(r * (1.0 - 1e-4)).1);
                    if r < pair.cutoff {
                        r * ((slope - inner_slope) / 1e-4 - (dimensions - 1.0) * slope)
                    } else {
                        0.0
                    }
                };
                others.iter().map(born_term).sum::<f64>() / 2.0
            };
            // Steps of the golden ratio do not fall in with the repeat of a molecule, as even ones could.
            let chosen = |k: usize| match count <= SAMPLE_ATOMS {
                true => k,
                false => ((k as f64 * 0.618_033_988_749_895).fract() * count as f64) as usize,
            };
            (0..count.min(SAMPLE_ATOMS)).into_par_iter().map(chosen).map(of_atom).collect()
        });
        let total = parts.iter().sum::<f64>() * count as f64 / parts.len() as f64;
        Ok(total / (dimensions * dimensions * model.domain.volume()))
    }
}
