//! Generates the WGSL twin of a Rust struct, and lays out its values as WGSL does.
//!
//! WGSL aligns a vector of three to 16 bytes, so the `repr(C)` structs of `layout` cannot be copied as they are.

use crate::layout::MinimizerStep;
use crate::layout::fluid::{GaugeRegion, ObjectGrid, PressureGauge, SdfShape, SphObject, SphParams};

pub(super) trait Twin {
    fn wgsl_type() -> String;

    /// Appends the value, after any padding that it needs.
    fn write(&self, words: &mut Vec<u32>);
}

pub(super) trait TwinStruct: Twin {
    /// The members, each followed by a comma.
    fn members() -> String;

    fn write_members(&self, words: &mut Vec<u32>);

    fn declaration() -> String {
        format!("struct {} {{ {}}}\n", Self::wgsl_type(), Self::members())
    }
}

pub(super) fn align(words: &mut Vec<u32>) {
    words.resize(words.len().next_multiple_of(4), 0);
}

pub(super) fn to_words<T: Twin>(values: &[T]) -> Vec<u32> {
    let mut words = Vec::with_capacity(size_of_val(values) / 2);
    values.iter().for_each(|value| value.write(&mut words));
    words
}

pub(super) fn member<S, T: Twin>(name: &str, _: fn(&S) -> &T) -> String {
    format!("{name}: {}, ", T::wgsl_type())
}

pub(super) fn members_of<S, T: TwinStruct>(_: fn(&S) -> &T) -> String {
    T::members()
}

macro_rules! scalars {
    ($($scalar:ident),*) => {$(
        impl Twin for $scalar {
            fn wgsl_type() -> String {
                stringify!($scalar).into()
            }

            fn write(&self, words: &mut Vec<u32>) {
                words.push(bytemuck::cast(*self));
            }
        }

        impl Twin for [$scalar; 3] {
            fn wgsl_type() -> String {
                format!("vec3<{}>", stringify!($scalar))
            }

            fn write(&self, words: &mut Vec<u32>) {
                align(words);
                words.extend(bytemuck::cast::<_, [u32; 3]>(*self));
            }
        }
    )*};
}
scalars!(f32, u32, i32);

/// Each row becomes a column.
impl Twin for [[f32; 3]; 3] {
    fn wgsl_type() -> String {
        "mat3x3f".into()
    }

    fn write(&self, words: &mut Vec<u32>) {
        self.iter().for_each(|row| row.write(words));
        align(words);
    }
}

impl<const N: usize> Twin for [[f32; 4]; N] {
    fn wgsl_type() -> String {
        format!("array<vec4f, {N}>")
    }

    fn write(&self, words: &mut Vec<u32>) {
        align(words);
        words.extend(self.as_flattened().iter().map(|value| value.to_bits()));
    }
}

/// Gives a struct a twin with the listed fields, which must be all that it has. The members of a field that comes
/// first, as `..field;`, become the twin's own. A twin is aligned to 16 bytes, so one that is a member or an item of
/// an array must have a vector.
macro_rules! twin {
    ($name:ident { $(..$inner:ident;)? $($field:ident),* $(,)? }) => {
        impl $crate::portable::twin::Twin for $name {
            fn wgsl_type() -> String {
                stringify!($name).into()
            }

            fn write(&self, words: &mut Vec<u32>) {
                $crate::portable::twin::align(words);
                $crate::portable::twin::TwinStruct::write_members(self, words);
                $crate::portable::twin::align(words);
            }
        }

        impl $crate::portable::twin::TwinStruct for $name {
            fn members() -> String {
                [
                    $($crate::portable::twin::members_of(|own: &Self| &own.$inner),)?
                    $($crate::portable::twin::member(stringify!($field), |own: &Self| &own.$field),)*
                ]
                .concat()
            }

            fn write_members(&self, words: &mut Vec<u32>) {
                let Self { $($inner,)? $($field),* } = self;
                $($crate::portable::twin::TwinStruct::write_members($inner, words);)?
                $($crate::portable::twin::Twin::write($field, words);)*
            }
        }
    };
}
pub(super) use twin;

twin!(MinimizerStep { velocity_factor, force_factor, dt, max_speed });
twin!(SdfShape { center, kind, size, node_spacing, nodes, first_node });
twin!(ObjectGrid { origin, cells_per_length, counts, wraps });
twin!(PressureGauge { position, image, hydrostatic_gradient, blend });
twin!(GaugeRegion { center, axis, radius2, axial, radial });
twin!(SphObject {
    shape,
    axes,
    center,
    range2,
    velocity,
    role,
    angular_velocity,
    flags,
    acceleration,
    roughness,
    angular_acceleration,
    inlet,
    reaction,
    inflow_speed,
    relaxation_rate,
    inward_rate,
    seepage_pressure,
    openness,
    submergence,
    ambient_pressure,
    added_volume,
});
twin!(SphParams {
    gravity,
    hydrostatic_gravity,
    effective_gravity,
    fixed_point_unit,
    period,
    support_radius,
    density,
    bulk_modulus,
    cavitation_pressure,
    head,
    kernel_norm,
    gradient_norm,
    monaghan_viscosity,
    morris_viscosity,
    viscosity,
    wall_distance,
    no_slip_drag,
    max_wall_drag,
    capillary_suction,
    diffusivity,
    surface_tension,
    curvature_depth,
    shift_gain,
    shift_floor,
    shift_ceiling,
    max_shift,
    surface_shift,
    volume_relaxation,
    advection,
    speed_cap,
    clearance,
    kick_dt,
    dt,
    half_skin2,
    speed_limit2,
    pressure_limit,
    load_scale,
    work_scale,
    has_free_surface,
    has_air,
    object_count,
    first_tool,
    object_flags,
    loaded_flag,
    has_thin_solids,
    spacing,
    sums_walls,
    object_grid,
});
