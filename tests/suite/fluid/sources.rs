//! Inlets, outlets and interactive tools, and the bitwise reproducibility of runs that use them all.

use meniscus_engine::{Command, Frame, Observables, Options, Scene, Simulation};

use super::{G, record, tank, water};
use crate::rig::{Rig, RowValues, assert_contains, assert_near, mean, scene};
use crate::{Test, named};

pub const TESTS: [Test; 10] = named![
    an_inlet_delivers_its_rate,
    a_submerged_inlet_raises_the_level,
    a_long_inflow_keeps_the_pressure_hydrostatic,
    a_grab_lifts_the_surface_and_its_work_is_counted,
    a_low_grab_holds_a_mound_that_reaches_it,
    no_tool_motion_makes_a_run_unstable,
    an_unstable_run_is_explained,
    threads_and_output_intervals_change_no_bit,
    the_skin_changes_only_the_rounding,
    a_pressure_gauge_lags_by_its_response_time,
];
pub const ON_GPU: [Test; 1] = named![the_gpu_agrees_with_the_cpu];

fn an_inlet_delivers_its_rate(rig: &Rig) {
    let mut simulation =
        rig.start(&scene("faucet", &["fluid.spacing=10 mm", "outlet.0.shape.cylinder.radius=0.03"]));
    let rows = record(&mut simulation, 0.5, 2.0);
    assert_near("inflow over the stated", rows[3].get("inflow") / 1.2e-3, 1.0, 0.02);
    assert!(rows[3].get("outflow") > 5e-5);
    rows.iter().for_each(|row| {
        assert_near("balance", row.get("inflow") - row.get("outflow") - row.get("volume"), 0.0, 1e-10)
    });
    simulation.advance_to(2.2).unwrap();
    let frame = simulation.snapshot().unwrap();
    assert!(
        frame.ids().is_sorted()
            && frame.field("dye").unwrap().is_sorted()
            && frame.field("dye").unwrap().last() == Some(&1.0)
    );
}

fn a_submerged_inlet_raises_the_level(rig: &Rig) {
    for x in [0.0, 0.3] {
        let inlet = format!(
            "inlet.0={{ position = [{x}, 0.1], direction = [1, 0], size = 0.08, flow_rate = 0.04, stop = 4 }}"
        );
        let mut simulation = rig.start(&tank(
            "[1, 0.7]",
            0.02,
            &[&water(0.24, 2), &inlet, "fluid.viscosity=2", "gauge.level.height=0.5"],
        ));
        simulation.advance_to(8.0).unwrap();
        let level = mean(record(&mut simulation, 0.02, 12.0).iter().map(|row| row.get("level")));
        assert_near(&format!("level with an inlet at {x}"), level, 0.4, 0.005);
    }
}

fn energy(row: &Observables) -> f64 {
    row.kinetic() + row.potential() + row.get("elastic")
}

/// The surface is an equipotential, so it is as high under the tool as that has been lifted.
fn a_low_grab_holds_a_mound_that_reaches_it(rig: &Rig) {
    let gauges = "gauge={ top.height = [0.6], flank.height = [0.7], far.height = [1.0] }";
    let mut simulation =
        rig.start(&tank("[1.2, 0.6]", 0.0125, &[&water(0.3, 2), "fluid.preset=interactive", gauges]));
    simulation.apply(Command::Grab { point: [0.6, 0.3, 0.0], radius: 0.1 }).unwrap();
    for k in 1..=100 {
        simulation.apply(Command::MoveTo { point: [0.6, 0.3 + 0.0007 * f64::from(k), 0.0] }).unwrap();
        simulation.advance_to(0.01 * f64::from(k)).unwrap();
    }
    let rows = super::record(&mut simulation, 0.05, 3.0);
    let rise = |gauge: &str| crate::rig::mean(rows.iter().map(|row| row.get(gauge) - row.get("far")));
    assert_near("height of the mound", rise("top"), 0.07, 0.0125);
    assert!((0.01..0.05).contains(&rise("flank")), "its flank has risen by {} m", rise("flank"));
}

fn a_grab_lifts_the_surface_and_its_work_is_counted(rig: &Rig) {
    let mut simulation = rig.start(&tank("[1, 1]", 0.0125, &[&water(0.3, 2), "fluid.preset=interactive"]));
    let first = simulation.measure().unwrap();
    simulation.apply(Command::Grab { point: [0.5, 0.27, 0.0], radius: 0.1 }).unwrap();
    for k in 1..=80 {
        simulation.apply(Command::MoveTo { point: [0.5, 0.27 + 0.005 * f64::from(k), 0.0] }).unwrap();
        simulation.advance_to(0.01 * f64::from(k)).unwrap();
    }
    let held = |simulation: &mut Simulation| {
        simulation.snapshot().unwrap().positions().iter().filter(|point| point[1] > 0.55).count() as f64
            * 0.0125f64.powi(2)
    };
    let last = simulation.measure().unwrap();
    assert_near(
        "share of the ball that is lifted",
        held(&mut simulation) / (std::f64::consts::PI * 0.01),
        0.7,
        0.3,
    );
    // The rest is lost to numerical friction in the neck.
    assert_near(
        "energy gained over the work",
        (energy(&last) - energy(&first)) / last.get("work"),
        0.85,
        0.15,
    );
    simulation.apply(Command::Release).unwrap();
    simulation.advance_to(1.1).unwrap();
    assert_eq!(held(&mut simulation), 0.0);
    assert!(rig.start(&scene("melt", &[])).apply(Command::Viscosity(1.0)).unwrap_err().is_bad_input());
    assert!(simulation.apply(Command::MoveTo { point: [f64::NAN; 3] }).unwrap_err().is_bad_input());
}

fn no_tool_motion_makes_a_run_unstable(rig: &Rig) {
    let body = "solid.0={ density = 300, shape.sphere = { center = [0.7, 0.3], radius = 0.08 } }";
    for (preset, fill) in
        [("interactive", &*water(0.3, 2)), ("accurate", &water(0.3, 2)), ("interactive", "fill.0={}")]
    {
        let mut simulation =
            rig.start(&tank("[1, 0.6]", 0.02, &[fill, body, &format!("fluid.preset={preset}")]));
        let noise = |k: u32| (f64::from(k) * 12.9898).sin().mul_add(43758.5453, 1e5).fract();
        for k in 0..240 {
            let point = [1.6 * noise(k) - 0.3, 0.9 * noise(k + 500) - 0.3, 0.0];
            let radius = [0.03, 0.15, 0.4, 5.0][k as usize / 60];
            let command = match k % 60 {
                0 => Command::Grab { point: [0.5, 0.2, 0.0], radius },
                20 => Command::Push { point: [0.1, 0.1, 0.0], radius },
                35 => Command::Stir { point: [0.9, 0.1, 0.0], radius },
                55 if k < 60 => Command::Pour { point: [0.3, 0.1, 0.0], radius },
                _ if k % 7 == 0 => Command::MoveTo { point: [1e6, -1e6, 0.0] },
                _ => Command::MoveTo { point },
            };
            simulation.apply(command).unwrap();
            simulation.advance(25).unwrap_or_else(|error| panic!("{preset}, {fill}, {k}: {error}"));
            assert!(
                simulation
                    .snapshot()
                    .unwrap()
                    .positions()
                    .iter()
                    .all(|&[x, y, _]| (0.0..1.0).contains(&x) && (0.0..0.6).contains(&y))
            );
        }
    }
}

/// Volume errors accumulate around an inlet. Uncorrected, they would compact the particles on the floor
/// without raising the pressure.
fn a_long_inflow_keeps_the_pressure_hydrostatic(rig: &Rig) {
    let inlet = "inlet.0={ position = [0.2, 0.06], direction = [0, 1], size = 0.06, flow_rate = 0.006 }";
    let overrides = [
        &*water(0.2, 2),
        inlet,
        "fluid.preset=interactive",
        "gauge={ h.height = 0.05, p.pressure = [0.05, 0] }",
    ];
    let rows = record(&mut rig.start(&tank("[0.4, 0.5]", 0.01, &overrides)), 0.1, 6.0);
    let ratio = mean(rows[50..].iter().map(|row| row.get("p") / (1000.0 * G * row.get("h"))));
    assert_near("the floor's pressure over ρgh", ratio, 1.0, 0.02);
}

fn an_unstable_run_is_explained(rig: &Rig) {
    let dir = crate::rig::TestDir::new();
    let piston = "solid.0={ shape.box = { min = [-1, -1], max = [0.1, 2] }, motion.sine = { amplitude = [0.85, 0], period = 4 } }";
    dir.write("press.toml", tank("[1, 0.3]", 0.025, &["fill.0={}", piston, "output.every=0.05"]).to_string());
    let reply = dir.run(rig, "press.toml", "out", &[]).expect_status(1);
    assert_contains(
        &reply.stderr,
        &["unstable at 0.", "particle ", " at (", "may be squeezing", "last-good.vtp"],
    );
    assert!(dir.table("out/thermo.csv").len() > 3 && dir.json("out/summary.json")["status"] == "failed");
}

/// Everything at once: a body, a paddle, two inlets, an outlet, a tool, surface tension and a periodic side.
fn busy_scene() -> Scene {
    let overrides = [
        &*water(0.15, 3),
        "box.boundary={ y = 'periodic', z = ['wall', 'open'] }",
        "fluid={ spacing = 0.02, surface_tension = 1, preset = 'interactive', viscosity = 1 }",
        "solid.0={ name = 'b', density = 500, shape.sphere = { center = [0.35, 0.02, 0.15], radius = 0.06 } }",
        "solid.1={ shape.box = { min = [0.04, 0.05, 0.03], max = [0.08, 0.2, 0.2] }, motion.sine = { angle = [0, '15 deg', 0], period = 0.5 } }",
        "inlet.0={ position = [0.2, 0.1, 0.3], direction = [0, 0, -1], radius = 0.04, flow_rate = 0.008 }",
        "inlet.1={ position = [0.6, 0.22, 0.06], direction = [-1, 0, 0], radius = 0.04, profile = 'parabolic', velocity = '0.5 * cos(20 * t)' }",
        "outlet.0.shape.sphere={ center = [0.55, 0.1, 0], radius = 0.05 }",
        "tool.0={ action = 'stir', position = [0.5, 0.2, 0.12], radius = 0.06 }",
        "gauge={ b.pose = 'b', f.force = 'box', h.height = [0.3, 0.2], p.pressure = [0.45, 0.1, 0.04], u.velocity = [0.5, 0.17, 0.1] }",
        "stage=[{ duration = 0.1 }, { steps = 80 }]",
    ];
    tank("[0.6, 0.3, 0.4]", 0.02, &overrides)
}

fn finish(options: &Options, every: u64) -> (Observables, Frame) {
    crate::reproducibility::finish(&busy_scene(), options, every)
}

fn threads_and_output_intervals_change_no_bit(rig: &Rig) {
    let plain = finish(&rig.options(), u64::MAX);
    assert!(plain.0.get("inflow") > 0.0 && plain.0.get("outflow") > 0.0 && plain.0.get("work") != 0.0);
    for (threads, every) in [(2, 1), (5, 7)] {
        assert!(
            finish(&rig.options().threads(threads), every) == plain,
            "{threads} threads, a report every {every}"
        );
    }
}

/// A skin so wide that the lists are hardly ever rebuilt must give the same results. A missed pair
/// would show.
fn the_skin_changes_only_the_rounding(rig: &Rig) {
    // Two drops meet across a periodic side of a box that wraps around the cell grid many times.
    let drops = [
        "box.boundary=periodic",
        "gravity=[0, 0]",
        "fill.0={ region.box = { min = [0.02, 50], max = [0.4, 50.3] }, velocity = [-1, 0.3] }",
        "fill.1={ region.box = { min = [99.6, 50.1], max = [99.98, 50.4] }, velocity = [1, 0] }",
        "gauge.p.pressure=[0, 50.2]",
    ];
    for (scene, end) in [(busy_scene(), 0.1), (tank("[100, 100]", 0.01, &drops), 0.06)] {
        let [usual, wide] = [rig.options(), rig.options().skin(0.9)]
            .map(|options| record(&mut Simulation::new(&scene, &options).unwrap(), end, end).remove(0));
        for name in ["kinetic", "elastic", "p"] {
            assert_near(name, usual.get(name) / wide.get(name), 1.0, 5e-3);
        }
    }
}

/// A tank is shaken up and down, and read by a gauge without a response time and by a slow one.
fn a_pressure_gauge_lags_by_its_response_time(rig: &Rig) {
    let overrides = [
        &*water(0.3, 2),
        "box.motion.sine={ amplitude = [0, 0.02], period = 0.6, ramp = 0.6 }",
        "gauge={ quick = { pressure = [0.2, 0.05], response = 0 }, slow = { pressure = [0.2, 0.05], response = '0.1 s' } }",
    ];
    let mut simulation = rig.start(&tank("[0.4, 0.5]", 0.02, &overrides));
    let first = simulation.measure().unwrap();
    assert_near("a slow gauge starts right", first.get("slow") / (1000.0 * G * 0.25), 1.0, 0.01);
    let mut expected = first.get("quick");
    let mut time = 0.0;
    let mut widest = 0.0f64;
    while time < 1.0 {
        simulation.advance(1).unwrap();
        let row = simulation.measure().unwrap();
        expected += (row.get("quick") - expected) * (1.0 - ((time - row.time()) / 0.1).exp());
        (time, widest) = (row.time(), widest.max((row.get("quick") - row.get("slow")).abs()));
        assert!((row.get("slow") / expected - 1.0).abs() < 2e-3, "{row:?}, not {expected}");
    }
    assert!(widest > 200.0, "the two never differed by more than {widest} Pa");
}

fn the_gpu_agrees_with_the_cpu(rig: &Rig) {
    let [gpu, cpu] = [rig, &Rig::CPU].map(|rig| record(&mut rig.start(&busy_scene()), 0.01, 0.25));
    for name in ["kinetic", "potential", "work", "inflow", "outflow", "b.z", "f.z", "h", "p", "u.x"] {
        let [gpu, cpu] = [&gpu, &cpu].map(|rows| mean(rows.iter().map(|row| row.get(name))));
        assert_near(name, gpu / cpu, 1.0, 0.01);
    }
}
