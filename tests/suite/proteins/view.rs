//! What the viewer is given to draw of a protein, and pulling on it.

use glam::Vec3;
use meniscus_engine::Command;
use meniscus_engine::view::{
    ColorBy, FrameStyle, LiveSimulation, MoleculeLook, Playback, RenderFrame, RenderParticle,
    RenderParticles, RenderRequest,
};

use crate::molecules::unwrapped;
use crate::rig::{Rig, TestDir, scene};
use crate::{Test, named};

pub const TESTS: [Test; 2] =
    named![a_ribbon_replaces_the_atoms_and_water_can_be_hidden, a_grab_pulls_a_part_of_the_protein];

fn request(draws_ribbons: bool, hides_water: bool) -> RenderRequest<'static> {
    RenderRequest::new(
        FrameStyle { color_by: ColorBy::Residue, look: MoleculeLook { draws_ribbons, hides_water } },
        1 << 20,
    )
}

/// The atoms, and the pieces of ribbon.
fn parts(frame: RenderFrame) -> [Vec<RenderParticle>; 2] {
    let RenderParticles::Host(all) = frame.particles else { panic!("no memory is shared") };
    [
        all.iter().filter(|own| own.tag & 128 == 0).copied().collect(),
        all.iter().filter(|own| own.tag & 192 == 128).copied().collect(),
    ]
}

fn a_ribbon_replaces_the_atoms_and_water_can_be_hidden(rig: &Rig) {
    let mut live = LiveSimulation::new(&scene("peptide", &[]), &rig.options(), false).unwrap();
    let mut draw = |ribbons, hides_water| parts(live.render_frame(&request(ribbons, hides_water)).unwrap());
    assert_eq!(
        [draw(false, false), draw(true, false), draw(true, true)].map(|parts| parts[0].len()),
        [4777, 4611, 0]
    );
    let ([atoms, _], [_, ribbon]) = (draw(false, true), draw(true, true));
    assert_eq!(atoms.len(), 166);
    let distance =
        |a: &RenderParticle, b: &RenderParticle| Vec3::from(a.position).distance(b.position.into());
    assert!(
        ribbon
            .iter()
            .all(|piece| atoms.iter().any(|atom| atom.value == piece.value && distance(atom, piece) < 0.25))
    );
    assert_eq!([ribbon[0].value, ribbon[ribbon.len() - 1].value], [2.0, 13.0]);

    // A trajectory of the α carbons has the same ribbon, and so has a structure file on its own.
    let dir = TestDir::new();
    let output = "output={ trajectory = 't.xtc', atoms = 'name CA', final = 'f.pdb' }";
    dir.run(rig, "peptide", "out", &["stage=[{ steps = 0 }]", output]).expect_status(0);
    std::fs::copy(dir.path("out/f.pdb"), dir.path("alone.pdb")).unwrap();
    for path in ["out", "alone.pdb"] {
        let [_, played] = parts(
            Playback::open(&dir.path(path), &[]).unwrap().render_frame(0, &request(true, true)).unwrap(),
        );
        assert_eq!(played.len(), ribbon.len());
        assert!(
            played
                .iter()
                .zip(&ribbon)
                .all(|(own, other)| (distance(own, &played[0]) - distance(other, &ribbon[0])).abs() < 0.02),
            "{path}"
        );
    }
    let mut live =
        LiveSimulation::new(&scene("peptide", &["view.atoms=resname LYS"]), &rig.options(), false).unwrap();
    assert_eq!(parts(live.render_frame(&request(false, false)).unwrap())[0].len(), 44);
}

fn a_grab_pulls_a_part_of_the_protein(rig: &Rig) {
    let mut simulation = rig.start(&scene("peptide", &[]));
    let start = unwrapped(&simulation.snapshot().unwrap());
    let (end, outward) = (start[162], (start[162] - start[1]).normalize());
    simulation.apply(Command::Grab { point: end.into(), radius: 0.4 }).unwrap();
    simulation.apply(Command::MoveTo { point: (end + outward).into() }).unwrap();
    simulation.advance(1200).unwrap();
    let now = unwrapped(&simulation.snapshot().unwrap());
    let [pulled, far_end] = [162, 1].map(|id| (now[id] - start[id]).dot(outward));
    assert!(pulled > 0.3 && pulled > far_end + 0.1, "{pulled}, {far_end}");
}
