//! Reads a fluid scene's `[box]`.

use glam::{DMat3, DVec3};

use super::motion;
use crate::base::units::QuantityKind;
use crate::bodies::motion::PrescribedMotion;
use crate::scene::boundary;
use crate::scene::reader::{Entry, Section};
use crate::space::{BoundaryKind, Domain, SIDES};

const BOUNDARY_CHOICES: [(&str, BoundaryKind); 4] = [
    ("wall", BoundaryKind::Wall),
    ("slip_wall", BoundaryKind::SlipWall),
    ("open", BoundaryKind::Open),
    ("periodic", BoundaryKind::Periodic),
];

/// The box of a fluid scene, and how it moves.
pub(super) struct FluidBox {
    pub domain: Domain,
    /// The velocity at which each wall slides in its own plane, in the order of [`SIDES`].
    pub wall_velocities: [DVec3; 6],
    pub motion: Option<PrescribedMotion>,
    pub roughness: f64,
}

/// Also sets the reader's number of dimensions, so it must run before any vector is read.
pub(super) fn read(root: &Section) -> Option<FluidBox> {
    let section =
        root.section("box", &["size", "origin", "boundary", "wall_velocity", "motion", "roughness"]);
    let size = section.require("size", "give two or three lengths, such as [2, 1, 1]")?;
    let dimensions = if size.list()?.len() == 2 { 2 } else { 3 };
    root.reader.dimensions.set(dimensions);
    let size = size.components(Entry::length);
    let origin = section.optional("origin", |origin| origin.vector(QuantityKind::LENGTH));
    let sides = section
        .optional("boundary", |entry| boundary::read(entry, dimensions, &BOUNDARY_CHOICES))?
        .unwrap_or_default();
    let sides = std::array::from_fn(|axis| {
        if axis < dimensions {
            sides[axis].unwrap_or([BoundaryKind::Wall; 2])
        } else {
            [BoundaryKind::Open; 2]
        }
    });
    let size = if dimensions == 2 { size?.with_z(1.0) } else { size? };
    let domain =
        Domain::new(dimensions, origin?.unwrap_or_default(), DMat3::from_diagonal(size), sides, true);

    let sliding = section.section("wall_velocity", &SIDES[..2 * dimensions]);
    let velocities = std::array::from_fn::<_, 6, _>(|side| {
        sliding.optional(SIDES[side], |entry| match entry.vector(QuantityKind::VELOCITY)? {
            _ if sides[side / 2][side % 2] != BoundaryKind::Wall => entry
                .reject("only a side that is a \"wall\" can drag the fluid along", "change `box.boundary`"),
            velocity if velocity[side / 2] != 0.0 => entry.reject(
                "a wall can slide only in its own plane",
                "for a piston, use a [[solid]] with a `motion`",
            ),
            velocity => Some(velocity),
        })
    });
    let motion = section.optional("motion", |entry| match motion::read(entry, domain.center())? {
        motion if motion.rotates() && domain.narrowest_periodic().is_some() => {
            entry.reject("a box with periodic sides cannot rotate", "close its sides, or tilt `gravity`")
        }
        motion => Some(motion),
    });
    let roughness =
        super::solids::read_roughness(&section, sides.as_flattened().contains(&BoundaryKind::Wall));
    let velocities = velocities
        .iter()
        .map(|velocity| velocity.map(Option::unwrap_or_default))
        .collect::<Option<Vec<_>>>()?;
    Some(FluidBox {
        domain,
        wall_velocities: velocities.try_into().ok()?,
        motion: motion?,
        roughness: roughness?,
    })
}
