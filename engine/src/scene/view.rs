//! Reads `[view]`: the initial camera and display settings of the viewer and of `meniscus render`.

use meniscus_kernels::layout::render::ColorBy;

use super::reader::{Entry, MAX_MAGNITUDE, Section, Sign};
use crate::base::units::{QuantityKind, Units};
use crate::space::AXES;
use crate::view::render_frame::{COLOR_BY_NAMES, RenderMode, ViewConfig};

pub(super) fn read(root: &Section) -> Option<ViewConfig> {
    let known = [
        "look",
        "color",
        "range",
        "slice",
        "azimuth",
        "elevation",
        "zoom",
        "target",
        "real_time",
        "atoms",
        "water",
    ];
    let section = root.section("view", &known);
    let is_fluid = root.reader.units.get() == Units::Si;
    let looks = [
        ("particles", (RenderMode::Particles, false)),
        if is_fluid {
            ("water", (RenderMode::Water, false))
        } else {
            ("ribbon", (RenderMode::Particles, true))
        },
    ];
    let look = section.optional("look", |look| look.choice(&looks));
    if is_fluid {
        section.forbid(&["atoms", "water"], "in a fluid scene");
    }
    let shows_water = section.optional("water", Entry::flag);
    let colors: Vec<_> = COLOR_BY_NAMES
        .into_iter()
        .filter(|color| crate::view::render_frame::applies_to(color.1, is_fluid))
        .collect();
    let color_by: Option<Option<ColorBy>> = section.optional("color", |color| color.choice(&colors));
    let range = section.optional("range", |range| {
        match range.map_items(2, |end| end.quantity(QuantityKind::NUMBER, Sign::Any))?[..] {
            [low, high] if low < high => Some([low as f32, high as f32]),
            _ => range.reject("`range` must be two numbers in ascending order", "write [low, high]"),
        }
    });
    // A plain number is in radians. One above `max` is probably in degrees, so it must state its unit.
    let angle = |name, max: f64| {
        section.optional(name, |angle| {
            angle.as_number().filter(|plain| plain.abs() <= max).or_else(|| angle.angle())
        })
    };
    let azimuth = angle("azimuth", MAX_MAGNITUDE);
    let elevation = angle("elevation", 1.571);
    let zoom = section.optional("zoom", |zoom| zoom.quantity(QuantityKind::NUMBER, Sign::Positive));
    let target = section.optional("target", |target| target.vector(QuantityKind::LENGTH));
    let slice = section.optional("slice", read_slice);
    let real_time = section.optional("real_time", Entry::flag);
    Some(ViewConfig {
        draws_ribbons: look?.map(|look| look.1),
        shows_water: shows_water?,
        mode: look?.map(|look| look.0).or(color_by?.map(|_| RenderMode::Particles)),
        color_by: color_by?,
        range: range?,
        slice: slice?,
        azimuth: azimuth?,
        elevation: elevation?,
        zoom: zoom?,
        target: target?,
        keeps_spacing: real_time? == Some(false),
    })
}

/// Returns the axis normal to the clipping plane, and the plane's coordinate on it.
fn read_slice(entry: &Entry) -> Option<(usize, f64)> {
    let Some((name, position)) = entry.section(&AXES)?.at_most_one_of(&AXES) else {
        return entry.reject("`slice` must name one axis", "write it as in `slice.y = 0.4`");
    };
    Some((AXES.iter().position(|axis| *axis == name)?, position.quantity(QuantityKind::LENGTH, Sign::Any)?))
}
