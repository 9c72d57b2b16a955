//! Picks the kernels of the pair term. Each pair style has a PTX file of its own, so that the driver compiles
//! only the one that a run uses. The other force terms do not multiply these variants.

use crate::layout::{ForceField, MAX_FAST_CLASSES, PairForces, PairStyle};

pub(super) fn ptx_for(ForceField { pair, atoms, .. }: &ForceField) -> &'static str {
    if atoms.is_some() {
        return match (matches!(pair.style, PairStyle::Tabulated { .. }), pair.coulomb.is_some()) {
            (false, false) => include_str!("../../ptx/bonded_mixed.ptx"),
            (true, false) => include_str!("../../ptx/bonded_tabulated.ptx"),
            (false, true) if pair.switch.is_some() => include_str!("../../ptx/charged_switched.ptx"),
            (false, true) if pair.needs_all_coeffs() => include_str!("../../ptx/charged_mixed_precise.ptx"),
            (false, true) => include_str!("../../ptx/charged_mixed.ptx"),
            (true, true) => include_str!("../../ptx/charged_tabulated.ptx"),
        };
    }
    match (&pair.style, pair.style.is_force_shifted()) {
        (PairStyle::Uniform(_), false) => include_str!("../../ptx/md_uniform.ptx"),
        (PairStyle::Uniform(_), true) => include_str!("../../ptx/md_uniform_force_shifted.ptx"),
        (PairStyle::Mixed(_), false) => include_str!("../../ptx/md_mixed.ptx"),
        (PairStyle::Mixed(_), true) => include_str!("../../ptx/md_mixed_force_shifted.ptx"),
        (PairStyle::Tabulated { .. }, _) => include_str!("../../ptx/md_tabulated.ptx"),
    }
}

pub(super) fn step_kernel_name(pair: &PairForces) -> &'static str {
    if FastClasses::of(pair).is_some() { "fast_step" } else { "step" }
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
