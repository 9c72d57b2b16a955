//! The passes of an SPH step on the CPU. `kernels/cuda/sph/passes.cuh` has their CUDA twins,
//! `docs/fluid-physics.md` the equations, and `tests/suite/fluid/reference/` a plain version in `f64`.
//!
//! A *pass* sums over the neighbors of each particle. In order:
//!
//! | pass | runs for | gives |
//! | --- | --- | --- |
//! | `SurfaceNormals`, `SurfaceTension` | fluid, if it has surface tension | a first velocity kick |
//! | `BoundaryValues` | boundary particles | their pressure and ghost velocity |
//! | `MomentumPass` | fluid | the kicked velocity and the transport velocity |
//! | `SolidLoads` | whatever the fluid moves; other solids when a gauge is read | force and torque on each solid |
//! | `Continuity` | fluid | the new pressure, the displacement and the surface level |
//!
//! # Terms
//!
//! - Distances are in *support radii* (two smoothing lengths), and volumes V in units of spacing^dimensions.
//! - The kernel is Wendland's C2. With t = 1 − r, W ∝ t⁴ (5 − 4t) and ∇W ∝ −t³ d, where d points from the
//!   neighbor to the particle.
//! - The *kernel sum* is Σ V W: 1 in the bulk, and about 0.75 at a flat free surface.
//! - The *surface marker* is positive for a particle at the free surface. The *exposure* sums it over the
//!   neighbors, and gives the next step's *surface level* (see `kind`).
//! - The *bulk weight* follows from that level: 1 in the bulk, and 0 within about a support radius of the
//!   surface. It switches on shifting, suction at walls, and the reference pressure (see `momentum.rs`).
//! - The *kicked velocity* is the velocity after this step's forces. The *transport velocity*, at which
//!   the particle moves, is that plus particle shifting.
//!
//! # Data layout
//!
//! A pass reads one 32-byte `ParticleRecord` per particle: a position, a scalar, a vector and a word of
//! bits. It writes only columns that it does not read, so particles can be processed in any order.
//!
//! | records | scalar | vector | word |
//! | --- | --- | --- | --- |
//! | current | pressure | velocity | the particle's `kind` |
//! | normals | weight in the curvature fit | unit normal | kernel sum, as a float |
//! | extrapolated | pressure | velocity or ghost velocity | as `kind`, with the sign set for free slip |
//! | midpoint | pressure − hydrostatic | transport velocity | V, negative for a boundary; surface marker |

pub(super) mod boundary_values;
pub(super) mod continuity;
pub(super) mod inputs;
pub(super) mod loads;
pub(super) mod momentum;
pub(super) mod surface_tension;
