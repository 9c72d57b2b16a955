//! The window: its surface, its event loop, and the work of one redraw.

use std::sync::Arc;
use std::time::{Duration, Instant};

use glam::{UVec2, Vec2};
use meniscus_engine::Error;
use meniscus_engine::view::{ColorBy, RenderParticles};
use wgpu::CurrentSurfaceTexture;
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop, EventLoopProxy};
use winit::window::{Window, WindowId};

use crate::graphics::Graphics;
use crate::overlay::Overlay;
use crate::render::{DrawParams, Quality, Renderer};
use crate::session::{Request, Session, SessionStatus};
use crate::source::OpenTarget;
use crate::ui::{self, Canvas, Interface};

/// The target time to draw a picture, in seconds: on a GPU, and on a software rasterizer.
const DRAWING_TIME: [f32; 2] = [0.007, 0.07];
/// The least time between two redraws, likewise.
const FRAME_TIME: [f32; 2] = [0.007, 0.1];

/// A connection to the display.
pub struct Desktop(EventLoop<()>);

impl Desktop {
    /// `None` if there is no display.
    pub fn connect() -> Option<Self> {
        EventLoop::new().ok().map(Self)
    }

    /// Opens the window, and returns when the user closes it.
    pub fn show(self, opening: OpenTarget) -> Result<(), Error> {
        let mut program = WindowApp { opening, waker: self.0.create_proxy(), open: None, outcome: Ok(()) };
        self.0
            .run_app(&mut program)
            .map_err(|error| Error::failure(format!("the display failed: {error}")))?;
        program.outcome
    }
}

struct WindowApp {
    opening: OpenTarget,
    waker: EventLoopProxy<()>,
    open: Option<OpenWindow>,
    outcome: Result<(), Error>,
}

struct OpenWindow {
    session: Session,
    interface: Interface,
    input: egui_winit::State,
    renderer: Renderer,
    overlay: Overlay,
    graphics: Graphics,
    surface: (wgpu::Surface<'static>, Option<UVec2>),
    format: wgpu::TextureFormat,
    instance: wgpu::Instance,
    window: Arc<Window>,
    /// The coloring of the frame that was requested.
    asked: ColorBy,
    /// The coloring of the frame that the renderer has loaded, if any.
    loaded: Option<ColorBy>,
    /// The render resolution while things move, relative to the window's.
    scale: f32,
    next_frame: (Instant, Option<Instant>),
    is_hidden: bool,
    title: String,
}

impl OpenWindow {
    fn new(events: &ActiveEventLoop, opening: OpenTarget, waker: EventLoopProxy<()>) -> Result<Self, Error> {
        let failed = |error: &dyn std::error::Error| Error::failure(format!("cannot open a window: {error}"));
        let sizes =
            [(1280, 800), (800, 520)].map(|(width, height)| winit::dpi::LogicalSize::new(width, height));
        let wanted = Window::default_attributes()
            .with_title("Meniscus")
            .with_inner_size(sizes[0])
            .with_min_inner_size(sizes[1]);
        let window = Arc::new(events.create_window(wanted).map_err(|error| failed(&error))?);
        let display = Box::new(events.owned_display_handle());
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor::new_with_display_handle_from_env(display));
        let surface = instance.create_surface(window.clone());
        let graphics = Graphics::open(&instance, surface.as_ref().ok())?;
        let surface = surface.map_err(|error| failed(&error))?;
        let format =
            egui_wgpu::preferred_framebuffer_format(&surface.get_capabilities(&graphics.adapter).formats)
                .map_err(|error| failed(&error))?;
        let (context, renderer) = (egui::Context::default(), Renderer::new(&graphics));
        ui::set_theme(&context);
        let session =
            Session::start(opening, Some(graphics.clone()), move || waker.send_event(()).unwrap_or(()));
        session.send(Request::Frame(ColorBy::Dye));
        Ok(Self {
            session,
            interface: Interface::default(),
            input: egui_winit::State::new(
                context,
                egui::ViewportId::ROOT,
                &window,
                Some(window.scale_factor() as f32),
                None,
                None,
            ),
            overlay: Overlay::new(&graphics, format, renderer.picture()),
            renderer,
            scale: if graphics.is_software() { 0.4 } else { 1.0 },
            graphics,
            surface: (surface, None),
            format,
            instance,
            window,
            asked: ColorBy::Dye,
            loaded: None,
            next_frame: (Instant::now(), Some(Instant::now())),
            is_hidden: false,
            title: String::new(),
        })
    }

    fn want_frame(&mut self, after: Duration) {
        if let Some(time) = Instant::now().checked_add(after) {
            self.next_frame.1 = Some(self.next_frame.1.map_or(time, |sooner| sooner.min(time)));
        }
    }

    /// The surface texture to draw on; `None` if there is none now. A lost surface is recreated for the next
    /// redraw.
    fn acquire(&mut self, size: UVec2) -> Option<wgpu::SurfaceTexture> {
        if self.surface.1.replace(size) != Some(size) {
            let usual = self.surface.0.get_default_config(&self.graphics.adapter, size.x, size.y)?;
            let present_mode = wgpu::PresentMode::AutoVsync;
            let config = wgpu::SurfaceConfiguration {
                format: self.format,
                present_mode,
                desired_maximum_frame_latency: 1,
                ..usual
            };
            self.surface.0.configure(&self.graphics.device, &config);
        }
        match self.surface.0.get_current_texture() {
            CurrentSurfaceTexture::Success(frame) => return Some(frame),
            CurrentSurfaceTexture::Suboptimal(frame) => {
                self.surface.1 = None;
                return Some(frame);
            }
            CurrentSurfaceTexture::Lost => {
                self.surface = (self.instance.create_surface(self.window.clone()).ok()?, None)
            }
            _ => self.surface.1 = None,
        }
        self.want_frame(Duration::from_millis(50));
        None
    }

    /// Loads the frame that has arrived, if any, and requests the next.
    fn receive_frame(&mut self, status: &SessionStatus) {
        let picture = self.session.take_frame();
        if let Some(picture) = &picture
            && self.interface.set_scene(&picture.scene_info, status)
        {
            self.renderer.set_scene(&picture.scene_info);
            self.loaded = None;
        }
        let Some(view) = &mut self.interface.view else { return };
        let color_by = view.style.color_by();
        if let Some(picture) = picture.as_ref().filter(|picture| picture.color_by == color_by) {
            self.renderer.load(&picture.render_frame);
            view.style.update_auto_range(&picture.render_frame.value_sample);
            (view.drawn_fraction, view.is_shared) = (
                picture.render_frame.drawn_fraction,
                matches!(picture.render_frame.particles, RenderParticles::Shared(_)),
            );
            self.loaded = Some(color_by);
        }
        if picture.is_some() {
            self.session.send(Request::Frame(color_by));
        } else if self.asked != color_by {
            self.session.send(Request::ChangeColorBy(color_by));
        }
        self.asked = color_by;
    }

    /// While things move, adapts the resolution to keep the drawing time on target. At rest, uses the finest.
    fn draw_picture(&mut self, pixels_per_point: f32, is_moving: bool) {
        let Some(view) =
            self.interface.view.as_ref().filter(|view| self.loaded == Some(view.style.color_by()))
        else {
            return;
        };
        let is_software = self.graphics.is_software();
        let pixels =
            (Vec2::new(view.canvas.width(), view.canvas.height()) * pixels_per_point).max(Vec2::splat(8.0));
        let finest = self.graphics.max_scale(pixels.as_uvec2()).min(if is_software {
            1.0
        } else {
            (2.0 / pixels_per_point).max(1.0)
        });
        let scale = if is_moving { (self.scale * 8.0).round() / 8.0 } else { finest }.min(finest);
        let (size, started) = ((pixels * scale).round(), Instant::now());
        let params = DrawParams {
            scene_info: &view.scene_info,
            camera: &view.camera,
            style: &view.style,
            size: size.as_uvec2(),
            line_width: 1.2 * pixels_per_point * scale,
            brush: view.mouse.hover.filter(|_| is_moving).map(|share| (share * size, view.brush_radius())),
            quality: if is_software && is_moving { Quality::LOW } else { Quality::NORMAL },
        };
        if self.renderer.draw(&params) && is_moving {
            self.graphics.wait();
            let room = DRAWING_TIME[usize::from(is_software)] / started.elapsed().as_secs_f32();
            self.scale = (self.scale * room.clamp(0.5, 2.0).powf(0.1))
                .clamp(if is_software { 0.375 } else { 0.5 }, finest.max(0.5));
        }
    }

    fn redraw(&mut self) -> Result<(), Error> {
        let pause = Duration::from_secs_f32(FRAME_TIME[usize::from(self.graphics.is_software())]);
        let (size, status) = (self.window.inner_size(), self.session.status());
        self.next_frame = (Instant::now() + pause, None);
        if size.width == 0 || size.height == 0 || self.is_hidden {
            return Ok(());
        }
        let (context, input) = (self.input.egui_ctx().clone(), self.input.take_egui_input(&self.window));
        let mut pick = |share: Vec2| {
            let picture = self.renderer.picture().texture();
            self.renderer.pick(share * UVec2::new(picture.width(), picture.height()).as_vec2())
        };
        let mut output = context.run_ui(input, |ui| {
            let requests =
                self.interface.show(ui, &status, Canvas { texture: self.overlay.picture, pick: &mut pick });
            requests.into_iter().for_each(|request| self.session.send(request));
        });
        self.input.handle_platform_output(&self.window, std::mem::take(&mut output.platform_output));
        output.viewport_output.values().for_each(|viewport| self.want_frame(viewport.repaint_delay));
        let was_blank = self.loaded.is_none();
        self.receive_frame(&self.session.status());
        let is_interacting = context.input(|input| {
            input.pointer.any_down() || input.pointer.time_since_last_movement() < 0.5 || input.is_scrolling()
        });
        if self.interface.view.as_ref().is_some_and(|view| view.canvas.is_positive()) {
            self.draw_picture(output.pixels_per_point, status.is_running || is_interacting);
        }
        if is_interacting || was_blank {
            self.want_frame(Duration::from_millis(if was_blank { 100 } else { 550 }));
        }
        let frame = self.acquire(UVec2::new(size.width, size.height));
        let target = frame.as_ref().map(|frame| frame.texture.create_view(&Default::default()));
        self.overlay.paint(&context, output, self.renderer.picture(), target.as_ref());
        if let Some(frame) = frame {
            self.window.pre_present_notify();
            self.graphics.queue.present(frame);
        }
        let name = status.target.file_name().unwrap_or_default().to_string_lossy();
        let title = if self.loaded.is_some() { format!("{name} - Meniscus") } else { "Meniscus".into() };
        if title != self.title {
            self.window.set_title(&title);
            self.title = title;
        }
        self.graphics.check()
    }
}

impl ApplicationHandler for WindowApp {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        if self.open.is_none() {
            self.outcome = OpenWindow::new(events, self.opening.clone(), self.waker.clone())
                .map(|open| self.open = Some(open));
        }
    }

    fn user_event(&mut self, _: &ActiveEventLoop, (): ()) {
        self.open.iter_mut().for_each(|open| open.want_frame(Duration::ZERO));
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some(open) = &mut self.open else { return };
        match &event {
            WindowEvent::RedrawRequested => {
                return self.outcome = self.outcome.clone().and_then(|()| open.redraw());
            }
            WindowEvent::CloseRequested | WindowEvent::Destroyed => events.exit(),
            WindowEvent::DroppedFile(path) => open.session.send(Request::Open(path.clone())),
            WindowEvent::Occluded(is_hidden) => open.is_hidden = *is_hidden,
            _ => {}
        }
        let _ = open.input.on_window_event(&open.window, &event);
        open.want_frame(Duration::ZERO);
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        let Some(open) = self.open.as_mut().filter(|_| self.outcome.is_ok()) else { return events.exit() };
        match open.next_frame.1.map(|wanted| wanted.max(open.next_frame.0)) {
            Some(time) if time > Instant::now() => {
                return events.set_control_flow(ControlFlow::WaitUntil(time));
            }
            Some(_) => open.window.request_redraw(),
            None => {}
        }
        events.set_control_flow(ControlFlow::Wait);
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        self.open.take().into_iter().for_each(|open| open.session.end());
    }
}
