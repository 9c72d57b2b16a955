//! Draws egui's output, in which the rendered picture is a texture, onto the window or an offscreen target.

use egui_wgpu::{RendererOptions, ScreenDescriptor};
use wgpu::{FilterMode, TextureView};

use crate::graphics::Graphics;

pub struct Overlay {
    graphics: Graphics,
    painter: egui_wgpu::Renderer,
    pub picture: egui::TextureId,
}

impl Overlay {
    pub fn new(graphics: &Graphics, format: wgpu::TextureFormat, picture: &TextureView) -> Self {
        let options = RendererOptions { dithering: false, ..Default::default() };
        let mut painter = egui_wgpu::Renderer::new(&graphics.device, format, options);
        let picture = painter.register_native_texture(&graphics.device, picture, FilterMode::Linear);
        Self { graphics: graphics.clone(), painter, picture }
    }

    /// Without a `target`, it only keeps egui's textures up to date.
    pub fn paint(
        &mut self,
        context: &egui::Context,
        mut output: egui::FullOutput,
        picture: &TextureView,
        target: Option<&TextureView>,
    ) {
        let Graphics { device, queue, .. } = &self.graphics;
        let painter = &mut self.painter;
        painter.update_egui_texture_from_wgpu_texture(device, picture, FilterMode::Linear, self.picture);
        for (id, changes) in output.textures_delta.set.drain() {
            changes.iter().for_each(|change| painter.update_texture(device, queue, id, change));
        }
        if let Some(view) = target {
            let shapes = context.tessellate(std::mem::take(&mut output.shapes), output.pixels_per_point);
            let size_in_pixels = [view.texture().width(), view.texture().height()];
            let screen = ScreenDescriptor { size_in_pixels, pixels_per_point: output.pixels_per_point };
            self.graphics.submit(|encoder| {
                painter.update_buffers(device, queue, encoder, &shapes, &screen);
                let ops = wgpu::Operations {
                    load: wgpu::LoadOp::Clear(wgpu::Color::BLACK),
                    store: wgpu::StoreOp::Store,
                };
                let color =
                    wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops };
                let pass =
                    wgpu::RenderPassDescriptor { color_attachments: &[Some(color)], ..Default::default() };
                painter.render(&mut encoder.begin_render_pass(&pass).forget_lifetime(), &shapes, &screen);
            });
        }
        output.textures_delta.free.drain().for_each(|id| painter.free_texture(&id));
    }
}
