// The global thermostats, Bussi and Nosé-Hoover, which one thread runs at the end of a step.
// CPU twin, with the method and the references: `engine/src/md/integrate/thermostat.rs`.
#pragma once
#include "md/totals.cuh"

enum ThermostatKind : u32 { NO_THERMOSTAT, LANGEVIN, BUSSI, NOSE_HOOVER };

constexpr int NOSE_HOOVER_CHAIN = 3;

struct ThermostatParams {
    double degrees_of_freedom, total_mass, coupling_time, decay;
    u32 kind, free_axes, flow_axes, unused;
};

// Returns `v` without its components along a driven flow, which the thermostat must leave alone.
DEVICE float3 across_flow(const ThermostatParams& thermostat, float3 v) {
    return make_float3(thermostat.flow_axes & 1 ? 0 : v.x, thermostat.flow_axes & 2 ? 0 : v.y,
                       thermostat.flow_axes & 4 ? 0 : v.z);
}

struct ThermostatDraw {
    double temperature, normal, chi2;
};

struct PendingUpdate {
    float scale_minus_one, offset[3], kick;
};

DEVICE double bussi_scale(const ThermostatParams& thermostat, ThermostatDraw draw, double kinetic) {
    double share = (1 - thermostat.decay) * draw.temperature / (2 * kinetic);
    double along = sqrt(thermostat.decay) + draw.normal * sqrt(share);
    return sqrt(along * along + share * draw.chi2);
}

DEVICE double nose_hoover_scale(const ThermostatParams& thermostat, double temperature, double kinetic,
                                double dt, double (&chain)[NOSE_HOOVER_CHAIN]) {
    double rate2 = 1 / (thermostat.coupling_time * thermostat.coupling_time);
    auto advance_link = [&](int link) {
        double drive = link == 0   ? rate2 * (2 * kinetic / (thermostat.degrees_of_freedom * temperature) - 1)
                       : link == 1 ? thermostat.degrees_of_freedom * chain[0] * chain[0] - rate2
                                   : chain[link - 1] * chain[link - 1] - rate2;
        double drag = link + 1 < NOSE_HOOVER_CHAIN ? exp(-dt / 4 * chain[link + 1]) : 1;
        chain[link] = (chain[link] * drag + dt / 2 * drive) * drag;
    };
#pragma unroll
    for (int link = NOSE_HOOVER_CHAIN - 1; link >= 0; link--) advance_link(link);
    double scale = exp(-dt * chain[0]);
    kinetic *= scale * scale;
#pragma unroll
    for (int link = 0; link < NOSE_HOOVER_CHAIN; link++) advance_link(link);
    return scale;
}

// Computes the velocity scale factor and stores it in `pending`, for the next step to apply.
DEVICE void compute_thermostat_scale(const ThermostatParams& thermostat, ThermostatDraw draw,
                                     const StepSums<double>& sums, double dt,
                                     double (&chain)[NOSE_HOOVER_CHAIN], PendingUpdate& pending) {
    double drift[3], thermal = sums.kinetic;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        drift[axis] = thermostat.free_axes >> axis & 1 ? sums.momentum[axis] / thermostat.total_mass : 0;
        thermal -= drift[axis] * sums.momentum[axis] / 2;
    }
    double kinetic = fmax(thermal - sums.excess, thermal / 2), scale = 1;
    if (kinetic > 0) {
        scale = thermostat.kind == BUSSI
                    ? bussi_scale(thermostat, draw, kinetic)
                    : nose_hoover_scale(thermostat, draw.temperature, kinetic, dt, chain);
    }
    pending.scale_minus_one = scale - 1;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) pending.offset[axis] = (1 - scale) * drift[axis];
}
