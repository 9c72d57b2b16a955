//! The side panel: what to open, display options, physical parameters, the back end and the plots.

use std::ops::RangeInclusive;

use egui::{CollapsingHeader, RichText, Slider, SliderClamping, Ui};
use glam::DVec3;
use meniscus_engine::internal::significant;
use meniscus_engine::view::{COLOR_BY_NAMES, ColorBy, RenderMode, SceneInfo};
use meniscus_engine::{Backend, Command};

use super::{Interface, View, plots};
use crate::session::{LiveStatus, Request, SessionStatus};

fn section<T>(ui: &mut Ui, title: &str, contents: impl FnOnce(&mut Ui) -> Option<T>) -> Option<T> {
    ui.separator();
    CollapsingHeader::new(RichText::new(title).strong())
        .default_open(true)
        .show_unindented(ui, contents)
        .body_returned?
}

impl Interface {
    pub(super) fn panel(&mut self, ui: &mut Ui, status: &SessionStatus) -> Vec<Request> {
        ui.add_space(6.0);
        ui.spacing_mut().slider_width = 88.0;
        ui.label(RichText::new("Meniscus").size(19.0).strong());
        ui.label(self.view.as_ref().and_then(|view| view.scene_info.title.as_deref()).unwrap_or_default());
        ui.horizontal(|ui| {
            self.gallery.is_shown |= ui.button("Scenes…").on_hover_text("The built-in scenes").clicked();
            self.wants_file_dialog |=
                ui.button("Open…").on_hover_text("A scene file, a run's trajectory or a structure").clicked();
        });
        let mut requests = Vec::new();
        let Some(view) = &mut self.view else { return requests };
        section(ui, "Display", |ui| display_controls(ui, view));
        if let Some(live) = &status.live {
            requests.extend(
                section(ui, "Physics", |ui| physics_controls(ui, &view.scene_info, status, live))
                    .map(Request::Command),
            );
            requests.extend(section(ui, "Engine", |ui| backend_controls(ui, &view.scene_info, status, live)));
        }
        if status.live.is_some() || !status.stored_curves.is_empty() {
            section(ui, "Plots", |ui| plots::show(ui, &mut self.plotted, &view.scene_info, status));
        }
        requests
    }
}

fn display_controls(ui: &mut Ui, View { scene_info, style, .. }: &mut View) -> Option<()> {
    if scene_info.is_fluid {
        ui.horizontal(|ui| {
            ui.selectable_value(&mut style.mode, RenderMode::Water, "Water");
            ui.selectable_value(&mut style.mode, RenderMode::Particles, "Particles");
        });
    }
    if style.mode == RenderMode::Water {
        return None;
    }
    if let Some(styles) = &scene_info.atom_styles {
        ui.horizontal(|ui| {
            if styles.chain_count() > 0 {
                ui.checkbox(&mut style.look.draws_ribbons, "Ribbons");
            }
            if styles.has_water() {
                ui.checkbox(&mut style.look.hides_water, "Hide water");
            }
        });
    }
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing = egui::vec2(2.0, 2.0);
        for (name, color_by) in
            COLOR_BY_NAMES.into_iter().filter(|(_, color_by)| scene_info.color_options.contains(color_by))
        {
            if ui.selectable_value(&mut style.particle_color_by, color_by, name).changed() {
                style.fixed_range = None;
            }
        }
    });
    if style.particle_color_by != ColorBy::Species && !style.is_categorical() {
        ui.horizontal(|ui| {
            let mut is_fixed = style.fixed_range.is_some();
            let mut range = style.range();
            let step = f64::from(range[1] - range[0]) / 200.0;
            ui.checkbox(&mut is_fixed, "Fix the scale");
            for end in range.iter_mut().filter(|_| is_fixed) {
                ui.add(
                    egui::DragValue::new(end).speed(step).custom_formatter(|value, _| significant(value, 3)),
                );
            }
            style.fixed_range = is_fixed.then_some(range);
        });
    }
    ui.horizontal(|ui| {
        let length = |axis: usize| scene_info.cell.col(axis)[axis] as f32;
        ui.label("Slice");
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate().take(scene_info.dimensions) {
            let is_on = style.slice.is_some_and(|slice| slice.0 == axis);
            if ui.selectable_label(is_on, name).clicked() {
                style.slice = (!is_on).then(|| (axis, length(axis) / 2.0));
            }
        }
        style.slice.as_mut().map(|(axis, at)| ui.add(Slider::new(at, 0.0..=length(*axis)).show_value(false)));
    });
    None
}

/// Shows a slider, and returns its new value if the user has moved it. With `smallest`, its least
/// positive value, the slider is logarithmic.
fn control_slider(
    ui: &mut Ui,
    name: &str,
    unit: &str,
    mut value: f64,
    range: RangeInclusive<f64>,
    smallest: Option<f64>,
) -> Option<f64> {
    let slider = Slider::new(&mut value, range)
        .logarithmic(smallest.is_some())
        .smallest_positive(smallest.unwrap_or(1.0))
        .clamping(SliderClamping::Edits)
        .custom_formatter(|value, _| significant(value, 3))
        .text(format!("{name}, {unit}"));
    ui.add(slider).changed().then_some(value)
}

fn physics_controls(
    ui: &mut Ui,
    scene_info: &SceneInfo,
    status: &SessionStatus,
    LiveStatus { controls, .. }: &LiveStatus,
) -> Option<Command> {
    let units = scene_info.unit_names();
    let down = -DVec3::AXES[scene_info.dimensions - 1];
    let strongest = if scene_info.is_fluid { 20.0 } else { 0.05 * scene_info.acceleration_scale };
    let gravity =
        control_slider(ui, "gravity", units.acceleration, controls.gravity.length(), 0.0..=strongest, None);
    let viscosity = controls
        .viscosity
        .and_then(|now| control_slider(ui, "viscosity", "Pa s", now, 1e-3..=100.0, Some(1e-3)));
    // At a coarse spacing, surface tension is visible only at values far above water's.
    let max_tension = (1e6 * scene_info.spacing.powi(2)).clamp(0.1, 30.0);
    let tension = controls
        .tension
        .and_then(|now| control_slider(ui, "tension", "N/m", now, 0.0..=max_tension, Some(0.01)));
    // Without a thermostat the slider shows the measured temperature, and moving it switches one on.
    let measured = status.history.back().and_then(|row| row.column("temperature"));
    let temperature = controls.temperature.or(measured).and_then(|now| {
        control_slider(
            ui,
            "temperature",
            units.temperature,
            now,
            0.0..=2.5 * scene_info.temperature_scale,
            None,
        )
    });
    let commands = [
        gravity.map(|strength| Command::Gravity((controls.gravity.normalize_or(down) * strength).into())),
        viscosity.map(Command::Viscosity),
        tension.map(Command::SurfaceTension),
        temperature.map(Command::Temperature),
    ];
    commands.into_iter().flatten().next()
}

fn backend_controls(
    ui: &mut Ui,
    scene_info: &SceneInfo,
    status: &SessionStatus,
    live: &LiveStatus,
) -> Option<Request> {
    let mut request = None;
    ui.horizontal_wrapped(|ui| {
        for (backend, name) in [(Backend::Cpu, "CPU"), (Backend::Cuda, "CUDA"), (Backend::Wgpu, "wgpu")] {
            let lack = live.unavailable.iter().find(|(own, _)| *own == backend).map(|(_, why)| why.as_str());
            let button =
                ui.add_enabled(lack.is_none(), egui::Button::selectable(live.backend == backend, name));
            if button.on_disabled_hover_text(lack.unwrap_or_default()).clicked() && live.backend != backend {
                request = Some(Request::Backend(backend));
            }
        }
        ui.weak(&live.device);
    });
    if scene_info.is_fluid {
        let mut real_time = status.real_time;
        let spacing = significant(scene_info.spacing * 1e3, 3);
        let can_choose = live.is_fitted || !status.real_time;
        if can_choose && ui.checkbox(&mut real_time, "Choose the spacing for real time").changed() {
            request = Some(Request::RealTime(real_time));
        }
        ui.weak(format!(
            "Spacing {spacing} mm, {}",
            if live.is_fitted { "chosen for this machine" } else { "as given" }
        ));
    }
    request
}
