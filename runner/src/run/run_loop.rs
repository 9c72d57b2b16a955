//! The run loop: takes steps in batches, and between them writes the output and the checkpoints that are due.

use std::io::Write;
use std::time::{Duration, Instant};

use meniscus_engine::internal::{Checkpoint, Result, SCENE, WriterState, checkpoint};
use meniscus_engine::{Backend, Error, Options, Simulation};
use meniscus_kernels::layout::Timings;

use super::averages::RunningAverages;
use super::failure::reserve_space;
use super::folder::OutputFolder;
use super::frame_schedule::FrameSchedule;
use super::output_state::OutputState;
use super::schedule::OutputSchedule;
use super::tables::TableWriter;
use super::trajectory::{TrajectoryWriter, write_selection, write_state};
use super::warnings::RunWarnings;
use super::{Minimizing, OutputPlan, Run, RunEvent, RunOutcome, ScheduledTrajectory, WorkDone};

/// The target wall time of a batch of steps. Progress and stop requests are handled between batches.
const BATCH_TIME: Duration = Duration::from_millis(200);

impl<'a> Run<'a> {
    /// Runs to the end, to a stop request or to a failure, and writes the output for each case.
    pub(super) fn execute(
        simulation: Simulation,
        output_plan: OutputPlan,
        scene_text: String,
        folder: OutputFolder,
        mut output_state: OutputState,
        options: &'a Options,
        observer: &'a mut dyn FnMut(RunEvent),
    ) -> Result<RunOutcome> {
        observer(RunEvent::Started { plan: simulation.plan(), first_step: simulation.step() });
        let OutputPlan { settings, headers, stages_with_analyses, input_checksums } = output_plan;
        output_state.averages.resize(settings.stages.len(), RunningAverages::default());
        if let Some(stage) = output_state.restarts_averages.filter(|_| simulation.solver().continues_stage())
        {
            output_state.averages[stage] = RunningAverages::default();
        }
        let frame_schedule =
            FrameSchedule::new(&settings, output_state.last_frame, output_state.minimizer_steps);
        let mut run = Self {
            trajectory: None,
            tables: TableWriter::new(output_state.table_lengths, output_state.table_checksums),
            row_schedule: OutputSchedule::new(settings.output.every, output_state.last_row),
            averages: output_state.averages,
            warnings: RunWarnings::resumed(output_state.warnings.unwrap_or_default()),
            stepping_time: Duration::try_from_secs_f64(output_state.stepping_seconds).unwrap_or_default(),
            earlier_peak_bytes: output_state.peak_device_bytes,
            timings: None,
            first_step: None,
            minimizing: Minimizing::default(),
            reserved_space: None,
            simulation,
            settings,
            headers,
            scene_text,
            input_checksums,
            folder,
            options,
            observer,
        };
        let ended = run.open_files(frame_schedule, output_state.trajectory).and_then(|()| {
            run.reserved_space = reserve_space(&run.folder.path, stages_with_analyses);
            let is_stopped = run.run_loop()?;
            run.reserved_space = None;
            Ok((run.finish(if is_stopped { "stopped" } else { "completed" })?, is_stopped))
        });
        match ended {
            Ok((_, true)) if run.settings.output.checkpoint_every.is_none() => Err(Error::failure(format!(
                "the run was stopped and cannot be resumed, because its scene turns checkpoints off\nnote: the results so far are in {}",
                run.folder.path.display()
            ))),
            Ok((summary, is_stopped)) => {
                Ok(RunOutcome { summary, is_stopped, work: run.work_done(), folder: run.folder.path })
            }
            Err(error) => Err(run.record_failure(error)),
        }
    }

    /// The work since step 0.
    fn totals(&self) -> WorkDone {
        WorkDone {
            steps: self.simulation.step(),
            particle_steps: self.simulation.solver().stats().particle_steps,
            time: self.simulation.time(),
            stepping: self.stepping_time,
            minimizing: self.minimizing,
            output: Duration::ZERO,
        }
    }

    fn work_done(&self) -> Option<WorkDone> {
        let (started, before) = self.first_step?;
        let now = self.totals();
        let stepping = now.stepping - before.stepping;
        Some(WorkDone {
            steps: now.steps - before.steps,
            particle_steps: now.particle_steps - before.particle_steps,
            time: now.time - before.time,
            stepping,
            minimizing: self.minimizing,
            output: started.elapsed().saturating_sub(stepping),
        })
    }

    /// Writes the summary and the scene, and truncates the tables and the trajectory to the current step.
    fn open_files(
        &mut self,
        frame_schedule: Option<FrameSchedule>,
        write_position: WriterState,
    ) -> Result<()> {
        self.collect_warnings();
        // The summary is written before the scene: a folder with a scene can be resumed, and resuming reads
        // the back end from the summary.
        self.folder.list_in_summary(SCENE);
        self.save_summary("running")?;
        self.folder.write(SCENE, |out| out.write_all(self.scene_text.as_bytes()))?;
        if let Some(((name, _), schedule)) = self.settings.output.trajectory.as_ref().zip(frame_schedule) {
            if write_position.frames == 0 {
                write_selection(&mut self.folder, &mut self.simulation, &self.settings)?;
            }
            let writer = TrajectoryWriter::open(&mut self.folder, name, &self.settings, write_position)?;
            self.trajectory = Some(ScheduledTrajectory { writer, schedule });
        }
        self.tables.sync(&mut self.folder)
    }

    /// Steps to the end of the scene or to a stop request. Returns whether the run was stopped early.
    fn run_loop(&mut self) -> Result<bool> {
        let mut batch = 10;
        let mut last_checkpoint = Instant::now();

        loop {
            if self.collect_warnings() {
                self.save_summary("running")?;
            }
            let is_finished = self.simulation.is_finished();
            let every = self.settings.output.checkpoint_every;
            let is_stopped = !is_finished && self.options.is_stopped();
            if every.is_some_and(|every| is_finished || is_stopped || last_checkpoint.elapsed() >= every) {
                self.write_checkpoint()?;
                last_checkpoint = Instant::now();
            }
            if is_stopped {
                return self.finish_frames().map(|()| true);
            }
            let before = self.stepping_time;
            self.write_due_output()?;
            if self.first_step.is_none() {
                // The first measurement allocates buffers, so it counts as set-up and not as stepping time.
                self.stepping_time = before;
                self.timings = self.options.is_profiled().then(Timings::default);
                self.save_summary("running")?;
                self.first_step = Some((Instant::now(), self.totals()));
            }
            if is_finished {
                break;
            }
            let longest = every.map_or(BATCH_TIME, |every| every.min(BATCH_TIME));
            batch = self.take_steps(batch, longest)?;
        }
        self.collect_warnings();
        self.finish_frames()?;
        if let Some(wanted_name) = self.settings.output.final_state.clone() {
            let name = self.available_name(&wanted_name);
            write_state(&mut self.folder, &name, &mut self.simulation, &self.settings)?;
        }
        Ok(false)
    }

    /// Takes up to `batch` steps, stopping at the next output. Returns a batch size that would take
    /// about `longest`.
    fn take_steps(&mut self, batch: u64, longest: Duration) -> Result<u64> {
        let simulation = &mut self.simulation;
        let started = Instant::now();
        let (step, time) = (simulation.step(), simulation.time());
        let mut limit = self.row_schedule.next_due(step, time);
        if let Some(trajectory) = &self.trajectory {
            limit = limit.min(trajectory.schedule.next_due(simulation));
        }
        let minimizes = simulation.solver().minimizes_next();
        simulation.advance_batch(limit.steps.min(batch), limit.time)?;
        if let Some(trajectory) = self.trajectory.as_mut().filter(|_| minimizes) {
            trajectory.schedule.count_minimizer_steps(simulation.step() - step);
        }
        let elapsed = started.elapsed();
        self.stepping_time += elapsed;
        if minimizes {
            self.minimizing.time += elapsed;
            self.minimizing.particle_steps +=
                ((simulation.step() - step) * simulation.solver().stats().particles) as f64;
        }
        if let Some(timings) = &mut self.timings {
            let batch_timings = simulation.solver_mut().take_timings();
            batch_timings.0.iter().for_each(|&(phase, seconds)| timings.add(phase, seconds));
            timings.add("other work and waiting", elapsed.as_secs_f64() - batch_timings.total());
        }
        let next_batch = (simulation.step() - step) as f64 * longest.div_duration_f64(elapsed);
        Ok(next_batch.clamp(1.0, 16.0 * batch.min(1 << 20) as f64) as u64)
    }

    pub(super) fn finish_frames(&mut self) -> Result<()> {
        self.trajectory.as_mut().map_or(Ok(()), |trajectory| trajectory.writer.wait())
    }

    /// Flushes the tables and the trajectory first, so that a checkpoint never refers to output
    /// that is not on disk.
    fn write_checkpoint(&mut self) -> Result<()> {
        self.tables.sync(&mut self.folder)?;
        let trajectory = self
            .trajectory
            .as_mut()
            .map_or(Ok(WriterState::default()), |trajectory| trajectory.writer.sync())?;
        self.folder.sync();
        let checkpoint = Checkpoint {
            scene: self.scene_text.clone(),
            on_gpu: self.simulation.backend() != Backend::Cpu,
            on_wgpu: self.simulation.backend() == Backend::Wgpu,
            events_played: self.simulation.events_played(),
            solver: self.simulation.solver_mut().save()?,
            output: OutputState {
                last_row: self.row_schedule.last,
                last_frame: self.trajectory.as_ref().and_then(|trajectory| trajectory.schedule.schedule.last),
                table_lengths: self.tables.lengths(),
                table_checksums: self.tables.checksums(),
                trajectory,
                averages: self.averages.clone(),
                stepping_seconds: self.stepping_time.as_secs_f64(),
                peak_device_bytes: self.peak_device_bytes(),
                minimizer_steps: self
                    .trajectory
                    .as_ref()
                    .map(|trajectory| trajectory.schedule.skipped)
                    .unwrap_or_default(),
                warnings: Some(self.warnings.persistent.clone()),
                input_checksums: Some(self.input_checksums.clone()),
                restarts_averages: None,
            },
        };
        let [latest, previous] = checkpoint::CHECKPOINT_NAMES;
        self.folder
            .replace(latest, Some(previous), |out| self.simulation.write_checkpoint(&checkpoint, out))
            .inspect(|()| self.folder.sync())
    }

    pub(super) fn peak_device_bytes(&self) -> u64 {
        self.earlier_peak_bytes.max(self.simulation.solver().stats().peak_device_bytes)
    }

    /// Reports progress, and writes the table rows and the trajectory frame that are due at this step.
    fn write_due_output(&mut self) -> Result<()> {
        let solver = self.simulation.solver();
        let step = solver.step();
        let time = solver.time();
        let stage = solver.stage();
        let is_last = self.simulation.is_finished();
        let has_minimized = solver.has_minimized();
        let last_step = self.simulation.last_step();
        let particles = solver.stats().particles;
        (self.observer)(RunEvent::Progress {
            step,
            last_step,
            particles,
            stage: self.settings.stages[stage].0.as_deref(),
        });
        let timer = &mut Instant::now();
        let is_due = self.row_schedule.take_if_due(step, time, is_last);
        if has_minimized.unwrap_or(is_due) {
            let row = self.simulation.measure()?;
            self.stepping_time += timer.elapsed();
            self.timings.iter_mut().for_each(|timings| timings.end_phase("measuring", timer));
            self.tables.write(&mut self.folder, &row, stage)?;
            if step > 0 && self.settings.stages[stage].1 {
                self.averages[stage].add(&row);
            }
        }
        if let Some(ScheduledTrajectory { writer, schedule }) = &mut self.trajectory
            && schedule.take_if_due(&self.simulation)
        {
            writer.write(&mut self.simulation)?;
        }
        self.timings.iter_mut().for_each(|timings| timings.end_phase("output", timer));
        // Discard the back end's timings of measuring and output, which were counted above.
        self.simulation.solver_mut().take_timings();
        Ok(())
    }
}
