//! Single pictures in memory, for a program that shows them itself.

use glam::UVec2;
use meniscus_engine::view::{RenderFrame, RenderRequest, SceneInfo};
use meniscus_engine::{Backend, Error};

use crate::encode::write_png;
use crate::graphics::Graphics;
use crate::offscreen::OffscreenRenderer;
use crate::style::DisplayStyle;

/// Draws pictures of one scene. It keeps its compiled shaders, and the foam of earlier frames.
pub struct StillRenderer {
    graphics: Graphics,
    offscreen: OffscreenRenderer,
    size: [u32; 2],
}

impl StillRenderer {
    pub fn new(scene_info: &SceneInfo, size: [u32; 2]) -> Result<Self, Error> {
        let graphics = Graphics::headless()?;
        let offscreen = OffscreenRenderer::new(&graphics, scene_info, UVec2::from(size))?;
        Ok(Self { graphics, offscreen, size })
    }

    /// Returns a PNG file of the frame that `make_frame` gives. `backend` has the particles.
    pub fn draw(
        &mut self,
        backend: Backend,
        make_frame: impl FnOnce(&SceneInfo, &RenderRequest) -> Result<RenderFrame, Error>,
    ) -> Result<Vec<u8>, Error> {
        let offscreen = &mut self.offscreen;
        // The color scale follows this frame alone.
        offscreen.style = DisplayStyle::new(&offscreen.scene_info);
        let mut request = offscreen.request();
        request.shared = self.graphics.memory_for(backend);
        let render_frame = make_frame(&offscreen.scene_info, &request)?;
        let mut png = Vec::new();
        write_png(&mut png, self.size, &offscreen.render_pixels(&render_frame)?)
            .map_err(|cause| Error::failure(format!("cannot encode the picture: {cause}")))?;
        Ok(png)
    }
}
