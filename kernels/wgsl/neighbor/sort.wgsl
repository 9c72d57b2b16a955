// Sorts the particles by (bin, id), wraps them onto the cell grid, and drops those marked as removed.
// CUDA twin: `cuda/neighbor/sort.cuh`.
//
// It is a counting sort. Atomics give out only provisional ranks; the final order does not depend on them. No shader
// here changes anything unless the lists are stale, so the host can queue a rebuild without knowing whether one is due.

const MAX_IMAGE = 1048576;
const NO_BIN = 0xffffffffu;
const COUNTS_PER_THREAD = 16u;
const CHUNK_BINS = THREADS * COUNTS_PER_THREAD;

// The sort's temporary columns. They borrow the list buffer, whose contents are stale.
const BIN_RANKS = 0u; // by old index: the bin, and the provisional rank within it
const ORDER = 1u;     // by provisional index: the old index, the id and the bin
const SORTED = 2u;    // four columns, by new index

struct Control { status: Status }

fn scratch(column: u32, index: u32) -> u32 { return column * space.capacity + index; }
fn chunk_sum(chunk: u32) -> u32 { return 2u * space.padded_bins + chunk; }
fn is_rebuild_due() -> bool { return atomicLoad(&control.status.stale) != 0u && control.status.fault == 0u; }
fn sorted_count() -> u32 { return bin_start(space.padded_bins - 1u); }

// One thread per particle: wraps it onto the grid and counts it into its bin.
@compute @workgroup_size(THREADS)
fn count_bins(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    if !is_rebuild_due() || index >= control.status.count { return; }
    let p = load(current(POSITIONS), index);
    if p.w == REMOVED {
        lists[scratch(BIN_RANKS, index)] = vec4u(NO_BIN);
        return;
    }
    let fixed = wrapped(p.xyz);
    if any(fixed != p.xyz) {
        let image = image_of(index) + wraps_of(p.xyz);
        store(IMAGES, index, vec4u(bitcast<vec3u>(image), 0u));
        store(current(POSITIONS), index, vec4u(fixed, p.w));
        if any((space.copies == vec3u()) & (abs(image) >= vec3i(MAX_IMAGE))) { raise_fault(ESCAPED, id_of(index)); }
    }
    let row = (fixed.z >> space.bits.z) * space.cells.y + (fixed.y >> space.bits.y);
    let bin = row * (space.cells.x << BIN_BITS) + (fixed.x >> (space.bits.x - BIN_BITS));
    lists[scratch(BIN_RANKS, index)] = vec4u(bin, atomicAdd(&counters[bin], 1u), 0u, 0u);
}

var<workgroup> thread_sums: array<u32, THREADS>;
var<workgroup> group_total: atomic<u32>;

// Every thread of the workgroup must call it.
fn total_over_group(thread: u32, term: u32) -> u32 {
    if thread == 0u { atomicStore(&group_total, 0u); }
    workgroupBarrier();
    if term > 0u { atomicAdd(&group_total, term); }
    workgroupBarrier();
    return atomicLoad(&group_total);
}

// One workgroup per chunk of bins: totals its counts.
@compute @workgroup_size(THREADS)
fn sum_chunks(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let chunk = thread_index(id) / THREADS;
    let is_due = is_rebuild_due() && chunk * CHUNK_BINS < space.padded_bins;
    var sum = 0u;
    if is_due {
        for (var k = 0u; k < COUNTS_PER_THREAD; k++) {
            sum += atomicLoad(&counters[chunk * CHUNK_BINS + k * THREADS + thread]);
        }
    }
    let total = total_over_group(thread, sum);
    if is_due && thread == 0u { atomicStore(&counters[chunk_sum(chunk)], total); }
}

// One workgroup per chunk of bins: writes each bin's first index, and clears its count for the next rebuild.
@compute @workgroup_size(THREADS)
fn start_bins(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let chunk = thread_index(id) / THREADS;
    let is_due = is_rebuild_due() && chunk * CHUNK_BINS < space.padded_bins;
    let first = thread_index(id) * COUNTS_PER_THREAD;
    var earlier = 0u;
    var own = 0u;
    if is_due {
        for (var other = thread; other < chunk; other += THREADS) { earlier += atomicLoad(&counters[chunk_sum(other)]); }
        for (var k = 0u; k < COUNTS_PER_THREAD; k++) { own += atomicLoad(&counters[first + k]); }
    }
    thread_sums[thread] = own;
    var start = total_over_group(thread, earlier);
    if !is_due { return; }
    for (var other = 0u; other < thread; other++) { start += thread_sums[other]; }
    for (var k = 0u; k < COUNTS_PER_THREAD; k++) {
        atomicStore(&counters[space.padded_bins + first + k], start);
        let count = atomicLoad(&counters[first + k]);
        if count > 0u { atomicStore(&counters[first + k], 0u); }
        start += count;
    }
}

// One thread per particle: enters it in its bin, at its provisional rank.
@compute @workgroup_size(THREADS)
fn scatter_to_bins(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    if !is_rebuild_due() || index >= control.status.count { return; }
    let bin_rank = lists[scratch(BIN_RANKS, index)];
    if bin_rank.x == NO_BIN { return; }
    lists[scratch(ORDER, bin_start(bin_rank.x) + bin_rank.y)] = vec4u(index, id_of(index), bin_rank.x, 0u);
}

// One thread per particle: ranks it by id within its bin, and copies it to that place in the temporary columns.
@compute @workgroup_size(THREADS)
fn reorder(@builtin(global_invocation_id) thread: vec3u) {
    let provisional = thread_index(thread);
    if !is_rebuild_due() || provisional >= sorted_count() { return; }
    let entry = lists[scratch(ORDER, provisional)];
    let first = bin_start(entry.z);
    let end = bin_start(entry.z + 1u);
    var index = provisional;
    // A fuller bin stops the run in `build_lists`.
    if end - first <= MAX_CANDIDATES {
        index = first;
        for (var other = first; other < end; other++) { index += u32(lists[scratch(ORDER, other)].y < entry.y); }
    }
    lists[scratch(SORTED, index)] = load(current(POSITIONS), entry.x);
    lists[scratch(SORTED + 1u, index)] = load(VELOCITIES, entry.x);
    lists[scratch(SORTED + 2u, index)] = load(IMAGES, entry.x);
    lists[scratch(SORTED + 3u, index)] = load(EXTRA, entry.x);
}

// One thread per particle: copies it back from the temporary columns, and stages its position.
@compute @workgroup_size(THREADS)
fn copy_back(@builtin(global_invocation_id) thread: vec3u) {
    let index = thread_index(thread);
    if !is_rebuild_due() || index >= sorted_count() { return; }
    let p = lists[scratch(SORTED, index)];
    let image = lists[scratch(SORTED + 2u, index)];
    let is_away = any((image.xyz != vec3u()) & (space.copies != vec3u(1u)));
    store(current(POSITIONS), index, p);
    store(current(STAGED), index, vec4u(to_scaled(p.xyz), (p.w % (2u * MAX_SPECIES)) | select(0u, AWAY, is_away)));
    store(VELOCITIES, index, lists[scratch(SORTED + 1u, index)]);
    store(IMAGES, index, image);
    store(EXTRA, index, lists[scratch(SORTED + 3u, index)]);
}
