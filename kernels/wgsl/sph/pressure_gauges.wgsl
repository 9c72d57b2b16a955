// Pressure gauges, sampled at every step. CPU twin: `engine/src/sph/cpu/pressure_gauges.rs`.

struct Control { status: Status }

@group(1) @binding(0) var<uniform> gauge_count: u32;
@group(1) @binding(2) var<storage> gauges: array<PressureGauge>;
@group(1) @binding(4) var<storage, read_write> readings: array<vec2f>;

// A workgroup takes one gauge, and four of its threads each run of the particles around that.
@compute @workgroup_size(THREADS)
fn sample_pressure(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let which = thread_index(id) / THREADS;
    var sums = vec4f();
    if which < gauge_count && thread / 4u < runs_around() {
        let gauge = gauges[which];
        let scaled = to_scaled(gauge.position);
        let run = run_around(gauge.position, thread / 4u);
        for (var index = run.begin + thread % 4u; index < run.end; index += 4u) {
            let p = load(POSITIONS, index);
            let d = offset_between(to_scaled(p.xyz), scaled);
            let t = 1.0 - length(d);
            if !is_fluid(p.w) || t <= 0.0 || !is_in_grid_copy(index, gauge.image + run.wrap) { continue; }
            let weight = volume_of(p.w) * t * t * t * t * (5.0 - 4.0 * t);
            sums += weight * vec4f(1.0, pressure_of(index).x - dot(gauge.hydrostatic_gradient, d), 0.0, 0.0);
        }
    }
    sums = sum_over_group(thread, sums);
    if which < gauge_count && thread == 0u { readings[which] += gauges[which].blend * (sums.xy - readings[which]); }
}
