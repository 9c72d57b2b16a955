//! Writes extended XYZ, with the column names that ASE and OVITO know.
//!
//! OVITO reads velocities from `velo`, and ASE from `masses` and `momenta`, so both are written. A program
//! that changes one copies the other unchanged. On import, the key `mean_speed` shows which of them is stale.

use std::io::{self, Write};

use glam::DVec3;

use crate::api::frame::Frame;
use crate::base::text::significant;
use crate::base::units::{ANGSTROM, EV, FEMTOSECOND, Units};
use crate::io::formats::elements::are_elements;
use crate::io::formats::output::{field_unit, write_particles};

/// The value that Meniscus writes for the key `velocity_unit`, so that it can trust the unit on import.
pub(super) const VELOCITY_UNIT: &str = "Angstrom/fs";

pub(in crate::io::formats) fn write(out: &mut impl Write, frame: &Frame, units: Units) -> io::Result<()> {
    let length = units.scale(ANGSTROM);
    let time = units.scale(FEMTOSECOND);
    let speed = length / time;
    let force = units.scale(EV) / length;
    // ASE's momenta are in √(eV u).
    let momentum = units.scale(EV.sqrt());
    let count = frame.count();
    let has_images = frame.periodic.contains(&true);
    // ASE opens a file whose species are not elements only if a column `Z` also numbers them.
    let is_numbered = !are_elements(&frame.species_names);
    let has_momenta = !frame.masses.is_empty();
    let (mut has_frozen, mut speeds) = (false, 0.0);
    for (_, piece) in frame.pieces().take(if has_momenta { usize::MAX } else { 0 }) {
        has_frozen |= piece.frozen.contains(&true);
        speeds += piece.velocities.iter().map(|&velocity| DVec3::from(velocity).length()).sum::<f64>();
    }

    writeln!(out, "{count}")?;
    if let Some(cell) = frame.cell {
        let lengths = |values: &[f64]| {
            values.iter().map(|value| significant(value / length, 15)).collect::<Vec<_>>().join(" ")
        };
        write!(out, "Lattice=\"{}\" Origin=\"{}\" ", lengths(cell.as_flattened()), lengths(&frame.origin))?;
    }
    let only_if = |is_written: bool, text: &'static str| if is_written { text } else { "" };
    write!(
        out,
        "Properties=species:S:1:pos:R:3:velo:R:3:forces:R:3{}{}{}{}{} pbc=\"{}\" Step={} Time={}",
        only_if(has_images, ":map_shift:I:3"),
        frame.fields.iter().map(|field| format!(":{}:R:1", column_name(field.0))).collect::<String>(),
        only_if(is_numbered, ":Z:I:1"),
        only_if(has_momenta, ":masses:R:1:momenta:R:3"),
        only_if(has_frozen, ":move_mask:L:1"),
        frame.periodic.map(|periodic| if periodic { "T" } else { "F" }).join(" "),
        frame.step,
        significant(frame.time / time, 12),
    )?;
    write!(out, "{}", only_if(frame.has_walls, " walls=T"))?;
    match units {
        Units::Reduced => write!(out, " Units=lj")?,
        Units::Physical => write!(out, " velocity_unit={VELOCITY_UNIT}")?,
        Units::Si => {}
    }
    if has_momenta {
        write!(out, " mean_speed={}", significant(speeds / count.max(1) as f64 / speed, 7))?;
    }
    writeln!(out)?;

    write_particles(out, frame, |text, frame, id, _| {
        let species = frame.species[id] as usize;
        let write_vector = |text: &mut Vec<u8>, vector: [f64; 3], unit: f64| {
            vector.iter().try_for_each(|component| write!(text, " {:?}", (component / unit) as f32))
        };
        let [x, y, z] = (DVec3::from(frame.positions[id]) / length).to_array();
        write!(text, "{} {x:.9} {y:.9} {z:.9}", frame.species_names[species])?;
        write_vector(text, frame.velocities[id], speed)?;
        write_vector(text, frame.forces[id], force)?;
        if has_images {
            let [a, b, c] = frame.images[id];
            write!(text, " {a} {b} {c}")?;
        }
        for (name, values) in &frame.fields {
            write!(text, " {:?}", (values[id] / field_unit(name, length, units.scale(EV))) as f32)?;
        }
        if is_numbered {
            write!(text, " {}", frame.atomic_numbers.get(species).unwrap_or(&(species + 1)))?;
        }
        if has_momenta {
            write!(text, " {}", frame.mass(id))?;
            write_vector(text, frame.velocities[id], momentum / frame.mass(id))?;
        }
        if has_frozen {
            write!(text, " {}", if frame.frozen[id] { "F" } else { "T" })?;
        }
        writeln!(text)
    })
}

/// To ASE, `energy` is that of all atoms together.
fn column_name(field: &str) -> &str {
    if field == "energy" { "energies" } else { field }
}
