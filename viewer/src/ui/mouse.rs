//! Mouse input on the picture. A drag controls either a tool or the camera, which is decided when it begins.

use egui::{Align2, Event, Modifiers, PointerButton, Pos2, Slider, Ui};
use glam::{Vec2, Vec3};
use meniscus_engine::view::SceneInfo;
use meniscus_engine::{BodyShape, Command};

use super::View;
use super::messages::floating_panel;
use crate::render::Pick;

/// The range of the brush size.
const MIN_SIZE: f32 = 0.3;
const MAX_SIZE: f32 = 3.0;
/// The density of a dropped body over the fluid's, if it is light and if it is heavy.
const RELATIVE_DENSITIES: [f64; 2] = [0.5, 2.5];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MouseTool {
    Grab,
    Push,
    Stir,
    Pour,
    Drop,
    Heat,
    Cool,
}

impl MouseTool {
    pub(super) fn all(scene_info: &SceneInfo) -> &'static [Self] {
        if scene_info.is_dry {
            &[Self::Grab, Self::Drop]
        } else if scene_info.is_fluid {
            &[Self::Grab, Self::Push, Self::Stir, Self::Pour, Self::Drop]
        } else {
            &[Self::Grab, Self::Heat, Self::Cool]
        }
    }
}

#[derive(Clone, Copy)]
enum Drag {
    Orbit,
    Pan,
    /// The press has done all there is to do.
    Click,
    /// The cursor moves in the plane through `point` with this `normal`, and the tool stays `offset` from it.
    Tool {
        point: Vec3,
        normal: Vec3,
        offset: Vec3,
    },
}

pub struct Mouse {
    pub(super) tool: MouseTool,
    /// The brush size, as a multiple of the default radius.
    size: f32,
    /// What the tool `Drop` adds.
    shape: BodyShape,
    is_heavy: bool,
    drag: Option<(Drag, PointerButton)>,
    last: Pos2,
    /// The cursor's position while no button is down, as fractions of the picture's width and height.
    pub hover: Option<Vec2>,
}

impl Mouse {
    pub(super) fn new() -> Self {
        Self {
            tool: MouseTool::Grab,
            size: 1.0,
            shape: BodyShape::Box,
            is_heavy: false,
            drag: None,
            last: Pos2::ZERO,
            hover: None,
        }
    }

    pub(super) fn resize(&mut self, notches: i32) {
        self.size = (self.size * 1.25f32.powi(notches)).clamp(MIN_SIZE, MAX_SIZE);
    }
}

impl View {
    /// Large enough to hold some particles, and about the same size on the screen in any scene.
    pub fn brush_radius(&self) -> f32 {
        let spacing = self.scene_info.spacing as f32;
        let share = match self.mouse.tool {
            MouseTool::Pour => 0.45,
            MouseTool::Drop => 0.8,
            _ => 1.0,
        };
        let default = (self.camera.extent * if self.camera.is_2d() { 0.07 } else { 0.12 }).max(2.5 * spacing);
        (default * self.mouse.size * share).max(1.5 * spacing)
    }

    fn to_scene_coordinates(&self, point: Vec3) -> [f64; 3] {
        (self.scene_info.origin + point.as_dvec3()).into()
    }

    /// The drag and the command that start the selected tool at a picked point; `None` if it has nothing to
    /// act on.
    fn start_tool(&self, pick: Pick) -> Option<(Drag, Command)> {
        let tool = self.mouse.tool;
        let radius = self.brush_radius();
        let is_2d = self.camera.is_2d();
        let (point, is_body) = match (pick, tool) {
            (Pick::Nothing, _) => return None,
            (Pick::Solid(_), MouseTool::Grab) if !is_2d || self.scene_info.is_dry => return None,
            (Pick::Body(point), _) => (point, tool == MouseTool::Grab),
            (Pick::Particles(point) | Pick::Solid(point), _) => (point, false),
        };
        let forward = self.camera.projection(self.size()).forward;
        // In a fluid a grab moves in a vertical plane, so that up on the screen is up. The other tools move
        // horizontally, along the surface.
        let normal = match tool {
            _ if !self.scene_info.is_fluid => forward,
            MouseTool::Grab if forward.z.abs() < 0.9 => forward.with_z(0.0).normalize(),
            _ if forward.z.abs() > 0.15 => Vec3::Z,
            _ => forward,
        };
        let headroom = self.scene_info.cell.z_axis.z as f32 - point.z;
        let offset = match tool {
            _ if is_2d || is_body => Vec3::ZERO,
            MouseTool::Pour | MouseTool::Drop => Vec3::Z * (0.45 * self.camera.extent).min(0.8 * headroom),
            _ if self.scene_info.is_fluid => Vec3::NEG_Z * 0.3 * radius,
            _ => forward * 0.4 * radius,
        };
        let at = self.to_scene_coordinates(point + offset);
        let radius = f64::from(radius);
        let temperature_scale = self.scene_info.temperature_scale;
        let command = match tool {
            _ if is_body => Command::Carry { point: at },
            MouseTool::Grab => Command::Grab { point: at, radius },
            MouseTool::Push => Command::Push { point: at, radius },
            MouseTool::Stir => Command::Stir { point: at, radius },
            MouseTool::Pour => Command::Pour { point: at, radius },
            MouseTool::Drop => {
                let relative_density = RELATIVE_DENSITIES[usize::from(self.mouse.is_heavy)];
                return Some((
                    Drag::Click,
                    Command::Drop { shape: self.mouse.shape, point: at, radius, relative_density },
                ));
            }
            MouseTool::Heat => Command::Heat { point: at, radius, temperature: 3.0 * temperature_scale },
            MouseTool::Cool => Command::Heat { point: at, radius, temperature: 0.05 * temperature_scale },
        };
        Some((Drag::Tool { point, normal, offset }, command))
    }

    fn pixel(&self, position: Pos2) -> Vec2 {
        Vec2::new(position.x - self.canvas.left(), position.y - self.canvas.top())
    }

    fn press(
        &mut self,
        button: PointerButton,
        modifiers: Modifiers,
        pick: impl FnOnce() -> Pick,
    ) -> Option<Command> {
        let camera_drag = if self.camera.is_2d() { Drag::Pan } else { Drag::Orbit };
        let (drag, command) = match button {
            _ if button == PointerButton::Middle || modifiers.shift => (Drag::Pan, None),
            _ if button != PointerButton::Primary || modifiers.any() => (camera_drag, None),
            _ => self.start_tool(pick()).map_or((camera_drag, None), |(drag, command)| (drag, Some(command))),
        };
        self.mouse.drag = Some((drag, button));
        command
    }

    fn move_to(&mut self, position: Pos2) -> Option<Command> {
        let by = self.pixel(position) - self.pixel(self.mouse.last);
        self.mouse.last = position;
        match self.mouse.drag?.0 {
            Drag::Click => {}
            Drag::Orbit => self.camera.orbit(by / self.size().y),
            Drag::Pan => self.camera.pan(self.size(), by),
            Drag::Tool { point, normal, offset } => {
                let hit = self.camera.intersect_plane(self.size(), self.pixel(position), point, normal)?;
                return Some(Command::MoveTo { point: self.to_scene_coordinates(hit + offset) });
            }
        }
        None
    }

    fn release(&mut self) -> Option<Command> {
        matches!(self.mouse.drag.take()?.0, Drag::Tool { .. }).then_some(Command::Release)
    }
}

/// Turns mouse events into camera moves and commands. Events are handled in order, so that a quick click
/// during a slow frame is not lost.
pub(super) fn handle_mouse(
    ui: &Ui,
    view: &mut View,
    has_tools: bool,
    pick: &mut dyn FnMut(Vec2) -> Pick,
) -> Vec<Command> {
    let canvas = view.canvas;
    let is_free =
        |at: Pos2| canvas.contains(at) && ui.ctx().layer_id_at(at).is_none_or(|layer| layer == ui.layer_id());
    let mut commands = Vec::<Command>::new();
    for event in ui.input(|input| input.events.clone()) {
        let held = view.mouse.drag.map(|drag| drag.1);
        let command = match event {
            Event::PointerButton { pos, button, pressed: true, modifiers }
                if held.is_none() && is_free(pos) =>
            {
                let fraction = view.pixel(pos) / view.size();
                view.mouse.last = pos;
                view.press(button, modifiers, || if has_tools { pick(fraction) } else { Pick::Nothing })
            }
            Event::PointerButton { button, pressed: false, .. } if held == Some(button) => view.release(),
            Event::WindowFocused(false) => view.release(),
            Event::PointerMoved(position) => view.move_to(position),
            _ => None,
        };
        // Only the last of consecutive moves is sent, since a mouse may report a thousand a second.
        if let (Some(Command::MoveTo { .. }), Some(Command::MoveTo { .. })) = (command, commands.last()) {
            commands.pop();
        }
        commands.extend(command);
    }
    let (hover, factor) = ui.input(|input| {
        (input.pointer.hover_pos(), input.zoom_delta() * (input.smooth_scroll_delta.y / 300.0).exp())
    });
    let hover = hover.filter(|&at| is_free(at) && view.mouse.drag.is_none());
    if hover.is_some() {
        view.camera.zoom_by(factor);
    }
    view.mouse.hover = hover.filter(|_| has_tools).map(|at| view.pixel(at) / view.size());
    commands
}

pub(super) fn toolbar(ui: &Ui, view: &mut View) {
    floating_panel(ui, "tools", view.canvas, Align2::CENTER_TOP, false, |ui| {
        ui.horizontal(|ui| {
            for &tool in MouseTool::all(&view.scene_info) {
                ui.selectable_value(&mut view.mouse.tool, tool, format!("{tool:?}"));
            }
            ui.spacing_mut().slider_width = 70.0;
            ui.add(
                Slider::new(&mut view.mouse.size, MIN_SIZE..=MAX_SIZE)
                    .logarithmic(true)
                    .show_value(false)
                    .text("size"),
            );
            if view.mouse.tool == MouseTool::Drop {
                for shape in [BodyShape::Box, BodyShape::Sphere, BodyShape::Cylinder] {
                    ui.selectable_value(&mut view.mouse.shape, shape, format!("{shape:?}"));
                }
                ui.checkbox(&mut view.mouse.is_heavy, "heavy");
            }
        })
    });
}
