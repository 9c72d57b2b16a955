//! Messages shown over the picture: the first hint, notes, errors and the list of keys.

use egui::{Align2, Area, Color32, Frame, Rect, RichText, Ui, vec2};
use meniscus_engine::internal::significant;

use super::Interface;
use crate::session::{Note, Request, SessionError, SessionStatus};

/// The seconds for which a note is shown.
const NOTE_TIME: f64 = 10.0;

const KEYS: [(&str, &str); 18] = [
    ("drag", "use the tool; on the background, orbit"),
    ("right or Ctrl drag", "orbit"),
    ("middle or Shift drag", "pan"),
    ("scroll or pinch", "zoom"),
    ("1 to 5", "choose a tool"),
    ("[ and ]", "a smaller or a larger brush"),
    ("Space", "run or pause"),
    (".", "one step"),
    ("- and +", "slower and faster"),
    ("R", "reset"),
    ("G", "the gallery of scenes"),
    ("O", "open a file"),
    ("S", "save a recording"),
    ("L", "draw water or ribbons, or particles"),
    ("W", "hide or show water molecules"),
    ("C", "reset the camera"),
    ("F", "hide the panel"),
    ("H", "these keys"),
];

/// Shows a dark panel at an anchor of `area`. With `click_through`, mouse events reach what lies beneath.
pub(super) fn floating_panel<T>(
    ui: &Ui,
    id: &str,
    area: Rect,
    anchor: Align2,
    click_through: bool,
    contents: impl FnOnce(&mut Ui) -> T,
) -> T {
    let frame = Frame::new()
        .fill(Color32::from_rgba_unmultiplied(18, 22, 29, 228))
        .corner_radius(8)
        .inner_margin(vec2(12.0, 8.0));
    let panel =
        Area::new(egui::Id::unique(id)).pivot(anchor).fixed_pos(anchor.pos_in_rect(&area.shrink(12.0)));
    let shown = panel.constrain_to(area).interactable(!click_through).fade_in(false).show(ui.ctx(), |ui| {
        ui.set_max_width((area.width() - 48.0).clamp(100.0, 860.0));
        frame.show(ui, contents).inner
    });
    shown.inner
}

impl Interface {
    pub(super) fn messages(&mut self, ui: &Ui, area: Rect, status: &SessionStatus) -> Option<Request> {
        let now = ui.input(|input| input.time);
        if let Some(note) = status.note.as_ref().filter(|note| self.note_serial != Some(note.serial)) {
            self.note_serial = Some(note.serial);
            self.note_expiry = now + NOTE_TIME;
        }
        if let Some(Note { text, .. }) = status.note.as_ref().filter(|_| now < self.note_expiry) {
            floating_panel(ui, "note", area, Align2::CENTER_BOTTOM, true, |ui| ui.label(text));
            ui.ctx().request_repaint_after_secs(0.5);
        } else if let Some(view) = self.view.as_ref().filter(|_| !self.has_dragged && status.live.is_some()) {
            let hint = match (view.scene_info.is_fluid, view.scene_info.dimensions) {
                (true, 3) => "Press on the water, pull it up and let go. Or drag through the dye.",
                (true, _) => "Drag through the fluid.",
                _ => "Press on the atoms and pull, or choose Heat and brush over them.",
            };
            // Under the toolbar, where a tank is empty.
            floating_panel(ui, "hint", area.with_min_y(area.min.y + 46.0), Align2::CENTER_TOP, true, |ui| {
                ui.label(RichText::new(hint).size(15.0).color(Color32::WHITE));
                ui.weak("Right-drag orbits, scrolling zooms, and H lists the keys.");
            });
        }
        if let Some(activity) = status.busy {
            floating_panel(ui, "busy", area, Align2::CENTER_CENTER, true, |ui| {
                ui.label(RichText::new(format!("{activity}…")).size(15.0))
            });
        } else if let Some(error) = &status.error {
            let unit = self.view.as_ref().map_or("", |view| view.scene_info.unit_names().time);
            return floating_panel(ui, "error", area, Align2::CENTER_CENTER, false, |ui| {
                show_error(ui, error, unit, area.height() - 120.0)
            });
        } else if self.is_help_shown {
            floating_panel(ui, "keys", area, Align2::CENTER_CENTER, true, |ui| {
                egui::Grid::new("keys").spacing([18.0, 4.0]).show(ui, |ui| {
                    for (key, meaning) in KEYS {
                        ui.strong(key);
                        ui.label(meaning);
                        ui.end_row();
                    }
                })
            });
        }
        None
    }
}

fn show_error(ui: &mut Ui, error: &SessionError, unit: &str, height: f32) -> Option<Request> {
    egui::ScrollArea::vertical().max_height(height).min_scrolled_height(height).show(ui, |ui| {
        let text = RichText::new(&error.message).monospace().color(Color32::from_rgb(255, 190, 170));
        ui.add(egui::Label::new(text).selectable(true).wrap());
    });
    let back =
        error.last_good.map(|time| (format!("Go back to {} {unit}", significant(time, 3)), Request::Rewind));
    let mut choices = back.into_iter().chain([("Close".into(), Request::Dismiss)]).collect::<Vec<_>>();
    ui.horizontal(|ui| choices.retain(|choice| ui.button(&choice.0).clicked()));
    choices.pop().map(|choice| choice.1)
}
