//! The many-body potentials against plain sums, and their dynamics.

use glam::{DMat3, DVec3};
use meniscus_engine::{Backend, Frame, Scene};

use super::formulas::{self, SiteEnergy};
use super::{BAR, EV, finished};
use crate::rig::{Rig, RowValues, TestDir, assert_near, rows, scene};
use crate::{Test, named};

pub const TESTS: [Test; 5] = named![
    energies_forces_and_virials_match_plain_sums,
    a_step_uses_the_measured_forces,
    energy_and_momentum_are_conserved,
    potentials_combine_with_each_other_and_with_pairs,
    freezing_atoms_changes_no_force,
];

struct Case {
    name: String,
    scene: Scene,
    energy: SiteEnergy,
}

/// Each potential with one element and with two, as a hot crystal in a tilted box.
fn cases(dir: &TestDir, overrides: &[&str]) -> Vec<Case> {
    let mut all = Vec::new();
    for elements in [1, 2] {
        let diamond = "lattice = 'diamond', lattice_constant = '5.2 Å', cells = [3, 3, 3]";
        for (style, text, lattice, energy) in [
            (
                "eam",
                formulas::eam_file(elements),
                "lattice = 'fcc', lattice_constant = '3.6 Å', cells = [4, 4, 4]",
                formulas::eam(),
            ),
            ("tersoff", formulas::TERSOFF.into(), diamond, formulas::tersoff()),
            ("stillinger_weber", formulas::STILLINGER_WEBER.into(), diamond, formulas::stillinger_weber()),
        ] {
            let name = format!("{style}-{elements}");
            let (species, mixture) =
                [("Si = {}", "'Si'"), ("Si = {}, C = {}", "{ Si = 0.7, C = 0.3 }")][elements - 1];
            let text = format!(
                "pair.{style}.file = {}
                species = {{ {species} }}
                fill = [{{ {lattice}, species = {mixture}, temperature = '5000 K' }}]
                stage = [{{ steps = 60, dt = '1 fs', deform.xy.strain = 0.05 }}, {{ steps = 200, dt = '0.25 fs' }}]",
                dir.write(&name, text)
            );
            all.push(Case { name, scene: scene(&text, overrides), energy });
        }
    }
    all
}

/// The energy in kJ/mol after a `strain` of the box and a `shift` of one atom.
fn plain_energy(frame: &Frame, energy: &SiteEnergy, strain: DMat3, shift: (usize, DVec3)) -> f64 {
    let cell = DMat3::from_cols_array_2d(&frame.cell().unwrap());
    let inverse = cell.inverse();
    let position =
        |id: usize| DVec3::from(frame.positions()[id]) + if id == shift.0 { shift.1 } else { DVec3::ZERO };
    let element = |id: usize| {
        formulas::ELEMENTS
            .iter()
            .position(|&name| name == frame.species_names()[frame.species()[id] as usize])
    };
    let ids = || (0..frame.ids().len()).filter(|&id| element(id).is_some());
    let of_atom = |id: usize| {
        let near = ids().filter(|&other| other != id).filter_map(|other| {
            let apart = position(other) - position(id);
            let offset = 10.0 * (strain * (apart - cell * (inverse * apart).round()));
            (offset.length() < 4.9).then(|| (element(other).unwrap(), offset))
        });
        energy(element(id).unwrap(), &near.collect::<Vec<_>>())
    };
    EV * ids().map(of_atom).sum::<f64>()
}

fn rms(vectors: &[[f64; 3]]) -> f64 {
    (vectors.iter().map(|&own| DVec3::from(own).length_squared()).sum::<f64>() / vectors.len() as f64).sqrt()
}

fn assert_matches(name: &str, frame: &Frame, found: f64, energy: &SiteEnergy) {
    let expected = plain_energy(frame, energy, DMat3::IDENTITY, (0, DVec3::ZERO));
    assert_near(name, found, expected, 1e-6 * expected.abs());
}

fn energies_forces_and_virials_match_plain_sums(rig: &Rig) {
    const STEP: f64 = 1e-6;
    for Case { name, scene, energy } in cases(&TestDir::new(), &[]) {
        let mut simulation = rig.start(&scene);
        simulation.advance(60).unwrap();
        let count = simulation.positions().unwrap().len();
        simulation.set_velocities(&vec![[0.0; 3]; count]).unwrap();
        let (row, frame) = (simulation.measure().unwrap(), simulation.snapshot().unwrap());
        assert_matches(&name, &frame, row.potential(), &energy);
        assert_near(&name, frame.energies().iter().sum(), row.potential(), 1e-6 * row.potential().abs());
        for (id, axis) in [(0, 0), (77, 1), (150, 2), (215, 0)] {
            let at =
                |step: f64| plain_energy(&frame, &energy, DMat3::IDENTITY, (id, DVec3::AXES[axis] * step));
            // Positions have about 10⁻⁶ Å, and bonds a stiffness of 30 eV/Å² against forces of 2 eV/Å.
            assert_near(
                &name,
                frame.forces()[id][axis],
                (at(-STEP) - at(STEP)) / (2.0 * STEP),
                5e-5 * rms(frame.forces()),
            );
        }
        for (k, [a, b]) in [(0, [0, 0]), (2, [2, 2]), (3, [0, 1]), (5, [1, 2])] {
            let at = |step: f64| {
                let mut strain = DMat3::IDENTITY;
                strain.col_mut(b)[a] += step;
                plain_energy(&frame, &energy, strain, (0, DVec3::ZERO))
            };
            let virial = row.pressure_tensor().unwrap()[k] * BAR * row.get("volume");
            assert_near(&name, virial, (at(-STEP) - at(STEP)) / (2.0 * STEP), 1e-5 * row.potential().abs());
        }
    }
}

/// A step has kernels and tables of its own. On a GPU, a large system has other neighbor lists than a small one.
fn a_step_uses_the_measured_forces(rig: &Rig) {
    let sizes: &[&str] =
        if rig.backend == Backend::Cuda { &["[4, 4, 4]", "[28, 28, 28]"] } else { &["[4, 4, 4]"] };
    for cells in sizes {
        for Case { name, scene, .. } in cases(&TestDir::new(), &[&format!("fill.0.cells={cells}")]) {
            let mut simulation = rig.start(&scene);
            simulation.advance(61).unwrap();
            let count = simulation.snapshot().unwrap().ids().len();
            simulation.set_velocities(&vec![[0.0; 3]; count]).unwrap();
            let before = simulation.snapshot().unwrap();
            simulation.advance(1).unwrap();
            let after = simulation.snapshot().unwrap();
            let masses = if name.starts_with("eam") { [28.5, 12.5] } else { [28.085, 12.011] };
            // The closing half kick is that of a measurement, and is taken off.
            let error = |id: usize| {
                let momentum = DVec3::from(after.velocities()[id]) * masses[after.species()[id] as usize];
                (momentum / 0.000_125 - DVec3::from(after.forces()[id]) - DVec3::from(before.forces()[id]))
                    .into()
            };
            let errors: Vec<_> = (0..count).map(error).collect();
            assert_near(&name, rms(&errors) / rms(before.forces()), 0.0, 5e-5);
        }
    }
}

fn energy_and_momentum_are_conserved(rig: &Rig) {
    for Case { name, scene, .. } in cases(&TestDir::new(), &[]) {
        let mut simulation = rig.start(&scene);
        simulation.advance(60).unwrap();
        let all = rows(&mut simulation, 40);
        // The error of velocity Verlet, (ω dt)² / 8 for vibrations of 40 THz.
        all.iter()
            .for_each(|row| assert_near(&name, row.get("total"), all[0].get("total"), 5e-4 * row.kinetic()));
        let frame = simulation.snapshot().unwrap();
        let net: DVec3 = frame.forces().iter().map(|&force| DVec3::from(force)).sum();
        assert_near(&name, net.length() / rms(frame.forces()), 0.0, 2e-4);
    }
}

const HYBRID: &str = "
    box.size = '1.8 nm'
    species = { Ar = { mass = '40 u' }, Cu = {}, Si = {}, C = {} }
    pair.eam.file = 'builtin:Cu.eam.alloy'
    pair.morse = { depth = '0.05 eV', alpha = '1.5 Å^-1', r0 = '3 Å', cutoff = '7 Å', scheme = 'shifted' }
    fill = [{ lattice = 'random', count = 250, min_distance = '2.1 Å', species = { Ar = 1, Cu = 2, Si = 2, C = 1 } }]
    stage = [{ steps = 20, dt = '0.5 fs' }, { steps = 200 }]";

/// A restraint takes the steps through the separate passes that molecules use.
fn potentials_combine_with_each_other_and_with_pairs(rig: &Rig) {
    let dir = TestDir::new();
    let tersoff = format!("pair.tersoff.file={}", dir.write("toy.tersoff", formulas::TERSOFF));
    for more in ["seed=1", "restraint.pin={ atoms = 'index 0', k = '1 kJ/mol/nm^2' }"] {
        let mut simulation = rig.start(&scene(HYBRID, &[&tersoff, more]));
        simulation.advance(20).unwrap();
        let (row, frame) = (simulation.measure().unwrap(), simulation.snapshot().unwrap());
        let atoms = || {
            frame
                .species()
                .iter()
                .zip(frame.positions())
                .map(|(&species, &position)| (species, DVec3::from(position)))
        };
        let copper: Vec<_> = atoms()
            .filter(|atom| atom.0 == 1)
            .map(|(_, own)| format!("['{} nm', '{} nm', '{} nm']", own.x, own.y, own.z))
            .collect();
        let alone =
            super::copper(&["box.size=1.8 nm", &format!("fill=[{{ positions = [{}] }}]", copper.join(", "))]);
        let of_copper = finished(rig, &alone).measure().unwrap().potential();
        assert_matches("Tersoff", &frame, row.energy("many_body").unwrap() - of_copper, &formulas::tersoff());
        let morse = |r: f64| 0.05 * EV * ((1.0 - (-15.0 * (r - 0.3)).exp()).powi(2) - 1.0);
        let pairs = atoms()
            .flat_map(|a| atoms().map(move |b| (a, b)))
            .filter(|(a, b)| a.1 != b.1 && (a.0.min(2) != b.0.min(2) || a.0 == 0));
        let distances = pairs.map(|(a, b)| (a.1 - b.1 - 1.8 * ((a.1 - b.1) / 1.8).round()).length());
        let expected: f64 = distances.filter(|&r| r < 0.7).map(|r| (morse(r) - morse(0.7)) / 2.0).sum();
        assert_near("Morse", row.energy("lj").unwrap(), expected, 0.05);
        let last = rows(&mut simulation, 200).remove(0);
        assert_near("total", last.get("total"), row.get("total"), 2e-3 * last.kinetic());
    }
}

fn freezing_atoms_changes_no_force(rig: &Rig) {
    let dir = TestDir::new();
    let start = ["stage=[{ steps = 0 }]", "fill.0.vacancies=10", "fill.0.temperature=0"];
    for (free, frozen) in
        cases(&dir, &start).into_iter().zip(cases(&dir, &[&start[..], &["frozen='z < 0.8 nm'"]].concat()))
    {
        let [expected, found] = [&free, &frozen].map(|case| rig.start(&case.scene).snapshot().unwrap());
        assert!(rms(expected.forces()) > 1.0);
        assert_eq!(found.forces(), expected.forces(), "{}", free.name);
    }
}
