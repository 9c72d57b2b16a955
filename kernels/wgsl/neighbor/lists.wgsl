// Builds a full neighbor list for each particle, in rising order of run and index. Passive particles do not list
// each other.
//
// Every list has room for `space.lines` lines. If one needs more, the rebuild fails with `BUFFER_FULL`, and the host
// grows the buffer and repeats it.

// The most particles in the cells around one, as on the other back ends.
const MAX_CANDIDATES = 65528u;

fn is_candidate(own: vec4u, other: vec4u) -> bool {
    return squared(offset_between(own.xyz, other.xyz)) < space.search_radius2 && (own.w & other.w & PASSIVE) == 0u;
}

// One thread per particle. It tests 32 candidates into a bit mask, and then appends those that passed, so that the
// threads of a subgroup seldom wait for each other.
@compute @workgroup_size(THREADS)
fn build_lists(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    if !is_rebuild_due() || index >= sorted_count() { return; }
    let staged = current(STAGED) * space.capacity;
    let own = columns[staged + index];
    let home = load(current(POSITIONS), index).xyz;
    let first = first_line(index);
    var line = vec4u();
    var listed = 0u;
    var candidates = 0u;
    for (var k = 0u; k < runs_around(); k++) {
        let run = run_around(home, k);
        candidates += run.end - run.begin;
        if candidates > MAX_CANDIDATES {
            raise_fault(HALO_OVERFLOW, id_of(index));
            break;
        }
        let leaves_copy = (own.w & AWAY) != 0u || any((run.wrap != vec3i()) & (space.copies != vec3u(1u)));
        for (var batch = run.begin; batch < run.end; batch += 32u) {
            let size = min(run.end - batch, 32u);
            var mask = 0u;
            var seen = 0u;
            // This reads up to three items past the run, which the columns have.
            for (var bit = 0u; bit < size; bit += 4u) {
                let a = columns[staged + batch + bit];
                let b = columns[staged + batch + bit + 1u];
                let c = columns[staged + batch + bit + 2u];
                let d = columns[staged + batch + bit + 3u];
                let four = select(0u, 1u, is_candidate(own, a)) | select(0u, 2u, is_candidate(own, b))
                    | select(0u, 4u, is_candidate(own, c)) | select(0u, 8u, is_candidate(own, d));
                mask |= four << bit;
                seen |= a.w | b.w | c.w | d.w;
            }
            mask &= 0xffffffffu >> (32u - size);
            if index - batch < 32u { mask &= ~(1u << (index - batch)); }
            let may_have_aliases = leaves_copy || (seen & AWAY) != 0u;
            for (; mask != 0u; mask &= mask - 1u) {
                let other = batch + firstTrailingBit(mask);
                if may_have_aliases && !is_in_grid_copy(other, image_of(index) + run.wrap) { continue; }
                line = vec4u(line.yzw, other);
                listed++;
                if listed % 4u == 0u && listed <= 4u * space.lines { lists[first + 8u * listed - 32u] = line; }
            }
        }
    }
    let lines = (listed + 3u) / 4u;
    if lines > space.lines {
        atomicOr(&control.status.pending_faults, BUFFER_FULL);
        atomicMax(&control.status.max_lines, lines);
    } else if listed % 4u != 0u {
        for (; listed % 4u != 0u; listed++) { line = vec4u(line.yzw, padding()); }
        lists[first + 8u * listed - 32u] = line;
    }
    store(REFERENCES, index, vec4u(home, lines));
}

// One thread: publishes the result of a rebuild.
@compute @workgroup_size(1)
fn finish_rebuild() {
    if !is_rebuild_due() { return; }
    control.status.count = sorted_count();
    control.status.fault = atomicLoad(&control.status.pending_faults);
    if control.status.fault != 0u { return; }
    control.status.rebuilds++;
    atomicStore(&control.status.stale, 0u);
    atomicStore(&control.status.past_half_skin, 0u);
}
