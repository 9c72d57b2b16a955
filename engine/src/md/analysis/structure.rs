//! Counts the atoms of each crystal structure, by common-neighbor analysis.

use meniscus_kernels::layout::analysis::{AnalysisQuery, CrystalStructure};

use super::output::AnalysisOutput;
use super::record::AnalysisRecord;
use super::settings::AtomSet;
use crate::api::solver::Halt;
use crate::md::model::PerAtom;
use crate::md::per_atom::structure_query;
use crate::md::system::measurement::Measurement;

/// The time series drops every second entry when it reaches this length.
const MAX_HISTORY: usize = 20_000;

pub(super) fn sample(
    measurement: &mut Measurement,
    atoms: &AtomSet,
    record: &mut AnalysisRecord,
) -> Result<(), Halt> {
    let params = structure_query(measurement.system(), atoms.species, PerAtom::Structure);
    let counts = measurement.query(AnalysisQuery::StructureCounts, &params, &atoms.marks)?;
    record.add_to_series([&[measurement.system().time()], &counts[..]].concat(), MAX_HISTORY);
    record.blocks.add(counts);
    Ok(())
}

pub(super) fn report(record: &AnalysisRecord, output: &mut AnalysisOutput) {
    for (name, count) in CrystalStructure::NAMES.into_iter().zip(record.blocks.estimates()) {
        output.value(&format!("{name}_atoms"), [""; 2], count);
    }
    output.table("structure", &[&["time"], &CrystalStructure::NAMES[..]].concat(), record.series());
}
