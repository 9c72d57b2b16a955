//! Reads `[sweep]`.

use super::reader::{Entry, Section};
use crate::words::{grouped, quoted};

const MAX_RUNS: usize = 100_000;

/// Every combination of the axes' values is run, each as often as there are replicas.
pub(crate) struct Grid {
    pub axes: Vec<Axis>,
    pub replicas: usize,
}

pub(crate) struct Axis {
    pub name: String,
    /// All take the same value.
    pub keys: Vec<String>,
    /// As TOML, and as a table shows them.
    pub values: Vec<(String, String)>,
}

pub(super) fn read(entry: &Entry, is_fluid: bool) -> Option<Grid> {
    let (section, mut axes) = (entry.table()?, Vec::new());
    let replicas = section.optional("replicas", |replicas| match replicas.whole(1, MAX_RUNS as i64)? {
        2.. if is_fluid => replicas.wrong(
            "a fluid draws no random numbers, so its replicas would all be the same",
            "remove `replicas`",
        ),
        count => Some(count),
    });
    gather(&section, "", &mut axes);
    let (axes, replicas): (Vec<_>, _) =
        (axes.into_iter().collect::<Option<_>>()?, replicas?.unwrap_or(1) as usize);
    let keys: Vec<_> = axes.iter().flat_map(|axis: &Axis| &axis.keys).collect();
    if let Some(twice) =
        (0..keys.len()).find(|&k| keys[..k].contains(&keys[k]) || keys[k].split('.').next() == Some("sweep"))
    {
        return entry.wrong(
            format!("{} is swept twice, or belongs to the sweep itself", quoted(keys[twice])),
            "give each key of the scene one list",
        );
    }
    if axes.iter().map(|axis| axis.values.len()).fold(replicas, usize::saturating_mul) > MAX_RUNS {
        return entry
            .wrong("the sweep has too many runs", format!("use at most {}", grouped(MAX_RUNS as u64)));
    }
    Some(Grid { axes, replicas })
}

/// A key may be one quoted name with dots in it, or tables within tables.
fn gather(section: &Section, prefix: &str, axes: &mut Vec<Option<Axis>>) {
    for (name, entry) in section.entries().filter(|&(name, _)| (prefix, name) != ("", "replicas")) {
        let name = format!("{prefix}{name}");
        match entry.is_table().then(|| entry.table()).flatten() {
            Some(table) if table.get("values").is_some() || table.get("keys").is_some() => {
                axes.push(read_named(&entry, name))
            }
            Some(table) => gather(&table, &format!("{name}."), axes),
            None => {
                axes.push(read_values(&entry).map(|values| Axis { keys: vec![name.clone()], name, values }))
            }
        }
    }
}

fn read_named(entry: &Entry, name: String) -> Option<Axis> {
    let section = entry.section(&["keys", "values"])?;
    let keys = section
        .need("keys", "list the keys that take the values")
        .and_then(|keys| keys.each(1000, |key| key.text().map(String::from)));
    Some(Axis { name, values: read_values(&section.need("values", "give a list")?)?, keys: keys? })
}

fn read_values(entry: &Entry) -> Option<Vec<(String, String)>> {
    let values = entry.each(MAX_RUNS, |value| {
        value.as_toml().map(|toml| (toml.clone(), value.as_text().map_or(toml, String::from)))
    })?;
    let mut sorted: Vec<_> = values.iter().map(|value| &value.1).collect();
    sorted.sort();
    match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
        _ if values.is_empty() => entry.wrong("there are no values to sweep", "list at least one"),
        Some(pair) => entry.wrong(
            format!("{} is listed twice", quoted(pair[0])),
            "to repeat a run with other seeds, set `replicas`",
        ),
        None => Some(values),
    }
}
