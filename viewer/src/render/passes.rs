//! The compute passes, and what each one binds. A pipeline is built when it is first used.

use std::collections::HashMap;

use wgpu::{BindingResource, CommandEncoder, ComputePipeline, Device, ShaderModule};

const SOURCE: &str = concat!(
    include_str!("shaders/common.wgsl"),
    include_str!("shaders/solids.wgsl"),
    include_str!("shaders/volume.wgsl"),
    include_str!("shaders/foam.wgsl"),
    include_str!("shaders/spheres.wgsl"),
    include_str!("shaders/finish.wgsl"),
    include_str!("shaders/particles.wgsl"),
    include_str!("shaders/water_2d.wgsl"),
    include_str!("shaders/trace.wgsl"),
    include_str!("shaders/sunlight.wgsl"),
    include_str!("shaders/water.wgsl"),
    include_str!("shaders/antialias.wgsl"),
);

/// In the order of their binding numbers in `shaders/common.wgsl`.
#[derive(Clone, Copy)]
pub(super) enum Binding {
    Uniforms,
    Particles,
    Sums,
    Volume,
    NextVolume,
    Linear,
    Distances,
    Nearest,
    Flux,
    NextSunlight,
    Sunlight,
    Picture,
    Picked,
    Shapes,
    Tree,
    Rough,
    FoamTimes,
}

/// The resources that an entry point uses. The list must be exact, since wgpu derives the layout from the
/// shader.
fn bindings(pass: &str) -> &'static [Binding] {
    use Binding::*;
    match pass {
        "spread" => &[Uniforms, Particles, Sums],
        "raise_foam" => &[Uniforms, Particles, Sums, Distances, Shapes, Tree, FoamTimes],
        "blur_x" => &[Uniforms, Sums, NextVolume],
        "blur_y" => &[Uniforms, Volume, NextVolume],
        "blur_z" => &[Uniforms, Volume, NextVolume, Distances, Shapes, Tree],
        "sphere_depths" | "sphere_indices" => &[Uniforms, Particles, Volume, Linear, Nearest],
        "send_photons" => &[Uniforms, Volume, Linear, Distances, Shapes, Tree, Flux],
        "gather_sunlight" => &[Uniforms, Flux, NextSunlight],
        "pick_water" | "pick_2d" => &[Uniforms, Volume, Linear, Distances, Shapes, Tree, Picked],
        "pick_particles" => &[Uniforms, Distances, Shapes, Tree, Nearest, Picked],
        "shade_water" => &[
            Uniforms, Particles, Volume, Linear, Distances, Shapes, Tree, Nearest, Sunlight, Picture, Picked,
            FoamTimes,
        ],
        "shade_2d" => {
            &[Uniforms, Particles, Volume, Linear, Distances, Shapes, Tree, Nearest, Picture, Picked]
        }
        "shade_particles" => &[Uniforms, Particles, Distances, Shapes, Tree, Nearest, Picture, Picked],
        "antialias" => &[Uniforms, Linear, Picture, Rough],
        _ => unreachable!("the shaders have no entry point `{pass}`"),
    }
}

pub(super) struct ComputePasses {
    device: Device,
    module: ShaderModule,
    pipelines: HashMap<&'static str, ComputePipeline>,
}

impl ComputePasses {
    pub(super) fn new(device: &Device) -> Self {
        let source = wgpu::ShaderSource::Wgsl(SOURCE.into());
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        Self { device: device.clone(), module, pipelines: HashMap::new() }
    }

    pub(super) fn run<'a>(
        &mut self,
        encoder: &mut CommandEncoder,
        pass: &'static str,
        [x, y, z]: [u32; 3],
        resource: impl Fn(Binding) -> BindingResource<'a>,
    ) {
        let pipeline = self.pipelines.entry(pass).or_insert_with(|| {
            self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(pass),
                layout: None,
                module: &self.module,
                entry_point: Some(pass),
                compilation_options: Default::default(),
                cache: None,
            })
        });
        let entry = |&binding: &Binding| wgpu::BindGroupEntry {
            binding: binding as u32,
            resource: resource(binding),
        };
        let entries: Vec<_> = bindings(pass).iter().map(entry).collect();
        let layout = pipeline.get_bind_group_layout(0);
        let group = wgpu::BindGroupDescriptor { label: Some(pass), layout: &layout, entries: &entries };
        let mut compute = encoder.begin_compute_pass(&Default::default());
        compute.set_pipeline(pipeline);
        compute.set_bind_group(0, &self.device.create_bind_group(&group), &[]);
        compute.dispatch_workgroups(x, y, z);
    }
}

#[cfg(test)]
mod tests {
    use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};
    use wgpu::naga::{TypeInner, front::wgsl};

    use super::*;
    use crate::render::uniforms::Uniforms;

    /// The shaders are otherwise compiled only where there is a graphics adapter.
    #[test]
    fn shaders_are_valid_and_match_their_bindings() {
        let module =
            wgsl::parse_str(SOURCE).unwrap_or_else(|error| panic!("{}", error.emit_to_string(SOURCE)));
        let info = Validator::new(ValidationFlags::all(), Capabilities::default())
            .validate(&module)
            .unwrap_or_else(|error| panic!("{}", error.emit_to_string(SOURCE)));
        for (index, entry_point) in module.entry_points.iter().enumerate() {
            let uses = info.get_entry_point(index);
            let used = module.global_variables.iter().filter(|&(handle, _)| !uses[handle].is_empty());
            let mut used: Vec<_> = used.filter_map(|(_, global)| Some(global.binding?.binding)).collect();
            used.sort_unstable();
            let mut listed: Vec<_> =
                bindings(&entry_point.name).iter().map(|&binding| binding as u32).collect();
            listed.sort_unstable();
            assert_eq!(used, listed, "{}", entry_point.name);
        }
        let uniforms = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some("Uniforms")).unwrap().1;
        let TypeInner::Struct { span, .. } = uniforms.inner else { panic!("`Uniforms` is not a struct") };
        assert_eq!(span as usize, size_of::<Uniforms>());
    }
}
