//! Commands, recordings, going back, and the dots that a renderer is given.

use meniscus_engine::view::{ColorBy, LiveSimulation, RenderParticle, RenderParticles, RenderRequest};
use meniscus_engine::{Backend, Command, Scene};

use crate::fluid::{tank, water};
use crate::rig::{Rig, RowValues, assert_near, mean, melt, scene};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    a_recording_replays_to_the_bit,
    a_saved_state_goes_on_as_it_did,
    commands_do_what_they_say,
    dots_carry_the_right_values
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

fn run_on(live: &mut LiveSimulation, steps: u64) {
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
    for (scene, commands) in [(pond(), in_water), (scene("argon", &[]), among_atoms)] {
        let mut live = LiveSimulation::new(&scene, &rig.options(), true).unwrap();
        for command in commands {
            live.command(command).unwrap();
            run_on(&mut live, 23);
        }
        let (text, is_exact) = live.recording("{ zoom = 2 }").unwrap();
        let mut replay = rig.start(&Scene::parse(&text).unwrap());
        replay.advance(10_000).unwrap();
        assert!(is_exact && replay.snapshot().unwrap() == live.simulation.snapshot().unwrap(), "{text}");
    }
}

/// Runs on from a saved state on the rig's back end, and again on `backend`.
fn go_on_twice(rig: &Rig, backend: Backend) {
    for scene in [pond(), melt(5, &[])] {
        let mut live = LiveSimulation::new(&scene, &rig.options(), true).unwrap();
        live.command(Command::Grab { point: [0.3, 0.18, 0.0], radius: 0.1 }).unwrap();
        live.command(Command::MoveTo { point: [0.4, 0.4, 0.0] }).unwrap();
        run_on(&mut live, 40);
        let saved = live.save().unwrap();
        run_on(&mut live, 30);
        let first = live.simulation.measure().unwrap();
        live.command(Command::Gravity([0.0, 3.0, 0.0])).unwrap();
        live.restore(&saved, backend).unwrap();
        run_on(&mut live, 30);
        let again = live.simulation.measure().unwrap();
        assert_eq!((again.step(), live.simulation.backend()), (70, backend));
        for name in ["kinetic", "potential"] {
            assert_near(name, again.get(name) / first.get(name), 1.0, 1e-3);
        }
    }
}

fn a_saved_state_goes_on_as_it_did(rig: &Rig) {
    go_on_twice(rig, rig.backend);
}

fn a_run_changes_its_back_end(rig: &Rig) {
    go_on_twice(rig, Backend::Cpu);
    go_on_twice(&Rig::CPU, rig.backend);
}

fn commands_do_what_they_say(rig: &Rig) {
    let mut live = LiveSimulation::new(&pond(), &rig.options(), true).unwrap();
    live.command(Command::Carry { point: [0.7, 0.2, 0.0] }).unwrap();
    live.command(Command::MoveTo { point: [0.4, 0.45, 0.0] }).unwrap();
    live.simulation.advance_to(1.5).unwrap();
    let row = live.simulation.measure().unwrap();
    assert_near(
        "a carried body's way from the tool",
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
        run_on(&mut live, 1000);
        // 500 atoms scatter by 4%.
        assert_near("temperature", live.simulation.measure().unwrap().get("temperature"), 3.0, 0.45);
    }
}

fn dots(rig: &Rig, scene: &Scene, tint: ColorBy, most: usize) -> Vec<RenderParticle> {
    let sketch = LiveSimulation::new(scene, &rig.options(), false)
        .unwrap()
        .render_frame(&RenderRequest { color_by: tint, max_particles: most, shared: None })
        .unwrap();
    let RenderParticles::Host(dots) = sketch.particles else { panic!("no memory is shared") };
    dots
}

fn dots_carry_the_right_values(rig: &Rig) {
    let average =
        |scene: &Scene, tint| mean(dots(rig, scene, tint, 1 << 20).iter().map(|dot| dot.value.into()));
    let crystal = melt(6, &[]);
    assert_near("neighbors in fcc", average(&crystal, ColorBy::Coordination), 12.0, 1e-9);
    assert_near("number density", average(&crystal, ColorBy::Density), 0.8442, 0.04);
    assert_near("pair energy", average(&crystal, ColorBy::Energy), -6.7733684, 1e-5);
    assert!((300..=400).contains(&dots(rig, &crystal, ColorBy::Speed, 400).len()));
    let spinning = tank("[1, 1]", 0.02, &["gravity=[0, 0]", "fill.0={ velocity = ['0.5 - y', 'x - 0.5'] }"]);
    assert_near("vorticity of a rigid turn", average(&spinning, ColorBy::Vorticity), 2.0, 1e-3);
    let dyed = dots(rig, &tank("[1, 1]", 0.02, &["gravity=[0, 0]", "fill.0.dye=x"]), ColorBy::Dye, 1 << 20);
    assert!(dyed.iter().all(|dot| (dot.value - dot.position[0]).abs() < 1e-4));
}
