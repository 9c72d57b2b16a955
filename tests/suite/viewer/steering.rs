//! Commands, recordings, rewinding, and the values of render particles.

use meniscus_engine::view::{ColorBy, LiveSimulation, RenderParticle, RenderParticles, RenderRequest};
use meniscus_engine::{Backend, BodyShape, Command, Scene};

use crate::fluid::{tank, water};
use crate::rig::{Rig, RowValues, assert_near, mean, melt, scene};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    a_recording_replays_to_the_bit,
    a_restored_state_continues_as_before,
    commands_carry_bodies_and_heat_atoms,
    render_particles_carry_the_right_values
];
pub const ON_GPU: [Test; 1] = named![a_run_changes_its_back_end];

fn pond() -> Scene {
    let body = "solid.0={ name = 'b', density = 500, shape.box = { min = [0.6, 0.15], max = [0.8, 0.25] } }";
    tank(
        "[1, 0.6]",
        0.02,
        &[&water(0.2, 2), body, "gauge.b.pose=b", "fluid.preset=interactive", "stage.0.duration=0.2"],
    )
}

fn advance_by(live: &mut LiveSimulation, steps: u64) {
    let last = live.simulation.step() + steps;
    while live.simulation.step() < last {
        live.advance((last - live.simulation.step()).min(7), f64::INFINITY).unwrap();
    }
}

fn a_recording_replays_to_the_bit(rig: &Rig) {
    let (point, radius, aside) = ([0.312345678, 0.18, 0.0], 0.07, Command::MoveTo { point: [0.4, 0.4, 0.0] });
    let in_water = vec![
        Command::Grab { point, radius },
        aside,
        Command::Viscosity(2.0),
        Command::Carry { point: [0.7, 0.2, 0.0] },
        aside,
        Command::Drop { shape: BodyShape::Box, point: [0.7, 0.25, 0.0], radius, relative_density: 0.7654321 },
        Command::Drop { shape: BodyShape::Sphere, point, radius, relative_density: 2.0 },
        Command::Pour { point: [0.2, 0.45, 0.0], radius },
        Command::Gravity([1.0, -8.0, 0.0]),
        Command::SurfaceTension(0.5),
        Command::Stir { point, radius },
        Command::Push { point, radius },
        Command::Release,
    ];
    let among_atoms = vec![
        Command::Grab { point: [1.0; 3], radius: 0.7 },
        aside,
        Command::Temperature(120.3),
        Command::Heat { point, radius: 0.8, temperature: 301.7 },
        Command::Gravity([0.0, 0.0, -0.01]),
        Command::Release,
    ];
    let on_cloth = vec![
        Command::Drop { shape: BodyShape::Cylinder, point: [0.3, 0.4, 0.5], radius, relative_density: 0.5 },
        Command::Carry { point: [0.2, 0.15, 0.46] },
        aside,
        Command::Release,
    ];
    let cloth = scene("cloth", &["fluid.spacing=0.05"]);
    for (scene, commands) in [(pond(), in_water), (cloth, on_cloth), (scene("argon", &[]), among_atoms)] {
        let mut live = LiveSimulation::new(&scene, &rig.options(), true).unwrap();
        for command in commands {
            live.command(command).unwrap();
            advance_by(&mut live, 23);
        }
        let (text, is_exact) = live.recording("{ zoom = 2 }").unwrap();
        let mut replay = rig.start(&Scene::parse(&text).unwrap());
        replay.advance(10_000).unwrap();
        assert!(is_exact && replay.snapshot().unwrap() == live.simulation.snapshot().unwrap(), "{text}");
    }
}

/// Continues from a saved state on the rig's back end, and again on `backend`.
fn continue_twice(rig: &Rig, backend: Backend) {
    for scene in [pond(), melt(5, &[])] {
        let mut live = LiveSimulation::new(&scene, &rig.options(), true).unwrap();
        live.command(Command::Grab { point: [0.3, 0.18, 0.0], radius: 0.1 }).unwrap();
        live.command(Command::MoveTo { point: [0.4, 0.4, 0.0] }).unwrap();
        advance_by(&mut live, 40);
        let saved = live.save().unwrap();
        advance_by(&mut live, 30);
        let first = live.simulation.measure().unwrap();
        live.command(Command::Gravity([0.0, 3.0, 0.0])).unwrap();
        live.restore(&saved, backend).unwrap();
        advance_by(&mut live, 30);
        let again = live.simulation.measure().unwrap();
        assert_eq!((again.step(), live.simulation.backend()), (70, backend));
        for name in ["kinetic", "potential"] {
            assert_near(name, again.get(name) / first.get(name), 1.0, 1e-3);
        }
    }
}

fn a_restored_state_continues_as_before(rig: &Rig) {
    continue_twice(rig, rig.backend);
}

fn a_run_changes_its_back_end(rig: &Rig) {
    continue_twice(rig, Backend::Cpu);
    continue_twice(&Rig::CPU, rig.backend);
}

fn commands_carry_bodies_and_heat_atoms(rig: &Rig) {
    let mut live = LiveSimulation::new(&pond(), &rig.options(), true).unwrap();
    live.command(Command::Carry { point: [0.7, 0.2, 0.0] }).unwrap();
    live.command(Command::MoveTo { point: [0.4, 0.45, 0.0] }).unwrap();
    live.simulation.advance_to(1.5).unwrap();
    let row = live.simulation.measure().unwrap();
    assert_near(
        "a carried body's distance from the tool",
        (row.get("b.x") - 0.4).hypot(row.get("b.y") - 0.45),
        0.0,
        0.03,
    );
    assert!(
        live.command(Command::Temperature(1.0)).is_err()
            && live.command(Command::Viscosity(f64::NAN)).is_err()
    );

    for command in
        [Command::Temperature(3.0), Command::Heat { point: [4.0; 3], radius: 99.0, temperature: 3.0 }]
    {
        let mut live = LiveSimulation::new(&melt(5, &[]), &rig.options(), true).unwrap();
        live.command(command).unwrap();
        advance_by(&mut live, 1000);
        // The temperature of 500 atoms fluctuates by 4%.
        assert_near("temperature", live.simulation.measure().unwrap().get("temperature"), 3.0, 0.45);
    }
}

fn render_particles(
    rig: &Rig,
    scene: &Scene,
    color_by: ColorBy,
    max_particles: usize,
) -> Vec<RenderParticle> {
    let frame = LiveSimulation::new(scene, &rig.options(), false)
        .unwrap()
        .render_frame(&RenderRequest::new(color_by, max_particles))
        .unwrap();
    let RenderParticles::Host(particles) = frame.particles else { panic!("no memory is shared") };
    particles
}

fn render_particles_carry_the_right_values(rig: &Rig) {
    let average = |scene: &Scene, color_by| {
        mean(render_particles(rig, scene, color_by, 1 << 20).iter().map(|particle| particle.value.into()))
    };
    let crystal = melt(6, &[]);
    assert_near("neighbors in fcc", average(&crystal, ColorBy::Coordination), 12.0, 1e-9);
    assert_near("number density", average(&crystal, ColorBy::Density), 0.8442, 0.04);
    assert_near("pair energy", average(&crystal, ColorBy::Energy), -6.7733684, 1e-5);
    assert!((300..=400).contains(&render_particles(rig, &crystal, ColorBy::Speed, 400).len()));
    let spinning = tank("[1, 1]", 0.02, &["gravity=[0, 0]", "fill.0={ velocity = ['0.5 - y', 'x - 0.5'] }"]);
    assert_near("vorticity of a rigid rotation", average(&spinning, ColorBy::Vorticity), 2.0, 1e-3);
    let dyed = render_particles(
        rig,
        &tank("[1, 1]", 0.02, &["gravity=[0, 0]", "fill.0.dye=x"]),
        ColorBy::Dye,
        1 << 20,
    );
    assert!(dyed.iter().all(|particle| (particle.value - particle.position[0]).abs() < 1e-4));
}
