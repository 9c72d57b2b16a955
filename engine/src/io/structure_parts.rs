//! Puts the atoms of a [`Structure`] in order, and divides them among ranks.
//!
//! Each rank goes through the whole file, so all find the same types and the same errors, but keeps only its share of the
//! atoms. The ranks then sort those by id together.

use std::ops::Range;

use bytemuck::Pod;
use glam::DVec3;

use super::structure::Structure;
use crate::base::diagnostic::Diagnostic;
use crate::ranks::Ranks;
use crate::ranks::delivery::IdOrder;

/// Sorts a column, unless the file lacks it.
fn sort_column<T: Pod + Send + Sync>(ranks: &Ranks, order: &IdOrder, column: &mut Vec<T>) {
    if ranks.any(!column.is_empty()) {
        *column = order.sort(std::mem::take(column));
    }
}

/// The lowest and the highest coordinates of the points of all ranks.
pub(crate) fn bounding_box(ranks: &Ranks, points: &[DVec3]) -> (DVec3, DVec3) {
    let join = |a: [DVec3; 2], b: [DVec3; 2]| [a[0].min(b[0]), a[1].max(b[1])];
    let own = points.iter().map(|&point| [point; 2]).fold([DVec3::INFINITY, DVec3::NEG_INFINITY], join);
    ranks.reduce(own, join).into()
}

impl Structure {
    /// Which of the `count` atoms that a file declares this rank keeps.
    pub(crate) fn share(&self, count: u64) -> Range<u64> {
        let Range { start, end } = self.ranks.share(count.min(u32::MAX.into()) as usize);
        start as u64..end as u64
    }

    /// Keeps the first atoms. A reader calls it to drop one that belongs to another rank.
    pub(crate) fn truncate(&mut self, count: usize) {
        self.type_of.truncate(count);
        self.ids.truncate(count);
        self.positions.truncate(count);
        self.images.truncate(count);
        self.velocities.truncate(count);
        self.momenta.truncate(count);
        self.frozen.truncate(count);
        self.topology.charges.truncate(count);
        self.fields.iter_mut().for_each(|(_, values)| values.truncate(count));
    }

    /// Sorts the atoms by id, if they have ids. All ranks must call it. The messages do not name the file.
    pub(crate) fn sort_by_id(&mut self) -> Result<(), Diagnostic> {
        let ranks = &self.ranks;
        if !ranks.any(!self.ids.is_empty()) {
            return Ok(());
        }
        let starts = IdOrder::even_starts(ranks, &self.ids);
        let order = IdOrder::from_starts(ranks, &self.ids, &starts);
        let mut frozen: Vec<u8> = self.frozen.iter().map(|&is_frozen| is_frozen.into()).collect();
        sort_column(ranks, &order, &mut self.ids);
        sort_column(ranks, &order, &mut self.type_of);
        sort_column(ranks, &order, &mut self.positions);
        sort_column(ranks, &order, &mut self.images);
        sort_column(ranks, &order, &mut self.topology.charges);
        sort_column(ranks, &order, &mut frozen);
        self.frozen = frozen.into_iter().map(|flag| flag == 1).collect();
        let duplicate = self.ids.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0]);
        if let Some((id, _)) = ranks.first(duplicate) {
            return Err(Diagnostic::new(format!("two atoms have the id {id}"), "give each atom its own id"));
        }
        let Some(ids) = self.velocity_ids.take() else {
            sort_column(ranks, &order, &mut self.velocities);
            return Ok(());
        };
        let order = IdOrder::from_starts(ranks, &ids, &starts);
        if ranks.any(order.sort(ids) != self.ids) {
            return Err(Diagnostic::new(
                "`Velocities` does not have one line for each atom",
                "check its ids, and that the file is complete",
            ));
        }
        sort_column(ranks, &order, &mut self.velocities);
        Ok(())
    }
}
