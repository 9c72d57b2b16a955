//! Tests the manual against the program: its scenes are checked, its commands are run, and its keys are
//! compared with the schema. `docs/development.md` explains the marks on the manual's code blocks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::rig::{ProgramOutput, Rig, TestDir, assert_contains};
use crate::{Needs, Suite, named};

pub fn add_to(suite: &mut Suite) {
    let tests =
        named![scenes_are_valid, the_keys_are_those_of_the_schema, the_options_are_described, links_resolve];
    suite.add(&tests, &[Rig::CPU], Needs::Sources);
    suite.add(&named![commands_work], &[Rig::CPU], Needs::LongRunAndDisplay);
}

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(checkout().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths =
        paths.filter(|path| path.extension() == Some("md".as_ref())).chain([checkout().join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn page(name: &str) -> String {
    fs::read_to_string(checkout().join(format!("docs/{name}.md"))).unwrap()
}

/// The fenced code blocks of a page: the words after the opening fence, and the block's text.
fn blocks(page: &str) -> impl Iterator<Item = (Vec<&str>, &str)> {
    let blocks = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    blocks.map(|(marks, text)| (marks.split(' ').collect(), text))
}

/// The value of the mark `name=value`, if a block has it.
fn mark<'a>(marks: &[&'a str], name: &str) -> Option<&'a str> {
    marks.iter().find_map(|mark| mark.strip_prefix(name)?.strip_prefix('='))
}

fn scenes_are_valid(_: &Rig) {
    for (path, text) in pages() {
        let dir = TestDir::new();
        dir.write("stroke.csv", "time,x\n0,0\n1,0.1\n");
        for (marks, text) in blocks(&text) {
            if let Some(name) = mark(&marks, "file") {
                dir.write(name, text);
            }
            // A block that is appended to a file is tested by the commands that follow it.
            if marks[0] != "toml" || mark(&marks, "append").is_some() {
                continue;
            }
            let Some(base) = mark(&marks, "into") else {
                let name =
                    mark(&marks, "file").unwrap_or_else(|| panic!("{path:?} has an unmarked scene:\n{text}"));
                dir.meniscus(&["check", name]).expect_status(0);
                continue;
            };
            for part in if marks.contains(&"each") { text.lines().collect() } else { vec![text] } {
                let prefix = mark(&marks, "at").map_or(String::new(), |at| format!("{at}."));
                let keys = part.parse::<toml::Table>().unwrap().into_iter();
                let sets: Vec<_> = keys.map(|(key, value)| format!("--set={prefix}{key}={value}")).collect();
                ProgramOutput::of(dir.program(&["check", base]).args(sets)).expect_status(0);
            }
        }
    }
}

/// Runs the shell blocks of each page in order, in one temporary folder for each page.
fn commands_work(_: &Rig) {
    for (_, text) in pages() {
        let dir = TestDir::new();
        let folder = Path::new(dir.program(&[]).get_program()).parent().unwrap().to_owned();
        let path =
            env::join_paths([folder].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap())));
        for (marks, text) in blocks(&text) {
            if let Some(name) = mark(&marks, "file") {
                dir.write(name, text);
            } else if let Some(name) = mark(&marks, "append") {
                dir.write(name, dir.read(name) + "\n" + text);
            } else if marks == ["sh"] {
                let mut shell = Command::new("sh");
                shell.args(["-exc", text]).env("PATH", path.as_ref().unwrap()).current_dir(dir.path(""));
                ProgramOutput::of(&mut shell).expect_status(0);
            }
        }
    }
}

fn collect_keys(node: &Value, keys: &mut BTreeSet<String>) {
    keys.extend(node["properties"].as_object().into_iter().flatten().map(|key| key.0.clone()));
    node.as_object().into_iter().flatten().for_each(|child| collect_keys(child.1, keys));
}

/// The words within a Markdown text's backticks.
fn code_words(text: &str) -> impl Iterator<Item = &str> {
    let words = text
        .split('`')
        .skip(1)
        .step_by(2)
        .flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_'));
    words.filter(|word| !word.is_empty())
}

fn the_keys_are_those_of_the_schema(_: &Rig) {
    let (mut keys, text) = (
        BTreeSet::new(),
        [
            "molecules",
            "bonds",
            "proteins",
            "solids",
            "selections",
            "restraints",
            "analysis",
            "fluids",
            "bodies",
            "waves",
            "viewer",
            "batch",
        ]
        .map(page)
        .concat(),
    );
    collect_keys(&meniscus_engine::internal::schema(), &mut keys);
    let words: BTreeSet<_> = code_words(&text).collect();
    let missing: Vec<_> = keys.iter().filter(|key| !words.contains(key.as_str())).collect();
    assert!(keys.len() > 100 && missing.is_empty(), "the manual lacks {missing:?}");
    let tables = text.split("\n\n").filter(|table| table.starts_with("| key"));
    let firsts = tables.flat_map(str::lines).filter_map(|row| row.split('|').nth(1));
    let is_key = |word: &&str| keys.contains(*word) || word.chars().all(char::is_uppercase);
    let unknown: Vec<_> = firsts.flat_map(code_words).filter(|word| !is_key(word)).collect();
    assert!(unknown.is_empty(), "the schema lacks {unknown:?}");
}

fn the_options_are_described(_: &Rig) {
    let (dir, text) = (TestDir::new(), ["commands", "viewer", "batch", "validation"].map(page).concat());
    let help = dir.meniscus(&["--help"]).expect_status(0).stdout;
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for command in lines.map_while(|line| line.split_whitespace().next()).filter(|&word| word != "help") {
        let help = dir.meniscus(&[command, "-h"]).expect_status(0).stdout;
        let options = help.split_whitespace().filter(|word| word.starts_with("--") && *word != "--help");
        assert_contains(&text, &options.chain([&*format!("meniscus {command}")]).collect::<Vec<_>>());
    }
}

fn links_resolve(_: &Rig) {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches('#')
            .trim()
            .chars()
            .filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (path, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_part = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == part)
            };
            assert!(target.exists() && (part.is_empty() || has_part()), "{path:?} links to {link}");
        }
    }
}
