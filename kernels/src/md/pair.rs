//! Picks the kernels of the pair term. Each pair style has a PTX file of its own, so that the driver compiles
//! only the one that a run uses. The other force terms do not multiply these variants.

use crate::layout::{ForceField, MAX_FAST_SPECIES, PairForces, PairStyle};

pub(super) fn ptx_for(ForceField { pair, atoms, .. }: &ForceField) -> &'static str {
    if atoms.is_some() {
        return match (matches!(pair.style, PairStyle::Tabulated { .. }), pair.coulomb.is_some()) {
            (false, false) => include_str!("../../ptx/bonded_mixed.ptx"),
            (true, false) => include_str!("../../ptx/bonded_tabulated.ptx"),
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

/// Chooses `fast_step` where it applies: see `FastLjCoulomb` in `cuda/md/pair_styles.cuh`.
pub(super) fn step_kernel_name(pair: &PairForces) -> &'static str {
    let (PairStyle::Mixed(pairs), Some(coulomb)) = (&pair.style, pair.coulomb) else { return "step" };
    let has_one_cutoff =
        coulomb.cutoff2 == 1.0 && pairs.iter().all(|pair| [0.0, 1.0].contains(&pair.cutoff2));
    let is_fast = has_one_cutoff && coulomb.has_few_coeffs() && pair.species <= MAX_FAST_SPECIES;
    if is_fast { "fast_step" } else { "step" }
}
