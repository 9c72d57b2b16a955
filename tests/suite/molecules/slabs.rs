//! Electrostatics in a box that is periodic along two axes, against a direct Ewald sum in a tall box with the
//! dipole correction.

use std::f64::consts::{PI, TAU};

use glam::{DMat3, DVec3};
use meniscus_engine::Simulation;

use super::{COULOMB, cell, force_error, reference, unwrapped};
use crate::rig::{Rig, TestDir, assert_contains, assert_near, rows, scene};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    a_capacitor_has_its_field_by_default,
    ions_in_a_slab_agree_with_ewald,
    the_pme_grid_follows_ions_through_an_open_side,
    ions_without_periodic_axes_need_a_method,
];

const CAPACITOR: &str = "
box = { size = ['3 nm', '3 nm', '4 nm'], boundary = { z = 'wall' } }
species.Na = { mass = '23 u', charge = 1, sigma = '2.35 Å', epsilon = '0.5 kJ/mol' }
species.Cl = { mass = '35 u', charge = -1, sigma = '4.4 Å', epsilon = '0.4 kJ/mol' }
pair.lennard_jones.cutoff = '1 nm'
pair.coulomb = {}
wall.cutoff = '0.5 nm'
stage = [{ steps = 0, dt = '1 fs' }]
[[fill]]
species = 'Na'
positions = [['0.5 nm', '0.5 nm', '1 nm'], ['2 nm', '0.5 nm', '1 nm'], ['0.5 nm', '2 nm', '1 nm'], ['2 nm', '2 nm', '1 nm']]
[[fill]]
species = 'Cl'
positions = [['0.5 nm', '0.5 nm', '3 nm'], ['2 nm', '0.5 nm', '3 nm'], ['0.5 nm', '2 nm', '3 nm'], ['2 nm', '2 nm', '3 nm']]
";

const IONS: &str = "
units = 'reduced'
species = { Na.charge = 1, Cl.charge = -1 }
pair.coulomb = { cutoff = 3, tolerance = 1e-5 }
stage = [{ steps = 0 }]
";

/// A charged sheet pulls on a unit charge with σ / 2ε₀. Its discreteness adds 0.1% at this distance.
fn a_capacitor_has_its_field_by_default(rig: &Rig) {
    let force = rig.start(&scene(CAPACITOR, &[])).snapshot().unwrap().forces()[0][2];
    assert_near("force over σ / 2ε₀", force / (TAU * COULOMB * 4.0 / 9.0), 1.001, 0.001);

    let dir = TestDir::new();
    dir.write("slab.toml", CAPACITOR);
    let checked = dir.meniscus(&rig.command(&["check", "slab.toml"], &[])).expect_status(0).stdout;
    let ran = dir.run(rig, "slab.toml", "out", &[]).expect_status(0).stderr;
    for text in [checked, ran] {
        assert_contains(&text, &["particle-mesh Ewald", "slab correction along z"]);
    }
}

/// The slab correction of Ballenegger, Arnold and Cerdà 2009, doi:10.1063/1.3216473, which allows a net
/// charge. `cell` must be tall along the axis `normal`.
fn slab_ewald(cell: DMat3, normal: usize, points: &[DVec3], charges: &[f64]) -> (f64, Vec<DVec3>) {
    let (energy, mut forces) = reference::ewald(cell, points, charges, |id| id);
    let across = cell.inverse().row(normal);
    let up = across.normalize();
    let height = across.length_recip();
    let volume = cell.determinant();
    let moment =
        |power: i32| points.iter().zip(charges).map(|(at, q)| q * at.dot(up).powi(power)).sum::<f64>();
    let [net, dipole, second] = [0, 1, 2].map(moment);
    for ((force, point), charge) in forces.iter_mut().zip(points).zip(charges) {
        *force -= up * 4.0 * PI * charge / volume * (dipole - net * point.dot(up));
    }
    (energy + TAU / volume * (dipole * dipole - net * second - (net * height).powi(2) / 12.0), forces)
}

/// With each axis as the normal, with a tilt, a net charge, an open side, and in two dimensions.
fn ions_in_a_slab_agree_with_ewald(rig: &Rig) {
    for (normal, domain) in [
        (2, "size = [7, 8, 5], tilt.xy = 2, boundary.z = 'open'"),
        (0, "size = [6, 7, 8], origin = [-3, 1, 2], boundary.x = 'open'"),
        (1, "size = [9, 2, 7], boundary.y = 'open'"),
        (2, "size = [7, 8]"),
    ] {
        let fill =
            "fill=[{ species = { Na = 3, Cl = 2 }, lattice = 'random', count = 20, min_distance = 0.8 }]";
        let mut simulation = rig.start(&scene(IONS, &[&format!("box={{ {domain} }}"), fill]));
        let (frame, row) = (simulation.snapshot().unwrap(), simulation.measure().unwrap());
        let points = unwrapped(&frame);
        let mut tall = cell(&frame);
        let is_flat = points.iter().all(|point| point.z == 0.0);
        let volume = if is_flat { 56.0 } else { tall.determinant() };
        *tall.col_mut(normal) = DVec3::AXES[normal] * 32.0;
        let charges: Vec<_> = frame.species().iter().map(|&species| 1.0 - 2.0 * f64::from(species)).collect();
        let (energy, forces) = slab_ewald(tall, normal, &points, &charges);
        // The manual's bound for ions in a periodic box, and 10⁻⁵ for rounding.
        let allowed = 1e-5 + 50.0 * 1e-5 / 9.0;
        let typical = (forces.iter().map(|force| force.length_squared()).sum::<f64>() / 20.0).sqrt();
        assert_near(domain, force_error(&frame, &forces) * typical, 0.0, allowed);
        assert_near("energy per ion", (row.potential() - energy) / 20.0, 0.0, allowed);
        let virial = reference::virial(|strain| {
            let strained: Vec<_> = points.iter().map(|point| strain * point).collect();
            slab_ewald(strain * tall, normal, &strained, &charges).0
        });
        let parts = row.pressure_tensor().unwrap().into_iter().zip(virial).enumerate();
        for (_, (found, expected)) in parts.filter(|part| !is_flat || [0, 1, 3].contains(&part.0)) {
            assert_near("virial per ion", (found * volume - expected) / 20.0, 0.0, allowed);
        }
    }
}

/// Two like charges repel as sheets do, however far apart they fly.
fn the_pme_grid_follows_ions_through_an_open_side(rig: &Rig) {
    let overrides = [
        "box={ size = [7, 7, 5], boundary.z = 'open' }",
        "fill=[{ species = 'Na', positions = [[1, 1, 1], [4, 4, 3]] }]",
        "stage=[{ steps = 1000, dt = 0.02 }]",
    ];
    let mut simulation = rig.start(&scene(IONS, &overrides));
    let first = simulation.measure().unwrap().potential();
    let last = rows(&mut simulation, 1000).pop().unwrap();
    let frame = simulation.snapshot().unwrap();
    assert!(frame.positions()[1][2] - frame.positions()[0][2] > 45.0);
    assert_near("force", frame.forces()[1][2] * 49.0 / TAU, 1.0, 1e-3);
    assert_near(
        "drift of the energy",
        (last.potential() + last.kinetic() - first) / last.kinetic(),
        0.0,
        1e-3,
    );

    let endless = scene(IONS, &[&overrides[..], &["stage.0.steps=100000"]].concat());
    let error = rig.start(&endless).advance(u64::MAX).unwrap_err();
    assert_contains(&error.to_string(), &["through an open side", "box.boundary"]);
}

fn ions_without_periodic_axes_need_a_method(rig: &Rig) {
    let pair =
        ["box.boundary=open", "fill=[{ species = { Na = 1, Cl = 1 }, positions = [[0, 0, 0], [2, 0, 0]] }]"];
    let result =
        Simulation::new(&scene(IONS, &[pair[0], pair[1], "pair.coulomb={ cutoff = 3 }"]), &rig.options());
    assert_contains(&result.err().unwrap().to_string(), &["ions", "`method`", "dielectric = 1"]);
    let plain = "pair.coulomb={ cutoff = 3, method = 'reaction_field', dielectric = 1 }";
    let frame = rig.start(&scene(IONS, &[pair[0], pair[1], plain])).snapshot().unwrap();
    assert_near("force", frame.forces()[0][0], 0.25, 1e-5);
}
