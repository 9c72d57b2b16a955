//! The state of the CPU back end for a system with bonds or charges. GPU twin: `kernels/src/md/molecules.rs`.
//!
//! Forces and integration are then separate passes: the force terms accumulate in one column, and then the
//! atoms move, one constraint cluster at a time.

use glam::Vec3A;
use meniscus_kernels::layout::{AtomTables, ForceField, ForceTerm, IntegratorParams};

use crate::md::constraints::virtual_sites::spread_forces;
use crate::md::forces::atom_lookup::AtomLookup;
use crate::md::forces::bonded::term::CpuBonded;
use crate::md::forces::pme::reciprocal::CpuPme;
use crate::md::forces::restraint::{CpuElectricField, CpuRestraint};
use crate::md::forces::term::{AtomForces, CpuForceTerm, PhaseTimer, TermInputs, TermOutputs};
use crate::md::reductions::MdReductions;
use crate::neighbor::MdNeighborList;

pub(super) struct CpuMolecules {
    pub lookup: AtomLookup,
    pub forces: AtomForces,
    /// The force terms after the pair term.
    pub terms: Vec<Box<dyn CpuForceTerm>>,
}

impl CpuMolecules {
    pub(super) fn new(tables: AtomTables, terms: Vec<ForceTerm>) -> Self {
        let on_cpu = |term| -> Box<dyn CpuForceTerm> {
            match term {
                ForceTerm::Bonded(params) => Box::new(CpuBonded::new(params)),
                ForceTerm::Pme(params) => Box::new(CpuPme::new(&params)),
                ForceTerm::Restraint(params) => Box::new(CpuRestraint(params)),
                ForceTerm::ElectricField(params) => Box::new(CpuElectricField(params)),
            }
        };
        let column = vec![[0.0; 4]; tables.template_atom_of.len()];
        Self {
            forces: AtomForces { column, net_force_correction: Vec3A::ZERO },
            lookup: AtomLookup::new(tables),
            terms: terms.into_iter().map(on_cpu).collect(),
        }
    }

    /// Adds every further term to the forces that the pair pass has left, and their sums to `total`.
    /// Then passes the forces on virtual sites to their parents.
    pub(super) fn add_terms(
        &mut self,
        neighbors: &mut MdNeighborList,
        force_field: &ForceField,
        integrator: &IntegratorParams,
        step: u64,
        is_measured: bool,
        total: &mut MdReductions,
    ) {
        let MdNeighborList { cell_grid, columns, timings, .. } = neighbors;
        let inputs = TermInputs {
            lookup: &self.lookup,
            coordinates: self.lookup.coordinates(cell_grid, &columns.positions, &columns.images),
            pair: &force_field.pair,
            cutoff: force_field.external.cutoff,
            is_measured,
            integrator,
            step,
        };
        let timer = PhaseTimer::start(timings, is_measured);
        let mut outputs = TermOutputs { forces: &mut self.forces, total, timer };
        for term in &mut self.terms {
            term.add_forces(&inputs, &mut outputs);
        }
        let virial = spread_forces(
            &self.lookup,
            &inputs.coordinates,
            inputs.cutoff.into(),
            &mut outputs.forces.column,
        );
        outputs.total.totals.virial.iter_mut().zip(virial).for_each(|(sum, part)| *sum += part);
    }
}
