//! Reads `[sweep]`, the definition of a parameter sweep.

use super::reader::{Entry, Section};
use crate::base::text::{grouped, quoted};

const MAX_RUNS: usize = 100_000;

/// A parameter sweep: every combination of the axes' values is run `replicas` times.
pub struct SweepGrid {
    pub axes: Vec<SweepAxis>,
    pub replicas: usize,
}

/// One swept parameter.
pub struct SweepAxis {
    pub name: String,
    /// The scene keys that are set to the axis's value.
    pub keys: Vec<String>,
    /// Each value as TOML text, and as it is shown in tables (a string without its quotes).
    pub values: Vec<(String, String)>,
}

pub(super) fn read(entry: &Entry, is_fluid: bool) -> Option<SweepGrid> {
    let section = entry.table()?;
    let mut axes = Vec::new();
    let replicas = section.optional("replicas", |replicas| match replicas.integer(1, MAX_RUNS as i64)? {
        2.. if is_fluid => replicas.reject(
            "a fluid scene uses no random numbers, so its replicas would all be the same",
            "remove `replicas`",
        ),
        count => Some(count),
    });
    collect_axes(&section, "", &mut axes);
    let axes: Vec<_> = axes.into_iter().collect::<Option<_>>()?;
    let replicas = replicas?.unwrap_or(1) as usize;
    let keys: Vec<_> = axes.iter().flat_map(|axis: &SweepAxis| &axis.keys).collect();
    if let Some(twice) =
        (0..keys.len()).find(|&k| keys[..k].contains(&keys[k]) || keys[k].split('.').next() == Some("sweep"))
    {
        return entry.reject(
            format!("{} is swept twice, or is a key of [sweep] itself", quoted(keys[twice])),
            "sweep each key of the scene at most once",
        );
    }
    if axes.iter().map(|axis| axis.values.len()).fold(replicas, usize::saturating_mul) > MAX_RUNS {
        return entry
            .reject("the sweep has too many runs", format!("use at most {}", grouped(MAX_RUNS as u64)));
    }
    Some(SweepGrid { axes, replicas })
}

/// Collects the axes below `section`. A swept key may be one quoted name with dots, or nested tables.
fn collect_axes(section: &Section, prefix: &str, axes: &mut Vec<Option<SweepAxis>>) {
    for (name, entry) in section.entries().filter(|&(name, _)| (prefix, name) != ("", "replicas")) {
        let name = format!("{prefix}{name}");
        match entry.is_table().then(|| entry.table()).flatten() {
            Some(table) if table.get("values").is_some() || table.get("keys").is_some() => {
                axes.push(read_named_axis(&entry, name))
            }
            Some(table) => collect_axes(&table, &format!("{name}."), axes),
            None => axes.push(read_values(&entry).map(|values| SweepAxis {
                keys: vec![name.clone()],
                name,
                values,
            })),
        }
    }
}

/// Reads an axis of the form `name = { keys = [...], values = [...] }`.
fn read_named_axis(entry: &Entry, name: String) -> Option<SweepAxis> {
    let section = entry.section(&["keys", "values"])?;
    let keys = section
        .require("keys", "list the keys that take the values")
        .and_then(|keys| keys.map_items(1000, |key| key.text().map(String::from)));
    Some(SweepAxis { name, values: read_values(&section.require("values", "give a list")?)?, keys: keys? })
}

fn read_values(entry: &Entry) -> Option<Vec<(String, String)>> {
    let values = entry.map_items(MAX_RUNS, |value| {
        value.as_toml().map(|toml| (toml.clone(), value.as_text().map_or(toml, String::from)))
    })?;
    let mut sorted: Vec<_> = values.iter().map(|value| &value.1).collect();
    sorted.sort();
    match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
        _ if values.is_empty() => entry.reject("there are no values to sweep", "list at least one"),
        Some(pair) => entry.reject(
            format!("{} is listed twice", quoted(pair[0])),
            "to repeat a run with other seeds, set `replicas`",
        ),
        None => Some(values),
    }
}
