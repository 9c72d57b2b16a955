//! Sets one key of a scene's TOML document (`--set`), preserving the document's comments and layout.

use toml_edit::{DocumentMut, InlineTable, Item, Table, Value};

use crate::base::diagnostic::Key;
use crate::base::text::{counted, quoted};

const MAX_DEPTH: usize = 16;

/// Parses a dotted key such as `stage.0.steps`.
pub(super) fn parse_key(text: &str) -> Result<Key, String> {
    let parts = toml_edit::Key::parse(text).ok().filter(|parts| parts.len() <= MAX_DEPTH);
    let parts = parts.ok_or("a key is a dotted path of names and list indices, such as `stage.0.steps`")?;
    Ok(Key(parts.iter().map(|part| part.get().into()).collect()))
}

/// Parses a TOML value. Anything else is taken as a string, so that `2 fs` needs no quotes.
pub(super) fn parse_value(text: &str) -> Result<Value, String> {
    match text.trim().parse::<Value>() {
        Ok(Value::Datetime(_)) => Ok(text.trim().into()),
        Ok(value) => Ok(value),
        Err(error) if text.trim_start().starts_with(['[', '{', '"']) => Err(format!(
            "{} is not a TOML value: {}\nhelp: text inside brackets needs quotes, as in [\"2 nm\", \"3 nm\"]",
            quoted(text),
            error.message()
        )),
        Err(_) => Ok(text.trim().into()),
    }
}

/// Sets `key` to `value`, creating missing parent tables. An index equal to a list's length appends to it.
pub(super) fn set(document: &mut DocumentMut, key: &Key, mut value: Value) -> Result<(), String> {
    let mut item = document.as_item_mut();
    let mut needs_header = false;
    for (depth, part) in key.0.iter().enumerate() {
        let parent = Key(key.0[..depth].to_vec());
        if item.is_none() {
            // A numeric key does not imply a list, because species may have numeric names.
            let is_list = depth == 1
                && [
                    "fill",
                    "stage",
                    "solid",
                    "joint",
                    "rope",
                    "cloth",
                    "wavemaker",
                    "damping_zone",
                    "inlet",
                    "outlet",
                    "tool",
                ]
                .contains(&key.0[0].as_str());
            *item = match (is_list, needs_header) {
                (true, _) => Item::ArrayOfTables(Default::default()),
                (false, true) => Table::new().into(),
                (false, false) => InlineTable::new().into(),
            };
        }
        // The text has a table's plain values before its subtables with headers. A new subtable must stay last in
        // the text too, since species and gauges are numbered in order, and a resumed run reads the text.
        let has_header = |(_, child): (&str, &Item)| child.as_table().is_some_and(|table| !table.is_dotted());
        needs_header = depth > 0 && item.as_table().is_some_and(|table| table.iter().any(has_header));
        let length =
            item.as_array().map(|array| array.len()).or(item.as_array_of_tables().map(|tables| tables.len()));
        item = match length {
            Some(length) => {
                let index = part.parse().ok().filter(|&index: &usize| index <= length);
                let index = index.ok_or_else(|| {
                    format!(
                        "`{parent}` is a list of {}, counted from 0, as in `{parent}.0`",
                        counted(length as u64, "item")
                    )
                })?;
                if depth + 1 == key.0.len() {
                    return set_in_list(item, index, value).ok_or_else(|| format!("`{key}` must be a table"));
                }
                match item {
                    Item::ArrayOfTables(tables) if index == length => tables.push(Table::new()),
                    Item::Value(Value::Array(array)) if index == length => array.push(InlineTable::new()),
                    _ => {}
                }
                &mut item[index]
            }
            None if item.is_table_like() => &mut item[part.as_str()],
            None => return Err(format!("`{parent}` is a value, not a table; set `{parent}` as a whole")),
        };
    }
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = match value {
        Value::InlineTable(table) if item.is_table() || item.is_none() && needs_header => {
            table.into_table().into()
        }
        value => value.into(),
    };
    Ok(())
}

/// Removes a key, or an item of a list. Returns `None` if it is not there.
pub(super) fn remove(document: &mut DocumentMut, key: &Key) -> Option<()> {
    let (last, parents) = key.0.split_last()?;
    let mut item = document.as_item_mut();
    for part in parents {
        item = match item.is_table_like() {
            true => item.as_table_like_mut()?.get_mut(part)?,
            false => item.get_mut(part.parse::<usize>().ok()?)?,
        };
    }
    let index = |length| last.parse().ok().filter(|&index: &usize| index < length);
    match item {
        Item::ArrayOfTables(tables) => index(tables.len()).map(|index| drop(tables.remove(index))),
        Item::Value(Value::Array(items)) => index(items.len()).map(|index| drop(items.remove(index))),
        _ => item.as_table_like_mut()?.remove(last).map(drop),
    }
}

/// Sorts the entries of the top-level table `name` by `rank`, unless one has none. Returns whether any has moved.
pub(super) fn sort_table(
    document: &mut DocumentMut,
    name: &str,
    rank: impl Fn(&str) -> Option<usize>,
) -> bool {
    let Some(table) = document.get(name).and_then(Item::as_table_like) else { return false };
    let ranked =
        table.iter().map(|(key, item)| Some((rank(key)?, key.to_owned(), item.clone().into_value().ok()?)));
    let Some(mut entries) = ranked.collect::<Option<Vec<_>>>() else { return false };
    if entries.is_sorted_by_key(|entry| entry.0) {
        return false;
    }
    entries.sort_by_key(|entry| entry.0);
    document[name] = Table::from_iter(entries.into_iter().map(|(_, key, value)| (key, value))).into();
    true
}

/// Replaces or appends a list item. Returns `None` if a list of tables is given something else.
fn set_in_list(list: &mut Item, index: usize, value: Value) -> Option<()> {
    match (list, value) {
        (Item::ArrayOfTables(tables), Value::InlineTable(table)) => match tables.get_mut(index) {
            Some(old) => {
                old.clear();
                old.extend(table);
            }
            None => tables.push(table.into_table()),
        },
        (Item::Value(Value::Array(array)), value) if index == array.len() => array.push(value),
        (Item::Value(Value::Array(array)), value) => drop(array.replace(index, value)),
        _ => return None,
    }
    Some(())
}

pub(super) fn to_json(item: &Item) -> serde_json::Value {
    match (item, item.as_table_like()) {
        (_, Some(table)) => table.iter().map(|(name, item)| (name, to_json(item))).collect(),
        (Item::ArrayOfTables(_) | Item::Value(Value::Array(_)), _) => {
            (0..).map_while(|index| item.get(index)).map(to_json).collect()
        }
        (Item::Value(Value::String(text)), _) => text.value().as_str().into(),
        (Item::Value(Value::Integer(integer)), _) => (*integer.value()).into(),
        (Item::Value(Value::Float(number)), _) => (*number.value()).into(),
        (Item::Value(Value::Boolean(flag)), _) => (*flag.value()).into(),
        _ => serde_json::Value::Null,
    }
}
