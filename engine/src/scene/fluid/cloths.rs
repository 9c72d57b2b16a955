//! Reads `[[cloth]]`.

use glam::DVec3;

use super::FluidContext;
use super::names::{Named, Names};
use super::plates::wall_thickness;
use super::ropes::read_point;
use super::solids::read_friction;
use crate::base::text::grouped;
use crate::base::units::QuantityKind;
use crate::bodies::flexible::build::ClothSpec;
use crate::bodies::flexible::spec::{FlexibleSpec, Pin};
use crate::bodies::spec::DEFAULT_FRICTION;
use crate::scene::reader::{Entry, Sign};
use crate::scene::regions;

/// A coated polyester fabric: its mass per area, the density of its fibers, and its tension per width and strain.
const AREA_DENSITY: f64 = 0.2;
const DENSITY: f64 = 1380.0;
const STIFFNESS: f64 = 1e4;
const MAX_NODES: f64 = 40_000.0;

#[derive(Clone, Copy)]
enum Pinned {
    Corners,
    Edges,
}

pub(super) fn read(
    entry: &Entry,
    context: FluidContext,
    names: &mut Names,
    index: usize,
) -> Option<FlexibleSpec> {
    let section = entry.section(&[
        "name",
        "corners",
        "sag",
        "pin",
        "area_density",
        "density",
        "stiffness",
        "friction",
    ])?;
    names.read(&section, Named::Cloth(index));
    let value = |name, kind| section.optional(name, |entry| entry.quantity(kind, Sign::Positive));
    let area_density = value("area_density", QuantityKind::AREA_DENSITY);
    let density = value("density", QuantityKind::DENSITY);
    let stiffness = value("stiffness", QuantityKind::LINEAR_STIFFNESS);
    let friction = read_friction(&section);
    let sag = section.optional("sag", |entry| entry.vector(QuantityKind::LENGTH));
    let corners = read_corners(
        &section.require("corners", "give its four corners in order, or its two ends in two dimensions")?,
        context,
    );
    let cloth = ClothSpec {
        corners: corners?,
        sag: sag?.unwrap_or_default(),
        area_density: area_density?.unwrap_or(AREA_DENSITY),
        density: density?.unwrap_or(DENSITY),
        stiffness: stiffness?.unwrap_or(STIFFNESS),
        friction: friction?.unwrap_or(DEFAULT_FRICTION),
        is_flat: context.domain.dimensions == 2,
    };
    let [across, along] = cloth.divisions(context.fluid.spacing);
    if (across + 1.0) * (along + 1.0) > MAX_NODES {
        return entry.reject(
            format!("at this spacing the cloth has more than {} nodes", grouped(MAX_NODES as u64)),
            "make it smaller, or raise `fluid.spacing`",
        );
    }
    let mut spec =
        cloth.build(section.key.clone(), context.fluid.spacing, wall_thickness(context.fluid) / 2.0);
    if spec.nodes.iter().any(|node| {
        context.domain.wall_distances(node.position).any(|wall| wall.1 < -1e-6 * context.fluid.spacing)
    }) {
        return section
            .get("sag")?
            .reject("the cloth sags through a wall", "shorten this, or move the corners");
    }
    let pins =
        section.optional("pin", |entry| read_pins(entry, context, names, &spec, across as usize + 1))?;
    spec.pins = pins.unwrap_or_default();
    Some(spec)
}

fn read_corners(entry: &Entry, context: FluidContext) -> Option<[DVec3; 4]> {
    let is_2d = context.domain.dimensions == 2;
    let corners = match (&entry.map_items(4, |corner| read_point(corner, context))?[..], is_2d) {
        (&[a, b], true) => [a, b, b, a],
        (&[a, b, c, d], false) => [a, b, c, d],
        _ => {
            return entry.reject(
                "a cloth has four corners, or two ends in two dimensions",
                "list them in order around it",
            );
        }
    };
    let side = |k: usize| corners[(k + 1) % 4] - corners[k % 4];
    if (0..if is_2d { 1 } else { 4 }).any(|k| side(k).length() < 2.0 * context.fluid.spacing) {
        return entry.reject(
            "a side of this cloth is shorter than two spacings",
            "enlarge it, or lower `fluid.spacing`",
        );
    }
    let turn = |k: usize| side(k).normalize().cross(side(k + 1).normalize());
    if !is_2d && (0..4).any(|k| turn(k).dot(turn(k + 1)) < 0.05) {
        return entry
            .reject("these corners do not make a convex patch", "list them in order around the cloth");
    }
    Some(corners)
}

/// In the order of the nodes. `row` is the number of nodes along the first side.
fn read_pins(
    entry: &Entry,
    context: FluidContext,
    names: &Names,
    spec: &FlexibleSpec,
    row: usize,
) -> Option<Vec<Pin>> {
    let count = spec.nodes.len();
    if !entry.is_list() {
        let pinned = entry.choice(&[("corners", Pinned::Corners), ("edges", Pinned::Edges)])?;
        let is_pinned = |node: &usize| {
            let [at_side, at_end] =
                [node.is_multiple_of(row) || node % row == row - 1, *node < row || node + row >= count];
            if matches!(pinned, Pinned::Corners) || row == count {
                at_side && at_end
            } else {
                at_side || at_end
            }
        };
        return Some((0..count).filter(is_pinned).map(|node| Pin { node, solid: 0 }).collect());
    }
    let read = |entry: &Entry| {
        let section = entry.section(&["region", "to"])?;
        let solid = section.optional("to", |name| names.anchor(name, &[]));
        let region = regions::read(&section.require("region", "give a region that holds the part to pin")?)?;
        // A node that lies on the region's surface counts, whatever the rounding.
        let nudges =
            [-1e-6, 1e-6].map(|nudge| context.domain.flatten(DVec3::splat(nudge * context.fluid.spacing)));
        let corner = |bits: usize| DVec3::from([0, 1, 2].map(|axis| nudges[bits >> axis & 1][axis]));
        let nodes: Vec<_> = (0..count)
            .filter(|&node| (0..8).any(|bits| region.contains(spec.nodes[node].position + corner(bits))))
            .collect();
        if nodes.is_empty() {
            return entry.reject(
                "this region holds none of the cloth's nodes",
                "enlarge it: the nodes are up to two spacings apart",
            );
        }
        let solid = solid?.unwrap_or(0);
        Some(nodes.into_iter().map(move |node| Pin { node, solid }))
    };
    let mut pins: Vec<_> = entry.map_items(100, read)?.into_iter().flatten().collect();
    pins.sort_by_key(|pin| pin.node);
    pins.dedup_by_key(|pin| pin.node);
    Some(pins)
}
