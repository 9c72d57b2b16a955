//! The gallery of built-in scenes, with a picture and a line for each. `scripts/gallery` makes the pictures.

use std::io::Cursor;

use egui::{ColorImage, Modal, RichText, Sense, TextureHandle, Ui, UiBuilder, Vec2, vec2};
use meniscus_engine::internal::{BUILTINS, builtin_title};

use super::ACCENT;
use crate::session::{Request, SessionStatus};

/// In egui points.
const PICTURE_SIZE: Vec2 = vec2(176.0, 110.0);
const TILE_HEIGHT: f32 = 182.0;
const GAP: f32 = 10.0;

/// A scene's name, and its picture as a PNG.
type Entry = (&'static str, &'static [u8]);

macro_rules! entries {
    ($($name:literal),*) => { &[$(($name, include_bytes!(concat!("../../gallery/", $name, ".png")))),*] };
}

/// Sweeps, and the scene that fills the largest GPU, are not for the window.
pub(super) const GROUPS: [(&str, &[Entry]); 6] = [
    ("Water to play with", entries!["pool", "toy-box", "cloth", "swirl-2d", "faucet", "water-wheel"]),
    (
        "Waves and hydraulics",
        entries!["dam-break", "sloshing", "wave-tank", "moored-barge", "weir", "vortex-street"],
    ),
    ("Surface tension", entries!["capillary", "zero-gravity-drop"]),
    (
        "Atoms",
        entries!["droplet", "melt", "argon", "condensation", "wetting", "drop-collision", "crystal-2d"],
    ),
    ("Molecules", entries!["water", "water-droplet", "salt-dissolving", "peptide", "polymer-melt"]),
    ("Metals", entries!["nanowire", "indentation", "melting-point"]),
];

#[derive(Default)]
pub(super) struct Gallery {
    pub is_shown: bool,
    /// In the order of the entries. Empty until the gallery is first shown.
    pictures: Vec<TextureHandle>,
}

fn decode(png: &[u8]) -> Result<ColorImage, png::DecodingError> {
    let mut decoder = png::Decoder::new(Cursor::new(png));
    decoder.set_transformations(png::Transformations::EXPAND | png::Transformations::ALPHA);
    let mut reader = decoder.read_info()?;
    let mut pixels = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let frame = reader.next_frame(&mut pixels)?;
    Ok(ColorImage::from_rgba_unmultiplied([frame.width as usize, frame.height as usize], &pixels))
}

pub(super) fn title(name: &str) -> &'static str {
    BUILTINS.iter().find(|builtin| builtin.0 == name).map_or("", |builtin| builtin_title(builtin.1))
}

/// Returns whether it was clicked.
fn tile(ui: &mut Ui, name: &str, picture: &TextureHandle, is_open: bool) -> bool {
    let (area, response) = ui.allocate_exact_size(vec2(PICTURE_SIZE.x, TILE_HEIGHT), Sense::click());
    response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Button, true, format!("Open {name}")));
    if is_open || response.hovered() || response.has_focus() {
        ui.painter().rect_filled(
            area.expand(4.0),
            7,
            ACCENT.gamma_multiply(if is_open { 0.55 } else { 0.3 }),
        );
    }
    let mut inside = ui.new_child(UiBuilder::new().max_rect(area).layout(egui::Layout::default()));
    inside.spacing_mut().item_spacing.y = 3.0;
    inside.add(egui::Image::new((picture.id(), PICTURE_SIZE)).corner_radius(5));
    inside.strong(name);
    inside.add(egui::Label::new(RichText::new(title(name)).size(11.5)).wrap());
    response.clicked()
}

impl Gallery {
    pub(super) fn show(&mut self, ui: &Ui, status: &SessionStatus) -> Option<Request> {
        if !self.is_shown {
            return None;
        }
        if self.pictures.is_empty() {
            let load = |&(name, png): &Entry| {
                let picture = decode(png).expect("the built-in pictures are valid");
                ui.ctx().load_texture(name, picture, egui::TextureOptions::LINEAR)
            };
            self.pictures = GROUPS.iter().flat_map(|group| group.1).map(load).collect();
        }
        let room = ui.ctx().content_rect().size() - vec2(90.0, 130.0);
        let columns = ((room.x + GAP) / (PICTURE_SIZE.x + GAP)).clamp(1.0, 6.0) as usize;
        let mut chosen = None;
        let modal = Modal::new(egui::Id::unique("gallery")).show(ui.ctx(), |ui| {
            ui.set_width(columns as f32 * (PICTURE_SIZE.x + GAP) + 12.0);
            egui::Sides::new().show(
                ui,
                |ui| ui.heading("Scenes"),
                |ui| ui.button("Close").clicked().then(|| ui.close()),
            );
            egui::ScrollArea::vertical()
                .max_height(room.y)
                .min_scrolled_height(room.y)
                .auto_shrink(false)
                .show(ui, |ui| {
                    chosen = self.groups(ui, columns, status);
                });
        });
        self.is_shown = !modal.should_close() && chosen.is_none();
        chosen.map(|name| Request::Open(name.into()))
    }

    fn groups(&self, ui: &mut Ui, columns: usize, status: &SessionStatus) -> Option<&'static str> {
        let mut pictures = self.pictures.iter();
        let mut chosen = None;
        ui.spacing_mut().item_spacing = vec2(GAP, GAP);
        for (heading, entries) in GROUPS {
            ui.label(RichText::new(heading).size(15.0).strong());
            for row in entries.chunks(columns) {
                ui.horizontal(|ui| {
                    ui.add_space(4.0);
                    for (&(name, _), picture) in row.iter().zip(&mut pictures) {
                        if tile(ui, name, picture, status.target.as_os_str() == name) {
                            chosen = Some(name);
                        }
                    }
                });
            }
        }
        chosen
    }
}
