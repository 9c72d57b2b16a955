//! How particles are shown: the look, the colours and their scale.

use meniscus_engine::view::{Look, Setting, Tint};

/// Those of Okabe and Ito, which the colour-blind can tell apart, less black.
const SPECIES: [[u8; 3]; 7] = [
    [86, 180, 233],
    [230, 159, 0],
    [0, 158, 115],
    [204, 121, 167],
    [240, 228, 66],
    [213, 94, 0],
    [0, 114, 178],
];

pub fn species_color(setting: &Setting, index: usize) -> [u8; 3] {
    let usual =
        SPECIES[index % SPECIES.len()].map(|part| part - (part / 5) * (index / SPECIES.len() % 3) as u8);
    setting.species[index].color.unwrap_or(usual)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Style {
    pub look: Look,
    /// Of the particles look.
    pub chosen: Tint,
    /// An axis, and a place along it from the origin of the box.
    pub slice: Option<(usize, f32)>,
    /// Unless the user has fixed the scale, it follows the values.
    pub fixed: Option<[f32; 2]>,
    followed: Option<(Tint, [f32; 2])>,
    is_flat: bool,
}

impl Style {
    pub fn new(setting: &Setting) -> Self {
        let usual = match (setting.is_fluid, setting.species.len()) {
            (true, _) => Tint::Speed,
            (_, 1) => Tint::Coordination,
            _ => Tint::Species,
        };
        let (framing, is_offered) = (setting.framing, |tint: &Tint| setting.tints.contains(tint));
        Self {
            look: framing.look.unwrap_or(if setting.is_fluid { Look::Water } else { Look::Particles }),
            chosen: framing.tint.into_iter().chain([usual]).find(is_offered).unwrap_or(setting.tints[0]),
            slice: framing
                .slice
                .filter(|slice| slice.0 < setting.dimensions)
                .map(|(axis, at)| (axis, (at - setting.origin[axis]) as f32)),
            fixed: framing.range,
            followed: None,
            is_flat: setting.dimensions == 2,
        }
    }

    /// What the dots are to carry.
    pub fn tint(&self) -> Tint {
        if self.look == Look::Water { Tint::Dye } else { self.chosen }
    }

    /// Whether values lie on both sides of zero, and mean opposite things.
    fn diverges(&self) -> bool {
        self.tint() == Tint::Vorticity && self.is_flat
    }

    /// Moves the scale towards a sample of values in ascending order: quickly outwards, and slowly back.
    pub fn follow(&mut self, sample: &[f32]) {
        let (Some(&least), Some(&most), tint) = (sample.first(), sample.last(), self.tint()) else { return };
        let [low, high] =
            [0.01, 0.99].map(|share| sample[((sample.len() - 1) as f32 * share).round() as usize]);
        let wanted = match tint {
            Tint::Dye => [least.min(0.0), most.max(1.0)],
            _ if self.diverges() => [-high.max(-low), high.max(-low)],
            Tint::Speed | Tint::Vorticity | Tint::Coordination => [0.0, high],
            _ => [low, high],
        };
        let [low, high] =
            self.followed.filter(|followed| followed.0 == tint).map_or(wanted, |followed| followed.1);
        let towards =
            |from: f32, to: f32, is_outwards: bool| from + (to - from) * if is_outwards { 0.3 } else { 0.02 };
        self.followed = Some((
            tint,
            [towards(low, wanted[0], wanted[0] < low), towards(high, wanted[1], wanted[1] > high)],
        ));
    }

    pub fn range(&self) -> [f32; 2] {
        let fixed = self.fixed.filter(|_| self.look == Look::Particles);
        let [low, high] = fixed.or(self.followed.map(|followed| followed.1)).unwrap_or([0.0, 1.0]);
        [low, high.max(low + 1e-5 * low.abs() + 1e-20)]
    }

    /// At a share of the way along the scale. Both maps are perceptually uniform.
    pub fn color(&self, share: f32) -> [u8; 3] {
        let (map, share) =
            if self.diverges() { (colorous::RED_BLUE, 1.0 - share) } else { (colorous::VIRIDIS, share) };
        map.eval_continuous(share.into()).as_array()
    }
}
