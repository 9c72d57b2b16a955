//! Builds the JSON Schema of scenes, for editors, from the list of keys in `keys.txt`.

use serde_json::{Value, json};

const KEYS: &str = include_str!("keys.txt");

/// One line of `keys.txt`.
struct KeyLine {
    path: &'static str,
    types: &'static str,
    description: &'static str,
}

fn key_lines() -> impl Iterator<Item = KeyLine> {
    KEYS.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let (path, rest) = line.split_once(' ').expect("every key has a type");
        let (types, description) = rest.split_once(' ').unwrap_or((rest, ""));
        KeyLine { path, types, description }
    })
}

/// The schema of one key, without that of its children.
fn leaf_schema(types: &str, description: &str) -> Value {
    let mut kinds = Vec::new();
    let mut node = json!({});
    for name in types.split('|') {
        match name {
            "text" => kinds.push("string"),
            "flag" => kinds.push("boolean"),
            "number" => kinds.push("number"),
            "quantity" => kinds.extend(["number", "string"]),
            "list" => kinds.push("array"),
            "any" => kinds.extend(["number", "string", "boolean", "array", "object"]),
            "table" => {
                kinds.push("object");
                node["additionalProperties"] = json!(false);
            }
            _ if name.starts_with('@') => {
                node["allOf"] = json!([{ "$ref": format!("#/definitions/{}", &name[1..]) }])
            }
            _ => node["enum"] = name.split(',').collect(),
        }
    }
    if !kinds.is_empty() {
        node["type"] = json!(kinds);
    }
    if !description.is_empty() {
        node["description"] = json!(description);
    }
    node
}

/// Stores `node` at `path` below `parent`. A path part with commas stands for several keys.
fn insert(parent: &mut Value, path: &[&str], node: &Value) {
    let Some((part, rest)) = path.split_first() else { return parent.clone_from(node) };
    for name in part.split(',') {
        let child = match name {
            "*" => &mut parent["additionalProperties"],
            "[]" => &mut parent["items"],
            _ => &mut parent["properties"][name],
        };
        insert(child, rest, node);
    }
}

/// Returns the schema of scenes in JSON Schema draft 7, which TOML editors support.
pub fn schema() -> Value {
    let mut definitions = json!({});
    for KeyLine { path, types, description } in key_lines() {
        let parts: Vec<_> = path.split('.').collect();
        parts[0]
            .split(',')
            .for_each(|root| insert(&mut definitions[root], &parts[1..], &leaf_schema(types, description)));
    }
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A Meniscus scene",
        "anyOf": [{ "$ref": "#/definitions/molecules" }, { "$ref": "#/definitions/fluid", }],
        "definitions": definitions,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scene;

    const BASES: [(&str, &str); 2] = [
        (
            "molecules",
            "units = 'reduced'\nbox.size = 8\nspecies.A = { sigma = 1, epsilon = 1 }\npair.lennard_jones.cutoff = 2.5\nfill = [{ lattice = 'fcc', density = 0.5 }]\nrestraint.A = { between = ['index 0', 'index 1'], k = 1 }\ngroup.A = 'index 0'\nstage = [{ steps = 1 }]",
        ),
        ("fluid", "box.size = [1, 1, 1]\nfluid.spacing = 0.1\nfill = [{}]\nstage = [{ steps = 1 }]"),
    ];

    /// The tables inside a joint or a cloth are read only if it is valid so far.
    const ASSEMBLY: &str = "
        solid = [{ name = 'a', mass = 1, shape.sphere = { center = [0.5, 0.5, 0.5], radius = 0.2 } }]
        joint = [{ type = 'slider', between = ['box', 'a'], axis = [1, 0, 0] }]
        cloth = [{ corners = [[0, 0, 0.9], [1, 0, 0.9], [1, 1, 0.9], [0, 1, 0.9]] }]";

    /// Collects the path and the allowed keys of every table at or below `node`.
    fn collect_tables(
        all: &Value,
        node: &Value,
        path: &[String],
        found: &mut Vec<(Vec<String>, Vec<String>)>,
    ) {
        let node =
            node["allOf"][0]["$ref"].as_str().map_or(node, |name| &all[name.rsplit('/').next().unwrap()]);
        let below = |name: &str| [path, &[name.into()]].concat();
        if node["additionalProperties"] == false {
            found.push((
                path.into(),
                node["properties"].as_object().into_iter().flatten().map(|key| key.0.clone()).collect(),
            ));
        }
        let named =
            node["properties"].as_object().into_iter().flatten().map(|(name, child)| (name.as_str(), child));
        for (name, child) in named.chain([("A", &node["additionalProperties"]), ("0", &node["items"])]) {
            if child.is_object() && !path.ends_with(&["minus".into()]) && name != "sweep" {
                collect_tables(all, child, &below(name), found);
            }
        }
    }

    /// Puts an unknown key into every table: the help line of the error then lists the keys that are read.
    #[test]
    fn the_schema_has_the_keys_that_are_read() {
        let all = &schema()["definitions"];
        let mut wrong = Vec::new();
        for (kind, base) in BASES {
            let mut found = Vec::new();
            collect_tables(all, &all[kind], &[], &mut found);
            for (path, mut keys) in found {
                let is_assembled = path.len() > 2 && ["joint", "cloth"].contains(&path[0].as_str());
                let mut scene =
                    Scene::parse(&[base, if is_assembled { ASSEMBLY } else { "" }].concat()).unwrap();
                let probe = [&path[..], &["q9q9q9q9".into()]].concat();

                // The base scene gives these two as text.
                if path.ends_with(&["lattice".into()]) {
                    scene.set(&path.join("."), "{}").unwrap();
                } else if path.first().is_some_and(|first| first == "group") {
                    scene.set("group.A", "{}").unwrap();
                }
                for depth in (1..path.len()).filter(|&depth| depth > 1 && path[depth] == "0") {
                    scene.set(&path[..depth].join("."), "[{}]").unwrap();
                }
                scene.set(&probe.join("."), "1").unwrap();
                let diagnostics =
                    crate::scene::check::check(&scene, &Default::default()).0.err().unwrap_or_default();
                let help = diagnostics
                    .iter()
                    .find(|diagnostic| diagnostic.key.0 == probe)
                    .map_or("", |diagnostic| &diagnostic.help);
                let mut known: Vec<_> = help.split('`').skip(1).step_by(2).map(String::from).collect();
                // These keys are recognized only to give a better error message.
                known.retain(|key| ![("molecules", "fluid"), ("fluid", "dt")].contains(&(kind, key)));
                keys.sort();
                known.sort();
                wrong.extend(
                    (keys != known).then(|| format!("{kind} {}: {keys:?}, but {known:?}", path.join("."))),
                );
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}
