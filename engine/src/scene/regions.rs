//! Reads a fill's `region`.

use super::reader::{Entry, Section};
use crate::space::{Region, Shape};
use crate::units::Kind;

const MAX_SHAPES: usize = 64;

pub(super) fn read(entry: &Entry) -> Option<Region> {
    let section = entry.section(&["box", "sphere", "cylinder", "minus"])?;
    let shape = section
        .either(&["box", "sphere", "cylinder"])
        .map_or(Some(Shape::Everywhere), |(name, shape)| read_shape(name, &shape));
    let minus = section.optional("minus", |minus| {
        if minus.is_list() { minus.each(MAX_SHAPES, read) } else { Some(vec![read(minus)?]) }
    });
    let region = Region { shape: shape?, minus: minus?.unwrap_or_default() };
    if region.shapes() > MAX_SHAPES {
        return entry.wrong(
            format!("the region has {} shapes", region.shapes()),
            format!("use at most {MAX_SHAPES}"),
        );
    }
    Some(region)
}

pub(super) fn read_shape(name: &str, entry: &Entry) -> Option<Shape> {
    match name {
        "box" => read_box(entry),
        "sphere" => read_sphere(entry),
        _ => read_cylinder(entry),
    }
}

fn point(section: &Section, name: &str) -> Option<glam::DVec3> {
    section.need(name, "give a point, as a list of coordinates")?.vector(Kind::LENGTH)
}

fn radius(section: &Section) -> Option<f64> {
    section.need("radius", "give a length")?.length()
}

fn read_box(entry: &Entry) -> Option<Shape> {
    let section = entry.section(&["min", "max"])?;
    let (min, max) = (point(&section, "min"), point(&section, "max"));
    let (min, max) = (min?, max?);
    if (0..entry.reader.dimensions.get()).any(|axis| min[axis] >= max[axis]) {
        return entry.wrong("this box is empty", "make `max` larger than `min` along every axis");
    }
    Some(Shape::Box { min, max })
}

fn read_sphere(entry: &Entry) -> Option<Shape> {
    let section = entry.section(&["center", "centre", "radius"])?;
    let center = point(&section, section.either(&["center", "centre"]).map_or("center", |given| given.0));
    let radius = radius(&section);
    Some(Shape::Sphere { center: center?, radius: radius? })
}

fn read_cylinder(entry: &Entry) -> Option<Shape> {
    let section = entry.section(&["from", "to", "radius"])?;
    let (from, to, radius) = (point(&section, "from"), point(&section, "to"), radius(&section));
    if from?.distance(to?) < 1e-9 {
        return entry.wrong("this cylinder has no length", "`from` and `to` are the centres of its two ends");
    }
    Some(Shape::Cylinder { from: from?, to: to?, radius: radius? })
}
