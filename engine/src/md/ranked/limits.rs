//! What a molecular scene may have if it is to run on several ranks.

use crate::base::diagnostic::{Diagnostic, Key};
use crate::md::analysis::AnalysisKind;
use crate::md::model::{FillPlacement, MdModel};

const USE_ONE_RANK: &str =
    "run it without mpirun or srun; to use several GPUs or nodes, run replicas with `meniscus sweep`";

/// The error for something that only a single rank can do.
pub(crate) fn needs_one_rank(key: &Key, what: &str) -> Diagnostic {
    key.diagnostic(format!("a run on several ranks cannot have {what}"), USE_ONE_RANK)
}

impl MdModel {
    /// Whether every atom is a molecule of its own, and has no name but that of its species.
    pub(crate) fn has_only_unnamed_atoms(&self) -> bool {
        self.fills.iter().all(|fill| {
            let has_names =
                matches!(&fill.placement, FillPlacement::ListedAtoms(listed) if listed.labels.is_some());
            !has_names && fill.template.is_none() && fill.molecule.is_none()
        })
    }

    /// Refuses what only a single rank can do.
    pub(crate) fn check_for_ranks(&self) -> Result<(), Diagnostic> {
        let refuse = |key: Key, what: &str| Err(needs_one_rank(&key, what));
        let with_terms = self
            .fills
            .iter()
            .find(|fill| fill.template.as_ref().is_some_and(|template| !template.topology.terms.is_empty()));
        if let Some(fill) = with_terms {
            return refuse(fill.key.clone(), "bonds or constraints");
        }
        if let Some(coulomb) = self.electrostatics {
            return refuse(
                Key::new("pair.coulomb"),
                if coulomb.pme_resolution().is_some() { "charges or PME" } else { "charges" },
            );
        }
        if !self.restraints.is_empty() {
            return refuse(Key::new("restraint"), "restraints");
        }
        if let Some(fill) = self.fills.iter().find(|fill| fill.template.is_some() || fill.molecule.is_some())
        {
            return refuse(fill.key.clone(), "molecules, or atoms with masses of their own");
        }
        for (index, stage) in self.stages.iter().enumerate() {
            use AnalysisKind::{ContactAngle, Dihedral, Distance, Gyration, Rmsd, Rmsf};
            let mut kinds = stage.analyses.iter().map(|analysis| &analysis.kind);
            if let Some(kind) = kinds.find(|kind| {
                matches!(kind, Gyration | ContactAngle(_) | Rmsd(_) | Rmsf(_) | Distance(_) | Dihedral(_))
            }) {
                let message = format!(
                    "a run on several ranks cannot have the analysis `{}`, which needs all atoms in one place",
                    kind.name()
                );
                return Err(Key::new("stage").join(index).diagnostic(
                    message,
                    "remove it and analyze the trajectory, or run without mpirun or srun",
                ));
            }
        }
        Ok(())
    }
}
