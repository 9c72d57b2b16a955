//! The bottom bar: run, pause, step and reset, the speed and frame sliders, and performance figures.

use egui::{Button, Slider, Ui, vec2};
use meniscus_engine::internal::{counted, grouped, significant};

use super::View;
use crate::session::{PlaybackPosition, Request, SessionStatus};

pub(super) const MIN_SPEED: f64 = 1.0 / 64.0;
pub(super) const MAX_SPEED: f64 = 64.0;

pub(super) fn bar(ui: &mut Ui, status: &SessionStatus, view: Option<&View>) -> Vec<Request> {
    let mut requests = Vec::new();
    ui.add_space(5.0);
    ui.horizontal_wrapped(|ui| {
        let run = if status.is_running { "Pause" } else { "Run" };
        let buttons =
            [(run, Request::Run(!status.is_running)), ("Step", Request::Step), ("Reset", Request::Reset)];
        for (label, request) in buttons {
            requests
                .extend(ui.add(Button::new(label).min_size(vec2(54.0, 0.0))).clicked().then_some(request));
        }
        let Some(view) = view else { return };
        if status.live.is_some() {
            let button = ui
                .button("Save recording")
                .on_hover_text("Saves all that you have done as a scene that replays it");
            requests.extend(button.clicked().then(|| Request::Record(view.to_toml())));
        }
        let mut speed = status.speed;
        let slider = Slider::new(&mut speed, MIN_SPEED..=MAX_SPEED).logarithmic(true).text("speed");
        requests.extend(
            ui.add(slider.custom_formatter(|speed, _| significant(speed, 2)))
                .changed()
                .then_some(Request::Speed(speed)),
        );
        if let Some(PlaybackPosition { mut frame, frame_count }) =
            status.playback.filter(|playback| playback.frame_count > 1)
        {
            ui.spacing_mut().slider_width = (ui.available_size_before_wrap().x - 290.0).max(120.0);
            if ui.add(Slider::new(&mut frame, 0..=frame_count - 1).text("frame")).changed() {
                requests.extend([Request::Run(false), Request::Seek(frame)]);
            }
        }
        ui.separator();
        ui.label(figures(status, view).join("   ·   "));
    });
    ui.add_space(2.0);
    requests
}

fn figures(status: &SessionStatus, view: &View) -> Vec<String> {
    let unit = view.scene_info.unit_names().time;
    let mut figures = vec![format!("t = {:.1$} {unit}", status.time, if status.time < 1.0 { 3 } else { 2 })];
    if let Some(live) = &status.live {
        figures.push(counted(live.particles, "particle"));
        figures.push(match live.steps_per_second.round() as u64 {
            0 => format!("step {}", grouped(live.step)),
            steps => format!("{} steps/s", grouped(steps)),
        });
        figures.extend((live.time_per_second > 0.0).then(|| match view.scene_info.is_fluid {
            true => format!("{:.2} × real time", live.time_per_second),
            false => format!("{} {unit}/s", significant(live.time_per_second, 2)),
        }));
    }
    figures.extend(view.is_shared.then(|| "drawn from GPU memory".into()));
    figures.extend((view.drawn_fraction < 1.0).then(|| {
        format!("thinned: 1 in {} is drawn", significant(f64::from(view.drawn_fraction).recip(), 2))
    }));
    figures
}
