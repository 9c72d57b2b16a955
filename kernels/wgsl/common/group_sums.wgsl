// Sums floats over a workgroup in a fixed order, so that the result is the same in every run.

var<workgroup> group_terms: array<vec4f, THREADS>;

// Every thread of the workgroup must call it. Only the first gets the sum.
fn sum_over_group(thread: u32, term: vec4f) -> vec4f {
    workgroupBarrier();
    group_terms[thread] = term;
    for (var width = THREADS / 4u; width > 1u; width /= 4u) {
        workgroupBarrier();
        if thread < width {
            group_terms[thread] = (group_terms[thread] + group_terms[thread + width])
                + (group_terms[thread + 2u * width] + group_terms[thread + 3u * width]);
        }
    }
    workgroupBarrier();
    if thread > 0u { return vec4f(); }
    return group_terms[0] + group_terms[1];
}
