//! The saved forms of the molecular solver's run-time types: the keys and types that they have in a
//! checkpoint. `io/checkpoint/form.rs` explains the notation. Fields with `#[serde(default)]` are missing
//! from the checkpoints of version 0.1.0.

use std::collections::VecDeque;

use bytemuck::{Pod, Zeroable};
use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{IntegratorParams, PendingUpdate, StepState, ThermostatParams, Totals};

use crate::base::statistics::BlockAverages;
use crate::base::units::Units;
use crate::io::checkpoint::form::{saved_enum, saved_struct};
use crate::io::checkpoint::raw;
use crate::md::analysis::record::{AnalysisRecord, CorrelatorLevel};
use crate::md::clock::StageClock;
use crate::md::integrate::compressibility::PressureCoupling;
use crate::md::integrate::fire::Fire;
use crate::md::integrate::frozen::FrozenSolids;
use crate::md::integrate::minimizer::Minimizer;
use crate::md::integrate::tool::{MdTool, MdToolAction};
use crate::md::model::ReferenceScales;
use crate::md::topology::{
    BondedKind, BondedStyle, BondedTerm, BondedType, CosineTerm, SpecialScaling, Topology,
};

// The integrator.

saved_struct! {
    pub(super) struct SavedIntegrator for IntegratorParams {
        "bath" => thermostat: SavedThermostat,
        "seed" => seed: u64,
        "dt" => dt: f32,
        "max_move2" => max_move2: f32,
        "half_skin2" => half_skin2: f32,
        "force_cap" => force_cap: f32,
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
    }
}

saved_struct! {
    struct SavedPendingUpdate for PendingUpdate {
        "gain" => gain: f32,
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
        #[serde(with = "raw")]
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

saved_struct! {
    pub(super) struct SavedTopology for Topology {
        #[serde(with = "raw")]
        "charges" => charges: Vec<f64>,
        "types" => types: Vec<SavedBondedType>,
        #[serde(with = "raw")]
        "joints" => terms: Vec<SavedBondedTerm>,
    }
}

saved_struct! {
    /// Stored as raw bytes, so the order of its fields is part of the format.
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct SavedBondedTerm for BondedTerm {
        "atoms" => atoms: [u32; 4],
        "kind" => type_index: u32,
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
    }
}

saved_enum! {
    enum SavedBondedStyle for BondedStyle {
        "Harmonic" => HarmonicBond { "k" => k: f64, "length" => length: f64 },
        "Fene" => FeneBond {
            "k" => k: f64, "max_length" => max_length: f64, "epsilon" => epsilon: f64, "sigma" => sigma: f64
        },
        "Bend" => HarmonicAngle { "k" => k: f64, "angle" => angle: f64 },
        "Periodic" => PeriodicDihedral(terms: Vec<SavedCosineTerm>),
        "Rod" => BondConstraint { "length" => length: f64 },
        "Brace" => AngleConstraint { "angle" => angle: f64 },
        "Lacking" => Unsupported(style: Option<String>),
    }
}

saved_struct! {
    struct SavedCosineTerm for CosineTerm {
        "k" => k: f64,
        "n" => n: f64,
        "phase" => phase: f64,
    }
}
