// Measures a fluid: sums over all its particles, and a copy of those inside a gauge region.
// CPU twin: `engine/src/sph/measure.rs`.
//
// One thread per particle. The copies are appended in no fixed order, and the host sorts them. They are all counted
// even if the buffer is full, so that the host can grow it and run the shader again.

struct Control { status: Status }

@group(1) @binding(0) var<uniform> arguments: MeasureArguments;
@group(1) @binding(2) var<storage> regions: array<GaugeRegion>;
// Two items for each workgroup: Σ V, Σ V v², Σ V p² and the largest v²; then Σ V x in fixed-point units. From
// `arguments.first_copy` on, four for each copy: its position, its velocity, its kicked velocity, and its image and index.
@group(1) @binding(4) var<storage, read_write> outputs: array<vec4u>;

var<workgroup> max_speed2: atomic<u32>;

fn is_in_region(position: vec3f) -> bool {
    for (var k = 0u; k < arguments.region_count; k++) {
        let region = regions[k];
        let arm = minimum_image(position - region.center, arguments.period);
        let along = dot(arm, region.axis);
        if region.axial * along * along + region.radial * squared(arm - region.axis * along) < region.radius2 { return true; }
    }
    return false;
}

fn append_copy(index: u32) {
    let slot = atomicAdd(&control.status.appended, 1u);
    if slot >= arguments.max_copies { return; }
    let first = arguments.first_copy + 4u * slot;
    outputs[first] = load(POSITIONS, index);
    outputs[first + 1u] = load(VELOCITIES, index);
    outputs[first + 2u] = load(KICKED, index);
    outputs[first + 3u] = vec4u(load(IMAGES, index).xyz, index);
}

@compute @workgroup_size(THREADS)
fn measure(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = thread_index(id);
    if thread == 0u { atomicStore(&max_speed2, 0u); }
    workgroupBarrier();
    var p = vec4u(REMOVED);
    if index < control.status.count { p = load(POSITIONS, index); }
    var moments = vec4f();
    var place = vec4f();
    if is_fluid(p.w) {
        let stored = floats(load(VELOCITIES, index));
        let change = floats(load(KICKED, index)) - stored;
        let speed2 = squared(select(stored, stored + change * arguments.kick_fraction, is_finite(squared(change))));
        let pressure = pressure_of(index).x;
        moments = volume_of(p.w) * vec4f(1.0, speed2, pressure * pressure, 0.0);
        place = volume_of(p.w) * vec4f(unwrapped(p.xyz, image_of(index)), 0.0);
        atomicMax(&max_speed2, bitcast<u32>(speed2));
        if is_in_region(position_in_meters(index, p.xyz, arguments.fixed_point_unit)) { append_copy(index); }
    }
    moments = sum_over_group(thread, moments);
    place = sum_over_group(thread, place);
    if thread == 0u && index < control.status.count {
        outputs[2u * (index / THREADS)] = with_word(moments.xyz, atomicLoad(&max_speed2));
        outputs[2u * (index / THREADS) + 1u] = bitcast<vec4u>(place);
    }
}
