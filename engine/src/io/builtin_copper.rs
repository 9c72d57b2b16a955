//! The built-in potential for copper, as the text of a setfl file that LAMMPS can read too.
//!
//! It is the potential EAM1 of Mishin, Mehl, Papaconstantopoulos, Voter and Kress (2001,
//! doi:10.1103/PhysRevB.63.224106), tabulated from its analytic form. Lengths are in Å and energies in eV.

use std::fmt::Write;

const CUTOFF: f64 = 5.50679;
const POINTS: u32 = 5001;
/// The density in the perfect crystal is 1.
const LARGEST_DENSITY: f64 = 3.0;

fn taper(r: f64) -> f64 {
    let x4 = ((r - CUTOFF) / 0.50037).min(0.0).powi(4);
    x4 / (1.0 + x4)
}

fn pair_energy(r: f64) -> f64 {
    let morse = |r0: f64, alpha: f64| {
        let decay = libm::exp(-alpha * (r - r0));
        decay * (decay - 2.0)
    };
    let core = [(2.24, 4.0), (1.8, 40.0), (1.2, 1150.0)]
        .map(|(start, size): (f64, f64)| size * (start - r).max(0.0).powi(4));
    (201.458 * morse(0.83591, 2.97758) + 6.59288e-3 * morse(4.46867, 1.54927) + 0.86225e-2) * taper(r)
        - core.iter().sum::<f64>()
}

/// The paper's second term is zero at every positive distance.
fn density(r: f64) -> f64 {
    3.80362 * libm::exp(-0.17394 * (r + 2.19885).powi(2)) * taper(r)
}

fn embedding_energy(density: f64) -> f64 {
    let x = density - 1.0;
    let cubic = -2.28235 + x * x * (1.35535 / 2.0 - 1.27775 * x);
    if x < 0.0 {
        cubic + x.powi(4) * (-0.86074 + x * (1.78804 + 2.97571 * x))
    } else {
        (cubic + 0.4 * x.powi(4)) / (1.0 + 0.3 * x.powi(3))
    }
}

pub(super) fn setfl_text() -> String {
    let [density_step, distance_step] = [LARGEST_DENSITY, CUTOFF].map(|end| end / f64::from(POINTS - 1));
    let mut text = format!(
        "UNITS: metal CITATION: Mishin et al., Phys. Rev. B 63, 224106 (2001)\nCopper, EAM1\n\
         Tabulated by Meniscus from the analytic form\n1 Cu\n\
         {POINTS} {density_step} {POINTS} {distance_step} {CUTOFF}\n29 63.546 3.615 fcc\n"
    );
    let functions: [fn(f64) -> f64; 3] = [embedding_energy, density, |r| r * pair_energy(r)];
    for (function, step) in functions.into_iter().zip([density_step, distance_step, distance_step]) {
        for point in 0..POINTS {
            writeln!(text, "{:.12e}", function(f64::from(point) * step)).expect("a string takes any text");
        }
    }
    text
}
