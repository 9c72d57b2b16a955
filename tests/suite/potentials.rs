//! Every pair style against its formula, with mixing rules, overrides, tail corrections and units.

use std::f64::consts::PI;

use crate::all_pairs::{Physics, Scheme, assert_matches, lennard_jones};
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near, melt, scene};
use crate::{Test, named};

pub const TESTS: [Test; 9] = named![
    a_shorter_cutoff_in_a_sum_of_styles_is_unbiased,
    each_family_matches_its_formula,
    potentials_add_up,
    tables_are_read_in_each_layout,
    mixing_rules_and_overrides_apply,
    a_mixture_has_its_tail_corrections,
    physical_units_agree_with_reduced_ones,
    physical_parameters_convert,
    a_discontinuous_formula_gives_a_warning,
];

type Energy<'a> = &'a dyn Fn(f64) -> f64;

/// Runs a hot crystal with the pair style `pair`, and compares it with the all-pairs reference.
fn check(rig: &Rig, pair: &str, more: &[&str], physics: &Physics) {
    let mut simulation =
        rig.start(&melt(5, &[&[&*format!("pair={pair}"), "fill.0.temperature=2"], more].concat()));
    simulation.advance(60).unwrap();
    assert_matches(&mut simulation, physics);
}

fn each_family_matches_its_formula(rig: &Rig) {
    let mie = |r: f64| 15.0 / 9.0 * 2.5f64.powf(6.0 / 9.0) * 1.2 * (r.powi(-15) - r.powi(-6));
    let families: [(&str, &str, Energy); 6] = [
        ("lennard_jones", "sigma = 1.05", &|r| lennard_jones(1.05, 1.0, r)),
        ("mie", "n = 15, m = 6, epsilon = 1.2", &mie),
        ("morse", "depth = 1.5, alpha = 5, r0 = 1.15", &|r| {
            1.5 * ((1.0 - (-5.0 * (r - 1.15)).exp()).powi(2) - 1.0)
        }),
        ("buckingham", "a = 1.2e6, rho = 0.08, c = 3.5", &|r| 1.2e6 * (-r / 0.08).exp() - 3.5 / r.powi(6)),
        ("yukawa", "a = 40, kappa = 2", &|r| 40.0 * (-2.0 * r).exp() / r),
        (
            "formula",
            "formula = 'a / r^9 + cos(k * r) * exp(-r^2 / 4)', parameters = { a = 2, k = 6 }",
            &|r| 2.0 / r.powi(9) + (6.0 * r).cos() * (-r * r / 4.0).exp(),
        ),
    ];
    for ((name, parameters, energy), scheme) in
        families.into_iter().flat_map(|family| Scheme::ALL.map(|scheme| (family, scheme)))
    {
        let pair = format!("{{ {name} = {{ {parameters}, cutoff = 2.5, scheme = '{}' }} }}", scheme.name());
        check(rig, &pair, &[], &Physics { energy: &|_, _, r| energy(r), scheme, ..Physics::PLAIN });
    }
}

fn potentials_add_up(rig: &Rig) {
    let pair = "{ lennard_jones.cutoff = 2.5, yukawa = { a = 3, kappa = 1, cutoff = 2.5 } }";
    check(
        rig,
        pair,
        &[],
        &Physics { energy: &|_, _, r| lennard_jones(1.0, 1.0, r) + 3.0 * (-r).exp() / r, ..Physics::PLAIN },
    );
}

fn tables_are_read_in_each_layout(rig: &Rig) {
    let force = |r: f64| 48.0 * r.powi(-13) - 24.0 * r.powi(-7);
    let rows = |row: &dyn Fn(usize, f64) -> String| {
        (0..2001).map(|k| row(k + 1, 0.5 + 0.001 * k as f64)).collect::<String>()
    };
    let lammps = rows(&|k, r| format!("{k} 0 {:e} {:e}\n", lennard_jones(1.0, 1.0, r), force(r)));
    let cut = rows(&|_, r| {
        if r < 2.4999 {
            format!("{r} {} {}\n", lennard_jones(1.0, 1.0, r), force(r))
        } else {
            "2.5 0 0".into()
        }
    });
    for (text, keyword) in [
        (cut, ""),
        (rows(&|_, r| format!("{r} {:e}\n", lennard_jones(1.0, 1.0, r))), ""),
        (
            format!(
                "\u{feff}r,U,F\r\n{}",
                rows(&|_, r| format!("{r},{},{}\r\n", lennard_jones(1.0, 1.0, r), force(r)))
            ),
            "",
        ),
        (
            format!(
                "# two tables\nOTHER\nN 4\n\n1 1 0 0\n2 2 0 0\n3 3 0 0\n4 4 0 0\n\nLJ\nN 2001 R 0.5 2.5\n\n{lammps}"
            ),
            ", keyword = 'LJ'",
        ),
    ] {
        let dir = TestDir::new();
        check(
            rig,
            &format!("{{ table = {{ file = {}{keyword} }} }}", dir.write("lj.table", text)),
            &[],
            &Physics::PLAIN,
        );
    }
}

const MIXTURE: [&str; 2] =
    ["species.B={ mass = 2, sigma = 0.8, epsilon = 0.5 }", "fill.0.species={ A = 3, B = 1 }"];

fn mixing_rules_and_overrides_apply(rig: &Rig) {
    let sixth = (1.0 + 0.8f64.powi(6)) / 2.0;
    for (setting, sigma, epsilon) in [
        ("mixing = 'lorentz_berthelot'", 0.9, 0.5f64.sqrt()),
        ("mixing = 'geometric'", 0.8f64.sqrt(), 0.5f64.sqrt()),
        ("mixing = 'sixth_power'", sixth.powf(1.0 / 6.0), 0.5f64.sqrt() * 0.8f64.powi(3) / sixth),
        ("between.B.A.epsilon = 1.5", 0.9, 1.5),
        ("between.A.B = { sigma = 0.7, epsilon = 2 }", 0.7, 2.0),
        ("between.A.B = false", 1.0, 0.0),
    ] {
        let energy =
            |a: usize, b: usize, r| lennard_jones([1.0, sigma, 0.8][a + b], [1.0, epsilon, 0.5][a + b], r);
        check(
            rig,
            &format!("{{ lennard_jones = {{ cutoff = 2.5, {setting} }} }}"),
            &MIXTURE,
            &Physics { energy: &energy, ..Physics::PLAIN },
        );
    }
}

/// Allen and Tildesley's long-range corrections, summed over the pairs of species.
fn a_mixture_has_its_tail_corrections(rig: &Rig) {
    let measure = |tail| rig.start(&melt(5, &[MIXTURE[0], MIXTURE[1], tail])).measure().unwrap();
    let (with, without) = (measure("pair.lennard_jones.tail=true"), measure("pair.lennard_jones.tail=false"));
    let mut energy = 0.0;
    let mut pressure = 0.0;
    let density = 0.8442;
    for (pair_fraction, sigma, epsilon) in
        [(9.0 / 16.0, 1.0f64, 1.0), (6.0 / 16.0, 0.9, 0.5f64.sqrt()), (1.0 / 16.0, 0.8, 0.5)]
    {
        let x3 = (sigma / 2.5).powi(3);
        let weight = pair_fraction * PI * density * epsilon * sigma.powi(3);
        energy += 500.0 * 8.0 / 3.0 * weight * (x3.powi(3) / 3.0 - x3);
        pressure += 16.0 / 3.0 * weight * density * (2.0 / 3.0 * x3.powi(3) - x3);
    }
    assert_near("tail energy", with.potential() - without.potential(), energy, 1e-9);
    assert_near("tail pressure", with.get("pressure") - without.get("pressure"), pressure, 1e-12);
}

fn physical_units_agree_with_reduced_ones(rig: &Rig) {
    const BOLTZMANN: f64 = 1.380649e-23;
    const AVOGADRO: f64 = 6.02214076e23;
    let sigma = 3.4e-10f64;
    let epsilon = 120.0 * BOLTZMANN;
    let mass = 39.948e-3 / AVOGADRO;
    let tau = sigma * (mass / epsilon).sqrt();
    let density = format!("fill.0.density={} kg/m^3", 0.8442 * mass / sigma.powi(3));
    let dt = format!("stage=[{{ steps = 50, dt = '{:e} s' }}]", 0.005 * tau);
    let physical = scene(
        "argon",
        &[&density, &dt, "seed=1", "fill.0.temperature=172.8 K", "pair.lennard_jones.cutoff=0.85 nm"],
    );
    let [physical, reduced] = [physical, melt(6, &[])].map(|scene| {
        let mut simulation = rig.start(&scene);
        simulation.advance(50).unwrap();
        simulation.measure().unwrap()
    });
    assert_near("time, ps", physical.time(), reduced.time() * tau * 1e12, 1e-12);
    assert_near("temperature, K", physical.get("temperature"), reduced.get("temperature") * 120.0, 0.01);
    assert_near("energy, kJ/mol", physical.potential(), reduced.potential() * epsilon * AVOGADRO / 1e3, 0.05);
    assert_near(
        "pressure, bar",
        physical.get("pressure"),
        reduced.get("pressure") * epsilon / sigma.powi(3) / 1e5,
        0.1,
    );
}

fn physical_parameters_convert(rig: &Rig) {
    const EV: f64 = 96.485_332_123;
    let dir = TestDir::new();
    let file = dir.write(
        "u.dat",
        (0..600)
            .map(|k| 2.0 + 0.01 * k as f64)
            .map(|r| format!("{r} {}\n", 900.0 * (-3.0 * r).exp()))
            .collect::<String>(),
    );
    let pairs: [(&str, Energy); 4] = [
        ("buckingham = { a = '9000 eV', rho = '0.27 Å', c = '60 eV Å^6'", &|r| {
            EV * (9000.0 * (-r / 0.027).exp() - 60e-6 / r.powi(6))
        }),
        ("yukawa = { a = '14.4 eV Å', kappa = '1 / Å'", &|r| EV * 1.44 * (-10.0 * r).exp() / r),
        ("formula = { formula = 'a * (sigma / r)^n', parameters = { a = '1 kcal/mol', n = 8.5 }", &|r| {
            4.184 * (0.34 / r).powf(8.5)
        }),
        (&format!("table = {{ file = {file}, length_unit = 'Å', energy_unit = 'eV'"), &|r| {
            EV * 900.0 * (-30.0 * r).exp()
        }),
    ];
    for (pair, energy) in pairs {
        let mut simulation =
            rig.start(&scene("argon", &[&format!("pair={{ {pair}, cutoff = '7.5 Å' }} }}")]));
        simulation.advance(30).unwrap();
        assert_matches(
            &mut simulation,
            &Physics { energy: &|_, _, r| energy(r), cutoff: &|_, _| 0.75, ..Physics::PLAIN },
        );
    }
}

fn a_discontinuous_formula_gives_a_warning(rig: &Rig) {
    let warnings = |formula| {
        rig.start(&melt(4, &[&format!("pair={{ formula = {{ formula = '{formula}', cutoff = 2.5 }} }}")]))
            .take_warnings()
    };
    assert_contains(&warnings("r^-12 - step(1.5 - r)").concat(), &["jumps by 1", "near 1.5"]);
    assert_contains(&warnings("1000 * step(1 - r)").concat(), &["jumps by 1000"]);
    assert_contains(&warnings("sqrt(r - 1) / r^6").concat(), &["undefined or stops being repulsive below 1"]);
    assert_eq!(warnings("r^-12 - step(1.5 - r) * (1.5 - r)^2"), [""; 0]);
}

/// Isolated pairs of atoms, whose distances are spread evenly around the shorter of two cutoffs.
fn a_shorter_cutoff_in_a_sum_of_styles_is_unbiased(rig: &Rig) {
    let distances = || (0..400).map(|k| 1.98 + 1e-4 * (f64::from(k) + 0.5));
    let pairs = (0..).zip(distances()).map(|(k, r)| format!("[0, {0}, 0], [{r}, {0}, 0]", 4 * k));
    let text = format!(
        "units = 'reduced'
        box.boundary = 'open'
        species.A = {{}}
        pair.yukawa = {{ cutoff = 3, a = 1, kappa = 0 }}
        pair.morse = {{ cutoff = 2, depth = 1, alpha = 1, r0 = 2 }}
        fill = [{{ positions = [{}] }}]
        stage = [{{ steps = 0 }}]",
        pairs.collect::<Vec<_>>().join(", ")
    );
    let morse = |r: f64| if r < 2.0 { (4.0 - 2.0 * r).exp() - 2.0 * (2.0 - r).exp() } else { 0.0 };
    let expected: f64 = distances().map(|r| 1.0 / r + morse(r)).sum();
    // One spline interval holds 44 pairs, and each pair on the wrong side of the cutoff is off by 1.
    assert_near("energy", rig.start(&scene(&text, &[])).measure().unwrap().potential(), expected, 1.0);
}
