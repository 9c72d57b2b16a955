//! Picks the kernels of the pair term. Each pair style has a PTX file of its own.
//! The other force terms do not multiply these variants.

use crate::cuda::ptx::{Ptx, ptx};
use crate::layout::{ForceField, MAX_FAST_CLASSES, PairForces, PairStyle, TileShape};

pub(super) fn ptx_for(ForceField { pair, atoms, skips_pairs, .. }: &ForceField) -> Ptx {
    if *skips_pairs {
        return ptx!("md_no_pairs");
    }
    if atoms.is_some() {
        return match (matches!(pair.style, PairStyle::Tabulated { .. }), pair.coulomb.is_some()) {
            (false, false) => ptx!("bonded_mixed"),
            (true, false) => ptx!("bonded_tabulated"),
            (false, true) if pair.switch.is_some() => ptx!("charged_switched"),
            (false, true) if pair.needs_all_coeffs() => ptx!("charged_mixed_precise"),
            (false, true) => ptx!("charged_mixed"),
            (true, true) => ptx!("charged_tabulated"),
        };
    }
    match (&pair.style, pair.style.is_force_shifted()) {
        (PairStyle::Uniform(_), false) => ptx!("md_uniform"),
        (PairStyle::Uniform(_), true) => ptx!("md_uniform_force_shifted"),
        (PairStyle::Mixed(_), false) => ptx!("md_mixed"),
        (PairStyle::Mixed(_), true) => ptx!("md_mixed_force_shifted"),
        (PairStyle::Tabulated { .. }, _) => ptx!("md_tabulated"),
    }
}

/// The names of the kernels for a step and for a measurement of the pressure alone.
pub(super) fn kernel_names(
    forces: &ForceField,
    shape: TileShape,
    atoms_per_multiprocessor: usize,
) -> [&'static str; 2] {
    match forces.atoms {
        _ if forces.skips_pairs => ["step", "measure"],
        Some(_) if FastClasses::of(&forces.pair).is_some() => ["fast_step", "fast_virial"],
        None if shape.lane_bits > 0 && atoms_per_multiprocessor > 128 => ["crowded_step", "measure"],
        None if shape.lane_bits > 0 => ["shared_step", "measure"],
        _ => ["step", "measure"],
    }
}

/// The Lennard-Jones table of `fast_step`: see `FastLjCoulomb` in `cuda/md/pair_styles.cuh`. A protein force
/// field has many atom types that differ only in their bonded terms, and those share a row.
#[derive(Default)]
pub(super) struct FastClasses {
    /// By species.
    pub class_of: Vec<u32>,
    /// The repulsion and the attraction of each ordered pair of classes, row by row.
    pub coefficients: Vec<[f32; 2]>,
}

impl FastClasses {
    /// `None` where `fast_step` does not apply.
    pub(super) fn of(pair: &PairForces) -> Option<Self> {
        let (PairStyle::Mixed(pairs), Some(coulomb)) = (&pair.style, pair.coulomb) else { return None };
        let has_one_cutoff =
            coulomb.cutoff2 == 1.0 && pairs.iter().all(|pair| [0.0, 1.0].contains(&pair.cutoff2));
        let row = |species: usize| &pairs[species * pair.species..][..pair.species];
        let mut representatives = Vec::new();

        let class_of = (0..pair.species).map(|species| {
            let known = representatives.iter().position(|&other| row(other) == row(species));
            known.unwrap_or_else(|| {
                representatives.push(species);
                representatives.len() - 1
            }) as u32
        });
        let class_of = class_of.collect();
        let all = representatives.iter().flat_map(|&a| representatives.iter().map(move |&b| row(a)[b]));
        (has_one_cutoff && coulomb.has_few_coeffs() && representatives.len() <= MAX_FAST_CLASSES).then(|| {
            Self { class_of, coefficients: all.map(|pair| [pair.repulsion, pair.attraction]).collect() }
        })
    }
}
