//! Breaks a dam, and follows the front of the water from frame to frame.

use meniscus_engine::{Error, Options, Scene, Simulation};

const DAM: &str = r#"
box.size = [1.0, 0.4]
fluid.spacing = "20 mm"
fill = [{ region.box = { min = [0, 0], max = [0.2, 0.3] } }]
gauge.left.height = 0.05
stage = [{ duration = "0.3 s" }]
"#;

fn main() -> Result<(), Error> {
    let mut simulation = Simulation::new(&Scene::parse(DAM)?, &Options::default())?;
    println!("time,front,depth");
    for k in 0..=6 {
        simulation.advance_to(0.05 * f64::from(k))?;
        let frame = simulation.snapshot()?;
        let front = frame.positions().iter().map(|position| position[0]).fold(0.0, f64::max);
        let depth = simulation.measure()?.gauge("left").expect("the scene has this gauge");
        println!("{:.2},{front:.3},{depth:.3}", frame.time());
    }
    Ok(())
}
