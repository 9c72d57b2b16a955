//! Writes a data file, in `real` or `lj` units: in the `full` style if there are charges or bonds, or else `atomic`.

use std::io::{self, Write};

use super::coefficients;
use super::joints::TITLES;
use crate::formats::upright::Upright;
use crate::formats::writer::write_lines;
use crate::topology::{Family, Graph, Topology};
use crate::units::{ANGSTROM, KILOCALORIE, Units};

pub(in crate::formats) fn write(out: &mut impl Write, upright: &Upright) -> io::Result<()> {
    let (frame, units) = (upright.frame, if upright.units == Units::Reduced { "lj" } else { "real" });
    let ((low, high), cell, count) = (upright.enclosure(), upright.cell, frame.positions.len());
    let topology = (!frame.assembly.is_plain()).then(|| frame.assembly.flattened(&frame.species));
    let families = || {
        topology
            .iter()
            .flat_map(|topology| Family::ALL.map(|family| (topology, family)))
            .filter(|own| own.0.count(own.1) > 0)
    };
    writeln!(out, "LAMMPS data file from Meniscus, timestep = {}, units = {units}\n", frame.step)?;
    writeln!(out, "{count} atoms\n{} atom types", frame.masses.len())?;
    for (topology, family) in families() {
        let (name, types) =
            (family.name(), topology.types.iter().filter(|kind| kind.family == family).count());
        writeln!(out, "{} {name}s\n{types} {name} types", topology.count(family))?;
    }
    writeln!(out)?;
    for (axis, name) in crate::space::AXES.into_iter().enumerate() {
        writeln!(out, "{} {} {name}lo {name}hi", low[axis], high[axis])?;
    }
    if upright.is_tilted() {
        writeln!(out, "{} {} {} xy xz yz", cell.y_axis.x, cell.z_axis.x, cell.z_axis.y)?;
    }
    writeln!(out, "\nMasses\n")?;
    for (number, (mass, name)) in (1..).zip(frame.masses.iter().zip(&frame.species_names)) {
        writeln!(out, "{number} {mass} # {name}")?;
    }
    families().try_for_each(|(topology, family)| write_coefficients(out, topology, family, upright.units))?;
    if count == 0 {
        return Ok(());
    }
    writeln!(out, "\nAtoms # {}\n", if topology.is_some() { "full" } else { "atomic" })?;
    let molecules = topology.as_ref().map(|topology| (Graph::new(topology), &topology.charges));
    write_lines(out, count, |text, id| {
        let ([x, y, z], [a, b, c], kind) =
            (upright.position(id).to_array(), frame.images[id], frame.species[id] + 1);
        match &molecules {
            Some((graph, charges)) => {
                write!(text, "{} {} {kind} {}", id + 1, graph.molecule_of(id as u32) + 1, charges[id])
            }
            None => write!(text, "{} {kind}", id + 1),
        }?;
        writeln!(text, " {x:.9} {y:.9} {z:.9} {a} {b} {c}")
    })?;
    writeln!(out, "\nVelocities\n")?;
    write_lines(out, count, |text, id| {
        let [x, y, z] = upright.velocity(id).to_array();
        writeln!(text, "{} {x:?} {y:?} {z:?}", id + 1)
    })?;
    families().try_for_each(|(topology, family)| write_joints(out, topology, family))
}

/// Only if every type of the family has some.
fn write_coefficients(
    out: &mut impl Write,
    topology: &Topology,
    family: Family,
    units: Units,
) -> io::Result<()> {
    let laws = topology.types.iter().filter(|kind| kind.family == family).map(|kind| &kind.law);
    let converted =
        laws.map(|law| law.converted(units.scale(ANGSTROM).recip(), units.scale(KILOCALORIE).recip()));
    let Some(all) = converted.map(|law| coefficients::of(&law)).collect::<Option<Vec<_>>>() else {
        return Ok(());
    };
    let is_hybrid = all.iter().any(|own| own.0 != all[0].0);
    writeln!(
        out,
        "\n{} Coeffs # {}\n",
        TITLES[family as usize],
        if is_hybrid { "hybrid" } else { all[0].0 }
    )?;
    for (number, (style, numbers)) in (1..).zip(all) {
        let words = is_hybrid.then(|| style.into()).into_iter().chain(numbers.iter().map(f64::to_string));
        writeln!(out, "{number} {}", words.collect::<Vec<_>>().join(" "))?;
    }
    Ok(())
}

fn write_joints(out: &mut impl Write, topology: &Topology, family: Family) -> io::Result<()> {
    let count = |sum: &mut usize, is_own: bool| Some(*sum + usize::from(is_own)).inspect(|&next| *sum = next);
    let numbers: Vec<_> = topology.types.iter().map(|kind| kind.family == family).scan(0, count).collect();
    let own: Vec<_> =
        topology.joints.iter().filter(|joint| topology.types[joint.kind as usize].family == family).collect();
    writeln!(out, "\n{}s\n", TITLES[family as usize])?;
    write_lines(out, own.len(), |text, k| {
        write!(text, "{} {}", k + 1, numbers[own[k].kind as usize])?;
        own[k].atoms[..family.atoms()].iter().try_for_each(|atom| write!(text, " {}", atom + 1))?;
        writeln!(text)
    })
}
