//! The extra GPU buffers and launches of a system with bonds or charges: bonded forces
//! (`cuda/md/bonded.cuh`), PME (`cuda/md/pme.cu`) and constrained integration (`cuda/md/rattle.cu`).

use std::f64::consts::TAU;
use std::ffi::c_void;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::{Kernel, KernelModule, LaunchConfig, argument};
use crate::cuda::side_stream::SideStream;
use crate::layout::molecule::{
    BondedTables, ConstraintCluster, MAX_PME_EDGE, PmeGrid, TemplateAtom, TermParams, TermRef,
};
use crate::neighbor::TopologyLookup;

const THREADS: u32 = 256;
/// A block size that spreads a few thousand constraint clusters or FFT lines over more multiprocessors.
const SMALL_BLOCK: u32 = 128;

/// The last field of `MdArgs`. `cuda/md/bonded_tables.cuh` describes the buffers.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct MoleculeArgs {
    terms: u64,
    clusters: u64,
    forces: u64,
    net_force_correction: u64,
    centers: u64,
    edges: [i64; 3],
    center_count: u32,
    has_free_atoms: u32,
}

/// The third argument of the PME kernels. `cuda/md/pme.cu` describes the buffers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PmeArgs {
    pme_grid: PmeGrid,
    charges: u64,
    spectrum: u64,
    potentials: u64,
    roots: u64,
    moduli: u64,
    net_force: u64,
    /// For each axis, a block transforms 2^bits lines at a time.
    bits: [u32; 3],
    measured: u32,
    /// Whether this pass subtracts the frozen atoms' interaction with each other, instead of adding all
    /// charges.
    frozen_only: u32,
    unused: u32,
}

/// A kernel with its launch configuration.
struct SizedKernel(Kernel, LaunchConfig);

impl SizedKernel {
    fn new(
        program: &Arc<KernelModule>,
        name: &'static str,
        [threads, shared]: [u32; 2],
        blocks: usize,
    ) -> Result<Self> {
        let kernel = Kernel::find(program, name)?;
        let grid = kernel.launch_config(threads, shared, blocks)?;
        Ok(Self(kernel, grid))
    }
}

struct CudaPme {
    args: PmeArgs,
    spread: SizedKernel,
    /// The FFTs and the convolution, which run on a second stream beside the pair forces. Spreading runs
    /// before the pair forces, because they leave too little shared memory for it.
    transforms: Vec<SizedKernel>,
    branch: SideStream,
    gather: SizedKernel,
    /// Owns the memory that `args` points to.
    _buffers: [Buffer<f32>; 6],
}

impl CudaPme {
    fn new(
        context: &Arc<CudaContext>,
        (pme_grid, moduli): &(PmeGrid, Vec<f32>),
        (atoms, tile): (usize, u32),
    ) -> Result<Self> {
        let [x, y, z] = pme_grid.size.map(|size| size as usize);
        assert!(
            moduli.len() == x + y + z && pme_grid.size.iter().all(|size| (8..=MAX_PME_EDGE).contains(size))
        );
        let half = x / 2 + 1;
        let angles = pme_grid
            .size
            .iter()
            .flat_map(|&size| (0..size).map(move |k| -TAU * f64::from(k) / f64::from(size)));
        let roots: Vec<_> = angles.flat_map(|angle| [angle.cos() as f32, angle.sin() as f32]).collect();
        let buffers = [
            Buffer::zeroed(context, x * y * z)?,
            Buffer::zeroed(context, 2 * half * y * z)?,
            Buffer::zeroed(context, x * y * z)?,
            Buffer::from_slice(context, &roots)?,
            Buffer::from_slice(context, moduli)?,
            Buffer::zeroed(context, size_of::<[[i64; 3]; 3]>() / size_of::<f32>())?,
        ];
        let [charges, spectrum, potentials, roots, moduli, net_force] =
            buffers.each_ref().map(Buffer::address);
        // Two copies of a batch of lines, plus the twiddle factors, fit in the 64 KB that every GPU has.
        let bits = pme_grid.size.map(|size| (MAX_PME_EDGE / 2 / size).max(1).ilog2().min(3));
        let program = KernelModule::load(context, include_str!("../../ptx/pme.ptx"))?;
        let by_atom = |name| SizedKernel::new(&program, name, [tile, 0], atoms.div_ceil(32));
        let by_line = |name, axis: usize, lines: usize| {
            let shared = 8 * pme_grid.size[axis] * (1 + 2 * (1 << bits[axis] | 1));
            SizedKernel::new(&program, name, [SMALL_BLOCK, shared], lines.div_ceil(1 << bits[axis]))
        };
        Ok(Self {
            args: PmeArgs {
                pme_grid: *pme_grid,
                charges,
                spectrum,
                potentials,
                roots,
                moduli,
                net_force,
                bits,
                measured: 0,
                frozen_only: 0,
                unused: 0,
            },
            transforms: vec![
                by_line("fft_x", 0, y * z / 2)?,
                by_line("fft_y", 1, half * z)?,
                by_line("convolve", 2, half * y)?,
                by_line("inverse_fft_y", 1, half * z)?,
                by_line("inverse_fft_x", 0, y * z / 2)?,
            ],
            spread: by_atom("spread_charges")?,
            gather: by_atom("gather_forces")?,
            branch: SideStream::new(context)?,
            _buffers: buffers,
        })
    }
}

pub(crate) struct CudaMolecules {
    template_atom_of: Buffer<u32>,
    template_atoms: Buffer<TemplateAtom>,
    term_refs: Buffer<TermRef>,
    terms: Buffer<TermParams>,
    clusters: Buffer<ConstraintCluster>,
    index_of: Buffer<u32>,
    charges: Buffer<f32>,
    forces: Buffer<[f32; 4]>,
    net_force_correction: Buffer<f32>,
    /// The ids of the constraint clusters' central atoms.
    centers: Buffer<u32>,
    has_free_atoms: bool,
    has_frozen_charges: bool,
    edges: [i64; 3],
    /// This array and the next two have an entry for a step, and then one for a measurement.
    has_terms: [bool; 2],
    bonded: [SizedKernel; 2],
    integrate: [SizedKernel; 2],
    pme: Option<CudaPme>,
}

impl CudaMolecules {
    /// The two modules are those built from `cuda/md/bonded.cuh` and `cuda/md/rattle.cu`. `tile` is the
    /// number of threads in a block that handles one tile.
    pub(crate) fn new(
        context: &Arc<CudaContext>,
        tables: &BondedTables,
        [forces, clusters]: [&Arc<KernelModule>; 2],
        tile: u32,
    ) -> Result<Self> {
        let atoms = tables.template_atom_of.len();
        let cluster_of = |template_atom: &u32| tables.template_atoms[*template_atom as usize].cluster;
        let centers: Vec<_> = (0..)
            .zip(&tables.template_atom_of)
            .filter(|atom| cluster_of(atom.1) < TemplateAtom::SATELLITE)
            .map(|atom| atom.0)
            .collect();
        let has_free_atoms = tables
            .template_atom_of
            .iter()
            .any(|template_atom| cluster_of(template_atom) == TemplateAtom::UNCONSTRAINED);
        let tasks = centers.len() + usize::from(has_free_atoms) * atoms;
        let by_atom = |name| SizedKernel::new(forces, name, [THREADS, 0], atoms.div_ceil(THREADS as usize));
        let by_task =
            |name| SizedKernel::new(clusters, name, [SMALL_BLOCK, 0], tasks.div_ceil(SMALL_BLOCK as usize));
        Ok(Self {
            template_atom_of: Buffer::from_slice(context, &tables.template_atom_of)?,
            template_atoms: Buffer::from_slice(context, &tables.template_atoms)?,
            term_refs: Buffer::from_slice(context, &tables.term_refs)?,
            terms: Buffer::from_slice(context, &tables.terms)?,
            clusters: Buffer::from_slice(context, &tables.clusters)?,
            index_of: Buffer::zeroed(context, atoms)?,
            charges: Buffer::zeroed(context, atoms)?,
            forces: Buffer::zeroed(context, atoms)?,
            net_force_correction: Buffer::zeroed(context, 3)?,
            edges: tables.edges,
            has_terms: tables.has_terms(),
            centers: Buffer::from_slice(context, &centers)?,
            has_free_atoms,
            has_frozen_charges: tables.has_frozen_charges,
            bonded: [by_atom("add_bonded_forces")?, by_atom("measure_bonded")?],
            integrate: [by_task("integrate_clusters")?, by_task("measure_clusters")?],
            pme: tables
                .pme
                .as_ref()
                .map(|pme_grid| CudaPme::new(context, pme_grid, (atoms, tile)))
                .transpose()?,
        })
    }

    pub(crate) fn directory(&self) -> TopologyLookup {
        TopologyLookup {
            template_atom_of: self.template_atom_of.address(),
            template_atoms: self.template_atoms.address(),
            term_refs: self.term_refs.address(),
            index_of: self.index_of.address(),
            charges: self.charges.address(),
        }
    }

    pub(crate) fn addresses(&self) -> MoleculeArgs {
        MoleculeArgs {
            terms: self.terms.address(),
            clusters: self.clusters.address(),
            forces: self.forces.address(),
            net_force_correction: self.net_force_correction.address(),
            centers: self.centers.address(),
            edges: self.edges,
            center_count: self.centers.len() as u32,
            has_free_atoms: self.has_free_atoms.into(),
        }
    }

    pub(crate) fn set_pme_grid(&mut self, pme_grid: Option<PmeGrid>) {
        if let (Some(pme), Some(pme_grid)) = (&mut self.pme, pme_grid) {
            assert_eq!(pme.args.pme_grid.size, pme_grid.size, "a mesh keeps its buffers");
            pme.args.pme_grid = pme_grid;
        }
    }

    /// Queues a step or a measurement: PME spreading; the pair forces (which `pair_forces` queues) and the
    /// bonded forces, beside the FFTs; PME gathering; and the constrained integration or measurement.
    ///
    /// # Safety
    /// The arguments must point to a `Space` that holds [`Self::directory`], and to an `MdArgs` that holds
    /// [`Self::addresses`].
    pub(crate) unsafe fn queue(
        &self,
        [space, md_args]: [*const c_void; 2],
        is_measured: bool,
        pair_forces: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the buffers were sized for the atoms and the PME grid, and the caller vouches for the rest.
        let queue = |launch: &SizedKernel, arguments: &[_]| unsafe { launch.0.launch(launch.1, arguments) };
        let short_range = || {
            pair_forces()?;
            let bonds = Some(&self.bonded[usize::from(is_measured)])
                .filter(|_| self.has_terms[usize::from(is_measured)]);
            bonds.map_or(Ok(()), |bonds| queue(bonds, &[space, md_args]))
        };
        if let Some(CudaPme { args, spread, transforms, branch, gather, .. }) = &self.pme {
            let args = PmeArgs { measured: is_measured.into(), ..*args };
            let arguments = [space, md_args, argument(&args)];
            queue(spread, &arguments)?;
            let stream = branch.fork()?;
            for SizedKernel(kernel, shape) in transforms {
                // SAFETY: as above. These write only the PME grids, and add to integer sums, whose order is
                // free.
                unsafe { kernel.launch_on(stream, *shape, &arguments) }?;
            }
            short_range().and(branch.join())?;
            queue(gather, &arguments)?;
            if is_measured && self.has_frozen_charges {
                let args = PmeArgs { frozen_only: 1, ..args };
                let mut launches = [spread].into_iter().chain(transforms).chain([gather]);
                launches.try_for_each(|launch| queue(launch, &[space, md_args, argument(&args)]))?;
            }
        } else {
            short_range()?;
        }
        queue(&self.integrate[usize::from(is_measured)], &[space, md_args])
    }
}
