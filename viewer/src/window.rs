//! The window: its surface, its event loop, and the work of one redraw.

use std::sync::Arc;
use std::time::{Duration, Instant};

use glam::{UVec2, Vec2};
use meniscus_engine::Error;
use meniscus_engine::view::{ColorBy, FrameStyle, RenderParticles};
use wgpu::CurrentSurfaceTexture;
use winit::application::ApplicationHandler;
use winit::dpi::LogicalSize;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop, EventLoopProxy};
use winit::window::{Window, WindowAttributes, WindowId};

use crate::file_dialog::FileDialog;
use crate::graphics::Graphics;
use crate::overlay::Overlay;
use crate::render::{DrawParams, Quality, Renderer};
use crate::session::{Request, Session, SessionStatus};
use crate::source::OpenTarget;
use crate::ui::{self, Canvas, Interface};

/// Time budgets of the window, in seconds.
struct Budget {
    /// The target time to draw a picture.
    drawing: f32,
    /// The least time between two redraws.
    redraw_interval: f32,
}

impl Budget {
    fn of(graphics: &Graphics) -> Self {
        if graphics.is_software() {
            Self { drawing: 0.07, redraw_interval: 0.1 }
        } else {
            Self { drawing: 0.007, redraw_interval: 0.007 }
        }
    }
}

/// Gives a window its Wayland app id and its X11 class, by which the desktop finds `meniscus.desktop` and the icon.
#[cfg(target_os = "linux")]
fn with_app_id(window: WindowAttributes) -> WindowAttributes {
    winit::platform::wayland::WindowAttributesExtWayland::with_name(window, "meniscus", "meniscus")
}

#[cfg(not(target_os = "linux"))]
fn with_app_id(window: WindowAttributes) -> WindowAttributes {
    window
}

/// A connection to the display.
pub struct Desktop(EventLoop<()>);

impl Desktop {
    /// `None` if there is no display.
    pub fn connect() -> Option<Self> {
        EventLoop::new().ok().map(Self)
    }

    /// Opens the window, and returns when the user closes it.
    pub fn show(self, open_target: OpenTarget) -> Result<(), Error> {
        let mut app = WindowApp { open_target, waker: self.0.create_proxy(), open: None, outcome: Ok(()) };
        self.0.run_app(&mut app).map_err(|error| Error::failure(format!("the display failed: {error}")))?;
        app.outcome
    }
}

struct WindowApp {
    open_target: OpenTarget,
    waker: EventLoopProxy<()>,
    open: Option<OpenWindow>,
    outcome: Result<(), Error>,
}

struct OpenWindow {
    session: Session,
    interface: Interface,
    file_dialog: FileDialog,
    waker: EventLoopProxy<()>,
    input: egui_winit::State,
    renderer: Renderer,
    overlay: Overlay,
    graphics: Graphics,
    surface: wgpu::Surface<'static>,
    /// The size that the surface is configured for; `None` if it must be configured again.
    surface_size: Option<UVec2>,
    format: wgpu::TextureFormat,
    instance: wgpu::Instance,
    window: Arc<Window>,
    /// The coloring of the frame that was requested.
    requested: FrameStyle,
    /// The coloring of the frame that the renderer has loaded, if any.
    loaded: Option<FrameStyle>,
    /// The render resolution while things move, relative to the window's.
    scale: f32,
    /// The frame-rate limit allows no redraw before this.
    earliest_redraw: Instant,
    /// When the next redraw is wanted, if one is.
    wanted_redraw: Option<Instant>,
    is_hidden: bool,
    title: String,
}

/// A function that makes the window redraw, for another thread to call.
fn wake_with(waker: &EventLoopProxy<()>) -> impl Fn() + Send + 'static {
    let waker = waker.clone();
    move || waker.send_event(()).unwrap_or(())
}

impl OpenWindow {
    fn new(
        events: &ActiveEventLoop,
        open_target: OpenTarget,
        waker: EventLoopProxy<()>,
    ) -> Result<Self, Error> {
        let failed = |error: &dyn std::error::Error| Error::failure(format!("cannot open a window: {error}"));

        let wanted = with_app_id(Window::default_attributes())
            .with_title("Meniscus")
            .with_inner_size(LogicalSize::new(1280, 800))
            .with_min_inner_size(LogicalSize::new(800, 520));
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
        let context = egui::Context::default();
        let renderer = Renderer::new(&graphics);
        ui::set_theme(&context);
        let session = Session::start(open_target, Some(graphics.clone()), wake_with(&waker));
        session.send(Request::Frame(ColorBy::Dye.into()));
        Ok(Self {
            session,
            interface: Interface::default(),
            file_dialog: FileDialog::default(),
            waker,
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
            surface,
            surface_size: None,
            format,
            instance,
            window,
            requested: ColorBy::Dye.into(),
            loaded: None,
            earliest_redraw: Instant::now(),
            wanted_redraw: Some(Instant::now()),
            is_hidden: false,
            title: String::new(),
        })
    }

    fn request_redraw_after(&mut self, after: Duration) {
        if let Some(time) = Instant::now().checked_add(after) {
            self.wanted_redraw = Some(self.wanted_redraw.map_or(time, |sooner| sooner.min(time)));
        }
    }

    /// The surface texture to draw on; `None` if there is none now. A lost surface is recreated for the next
    /// redraw.
    fn acquire(&mut self, size: UVec2) -> Option<wgpu::SurfaceTexture> {
        if self.surface_size.replace(size) != Some(size) {
            let default = self.surface.get_default_config(&self.graphics.adapter, size.x, size.y)?;
            let present_mode = wgpu::PresentMode::AutoVsync;
            let config = wgpu::SurfaceConfiguration {
                format: self.format,
                present_mode,
                desired_maximum_frame_latency: 1,
                ..default
            };
            self.surface.configure(&self.graphics.device, &config);
        }
        match self.surface.get_current_texture() {
            CurrentSurfaceTexture::Success(frame) => return Some(frame),
            CurrentSurfaceTexture::Suboptimal(frame) => {
                self.surface_size = None;
                return Some(frame);
            }
            CurrentSurfaceTexture::Lost => {
                self.surface = self.instance.create_surface(self.window.clone()).ok()?;
                self.surface_size = None;
            }
            _ => self.surface_size = None,
        }
        self.request_redraw_after(Duration::from_millis(50));
        None
    }

    /// Loads the frame that has arrived, if any, and requests the next.
    fn receive_frame(&mut self, status: &SessionStatus) {
        let frame = self.session.take_frame();
        if let Some(frame) = &frame
            && self.interface.set_scene(&frame.scene_info, status)
        {
            self.renderer.set_scene(&frame.scene_info);
            self.loaded = None;
        }
        let Some(view) = &mut self.interface.view else { return };
        let style = view.style.frame_style();
        if let Some(frame) = frame.as_ref().filter(|frame| frame.style == style) {
            self.renderer.load(&frame.render_frame);
            view.style.update_auto_range(&frame.render_frame.value_sample);
            view.drawn_fraction = frame.render_frame.drawn_fraction;
            view.is_shared = !matches!(frame.render_frame.particles, RenderParticles::Host(_));
            self.loaded = Some(style);
        }
        if frame.is_some() {
            self.session.send(Request::Frame(style));
        } else if self.requested != style {
            self.session.send(Request::ChangeStyle(style));
        }
        self.requested = style;
    }

    /// While things move, adapts the resolution to keep the drawing time on target. At rest, uses the finest.
    fn draw_picture(&mut self, pixels_per_point: f32, is_moving: bool) {
        let Some(view) =
            self.interface.view.as_ref().filter(|view| self.loaded == Some(view.style.frame_style()))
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
        let size = (pixels * scale).round();
        let started = Instant::now();
        let params = DrawParams {
            scene_info: &view.scene_info,
            camera: &view.camera,
            style: &view.style,
            size: size.as_uvec2(),
            is_supersampled: scale >= 2.0,
            // A thinner line would break up into dots.
            line_width: (1.2 * pixels_per_point * scale).max(1.0),
            brush: view
                .mouse
                .hover
                .filter(|_| is_moving)
                .map(|fraction| (fraction * size, view.brush_radius())),
            quality: if is_software && is_moving { Quality::LOW } else { Quality::NORMAL },
        };
        if self.renderer.draw(&params) && is_moving {
            self.graphics.wait();
            let headroom = Budget::of(&self.graphics).drawing / started.elapsed().as_secs_f32();
            self.scale = (self.scale * headroom.clamp(0.5, 2.0).powf(0.1))
                .clamp(if is_software { 0.375 } else { 0.5 }, finest.max(0.5));
        }
    }

    fn redraw(&mut self) -> Result<(), Error> {
        let pause = Duration::from_secs_f32(Budget::of(&self.graphics).redraw_interval);
        let size = self.window.inner_size();
        let status = self.session.status();
        self.earliest_redraw = Instant::now() + pause;
        self.wanted_redraw = None;
        if size.width == 0 || size.height == 0 || self.is_hidden {
            return Ok(());
        }
        let context = self.input.egui_ctx().clone();
        let input = self.input.take_egui_input(&self.window);
        let mut pick = |fraction: Vec2| {
            let picture = self.renderer.picture().texture();
            self.renderer.pick(fraction * UVec2::new(picture.width(), picture.height()).as_vec2())
        };
        let mut output = context.run_ui(input, |ui| {
            let requests =
                self.interface.show(ui, &status, Canvas { texture: self.overlay.picture, pick: &mut pick });
            requests.into_iter().for_each(|request| self.session.send(request));
        });
        if std::mem::take(&mut self.interface.wants_file_dialog) {
            self.file_dialog.show(wake_with(&self.waker));
        }
        if let Some(path) = self.file_dialog.take_chosen() {
            self.session.send(Request::Open(path));
        }
        self.input.handle_platform_output(&self.window, std::mem::take(&mut output.platform_output));
        output
            .viewport_output
            .values()
            .for_each(|viewport| self.request_redraw_after(viewport.repaint_delay));
        let was_blank = self.loaded.is_none();
        self.receive_frame(&self.session.status());
        let is_interacting = context.input(|input| {
            input.pointer.any_down() || input.pointer.time_since_last_movement() < 0.5 || input.is_scrolling()
        });
        if self.interface.view.as_ref().is_some_and(|view| view.canvas.is_positive()) {
            self.draw_picture(output.pixels_per_point, status.is_running || is_interacting);
        }
        if is_interacting || was_blank {
            self.request_redraw_after(Duration::from_millis(if was_blank { 100 } else { 550 }));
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
            self.outcome = OpenWindow::new(events, self.open_target.clone(), self.waker.clone())
                .map(|open| self.open = Some(open));
        }
    }

    fn user_event(&mut self, _: &ActiveEventLoop, (): ()) {
        self.open.iter_mut().for_each(|open| open.request_redraw_after(Duration::ZERO));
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
        open.request_redraw_after(Duration::ZERO);
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        let Some(open) = self.open.as_mut().filter(|_| self.outcome.is_ok()) else { return events.exit() };
        match open.wanted_redraw.map(|wanted| wanted.max(open.earliest_redraw)) {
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
