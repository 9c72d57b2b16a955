//! Draws frames with no window, and reads their pixels back.

use glam::UVec2;
use meniscus_engine::Error;
use meniscus_engine::view::{RenderFrame, RenderRequest, SceneInfo};

use crate::camera::Camera;
use crate::graphics::Graphics;
use crate::overlay::Overlay;
use crate::render::{DrawParams, Quality, Renderer};
use crate::style::DisplayStyle;
use crate::ui;

/// Draws render frames, with their legend, into host memory.
pub struct OffscreenRenderer {
    graphics: Graphics,
    renderer: Renderer,
    overlay: Overlay,
    context: egui::Context,
    target: wgpu::TextureView,
    size: UVec2,
    pub scene_info: SceneInfo,
    pub style: DisplayStyle,
}

impl OffscreenRenderer {
    pub fn new(graphics: &Graphics, scene_info: &SceneInfo, size: UVec2) -> Result<Self, Error> {
        if graphics.max_scale(size) < 1.0 {
            let name = graphics.name();
            let UVec2 { x, y } = size;
            return Err(Error::input(format!(
                "{name} cannot draw {x} by {y} pixels\nhelp: use a smaller --size"
            )));
        }
        let format = wgpu::TextureFormat::Rgba8Unorm;
        let mut renderer = Renderer::new(graphics);
        let usage = wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC;
        renderer.set_scene(scene_info);
        Ok(Self {
            graphics: graphics.clone(),
            overlay: Overlay::new(graphics, format, renderer.picture()),
            renderer,
            context: egui::Context::default(),
            target: graphics.texture(size.extend(1), wgpu::TextureDimension::D2, format, usage),
            size,
            scene_info: scene_info.clone(),
            style: DisplayStyle::new(scene_info),
        })
    }

    /// What to ask the source of the frames for.
    pub fn request(&self) -> RenderRequest<'static> {
        RenderRequest::new(self.style.frame_style(), self.graphics.max_particles(self.scene_info.is_fluid))
    }

    /// Returns RGBA pixels, row by row.
    pub fn render_pixels(&mut self, render_frame: &RenderFrame) -> Result<Vec<u8>, Error> {
        self.style.update_auto_range(&render_frame.value_sample);
        self.renderer.load(render_frame);
        let Self { graphics, renderer, overlay, context, target, size, scene_info, style } = self;
        // Supersample 2 × 2 if the device's limits allow it.
        let scale = if graphics.max_scale(*size) >= 2.0 { 2 } else { 1 };
        let pixels_per_point = (size.y as f32 / 640.0).max(0.75);
        let camera = &Camera::new(scene_info);
        let line_width = 1.2 * pixels_per_point * scale as f32;
        renderer.draw(&DrawParams {
            scene_info,
            camera,
            style,
            size: *size * scale,
            is_supersampled: scale == 2,
            line_width,
            brush: None,
            quality: Quality::NORMAL,
        });

        let canvas = egui::Rect::from_min_size(
            egui::Pos2::ZERO,
            egui::vec2(size.x as f32, size.y as f32) / pixels_per_point,
        );
        let mut input = egui::RawInput { screen_rect: Some(canvas), ..Default::default() };
        input.viewports.entry(egui::ViewportId::ROOT).or_default().native_pixels_per_point =
            Some(pixels_per_point);
        let output = context.run_ui(input, |ui| {
            ui::paint_picture(ui, overlay.picture, canvas);
            ui::legend(ui, canvas, scene_info, style);
        });
        overlay.paint(context, output, renderer.picture(), Some(target));

        let row = (4 * size.x).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let texture = target.texture();
        let padded = graphics.read(u64::from(row) * u64::from(size.y), |encoder, buffer| {
            let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row), ..Default::default() };
            encoder.copy_texture_to_buffer(
                texture.as_image_copy(),
                wgpu::TexelCopyBufferInfo { buffer, layout },
                texture.size(),
            );
        })?;
        Ok(padded.chunks(row as usize).flat_map(|row| &row[..4 * size.x as usize]).copied().collect())
    }
}
