//! What the CUDA back end derives from a measurement on request: the virial of each atom, the sums over a
//! group, and the viewer's render particles.

use super::CudaMd;

use crate::cuda::buffer::Buffer;
use crate::cuda::error::Result;
use crate::cuda::external_memory::ExternalMemory;
use crate::cuda::launch::{argument, join_limbs};
use crate::layout::analysis::AnalysisParams;
use crate::layout::render::{ColorBy, RenderSettings};
use crate::layout::{GROUP_SUMS, GroupSums, IntegratorParams, PassPurpose, StepState};
use crate::render::{Dyes, RenderParticleData};

impl CudaMd {
    /// Measures, and returns each atom's share of the pair and many-body virials, by index.
    pub fn atom_virials(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
    ) -> Result<Vec<[f32; 6]>> {
        // The lists are then current, so the pass below runs exactly once.
        self.measure(integrator, step_state)?;
        let count = self.passes.neighbors.count();
        let virials = Buffer::<[f32; 6]>::zeroed(&self.context, count)?;
        self.passes.args.virials = virials.address();
        let outcome = self.sum_totals(PassPurpose::Measure, step_state);
        self.passes.args.virials = 0;
        outcome.and_then(|_| virials.download(count))
    }

    /// The sums over one group; `cuda/md/group_sums.cu` says which. It must directly follow [`Self::measure`].
    pub fn sum_group(&mut self, group: usize) -> Result<GroupSums> {
        self.context.bind()?;
        let result = &mut Self::analysis(&self.context, &mut self.analysis)?.result;
        result.fill(0)?;
        let grid = self.sum_group.launch_config(256, 0, self.passes.neighbors.count().div_ceil(256))?;
        let (group, address) = (group as u32, result.address());
        let space = &self.passes.launches[0].space;
        let arguments = [argument(space), argument(&self.passes.args), argument(&group), argument(&address)];
        // SAFETY: the arguments match the kernel, and the result has room for its sums.
        unsafe { self.sum_group.launch(grid, &arguments) }?;
        let mut limbs = [[0; 3]; GROUP_SUMS];
        self.mailbox.fetch(result, limbs.as_flattened_mut())?;
        Ok(bytemuck::cast(limbs.map(join_limbs)))
    }

    /// Makes the viewer's render particles on the GPU. It must directly follow [`Self::measure`]. With
    /// `local_structure`, their values are the result of that query, in model units.
    pub fn render(
        &mut self,
        settings: &RenderSettings,
        local_structure: Option<&AnalysisParams>,
        shared: Option<&ExternalMemory>,
    ) -> Result<RenderParticleData> {
        let space = self.passes.launches[0].space;
        let count = self.passes.neighbors.count();
        let mut settings = *settings;
        let mut dyes = Dyes::OnHost(&[]);
        if let Some(params) = local_structure {
            let analysis = Self::analysis(&self.context, &mut self.analysis)?;
            // SAFETY: the launches are planned again whenever a column is replaced.
            unsafe { analysis.queue_local_structure(space, count, params, settings.cutoff.powi(2)) }?;
            settings.color_by = ColorBy::Dye as u32;
            dyes = Dyes::OnGpu(&analysis.local_structure);
        }
        // SAFETY: as above.
        unsafe { self.renderer.make_particles(&self.context, space, count, &settings, dyes, shared) }
    }
}
