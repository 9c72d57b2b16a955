//! Writes `thermo.csv`, `gauges.csv` and the tables of analyses.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use super::folder::Folder;
use crate::error::Result;
use crate::observables::Observables;
use crate::statistics::Table;
use crate::words::significant;

pub(super) const NAMES: [&str; 2] = ["thermo.csv", "gauges.csv"];

/// The two that grow.
pub(super) struct Tables {
    files: [Option<File>; 2],
    pub lengths: [u64; 2],
    /// The CRC-32 of each so far.
    pub sums: [u32; 2],
}

fn number(value: Option<f64>) -> String {
    value.filter(|value| value.is_finite()).map_or(String::new(), |value| significant(value, 12))
}

impl Tables {
    /// Whatever the files hold beyond these lengths is cut off when they are first used.
    pub(super) fn new(lengths: [u64; 2], sums: [u32; 2]) -> Self {
        Self { files: [None, None], lengths, sums }
    }

    /// The first row brings the headers. Each is written at once, so that a file can be followed, and
    /// holds whole rows if the run is killed.
    pub(super) fn write(&mut self, folder: &mut Folder, row: &Observables, stage: usize) -> Result<()> {
        let mut thermo = vec![("step", row.step.to_string()), ("time", number(Some(row.time)))];
        thermo.extend(
            row.columns
                .iter()
                .map(|&(name, value)| (name, number(value)))
                .chain([("stage", stage.to_string())]),
        );
        let mut gauges = vec![thermo[1].clone()];
        gauges.extend(row.gauges.iter().map(|(name, value)| (name.as_str(), number(Some(*value)))));
        for (table, cells) in [thermo, gauges].into_iter().enumerate().filter(|table| table.1.len() > 1) {
            let (names, values): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
            let header = if self.lengths[table] == 0 { names.join(",") + "\n" } else { String::new() };
            let text = header + &values.join(",") + "\n";
            self.open(folder, table)
                .and_then(|mut file| folder.check(NAMES[table], file.write_all(text.as_bytes())))?;
            let mut sum = crc32fast::Hasher::new_with_initial(self.sums[table]);
            sum.update(text.as_bytes());
            (self.lengths[table], self.sums[table]) =
                (self.lengths[table] + text.len() as u64, sum.finalize());
        }
        Ok(())
    }

    fn open(&mut self, folder: &mut Folder, table: usize) -> Result<&File> {
        match &mut self.files[table] {
            Some(file) => Ok(file),
            none => {
                let mut file = folder.open(NAMES[table])?;
                folder.check(
                    NAMES[table],
                    file.set_len(self.lengths[table]).and_then(|()| file.seek(SeekFrom::End(0))),
                )?;
                Ok(none.insert(file))
            }
        }
    }

    /// Leaves the files that have rows at their lengths, and on the disk.
    pub(super) fn sync(&mut self, folder: &mut Folder) -> Result<()> {
        let lengths = self.lengths;
        (0..2).filter(|&table| lengths[table] > 0).try_for_each(|table| {
            self.open(folder, table).and_then(|file| folder.check(NAMES[table], file.sync_data()))
        })
    }
}

pub(super) fn write_whole(folder: &mut Folder, table: &Table, stage: usize) -> Result<()> {
    folder.write(&format!("{}-{stage}.csv", table.name), |out| {
        writeln!(out, "{}", table.columns.join(","))?;
        table.rows.iter().try_for_each(|row| {
            writeln!(out, "{}", row.iter().copied().map(number).collect::<Vec<_>>().join(","))
        })
    })
}
