//! Tests of the user interface, with no window.

use egui::{Event, Key, Modifiers, PointerButton, pos2};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use glam::Vec3;
use meniscus_engine::view::LiveSimulation;
use meniscus_engine::{Backend, Command, Options, Scene};

use super::*;
use crate::session::{LiveStatus, SessionError};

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
        cuda_unavailable: None,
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
        ("droplet", Request::Open("droplet".into())),
        ("CUDA", Request::Backend(Backend::Cuda)),
    ] {
        harness.get_by_label(label).click();
        assert_eq!(requests(&mut harness), [request]);
    }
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
