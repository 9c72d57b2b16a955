//! The compute passes, and what each one binds. A pipeline is built when it is first used.

use std::collections::HashMap;

use wgpu::{BindingResource, CommandEncoder, ComputePipeline, Device, ShaderModule};

const SOURCE: &str = concat!(
    include_str!("shaders/common.wgsl"),
    include_str!("shaders/solids.wgsl"),
    include_str!("shaders/volume.wgsl"),
    include_str!("shaders/spheres.wgsl"),
    include_str!("shaders/finish.wgsl"),
    include_str!("shaders/particles.wgsl"),
    include_str!("shaders/flat.wgsl"),
    include_str!("shaders/trace.wgsl"),
    include_str!("shaders/sunlight.wgsl"),
    include_str!("shaders/water.wgsl"),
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
    SessionFrame,
    Picked,
}

/// The resources that an entry point uses. The list must be exact, since wgpu derives the layout from the
/// shader.
fn bindings(pass: &str) -> &'static [Binding] {
    use Binding::*;
    match pass {
        "spread" => &[Uniforms, Particles, Sums],
        "blur_x" => &[Uniforms, Sums, NextVolume],
        "blur_y" => &[Uniforms, Volume, NextVolume],
        "blur_z" => &[Uniforms, Volume, NextVolume, Distances],
        "sphere_depths" | "sphere_names" => &[Uniforms, Particles, Volume, Linear, Nearest],
        "send_photons" => &[Uniforms, Volume, Linear, Distances, Flux],
        "gather_sunlight" => &[Uniforms, Flux, NextSunlight],
        "pick_water" | "pick_flat" => &[Uniforms, Volume, Linear, Distances, Picked],
        "pick_particles" => &[Uniforms, Distances, Nearest, Picked],
        "shade_water" => {
            &[Uniforms, Particles, Volume, Linear, Distances, Nearest, Sunlight, SessionFrame, Picked]
        }
        "shade_flat" => &[Uniforms, Particles, Volume, Linear, Distances, Nearest, SessionFrame, Picked],
        _ => &[Uniforms, Particles, Distances, Nearest, SessionFrame, Picked],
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
        let (entries, layout): (Vec<_>, _) =
            (bindings(pass).iter().map(entry).collect(), pipeline.get_bind_group_layout(0));
        let group = wgpu::BindGroupDescriptor { label: Some(pass), layout: &layout, entries: &entries };
        let mut compute = encoder.begin_compute_pass(&Default::default());
        compute.set_pipeline(pipeline);
        compute.set_bind_group(0, &self.device.create_bind_group(&group), &[]);
        compute.dispatch_workgroups(x, y, z);
    }
}
