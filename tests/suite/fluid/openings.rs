//! Inlets whose flow varies or reverses, outlets that hold a pressure, and tanks that fill up.

use meniscus_engine::Observables;

use super::{G, record, tank, water};
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near, mean, mean_and_variance, scene};
use crate::{Test, named};

pub const TESTS: [Test; 18] = named![
    a_free_jet_has_no_pressure,
    poured_water_has_its_true_level,
    a_running_siphon_keeps_its_prime,
    a_constriction_raises_the_speed_of_sound_through_a_resume,
    pumping_into_a_sealed_chamber_stops_the_run,
    a_hydrograph_fills_a_tank_and_drains_it_again,
    a_negative_flow_rate_is_drawn_off_in_full,
    a_flow_that_hovers_around_zero_adds_no_water,
    an_inlet_moves_with_its_tank,
    a_parabolic_inlet_needs_no_entrance_length,
    two_pressures_drive_a_poiseuille_flow,
    a_duct_between_two_pressures_does_not_resonate,
    a_pulsating_pipe_stays_full,
    a_reservoir_level_calms_the_waves_in_its_tank,
    an_inlet_partly_below_the_floor_gives_its_flow_rate,
    a_submerged_inlet_does_not_ring_the_tank,
    a_closed_tank_that_is_full_stops_the_run,
    a_reversing_outlet_resumes_with_the_same_bits,
];
pub const ONCE: [Test; 2] = named![bad_openings_are_refused, doubtful_tables_give_a_warning];

fn a_free_jet_has_no_pressure(rig: &Rig) {
    for width in [0.06, 0.2] {
        let inlet = format!(
            "inlet.0={{ position = [0.2, 0.8], direction = [0, -1], size = {width}, velocity = 0.5 }}"
        );
        let overrides = ["box.boundary=open", &inlet, "gauge.p.pressure=[0.2, 0.65]"];
        let rows = record(&mut rig.start(&tank("[0.4, 1]", 0.02, &overrides)), 0.02, 1.0);
        let head = mean(rows.iter().map(|row| row.get("p").abs())) / (1000.0 * G);
        assert_near("pressure head in the jet, in spacings", head / 0.02, 0.0, 2.0);
    }
}

/// The jet thins to one particle before it lands.
fn poured_water_has_its_true_level(rig: &Rig) {
    let tap =
        "inlet.0={ position = [0.2, 0.45], direction = [0, -1], size = 0.06, flow_rate = 0.03, stop = 2 }";
    let row = record(&mut rig.start(&tank("[0.4, 0.7]", 0.02, &[tap])), 6.0, 6.0).remove(0);
    let level = 2.0 * row.potential() / (1000.0 * G * row.get("volume"));
    assert_near("level", level, row.get("volume") / 0.4, 0.005);
}

/// The duct has square corners, behind which the flow separates under suction.
fn a_running_siphon_keeps_its_prime(rig: &Rig) {
    let text = "box = { size = [1.2, 0.9], boundary = { x = 'wall', y = ['open', 'wall'] } }
        fluid.spacing = 0.01
        solid = [
            { shape.box = { min = [0, 0.3], max = [0.96, 0.34] } },
            { shape.box = { min = [0.96, 0.1], max = [1.0, 0.72] } },
            { shape.box = { min = [0.86, 0.42], max = [0.9, 0.78] } },
            { shape.box = { min = [0.86, 0.78], max = [1.1, 0.82] } },
            { shape.box = { min = [1.06, 0.1], max = [1.1, 0.78] } },
        ]
        fill = [
            { region.box = { min = [0, 0.34], max = [0.96, 0.64] } },
            { region.box = { min = [0.9, 0.64], max = [1.06, 0.78] } },
            { region.box = { min = [1.0, 0.1], max = [1.06, 0.64] } },
        ]
        gauge = { crest.pressure = [0.98, 0.75], u.velocity = [1.03, 0.25] }
        stage = [{ duration = 1 }]";
    let rows = record(&mut rig.start(&scene(text, &[])), 0.02, 0.9);
    let late = |name| mean(rows[35..].iter().map(|row| row.get(name)));
    // The outlet is 0.65 m below the crest, and about 0.47 m below the surface. An entrance and two miter
    // bends lose about two velocity heads.
    assert_near("pressure head at the crest", late("crest") / (1000.0 * G), -0.55, 0.1);
    assert_near("speed", -late("u.y"), (2.0 * G * 0.47 / 3.0).sqrt(), 0.3);
}

/// An inlet pumps into a chamber behind a wall, which has a slot of this height at its foot.
fn chamber(slot: f64) -> String {
    format!(
        "gravity = [0, 0]
         box = {{ size = [0.5, 0.3], boundary = {{ x = ['wall', 'open'], y = 'slip_wall' }} }}
         fluid.spacing = 0.015
         fill = [{{ region.box = {{ min = [0, 0], max = [0.3, 0.3] }} }}]
         inlet = [{{ position = [0, 0.15], direction = [1, 0], size = 0.3, velocity = 0.2 }}]
         solid = [{{ name = 'wall', shape.box = {{ min = [0.3, {slot}], max = [0.39, 0.3] }} }}]
         gauge = {{ p.pressure = [0.1, 0.2], load.force = 'wall' }}
         stage = [{{ duration = 1000 }}]"
    )
}

fn a_constriction_raises_the_speed_of_sound_through_a_resume(rig: &Rig) {
    let mut simulation = rig.start(&scene(&chamber(0.06), &[]));
    simulation.advance_to(0.8).unwrap();
    let checkpoint = simulation.save().unwrap();
    let rows = record(&mut simulation, 0.1, 4.0);
    let compression = |row: &Observables| 2.0 * row.get("elastic") / (row.get("p") * 0.09);
    assert_near("compression", mean(rows[20..].iter().map(compression)), 0.01, 0.01);
    simulation.restore(&checkpoint).unwrap();
    let again = record(&mut simulation, 0.1, 4.0);
    assert_eq!(again.last().unwrap().get("load.x"), rows.last().unwrap().get("load.x"));
}

fn pumping_into_a_sealed_chamber_stops_the_run(rig: &Rig) {
    let error = rig.start(&scene(&chamber(0.0), &[])).advance_to(10.0).unwrap_err();
    assert_contains(&error.to_string(), &["no way out"]);
}

fn a_hydrograph_fills_a_tank_and_drains_it_again(rig: &Rig) {
    let dir = TestDir::new();
    let file = dir.write("flood.csv", "t (s),flow_rate (m^2/s)\n0,0\n1,0.03\n2,0\n3,-0.03\n4,0\n");
    let inlet = format!(
        "inlet.0={{ position = [0, 0.1], direction = [1, 0], size = 0.12, flow_rate.file = {file} }}"
    );
    let mut simulation = rig.start(&tank("[0.5, 0.5]", 0.02, &[&water(0.3, 2), &inlet]));
    let rows = record(&mut simulation, 2.0, 4.0);
    // The flow is counted in whole layers of particles.
    let layer = 0.12 * 0.02;
    assert_near("volume at the peak", rows[0].get("volume"), 0.18, layer);
    assert_near("volume at the end", rows[1].get("volume"), 0.15, 1.5 * layer);
    assert_near(
        "balance",
        rows[1].get("volume") - rows[1].get("inflow") + rows[1].get("outflow"),
        0.15,
        1e-5,
    );
}

fn a_negative_flow_rate_is_drawn_off_in_full(rig: &Rig) {
    let inlet = "inlet.0={ position = [0, 0.1], direction = [1, 0], size = 0.12, flow_rate = -0.05 }";
    let rows = record(&mut rig.start(&tank("[1, 0.6]", 0.02, &[&water(0.5, 2), inlet])), 1.0, 4.0);
    assert_near("flow rate", (rows[3].get("outflow") - rows[0].get("outflow")) / 3.0, 0.05, 0.001);
}

/// The smaller stroke is a hundredth of a spacing, and the larger a quarter.
fn a_flow_that_hovers_around_zero_adds_no_water(rig: &Rig) {
    for speed in [0.002, 0.05] {
        let inlet = format!(
            "inlet.0={{ position = [0, 0.1], direction = [1, 0], size = 0.2, velocity = '{speed} * cos(20 * t)' }}"
        );
        let rows = record(&mut rig.start(&tank("[0.3, 0.3]", 0.02, &[&water(0.2, 2), &inlet])), 3.0, 3.0);
        assert_near("volume", rows[0].get("volume"), 0.06, 1e-5);
    }
}

fn an_inlet_moves_with_its_tank(rig: &Rig) {
    let inlet = "inlet.0={ position = [0, 0.1], direction = [1, 0], size = 0.12, flow_rate = 0.0116 }";
    let motion = "box.motion.sine={ amplitude = [0.3, 0], period = 3 }";
    let row = record(&mut rig.start(&tank("[0.5, 0.6]", 0.02, &[&water(0.3, 2), inlet, motion])), 3.0, 3.0)
        .remove(0);
    assert_eq!(row.get("outflow"), 0.0);
    assert_near("volume", row.get("volume"), 0.15 + 0.0348, 0.12 * 0.02);
}

const CHANNEL: [&str; 4] = ["gravity=[0, 0]", "box.boundary=wall", "fluid.viscosity=2", "fill.0={}"];

fn a_parabolic_inlet_needs_no_entrance_length(rig: &Rig) {
    let own = [
        "inlet.0={ position = [0, 0.05], direction = [1, 0], size = 0.1, flow_rate = 0.01, profile = 'parabolic' }",
        "outlet.0={ shape.box = { min = [0.3, 0], max = [0.35, 0.1] }, pressure = 0 }",
        "gauge={ axis.velocity = [0.02, 0.05], side.velocity = [0.02, 0.02] }",
    ];
    let rows =
        record(&mut rig.start(&tank("[0.35, 0.1]", 0.00625, &[&CHANNEL[..], &own].concat())), 0.05, 2.0);
    let speed = |name| mean(rows[20..].iter().map(|row| row.get(name)));
    assert_near("on the axis", speed("axis.x"), 0.15, 0.004);
    assert_near("near the wall", speed("side.x"), 0.15 * 0.64, 0.004);
    assert_near("inflow", rows[39].get("inflow"), 0.02, 0.1 * 0.00625);
}

fn two_pressures_drive_a_poiseuille_flow(rig: &Rig) {
    let own = [
        "inlet.0={ position = [0, 0.05], direction = [1, 0], size = 0.1, pressure = 150 }",
        "outlet.0={ shape.box = { min = [0.6, 0], max = [0.65, 0.1] }, pressure = 50 }",
        "fill.0.pressure=150 - x / 0.006",
        "gauge={ u.velocity = [0.3, 0.05], a.pressure = [0.2, 0.05], b.pressure = [0.4, 0.05] }",
    ];
    let rows =
        record(&mut rig.start(&tank("[0.65, 0.1]", 0.00625, &[&CHANNEL[..], &own].concat())), 0.05, 4.0);
    let steady = |name| mean(rows[60..].iter().map(|row| row.get(name)));
    assert_near("pressure halfway", (steady("a") + steady("b")) / 2.0, 100.0, 3.0);
    let gradient = (steady("a") - steady("b")) / 0.2;
    assert_near("speed over Poiseuille's", steady("u.x") / (gradient * 0.01 / 16.0), 1.0, 0.04);
    // Some of the pressure goes into forming the profile behind the uniform inflow, and undoing it again.
    assert_near("gradient over the mean", gradient / (100.0 / 0.6), 0.95, 0.07);
}

/// At a Reynolds number of 80, viscosity hardly damps the sound between the two ends.
fn a_duct_between_two_pressures_does_not_resonate(rig: &Rig) {
    let own = [
        "fluid.viscosity=0.01",
        "inlet.0={ position = [0, 0.01], direction = [1, 0], size = 0.02, pressure = 3 }",
        "outlet.0={ shape.box = { min = [0.2, 0], max = [0.22, 0.02] }, pressure = 0 }",
        "gauge={ u.velocity = [0.1, 0.01], p.pressure = [0.1, 0.01] }",
    ];
    let rows =
        record(&mut rig.start(&tank("[0.22, 0.02]", 0.00125, &[&CHANNEL[..], &own].concat())), 0.1, 16.0);
    let steady = |name| mean_and_variance(rows[130..].iter().map(|row| row.get(name)));
    // 3 Pa = 12 μ L U / h² + 0.67 ρ U² / 2, with the entrance loss of Shah and London (1978).
    assert_near("speed on the axis", steady("u.x").0, 1.5 * 0.0407, 0.003);
    assert_near("RMS swing of the pressure", steady("p").1.sqrt(), 0.0, 0.3);
}

/// The pipe is under suction for half of each period, and lies in an empty box.
fn a_pulsating_pipe_stays_full(rig: &Rig) {
    let own = [
        "gravity=[0, 0]",
        "box.boundary=open",
        "solid.0={ shape.box = { min = [0.03, 0.03], max = [0.57, 0.05] }, slip = true }",
        "solid.1={ shape.box = { min = [0.03, 0.1], max = [0.57, 0.12] }, slip = true }",
        "fill.0.region.box={ min = [0.05, 0.05], max = [0.55, 0.1] }",
        "inlet.0={ position = [0.05, 0.075], direction = [1, 0], size = 0.05, pressure = '250 * cos(pi * t)' }",
        "outlet.0={ shape.box = { min = [0.55, 0.05], max = [0.58, 0.1] }, pressure = 0, direction = [1, 0] }",
        "gauge.u.velocity=[0.3, 0.075]",
    ];
    let rows = record(&mut rig.start(&tank("[0.6, 0.15]", 0.005, &own)), 0.5, 6.0);
    let least = rows.iter().map(|row| row.get("volume")).fold(f64::INFINITY, f64::min);
    assert_near("least volume", least, 0.025, 0.0005);
    // Δp / (ρ L ω), where each opening adds 2.6 buffer depths to the length.
    let amplitude = 250.0 / (1000.0 * (0.5 + 2.0 * 2.6 * 0.0175) * std::f64::consts::PI);
    assert_near("amplitude", (rows[8].get("u.x") - rows[10].get("u.x")) / 2.0 / amplitude, 1.0, 0.1);
}

fn a_reservoir_level_calms_the_waves_in_its_tank(rig: &Rig) {
    let inlet = "inlet.0={ position = [0, 0.25], direction = [1, 0], size = 0.5, level = 0.3 }";
    let mut simulation =
        rig.start(&tank("[0.8, 0.5]", 0.02, &[&water(0.24, 2), inlet, "gauge.h.height=0.7"]));
    let rows = record(&mut simulation, 0.1, 14.0);
    let (level, variance) = mean_and_variance(rows[110..].iter().map(|row| row.get("h")));
    assert_near("level", level, 0.3, 0.01);
    assert_near("its RMS swing", variance.sqrt(), 0.0, 0.005);
}

fn an_inlet_partly_below_the_floor_gives_its_flow_rate(rig: &Rig) {
    for (height, profile) in [(0.02, "uniform"), (0.06, "parabolic")] {
        let inlet = format!(
            "inlet.0={{ position = [0, {height}], direction = [1, 0], size = 0.2, flow_rate = 0.02, \
             profile = '{profile}' }}"
        );
        let rows = record(&mut rig.start(&tank("[0.5, 0.5]", 0.02, &[&water(0.2, 2), &inlet])), 2.0, 2.0);
        assert_near(profile, rows[0].get("inflow"), 0.04, 0.12 * 0.02);
    }
}

/// As the level rises, the rate at which layers of particles come in passes the tank's lowest acoustic mode.
fn a_submerged_inlet_does_not_ring_the_tank(rig: &Rig) {
    let inlet = "inlet.0={ position = [0, 0.14], direction = [1, 0], size = 0.08, flow_rate = 0.02 }";
    let mut simulation =
        rig.start(&tank("[0.6, 0.8]", 0.02, &[&water(0.4, 2), inlet, "gauge.f.force=y_min"]));
    simulation.advance_to(1.0).unwrap();
    let rows = record(&mut simulation, 0.004, 4.0);
    let (ratio, variance) =
        mean_and_variance(rows.iter().map(|row| -row.get("f.y") / (1000.0 * G * row.get("volume"))));
    assert_near("force on the floor over the weight", ratio, 1.0, 0.015);
    assert_near("its RMS swing", variance.sqrt(), 0.0, 0.02);
}

fn a_closed_tank_that_is_full_stops_the_run(rig: &Rig) {
    let inlet = "inlet.0={ position = [0.15, 0], direction = [0, 1], size = 0.05, flow_rate = 0.02 }";
    let error = rig.start(&tank("[0.3, 0.3]", 0.01, &[&water(0.25, 2), inlet])).advance_to(2.0).unwrap_err();
    assert_contains(&error.to_string(), &["the inflow has filled it at 0.7", "[[outlet]]"]);

    // A tool just stops pouring.
    let tool = "tool.0={ action = 'pour', position = [0.15, 0.28], radius = 0.03 }";
    let mut simulation =
        rig.start(&tank("[0.3, 0.3]", 0.01, &[&water(0.2, 2), tool, "fluid.preset=interactive"]));
    let volume = record(&mut simulation, 3.0, 3.0)[0].get("volume");
    assert_near("volume", volume, 0.09, 0.06 * 0.01);
}

fn a_reversing_outlet_resumes_with_the_same_bits(rig: &Rig) {
    let outlet =
        "outlet.0={ shape.box = { min = [0.4, 0], max = [0.5, 0.4] }, level = '0.2 + 0.05 * sin(8 * t)' }";
    let body = "solid.0={ density = 1010, shape.sphere = { center = [0.15, 0.07], radius = 0.03 } }";
    let mut simulation = rig.start(&tank("[0.5, 0.4]", 0.0125, &[&water(0.2, 2), outlet, body]));
    simulation.advance_to(0.3).unwrap();
    let saved = simulation.save().unwrap();
    let first = record(&mut simulation, 0.8, 0.8).remove(0);
    assert!(first.get("inflow") > 0.002 && first.get("outflow") > 0.002, "{first:?}");
    simulation.restore(&saved).unwrap();
    assert_eq!(record(&mut simulation, 0.8, 0.8).remove(0), first);
}

fn bad_openings_are_refused(_: &Rig) {
    let dir = TestDir::new();
    dir.write("level.csv", "time,stage\n0,0.2\n1,0.3\n");
    dir.write("pressure.csv", "time,level (kPa)\n0,2\n1,3\n");
    for (change, phrase) in [
        ("outlet.0.pressure=0", "`pressure`"),
        ("outlet.0.shape={ sphere = { center = [3.5, 0.1], radius = 0.1 } }", "needs a flat face"),
        ("outlet.0.shape.box.max=[3.6, 0.3]", "several faces"),
        ("outlet.0.direction=[-1, 0]", "no face of the outlet"),
        ("outlet.0.level={ file = 'level.csv' }", "`level`"),
        ("outlet.0.level={ file = 'pressure.csv' }", "is not a known unit of `level`"),
        ("outlet.0.level=level.csv", "level = { file = \"level.csv\" }"),
        ("outlet.0.level=0.2 + x", "the formula uses `x`"),
        ("gravity=[0, 0]", "without gravity there is no level"),
        ("inlet.0.flow_rate=sqrt(1 - t)", "undefined or enormous at 1"),
        ("inlet.0.flow_rate=2 furlongs", "furlongs"),
        ("inlet.0.velocity=1", "`velocity`"),
        ("fluid.contact_angle=60", "a plain number is in radians"),
        ("fluid.cavitation_pressure=2.3 kPa", "relative to the atmosphere"),
        ("box.boundary=slip_wall", "free slip"),
    ] {
        assert_contains(
            &dir.meniscus(&["check", "weir", "--set", change]).expect_status(2).stderr,
            &[phrase],
        );
    }
}

fn doubtful_tables_give_a_warning(_: &Rig) {
    let dir = TestDir::new();
    for (rows, phrase) in [
        ("0,0.02\n1,-9999\n2,0.02\n", "marks missing data"),
        ("86400,0.02\n90000,0.03\n", "after the run has ended"),
    ] {
        dir.write("flood.csv", format!("time,flow_rate\n{rows}"));
        let answer = dir.meniscus(&["check", "weir", "--set", "inlet.0.flow_rate={ file = 'flood.csv' }"]);
        assert_contains(&answer.expect_status(0).stderr, &[phrase]);
    }
}
