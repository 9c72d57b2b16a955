//! Tests of the user interface, with no window.

use egui::{Event, Key, Modifiers, PointerButton, pos2};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use glam::Vec3;
use meniscus_engine::internal::{BUILTINS, LARGEST_BUILTIN};
use meniscus_engine::view::LiveSimulation;
use meniscus_engine::{Backend, Command, Options, Scene};

use super::*;
use crate::session::{Curve, LiveStatus, SessionError};

type UiHarness = Harness<'static, (Interface, SessionStatus, Vec<Request>)>;

/// The interface on the scene `pool`. Picking finds water in the left half of the picture, and nothing
/// elsewhere.
fn harness() -> UiHarness {
    let live = LiveSimulation::new(
        &Scene::builtin("pool").unwrap(),
        &Options::default().backend(Backend::Cpu),
        true,
    )
    .unwrap();
    let scene_info = Arc::new(live.scene_info.clone());
    let mut interface = Interface::default();
    let live = LiveStatus {
        step: 0,
        particles: live.particles(),
        backend: Backend::Cpu,
        device: live.device().into(),
        unavailable: Vec::new(),
        controls: live.controls(),
        is_fitted: true,
        steps_per_second: 0.0,
        time_per_second: 0.0,
    };
    let status = SessionStatus { is_running: true, speed: 1.0, live: Some(live), ..SessionStatus::default() };
    interface.set_scene(&scene_info, &status);
    let show = |ui: &mut Ui, (interface, status, requests): &mut (Interface, SessionStatus, Vec<Request>)| {
        let pick = &mut |at: Vec2| {
            if at.x < 0.5 { Pick::Particles(Vec3::new(0.4, 0.4, 0.25)) } else { Pick::Nothing }
        };
        requests.extend(interface.show(ui, status, Canvas { texture: Default::default(), pick }));
    };
    Harness::builder().with_size([1280.0, 800.0]).build_ui_state(show, (interface, status, Vec::new()))
}

fn requests(harness: &mut UiHarness) -> Vec<Request> {
    harness.run_steps(3);
    std::mem::take(&mut harness.state_mut().2)
}

#[test]
fn buttons_and_keys_ask_for_what_they_name() {
    let mut harness = harness();
    harness.key_press(Key::Space);
    assert_eq!(requests(&mut harness), [Request::Run(false)]);
    for (label, request) in [
        ("Pause", Request::Run(false)),
        ("Step", Request::Step),
        ("Reset", Request::Reset),
        ("CUDA", Request::Backend(Backend::Cuda)),
        ("wgpu", Request::Backend(Backend::Wgpu)),
    ] {
        harness.get_by_label(label).click();
        assert_eq!(requests(&mut harness), [request]);
    }
}

#[test]
fn the_gallery_opens_a_scene_and_closes() {
    let mut harness = harness();
    harness.get_by_label("Scenes…").click();
    harness.run_steps(3);
    harness.get_by_label("Open dam-break").click();
    assert_eq!(requests(&mut harness), [Request::Open("dam-break".into())]);
    assert!(harness.query_by_label("Open dam-break").is_none());
}

#[test]
fn the_gallery_has_every_scene_that_a_window_can_run() {
    assert_eq!(gallery::title("dam-break"), "A dam breaks against a box");
    for (name, text) in BUILTINS {
        let entries = gallery::GROUPS.iter().flat_map(|group| group.1).filter(|entry| entry.0 == name);
        assert_eq!(
            entries.count(),
            usize::from(name != LARGEST_BUILTIN && !text.contains("\n[sweep")),
            "{name}"
        );
    }
}

#[test]
fn a_playback_offers_the_plots_of_its_run() {
    let mut harness = harness();
    let curve =
        |name: &str, is_gauge| Curve { name: name.into(), is_gauge, points: vec![[0.0, 1.0], [1.0, 2.0]] };
    let status = &mut harness.state_mut().1;
    status.live = None;
    status.stored_curves = [curve("kinetic", false), curve("pier.x", true), curve("pier.z", true)].into();
    harness.run_steps(3);
    harness.get_by_label("pier").click();
    harness.run_steps(3);
    assert!(harness.query_by_label("pier.z").is_some() && harness.query_by_label("kinetic").is_none());
}

#[test]
fn a_blow_up_offers_the_last_good_state() {
    let mut harness = harness();
    harness.state_mut().1.error = Some(SessionError { message: "unstable".into(), last_good: Some(1.5) });
    harness.run_steps(3);
    harness.get_by_label("Go back to 1.5 s").click();
    assert_eq!(requests(&mut harness), [Request::Rewind]);
}

#[test]
fn a_drag_moves_either_the_water_or_the_camera() {
    for (x, button, is_tool) in [
        (600.0, PointerButton::Primary, true),
        (1100.0, PointerButton::Primary, false),
        (600.0, PointerButton::Secondary, false),
    ] {
        let mut harness = harness();
        let camera = |harness: &UiHarness| harness.state().0.view.as_ref().map(|view| view.camera);
        let before = camera(&harness);
        let ends = [pos2(x, 500.0), pos2(x, 300.0)];
        let click = |pos, pressed| Event::PointerButton { pos, button, pressed, modifiers: Modifiers::NONE };
        [click(ends[0], true), Event::PointerMoved(ends[1]), click(ends[1], false)]
            .into_iter()
            .for_each(|event| harness.event(event));
        match requests(&mut harness)[..] {
            [
                Request::Command(Command::Grab { point: from, .. }),
                Request::Command(Command::MoveTo { point: to }),
                Request::Command(Command::Release),
            ] => {
                assert!(is_tool && to[2] > from[2] && camera(&harness) == before)
            }
            ref other => assert!(!is_tool && other.is_empty() && camera(&harness) != before, "{other:?}"),
        }
    }
}

#[test]
fn the_first_camera_shows_the_whole_box_at_any_window_shape() {
    for (name, target) in [("pool", None), ("pool", Some("[0.1, 0.7, 0]")), ("sloshing", Some("[0, 0]"))] {
        let mut scene = Scene::builtin(name).unwrap();
        target.into_iter().for_each(|target| scene.set("view.target", target).unwrap());
        let scene_info =
            LiveSimulation::new(&scene, &Options::default().backend(Backend::Cpu), true).unwrap().scene_info;
        let camera = Camera::new(&scene_info);
        for size in [Vec2::new(1600.0, 300.0), Vec2::new(1000.0, 760.0), Vec2::new(300.0, 1200.0)] {
            let view = camera.projection(size);
            let farthest_out = (0..8).fold(0.0, |most: f32, corner: u32| {
                let fractions = Vec3::from_array([1, 2, 4].map(|bit| f32::from(corner & bit != 0)));
                let offset = scene_info.cell.as_mat3() * fractions - view.eye;
                let depth = if camera.is_2d() { 1.0 } else { offset.dot(view.forward) };
                let seen = Vec2::new(offset.dot(view.right), offset.dot(view.up)) / (view.half_size * depth);
                most.max(seen.abs().max_element())
            });
            assert!((0.7..1.0).contains(&farthest_out), "{name} at {size}: {farthest_out}");
        }
    }
}
