//! Writes `thermo.csv`, `gauges.csv` and the analysis tables.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use meniscus_engine::Observables;
use meniscus_engine::internal::{Result, ResultTable, SceneModel, significant};

use super::folder::OutputFolder;
use super::temp_file::sync_file;

pub(crate) const THERMO: &str = "thermo.csv";
pub(crate) const GAUGES: &str = "gauges.csv";
/// The tables that grow during a run, in the order in which checkpoints list their lengths and checksums.
pub(super) const NAMES: [&str; 2] = [THERMO, GAUGES];

/// The column names of the tables, for a run that fails before its first row.
pub(super) struct TableHeaders {
    thermo: Vec<String>,
    /// Only `time` if the scene has no gauges.
    gauges: Vec<String>,
}

impl TableHeaders {
    pub(super) fn of(model: &SceneModel) -> Self {
        let (measured, gauges) = model.column_names();
        let thermo = ["step", "time"].into_iter().chain(measured).chain(["stage"]).map(String::from);
        Self { thermo: thermo.collect(), gauges: ["time".to_owned()].into_iter().chain(gauges).collect() }
    }
}

fn format_cell(value: Option<f64>) -> String {
    value.filter(|value| value.is_finite()).map_or(String::new(), |value| significant(value, 12))
}

/// Appends rows to `thermo.csv` and `gauges.csv`.
pub(super) struct TableWriter {
    thermo: GrowingTable,
    gauges: GrowingTable,
}

impl TableWriter {
    /// Continues tables that have these lengths and checksums, in the order of [`NAMES`]. A new run
    /// has zeros.
    pub(super) fn new(lengths: [u64; 2], checksums: [u32; 2]) -> Self {
        let [thermo, gauges] = std::array::from_fn(|index| GrowingTable {
            name: NAMES[index],
            file: None,
            length: lengths[index],
            checksum: checksums[index],
        });
        Self { thermo, gauges }
    }

    pub(super) fn lengths(&self) -> [u64; 2] {
        [self.thermo.length, self.gauges.length]
    }

    pub(super) fn checksums(&self) -> [u32; 2] {
        [self.thermo.checksum, self.gauges.checksum]
    }

    /// Appends one row to `thermo.csv`, and one to `gauges.csv` if there are gauges.
    pub(super) fn write(&mut self, folder: &mut OutputFolder, row: &Observables, stage: usize) -> Result<()> {
        let time = ("time", format_cell(Some(row.time())));
        let mut thermo = vec![("step", row.step().to_string()), time.clone()];
        thermo.extend(row.columns().iter().map(|&(name, value)| (name, format_cell(value))));
        thermo.push(("stage", stage.to_string()));
        self.thermo.append_row(folder, thermo)?;
        if !row.gauges().is_empty() {
            let mut gauges = vec![time];
            gauges
                .extend(row.gauges().iter().map(|(name, value)| (name.as_str(), format_cell(Some(*value)))));
            self.gauges.append_row(folder, gauges)?;
        }
        Ok(())
    }

    /// Writes header-only tables for a run that failed before its first row.
    pub(super) fn write_missing_headers(
        &mut self,
        folder: &mut OutputFolder,
        headers: &TableHeaders,
    ) -> Result<()> {
        for (table, names) in [(&mut self.thermo, &headers.thermo), (&mut self.gauges, &headers.gauges)] {
            if table.length == 0 && names.len() > 1 {
                table.append(folder, &(names.join(",") + "\n"))?;
            }
        }
        Ok(())
    }

    /// Truncates each non-empty table to its recorded length if not yet done, and flushes it to disk.
    pub(super) fn sync(&mut self, folder: &mut OutputFolder) -> Result<()> {
        for table in [&mut self.thermo, &mut self.gauges].into_iter().filter(|table| table.length > 0) {
            let synced = sync_file(table.open(folder)?);
            folder.check_write(table.name, synced)?;
        }
        Ok(())
    }
}

/// A CSV file that grows by rows. Rows are not buffered, so `tail -f` works and a killed run leaves
/// whole rows.
struct GrowingTable {
    name: &'static str,
    /// Opened on first use.
    file: Option<File>,
    /// The bytes written so far.
    length: u64,
    /// The CRC-32 of those bytes.
    checksum: u32,
}

impl GrowingTable {
    /// `cells` are (column name, text). The first row also writes the header.
    fn append_row(&mut self, folder: &mut OutputFolder, cells: Vec<(&str, String)>) -> Result<()> {
        let (names, values): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
        let header = if self.length == 0 { names.join(",") + "\n" } else { String::new() };
        self.append(folder, &(header + &values.join(",") + "\n"))
    }

    fn append(&mut self, folder: &mut OutputFolder, text: &str) -> Result<()> {
        let length = self.length;
        let mut file = self.open(folder)?;
        // Remove a partial row after a failed write: its truncated last number would be read as data.
        let written = file
            .write_all(text.as_bytes())
            .inspect_err(|_| _ = file.set_len(length).and_then(|()| file.seek(SeekFrom::End(0))));
        folder.check_write(self.name, written)?;
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(text.as_bytes());
        self.length += text.len() as u64;
        self.checksum = hasher.finalize();
        Ok(())
    }

    /// The first call truncates the file to `length`, which drops rows written after the checkpoint.
    fn open(&mut self, folder: &mut OutputFolder) -> Result<&File> {
        match &mut self.file {
            Some(file) => Ok(file),
            unopened => {
                let mut file = folder.open_growing(self.name)?;
                let truncated = file.set_len(self.length).and_then(|()| file.seek(SeekFrom::End(0)));
                folder.check_write(self.name, truncated)?;
                Ok(unopened.insert(file))
            }
        }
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
