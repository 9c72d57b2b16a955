//! Chooses the barostat's compressibility when the scene gives none.
//!
//! The compressibility sets only how fast the box follows the pressure, not the distribution that is sampled.
//! But a value that suits water would take microseconds to move a gas, and would shake a hard crystal apart.
//! So it is derived from the *stiffness* of the current state: the bulk modulus with every atom held in place
//! (the Born term). It is changed only when it is several times off, so in a steady state it is constant, as
//! the barostat's equation assumes.

use glam::DVec3;
use meniscus_kernels::layout::AtomKind;
use rayon::prelude::*;

use super::barostat::Barostat;
use super::box_change::{pressure_response, static_pressures};
use crate::api::solver::Halt;
use crate::md::system::{HostAtoms, MdSystem};
use crate::space::SpatialHash;

/// Compressibility times stiffness is about 1 in a crystal, 3 in a simple liquid and 9 in water.
const TARGET_PRODUCT: f64 = 3.0;
const ACCEPTED_PRODUCTS: std::ops::RangeInclusive<f64> = 1.0..=12.0;
/// The fewest and the most steps between estimates of the stiffness. Within these limits, the wait equals the
/// steps that the stage had taken at the last estimate. An estimate costs as much as 200 steps on a GPU.
const STEPS_BETWEEN: [u64; 2] = [2000, 50_000];
/// A change of the volume by this fraction also causes a new estimate.
const VOLUME_CHANGE: f64 = 0.1;
/// The number of atoms from whose neighbors the stiffness is estimated.
const SAMPLE_ATOMS: usize = 512;
/// The largest fraction of a strain in the bonds that one box update may undo. Above 2 the box is unstable.
const BOND_FEEDBACK: f64 = 0.3;

/// The barostat's current compressibility and update interval.
#[derive(Clone, Copy)]
pub(in crate::md) struct PressureCoupling {
    pub compressibility: f64,
    /// The box is updated before each step that is a multiple of this.
    pub period: u64,
    /// The step and the volume at which the compressibility was last checked.
    pub step: u64,
    pub volume: f64,
}

impl PressureCoupling {
    /// With the scene's compressibility, or else that of a typical liquid.
    pub(in crate::md) fn initial(system: &MdSystem, barostat: &Barostat) -> Self {
        Self {
            compressibility: barostat.compressibility,
            period: barostat.period(system.stage().dt()),
            step: system.step(),
            volume: system.model.domain.volume(),
        }
    }

    /// The `current` coupling, or a revised one if the stage is new or a check is due.
    pub(super) fn for_next_step(
        system: &mut MdSystem,
        barostat: &Barostat,
        current: Option<Self>,
    ) -> Result<Self, Halt> {
        let coupling = current.unwrap_or_else(|| Self::initial(system, barostat));
        if barostat.is_compressibility_chosen || current.is_some_and(|current| !current.is_check_due(system))
        {
            return Ok(coupling);
        }
        Self::revised(system, barostat, coupling.compressibility)
    }

    fn is_check_due(&self, system: &MdSystem) -> bool {
        let wait = (self.step - system.clock.start_step).clamp(STEPS_BETWEEN[0], STEPS_BETWEEN[1]);
        let volume_change = (system.model.domain.volume() / self.volume).ln().abs();
        system.step().is_multiple_of(self.period)
            && (system.step() >= self.step + wait || volume_change > VOLUME_CHANGE)
    }

    fn revised(system: &mut MdSystem, barostat: &Barostat, mut compressibility: f64) -> Result<Self, Halt> {
        let initial = Self::initial(system, barostat);
        // The bulk modulus of a gas is its pressure. The floor of a tenth of the ideal-gas pressure keeps a
        // gas that is far above its target from expanding more than ten times as fast as one at its target.
        let targets = barostat
            .target
            .pressures
            .iter()
            .flatten()
            .map(|&ramp| system.ramp_value(ramp, initial.step).abs());
        let ideal_pressure =
            system.counts.molecule_count() as f64 * system.target_temperature(initial.step) / initial.volume;
        let gas_stiffness = TARGET_PRODUCT * targets.fold(ideal_pressure / 10.0, f64::max);
        let stiffness = if system.model.many_body.is_empty() {
            pair_stiffness(system)?
        } else {
            let (pressures, axes) = (static_pressures(system)?, barostat.target.axes());
            pressure_response(system, pressures, axes)? / axes.element_sum()
        };
        let stiffness = stiffness.max(gas_stiffness);
        if stiffness > 0.0 && !ACCEPTED_PRODUCTS.contains(&(compressibility * stiffness)) {
            compressibility = TARGET_PRODUCT / stiffness;
        }
        // Flexible bonds stretch with the box, and in a gas they are far stiffer than anything else.
        let coupling_steps = barostat.time / system.stage().dt();
        let stable_limit = BOND_FEEDBACK * coupling_steps / bond_stiffness(system);
        let compressibility = compressibility.min(stable_limit);
        let period = initial.period.min((stable_limit / compressibility) as u64).max(1);
        Ok(Self { compressibility, period, ..initial })
    }
}

/// Σ k r² / (d² V) over the flexible bonds, in d dimensions.
fn bond_stiffness(system: &MdSystem) -> f64 {
    let blocks = system.counts.topology.blocks.iter().map(|block| {
        let styles = block.template.topology.typed_terms().map(|(_, bonded_type)| &bonded_type.style);
        let bonds = styles.map(|style| style.stiffness() * style.equilibrium_value().powi(2));
        block.copy_count() as f64 * bonds.sum::<f64>()
    });
    let domain = &system.model.domain;
    // An empty sum is −0, and the caller divides by this.
    blocks.sum::<f64>().abs() / (domain.dimensions.pow(2) as f64 * domain.volume())
}

/// Σ (r² U″ − (d − 1) r U′) / (d² V) over the pairs, estimated from the neighbors of a sample of the atoms.
fn pair_stiffness(system: &MdSystem) -> Result<f64, Halt> {
    let MdSystem { model, counts, .. } = system;
    let HostAtoms { positions, kinds } = system.host_atoms()?;
    let (count, share) = (counts.particles as usize, system.id_share());
    // An even stride could always hit the same atom of a molecule; multiples of the golden ratio do not.
    let sampled_id = |k: usize| match count <= SAMPLE_ATOMS {
        true => k,
        false => ((k as f64 * 0.618_033_988_749_895).fract() * count as f64) as usize,
    };
    let own: Vec<_> = (0..count.min(SAMPLE_ATOMS)).map(sampled_id).filter(|id| share.contains(id)).collect();
    let points = system.ranks.concat(own.iter().map(|id| positions[id - share.start]).collect());
    let sample = system.ranks.concat(own.iter().map(|&id| [id as u32, kinds[id - share.start].0]).collect());
    let dimensions = model.domain.dimensions as f64;
    let by_atom: Vec<f64> = system.pool.install(|| {
        let hash = SpatialHash::new(&model.domain, model.cutoff, &positions, 0);
        let of_atom = |(point, [id, kind]): (DVec3, [u32; 2])| {
            let (id, kind) = (id as usize, AtomKind(kind));
            let mut neighbors: Vec<_> =
                hash.candidates_near(&positions, point).filter(|&(_, r)| r < model.cutoff).collect();
            neighbors.sort_unstable_by_key(|&(other, _)| other);
            neighbors.dedup_by_key(|&mut (other, _)| other);
            neighbors.retain(|&(other, _)| {
                let are_both_frozen = kind.is_frozen() && kinds[other].is_frozen();
                share.start + other != id && !are_both_frozen && !counts.is_excluded(model, id, other)
            });
            let born_term = |&(other, r): &(usize, f64)| {
                let pair = model.pairs.get(kind.species(), kinds[other].species());
                let slope = pair.at(r).1;
                let inner_slope = pair.at(r * (1.0 - 1e-4)).1;
                if r < pair.cutoff {
                    r * ((slope - inner_slope) / 1e-4 - (dimensions - 1.0) * slope)
                } else {
                    0.0
                }
            };
            neighbors.iter().map(born_term).sum::<f64>() / 2.0
        };
        (points, sample).into_par_iter().map(of_atom).collect()
    });
    let total = system.ranks.sum(by_atom.iter().sum::<f64>()) * count as f64 / by_atom.len() as f64;
    Ok(total / (dimensions * dimensions * model.domain.volume()))
}
