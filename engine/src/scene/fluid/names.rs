//! The names of solids, ropes, cloths and joints, by which other tables refer to them.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::base::text::{quoted, suggestion};
use crate::scene::reader::{Entry, Section};
use crate::space::SIDES;

#[derive(Clone)]
pub(super) enum Named {
    /// A solid, or all copies of one. They are numbered with the sides of the box first.
    Solids(Range<usize>),
    /// These two have an index among their own kind.
    Rope(usize),
    Cloth(usize),
    Joint(usize),
}

#[derive(Default)]
pub(super) struct Names(BTreeMap<String, Named>);

impl Names {
    /// Reads the optional `name` of a table.
    pub(super) fn read(&mut self, section: &Section, named: Named) {
        let Some(entry) = section.get("name") else { return };
        let Some(name) = entry.text() else { return };
        if ["box", "free"].contains(&name) || SIDES.contains(&name) || self.0.contains_key(name) {
            entry.reject::<()>(format!("the name {} is taken", quoted(name)), "choose another");
        } else if !name.is_empty() {
            self.0.insert(name.into(), named);
        }
    }

    /// One copy of a solid is named with its number, as in `toy.3`.
    pub(super) fn get(&self, name: &str) -> Option<Named> {
        self.0.get(name).cloned().or_else(|| {
            let (stem, number) = name.rsplit_once('.')?;
            let Named::Solids(copies) = self.0.get(stem)? else { return None };
            let solid = copies.clone().nth(number.parse().ok()?)?;
            Some(Named::Solids(solid..solid + 1))
        })
    }

    /// Looks up the name in `entry`, and converts it with `accept`. `noun` says what that accepts, and `others` are
    /// further names that the caller knows.
    pub(super) fn find<T>(
        &self,
        entry: &Entry,
        noun: &str,
        others: &[&str],
        accept: impl Fn(&Named) -> Option<T>,
    ) -> Option<T> {
        let name = entry.text()?;
        if let Some(found) = self.get(name).as_ref().and_then(&accept) {
            return Some(found);
        }
        let own = self.0.iter().filter(|(_, named)| accept(named).is_some()).map(|(name, _)| name.as_str());
        let known: Vec<_> = own.chain(others.iter().copied()).collect();
        let help = if known.is_empty() {
            format!("set that `name` in a [[{noun}]]")
        } else {
            suggestion(name, &known)
        };
        entry.reject(format!("there is no {noun} {}", quoted(name)), help)
    }

    /// A solid or a set of copies. `others` are as in [`Self::find`].
    pub(super) fn solids(&self, entry: &Entry, others: &[&str]) -> Option<Range<usize>> {
        self.find(entry, "solid", others, |named| {
            if let Named::Solids(solids) = named { Some(solids.clone()) } else { None }
        })
    }

    pub(super) fn one_solid(&self, entry: &Entry, others: &[&str]) -> Option<usize> {
        match self.solids(entry, others)? {
            solids if solids.len() == 1 => Some(solids.start),
            solids => {
                let name = entry.text()?;
                entry.reject(
                    format!("{} names {} copies", quoted(name), solids.len()),
                    format!("name one of them, from \"{name}.0\" to \"{name}.{}\"", solids.len() - 1),
                )
            }
        }
    }

    /// What something is fastened to: one solid, or `"box"`.
    pub(super) fn anchor(&self, entry: &Entry, others: &[&str]) -> Option<usize> {
        if entry.text()? == "box" { Some(0) } else { self.one_solid(entry, &[&["box"], others].concat()) }
    }
}
