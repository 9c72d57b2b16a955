//! Writes `thermo.csv`, `gauges.csv` and the analysis tables.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use meniscus_engine::Observables;
use meniscus_engine::internal::{Result, ResultTable, SceneModel, significant};

use super::folder::OutputFolder;
use super::temp_file::sync_file;

pub(super) const NAMES: [&str; 2] = ["thermo.csv", "gauges.csv"];

/// Appends rows to `thermo.csv` and `gauges.csv`. Each array is in the order of [`NAMES`].
pub(super) struct TableWriter {
    files: [Option<File>; 2],
    /// The bytes written to each file so far.
    pub lengths: [u64; 2],
    /// The CRC-32 of each file so far.
    pub checksums: [u32; 2],
}

/// The column names of each of [`NAMES`], for a run that fails before its first row.
pub(super) struct TableHeaders([Vec<String>; 2]);

impl TableHeaders {
    pub(super) fn of(model: &SceneModel) -> Self {
        let (measured, gauges) = model.column_names();
        let thermo = ["step", "time"].into_iter().chain(measured).chain(["stage"]).map(String::from);
        Self([thermo.collect(), ["time".to_owned()].into_iter().chain(gauges).collect()])
    }
}

fn format_cell(value: Option<f64>) -> String {
    value.filter(|value| value.is_finite()).map_or(String::new(), |value| significant(value, 12))
}

impl TableWriter {
    /// Each file is truncated to its length in `lengths` when it is first opened.
    pub(super) fn new(lengths: [u64; 2], sums: [u32; 2]) -> Self {
        Self { files: [None, None], lengths, checksums: sums }
    }

    /// Appends one row to each table, after a header if it is the first. Rows are not buffered, so `tail -f` works
    /// and a killed run leaves only whole rows.
    pub(super) fn write(&mut self, folder: &mut OutputFolder, row: &Observables, stage: usize) -> Result<()> {
        let mut thermo = vec![("step", row.step().to_string()), ("time", format_cell(Some(row.time())))];
        thermo.extend(
            row.columns()
                .iter()
                .map(|&(name, value)| (name, format_cell(value)))
                .chain([("stage", stage.to_string())]),
        );
        let mut gauges = vec![thermo[1].clone()];
        gauges.extend(row.gauges().iter().map(|(name, value)| (name.as_str(), format_cell(Some(*value)))));
        for (table, cells) in [thermo, gauges].into_iter().enumerate().filter(|table| table.1.len() > 1) {
            let (names, values): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
            let header = if self.lengths[table] == 0 { names.join(",") + "\n" } else { String::new() };
            self.append(folder, table, &(header + &values.join(",") + "\n"))?;
        }
        Ok(())
    }

    /// Writes header-only tables for a run that failed before its first row.
    pub(super) fn write_missing_headers(
        &mut self,
        folder: &mut OutputFolder,
        headers: &TableHeaders,
    ) -> Result<()> {
        for (table, names) in headers.0.iter().enumerate() {
            if self.lengths[table] == 0 && names.len() > 1 {
                self.append(folder, table, &(names.join(",") + "\n"))?;
            }
        }
        Ok(())
    }

    fn append(&mut self, folder: &mut OutputFolder, table: usize, text: &str) -> Result<()> {
        let length = self.lengths[table];
        let mut file = self.open(folder, table)?;
        // Remove a partial row after a failed write: its truncated last number would be read as data.
        let written = file
            .write_all(text.as_bytes())
            .inspect_err(|_| _ = file.set_len(length).and_then(|()| file.seek(SeekFrom::End(0))));
        folder.check_write(NAMES[table], written)?;
        let mut sum = crc32fast::Hasher::new_with_initial(self.checksums[table]);
        sum.update(text.as_bytes());
        self.lengths[table] += text.len() as u64;
        self.checksums[table] = sum.finalize();
        Ok(())
    }

    fn open(&mut self, folder: &mut OutputFolder, table: usize) -> Result<&File> {
        match &mut self.files[table] {
            Some(file) => Ok(file),
            none => {
                let mut file = folder.open_growing(NAMES[table])?;
                folder.check_write(
                    NAMES[table],
                    file.set_len(self.lengths[table]).and_then(|()| file.seek(SeekFrom::End(0))),
                )?;
                Ok(none.insert(file))
            }
        }
    }

    /// Truncates each non-empty table to its recorded length if not yet done, and flushes it to disk.
    pub(super) fn sync(&mut self, folder: &mut OutputFolder) -> Result<()> {
        let lengths = self.lengths;
        (0..2).filter(|&table| lengths[table] > 0).try_for_each(|table| {
            self.open(folder, table).and_then(|file| folder.check_write(NAMES[table], sync_file(file)))
        })
    }
}

pub(super) fn write_analysis_table(folder: &mut OutputFolder, name: &str, table: &ResultTable) -> Result<()> {
    folder.write(name, |out| {
        writeln!(out, "{}", table.columns.join(","))?;
        table.rows.iter().try_for_each(|row| {
            writeln!(out, "{}", row.iter().copied().map(format_cell).collect::<Vec<_>>().join(","))
        })
    })
}
