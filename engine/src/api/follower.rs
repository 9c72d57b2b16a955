//! What every rank but the first does: it carries out the orders of the first.
//!
//! It drops the errors that it meets, since the first rank has the same ones and reports them.

use std::ffi::OsString;
use std::path::Path;

use super::error::{Error, Result};
use super::held_frame::HeldFrame;
use super::leader::advance;
use super::options::{Backend, Options};
use super::orders::{Order, abort_if_device_failed};
use super::prepare::Prepared;
use crate::base::diagnostic::Diagnostic;
use crate::io::checkpoint::file::Checkpoint;
use crate::scene::joint_check::SAME_FILES;
use crate::scene::sent::SentScene;
use crate::scene::{CheckedScene, Scene};

/// Returns once the first rank has called [`dismiss`].
pub fn follow(options: &Options) {
    let ranks = &options.ranks;
    let (mut prepared, mut running, mut frame, mut saved) = (None, None, None, None);
    let mut checked = None;
    loop {
        let order = Order::receive(ranks);
        // Whatever the first rank has asked for last takes memory only while it needs it.
        frame.take_if(|_| !matches!(order, Order::Frame(_)));
        saved.take_if(|_| !matches!(order, Order::SendColumns));
        match (order, &mut running) {
            (Order::Check(scene), _) => checked = Some(check(scene, options)),
            (Order::Prepare { checkpoint, backend }, _) => {
                let checked = checked.take().expect("a scene has been checked");
                prepared = prepare(checked, checkpoint, &backend, options).ok()
            }
            (Order::Start, _) => running = prepared.take().and_then(|prepared| prepared.start().ok()),
            (Order::End, _) => (prepared, running) = (None, None),
            (Order::Exit, _) => return,
            (_, None) => unreachable!("the first rank has no simulation either"),
            (Order::Advance { steps, until }, Some(own)) => {
                _ = advance(&mut *own.solver, options, steps, until)
            }
            (Order::Measure, Some(own)) => _ = abort_if_device_failed(ranks, own.solver.measure()),
            (Order::Apply(command), Some(own)) => {
                _ = abort_if_device_failed(ranks, own.solver.apply(command))
            }
            (Order::Capture { has_only_positions }, Some(own)) => {
                frame = HeldFrame::capture(&mut *own.solver, ranks, &own.pool, has_only_positions).ok()
            }
            (Order::Frame(order), _) => frame.as_ref().expect("a frame has been captured").follow(order),
            (Order::Save, Some(own)) => saved = abort_if_device_failed(ranks, own.solver.save()).ok(),
            (Order::SendColumns, _) => saved.take().expect("the state has been saved").send_columns(ranks),
        }
    }
}

/// Called by the first rank when it has no more orders.
pub fn dismiss(options: &Options) {
    Order::Exit.send(&options.ranks);
}

fn check(scene: SentScene, options: &Options) -> Result<(Scene, CheckedScene)> {
    let scene = Scene::try_from(scene).unwrap_or_else(|error| options.ranks.abort(error));
    scene.check_on(&options.ranks).map(|checked| (scene, checked))
}

fn prepare(
    checked: Result<(Scene, CheckedScene)>,
    checkpoint: Option<OsString>,
    backend: &str,
    options: &Options,
) -> Result<Prepared> {
    let read = || {
        let (scene, checked) = checked?;
        let saved = checkpoint.map(|path| <Checkpoint>::read_part(Path::new(&path), &options.ranks));
        Ok((scene, checked, saved.transpose().map_err(Diagnostic::from)?.map(|checkpoint| checkpoint.solver)))
    };

    let read =
        read().map_err(|error: Error| Error::new(error.kind(), format!("{error}\nnote: {SAME_FILES}")));
    let (scene, checked, saved) = Error::agree(&options.ranks, read)?;
    let backend = [Backend::Cpu, Backend::Cuda, Backend::Wgpu].into_iter().find(|own| own.name() == backend);
    let options = Options { backend: backend.unwrap_or_default(), profile: false, ..options.clone() };
    Prepared::on_this_rank(&scene, checked.model, Vec::new(), &checked.settings.script, &options, saved)
}
