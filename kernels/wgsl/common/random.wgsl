// The counter-based generator Philox4x32-10. CPU twin, with the reference: `engine/src/base/random.rs`.

const PURPOSE_LANGEVIN = 0u;

// `seed` and `step` have their lower word first.
fn philox(seed: vec2u, step: vec2u, id: u32, purpose: u32) -> vec4u {
    let factors = vec3u(0xD2511F53u, 0xCD9E8D57u, 0u);
    var c = vec4u(step, id, purpose);
    var key = seed;
    for (var turn = 0; turn < 10; turn++) {
        let high = multiply_high(factors, c.xzz);
        let low = factors * c.xzz;
        c = vec4u(high.y ^ c.y ^ key.x, low.y, high.x ^ c.w ^ key.y, low.x);
        key += vec2u(0x9E3779B9u, 0xBB67AE85u);
    }
    return c;
}

// Three standard normal variates, by the Box-Muller transform.
fn normals(bits: vec4u) -> vec3f {
    let radii = sqrt(max(-2.0 * log((vec2f(bits.xz) + 0.5) * 0x1p-32f), vec2f()));
    let angles = vec2f(bitcast<vec2i>(bits.yw)) * (3.14159265 * 0x1p-31f);
    return radii.xxy * vec3f(cos(angles.x), sin(angles.x), cos(angles.y));
}
