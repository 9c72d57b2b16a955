//! Checks that the structs and constants that Rust and CUDA share are declared alike. It needs no GPU and no
//! nvcc, since it reads the sources.
//!
//! Each `#[repr(C)]` struct in `src/` must have a twin of the same name in `cuda/`, whose fields have the
//! same names, order, types and offsets. Types correspond as follows:
//!
//! | CUDA | Rust |
//! | --- | --- |
//! | any pointer | `u64` |
//! | `u64` | `u64` or `i64`, since `atomicAdd` has no signed 64-bit form |
//! | `float3`, `uint4`, ... | an array, or a struct of the same size |
//! | a struct that has no Rust twin | its fields, in place |

mod constants;
mod cuda;
mod rust;
mod source;
mod wgsl;

use std::path::Path;

use source::{Declarations, Field, Struct};

/// Rust structs that no kernel declares: kernels see them as `uint4`, `float4`, in parts, or as a
/// `ClusterGeometry`.
const STRUCTS_WITHOUT_TWIN: &[&str] =
    &["Position", "Velocity", "SphControl", "ConstraintCluster", "SavedRank"];

/// Floats that kernels declare as `u32`, to take their maximum with integer atomics.
const ATOMIC_FIELDS: &[&str] = &[
    "MdControl::largest_force",
    "MeasuredSums::max_speed2",
    "SphReductions::max_speed2",
    "SphReductions::max_acceleration2",
];

/// Rust constants that no kernel declares, or only with another meaning. Every other public number in
/// `src/layout/` must have a twin.
const CONSTANTS_WITHOUT_TWIN: &[&str] =
    &["BOUNDARY", "MAX_BATCH", "MAX_PME_EDGE", "MAX_SURFACES", "NONE", "NO_NORMAL", "THREADS", "VOLUME_UNIT"];

fn read(folder: &str, parse: fn(&str, &mut Declarations, &Path)) -> Declarations {
    let mut declarations = Declarations::default();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    // The launchers of the wgpu back end have no CUDA twins.
    for path in source::files_under(&root).into_iter().filter(|path| !path.starts_with(root.join("portable")))
    {
        let text = std::fs::read_to_string(&path).expect("the sources are readable");
        parse(&text, &mut declarations, &path);
    }
    declarations
}

fn have_same_type(ours: &Field, theirs: &Field, rust: &Declarations, is_atomic: bool) -> bool {
    if theirs.is_vector && rust.find(&ours.element).is_some() {
        return ours.size == theirs.size;
    }
    let is_same_element = match theirs.element.as_str() {
        source::POINTER => ours.element == "u64",
        "u32" if is_atomic => ours.element == "f32",
        "u64" => ours.element == "u64" || ours.element == "i64",
        element => ours.element == element,
    };
    is_same_element && ours.lengths == theirs.lengths
}

fn struct_differences(ours: &Struct, rust: &Declarations, cuda: &Declarations) -> Vec<String> {
    let name = &ours.name;
    let theirs = match (cuda.find(name), STRUCTS_WITHOUT_TWIN.contains(&name.as_str())) {
        (Some(theirs), false) => theirs,
        (None, true) => return Vec::new(),
        (None, false) => return vec![format!("{name} has no CUDA twin")],
        (Some(_), true) => return vec![format!("{name} has a CUDA twin, but is listed as having none")],
    };
    let ours = rust.lay_out(ours, &|_| false);
    let theirs = cuda.lay_out(theirs, &|nested| rust.find(nested).is_none());
    let mut differences = Vec::new();
    for (ours, theirs) in ours.fields.iter().zip(&theirs.fields) {
        let is_atomic = ATOMIC_FIELDS.contains(&format!("{name}::{}", ours.name).as_str());
        let is_same_place = ours.name == theirs.name && ours.offset == theirs.offset;
        if !is_same_place || !have_same_type(ours, theirs, rust, is_atomic) {
            differences.push(format!("{name} has {ours} in Rust, but {theirs} in CUDA"));
        }
    }
    let [ours, theirs] =
        [ours, theirs].map(|all| format!("{} fields in {} bytes", all.fields.len(), all.size));
    if ours != theirs {
        differences.push(format!("{name} has {ours} in Rust, but {theirs} in CUDA"));
    }
    differences
}

/// Constants are matched by bare name. If CUDA uses a name several times, one of them must agree.
fn constant_differences(rust: &Declarations, cuda: &Declarations) -> Vec<String> {
    let mut differences = Vec::new();
    for constant in rust.constants.iter().filter(|ours| !CONSTANTS_WITHOUT_TWIN.contains(&ours.name.as_str()))
    {
        let name = &constant.name;
        let ours = rust.value_of(constant);
        let twins = cuda.constants.iter().filter(|twin| twin.name == *name);
        let theirs: Vec<_> = twins.map(|twin| cuda.value_of(twin)).collect();
        if theirs.is_empty() && constant.is_shared {
            differences.push(format!("{name} has no CUDA twin"));
        } else if !theirs.is_empty() && (ours.is_none() || !theirs.contains(&ours)) {
            differences.push(format!("{name} is {ours:?} in Rust, but {theirs:?} in CUDA"));
        }
    }
    differences
}

fn all_struct_differences(rust: &Declarations, cuda: &Declarations) -> Vec<String> {
    rust.structs.iter().flat_map(|ours| struct_differences(ours, rust, cuda)).collect()
}

#[test]
fn shared_structs_match_field_by_field() {
    let rust = read("src", rust::parse);
    assert!(rust.find("CellGrid").is_some(), "the parser has missed the structs");
    let differences = all_struct_differences(&rust, &read("cuda", cuda::parse));
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}

#[test]
fn shared_constants_have_the_same_values() {
    let rust = read("src", rust::parse);
    assert!(rust.constants.iter().any(|constant| constant.is_shared), "the parser has missed the constants");
    let differences = constant_differences(&rust, &read("cuda", cuda::parse));
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}

/// WGSL's structs are generated from Rust's, but its constants are written out.
#[test]
fn wgsl_constants_have_the_values_of_their_twins() {
    let wgsl = read("wgsl", wgsl::parse);
    let others =
        [read("cuda", cuda::parse), read("src/layout", rust::parse), read("src/portable", rust::parse)];
    let mut compared = 0;
    for (constant, other) in
        wgsl.constants.iter().flat_map(|constant| others.iter().map(move |other| (constant, other)))
    {
        let twins = other.constants.iter().filter(|twin| twin.name == constant.name);
        let theirs: Vec<_> = twins.filter_map(|twin| Some(other.value_of(twin)? as f32)).collect();
        let ours = wgsl.value_of(constant).map(|value| value as f32);
        if !theirs.is_empty() && constant.name != "THREADS" {
            assert!(
                ours.is_some_and(|ours| theirs.contains(&ours)),
                "{} is {ours:?}, not {theirs:?}",
                constant.name
            );
            compared += 1;
        }
    }
    assert!(compared > 100, "the parser has found only {compared} constants");
}

#[test]
fn each_kind_of_difference_is_found() {
    const RUST: &str = "pub const N: usize = 1 << 1;
        #[repr(C)] pub struct S { pub a: u32, b: f32, c: [[f32; 3]; N], d: u64, e: [f32; 2] }";
    const CUDA: &str =
        "constexpr u32 N = 2; struct S { u32 a; float b; float3 c[N]; const int* d; float2 e; };";
    let count = |cuda_text: &str| {
        let [mut rust, mut cuda] = [Declarations::default(), Declarations::default()];
        rust::parse(RUST, &mut rust, Path::new("src/layout/mod.rs"));
        cuda::parse(cuda_text, &mut cuda, Path::new(""));
        all_struct_differences(&rust, &cuda).len() + constant_differences(&rust, &cuda).len()
    };
    assert_eq!(count(CUDA), 0);
    for (right, wrong) in [
        ("struct S", "struct T"),
        ("struct S", "struct alignas(32) S"),
        ("u32 a", "u32 z"),
        ("u32 a", "int a"),
        ("u32 a; float b", "float b; u32 a"),
        ("float3 c[N]", "float c[3][N]"),
        ("float2 e;", ""),
        ("N = 2", "N = 3"),
    ] {
        assert!(count(&CUDA.replace(right, wrong)) > 0, "`{wrong}` passes for `{right}`");
    }
}
