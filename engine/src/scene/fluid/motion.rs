//! Reads the prescribed `motion` of a solid or of the box: sinusoidal, a steady translation or rotation, or a CSV table.

use std::f64::consts::TAU;

use glam::DVec3;

use crate::base::text::quoted;
use crate::base::units::QuantityKind;
use crate::bodies::motion::{MotionProfile, PrescribedMotion};
use crate::io::formats::columns::{self, ColumnSpec};
use crate::scene::reader::{Entry, Section, Sign};

const PROFILES: [&str; 4] = ["sine", "translation", "rotation", "table"];

const COLUMNS: [ColumnSpec; 7] = [
    ColumnSpec { name: "time", kind: QuantityKind::TIME },
    ColumnSpec { name: "x", kind: QuantityKind::LENGTH },
    ColumnSpec { name: "y", kind: QuantityKind::LENGTH },
    ColumnSpec { name: "z", kind: QuantityKind::LENGTH },
    ColumnSpec { name: "rx", kind: QuantityKind::NUMBER },
    ColumnSpec { name: "ry", kind: QuantityKind::NUMBER },
    ColumnSpec { name: "rz", kind: QuantityKind::NUMBER },
];

/// `default_center` is the center of rotation if the scene gives none.
pub(super) fn read(entry: &Entry, default_center: DVec3) -> Option<PrescribedMotion> {
    let profiles = entry.section(&PROFILES)?;
    let Some((name, settings)) = profiles.at_most_one_of(&PROFILES) else {
        return if profiles.entries().next().is_none() {
            entry.reject(
                "no motion is named",
                "use `motion.sine`, `motion.translation`, `motion.rotation` or `motion.table`",
            )
        } else {
            None
        };
    };
    let keys: &[&str] = match name {
        "sine" => &["amplitude", "angle", "period", "ramp"],
        "translation" => &["velocity", "ramp"],
        "rotation" => &["rate", "ramp"],
        _ => &["file"],
    };
    let centers: &[&str] = if name == "translation" { &[] } else { &["center", "centre"] };
    let section = settings.section(&[keys, centers].concat())?;
    let center = section
        .at_most_one_of(&["center", "centre"])
        .map_or(Some(default_center), |given| given.1.vector(QuantityKind::LENGTH));
    let ramp = section
        .optional("ramp", |ramp| ramp.quantity(QuantityKind::TIME, Sign::NotNegative))
        .map(Option::unwrap_or_default);
    let profile = match name {
        "sine" => {
            let offset = section.optional("amplitude", |entry| entry.vector(QuantityKind::LENGTH));
            let angle = section.optional("angle", read_angle);
            let period = section
                .require("period", "give the period of the oscillation")?
                .quantity(QuantityKind::TIME, Sign::Positive);
            if (offset?, angle?) == (None, None) {
                section.require("amplitude", "give a vector of lengths, or an `angle`")?;
            }
            MotionProfile::Sine {
                amplitude: [offset?, angle?].map(Option::unwrap_or_default),
                period: period?,
                ramp: ramp?,
            }
        }
        "translation" => {
            let velocity = section
                .require("velocity", "give a vector, such as [0.5, 0, 0]")?
                .vector(QuantityKind::VELOCITY);
            MotionProfile::Steady { velocity: [velocity?, DVec3::ZERO], ramp: ramp? }
        }
        "rotation" => {
            let rate = section.require("rate", "give an angular velocity, such as [0, 0, \"30 rpm\"]")?;
            MotionProfile::Steady {
                velocity: [DVec3::ZERO, read_axial_vector(&rate, read_rate)?],
                ramp: ramp?,
            }
        }
        _ => read_table(&section)?,
    };
    Some(PrescribedMotion { center: center?, profile })
}

/// Reads an axial vector: three components in 3D, and in 2D one number, which is the z component.
pub(super) fn read_axial_vector(entry: &Entry, read: impl Fn(&Entry) -> Option<f64>) -> Option<DVec3> {
    if entry.reader.dimensions.get() == 2 { Some(DVec3::Z * read(entry)?) } else { entry.components(read) }
}

pub(super) fn read_rate(entry: &Entry) -> Option<f64> {
    entry.quantity(QuantityKind::RATE, Sign::Any)
}

/// Reads a rotation vector: the axis times the angle, in radians.
pub(super) fn read_angle(entry: &Entry) -> Option<DVec3> {
    read_axial_vector(entry, |part| match (part.as_number(), part.any_quantity(QuantityKind::NUMBER)?) {
        (Some(radians), _) if radians.abs() > TAU => part.reject(
            "a plain angle is in radians, and this is more than a full turn",
            format!("write \"{radians} deg\""),
        ),
        (_, (angle, dimension))
            if dimension.is_none_or(|dimension| dimension == QuantityKind::NUMBER.dimension) =>
        {
            part.check_range(angle, QuantityKind::NUMBER, Sign::Any)
        }
        _ => part.reject("this is not an angle", "write it like \"30 deg\""),
    })
}

fn read_table(section: &Section) -> Option<MotionProfile> {
    let file = section.require(
        "file",
        "give a CSV file with the columns `time` and any of `x`, `y`, `z`, `rx`, `ry`, `rz`",
    )?;
    let columns::ColumnTable { rows, skipped } = file.ok_or_reject(columns::read(&file.path()?, &COLUMNS))?;
    for heading in skipped {
        section.reader.note(format!(
            "{}: the column {} is not part of a motion, and is ignored",
            file.key,
            quoted(&heading)
        ));
    }
    if section.reader.dimensions.get() == 2 && rows.iter().any(|row| row[3..6] != [0.0; 3]) {
        return file
            .reject("the table moves out of the plane", "in two dimensions use only `x`, `y` and `rz`");
    }
    let profile = MotionProfile::Table(
        rows.iter()
            .map(|row| (row[0], [DVec3::from_slice(&row[1..]), DVec3::from_slice(&row[4..])]))
            .collect(),
    );
    let motion = PrescribedMotion { center: DVec3::ZERO, profile };
    let start = motion.at(0.0);
    if start.position.length() > 1e-9 || start.rotation.xyz().length() > 1e-9 {
        return file.reject(
            "the table does not start from zero",
            "its values are displacements from the position in the scene, so they must be zero at time 0",
        );
    }
    Some(motion.profile)
}

pub(super) fn read_direction(entry: &Entry) -> Option<DVec3> {
    match entry.vector(QuantityKind::NUMBER)? {
        direction if direction.length() < 1e-9 => {
            entry.reject("this direction has no length", "give a vector that is not zero")
        }
        direction => Some(direction.normalize()),
    }
}
