//! Reproducibility, resuming, interactive tools and rendering, for molecular systems.

use glam::{DVec3, Vec3};
use meniscus_engine::view::{
    ColorBy, LiveSimulation, Playback, RenderFrame, RenderParticle, RenderParticles, RenderRequest,
};
use meniscus_engine::{Command, Scene};

use super::{force_error, unwrapped};
use crate::checkpoints::assert_survives;
use crate::reproducibility::finish;
use crate::rig::{Rig, TestDir, assert_near, scene};
use crate::{Test, named};

pub const TESTS: [Test; 5] = named![
    threads_and_output_intervals_change_no_bit,
    a_run_resumes_to_the_same_bytes,
    the_pme_grid_follows_a_shrinking_box,
    a_grab_takes_whole_molecules,
    molecules_are_drawn_whole,
];
pub const ON_GPU: [Test; 2] = named![a_large_melt_of_chains_agrees_with_the_cpu, the_gpu_agrees_with_the_cpu];

/// Ions and water in every kind of stage.
const BRINE: [&str; 5] = [
    "box.size=2.2 nm",
    "fill.2.lattice_constant=3.14 Å",
    "pair.lennard_jones.cutoff=0.7 nm",
    "stage=[{ minimize = true, steps = 10 }, { steps = 40, dt = '2 fs', thermostat.langevin.temperature = '300 K' }, \
     { steps = 100, thermostat.bussi.temperature = '300 K', barostat = { pressure = '1 bar', time = '0.5 ps' }, analysis.gyration.every = 7 }, \
     { steps = 30 }]",
    "output={ every = 7, trajectory_every = 37, checkpoint_every = '2 ms' }",
];

fn brine() -> Scene {
    scene("salt-dissolving", &BRINE)
}

fn threads_and_output_intervals_change_no_bit(rig: &Rig) {
    let plain = finish(&brine(), &rig.options(), u64::MAX);
    for (threads, every) in [(2, 1), (5, 7)] {
        assert!(
            finish(&brine(), &rig.options().threads(threads), every) == plain,
            "{threads} threads, a report every {every}"
        );
    }
}

fn a_run_resumes_to_the_same_bytes(rig: &Rig) {
    assert_survives(rig, "salt-dissolving", &BRINE);
}

/// Rounding errors grow quickly in water, so this ends soon after the barostat has first acted.
fn the_gpu_agrees_with_the_cpu(rig: &Rig) {
    let brine = || scene("salt-dissolving", &[&BRINE[..], &["stage.2.steps=10", "stage.3.steps=5"]].concat());
    let [(row, frame), (expected, cpu)] =
        [rig, &Rig::CPU].map(|rig| finish(&brine(), &rig.options(), u64::MAX));
    assert_near("potential energy", row.potential() / expected.potential(), 1.0, 1e-4);
    let distances = unwrapped(&frame).into_iter().zip(unwrapped(&cpu)).map(|(a, b)| a.distance(b));
    assert_near("the largest distance in nm", distances.fold(0.0, f64::max), 0.0, 2e-3);
    assert!(finish(&brine(), &Rig::CUDA_12_KB.options(), u64::MAX) == (row, frame));
}

/// Steam is compressed to an eighth of its volume, through several PME grids. The reference is a new run from
/// the final state, with a tighter tolerance.
fn the_pme_grid_follows_a_shrinking_box(rig: &Rig) {
    let stage = "stage=[{ steps = 300, dt = '2 fs', thermostat.langevin = { temperature = '900 K', time = '20 fs' }, \
                 barostat = { pressure = '3000 bar', time = '0.2 ps', compressibility = '3e-4 /bar' } }]";
    let dir = TestDir::new();
    let steam =
        ["fill.0.cells=[6, 6, 6]", "fill.0.density=0.06 g/cm^3", "pair.coulomb.tolerance=1e-4", stage];
    dir.run(rig, "water", "out", &steam).expect_status(0);
    let rows = dir.table("out/thermo.csv");
    assert!(rows[rows.len() - 1][7] < rows[0][7] / 6.0, "{rows:?}");
    let mut simulation = rig.start(&scene("water", &steam));
    simulation.advance(300).unwrap();
    let import = format!("import.file='{}'", dir.path("out").display());
    let mut again = rig.start(&scene("water", &[&import, "fill=[]", "pair.coulomb.tolerance=1e-6"]));
    let forces: Vec<_> = again.snapshot().unwrap().forces().iter().map(|&force| DVec3::from(force)).collect();
    assert_near("forces", force_error(&simulation.snapshot().unwrap(), &forces), 0.0, 2e-4);
    assert_near(
        "energy",
        simulation.measure().unwrap().potential() / again.measure().unwrap().potential(),
        1.0,
        2e-4,
    );
}

/// If the tool held only the bead within its radius, the chain would stretch out behind that bead.
fn a_grab_takes_whole_molecules(rig: &Rig) {
    let still = [
        "box.size=60",
        "fill.0={ molecule = 'polymer', positions = [[10, 30, 30], [30, 50, 30]] }",
        "stage=[{ steps = 600 }]",
    ];
    let soft = [
        "bond.spring={ harmonic = { k = 1, length = 1.2 } }",
        "species.bead.sigma=0.5",
        "pair.lennard_jones.cutoff=0.56",
    ];
    let mut simulation = rig.start(&scene("polymer-melt", &[still, soft].concat()));
    let before = unwrapped(&simulation.snapshot().unwrap());
    simulation.apply(Command::Grab { point: before[0].into(), radius: 0.1 }).unwrap();
    simulation.apply(Command::MoveTo { point: (before[0] + DVec3::X).into() }).unwrap();
    simulation.advance(600).unwrap();
    for (id, (after, before)) in unwrapped(&simulation.snapshot().unwrap()).iter().zip(before).enumerate() {
        assert_near("its way", (after - before).x, f64::from(id < 25), 0.05);
    }
}

fn host_particles(frame: RenderFrame) -> Vec<RenderParticle> {
    let RenderParticles::Host(particles) = frame.particles else { panic!("no memory is shared") };
    particles
}

/// Each bond is drawn as two half sticks. DCD stores no bonds, species or image flags, so those
/// come from the scene.
fn molecules_are_drawn_whole(rig: &Rig) {
    let dir = TestDir::new();
    let request = RenderRequest::new(ColorBy::Species, 1 << 20);
    let overrides =
        ["stage=[{ steps = 0 }]", "output.trajectory=t.dcd", "fill.0.count=20", "fill.0.min_distance=0.9"];
    dir.run(rig, "polymer-melt", "out", &overrides).expect_status(0);
    let mut live = LiveSimulation::new(&scene("polymer-melt", &overrides), &rig.options(), false).unwrap();
    let played = Playback::open(&dir.path("out"), &[]).unwrap().render_frame(0, &request).unwrap();
    for particles in [live.render_frame(&request).unwrap(), played].map(host_particles) {
        assert_eq!(particles.len(), 20 * (25 + 2 * 24));
        let positions: Vec<_> =
            particles[..500].iter().map(|particle| Vec3::from(particle.position)).collect();
        assert!(positions.iter().any(|position| position.min_element() < 0.0));
        for chain in positions.chunks(25) {
            assert!(chain.windows(2).all(|pair| (pair[0].distance(pair[1]) - 0.97).abs() < 1e-4));
            assert!((chain.iter().sum::<Vec3>() / 25.0 - 7.164).abs().max_element() < 7.165);
        }
        let [_, x, y, z] = particles[500].tag.to_le_bytes().map(|byte| f32::from(byte as i8) / 127.0);
        assert!(Vec3::new(x, y, z).distance((positions[1] - positions[0]) / 2.0) < 0.01);
    }
    assert!(
        host_particles(live.render_frame(&RenderRequest { max_particles: 1000, ..request }).unwrap()).len()
            == 500
    );
}

/// From 600 atoms a multiprocessor on, a GPU gives each atom one thread, and builds its lists with another
/// kernel.
fn a_large_melt_of_chains_agrees_with_the_cpu(rig: &Rig) {
    let stages = "stage=[{ minimize = true, steps = 30 }, { steps = 20, dt = 0.002 }]";
    let melt = scene("polymer-melt", &["box.size=54", "fill.0.count=4800", stages]);
    let [found, expected] = [rig, &Rig::CPU].map(|rig| {
        let mut simulation = meniscus_engine::Simulation::new(&melt, &rig.options().threads(4)).unwrap();
        while simulation.advance(50).unwrap() > 0 {}
        simulation.snapshot().unwrap()
    });
    let forces: Vec<_> = expected.forces().iter().map(|&force| DVec3::from(force)).collect();
    // One missed pair among 120,000 atoms would give an error of about 0.003.
    assert_near("force error", super::force_error(&found, &forces), 0.0, 3e-4);
}
