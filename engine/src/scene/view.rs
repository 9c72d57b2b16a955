//! Reads `[view]`: how the viewer and `render` show a scene at first.

use meniscus_kernels::layout::paint::Tint;

use super::reader::{Entry, LARGEST, Section, Sign};
use crate::sketch::{Framing, Look, TINTS};
use crate::space::AXES;
use crate::units::{Kind, Units};

pub(super) fn read(root: &Section) -> Option<Framing> {
    let known = ["look", "color", "range", "slice", "azimuth", "elevation", "zoom", "target", "real_time"];
    let (section, is_fluid) = (root.section("view", &known), root.reader.units.get() == Units::Si);
    let looks = [("particles", Look::Particles), ("water", Look::Water)];
    let look = section.optional("look", |look| look.choice(&looks[..1 + usize::from(is_fluid)]));
    let tints: Vec<_> = TINTS.into_iter().filter(|tint| crate::sketch::suits(tint.1, is_fluid)).collect();
    let tint: Option<Option<Tint>> = section.optional("color", |color| color.choice(&tints));
    let range = section.optional("range", |range| {
        match range.each(2, |end| end.quantity(Kind::NUMBER, Sign::Any))?[..] {
            [low, high] if low < high => Some([low as f32, high as f32]),
            _ => range.wrong("a range has a lower end and a higher one", "write [low, high]"),
        }
    });
    // A plain number is in radians, unless it is too large for that.
    let angle = |name, most: f64| {
        section.optional(name, |angle| {
            angle.as_number().filter(|plain| plain.abs() <= most).or_else(|| angle.angle())
        })
    };
    let (azimuth, elevation) = (angle("azimuth", LARGEST), angle("elevation", 1.571));
    let zoom = section.optional("zoom", |zoom| zoom.quantity(Kind::NUMBER, Sign::Positive));
    let target = section.optional("target", |target| target.vector(Kind::LENGTH));
    let (slice, real_time) =
        (section.optional("slice", read_slice), section.optional("real_time", Entry::flag));
    Some(Framing {
        look: look?.or(tint?.map(|_| Look::Particles)),
        tint: tint?,
        range: range?,
        slice: slice?,
        azimuth: azimuth?,
        elevation: elevation?,
        zoom: zoom?,
        target: target?,
        keeps_spacing: real_time? == Some(false),
    })
}

fn read_slice(entry: &Entry) -> Option<(usize, f64)> {
    let Some((name, place)) = entry.section(&AXES)?.either(&AXES) else {
        return entry.wrong("a slice has one axis", "write it as in `slice.y = 0.4`");
    };
    Some((AXES.iter().position(|axis| *axis == name)?, place.quantity(Kind::LENGTH, Sign::Any)?))
}
