//! The window: its surface, its events, and a frame.

use std::sync::Arc;
use std::time::{Duration, Instant};

use glam::{UVec2, Vec2};
use meniscus_engine::Error;
use meniscus_engine::internal::Raise;
use meniscus_engine::view::{Dots, Tint};
use wgpu::CurrentSurfaceTexture;
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop, EventLoopProxy};
use winit::window::{Window, WindowId};

use crate::graphics::Graphics;
use crate::overlay::Overlay;
use crate::render::{Effort, Renderer, Shot};
use crate::session::{Request, Session, Status};
use crate::source::Opening;
use crate::ui::{self, Canvas, Interface};

/// The seconds that a picture should take, and the least from one frame to the next: with a graphics card, and without.
const DRAWING_TIME: [f32; 2] = [0.007, 0.07];
const FRAME_TIME: [f32; 2] = [0.007, 0.1];

/// A connection to the display.
pub struct Desktop(EventLoop<()>);

impl Desktop {
    /// `None` if there is no display.
    pub fn connect() -> Option<Self> {
        EventLoop::new().ok().map(Self)
    }

    /// Until the user closes the window.
    pub fn show(self, opening: Opening) -> Result<(), Error> {
        let mut program = Program { opening, waker: self.0.create_proxy(), open: None, outcome: Ok(()) };
        self.0
            .run_app(&mut program)
            .map_err(|error| Error::failure(format!("the display failed: {error}")))?;
        program.outcome
    }
}

struct Program {
    opening: Opening,
    waker: EventLoopProxy<()>,
    open: Option<Open>,
    outcome: Result<(), Error>,
}

struct Open {
    session: Session,
    interface: Interface,
    input: egui_winit::State,
    renderer: Renderer,
    overlay: Overlay,
    graphics: Graphics,
    /// With the size that it is configured for, if it is.
    surface: (wgpu::Surface<'static>, Option<UVec2>),
    format: wgpu::TextureFormat,
    instance: wgpu::Instance,
    window: Arc<Window>,
    /// The tint of the picture that was asked for, and of the one that is loaded.
    asked: Tint,
    loaded: Option<Tint>,
    /// The picture's pixels along an edge, for each of the window's.
    scale: f32,
    /// The earliest that the next frame may come, and when it is wanted.
    next_frame: (Instant, Option<Instant>),
    is_hidden: bool,
    title: String,
}

impl Open {
    fn new(events: &ActiveEventLoop, opening: Opening, waker: EventLoopProxy<()>) -> Result<Self, Error> {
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
        session.send(Request::Picture(Tint::Dye));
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
            asked: Tint::Dye,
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

    /// `None` if there is nothing to draw on now. A surface that is lost is made again for the next frame.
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

    /// Loads the picture that has come, if one has, and asks for the next.
    fn receive(&mut self, status: &Status) {
        let picture = self.session.take_picture();
        if let Some(picture) = &picture
            && self.interface.adopt(&picture.setting, status)
        {
            self.renderer.set(&picture.setting);
            self.loaded = None;
        }
        let Some(view) = &mut self.interface.view else { return };
        let tint = view.style.tint();
        if let Some(picture) = picture.as_ref().filter(|picture| picture.tint == tint) {
            self.renderer.load(&picture.sketch);
            view.style.follow(&picture.sketch.sample);
            (view.kept, view.is_shared) =
                (picture.sketch.kept, matches!(picture.sketch.dots, Dots::Shared(_)));
            self.loaded = Some(tint);
        }
        if picture.is_some() {
            self.session.send(Request::Picture(tint));
        } else if self.asked != tint {
            self.session.send(Request::Retint(tint));
        }
        self.asked = tint;
    }

    /// While things move, at the resolution that keeps up with them. At rest, at the finest.
    fn draw_picture(&mut self, pixels_a_point: f32, is_moving: bool) {
        let Some(view) = self.interface.view.as_ref().filter(|view| self.loaded == Some(view.style.tint()))
        else {
            return;
        };
        let is_software = self.graphics.is_software();
        let pixels =
            (Vec2::new(view.canvas.width(), view.canvas.height()) * pixels_a_point).max(Vec2::splat(8.0));
        let finest = self.graphics.largest_scale(pixels.as_uvec2()).min(if is_software {
            1.0
        } else {
            (2.0 / pixels_a_point).max(1.0)
        });
        let scale = if is_moving { (self.scale * 8.0).round() / 8.0 } else { finest }.min(finest);
        let (size, started) = ((pixels * scale).round(), Instant::now());
        let shot = Shot {
            setting: &view.setting,
            camera: &view.camera,
            style: &view.style,
            size: size.as_uvec2(),
            line: 1.2 * pixels_a_point * scale,
            brush: view.mouse.hover.filter(|_| is_moving).map(|share| (share * size, view.brush_radius())),
            effort: if is_software && is_moving { Effort::LEAST } else { Effort::USUAL },
        };
        if self.renderer.draw(&shot) && is_moving {
            self.graphics.wait();
            let room = DRAWING_TIME[usize::from(is_software)] / started.elapsed().as_secs_f32();
            self.scale = (self.scale * room.clamp(0.5, 2.0).powf(0.1))
                .clamp(if is_software { 0.375 } else { 0.5 }, finest.max(0.5));
        }
    }

    fn frame(&mut self) -> Result<(), Error> {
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
        self.receive(&self.session.status());
        let is_handled = context.input(|input| {
            input.pointer.any_down() || input.pointer.time_since_last_movement() < 0.5 || input.is_scrolling()
        });
        if self.interface.view.as_ref().is_some_and(|view| view.canvas.is_positive()) {
            self.draw_picture(output.pixels_per_point, status.is_running || is_handled);
        }
        if is_handled || was_blank {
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

impl ApplicationHandler for Program {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        if self.open.is_none() {
            self.outcome = Open::new(events, self.opening.clone(), self.waker.clone())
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
                return self.outcome = self.outcome.clone().and_then(|()| open.frame());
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
