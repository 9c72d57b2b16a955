// The 64-bit fixed-point sums of `SphReductions` and `FixedLoad`, each as two words of `control.sums`. They are
// integers, so the order of the additions cannot matter.

const MEAN_SCALE = 0x1p36f;
const WALL_SUMS = 64u;
const LOAD_WORDS = 15u;

// The number of each sum, or of the first of an array.
const REMOVED_VOLUME = 0u;
const WORK = 1u;
const FIRST_INLET = 2u;
const FIRST_WALL = FIRST_INLET + 2u * MAX_INLETS;
const FIRST_LOAD = FIRST_WALL + 3u * WALL_SUMS;

// The nearest integer, in two's complement with the lower word first.
fn to_words(term: f32) -> vec2u {
    let magnitude = round(abs(term));
    let high = floor(magnitude * 0x1p-32f);
    let words = vec2u(vec2f(fma(high, -0x1p32f, magnitude), high));
    return select(words, ~words + vec2u(1u, u32(words.x == 0u)), term < 0.0);
}

fn add_words(sum: u32, words: vec2u) {
    if all(words == vec2u()) { return; }
    let before = atomicAdd(&control.sums[2u * sum], words.x);
    let high = words.y + u32(before + words.x < before);
    if high != 0u { atomicAdd(&control.sums[2u * sum + 1u], high); }
}

fn accumulate(sum: u32, term: f32) { add_words(sum, to_words(term)); }

// A thread's terms for consecutive sums. `first` is 0 if it has none.
struct Terms {
    first: u32,
    values: array<f32, LOAD_WORDS>,
}

var<workgroup> group_first: atomic<u32>;
var<workgroup> group_words: array<atomic<u32>, 2u * LOAD_WORDS>;

// Adds the first `count` terms of each thread. Many threads compete for the sums of a large solid, so the workgroup
// first adds up those of one solid in its own memory. Every thread of the workgroup must call it.
fn accumulate_together(thread: u32, terms: ptr<function, Terms>, count: u32) {
    if thread == 0u { atomicStore(&group_first, 0u); }
    if thread < 2u * count { atomicStore(&group_words[thread], 0u); }
    workgroupBarrier();
    let first = (*terms).first;
    if first != 0u { atomicMax(&group_first, first); }
    workgroupBarrier();
    let chosen = atomicLoad(&group_first);
    for (var k = 0u; k < count && first != 0u; k++) {
        let words = to_words((*terms).values[k]);
        if first != chosen {
            add_words(first + k, words);
        } else if any(words != vec2u()) {
            let before = atomicAdd(&group_words[2u * k], words.x);
            atomicAdd(&group_words[2u * k + 1u], words.y + u32(before + words.x < before));
        }
    }
    workgroupBarrier();
    if thread < count {
        add_words(chosen + thread, vec2u(atomicLoad(&group_words[2u * thread]), atomicLoad(&group_words[2u * thread + 1u])));
    }
}
