//! The mouse on the picture. What a drag does is settled when it begins, so tools and camera never fight.

use egui::{Align2, Event, Modifiers, PointerButton, Pos2, Slider, Ui};
use glam::{Vec2, Vec3};
use meniscus_engine::Command;
use meniscus_engine::view::Setting;

use super::View;
use super::messages::card;
use crate::render::Pick;

const SIZES: [f32; 2] = [0.3, 3.0];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Grab,
    Push,
    Stir,
    Pour,
    Heat,
    Cool,
}

impl Tool {
    pub(super) fn all(setting: &Setting) -> &'static [Self] {
        if setting.is_fluid {
            &[Self::Grab, Self::Push, Self::Stir, Self::Pour]
        } else {
            &[Self::Grab, Self::Heat, Self::Cool]
        }
    }
}

#[derive(Clone, Copy)]
enum Drag {
    Orbit,
    Pan,
    /// The cursor moves in a plane, and the tool keeps an offset from it.
    Tool {
        point: Vec3,
        normal: Vec3,
        offset: Vec3,
    },
}

pub struct Mouse {
    pub(super) tool: Tool,
    /// In usual radii.
    size: f32,
    drag: Option<(Drag, PointerButton)>,
    last: Pos2,
    /// While no button is down: where it is, in shares of the picture's width and height.
    pub hover: Option<Vec2>,
}

impl Mouse {
    pub(super) fn new() -> Self {
        Self { tool: Tool::Grab, size: 1.0, drag: None, last: Pos2::ZERO, hover: None }
    }

    pub(super) fn resize(&mut self, notches: i32) {
        self.size = (self.size * 1.25f32.powi(notches)).clamp(SIZES[0], SIZES[1]);
    }
}

impl View {
    /// Large enough to hold some particles, and about the same on the screen for any scene.
    pub fn brush_radius(&self) -> f32 {
        let (spacing, is_pour) = (self.setting.spacing as f32, self.mouse.tool == Tool::Pour);
        let usual = (self.camera.extent * if self.camera.is_flat() { 0.07 } else { 0.12 }).max(2.5 * spacing);
        (usual * self.mouse.size * if is_pour { 0.45 } else { 1.0 }).max(1.5 * spacing)
    }

    fn in_scene(&self, point: Vec3) -> [f64; 3] {
        (self.setting.origin + point.as_dvec3()).into()
    }

    fn take_up(&self, pick: Pick) -> Option<(Drag, Command)> {
        let (tool, radius, is_flat) = (self.mouse.tool, self.brush_radius(), self.camera.is_flat());
        let (point, is_body) = match (pick, tool) {
            (Pick::Nothing, _) => return None,
            (Pick::Scenery(_), Tool::Grab) if !is_flat => return None,
            (Pick::Body(point), _) => (point, tool == Tool::Grab),
            (Pick::Particles(point) | Pick::Scenery(point), _) => (point, false),
        };
        let forward = self.camera.lens(self.size()).forward;
        // A grab moves in an upright plane, so that up on the screen is up. The others skim the surface.
        let normal = match tool {
            _ if !self.setting.is_fluid => forward,
            Tool::Grab if forward.z.abs() < 0.9 => forward.with_z(0.0).normalize(),
            _ if forward.z.abs() > 0.15 => Vec3::Z,
            _ => forward,
        };
        let headroom = self.setting.cell.z_axis.z as f32 - point.z;
        let offset = match tool {
            _ if is_flat || is_body => Vec3::ZERO,
            Tool::Pour => Vec3::Z * (0.45 * self.camera.extent).min(0.8 * headroom),
            _ if self.setting.is_fluid => Vec3::NEG_Z * 0.3 * radius,
            _ => forward * 0.4 * radius,
        };
        let (at, radius, warmth) = (self.in_scene(point + offset), f64::from(radius), self.setting.scales[0]);
        let command = match tool {
            _ if is_body => Command::Carry { point: at },
            Tool::Grab => Command::Grab { point: at, radius },
            Tool::Push => Command::Push { point: at, radius },
            Tool::Stir => Command::Stir { point: at, radius },
            Tool::Pour => Command::Pour { point: at, radius },
            Tool::Heat => Command::Heat { point: at, radius, temperature: 3.0 * warmth },
            Tool::Cool => Command::Heat { point: at, radius, temperature: 0.05 * warmth },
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
        let look_around = if self.camera.is_flat() { Drag::Pan } else { Drag::Orbit };
        let (drag, command) = match button {
            _ if button == PointerButton::Middle || modifiers.shift => (Drag::Pan, None),
            _ if button != PointerButton::Primary || modifiers.any() => (look_around, None),
            _ => self.take_up(pick()).map_or((look_around, None), |(drag, command)| (drag, Some(command))),
        };
        self.mouse.drag = Some((drag, button));
        command
    }

    fn move_to(&mut self, position: Pos2) -> Option<Command> {
        let by = self.pixel(position) - self.pixel(self.mouse.last);
        self.mouse.last = position;
        match self.mouse.drag?.0 {
            Drag::Orbit => self.camera.orbit(by / self.size().y),
            Drag::Pan => self.camera.pan(self.size(), by),
            Drag::Tool { point, normal, offset } => {
                let met = self.camera.on_plane(self.size(), self.pixel(position), point, normal)?;
                return Some(Command::MoveTo { point: self.in_scene(met + offset) });
            }
        }
        None
    }

    fn release(&mut self) -> Option<Command> {
        matches!(self.mouse.drag.take()?.0, Drag::Tool { .. }).then_some(Command::Release)
    }
}

/// Goes through the events in order, so that a quick click in a slow frame is not lost.
pub(super) fn steer(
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
                let share = view.pixel(pos) / view.size();
                view.mouse.last = pos;
                view.press(button, modifiers, || if has_tools { pick(share) } else { Pick::Nothing })
            }
            Event::PointerButton { button, pressed: false, .. } if held == Some(button) => view.release(),
            Event::WindowFocused(false) => view.release(),
            Event::PointerMoved(position) => view.move_to(position),
            _ => None,
        };
        // A mouse may report a thousand moves a second.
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
    card(ui, "tools", (view.canvas, Align2::CENTER_TOP), false, |ui| {
        ui.horizontal(|ui| {
            for &tool in Tool::all(&view.setting) {
                ui.selectable_value(&mut view.mouse.tool, tool, format!("{tool:?}"));
            }
            ui.spacing_mut().slider_width = 70.0;
            ui.add(
                Slider::new(&mut view.mouse.size, SIZES[0]..=SIZES[1])
                    .logarithmic(true)
                    .show_value(false)
                    .text("size"),
            );
        })
    });
}
