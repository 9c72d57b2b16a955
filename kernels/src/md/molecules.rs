//! The state of the CUDA back end for a system with bonds or charges: the atoms' own tables, the force terms
//! after the pair term, and the constrained integration (`cuda/md/rattle.cu`).

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::bonded::CudaBonded;
use super::pme::CudaPme;
use super::restraints;
use super::term::{CudaForceTerm, SizedKernel, StepLaunch, StepOrMeasure};
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::KernelModule;
use crate::cuda::ptx::ptx;
use crate::layout::{
    AtomTables, BoxScaling, CellGrid, ConstraintCluster, ForceTerm, MAX_CLUSTER_ATOMS, PairException,
    TemplateAtom, VirtualSite,
};
use crate::neighbor::TopologyLookup;

/// A small block, which spreads a few thousand constraint clusters over more multiprocessors.
const CLUSTER_THREADS: u32 = 128;

/// The last field of `MdArgs`. `cuda/md/atom_tables.cuh` describes the buffers.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct MoleculeArgs {
    clusters: u64,
    forces: u64,
    pme_forces: u64,
    busy_forces: u64,
    net_force_correction: u64,
    centers: u64,
    sites: u64,
    family_starts: u64,
    edges: [i64; 3],
    inverse_edges: [f32; 3],
    center_count: u32,
    has_free_atoms: u32,
    site_count: u32,
    family_count: u32,
    busy_ids_end: u32,
}

/// A [`ConstraintCluster`] in single precision.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ClusterGeometry {
    lengths: [f32; MAX_CLUSTER_ATOMS - 1],
    offsets: [i32; MAX_CLUSTER_ATOMS - 1],
    atoms: u32,
    shape: u32,
}

impl From<&ConstraintCluster> for ClusterGeometry {
    fn from(&ConstraintCluster { lengths, offsets, atoms, shape }: &ConstraintCluster) -> Self {
        Self { lengths: lengths.map(|length| length as f32), offsets, atoms, shape }
    }
}

/// The kernels of `cuda/md/virtual_sites.cuh`.
struct SiteKernels {
    spread: StepOrMeasure<SizedKernel>,
    place_after_step: SizedKernel,
    place_after_minimizer: SizedKernel,
}

pub(super) struct CudaMolecules {
    template_atom_of: Buffer<u32>,
    template_atoms: Buffer<TemplateAtom>,
    exceptions: Buffer<PairException>,
    clusters: Buffer<ClusterGeometry>,
    index_of: Buffer<u32>,
    charges: Buffer<f32>,
    forces: Buffer<[f32; 4]>,
    /// Each of these two is empty unless its term is in use.
    pme_forces: Buffer<[f32; 4]>,
    busy_forces: Buffer<[f32; 4]>,
    net_force_correction: Buffer<f32>,
    /// The id of each constraint cluster's central atom, and the cluster's index.
    centers: Buffer<[u32; 2]>,
    sites: Buffer<VirtualSite>,
    family_starts: Buffer<u32>,
    site_kernels: Option<SiteKernels>,
    has_free_atoms: bool,
    edges: [i64; 3],
    terms: Vec<Box<dyn CudaForceTerm>>,
    integrate: StepOrMeasure<SizedKernel>,
    /// The kernels of `cuda/md/rattle.cu`.
    pub integrator_module: KernelModule,
}

impl CudaMolecules {
    /// `pair_module` has the kernels of the system's pair style.
    pub(super) fn new(
        context: &Arc<CudaContext>,
        tables: &AtomTables,
        terms: &[ForceTerm],
        pair_module: &KernelModule,
        cell_grid: &CellGrid,
    ) -> Result<Self> {
        let atoms = tables.template_atom_of.len();
        let on_gpu = |term: &ForceTerm| -> Result<Box<dyn CudaForceTerm>> {
            Ok(match term {
                ForceTerm::Bonded(params) => {
                    Box::new(CudaBonded::new(context, params, pair_module, tables, cell_grid)?)
                }
                ForceTerm::Pme(params) => Box::new(CudaPme::new(context, params, atoms, cell_grid)?),
                ForceTerm::Restraint(params) => restraints::restraint(context, params)?,
                ForceTerm::ElectricField(params) => restraints::electric_field(context, params, atoms)?,
            })
        };
        let cluster_by_id =
            || tables.template_atom_of.iter().map(|&own| tables.template_atoms[own as usize].cluster);
        // A few free atoms among the clusters, as in a protein, are listed with them.
        let free_atoms = cluster_by_id().filter(|&cluster| cluster == TemplateAtom::UNCONSTRAINED).count();
        let has_free_atoms = free_atoms > atoms / 2;
        let is_listed = |cluster: u32| {
            cluster < TemplateAtom::VIRTUAL_SITE || cluster == TemplateAtom::UNCONSTRAINED && !has_free_atoms
        };
        let mut centers: Vec<_> = (0..)
            .zip(cluster_by_id())
            .filter(|&(_, cluster)| is_listed(cluster))
            .map(|(id, cluster)| [id, cluster])
            .collect();
        // A warp then has clusters of one kind, and the slowest kinds start first.
        centers.sort_by_key(|&[_, cluster]| {
            tables.clusters.get(cluster as usize).map_or((u32::MAX, 0), |own| (own.shape, !own.atoms))
        });
        let tasks = centers.len() + usize::from(has_free_atoms) * atoms;
        let module = KernelModule::new(context, ptx!("rattle"));
        let by_task = |name| SizedKernel::for_items(module.find(name), CLUSTER_THREADS, tasks);
        let by_site = |name| SizedKernel::for_items(module.find(name), CLUSTER_THREADS, tables.sites.len());
        let site_kernels = || SiteKernels {
            spread: StepOrMeasure { step: by_site("spread_site_forces"), measure: by_site("measure_sites") },
            place_after_step: by_site("place_sites_after_step"),
            place_after_minimizer: by_site("place_sites_after_minimizer"),
        };
        let integrator = match &tables.clusters[..] {
            [] if tables.sites.is_empty() => "integrate_atoms",
            clusters if clusters.iter().all(|cluster| cluster.shape == ConstraintCluster::BENT) => {
                "integrate_waters"
            }
            _ => "integrate_clusters",
        };
        let geometries: Vec<_> = tables.clusters.iter().map(ClusterGeometry::from).collect();
        let has_pme = terms.iter().any(|term| matches!(term, ForceTerm::Pme(_)));
        let last_busy_id = terms.iter().find_map(|term| match term {
            ForceTerm::Bonded(params) => params.busy_ids.iter().max(),
            _ => None,
        });
        Ok(Self {
            sites: Buffer::from_slice(context, &tables.sites)?,
            family_starts: Buffer::from_slice(context, &tables.family_starts)?,
            site_kernels: (!tables.sites.is_empty()).then(site_kernels),
            template_atom_of: Buffer::from_slice(context, &tables.template_atom_of)?,
            template_atoms: Buffer::from_slice(context, &tables.template_atoms)?,
            exceptions: Buffer::from_slice(context, &tables.exceptions)?,
            clusters: Buffer::from_slice(context, &geometries)?,
            index_of: Buffer::zeroed(context, atoms)?,
            charges: Buffer::zeroed(context, atoms)?,
            forces: Buffer::zeroed(context, atoms)?,
            pme_forces: Buffer::zeroed(context, usize::from(has_pme) * atoms)?,
            busy_forces: Buffer::zeroed(context, last_busy_id.map_or(0, |&last| last as usize + 1))?,
            net_force_correction: Buffer::zeroed(context, 3)?,
            centers: Buffer::from_slice(context, &centers)?,
            has_free_atoms,
            edges: tables.edges,
            terms: terms.iter().map(on_gpu).collect::<Result<_>>()?,
            integrate: StepOrMeasure { step: by_task(integrator), measure: by_task("measure_clusters") },
            integrator_module: module,
        })
    }

    pub(super) fn topology_lookup(&self) -> TopologyLookup {
        TopologyLookup {
            template_atom_of: self.template_atom_of.address(),
            template_atoms: self.template_atoms.address(),
            exceptions: self.exceptions.address(),
            index_of: self.index_of.address(),
            charges: self.charges.address(),
        }
    }

    pub(super) fn args(&self) -> MoleculeArgs {
        MoleculeArgs {
            clusters: self.clusters.address(),
            forces: self.forces.address(),
            pme_forces: if self.pme_forces.len() > 0 { self.pme_forces.address() } else { 0 },
            busy_forces: self.busy_forces.address(),
            busy_ids_end: self.busy_forces.len() as u32,
            inverse_edges: self.edges.map(|edge| if edge > 0 { (edge as f32).recip() } else { 0.0 }),
            net_force_correction: self.net_force_correction.address(),
            centers: self.centers.address(),
            sites: self.sites.address(),
            family_starts: self.family_starts.address(),
            site_count: self.sites.len() as u32,
            family_count: self.family_starts.len().saturating_sub(1) as u32,
            edges: self.edges,
            center_count: self.centers.len() as u32,
            has_free_atoms: self.has_free_atoms.into(),
        }
    }

    pub(super) fn scale_box(&mut self, scaling: &BoxScaling) {
        self.terms.iter_mut().for_each(|term| term.scale_box(scaling));
    }

    /// Queues a step or a measurement: every force term, and then the constrained integration or the sums
    /// over the constraint clusters. `queue_pair_term` queues the first term.
    pub(super) fn queue(
        &self,
        launch: &StepLaunch,
        queue_pair_term: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.terms.iter().try_for_each(|term| term.queue_start(launch))?;
        queue_pair_term()?;
        self.terms.iter().try_for_each(|term| term.queue_forces(launch))?;
        let sites = self.site_kernels.as_ref();
        let kernels = [
            sites.map(|sites| sites.spread.get(launch.is_measured)),
            Some(self.integrate.get(launch.is_measured)),
            sites.filter(|_| !launch.is_measured).map(|sites| &sites.place_after_step),
        ];
        // SAFETY: the arguments match the kernels, and the buffers were sized for the atoms.
        kernels.into_iter().flatten().try_for_each(|kernel| unsafe { kernel.launch(launch.arguments()) })
    }

    /// Queues the move of the virtual sites that must follow a step of the minimizer.
    pub(super) fn queue_sites_of_minimizer(&self, launch: &StepLaunch) -> Result<()> {
        // SAFETY: as in `queue`.
        self.site_kernels
            .iter()
            .try_for_each(|sites| unsafe { sites.place_after_minimizer.launch(launch.arguments()) })
    }
}
