//! Reads the keys of a `[[solid]]` that make it a free body: its mass, its first motion, its loads and its locks.

use glam::{BVec3, DMat3, DVec3};

use super::motion::{read_axial_vector, read_rate};
use super::shapes::Shape;
use crate::base::text::significant;
use crate::base::units::QuantityKind;
use crate::bodies::motion::SpatialVector;
use crate::bodies::spec::BodySpec;
use crate::scene::reader::{Entry, Section, Sign};

/// The keys that only a free body has, besides `density` and `mass`.
pub(super) const KEYS: [&str; 8] = [
    "center_of_mass",
    "centre_of_mass",
    "inertia",
    "velocity",
    "angular_velocity",
    "force",
    "torque",
    "lock",
];
const AXES: [(&str, usize); 6] = [("x", 0), ("y", 1), ("z", 2), ("rx", 3), ("ry", 4), ("rz", 5)];
/// The rounding that a typed moment of inertia may have, as a share of it.
const ROUNDING: f64 = 0.01;

/// `amount` is the `density` or the `mass`, with that name. `shape` is `None` if it is invalid.
pub(super) fn read(
    section: &Section,
    (name, amount): (&str, Entry),
    shape: Option<&Shape>,
) -> Option<BodySpec> {
    let vector =
        |name, kind| section.optional(name, |entry| entry.vector(kind)).map(Option::unwrap_or_default);
    let velocity = vector("velocity", QuantityKind::VELOCITY);
    let force = vector("force", QuantityKind::FORCE);
    let spin = section.optional("angular_velocity", |entry| read_axial_vector(entry, read_rate));
    let torque = section.optional("torque", |entry| {
        read_axial_vector(entry, |part| part.quantity(QuantityKind::TORQUE, Sign::Any))
    });
    let locked = section.optional("lock", read_locks);
    let amount = amount
        .quantity(if name == "mass" { QuantityKind::MASS } else { QuantityKind::DENSITY }, Sign::Positive);
    let shape = shape?;
    let mass = amount? * if name == "mass" { 1.0 } else { shape.geometry.volume };
    let center_of_mass = match section.at_most_one_of(&["center_of_mass", "centre_of_mass"]) {
        Some((_, entry)) => Some(read_center(&entry, shape)?),
        None => None,
    };
    let inertia = section.optional("inertia", |entry| read_inertia(entry, shape, mass, center_of_mass))?;
    let [along, about] = locked?.unwrap_or_default();
    let velocity = SpatialVector { linear: velocity?, angular: spin?.unwrap_or_default() };
    if (velocity.linear.cmpne(DVec3::ZERO) & along).any()
        || (velocity.angular.cmpne(DVec3::ZERO) & about).any()
    {
        return section.get("lock")?.reject(
            "the body starts to move along an axis that is locked",
            "set that part of its velocity to 0",
        );
    }
    let load = SpatialVector { linear: force?, angular: torque?.unwrap_or_default() };
    Some(BodySpec { mass, center_of_mass, inertia, velocity, load, locked: [along, about] })
}

fn read_locks(entry: &Entry) -> Option<[BVec3; 2]> {
    let is_3d = entry.reader.dimensions.get() == 3;
    let axes: Vec<_> =
        AXES.into_iter().filter(|(name, _)| is_3d || ["x", "y", "rz"].contains(name)).collect();
    let mut locked = [BVec3::FALSE; 2];
    for axis in entry.map_items(6, |axis| axis.choice(&axes))? {
        locked[axis / 3].set(axis % 3, true);
    }
    Some(locked)
}

/// Returns it in the shape's frame.
fn read_center(entry: &Entry, shape: &Shape) -> Option<DVec3> {
    let center = shape.frame.to_local(entry.vector(QuantityKind::LENGTH)?);
    // Masts and keels that are not in the shape may put it outside, but hardly by more than the shape's size.
    if center.length() < 3.0 * shape.geometry.bounding_radius() {
        return Some(center);
    }
    let [x, y, z] = shape.frame.position.to_array().map(|part| significant(part, 3));
    entry.reject(
        "the center of mass is far outside the body",
        format!(
            "give it in the coordinates of the `shape`, before `position` and `rotation`; the shape's center is at ({})",
            [x, y, z][..entry.reader.dimensions.get()].join(", ")
        ),
    )
}

/// Returns it in the shape's frame.
fn read_inertia(entry: &Entry, shape: &Shape, mass: f64, center_of_mass: Option<DVec3>) -> Option<DMat3> {
    let moment = |entry: &Entry| entry.quantity(QuantityKind::INERTIA, Sign::Positive);
    let inertia = if entry.reader.dimensions.get() == 2 {
        DMat3::IDENTITY * moment(entry)?
    } else if entry.list()?.iter().all(Entry::is_list) {
        match entry.map_items(3, |row| row.vector(QuantityKind::INERTIA))?[..] {
            [x, y, z] => DMat3::from_cols(x, y, z),
            _ => {
                return entry.reject(
                    "an inertia tensor has three rows",
                    "give three rows, or the three moments alone",
                );
            }
        }
    } else {
        DMat3::from_diagonal(entry.components(moment)?)
    };
    let trace = inertia.diagonal().element_sum();
    if !inertia.abs_diff_eq(inertia.transpose(), 1e-6 * trace.abs()) {
        return entry.reject(
            "no body has this inertia: the tensor is not symmetric",
            "check its products of inertia",
        );
    }
    let is_positive = |m: DMat3| {
        m.x_axis.x > 0.0 && m.x_axis.x * m.y_axis.y > m.x_axis.y * m.y_axis.x && m.determinant() > 0.0
    };
    // This is the matrix of the second moments of the mass.
    if !is_positive(inertia) || !is_positive(DMat3::IDENTITY * (0.5 + ROUNDING) * trace - inertia) {
        return entry.reject(
            "no body has this inertia: each principal moment must be positive, and at most the sum of the other two",
            "give the moments about the center of mass, and check their units",
        );
    }
    let radius = shape.geometry.bounding_radius() + center_of_mass.unwrap_or_default().length();
    let gyration = (inertia.diagonal().max_element() / mass).sqrt();
    if !(0.01 * radius..2.0 * radius).contains(&gyration) {
        return entry.reject(
            format!(
                "no body of this size and mass has this inertia: its radius of gyration is {} m, and the body's radius {} m",
                significant(gyration, 3),
                significant(radius, 3)
            ),
            "a moment of inertia is the mass times the square of that radius: check the units of both",
        );
    }
    let axes = DMat3::from_quat(shape.frame.rotation);
    Some(axes.transpose() * inertia * axes)
}
