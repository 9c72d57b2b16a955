//! The saved forms of the molecular solver's run-time types: the keys and types that they have in a
//! checkpoint. `io/checkpoint/form.rs` explains the notation. Fields with `#[serde(default)]` are missing
//! from the checkpoints of version 0.1.0.

use std::collections::VecDeque;

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{IntegratorParams, PendingUpdate, StepState, ThermostatParams, Totals};
use serde::{Deserialize, Serialize};

use crate::base::statistics::BlockAverages;
use crate::base::units::Units;
use crate::io::checkpoint::form::{SavedForm, saved_enum, saved_struct};
use crate::io::checkpoint::raw;
use crate::io::checkpoint::shared::by_id;
use crate::md::analysis::record::{AnalysisRecord, CorrelatorLevel};
use crate::md::clock::StageClock;
use crate::md::forces::bonded::styles::SavedBondedStyle;
use crate::md::integrate::compressibility::PressureCoupling;
use crate::md::integrate::fire::Fire;
use crate::md::integrate::frozen::FrozenSolids;
use crate::md::integrate::minimizer::Minimizer;
use crate::md::integrate::tool::{MdTool, MdToolAction};
use crate::md::model::ReferenceScales;
use crate::md::topology::{BondedKind, BondedType, SiteDefinition, SpecialScaling, Topology};

// The integrator.

saved_struct! {
    pub(super) struct SavedIntegrator for IntegratorParams {
        "bath" => thermostat: SavedThermostat,
        "seed" => seed: u64,
        "dt" => dt: f32,
        "max_move2" => max_move2: f32,
        "half_skin2" => half_skin2: f32,
        "force_cap" => force_cap: f32,
        ..IntegratorParams::default()
    }
}

saved_struct! {
    struct SavedThermostat for ThermostatParams {
        "freedom" => degrees_of_freedom: f64,
        "mass" => total_mass: f64,
        "time" => coupling_time: f64,
        "decay" => decay: f64,
        "kind" => kind: u32,
        "free_axes" => free_axes: u32,
        #[serde(default)]
        "flow_axes" => flow_axes: u32,
        ..ThermostatParams::default()
    }
}

saved_struct! {
    pub(super) struct SavedStepState for StepState {
        "step" => step: u64,
        "pending" => pending: SavedPendingUpdate,
        "chain" => chain: [f64; 3],
        #[serde(default)]
        "work" => work: [f64; 8],
    }
}

saved_struct! {
    struct SavedPendingUpdate for PendingUpdate {
        "gain" => scale_minus_one: f32,
        "offset" => offset: [f32; 3],
        "kick" => kick: f32,
    }
}

saved_struct! {
    pub(super) struct SavedStageClock for StageClock {
        "stage" => stage: Option<usize>,
        "first_step" => start_step: u64,
        "first_time" => start_time: f64,
        "end_step" => end_step: u64,
    }
}

// The minimizer.

saved_struct! {
    pub(super) struct SavedMinimizer for Minimizer {
        "fire" => fire: SavedFire,
        #[serde(with = "by_id")]
        "velocities" => velocities: Vec<[f64; 3]>,
        "totals" => initial_totals: SavedTotals,
    }
}

saved_struct! {
    struct SavedFire for Fire {
        "scales" => scales: SavedScales,
        "step" => step: f64,
        "steering" => mixing: f64,
        "downhill" => downhill_steps: u32,
    }
}

saved_struct! {
    struct SavedScales for ReferenceScales {
        "length" => length: f64,
        "energy" => energy: f64,
    }
}

saved_struct! {
    /// Only the kinetic tensor and the momentum are used again, so further sums need not be saved.
    struct SavedTotals for Totals {
        "pair_energy" => interaction_energy: f64,
        "field_energy" => external_energy: f64,
        "virial" => virial: [f64; 6],
        "momentum_flux" => kinetic_tensor: [f64; 6],
        "momentum" => momentum: [f64; 3],
        "power" => power: f64,
        "force2" => force2: f64,
        "speed2" => speed2: f64,
        "largest_force" => largest_force: f64,
        ..Totals::default()
    }
}

// The barostat.

saved_struct! {
    pub(super) struct SavedPressureCoupling for PressureCoupling {
        "compressibility" => compressibility: f64,
        "period" => period: u64,
        "step" => step: u64,
        "volume" => volume: f64,
    }
}

saved_struct! {
    pub(super) struct SavedFrozenSolids for FrozenSolids {
        #[serde(with = "raw")]
        "ids" => ids: Vec<u32>,
        #[serde(with = "raw")]
        "centers" => centers: Vec<[f64; 3]>,
        #[serde(with = "raw")]
        "arms" => arms: Vec<[f64; 3]>,
        "spanned_axes" => spanned_axes: u32,
    }
}

// The tool.

saved_struct! {
    pub(super) struct SavedMdTool for MdTool {
        "target" => target: DVec3,
        "radius" => radius: f64,
        "action" => action: SavedMdToolAction,
    }
}

saved_enum! {
    enum SavedMdToolAction for MdToolAction {
        "Grab" => Grab(ids: Vec<u32>, held_offset: DVec3),
        "Heat" => Heat(temperature: f64),
    }
}

// The analyses.

saved_struct! {
    pub(super) struct SavedAnalysisRecord for AnalysisRecord {
        "blocks" => blocks: BlockAverages,
        "history" => history: VecDeque<Vec<f64>>,
        "taken" => taken: u64,
        "thinnings" => thinnings: u32,
        #[serde(default)]
        "cell" => cell: Option<DMat3>,
        #[serde(default)]
        "coarser" => coarser: Vec<SavedCorrelatorLevel>,
        #[serde(default)]
        "motion" => velocity_sums: BlockAverages,
        #[serde(default)]
        "began_with_bonded" => began_with_bonded: bool,
    }
}

saved_struct! {
    struct SavedCorrelatorLevel for CorrelatorLevel {
        "blocks" => blocks: BlockAverages,
        "history" => history: VecDeque<Vec<f64>>,
        "waiting" => waiting: Option<Vec<f64>>,
    }
}

// The force field, for a scene that imports the checkpoint.

saved_enum! {
    pub(super) enum SavedUnits for Units {
        "Reduced" => Reduced,
        "Physical" => Physical,
        "Si" => Si,
    }
}

saved_struct! {
    pub(super) struct SavedSpecialScaling for SpecialScaling {
        "pair" => pair: Option<[f64; 3]>,
        "coulomb" => coulomb: Option<[f64; 3]>,
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedTopology {
    #[serde(rename = "charges", with = "raw")]
    charges: Vec<f64>,
    #[serde(rename = "types")]
    types: Vec<SavedBondedType>,
    /// A record for each term: its first four atoms, padded with zeros; its type; and any further atoms.
    #[serde(rename = "joints", with = "raw")]
    terms: Vec<u32>,
    #[serde(rename = "sites", default)]
    sites: Vec<SavedSite>,
    #[serde(rename = "lists_exclusions", default)]
    lists_exclusions: bool,
}

saved_struct! {
    struct SavedSite for SiteDefinition {
        "atom" => atom: u32,
        "parents" => parents: [u32; 3],
        "weights" => weights: [f64; 3],
        "distance" => distance: f64,
    }
}

/// The number of atoms that come before the type in a record of [`SavedTopology::terms`].
const LEADING_ATOMS: usize = 4;

impl SavedForm for SavedTopology {
    type RunTime = Topology;

    fn save(topology: &Topology) -> Self {
        let mut terms = Vec::new();
        for term in &topology.terms {
            let atoms = topology.atoms_of(term);
            terms.extend((0..LEADING_ATOMS).map(|k| atoms.get(k).copied().unwrap_or(0)));
            terms.push(term.type_index);
            terms.extend(atoms.iter().skip(LEADING_ATOMS));
        }
        Self {
            charges: topology.charges.clone(),
            types: SavedForm::save(&topology.types),
            terms,
            sites: SavedForm::save(&topology.sites),
            lists_exclusions: topology.lists_exclusions,
        }
    }

    /// A damaged record becomes a term without its atoms, which `Topology::has_valid_indices` refuses.
    fn load(self) -> Topology {
        let mut topology = Topology::with_charges(self.charges);
        topology.types = self.types.load();
        topology.sites = self.sites.load();
        topology.lists_exclusions = self.lists_exclusions;
        let mut words = self.terms.into_iter().peekable();
        let mut atoms = Vec::new();
        while words.peek().is_some() {
            atoms.clear();
            atoms.extend(words.by_ref().take(LEADING_ATOMS));
            let type_index = words.next().unwrap_or(u32::MAX);
            let count = topology.types.get(type_index as usize).map_or(0, |own| own.kind.atom_count());
            atoms.extend(words.by_ref().take(count.saturating_sub(LEADING_ATOMS)));
            atoms.truncate(count);
            topology.add_term(&atoms, type_index);
        }
        topology
    }
}

saved_struct! {
    struct SavedBondedType for BondedType {
        "family" => kind: SavedBondedKind,
        "name" => name: String,
        "law" => style: SavedBondedStyle,
    }
}

saved_enum! {
    enum SavedBondedKind for BondedKind {
        "Bond" => Bond,
        "Angle" => Angle,
        "Dihedral" => Dihedral,
        "Improper" => Improper,
        "Cmap" => Cmap,
        "Pair" => Pair,
    }
}
