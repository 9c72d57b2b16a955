//! The window's contents, as functions from a status to requests. None of it needs a window or a graphics device.

mod controls;
mod legend;
mod messages;
mod mouse;
mod plots;
#[cfg(test)]
mod tests;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;

use egui::{Color32, Key, Rect, Ui, pos2};
use glam::Vec2;
use meniscus_engine::internal::significant;
use meniscus_engine::view::{Look, Setting, TINTS};

pub use self::legend::legend;
use self::mouse::{Mouse, Tool};
use crate::camera::Camera;
use crate::render::Pick;
use crate::session::{Request, Status};
use crate::style::Style;

const ACCENT: Color32 = Color32::from_rgb(46, 134, 193);

/// The scene on show, and how the user has chosen to see it.
pub struct View {
    pub setting: Arc<Setting>,
    pub camera: Camera,
    pub style: Style,
    /// The share of the particles that are drawn, and whether they come without a copy.
    pub kept: f32,
    pub is_shared: bool,
    pub mouse: Mouse,
    /// Where the picture goes, in points.
    pub canvas: Rect,
}

#[derive(Default)]
pub struct Interface {
    pub view: Option<View>,
    /// What `view` was opened from.
    target: PathBuf,
    is_panel_hidden: bool,
    is_help_shown: bool,
    plotted: plots::Choice,
    /// The number of the note on show, and the time at which it came.
    note: Option<(u64, f64)>,
    has_dragged: bool,
}

/// What the picture is, and what lies at a share of its width and height.
pub struct Canvas<'a> {
    pub texture: egui::TextureId,
    pub pick: &'a mut dyn FnMut(Vec2) -> Pick,
}

pub fn set_theme(context: &egui::Context) {
    context.set_theme(egui::Theme::Dark);
    context.all_styles_mut(|style| {
        let visuals = &mut style.visuals;
        (visuals.panel_fill, visuals.window_fill) =
            (Color32::from_rgb(22, 26, 33), Color32::from_rgb(22, 26, 33));
        (visuals.selection.bg_fill, visuals.selection.stroke.color) = (ACCENT, Color32::WHITE);
        visuals.widgets.noninteractive.fg_stroke.color = Color32::from_gray(200);
        visuals.widgets.inactive.fg_stroke.color = Color32::from_gray(215);
        visuals.widgets.inactive.weak_bg_fill = Color32::from_rgb(44, 51, 63);
        visuals.widgets.inactive.bg_fill = Color32::from_rgb(52, 60, 74);
        (style.spacing.item_spacing, style.spacing.button_padding) =
            (egui::vec2(6.0, 6.0), egui::vec2(8.0, 3.0));
        style.interaction.selectable_labels = false;
    });
}

pub fn paint_picture(ui: &Ui, texture: egui::TextureId, canvas: Rect) {
    ui.painter().image(texture, canvas, Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)), Color32::WHITE);
}

impl View {
    fn new(setting: Arc<Setting>) -> Self {
        let (camera, style, mouse) = (Camera::new(&setting), Style::new(&setting), Mouse::new());
        Self { setting, camera, style, kept: 1.0, is_shared: false, mouse, canvas: Rect::ZERO }
    }

    fn size(&self) -> Vec2 {
        Vec2::new(self.canvas.width(), self.canvas.height()).max(Vec2::ONE)
    }

    /// As the inline table that a scene's `[view]` may be.
    fn to_toml(&self) -> String {
        let (Self { setting, camera, style, .. }, number) = (self, |value: f32| significant(value.into(), 4));
        let length = |axis: usize, value: f32| {
            let text = significant(setting.origin[axis] + f64::from(value), 6);
            if setting.unit_names()[0] == "nm" { format!("\"{text} nm\"") } else { text }
        };
        let target: Vec<_> = (0..setting.dimensions).map(|axis| length(axis, camera.target[axis])).collect();
        let mut keys = vec![
            format!("azimuth = {}, elevation = {}", number(camera.azimuth), number(camera.elevation)),
            format!("zoom = {}, target = [{}]", number(camera.zoom_afresh(self.size())), target.join(", ")),
        ];
        if style.look == Look::Particles {
            keys.extend(
                TINTS
                    .iter()
                    .filter(|tint| tint.1 == style.chosen)
                    .map(|tint| format!("color = \"{}\"", tint.0)),
            );
            keys.extend(
                style.fixed.map(|_| style.range()).map(|[low, high]| format!("range = [{low:?}, {high:?}]")),
            );
            keys.extend(
                style.slice.map(|(axis, at)| {
                    format!("slice = {{ {} = {} }}", ["x", "y", "z"][axis], length(axis, at))
                }),
            );
        }
        keys.extend(setting.is_fluid.then(|| "real_time = false".into()));
        format!("{{ {} }}", keys.join(", "))
    }
}

impl Interface {
    /// Takes up the setting of a new picture, and says whether it differs from the last.
    /// A scene that is reset or reloaded keeps its camera and look, unless its own have changed.
    pub fn adopt(&mut self, setting: &Arc<Setting>, status: &Status) -> bool {
        if self.view.as_ref().is_some_and(|view| Arc::ptr_eq(&view.setting, setting)) {
            return false;
        }
        let outline = |setting: &Setting| (setting.framing, setting.cell, setting.tints.clone());
        match &mut self.view {
            Some(view) if self.target == status.target && outline(&view.setting) == outline(setting) => {
                view.setting = setting.clone()
            }
            view => (*view, self.plotted) = (Some(View::new(setting.clone())), plots::Choice::default()),
        }
        self.target.clone_from(&status.target);
        true
    }

    pub fn show(&mut self, ui: &mut Ui, status: &Status, canvas: Canvas) -> Vec<Request> {
        let mut requests = self.keys(ui, status);
        egui::Panel::bottom("transport")
            .show(ui, |ui| requests.extend(transport::bar(ui, status, self.view.as_ref())));
        if !self.is_panel_hidden {
            egui::Panel::left("controls").resizable(false).exact_size(272.0).show(ui, |ui| {
                egui::ScrollArea::vertical().show(ui, |ui| requests.extend(self.panel(ui, status)));
            });
        }
        egui::CentralPanel::no_frame().show(ui, |ui| {
            let area = ui.max_rect();
            if let Some(view) = &mut self.view {
                view.canvas = area;
                paint_picture(ui, canvas.texture, area);
                legend(ui, area, &view.setting, &view.style);
                if status.live.is_some() {
                    mouse::toolbar(ui, view);
                }
                let commands = mouse::steer(ui, view, status.live.is_some(), canvas.pick);
                self.has_dragged |= !commands.is_empty();
                requests.extend(commands.into_iter().map(Request::Command));
            }
            requests.extend(self.messages(ui, area, status));
        });
        requests
    }

    fn keys(&mut self, ui: &Ui, status: &Status) -> Vec<Request> {
        if ui.ctx().egui_wants_keyboard_input() {
            return Vec::new();
        }
        let pressed = |key| ui.input(|input| input.key_pressed(key));
        self.is_panel_hidden ^= pressed(Key::F);
        self.is_help_shown ^= pressed(Key::H) || pressed(Key::F1);
        let mut requests = vec![
            (Key::Space, Request::Run(!status.is_running)),
            (Key::Period, Request::Step),
            (Key::R, Request::Reset),
            (Key::Minus, Request::Speed((status.speed / 2.0).max(transport::SPEEDS[0]))),
            (Key::Plus, Request::Speed((status.speed * 2.0).min(transport::SPEEDS[1]))),
            (Key::Equals, Request::Speed((status.speed * 2.0).min(transport::SPEEDS[1]))),
        ];
        if let Some(view) = &mut self.view {
            let tools =
                [Key::Num1, Key::Num2, Key::Num3, Key::Num4].into_iter().zip(Tool::all(&view.setting));
            tools.filter(|(key, _)| pressed(*key)).for_each(|(_, &tool)| view.mouse.tool = tool);
            view.mouse.resize(i32::from(pressed(Key::CloseBracket)) - i32::from(pressed(Key::OpenBracket)));
            if pressed(Key::C) {
                view.camera = Camera::new(&view.setting);
            }
            if pressed(Key::L) && view.setting.is_fluid {
                view.style.look = if view.style.look == Look::Water { Look::Particles } else { Look::Water };
            }
            requests.extend(pressed(Key::S).then(|| (Key::S, Request::Record(view.to_toml()))));
        }
        requests.into_iter().filter(|request| pressed(request.0)).map(|request| request.1).collect()
    }
}
