//! Applies the constraints on the host, to starting states and to the velocities in frames.

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::{ConstraintCluster, MAX_CLUSTER_ATOMS};

use super::cluster::{ClusterSolver, ClusterVectors};
use crate::md::topology::{MoleculeTemplate, SystemTopology, cluster_members};
use crate::space::Domain;

/// Applies the constraints on the host, to arrays that are indexed by atom id.
pub(crate) struct HostConstraints<'a> {
    pub topology: &'a SystemTopology,
    pub domain: &'a Domain,
}

impl HostConstraints<'_> {
    /// The solver for one cluster of a template. `position` takes the number of an atom in the template.
    pub(crate) fn solver<'a>(
        &self,
        template: &MoleculeTemplate,
        (center, cluster): &'a (u32, ConstraintCluster),
        position: impl Fn(usize) -> DVec3,
    ) -> ClusterSolver<'a> {
        let mut solver = ClusterSolver {
            cluster,
            at: ClusterVectors::default(),
            inverse_masses: [0.0; MAX_CLUSTER_ATOMS],
        };
        for (k, atom) in cluster_members(*center, cluster).enumerate() {
            solver.at[k] = self.domain.minimum_image(position(atom as usize) - position(*center as usize));
            solver.inverse_masses[k] = template.masses[atom as usize].recip();
        }
        solver
    }

    /// Removes the components that would violate a constraint from the velocities of the atoms from id
    /// `first` on. `position` takes an id.
    pub(crate) fn project<V: StoredVelocity>(
        &self,
        first: usize,
        velocities: &mut [V],
        position: impl Fn(usize) -> DVec3 + Sync,
    ) {
        self.topology.for_each_copy_mut(first, velocities, |start, template, velocities| {
            for cluster in &template.clusters {
                let solver = self.solver(template, cluster, |k| position(start + k));
                let mut vectors = ClusterVectors::default();
                let members =
                    || cluster_members(cluster.0, &cluster.1).map(|member| member as usize).enumerate();
                members().for_each(|(k, member)| vectors[k] = velocities[member].widened());
                solver.project(&mut vectors, true);
                if vectors[0].is_finite() {
                    members().for_each(|(k, member)| velocities[member] = V::rounded(vectors[k]));
                }
            }
        });
    }
}

/// A velocity in a back end's single precision or in a frame's double precision.
pub(crate) trait StoredVelocity: Copy + Send {
    fn widened(self) -> DVec3;
    fn rounded(vector: DVec3) -> Self;
}

impl StoredVelocity for [f32; 3] {
    fn widened(self) -> DVec3 {
        Vec3::from(self).as_dvec3()
    }

    fn rounded(vector: DVec3) -> Self {
        vector.as_vec3().into()
    }
}

impl StoredVelocity for [f64; 3] {
    fn widened(self) -> DVec3 {
        self.into()
    }

    fn rounded(vector: DVec3) -> Self {
        vector.into()
    }
}
