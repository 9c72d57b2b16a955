//! The user interface, as functions from the session's status to requests. It needs no window or GPU.

mod controls;
mod gallery;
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
use meniscus_engine::view::{COLOR_BY_NAMES, RenderMode, SceneInfo};

pub use self::legend::legend;
use self::mouse::{Mouse, MouseTool};
use crate::camera::Camera;
use crate::render::Pick;
use crate::session::{Request, SessionStatus};
use crate::style::DisplayStyle;

const ACCENT: Color32 = Color32::from_rgb(46, 134, 193);

/// The open scene, and how the user has chosen to display it.
pub struct View {
    pub scene_info: Arc<SceneInfo>,
    pub camera: Camera,
    pub style: DisplayStyle,
    /// The fraction of the particles that is drawn.
    pub drawn_fraction: f32,
    /// Whether the particles reach the renderer through shared GPU memory.
    pub is_shared: bool,
    pub mouse: Mouse,
    /// The picture's rectangle in the window, in egui points.
    pub canvas: Rect,
}

#[derive(Default)]
pub struct Interface {
    pub view: Option<View>,
    /// What `view` was opened from.
    target: PathBuf,
    /// Set when the user asks for the dialog, which the window then opens.
    pub wants_file_dialog: bool,
    gallery: gallery::Gallery,
    is_panel_hidden: bool,
    is_help_shown: bool,
    plotted: plots::PlotChoice,
    /// The serial number of the latest note.
    note_serial: Option<u64>,
    /// The egui time at which that note disappears.
    note_expiry: f64,
    has_dragged: bool,
}

/// The rendered picture, and a way to pick at a position given as fractions of its width and height.
pub struct Canvas<'a> {
    pub texture: egui::TextureId,
    pub pick: &'a mut dyn FnMut(Vec2) -> Pick,
}

pub fn set_theme(context: &egui::Context) {
    context.set_theme(egui::Theme::Dark);
    context.all_styles_mut(|style| {
        let visuals = &mut style.visuals;
        visuals.panel_fill = Color32::from_rgb(22, 26, 33);
        visuals.window_fill = Color32::from_rgb(22, 26, 33);
        visuals.selection.bg_fill = ACCENT;
        visuals.selection.stroke.color = Color32::WHITE;
        visuals.widgets.noninteractive.fg_stroke.color = Color32::from_gray(200);
        visuals.widgets.inactive.fg_stroke.color = Color32::from_gray(215);
        visuals.widgets.inactive.weak_bg_fill = Color32::from_rgb(44, 51, 63);
        visuals.widgets.inactive.bg_fill = Color32::from_rgb(52, 60, 74);
        style.spacing.item_spacing = egui::vec2(6.0, 6.0);
        style.spacing.button_padding = egui::vec2(8.0, 3.0);
        style.interaction.selectable_labels = false;
    });
}

pub fn paint_picture(ui: &Ui, texture: egui::TextureId, canvas: Rect) {
    ui.painter().image(texture, canvas, Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)), Color32::WHITE);
}

impl View {
    fn new(scene_info: Arc<SceneInfo>) -> Self {
        let camera = Camera::new(&scene_info);
        let style = DisplayStyle::new(&scene_info);
        let mouse = Mouse::new();
        Self { scene_info, camera, style, drawn_fraction: 1.0, is_shared: false, mouse, canvas: Rect::ZERO }
    }

    fn size(&self) -> Vec2 {
        Vec2::new(self.canvas.width(), self.canvas.height()).max(Vec2::ONE)
    }

    /// The camera and the display style, as an inline TOML table for a scene's `view`.
    fn to_toml(&self) -> String {
        let Self { scene_info, camera, style, .. } = self;
        let number = |value: f32| significant(value.into(), 4);
        let length = |axis: usize, value: f32| {
            let text = significant(scene_info.origin[axis] + f64::from(value), 6);
            if scene_info.unit_names().length == "nm" { format!("\"{text} nm\"") } else { text }
        };
        let target: Vec<_> =
            (0..scene_info.dimensions).map(|axis| length(axis, camera.target[axis])).collect();
        let mut keys = vec![
            format!("azimuth = {}, elevation = {}", number(camera.azimuth), number(camera.elevation)),
            format!(
                "zoom = {}, target = [{}]",
                number(camera.zoom_for_current_angles(self.size())),
                target.join(", ")
            ),
        ];
        if style.mode == RenderMode::Particles {
            keys.push(format!(
                "look = \"{}\"",
                if style.look.draws_ribbons { "ribbon" } else { "particles" }
            ));
            keys.extend(
                scene_info.atom_styles.as_ref().map(|_| format!("water = {}", !style.look.hides_water)),
            );
            keys.extend(
                COLOR_BY_NAMES
                    .iter()
                    .filter(|(_, color_by)| *color_by == style.particle_color_by)
                    .map(|(name, _)| format!("color = \"{name}\"")),
            );
            keys.extend(
                style
                    .fixed_range
                    .map(|_| style.range())
                    .map(|[low, high]| format!("range = [{low:?}, {high:?}]")),
            );
            keys.extend(
                style.slice.map(|(axis, at)| {
                    format!("slice = {{ {} = {} }}", ["x", "y", "z"][axis], length(axis, at))
                }),
            );
        }
        keys.extend(scene_info.is_fluid.then(|| "real_time = false".into()));
        format!("{{ {} }}", keys.join(", "))
    }
}

impl Interface {
    /// Takes the scene info of a new frame, and returns whether it differs from the last. A scene that is
    /// reset or reloaded keeps the user's camera and style, unless its `[view]`, its box or its color options
    /// have changed.
    pub fn set_scene(&mut self, scene_info: &Arc<SceneInfo>, status: &SessionStatus) -> bool {
        if self.view.as_ref().is_some_and(|view| Arc::ptr_eq(&view.scene_info, scene_info)) {
            return false;
        }
        let defaults = |scene_info: &SceneInfo| {
            (scene_info.view_config, scene_info.cell, scene_info.color_options.clone())
        };
        match &mut self.view {
            Some(view)
                if self.target == status.target && defaults(&view.scene_info) == defaults(scene_info) =>
            {
                view.scene_info = scene_info.clone()
            }
            view => {
                (*view, self.plotted) = (Some(View::new(scene_info.clone())), plots::PlotChoice::default())
            }
        }
        self.target.clone_from(&status.target);
        true
    }

    pub fn show(&mut self, ui: &mut Ui, status: &SessionStatus, canvas: Canvas) -> Vec<Request> {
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
                legend(ui, area, &view.scene_info, &view.style);
                if status.live.is_some() {
                    mouse::toolbar(ui, view);
                }
                let commands = mouse::handle_mouse(ui, view, status.live.is_some(), canvas.pick);
                self.has_dragged |= !commands.is_empty();
                requests.extend(commands.into_iter().map(Request::Command));
            }
            requests.extend(self.messages(ui, area, status));
            requests.extend(self.gallery.show(ui, status));
        });
        requests
    }

    fn keys(&mut self, ui: &Ui, status: &SessionStatus) -> Vec<Request> {
        if ui.ctx().egui_wants_keyboard_input() {
            return Vec::new();
        }
        let pressed = |key| ui.input(|input| input.key_pressed(key));
        self.is_panel_hidden ^= pressed(Key::F);
        self.gallery.is_shown ^= pressed(Key::G);
        self.wants_file_dialog |= pressed(Key::O);
        self.is_help_shown ^= pressed(Key::H) || pressed(Key::F1);
        let mut requests = vec![
            (Key::Space, Request::Run(!status.is_running)),
            (Key::Period, Request::Step),
            (Key::R, Request::Reset),
            (Key::Minus, Request::Speed((status.speed / 2.0).max(transport::MIN_SPEED))),
            (Key::Plus, Request::Speed((status.speed * 2.0).min(transport::MAX_SPEED))),
            (Key::Equals, Request::Speed((status.speed * 2.0).min(transport::MAX_SPEED))),
        ];
        if let Some(view) = &mut self.view {
            let tools = [Key::Num1, Key::Num2, Key::Num3, Key::Num4, Key::Num5]
                .into_iter()
                .zip(MouseTool::all(&view.scene_info));
            tools.filter(|(key, _)| pressed(*key)).for_each(|(_, &tool)| view.mouse.tool = tool);
            view.mouse.resize(i32::from(pressed(Key::CloseBracket)) - i32::from(pressed(Key::OpenBracket)));
            if pressed(Key::C) {
                view.camera = Camera::new(&view.scene_info);
            }
            if pressed(Key::L) && view.scene_info.is_fluid {
                view.style.mode = if view.style.mode == RenderMode::Water {
                    RenderMode::Particles
                } else {
                    RenderMode::Water
                };
            }
            if let Some(styles) = &view.scene_info.atom_styles {
                view.style.look.draws_ribbons ^= pressed(Key::L) && styles.chain_count() > 0;
                view.style.look.hides_water ^= pressed(Key::W);
            }
            requests.extend(pressed(Key::S).then(|| (Key::S, Request::Record(view.to_toml()))));
        }
        requests.into_iter().filter(|request| pressed(request.0)).map(|request| request.1).collect()
    }
}
