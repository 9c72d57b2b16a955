//! The three potentials as plain sums in double precision, straight from their papers, in eV and Å. They share no
//! code with the engine.

use std::f64::consts::PI;
use std::fmt::Write;

use glam::DVec3;

/// Both toy files have these elements.
pub const ELEMENTS: [&str; 2] = ["Si", "C"];
pub const TERSOFF: &str = include_str!("../../data/solids/toy.tersoff");
pub const STILLINGER_WEBER: &str = include_str!("../../data/solids/toy.sw");
const EAM_CUTOFF: f64 = 4.8;

/// An atom's element, and the element and the offset of each of its neighbors. Returns the atom's energy.
pub type SiteEnergy = Box<dyn Fn(usize, &[(usize, DVec3)]) -> f64>;

fn taper(r: f64) -> f64 {
    (1.0 - (r / EAM_CUTOFF).powi(4)).max(0.0).powi(3)
}

/// It differs between the two directions, as only a Finnis–Sinclair file allows.
fn density(source: usize, target: usize, r: f64) -> f64 {
    (1.0 + 0.4 * source as f64 - 0.2 * target as f64) * (-1.5 * (r - 2.5)).exp() * taper(r)
}

fn embedding(element: usize, density: f64) -> f64 {
    -(0.8 + 0.2 * element as f64) * (density + 0.5).sqrt() + 0.001 * density * density
}

fn pair_energy(a: usize, b: usize, r: f64) -> f64 {
    (0.15 + 0.04 * (a + b) as f64) * (-3.5 * (r - 2.5)).exp() * taper(r)
}

/// The toy alloy as a Finnis–Sinclair file, or its first element alone as a setfl file.
pub fn eam_file(elements: usize) -> String {
    const POINTS: usize = 2000;
    let (density_step, step) = (0.03, EAM_CUTOFF / (POINTS - 1) as f64);
    let names = ELEMENTS[..elements].join(" ");
    let mut text =
        format!("toy\n\n\n{elements} {names}\n{POINTS} {density_step} {POINTS} {step} {EAM_CUTOFF}\n");
    let table = |text: &mut String, step: f64, function: &dyn Fn(f64) -> f64| {
        for k in 0..POINTS {
            write!(text, "{:e}{}", function(k as f64 * step), if k % 5 == 4 { '\n' } else { ' ' }).unwrap();
        }
    };
    for source in 0..elements {
        writeln!(text, "{} {} 3.6 fcc", [14, 6][source], [28.5, 12.5][source]).unwrap();
        table(&mut text, density_step, &|density| embedding(source, density));
        (0..elements).for_each(|target| table(&mut text, step, &|r| density(source, target, r)));
    }
    for (a, b) in (0..elements).flat_map(|a| (0..=a).map(move |b| (a, b))) {
        table(&mut text, step, &|r| r * pair_energy(a, b, r));
    }
    text
}

pub fn eam() -> SiteEnergy {
    Box::new(|own, near| {
        let total = near.iter().map(|&(other, d)| density(other, own, d.length())).sum();
        embedding(own, total)
            + near.iter().map(|&(other, d)| pair_energy(own, other, d.length()) / 2.0).sum::<f64>()
    })
}

/// The numbers of each entry. The toy files list their triplets in order.
fn entries<const N: usize>(text: &str) -> impl Fn(usize, usize, usize) -> [f64; N] + use<N> {
    let numbers = |line: &str| {
        line.split_whitespace()
            .skip(3)
            .map(|word| word.parse().unwrap())
            .collect::<Vec<_>>()
            .try_into()
            .unwrap()
    };
    let all: Vec<[f64; N]> = text.lines().filter(|line| !line.starts_with('#')).map(numbers).collect();
    move |i, j, k| all[4 * i + 2 * j + k]
}

pub fn tersoff() -> SiteEnergy {
    let entry = entries::<14>(TERSOFF);
    let cutoff = |p: [f64; 14], r: f64| 0.5 - 0.5 * (PI / 2.0 * ((r - p[10]) / p[11]).clamp(-1.0, 1.0)).sin();
    Box::new(move |i, near| {
        let near: Vec<_> = near.iter().filter(|own| own.1.length() < 3.3).collect();
        let bond = |&&(j, to_j): &&(usize, DVec3)| {
            let r = to_j.length();
            let term = |&&(k, to_k): &&(usize, DVec3)| {
                let p @ [m, gamma, lambda3, c, d, cos0, ..] = entry(i, j, k);
                let cosine = to_j.normalize().dot(to_k.normalize());
                let g = gamma * (1.0 + c * c / (d * d) - c * c / (d * d + (cosine - cos0).powi(2)));
                cutoff(p, to_k.length()) * g * (lambda3 * (r - to_k.length())).powi(m as i32).exp()
            };
            let zeta: f64 = near.iter().filter(|other| other.1 != to_j).map(term).sum();
            let p @ [.., n, beta, lambda2, b, _, _, lambda1, a] = entry(i, j, j);
            let order = (1.0 + (beta * zeta).powf(n)).powf(-0.5 / n);
            cutoff(p, r) * (a * (-lambda1 * r).exp() - order * b * (-lambda2 * r).exp()) / 2.0
        };
        near.iter().map(bond).sum()
    })
}

pub fn stillinger_weber() -> SiteEnergy {
    let entry = entries::<11>(STILLINGER_WEBER);
    Box::new(move |i, near| {
        let near: Vec<_> =
            near.iter().filter(|&&(j, d)| d.length() < entry(i, j, j)[1] * entry(i, j, j)[2]).collect();
        let decay = |j: usize, r: f64| {
            let [_, sigma, a, _, gamma, ..] = entry(i, j, j);
            (gamma * sigma / (r - a * sigma)).exp()
        };
        let mut energy = 0.0;
        for (number, &&(j, to_j)) in near.iter().enumerate() {
            let ([epsilon, sigma, a, _, _, _, scale, b, p, q, _], r) = (entry(i, j, j), to_j.length());
            energy += scale
                * epsilon
                * (b * (sigma / r).powf(p) - (sigma / r).powf(q))
                * (sigma / (r - a * sigma)).exp()
                / 2.0;
            for &&(k, to_k) in &near[..number] {
                let [epsilon, _, _, lambda, _, cos0, ..] = entry(i, j, k);
                let cosine = to_j.normalize().dot(to_k.normalize());
                energy += lambda * epsilon * (cosine - cos0).powi(2) * decay(j, r) * decay(k, to_k.length());
            }
        }
        energy
    })
}
