//! Writes `thermo.csv` and `gauges.csv`.

use std::fs::File;
use std::io::{BufWriter, Write};

use super::folder::Folder;
use crate::error::Result;
use crate::observables::Observables;
use crate::words::significant;

#[derive(Default)]
pub(super) struct Tables([Option<BufWriter<File>>; 2]);

impl Tables {
    /// The first row brings the headers. Each is flushed at once, so that a file can be followed, and
    /// holds whole rows if the run is killed.
    pub(super) fn write(&mut self, folder: &mut Folder, row: &Observables, stage: usize) -> Result<()> {
        let number = |value: Option<f64>| value.map_or(String::new(), |value| significant(value, 12));
        let mut thermo = vec![("step", row.step.to_string()), ("time", number(Some(row.time)))];
        thermo.extend(
            row.columns
                .iter()
                .map(|&(name, value)| (name, number(value)))
                .chain([("stage", stage.to_string())]),
        );
        let mut gauges = vec![thermo[1].clone()];
        gauges.extend(row.gauges.iter().map(|(name, value)| (name.as_str(), number(Some(*value)))));
        for ((name, cells), file) in [("thermo.csv", thermo), ("gauges.csv", gauges)]
            .into_iter()
            .zip(&mut self.0)
            .filter(|table| table.0.1.len() > 1)
        {
            let (names, values): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
            let (header, file) = match file {
                Some(file) => (String::new(), file),
                None => (names.join(",") + "\n", file.insert(folder.open(name)?)),
            };
            folder.check(name, writeln!(file, "{header}{}", values.join(",")).and_then(|()| file.flush()))?;
        }
        Ok(())
    }
}
