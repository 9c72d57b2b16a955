//! No pair is ever missed: forces from the neighbor lists against the all-pairs reference.

use std::fmt::Write;

use glam::{DMat3, DVec3};
use meniscus_engine::Simulation;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::all_pairs::{Physics, Scheme, assert_matches, lennard_jones};
use crate::rig::{Rig, assert_near, melt, scene};
use crate::{Test, named};

pub const TESTS: [Test; 8] = named![
    random_systems_match_all_pairs,
    random_charged_systems_match_all_pairs,
    a_hot_fluid_matches_at_every_step,
    a_head_on_pair_is_never_missed_between_rebuilds,
    neighbor_lists_grow_as_a_gas_is_compressed_into_a_film,
    distant_particles_in_the_same_cell_do_not_interact,
    thousands_of_neighbors_fit,
    the_skin_changes_only_rounding,
];

const SIGMAS: [f64; 3] = [1.0, 0.8, 1.15];
const EPSILONS: [f64; 3] = [1.0, 1.5, 0.4];
const MASSES: [f64; 3] = [1.0, 3.0, 0.7];
const CHARGES: [f64; 3] = [0.5, -0.75, 0.25];

#[derive(Clone, Debug)]
struct System {
    dimensions: usize,
    /// The box's edge lengths, in cutoffs.
    widths: [f64; 3],
    /// The tilts xy, xz and yz, as fractions of the shorter of the two edges.
    tilts: [f64; 3],
    /// The boundary of each axis: 0 is periodic, 1 open, 2 two walls, and 3 a wall below and open above.
    sides: [usize; 3],
    cutoff: f64,
    scheme: usize,
    species: usize,
    tabulated: bool,
    gravity: bool,
    /// Whether the atoms have charges, with a reaction field. Long lists are then cluster lists on the CPU.
    is_charged: bool,
    /// The width in σ of the clump that holds most particles, and its fractional position in the box.
    clump: (f64, [f64; 3]),
    points: Vec<[f64; 3]>,
}

fn systems() -> impl Strategy<Value = System> {
    let width = || prop_oneof![Just(2.0), 2.0..3.0, 3.0..9.0, 30.0..3000.0];
    let tilt = || prop_oneof![Just(0.0), -0.5..0.5];
    let side = || prop_oneof![Just(0), 0..4usize];
    let unit = || [0.0..1.0, 0.0..1.0, 0.0..1.0];
    let points = prop_oneof![0..3usize, 3..60usize, 60..1500usize]
        .prop_flat_map(move |count| prop::collection::vec(unit(), count));
    let shape = (2..4usize, [width(), width(), width()], [tilt(), tilt(), tilt()], [side(), side(), side()]);
    let forces = (1.2..4.0, 0..3usize, 1..4usize, any::<bool>(), any::<bool>());
    (shape, forces, (3.0..14.0, unit()), points).prop_map(
        |(
            (dimensions, widths, tilts, sides),
            (cutoff, scheme, species, tabulated, gravity),
            clump,
            points,
        )| {
            System {
                dimensions,
                widths,
                tilts,
                sides,
                cutoff,
                scheme,
                species,
                tabulated,
                gravity,
                is_charged: false,
                clump,
                points,
            }
        },
    )
}

impl System {
    fn periodic(&self) -> [bool; 3] {
        [0, 1, 2].map(|axis| axis < self.dimensions && self.sides[axis] == 0)
    }

    fn cell(&self) -> DMat3 {
        let size = DVec3::from(self.widths) * self.cutoff;
        let tilt = |k: usize, a: usize, b: usize| {
            if self.periodic()[a] && self.periodic()[b] { self.tilts[k] * size[a].min(size[b]) } else { 0.0 }
        };
        let cell = DMat3::from_cols(
            size.x * DVec3::X,
            DVec3::new(tilt(0, 0, 1), size.y, 0.0),
            DVec3::new(tilt(1, 0, 2), tilt(2, 1, 2), size.z),
        );
        // Tilting narrows the box, so widen it until the cutoff fits again.
        cell * (0..3).map(|axis| 2.0 * self.cutoff * cell.inverse().row(axis).length()).fold(1.0, f64::max)
    }

    /// The distance of a point from each wall.
    fn walls(&self, point: DVec3) -> Vec<f64> {
        let both = |axis: usize| {
            [point[axis], self.cell().col(axis)[axis] - point[axis]]
                .into_iter()
                .take([0, 0, 2, 1][self.sides[axis]])
        };
        (0..self.dimensions).flat_map(both).collect()
    }

    /// The points that overlap nothing. They may lie outside the box, except behind a wall.
    fn positions(&self) -> Vec<DVec3> {
        let cell = self.cell();
        let periodic_mask = DVec3::from(self.periodic().map(f64::from));
        let mut kept = Vec::<DVec3>::new();
        let inverse = cell.inverse();
        for (k, &unit) in self.points.iter().enumerate() {
            let unit = DVec3::from(unit);
            let point = if k % 5 == 4 {
                cell * (3.0 * unit - 1.0)
            } else {
                cell * DVec3::from(self.clump.1) + (unit - 0.5) * self.clump.0
            };
            let point = if self.dimensions == 2 { point.with_z(0.0) } else { point };
            let is_far = |&other: &DVec3| {
                (point - other - cell * ((inverse * (point - other)).round() * periodic_mask)).length() > 0.9
            };
            if self.walls(point).iter().all(|&distance| distance > 0.8) && kept.iter().all(is_far) {
                kept.push(point);
            }
        }
        kept
    }

    /// The scene's text, with a fill for each species and a last fill of frozen particles.
    fn text(&self, positions: &[DVec3]) -> String {
        let cell = self.cell();
        let list = |vector: DVec3| format!("{:?}", &vector.to_array()[..self.dimensions]);
        let mut text = format!("units = 'reduced'\ngravity = {}\n", list(self.gravity_vector()));
        writeln!(text, "[box]\nsize = {}\ntilt.xy = {:?}", list(cell.diagonal()), cell.y_axis.x).unwrap();
        if self.dimensions == 3 {
            writeln!(text, "tilt.xz = {:?}\ntilt.yz = {:?}", cell.z_axis.x, cell.z_axis.y).unwrap();
        }
        for (name, side) in ["x", "y", "z"].iter().zip(self.sides).take(self.dimensions) {
            writeln!(
                text,
                "boundary.{name} = {}",
                ["'periodic'", "'open'", "'wall'", "['wall', 'open']"][side]
            )
            .unwrap();
        }
        for k in 0..self.species {
            writeln!(
                text,
                "[species.{k}]\nmass = {}\nsigma = {}\nepsilon = {}",
                MASSES[k], SIGMAS[k], EPSILONS[k]
            )
            .unwrap();
            if self.is_charged {
                writeln!(text, "charge = {}", CHARGES[k]).unwrap();
            }
        }
        let (mobile, frozen) = positions.split_at(self.mobile(positions));
        let parts = (0..self.species).map(|k| {
            (k, &mobile[k * mobile.len() / self.species..(k + 1) * mobile.len() / self.species], false)
        });
        for (species, part, frozen) in parts.chain([(0, frozen, true)]) {
            let points: Vec<_> = part.iter().map(|&point| list(point)).collect();
            writeln!(
                text,
                "[[fill]]\nspecies = '{species}'\nfrozen = {frozen}\ntemperature = 4\npositions = [{}]",
                points.join(", ")
            )
            .unwrap();
        }
        let family = if self.tabulated {
            "[pair.formula]\nformula = '4 * epsilon * ((sigma / r)^12 - (sigma / r)^6)'"
        } else {
            "[pair.lennard_jones]"
        };
        writeln!(
            text,
            "{family}\ncutoff = {:?}\nscheme = '{}'",
            self.cutoff,
            Scheme::ALL[self.scheme].name()
        )
        .unwrap();
        if self.is_charged {
            writeln!(text, "[pair.coulomb]\nmethod = 'reaction_field'\ncutoff = {:?}", self.cutoff).unwrap();
        } else if self.species > 1 {
            writeln!(text, "between.1.0.cutoff = {:?}", 0.9 * self.cutoff).unwrap();
        }
        text + "[[stage]]\nsteps = 200\ndt = 0.001\n"
    }

    fn mobile(&self, positions: &[DVec3]) -> usize {
        positions.len() - positions.len() / 10
    }

    /// The gravity vector. A flow past frozen particles must leave one undriven axis to define the
    /// temperature.
    fn gravity_vector(&self) -> DVec3 {
        let is_periodic = !self.periodic()[..self.dimensions].contains(&false);
        DVec3::new(0.3, if is_periodic { 0.0 } else { -0.2 }, if self.dimensions == 3 { -1.0 } else { 0.0 })
            * f64::from(self.gravity)
    }

    fn check(&self, rig: &Rig) {
        let positions = self.positions();
        let cell = self.cell();
        let mut simulation = rig.start(&scene(&self.text(&positions), &[]));
        let charge = |k: usize| CHARGES[k] * f64::from(self.is_charged);
        // A conducting reaction field, which also acts between an atom and itself.
        let reaction = |r: f64| (r * r / self.cutoff.powi(2) - 3.0) / (2.0 * self.cutoff);
        for steps in [0, 1, 199] {
            simulation.advance(steps).unwrap();
            let frame = simulation.snapshot().unwrap();
            let unwrapping = |id: usize| cell * DVec3::from(frame.images()[id].map(f64::from));
            let field = |id: usize, point: DVec3| {
                let k = frame.species()[id] as usize;
                let is_mobile = id < self.mobile(&positions);
                let wall =
                    |z: f64| EPSILONS[k] * (2.0 / 15.0 * (SIGMAS[k] / z).powi(9) - (SIGMAS[k] / z).powi(3));
                let within = self
                    .walls(point)
                    .into_iter()
                    .zip(self.walls(frame.positions()[id].into()))
                    .filter(|z| z.1 < 2.5 * SIGMAS[k]);
                let energy = within.map(|z| wall(z.0) - wall(2.5 * SIGMAS[k])).sum::<f64>()
                    - MASSES[k] * self.gravity_vector().dot(point + unwrapping(id));
                if is_mobile { energy + charge(k).powi(2) * reaction(0.0) / 2.0 } else { 0.0 }
            };
            let physics = Physics {
                energy: &|a, b, r| {
                    lennard_jones((SIGMAS[a] + SIGMAS[b]) / 2.0, (EPSILONS[a] * EPSILONS[b]).sqrt(), r)
                        + charge(a) * charge(b) * (1.0 / r + reaction(r))
                },
                cutoff: &|a, b| if a + b == 1 && !self.is_charged { 0.9 * self.cutoff } else { self.cutoff },
                scheme: Scheme::ALL[self.scheme],
                periodic: self.periodic(),
                field: &field,
                first_frozen: self.mobile(&positions),
            };
            assert_matches(&mut simulation, &physics);
            let unmoved = if steps == 0 { 0 } else { self.mobile(&positions) };
            for (id, &given) in positions.iter().enumerate().skip(unmoved) {
                assert!(
                    (DVec3::from(frame.positions()[id]) + unwrapping(id)).distance(given) < 3e-6,
                    "particle {id} is not where it was put"
                );
            }
        }
    }
}

fn random_systems_match_all_pairs(rig: &Rig) {
    check_random_systems(rig, 200, systems());
}

fn random_charged_systems_match_all_pairs(rig: &Rig) {
    // The back ends round each charge over the root of the cutoff to 18 bits, which then changes none.
    let with_long_lists = |system: System| System {
        is_charged: true,
        tabulated: false,
        scheme: system.scheme % 2,
        cutoff: 4.0,
        ..system
    };
    let crowded =
        systems().prop_filter("few points", |system| system.points.len() > 200 && system.dimensions == 3);
    check_random_systems(rig, 30, crowded.prop_map(with_long_lists));
}

fn check_random_systems(rig: &Rig, cases: u32, systems: impl Strategy<Value = System>) {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&systems, |system| {
        system.check(rig);
        Ok(())
    });
    if let Err(proptest::test_runner::TestError::Fail(why, system)) = &outcome {
        panic!(
            "{why}\nwith {} points in {:?}",
            system.points.len(),
            System { points: Vec::new(), ..system.clone() }
        );
    }
    outcome.unwrap();
}

fn a_hot_fluid_matches_at_every_step(rig: &Rig) {
    let mut simulation =
        rig.start(&melt(6, &["fill.0.temperature=30", "stage.0={ steps = 150, dt = 0.002 }"]));
    while simulation.advance(1).unwrap() == 1 {
        assert_matches(&mut simulation, &Physics::PLAIN);
    }
}

/// The worst case for a neighbor list: pairs that start just outside the list radius and approach head-on.
fn a_head_on_pair_is_never_missed_between_rebuilds(rig: &Rig) {
    let fill = |x: f64, k: usize, speed: f64| {
        format!("[[fill]]\npositions = [[{x}, {}, 5]]\nvelocity = [{speed}, 0, 0]\n", 4 * k)
    };
    let fills: String =
        (0..40).map(|k| fill(10.0, k, 3.0) + &fill(12.6 + 0.02 * k as f64, k, -3.0)).collect();
    let text = format!(
        "units = 'reduced'\nbox.size = [30, 160, 10]\nspecies.A = {{ sigma = 1, epsilon = 1 }}\npair.lennard_jones.cutoff = 2.5\n{fills}[[stage]]\nsteps = 150\ndt = 0.002"
    );
    let mut simulation = rig.start(&scene(&text, &[]));
    while simulation.advance(1).unwrap() == 1 {
        assert_matches(&mut simulation, &Physics::PLAIN);
    }
}

fn neighbor_lists_grow_as_a_gas_is_compressed_into_a_film(rig: &Rig) {
    let overrides = [
        "box={ size = [14, 14, 400], boundary.z = 'wall' }",
        "gravity=[0, 0, -3]",
        "wall={ attraction = 0, cutoff = 2 }",
        "fill.0.count=1500",
        "stage=[{ steps = 16000, dt = 0.004, thermostat.langevin = { temperature = 0.7, time = 2.5 } }]",
    ];
    let mut simulation = rig.start(&scene("condensation", &overrides));
    let wall = |z: f64| if z < 2.0 { 2.0 / 15.0 * (z.powi(-9) - 2f64.powi(-9)) } else { 0.0 };
    let field = |_, point: DVec3| wall(point.z) + wall(400.0 - point.z) + 3.0 * point.z;
    let physics =
        Physics { scheme: Scheme::Shifted, periodic: [true, true, false], field: &field, ..Physics::PLAIN };
    let mut top = f64::INFINITY;
    while simulation.advance(1000).unwrap() > 0 {
        top = assert_matches(&mut simulation, &physics)
            .positions()
            .iter()
            .map(|point| point[2])
            .fold(0.0, f64::max);
    }
    assert!(top < 12.0, "the gas should have become 30 times denser, and reaches {top}");
}

/// Drops that fly apart wrap around the cell grid, so distant particles share cells. They must not interact.
fn distant_particles_in_the_same_cell_do_not_interact(rig: &Rig) {
    for boundary in ["open", "periodic"] {
        let overrides = [
            &*format!("box={{ size = 5000, boundary = '{boundary}' }}"),
            "fill.0={ lattice = 'fcc', density = 0.9, region.sphere = { center = [20, 20, 20], radius = 4 }, velocity = [-9, 0, 0] }",
            "fill.1={ lattice = 'fcc', density = 0.9, region.sphere = { center = [32, 20, 20], radius = 4 }, velocity = [9, 0, 0] }",
            "fill.2={ lattice = 'random', count = 300, temperature = 3 }",
            "stage=[{ steps = 2400 }]",
        ];
        let mut simulation = rig.start(&scene("droplet", &overrides));
        while simulation.advance(30).unwrap() > 0 {
            assert_matches(
                &mut simulation,
                &Physics { scheme: Scheme::Shifted, periodic: [boundary == "periodic"; 3], ..Physics::PLAIN },
            );
        }
    }
}

fn thousands_of_neighbors_fit(rig: &Rig) {
    let mut simulation = rig.start(&melt(12, &["pair.lennard_jones.cutoff=9", "stage.0.steps=20"]));
    simulation.advance(20).unwrap();
    assert_matches(&mut simulation, &Physics { cutoff: &|_, _| 9.0, ..Physics::PLAIN });
}

fn the_skin_changes_only_rounding(rig: &Rig) {
    let [thin, thick] = [0.05, 1.0].map(|skin| {
        let mut simulation = Simulation::new(
            &melt(8, &["pair.lennard_jones.scheme=force_shifted"]),
            &rig.options().skin(skin),
        )
        .unwrap();
        simulation.advance(100).unwrap();
        simulation.measure().unwrap()
    });
    // Rounding errors of 1e-7 grow tenfold in these hundred steps.
    assert_near("kinetic energy", thin.kinetic() / thick.kinetic(), 1.0, 3e-6);
}
