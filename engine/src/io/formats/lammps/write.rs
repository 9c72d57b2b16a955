//! Writes a LAMMPS data file in `real`, `metal` or `lj` units. The atom style is `full` if there are charges or
//! bonds, and otherwise `atomic`. A comment below the header lists the LAMMPS commands that go with the file.

use std::io::{self, Write};

use super::bonded::{RIGID_COMMENT, TITLES};
use super::coefficients;
use super::comments::{MENISCUS_TITLE, WALLS_OMISSION, freezing_commands};
use super::force_field::{LammpsForceField, format_numbers};
use crate::base::units::{ANGSTROM, KILOCALORIE, Units};
use crate::io::formats::aligned_frame::AlignedFrame;
use crate::io::formats::elements;
use crate::io::formats::output::{write_lines, write_particles};
use crate::md::topology::{BondGraph, BondedKind, BondedStyle, Topology};

/// A section such as `Bond Coeffs`.
struct CoeffsSection {
    kind: BondedKind,
    /// One row for each type.
    rows: Vec<CoeffsRow>,
}

/// The coefficients of one type, in the file's units.
#[derive(Clone)]
struct CoeffsRow {
    style: &'static str,
    numbers: Vec<f64>,
    /// Whether the coefficients are a placeholder for a constraint.
    is_constraint: bool,
}

pub(in crate::io::formats) fn write(
    out: &mut impl Write,
    aligned: &AlignedFrame,
    force_field: Option<&LammpsForceField>,
) -> io::Result<()> {
    let frame = aligned.frame;
    let units = units(aligned);
    let (low, high) = aligned.box_bounds();
    let cell = aligned.cell;
    let count = frame.count();
    let topology = (!frame.topology.is_neutral_atomic()).then(|| frame.topology.flattened(&frame.species));
    let kinds = || {
        topology
            .iter()
            .flat_map(|topology| BondedKind::BASIC.map(|kind| (topology, kind)))
            .filter(|&(topology, kind)| topology.count(kind) > 0)
    };
    writeln!(out, "{MENISCUS_TITLE}, timestep = {}, units = {units}\n", frame.step)?;
    writeln!(out, "{count} atoms\n{} atom types", frame.masses.len())?;
    for (topology, kind) in kinds() {
        let name = kind.name();
        let types = topology.types.iter().filter(|bonded_type| bonded_type.kind == kind).count();
        writeln!(out, "{} {name}s\n{types} {name} types", topology.count(kind))?;
    }
    writeln!(out)?;
    for (axis, name) in crate::space::AXES.into_iter().enumerate() {
        writeln!(out, "{} {} {name}lo {name}hi", low[axis], high[axis])?;
    }
    if aligned.is_tilted() {
        writeln!(out, "{} {} {} xy xz yz", cell.y_axis.x, cell.z_axis.x, cell.z_axis.y)?;
    }
    let sections: Vec<_> =
        kinds().map(|(topology, kind)| CoeffsSection::new(topology, kind, aligned.units)).collect();
    if let Some(force_field) = force_field {
        write_commands(out, aligned, force_field, &sections)?;
    }
    writeln!(out, "\nMasses\n")?;
    let symbols = elements::of_frame(frame);
    for (number, (mass, name)) in (1usize..).zip(frame.masses.iter().zip(&frame.species_names)) {
        // A type's element says more than the number that it was imported under.
        let symbol = symbols.as_ref().filter(|_| *name == number.to_string()).map(|all| all[number - 1]);
        let name = symbol.unwrap_or(name);
        writeln!(out, "{number} {mass} # {name}")?;
    }
    force_field.map_or(Ok(()), |force_field| force_field.write_section(out))?;
    sections.iter().try_for_each(|section| section.write(out))?;
    if count == 0 {
        return Ok(());
    }
    writeln!(out, "\nAtoms # {}\n", if topology.is_some() { "full" } else { "atomic" })?;
    let molecules = topology.as_ref().map(|topology| (BondGraph::new(topology), &topology.charges));
    write_particles(out, frame, |text, piece, k, id| {
        let [x, y, z] = aligned.of(piece).position(k).to_array();
        let [a, b, c] = piece.images[k];
        let atom_type = piece.species[k] + 1;
        match &molecules {
            Some((graph, charges)) => {
                write!(text, "{} {} {atom_type} {}", id + 1, graph.molecule_of(id as u32) + 1, charges[id])
            }
            None => write!(text, "{} {atom_type}", id + 1),
        }?;
        writeln!(text, " {x:.9} {y:.9} {z:.9} {a} {b} {c}")
    })?;
    writeln!(out, "\nVelocities\n")?;
    write_particles(out, frame, |text, piece, k, id| {
        let [x, y, z] = aligned.of(piece).velocity(k).to_array();
        writeln!(text, "{} {x:?} {y:?} {z:?}", id + 1)
    })?;
    kinds().try_for_each(|(topology, kind)| write_bonded_terms(out, topology, kind))
}

/// LAMMPS's name for the file's units.
fn units(aligned: &AlignedFrame) -> &'static str {
    match aligned.units {
        Units::Reduced => "lj",
        _ if aligned.frame.is_metal => "metal",
        _ => "real",
    }
}

/// Writes the comment that lists the LAMMPS commands for this file, and what they leave out.
fn write_commands(
    out: &mut impl Write,
    aligned: &AlignedFrame,
    force_field: &LammpsForceField,
    sections: &[CoeffsSection],
) -> io::Result<()> {
    let frame = aligned.frame;
    let mut omissions = force_field.omissions.clone();
    omissions.extend(frame.has_walls.then_some(WALLS_OMISSION));
    let mut commands = vec![format!("units {}", units(aligned))];
    commands.extend(frame.is_flat.then(|| "dimension 2".into()));
    let side = |axis: usize| if frame.periodic[axis] || frame.is_flat && axis == 2 { "p" } else { "f" };
    commands.push(format!("boundary {}", [0, 1, 2].map(side).join(" ")));
    commands
        .push(format!("atom_style {}", if frame.topology.is_neutral_atomic() { "atomic" } else { "full" }));
    commands.extend(force_field.style_command());
    commands.extend(sections.iter().map(CoeffsSection::style_command));
    if !sections.is_empty() {
        let special_bonds = force_field.special_bonds(&frame.topology);
        omissions
            .extend(special_bonds.is_none().then_some("exclusions that differ from one molecule to another"));
        commands.extend(special_bonds);
    }
    commands.push("read_data FILE".into());
    commands.extend(force_field.commands_after_read_data());
    let frozen: Vec<_> = frame.pieces().flat_map(|(_, piece)| piece.frozen.clone()).collect();
    commands.extend(freezing_commands(&frozen));
    let constraints: String = sections.iter().map(CoeffsSection::shake_arguments).collect();
    commands.extend(
        (!constraints.is_empty()).then(|| format!("fix constraints all shake 1e-6 100 0{constraints}")),
    );

    writeln!(out, "\n# These commands give LAMMPS the same forces between the particles:")?;
    commands.iter().try_for_each(|command| writeln!(out, "#   {command}"))?;
    omissions.iter().try_for_each(|omission| writeln!(out, "# They leave out {omission}."))?;
    if frozen.contains(&true) {
        writeln!(
            out,
            "# Among frozen atoms, LAMMPS still counts bonded terms, tails and the PPPM grid: a constant energy."
        )?;
    }
    Ok(())
}

impl CoeffsSection {
    fn new(topology: &Topology, kind: BondedKind, units: Units) -> Self {
        let potentials = || {
            topology
                .types
                .iter()
                .filter(|bonded_type| bonded_type.kind == kind)
                .map(|bonded_type| &bonded_type.style)
        };
        let row = |potential: &BondedStyle| {
            let converted =
                potential.converted(units.scale(ANGSTROM).recip(), units.scale(KILOCALORIE).recip());
            let (style, numbers) = coefficients::from_potential(&converted)?;
            let is_constraint =
                matches!(potential, BondedStyle::BondConstraint { .. } | BondedStyle::AngleConstraint { .. });
            Some(CoeffsRow { style, numbers, is_constraint })
        };
        // LAMMPS needs a line for every type, even an imported one that has no coefficients and is unused.
        let placeholder = potentials().find_map(row).unwrap_or(CoeffsRow {
            style: "zero",
            numbers: Vec::new(),
            is_constraint: false,
        });
        Self {
            kind,
            rows: potentials()
                .map(|potential| row(potential).unwrap_or_else(|| placeholder.clone()))
                .collect(),
        }
    }

    fn styles(&self) -> Vec<&'static str> {
        let mut styles: Vec<_> = self.rows.iter().map(|row| row.style).collect();
        styles.sort_unstable();
        styles.dedup();
        styles
    }

    fn style_command(&self) -> String {
        let styles = self.styles();
        format!(
            "{}_style {}{}",
            self.kind.name(),
            if styles.len() > 1 { "hybrid " } else { "" },
            styles.join(" ")
        )
    }

    /// The arguments of `fix shake` for the constrained types, such as ` b 1 2`. Empty if there are none.
    fn shake_arguments(&self) -> String {
        let constrained = (1..).zip(&self.rows).filter(|(_, row)| row.is_constraint);
        let numbers: String = constrained.map(|(number, _): (usize, _)| format!(" {number}")).collect();
        if numbers.is_empty() { numbers } else { format!(" {}{numbers}", &self.kind.name()[..1]) }
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let styles = self.styles();
        let is_hybrid = styles.len() > 1;
        let heading = TITLES[self.kind as usize];
        writeln!(out, "\n{heading} Coeffs # {}\n", if is_hybrid { "hybrid" } else { styles[0] })?;
        for (number, CoeffsRow { style, numbers, is_constraint }) in (1..).zip(&self.rows) {
            let numbers = format_numbers(numbers);
            let words = [is_hybrid.then_some(*style), Some(&numbers), is_constraint.then_some(RIGID_COMMENT)];
            writeln!(out, "{number} {}", words.into_iter().flatten().collect::<Vec<_>>().join(" "))?;
        }
        Ok(())
    }
}

fn write_bonded_terms(out: &mut impl Write, topology: &Topology, kind: BondedKind) -> io::Result<()> {
    // LAMMPS numbers the types of each kind from 1, whereas the topology has one list for all kinds.
    let count =
        |sum: &mut usize, is_of_kind: bool| Some(*sum + usize::from(is_of_kind)).inspect(|&next| *sum = next);
    let numbers: Vec<_> =
        topology.types.iter().map(|bonded_type| bonded_type.kind == kind).scan(0, count).collect();
    let terms: Vec<_> =
        topology.terms.iter().filter(|term| topology.types[term.type_index as usize].kind == kind).collect();
    writeln!(out, "\n{}s\n", TITLES[kind as usize])?;
    write_lines(out, terms.len(), |text, k| {
        write!(text, "{} {}", k + 1, numbers[terms[k].type_index as usize])?;
        topology.atoms_of(terms[k]).iter().try_for_each(|atom| write!(text, " {}", atom + 1))?;
        writeln!(text)
    })
}
