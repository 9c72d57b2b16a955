//! Reads selections of atoms: the named ones of `[group]` and `import.index`, and those that other keys take.

use std::cell::OnceCell;
use std::sync::Arc;

use crate::base::text::{quoted, suggestion};
use crate::io::formats::{Format, read_index_file};
use crate::io::written_atoms::WrittenAtoms;
use crate::md::MdModel;
use crate::md::ranked::limits::needs_one_rank;
use crate::md::selection::atoms::StartingAtoms;
use crate::md::selection::group::AtomGroup;
use crate::md::selection::language::{NamedGroup, evaluate, is_reserved};
use crate::md::topology::AtomLabels;
use crate::ranks::Ranks;
use crate::scene::output::OutputSettings;
use crate::scene::reader::{Entry, Section};
use crate::scene::regions;

const MAX_GROUPS: usize = 200;

/// Placing the atoms takes time, so a scene without selections does not do it.
#[derive(Default)]
pub(in crate::scene) struct Selections {
    /// `None` inside if the atoms could not be placed. Several ranks may each have a part of them.
    atoms: OnceCell<Option<StartingAtoms>>,

    groups: Vec<NamedGroup>,
}

impl Selections {
    pub(super) fn read(root: &Section, model: &MdModel) -> Option<Self> {
        let mut this = Self::default();
        if let Some(index) = root.get("import").and_then(|import| import.table()?.get("index")) {
            let groups =
                index.ok_or_reject(read_index_file(&index.path()?, this.part(model, &index)?.total))?;
            this.groups.extend(groups.into_iter().map(|(name, ids)| NamedGroup { name, ids }));
        }
        for (name, entry) in
            root.get("group").and_then(|groups| groups.table()).iter().flat_map(|all| all.at_most(MAX_GROUPS))
        {
            if is_reserved(name) || this.groups.iter().any(|group| group.name == name) {
                entry.reject_key(
                    format!("{} already has a meaning in selections", quoted(name)),
                    "give the group another name",
                );
                return None;
            }
            let ids =
                if entry.is_table() { this.in_region(model, &entry)? } else { this.ids(model, &entry)? };
            this.groups.push(NamedGroup { name: name.into(), ids });
        }
        Some(this)
    }

    /// Reads `{ region, atoms }`: the atoms that start in a region, perhaps only those of a selection.
    fn in_region(&self, model: &MdModel, entry: &Entry) -> Option<Vec<u32>> {
        let section = entry.section(&["region", "atoms"])?;
        let region = regions::read(&section.require(
            "region",
            "give a region as for a fill, or write the group as a selection in quotes",
        )?)?;
        let atoms = self.part(model, entry)?;
        let is_inside = |&index: &usize| region.contains(atoms.wrapped_position(index));
        let ids = match section.optional("atoms", |own| self.ids(model, own))? {
            Some(selected) => atoms.collect_ids(atoms.indices(&selected).filter(is_inside)),
            None => atoms.collect_ids((0..atoms.len()).filter(is_inside)),
        };
        if ids.is_empty() && atoms.total > 0 {
            entry.reject("no atom of this group is in its region", "check the region and its units")
        } else {
            Some(ids)
        }
    }

    /// All atoms, for a restraint or an analysis that needs them in one place.
    pub(in crate::scene) fn atoms(&self, model: &MdModel, entry: &Entry) -> Option<&StartingAtoms> {
        if !entry.reader.joint_check.ranks().is_single() {
            return entry.reader.report(needs_one_rank(
                &entry.key,
                "restraints, or analyses that need all atoms in one place",
            ));
        }
        let atoms = self.part(model, entry)?;
        match entry.reader.memory_shortage.get() {
            Some(shortage) => entry.reader.report(shortage.clone()),
            None => Some(atoms),
        }
    }

    /// The atoms on which this rank evaluates selections. There are none if they do not fit in memory.
    pub(super) fn part(&self, model: &MdModel, entry: &Entry) -> Option<&StartingAtoms> {
        let reader = entry.reader;
        let ranks = reader.meet_ranks()?;
        if let Some(refusal) = model.check_for_ranks().err().filter(|_| !ranks.is_single()) {
            return reader.report(refusal);
        }
        self.atoms.get_or_init(|| place(model, ranks, entry)).as_ref()
    }

    /// The atoms of the group `name`, or an error at the name of `entry`.
    pub(super) fn named(&self, name: &str, entry: &Entry) -> Option<&[u32]> {
        let found = self.groups.iter().find(|group| group.name == name);
        if found.is_none() {
            let help = match &Vec::from_iter(self.groups.iter().map(|group| &*group.name))[..] {
                [] => format!("define it as {}, with a `region`", quoted(&format!("[group.{name}]"))),
                names => suggestion(name, names),
            };
            entry.reject_key(format!("there is no group {}", quoted(name)), help);
        }
        found.map(|group| &*group.ids)
    }

    /// Whether a text that is no species is meant as a selection, rather than being a misspelled species.
    pub(super) fn may_be_selection(&self, text: &str) -> bool {
        text.contains(' ') || is_reserved(text) || self.groups.iter().any(|group| group.name == text)
    }

    /// The ids of the atoms that `entry` selects, in ascending order. There is at least one.
    pub(in crate::scene) fn ids(&self, model: &MdModel, entry: &Entry) -> Option<Vec<u32>> {
        self.ids_of(entry.text()?, model, entry)
    }

    /// Like [`Self::ids`], for a default `text`. Errors point at `entry`.
    pub(super) fn ids_of(&self, text: &str, model: &MdModel, entry: &Entry) -> Option<Vec<u32>> {
        let atoms = self.part(model, entry)?;
        let mask = entry.ok_or_reject(evaluate(text, atoms, &self.groups))?;
        let ids = atoms.collect_ids((0..mask.len()).filter(|&index| mask[index]));
        if ids.is_empty() && atoms.total > 0 {
            return entry.reject(
                format!("the selection {} has no atoms", quoted(text)),
                describe_residues(&atoms.labels),
            );
        }
        Some(ids)
    }

    /// Reads a list of `count` selections, each of which has some mass.
    pub(super) fn groups(&self, model: &MdModel, entry: &Entry, count: usize) -> Option<Vec<AtomGroup>> {
        let group = |own: &Entry| {
            let group = self.atoms(model, own)?.group(&self.ids(model, own)?);
            if group.mass() > 0.0 {
                Some(group)
            } else {
                own.reject("this selection has only virtual sites, and so no center of mass", "add an atom")
            }
        };
        let groups = entry.map_items(count, group)?;
        if groups.len() == count {
            Some(groups)
        } else {
            entry.reject(
                format!("{} must list {count} selections", entry.name()),
                "write them as in [\"protein\", \"resname LIG\"]",
            )
        }
    }

    /// Reads `output.atoms` and `output.whole`.
    pub(in crate::scene) fn written_atoms(
        &self,
        root: &Section,
        model: &MdModel,
        output: &OutputSettings,
    ) -> Option<WrittenAtoms> {
        let section = root
            .get("output")
            .and_then(|entry| entry.table())
            .unwrap_or_else(|| root.empty_section(root.key.join("output")));
        if output.trajectory.is_none() {
            section.forbid(&["atoms"], "without a trajectory");
        }
        let keeps_molecules_whole =
            section.optional("whole", Entry::flag)?.unwrap_or(model.has_imported_topology());
        let mut names = output.final_state.iter().chain(output.trajectory.as_ref().map(|(name, _)| name));
        let has_names =
            names.any(|name| matches!(Format::by_extension(name), Some(Format::Gro | Format::Pdb)));
        let ids = section.optional("atoms", |atoms| self.ids(model, atoms))?;
        let needs_labels =
            has_names || ids.is_some() || keeps_molecules_whole && model.has_imported_topology();
        // Several ranks send their names with each piece of a frame.
        let is_alone = root.reader.joint_check.ranks().is_single();
        let labels = if needs_labels && is_alone && !model.has_only_unnamed_atoms() {
            Some(self.part(model, &root.reader.root())?.labels.clone())
        } else {
            None
        };
        let selection = ids.filter(|_| root.reader.memory_shortage.get().is_none());
        let selected_labels = selection.as_ref().zip(labels.as_ref()).map(|(ids, all)| {
            let mut own = AtomLabels::default();
            own.extend_from(all, ids.iter().map(|&id| id as usize));
            Arc::new(own)
        });
        Some(WrittenAtoms {
            labels,
            keeps_molecules_whole,
            selection: selection.map(Arc::from),
            selected_labels,
        })
    }
}

/// If the atoms do not fit in memory there are none, so that the rest of the scene can be read for an estimate.
fn place(model: &MdModel, ranks: &Ranks, entry: &Entry) -> Option<StartingAtoms> {
    if let Some(shortage) = StartingAtoms::memory_shortage(model, ranks) {
        entry.reader.memory_shortage.get_or_init(|| shortage);
        return Some(StartingAtoms::empty(model));
    }
    StartingAtoms::on_ranks(model, ranks)
        .map_err(|all| all.into_iter().for_each(|diagnostic| _ = entry.reader.report::<()>(diagnostic)))
        .ok()
}

/// The help for an empty selection: the first few names of residues.
fn describe_residues(labels: &AtomLabels) -> String {
    const SHOWN: usize = 30;
    let mut names: Vec<&str> = Vec::new();
    for residue in &labels.residues {
        if names.len() < SHOWN && !names.contains(&&*residue.name) {
            names.push(&residue.name);
        }
    }
    let hint = if names.contains(&"MOL") {
        "; an OpenMM System has no names, so give its PDB file as `import.names`"
    } else {
        ""
    };
    let first_atoms: Vec<_> = (0..labels.len().min(8)).map(|atom| labels.name(atom)).collect();
    format!(
        "names are case-sensitive; the first atoms are {}, and the residues include {}{hint}",
        first_atoms.join(", "),
        names.join(", ")
    )
}
