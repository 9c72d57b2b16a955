//! How particles are displayed: the render mode, the color map and its scale.

use meniscus_engine::view::{ColorBy, FrameStyle, MoleculeLook, RenderMode, SceneInfo};

/// The colorblind-safe palette of Okabe and Ito, without black.
const PALETTE: [[u8; 3]; 7] = [
    [86, 180, 233],
    [230, 159, 0],
    [0, 158, 115],
    [204, 121, 167],
    [240, 228, 66],
    [213, 94, 0],
    [0, 114, 178],
];

/// A color of the palette, darkened each time that the palette repeats.
pub fn palette_color(index: usize) -> [u8; 3] {
    PALETTE[index % PALETTE.len()].map(|part| part - (part / 5) * (index / PALETTE.len() % 3) as u8)
}

/// The element's color, or else one from the palette.
pub fn species_color(scene_info: &SceneInfo, index: usize) -> [u8; 3] {
    scene_info.species[index].color.unwrap_or(palette_color(index))
}

#[derive(Clone, Debug, PartialEq)]
pub struct DisplayStyle {
    pub mode: RenderMode,
    /// The quantity that colors the particles in [`RenderMode::Particles`].
    pub particle_color_by: ColorBy,
    pub look: MoleculeLook,
    /// The clipping plane: an axis, and a coordinate on it from the box's origin.
    pub slice: Option<(usize, f32)>,
    /// The ends of the color scale, if the user has fixed them.
    pub fixed_range: Option<[f32; 2]>,
    /// Otherwise the scale follows the values of this quantity.
    auto_range: Option<(ColorBy, [f32; 2])>,
    is_2d: bool,
}

impl DisplayStyle {
    pub fn new(scene_info: &SceneInfo) -> Self {
        let view_config = scene_info.view_config;
        let chains = scene_info.atom_styles.as_ref().map_or(0, |styles| styles.chain_count());
        let look = MoleculeLook {
            draws_ribbons: chains > 0 && view_config.draws_ribbons != Some(false),
            hides_water: !view_config.shows_water.unwrap_or(chains == 0),
        };
        let default = match (scene_info.is_fluid, scene_info.species.len()) {
            _ if look.draws_ribbons => {
                if chains == 1 {
                    ColorBy::Residue
                } else {
                    ColorBy::Chain
                }
            }
            (true, _) => ColorBy::Speed,
            (_, 1) => ColorBy::Coordination,
            _ => ColorBy::Species,
        };
        let is_offered = |color_by: &ColorBy| scene_info.color_options.contains(color_by);
        Self {
            mode: view_config.mode.unwrap_or(if scene_info.is_fluid {
                RenderMode::Water
            } else {
                RenderMode::Particles
            }),
            particle_color_by: view_config
                .color_by
                .into_iter()
                .chain([default])
                .find(is_offered)
                .unwrap_or(scene_info.color_options[0]),
            slice: view_config
                .slice
                .filter(|slice| slice.0 < scene_info.dimensions)
                .map(|(axis, at)| (axis, (at - scene_info.origin[axis]) as f32)),
            look,
            fixed_range: view_config.range,
            auto_range: None,
            is_2d: scene_info.dimensions == 2,
        }
    }

    /// The quantity that render particles must carry in the current mode.
    pub fn color_by(&self) -> ColorBy {
        if self.mode == RenderMode::Water { ColorBy::Dye } else { self.particle_color_by }
    }

    pub fn frame_style(&self) -> FrameStyle {
        FrameStyle { color_by: self.color_by(), look: self.look }
    }

    /// Whether the values number chains, molecules or crystal structures, each of which has a color of its own.
    pub fn is_categorical(&self) -> bool {
        matches!(self.color_by(), ColorBy::Chain | ColorBy::Molecule | ColorBy::Structure)
    }

    /// The color of a number, if the values are categorical.
    pub fn category_color(&self, number: usize) -> [u8; 3] {
        match STRUCTURES.get(number) {
            Some(&(_, color)) if self.color_by() == ColorBy::Structure => color,
            _ => palette_color(number),
        }
    }

    /// Whether the quantity is signed, and needs a diverging color map centered on zero.
    fn is_diverging(&self) -> bool {
        self.color_by() == ColorBy::Vorticity && self.is_2d
    }

    /// Moves the automatic scale toward the range of a sorted sample: quickly when it widens, slowly when it
    /// narrows.
    pub fn update_auto_range(&mut self, sample: &[f32]) {
        let (Some(&least), Some(&most), color_by) = (sample.first(), sample.last(), self.color_by()) else {
            return;
        };
        let [low, high] =
            [0.01, 0.99].map(|fraction| sample[((sample.len() - 1) as f32 * fraction).round() as usize]);
        let wanted = match color_by {
            ColorBy::Residue => [least, most],
            ColorBy::Dye => [least.min(0.0), most.max(1.0)],
            _ if self.is_diverging() => [-high.max(-low), high.max(-low)],
            ColorBy::Speed
            | ColorBy::Vorticity
            | ColorBy::Coordination
            | ColorBy::Centrosymmetry
            | ColorBy::Stress => [0.0, high],
            _ => [low, high],
        };
        let [low, high] = self
            .auto_range
            .filter(|auto_range| auto_range.0 == color_by)
            .map_or(wanted, |auto_range| auto_range.1);
        let towards =
            |from: f32, to: f32, is_outwards: bool| from + (to - from) * if is_outwards { 0.3 } else { 0.02 };
        self.auto_range = Some((
            color_by,
            [towards(low, wanted[0], wanted[0] < low), towards(high, wanted[1], wanted[1] > high)],
        ));
    }

    pub fn range(&self) -> [f32; 2] {
        let fixed = self.fixed_range.filter(|_| self.mode == RenderMode::Particles);
        let [low, high] = fixed.or(self.auto_range.map(|auto_range| auto_range.1)).unwrap_or([0.0, 1.0]);
        [low, high.max(low + 1e-5 * low.abs() + 1e-20)]
    }

    /// The color at a fraction of the way along the scale. The maps of physical quantities are perceptually
    /// uniform.
    pub fn color(&self, fraction: f32) -> [u8; 3] {
        let (map, fraction) = if self.is_diverging() {
            (colorous::RED_BLUE, 1.0 - fraction)
        } else if self.color_by() == ColorBy::Residue {
            // A chain runs from blue to red, as is the custom, without the dark ends of the map.
            (colorous::TURBO, 0.1 + 0.8 * fraction)
        } else {
            (colorous::VIRIDIS, fraction)
        };
        map.eval_continuous(fraction.into()).as_array()
    }
}

/// The crystal structures by their numbers, in the colors that OVITO has made customary.
pub const STRUCTURES: [(&str, [u8; 3]); 5] = [
    ("other", [235, 235, 235]),
    ("fcc", [102, 224, 102]),
    ("hcp (stacking fault, twin)", [255, 92, 92]),
    ("bcc", [102, 102, 255]),
    ("icosahedral", [243, 204, 51]),
];
