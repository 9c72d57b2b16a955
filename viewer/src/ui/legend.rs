//! The legend of the particles' colors, in a corner of the picture.

use egui::{Align2, Color32, FontId, Rect, Ui, vec2};
use meniscus_engine::internal::significant;
use meniscus_engine::view::{ColorBy, RenderMode, SceneInfo};

use crate::style::{DisplayStyle, STRUCTURES, species_color};

const MAX_SPECIES: usize = 12;

pub fn legend(ui: &Ui, canvas: Rect, scene_info: &SceneInfo, style: &DisplayStyle) {
    if style.mode == RenderMode::Water || style.is_categorical() && style.color_by() != ColorBy::Structure {
        return;
    }
    let painter = ui.painter_at(canvas);
    let corner = canvas.right_bottom() - vec2(18.0, 30.0);
    let color = |[r, g, b]: [u8; 3]| Color32::from_rgb(r, g, b);
    let write = |at, anchor, text: &str| {
        painter.text(at, anchor, text, FontId::proportional(13.0), Color32::from_gray(225))
    };
    let backing = |size| {
        painter.rect_filled(
            Rect::from_min_max(corner - size, corner + vec2(10.0, 22.0)),
            6.0,
            Color32::from_black_alpha(110),
        )
    };
    let species = scene_info.species.iter().take(MAX_SPECIES).enumerate();
    let swatches: Vec<_> = match style.particle_color_by {
        ColorBy::Species => {
            species.map(|(index, own)| (&*own.name, species_color(scene_info, index))).collect()
        }
        ColorBy::Structure => STRUCTURES.into(),
        _ => Vec::new(),
    };
    for (row, &(name, fill)) in swatches.iter().rev().enumerate() {
        let at = corner - vec2(6.0, 20.0 * row as f32 - 8.0);
        painter.circle_filled(at, 6.0, color(fill));
        write(at - vec2(12.0, 0.0), Align2::RIGHT_CENTER, name);
    }
    if !swatches.is_empty() {
        return;
    }
    backing(vec2(190.0, 36.0));
    let bar = Rect::from_min_max(corner - vec2(180.0, 10.0), corner);
    let mut mesh = egui::Mesh::default();
    for k in 0..=32 {
        let fraction = k as f32 / 32.0;
        [0.0, 1.0].into_iter().for_each(|y| {
            mesh.colored_vertex(bar.lerp_inside(vec2(fraction, y)), color(style.color(fraction)))
        });
        (2 * k.max(1) - 2..2 * k).for_each(|first| mesh.add_triangle(first, first + 1, first + 2));
    }
    painter.add(mesh);
    let [low, high] = style.range().map(f64::from);
    let digits = (2.5 + (low.abs().max(high.abs()) / (high - low)).log10()).clamp(2.0, 7.0) as usize;
    write(bar.left_top() - vec2(0.0, 4.0), Align2::LEFT_BOTTOM, &scene_info.caption(style.particle_color_by));
    write(bar.left_bottom() + vec2(0.0, 3.0), Align2::LEFT_TOP, &significant(low, digits));
    write(bar.right_bottom() + vec2(0.0, 3.0), Align2::RIGHT_TOP, &significant(high, digits));
}
