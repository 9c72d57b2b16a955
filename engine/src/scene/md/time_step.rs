//! Checks the time step of a run with an imported topology against its fastest bond.

use std::f64::consts::TAU;

use crate::base::diagnostic::Key;
use crate::base::units::QuantityKind;
use crate::md::MdModel;
use crate::md::topology::BondedStyle;
use crate::scene::reader::SceneReader;

/// The fewest steps in the period of a bond. A C=O bond has about five at 4 fs, and a flexible bond to
/// hydrogen has as many at 2 fs, but is also shaken by collisions.
const FEWEST_STEPS: f64 = 4.0;
const FEWEST_STEPS_WITH_HYDROGEN: f64 = 6.0;
/// In g/mol.
const HEAVIEST_HYDROGEN: f64 = 4.5;
/// Above this time step in ps, hydrogens that are lighter than this mass turn too fast about their bonds.
const LONG_STEP: f64 = 0.003;
const LIGHTEST_AT_LONG_STEPS: f64 = 1.4;

/// The longest time step that one flexible bond allows.
struct StepLimit {
    longest: f64,
    period: f64,
    atoms: [u32; 2],
    has_hydrogen: bool,
}

pub(super) fn check(reader: &SceneReader, model: &MdModel) -> Option<()> {
    let moving = model.stages.iter().enumerate().filter(|(_, stage)| stage.steps > 0);
    let (index, dt) =
        moving.map(|(index, stage)| (index, stage.dt())).rev().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let template = model.fills.first().filter(|_| model.has_imported_topology())?.template.as_ref()?;
    let key = Key::new("stage").join(index).join("dt");
    let show = |time: f64| model.units.format_value(time, QuantityKind::TIME_STEP);
    let mut has_light_hydrogen = false;
    let mut limit: Option<StepLimit> = None;
    for (atoms, bond) in template.topology.typed_terms().filter(|(atoms, _)| atoms.len() == 2) {
        let [a, b] = [0, 1].map(|end| template.masses[atoms[end] as usize]);
        let BondedStyle::HarmonicBond { k, .. } = bond.style else {
            has_light_hydrogen |= matches!(bond.style, BondedStyle::BondConstraint { .. })
                && a.min(b) < LIGHTEST_AT_LONG_STEPS
                && !template.is_in_rigid_molecule(atoms[0]);
            continue;
        };
        let period = TAU * (a * b / (a + b) / k).sqrt();
        let has_hydrogen = atoms.iter().any(|&atom| {
            template.masses[atom as usize] < HEAVIEST_HYDROGEN && template.graph.partners(atom).len() == 1
        });
        let longest = period / if has_hydrogen { FEWEST_STEPS_WITH_HYDROGEN } else { FEWEST_STEPS };
        if a.min(b) > 0.0 && longest < limit.as_ref().map_or(dt, |limit| limit.longest) {
            limit = Some(StepLimit { longest, period, atoms: [atoms[0], atoms[1]], has_hydrogen });
        }
    }
    if let Some(StepLimit { longest, period, atoms, has_hydrogen }) = limit {
        let message = format!(
            "a time step of {} is too long for the bond between atoms {} and {}, which vibrates with a period of {}",
            show(dt),
            atoms[0] + 1,
            atoms[1] + 1,
            show(period)
        );
        let remedy = if has_hydrogen { "set `topology.rigid_hydrogens = true`, or " } else { "" };
        let second_digit = 10f64.powf(longest.log10().floor() - 1.0);
        let advised = show((longest / second_digit).floor() * second_digit);
        return reader.report(key.diagnostic(message, format!("{remedy}use at most {advised}")));
    }
    if has_light_hydrogen && dt > LONG_STEP {
        reader.note(format!(
            "a time step of {} may be unstable with hydrogens of their natural mass: set \
             `topology.hydrogen_mass = \"3 u\"`",
            show(dt)
        ));
    }
    Some(())
}
