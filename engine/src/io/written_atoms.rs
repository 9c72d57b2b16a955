//! Prepares a frame of molecules for a file: makes the molecules whole, keeps a selection, and adds names.

use std::sync::Arc;

use glam::{DMat3, DVec3, IVec3};

use crate::api::frame::Frame;
use crate::md::topology::AtomLabels;

/// What `[output]` asks of the atoms in its files.
#[derive(Clone, Default)]
pub struct WrittenAtoms {
    /// `None` if nothing below, and no file, needs names, if the atoms have only those of their species,
    /// or on several ranks.
    pub(crate) labels: Option<Arc<AtomLabels>>,
    pub(crate) keeps_molecules_whole: bool,
    /// The ids of a trajectory's atoms. `None` for all atoms.
    pub(crate) selection: Option<Arc<[u32]>>,
    /// The `labels` of those.
    pub(crate) selected_labels: Option<Arc<AtomLabels>>,
}

impl WrittenAtoms {
    pub fn has_selection(&self) -> bool {
        self.selection.is_some()
    }

    /// The frame for a file of all atoms.
    pub fn all(&self, mut frame: Frame) -> Frame {
        frame.labels = self.labels.clone();
        if self.keeps_molecules_whole {
            make_molecules_whole(&mut frame);
        }
        frame
    }

    /// The frame for the trajectory. That of a selection has no bonds.
    pub fn selected(&self, frame: Frame) -> Frame {
        let frame = self.all(frame);
        let Some(ids) = &self.selection else { return frame };
        Frame { topology: Arc::default(), labels: self.selected_labels.clone(), ..frame.select(ids) }
    }
}

/// Wraps each molecule into the box as a whole, by its mean position. The chains of a protein or of a nucleic
/// acid go next to the first chain instead, so that a complex stays together.
pub(crate) fn make_molecules_whole(frame: &mut Frame) {
    let Frame { cell: Some(cell), origin, periodic, topology, labels, positions, images, .. } = frame else {
        return;
    };
    let cell = DMat3::from_cols_array_2d(cell);
    let inverse = cell.inverse();
    let periodic = DVec3::from(periodic.map(f64::from));
    let mut first_chain = None;
    topology.for_each_molecule(positions.len(), |ids| {
        let unwrapped = |id: usize, positions: &[[f64; 3]], images: &[[i32; 3]]| {
            DVec3::from(positions[id]) + cell * IVec3::from(images[id]).as_dvec3()
        };
        let center = ids.iter().map(|&id| unwrapped(id, positions, images)).sum::<DVec3>() / ids.len() as f64;
        let fraction = inverse * (center - DVec3::from(*origin));
        let is_chain =
            ids.len() > 5 && labels.as_ref().is_some_and(|labels| labels.residue(ids[0]).is_in_chain());
        let image =
            (fraction - first_chain.filter(|_| is_chain).unwrap_or(DVec3::splat(0.5))).round() * periodic;
        if is_chain {
            first_chain.get_or_insert(fraction - image);
        }
        for &id in ids {
            positions[id] = (unwrapped(id, positions, images) - cell * image).into();
            images[id] = image.as_ivec3().into();
        }
    });
}
