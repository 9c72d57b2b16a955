//! Plays back a run folder, a trajectory or a structure file. Frames are read one at a time.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glam::{DMat3, DQuat, DVec3};
use meniscus_kernels::layout::render::RenderSettings;

use super::render_frame::atom_styles::NamedAtoms;
use super::{
    AtomTable, ColorBy, ObjectPoses, RenderFrame, RenderMesh, RenderRequest, RenderSpecies, SceneInfo, host,
    molecules,
};
use crate::api::error::{Error, Result};
use crate::api::frame::{Frame, SolidSurface};
use crate::base::diagnostic::Diagnostic;
use crate::base::units::{ANGSTROM, Units};
use crate::bodies::motion::Pose;
use crate::io::checkpoint::file::{self, Checkpoint, SavedSolver};
use crate::io::files::{SCENE, read_summary};
use crate::io::formats::csv_table::CsvTable;
use crate::io::formats::trajectory_reader::TrajectoryReader;
use crate::md::topology::SystemTopology;
use crate::scene::{Scene, SceneModel};
use crate::space::{BoundaryKind, Domain, SpatialHash};
use crate::sph::model::Mobility;
use crate::{md, sph};

/// In nm. If the median nearest-neighbor distance is shorter, the atoms are taken to be bonded, and are drawn
/// with their van der Waals radii.
const LONGEST_BOND: f64 = 0.2;

pub struct Playback {
    pub scene_info: SceneInfo,
    reader: TrajectoryReader,
    domain: Domain,
    fluid: Option<Box<sph::SphModel>>,
    /// A fluid's rest density.
    density: f64,
    /// A fluid's speed of sound, if the run's summary has it.
    sound_speed: Option<f64>,
    /// The marker points of each solid in the first frame, from which a free body's motion is recovered.
    initial_solids: Vec<SolidSurface>,
    /// The folder of the run that the file belongs to, whose scene supplied the domain.
    pub run_folder: Option<PathBuf>,
    /// Whether that run had a barostat, so that each frame has its own box.
    changes_box: bool,
    /// That run's topology and each atom's species, which its trajectory may lack.
    molecules: Option<(Arc<SystemTopology>, Vec<u32>)>,
    /// The ids of the atoms in a trajectory that holds only a selection.
    written: Option<Arc<[u32]>>,
}

impl Playback {
    /// Whether a path is a run folder or a file of frames, as opposed to a scene.
    pub fn accepts(path: &Path) -> bool {
        path.join(SCENE).is_file() || TrajectoryReader::can_open(path)
    }

    /// A file that a run wrote is shown with that run's scene. `overrides` may only set keys of `view`.
    pub fn open(path: &Path, overrides: &[(String, String)]) -> Result<Self> {
        let mut scene = Scene::parse("")?;
        for (key, value) in overrides {
            if key.split('.').next() != Some("view") {
                return Err(Error::from(Diagnostic::new(
                    format!("`{key}` cannot be set when playing back a file"),
                    "set only keys of `view`",
                )));
            }
            scene.set(key, value)?;
        }
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(Path::new("")) };
        let summary = read_summary(folder);
        let mut files = summary["files"].as_array().into_iter().flatten().filter_map(|name| name.as_str());
        if !path.is_dir() && !files.any(|name| path.ends_with(name)) {
            return Self::without_scene(path, &scene);
        }
        let mut scene = Scene::load_stored(&folder.join(SCENE))?;
        overrides.iter().try_for_each(|(key, value)| scene.set(key, value))?;
        let checked = scene.check()?;
        let settings = checked.settings;
        let last_good =
            format!("{}.{}", crate::io::files::LAST_GOOD_STEM, settings.units.usual_extensions()[0]);
        let written = settings
            .output
            .trajectory
            .iter()
            .map(|named| named.0.clone())
            .chain(settings.output.final_state.clone());
        let mut candidates = written.chain([last_good]).map(|name| folder.join(name));
        let file: Option<PathBuf> =
            if path.is_dir() { candidates.find(|file| file.is_file()) } else { Some(path.into()) };
        let help = "run it with `output.trajectory_every` set";
        let file = file.ok_or_else(|| {
            Error::from(Diagnostic::new(format!("{} holds no frames", path.display()), help))
        })?;
        let mut reader = TrajectoryReader::open(&file, settings.units)?;
        if let Ok(thermo) = CsvTable::read(&folder.join("thermo.csv"), usize::MAX)
            && let SceneModel::Molecules(model) = &checked.model
            && reader.times_are_steps
        {
            reader.times.iter_mut().for_each(|step| *step = time_of_step(*step, &thermo, model));
        }
        reader.is_metal = matches!(&checked.model, SceneModel::Molecules(model) if model.is_metal());
        let changes_box = matches!(&checked.model, SceneModel::Molecules(model) if model.changes_box());
        let molecules = if let SceneModel::Molecules(model) = &checked.model {
            stored_molecules(folder, model)
        } else {
            None
        };
        let domain = checked.model.domain().clone();
        let first = reader.frame(0, Some(&domain))?;
        let written = settings.output.atoms.selection.clone().filter(|ids| ids.len() == first.ids.len());
        let (scene_info, fluid) = match checked.model {
            SceneModel::Fluid(model) => (
                SceneInfo {
                    title: settings.title,
                    view_config: settings.view_config,
                    ..SceneInfo::from_sph(&model)
                },
                Some(model),
            ),
            SceneModel::Molecules(model) => {
                (SceneInfo::from_md_scene(&model, &settings, written.as_deref()), None)
            }
        };
        let density = fluid.as_ref().map_or(1.0, |model| model.fluid.density);
        Ok(Self {
            scene_info,
            reader,
            domain,
            fluid,
            density,
            sound_speed: summary["sound_speed"].as_f64(),
            initial_solids: first.solids.clone(),
            run_folder: Some(folder.into()),
            changes_box,
            molecules,
            written,
        }
        .with_available_colors(&first))
    }

    /// Opens a file that belongs to no run. The box and the particle size come from the first frame, and
    /// atoms are assumed to be in the format's usual units.
    fn without_scene(path: &Path, overrides: &Scene) -> Result<Self> {
        let mut reader = TrajectoryReader::open(path, Units::Si)?;
        let mut first = reader.frame(0, None)?;
        let units = if first.field("mass").is_some() && first.field("dye").is_some() {
            Units::Si
        } else if reader.is_reduced()? {
            Units::Reduced
        } else {
            Units::Physical
        };
        if units != Units::Si {
            reader = TrajectoryReader::open(path, units)?;
            first = reader.frame(0, None)?;
        }
        let points: &[DVec3] = bytemuck::cast_slice(&first.positions);
        if points.is_empty() {
            return Err(Error::from(Diagnostic::new(
                format!("{} starts with no particles", path.display()),
                "open its run's folder",
            )));
        }
        let (low, high) =
            points.iter().fold((points[0], points[0]), |(low, high), &at| (low.min(at), high.max(at)));
        let dimensions = if points.len() > 3 && low.z == 0.0 && high.z == 0.0 { 2 } else { 3 };
        let margin = ((high - low).max_element() / 20.0)
            .max(units.scale(ANGSTROM) * f64::from(units != Units::Si))
            .max(1e-9);
        let bounding_box = (low - margin, DMat3::from_diagonal(high - low + 2.0 * margin));
        let cell =
            first.cell.map(|cell| DMat3::from_cols_array_2d(&cell)).filter(|cell| cell.determinant() != 0.0);
        let (mut origin, mut edges) = cell.map_or(bounding_box, |cell| (first.origin.into(), cell));
        if dimensions == 2 {
            origin.z = 0.0;
            edges.z_axis = DVec3::Z;
        }
        let side = |axis: usize| {
            if cell.is_some() && first.periodic[axis] { BoundaryKind::Periodic } else { BoundaryKind::Open }
        };
        let domain =
            Domain::new(dimensions, origin, edges, [0, 1, 2].map(|axis| [side(axis); 2]), cell.is_some());
        let gap = median_neighbor_distance(&domain, points);
        let mut scene_info = SceneInfo::from_domain(&domain, units, gap);
        if units != Units::Si {
            let radius = |own: Option<f64>| own.filter(|_| gap < LONGEST_BOND).unwrap_or(gap / 2.0);
            let species = first.species_names.iter().zip(&first.masses);
            scene_info.species =
                species.map(|(name, &mass)| RenderSpecies::new(name, mass, units, radius)).collect();
        }
        scene_info.view_config = overrides.view_config(units, dimensions)?;
        if let Some(labels) =
            first.labels.as_ref().filter(|labels| labels.residues.iter().any(|own| own.is_in_chain()))
        {
            scene_info.add_styles(
                &NamedAtoms { labels, positions: points, molecule_of: &[], by_element: true },
                &domain,
                &[],
            );
        }
        scene_info.title = path.file_name().map(|name| name.to_string_lossy().into());
        let mass = first.field("mass").map_or(1.0, |masses| masses.iter().sum::<f64>() / masses.len() as f64);

        Ok(Self {
            scene_info,
            reader,
            domain,
            fluid: None,
            density: mass / gap.powi(dimensions as i32),
            sound_speed: None,
            initial_solids: Vec::new(),
            run_folder: None,
            changes_box: false,
            molecules: None,
            written: None,
        }
        .with_available_colors(&first))
    }

    /// Keeps only the color options that the file has the data for.
    fn with_available_colors(mut self, first: &Frame) -> Self {
        let is_fluid = self.scene_info.is_fluid;
        let has_velocities = first.velocities.len() == first.positions.len();
        self.scene_info.color_options.retain(|color_by| match color_by {
            ColorBy::Vorticity
            | ColorBy::Density
            | ColorBy::Coordination
            | ColorBy::Structure
            | ColorBy::Centrosymmetry
                if self.written.is_some() =>
            {
                false
            }
            ColorBy::Speed | ColorBy::Vorticity => has_velocities,
            ColorBy::Energy => self.fluid.is_some(),
            ColorBy::Stress => false,
            ColorBy::Density => !is_fluid || self.sound_speed.is_some(),
            _ => true,
        });
        self
    }

    /// The time of each frame, of which there is at least one. A frame without a time has its index instead.
    pub fn times(&self) -> &[f64] {
        &self.reader.times
    }

    /// Warnings about the file, for the user.
    pub fn warnings(&self) -> Vec<String> {
        self.reader
            .is_truncated
            .then(|| "the file's last frame is truncated, and is not shown".into())
            .into_iter()
            .collect()
    }

    /// The names, masses and bonds of the atoms in a run's frames, where they are known.
    pub fn atom_table(&self) -> Result<Option<AtomTable>> {
        self.run_folder.as_ref().map_or(Ok(None), |folder| AtomTable::of_run(folder, self.written.as_deref()))
    }

    /// A frame's own edge vectors, if a barostat changed them during the run.
    fn cell(&self, index: usize) -> Result<Option<DMat3>> {
        Ok(self.changes_box.then(|| self.reader.cell(index, &self.domain)).transpose()?.flatten())
    }

    /// A frame as the file has it, but in the units and the box of its run.
    pub fn frame(&self, index: usize) -> Result<Frame> {
        let domain = self.domain.with_cell(self.cell(index)?.unwrap_or(self.domain.cell));
        let frame = self.reader.frame(index, self.run_folder.as_ref().map(|_| &domain))?;
        Ok(Frame {
            time: self.reader.times[index],
            origin: domain.origin.into(),
            cell: domain.sized.then(|| domain.cell.to_cols_array_2d()),
            periodic: [0, 1, 2].map(|axis| domain.is_periodic(axis)),
            ids: self.written.as_deref().map_or(frame.ids, <[u32]>::to_vec),
            ..frame
        })
    }

    pub fn render_frame(&self, index: usize, request: &RenderRequest) -> Result<RenderFrame> {
        let cell = self.cell(index)?;
        let scene_info = &self.scene_info;
        let domain = &self.domain.with_cell(cell.unwrap_or(self.domain.cell));
        let mut frame = self.reader.frame(index, self.run_folder.as_ref().map(|_| domain))?;
        for point in frame.positions.iter_mut().filter(|_| self.run_folder.is_some() && !scene_info.is_fluid)
        {
            *point = (domain.center() + domain.minimum_image(DVec3::from(*point) - domain.center())).into();
        }
        if !frame.species_names.is_empty() {
            // LAMMPS formats name species by number, from 1.
            let known = |name: &String| {
                let numbered = name
                    .parse::<usize>()
                    .ok()
                    .filter(|number| (1..=scene_info.species.len()).contains(number));
                scene_info
                    .species
                    .iter()
                    .position(|species| species.name == *name)
                    .or(numbered.map(|number| number - 1))
            };
            let renumbered: Vec<_> =
                frame.species_names.iter().map(|name| known(name).unwrap_or(0) as u32).collect();
            frame.species.iter_mut().for_each(|species| *species = renumbered[*species as usize]);
        }
        let styles = scene_info.atom_styles.as_deref();
        if let Some((written, styles)) = self.written.as_ref().zip(styles) {
            add_missing_atoms(&mut frame, written, styles.len());
        }
        let request = &RenderRequest {
            atom_styles: styles.filter(|styles| styles.len() == frame.ids.len()),
            ..*request
        };
        if let Some(molecules) =
            self.molecules.as_ref().filter(|molecules| molecules.1.len() == frame.ids.len())
        {
            (frame.topology, frame.species) = molecules.clone();
        }
        let max_cutoff = domain.narrowest_periodic().map_or(f64::INFINITY, |narrowest| narrowest.1 / 2.0);
        let cutoff = self
            .fluid
            .as_ref()
            .map_or(2.5 * scene_info.spacing, |model| model.fluid.support_radius())
            .min(max_cutoff);
        let mut settings = host::settings(
            request,
            domain,
            host::ParticleScales {
                particles: frame.ids.len() as u64,
                id_bound: frame.ids.iter().max().map_or(0, |&id| u64::from(id) + 1),
                spacing: scene_info.spacing,
                cutoff,
            },
        );
        let Self { density, sound_speed, .. } = *self;
        if scene_info.is_fluid {
            settings = RenderSettings {
                density: density as f32,
                inverse_sound_speed2: sound_speed.map_or(0.0, |speed| speed.powi(-2) as f32),
                gravity: self
                    .fluid
                    .as_ref()
                    .map_or([0.0; 3], |model| model.hydrostatic_gravity().as_vec3().into()),
                ..settings
            };
        }
        let unit_mass =
            scene_info.is_fluid.then(|| density * scene_info.spacing.powi(scene_info.dimensions as i32));
        let mut particle_data = host::make_particles(&frame, domain, request.color_by, &settings, unit_mass);
        if molecules::should_draw(&frame.topology, frame.ids.len(), request) {
            molecules::draw(&frame, domain, scene_info.spacing, request, &mut particle_data);
        }
        let time = self.reader.times[index];
        Ok(scene_info.with_box_shift(host::finish_frame(
            time,
            &settings,
            particle_data,
            ObjectPoses { cell, ..self.objects(time, &frame) },
        )))
    }

    /// A solid that moves follows its surface in the frame, or without that its prescribed motion. Ropes, cloths and
    /// dropped bodies are drawn as the frame has them.
    fn objects(&self, time: f64, frame: &Frame) -> ObjectPoses {
        let Some(model) = &self.fluid else { return ObjectPoses::default() };
        let box_pose = model.motion.as_ref().map_or(Pose::IDENTITY, |motion| motion.at(time));
        let solids = model.solids.iter().enumerate().map(|(index, solid)| {
            let traced = || {
                rigid_transform(
                    &self.initial_solids.get(index)?.mesh.points,
                    &frame.solids.get(index)?.mesh.points,
                )
            };
            let moved = match &solid.mobility {
                Mobility::Fixed => box_pose,
                Mobility::Driven(motion) => traced().unwrap_or_else(|| box_pose * motion.at(time)),
                Mobility::Free(_) => traced()?,
            };
            Some(self.scene_info.render_pose(moved * solid.geometry.pose))
        });
        let first_flexible = frame.solids.len().saturating_sub(model.flexibles.len());
        let mesh = |(index, surface): (usize, &SolidSurface)| {
            let spec = index.checked_sub(first_flexible).map(|flexible| &model.flexibles[flexible]);
            let points: Vec<_> =
                surface.mesh.points.iter().map(|point| point - model.domain.origin).collect();
            RenderMesh::new(
                spec,
                &points,
                &surface.mesh.triangles,
                &surface.mesh.segments,
                model.fluid.spacing,
            )
        };
        ObjectPoses {
            cell: None,
            box_pose: self.scene_info.render_pose(box_pose * Pose::at(model.domain.origin)),
            solids: solids.collect(),
            dropped: Vec::new(),
            meshes: frame.solids.iter().enumerate().skip(model.solids.len()).map(mesh).collect(),
            tools: Vec::new(),
        }
    }
}

/// The time of a step, from the rows of `thermo.csv` before and after it and the time steps of their stages.
fn time_of_step(step: f64, thermo: &CsvTable, model: &md::MdModel) -> f64 {
    let extrapolated = |row: Option<[f64; 3]>| {
        let [own_step, time, stage] = row?;
        let dt = model.stages.get(stage as usize).or(model.stages.last())?.dt();
        Some((time + (step - own_step) * dt, dt))
    };
    match thermo.rows_around(step, ["step", "time", "stage"]).map(extrapolated) {
        // The two lines cross where the stage changes.
        [Some((early, early_dt)), Some((late, late_dt))] if late_dt > early_dt => early.max(late),
        [Some((early, _)), Some((late, _))] => early.min(late),
        [before, after] => before.or(after).map_or(0.0, |(time, _)| time),
    }
}

/// Turns a frame of the `written` atoms into one of all `count`, so that the run's bonds and names apply. An
/// atom that was not written is hidden, and lies on the nearest written one in the order of ids.
fn add_missing_atoms(frame: &mut Frame, written: &[u32], count: usize) {
    let source = |id: usize| written.partition_point(|&own| (own as usize) < id).min(written.len() - 1);
    for column in
        [&mut frame.positions, &mut frame.velocities].into_iter().filter(|column| !column.is_empty())
    {
        *column = (0..count).map(|id| column[source(id)]).collect();
    }
    frame.species = (0..count).map(|id| frame.species[source(id)]).collect();
    frame.ids = (0..count as u32).collect();
}

/// A run's topology and each atom's species, from its checkpoint. Without a checkpoint the fills are placed
/// again, which another release may do differently.
fn stored_molecules(folder: &Path, model: &md::MdModel) -> Option<(Arc<SystemTopology>, Vec<u32>)> {
    model.templates().next()?;
    match <Checkpoint>::read(&folder.join(file::CHECKPOINT_NAMES[0])).map(|checkpoint| checkpoint.solver) {
        Ok(SavedSolver::Molecules(saved)) => {
            let (topology, species) = saved.molecules();
            Some((Arc::new(topology), species))
        }
        _ => md::initial_topology(model),
    }
}

/// The median distance to the nearest neighbor, over a sample of the points.
fn median_neighbor_distance(domain: &Domain, points: &[DVec3]) -> f64 {
    let mean_spacing = (domain.volume() / points.len() as f64).powf(1.0 / domain.dimensions as f64);
    let radius = domain
        .narrowest_periodic()
        .map_or(mean_spacing * 1.5, |narrowest| (mean_spacing * 1.5).min(narrowest.1 / 2.0));
    let spatial_hash = SpatialHash::new(domain, radius, points, 0);
    let nearest = |&point: &DVec3| {
        spatial_hash
            .candidates_near(points, point)
            .map(|other| other.1)
            .filter(|&gap| gap > 0.0)
            .fold(radius, f64::min)
    };
    let mut gaps: Vec<_> = points.iter().step_by(points.len().div_ceil(200)).map(nearest).collect();
    gaps.sort_by(f64::total_cmp);
    gaps[gaps.len() / 2]
}

/// The rigid transform that maps the points `from` onto `to`, found from three points that are far apart.
fn rigid_transform(from: &[DVec3], to: &[DVec3]) -> Option<Pose> {
    let first = *from.first().filter(|_| from.len() == to.len())?;
    let farthest = |by: &dyn Fn(DVec3) -> f64| {
        (0..from.len()).max_by(|&a, &b| by(from[a] - first).total_cmp(&by(from[b] - first)))
    };
    let second = farthest(&|arm| arm.length())?;
    let third = farthest(&|arm| arm.cross(from[second] - first).length())?;
    let axes = |points: &[DVec3]| {
        let along = (points[second] - points[0]).normalize_or(DVec3::X);
        let normal = along.cross(points[third] - points[0]).normalize_or(along.any_orthonormal_vector());
        DQuat::from_mat3(&DMat3::from_cols(along, normal.cross(along), normal))
    };
    let rotation = axes(to) * axes(from).inverse();
    Some(Pose { position: to[0] - rotation * first, rotation })
}
