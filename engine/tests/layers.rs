//! The engine's files depend on each other one way. This reads the sources, as rustfmt lays them out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A path of modules from the crate's root, such as `["md", "forces"]`, possibly followed by an item's name.
type ModulePath = Vec<String>;

/// Each folder, and the folders that it must not use.
const FORBIDDEN: [(&str, &[&str]); 8] = [
    ("base", &["api", "bodies", "device", "io", "md", "neighbor", "scene", "space", "sph", "view"]),
    ("space", &["bodies", "device", "io", "md", "neighbor", "scene", "sph", "view"]),
    ("neighbor", &["api", "bodies", "device", "io", "md", "scene", "sph", "view"]),
    ("ranks", &["api", "bodies", "device", "io", "md", "scene", "sph", "view"]),
    ("bodies", &["md", "scene", "sph"]),
    ("md", &["scene", "sph"]),
    ("sph", &["md", "scene"]),
    ("io", &["scene"]),
];

/// Each module's code, without comments and unit tests.
struct Sources(BTreeMap<ModulePath, String>);

impl Sources {
    fn read() -> Self {
        let mut sources = Self(BTreeMap::new());
        sources.add_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[]);
        sources
    }

    fn add_folder(&mut self, folder: &Path, module: &[String]) {
        for entry in folder.read_dir().expect("it is a folder") {
            let path = entry.expect("it was listed").path();
            let name = path.file_stem().expect("it has a name").to_string_lossy().into_owned();
            let own =
                if ["mod", "lib"].contains(&&*name) { module.to_vec() } else { [module, &[name]].concat() };
            if path.is_dir() {
                self.add_folder(&path, &own);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let text = std::fs::read_to_string(path).expect("it is text");
                let code = text.split("#[cfg(test)]\nmod tests").next().unwrap_or_default();
                let lines = code.lines().filter(|line| !line.trim().starts_with("//"));
                self.0.insert(own, lines.map(|line| format!("{line}\n")).collect());
            }
        }
    }

    /// The paths from the crate's root that a module names: in its `pub use` lines, or in all the rest.
    fn paths_in(&self, module: &[String], reexports: bool) -> Vec<ModulePath> {
        let is_reexport = |statement: &&str| {
            statement.lines().any(|line| line.starts_with("pub") && line.contains(" use "))
        };
        let is_in_path = |c: char| c.is_alphanumeric() || "_:".contains(c);
        let mut paths = Vec::new();
        for statement in self.0[module].split(';').filter(|statement| is_reexport(statement) == reexports) {
            for word in statement.split(|c| !is_in_path(c)).filter(|word| word.contains("::")) {
                // In `use a::b::{C, D}` the word is `a::b::`, and the names follow in braces.
                let names = statement.split_once(&format!("{word}{{")).map_or("", |(_, names)| names);
                let names: Vec<_> = names.split(|c| !is_in_path(c)).filter(|name| !name.is_empty()).collect();
                let names = if names.is_empty() { vec![""] } else { names };
                paths.extend(names.iter().filter_map(|name| self.absolute(module, &format!("{word}{name}"))));
            }
        }
        paths
    }

    /// `None` if the path leads out of the crate, or starts with a name that was imported.
    fn absolute(&self, module: &[String], path: &str) -> Option<ModulePath> {
        let mut absolute = module.to_vec();
        for (position, name) in path.split("::").enumerate() {
            match name {
                "crate" => absolute.clear(),
                "super" => _ = absolute.pop(),
                "self" => {}
                _ => {
                    absolute.push(name.into());
                    if position == 0 && !self.0.contains_key(&absolute) {
                        return None;
                    }
                }
            }
        }
        Some(absolute)
    }

    /// The module that defines what `path` names, after following any re-exports.
    fn definer(&self, path: &[String]) -> ModulePath {
        let length = (0..=path.len()).rfind(|&length| self.0.contains_key(&path[..length])).unwrap_or(0);
        let module = &path[..length];
        let is_it = |reexport: &ModulePath| length < path.len() && reexport.last() == path.get(length);
        self.paths_in(module, true)
            .into_iter()
            .find(is_it)
            .map_or(module.to_vec(), |path| self.definer(&path))
    }

    /// The modules that each one uses. A file may always use the `mod.rs` files above it.
    fn dependencies(&self) -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
        let used_by = |module: &ModulePath| {
            let used = self.paths_in(module, false).into_iter().map(|path| self.definer(&path));
            used.filter(|used| !module.starts_with(used)).collect()
        };
        self.0.keys().map(|module| (module.clone(), used_by(module))).collect()
    }
}

#[test]
fn folders_use_only_those_below_them() {
    let mut wrong = Vec::new();
    for (module, used) in Sources::read().dependencies() {
        let forbidden = FORBIDDEN.iter().find(|(folder, _)| module.first().is_some_and(|own| own == folder));
        let is_forbidden =
            |used: &&ModulePath| forbidden.is_some_and(|(_, folders)| folders.contains(&&*used[0]));
        wrong.extend(
            used.iter()
                .filter(is_forbidden)
                .map(|used| format!("{} uses {}", module.join("/"), used.join("/"))),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut left = Sources::read().dependencies();
    assert!(left.values().map(BTreeSet::len).sum::<usize>() > left.len(), "the imports were not found");
    // Take away the files that use none of those left, and those that none of them uses. Circles remain.
    while let Some(free) = left
        .iter()
        .find(|(module, used)| {
            !used.iter().any(|used| left.contains_key(used))
                || !left.values().any(|used| used.contains(*module))
        })
        .map(|(module, _)| module.clone())
    {
        left.remove(&free);
    }
    let describe = |(module, used): (&ModulePath, &BTreeSet<ModulePath>)| {
        let used: Vec<_> =
            used.iter().filter(|used| left.contains_key(*used)).map(|used| used.join("/")).collect();
        format!("{} uses {}\n", module.join("/"), used.join(", "))
    };
    assert!(left.is_empty(), "{}", left.iter().map(describe).collect::<String>());
}
