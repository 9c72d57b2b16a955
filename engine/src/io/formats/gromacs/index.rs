//! GROMACS index files: groups of atom numbers, each under a heading such as `[ Protein ]`.

use std::path::Path;

use crate::base::diagnostic::Diagnostic;
use crate::io::formats::lines::LineReader;

/// Each group's name and the ids of its atoms, from 0. The file counts from 1, up to `atom_count`.
pub(crate) fn read(path: &Path, atom_count: usize) -> Result<Vec<(String, Vec<u32>)>, Diagnostic> {
    let mut lines = LineReader::open(path)?;
    let mut groups: Vec<(String, Vec<u32>)> = Vec::new();
    while lines.advance()? {
        let text = lines.text().split(';').next().unwrap_or("").trim();
        if let Some(name) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            groups.push((name.trim().into(), Vec::new()));
            continue;
        }
        for word in text.split_whitespace() {
            let Some((_, ids)) = groups.last_mut() else {
                return Err(lines.error(
                    "this comes before the first group",
                    "an index file starts with a heading such as `[ Protein ]`",
                ));
            };
            let number = lines.integer::<u32>(word, "the number of an atom")?;
            if !(1..=atom_count).contains(&(number as usize)) {
                return Err(lines.error(
                    format!("there is no atom {number}"),
                    format!(
                        "the system's atoms are 1 to {atom_count}: use the index file that was made for it"
                    ),
                ));
            }
            ids.push(number - 1);
        }
    }
    Ok(groups)
}
