//! Numbers in `f64` that carry a bound on how far the same calculation in `f32` can be from them.
//!
//! This is running error analysis (Higham, Accuracy and Stability of Numerical Algorithms, §3.3): each
//! operation passes on the errors of its operands, and adds one `f32` rounding of its result.

use std::iter::Sum;
use std::ops::{Add, Div, Mul, Sub};

use glam::DVec3;

/// The relative error of one operation. It is two half-ulps, to allow for the GPU's fast division and root.
pub const ROUNDING: f64 = f32::EPSILON as f64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Real {
    pub value: f64,
    pub error: f64,
}

impl From<f64> for Real {
    fn from(value: f64) -> Self {
        Self::rounded(value, 0.0)
    }
}

impl Real {
    fn rounded(value: f64, error: f64) -> Self {
        Self { value, error: error + ROUNDING * value.abs() }
    }

    pub fn give_or_take(self, error: f64) -> Self {
        Self { value: self.value, error: self.error + error }
    }

    pub fn give_or_take_fraction(self, fraction: f64) -> Self {
        self.give_or_take(fraction * self.value.abs())
    }

    /// Applies a function that never decreases, and that may have steps.
    pub fn map_monotone(self, function: impl Fn(f64) -> f64) -> Self {
        let value = function(self.value);
        let above = function(self.value + self.error) - value;
        let below = value - function(self.value - self.error);
        Self { value, error: above.max(below) }
    }

    pub fn clamp(self, low: f64, high: f64) -> Self {
        self.map_monotone(|x| x.clamp(low, high))
    }

    pub fn at_least(self, low: f64) -> Self {
        self.clamp(low, f64::INFINITY)
    }

    pub fn at_most(self, high: f64) -> Self {
        self.clamp(f64::NEG_INFINITY, high)
    }

    pub fn floor(self) -> Self {
        self.map_monotone(f64::floor)
    }

    /// 1 if positive and 0 if not, give or take 1 where rounding could decide.
    pub fn is_positive(self) -> Self {
        self.map_monotone(|x| f64::from(x > 0.0))
    }

    pub fn sqrt(self) -> Self {
        self.map_monotone(|x| x.max(0.0).sqrt()).give_or_take_fraction(ROUNDING)
    }

    pub fn powi(self, power: u32) -> Self {
        (1..power).fold(self, |product, _| product * self)
    }
}

impl<T: Into<Real>> Add<T> for Real {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let other = other.into();
        Self::rounded(self.value + other.value, self.error + other.error)
    }
}

impl<T: Into<Real>> Sub<T> for Real {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        let other = other.into();
        Self::rounded(self.value - other.value, self.error + other.error)
    }
}

impl<T: Into<Real>> Mul<T> for Real {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        let other = other.into();
        let error = self.error * (other.value.abs() + other.error) + other.error * self.value.abs();
        Self::rounded(self.value * other.value, error)
    }
}

impl<T: Into<Real>> Div<T> for Real {
    type Output = Self;

    fn div(self, other: T) -> Self {
        let other = other.into();
        let value = self.value / other.value;
        Self::rounded(value, (self.error + other.error * value.abs()) / other.value.abs())
    }
}

/// The back ends add neighbors in an order of their own. The roundings of n terms in any order grow as √n,
/// each in proportion to a partial sum (Higham, §4.5).
impl Sum for Real {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        let mut sum = Self::default();
        let mut magnitude = 0.0;
        let mut count = 0.0_f64;
        for term in terms {
            sum = Self { value: sum.value + term.value, error: sum.error + term.error };
            magnitude += term.value.abs();
            count += 1.0;
        }
        sum.give_or_take(ROUNDING * count.sqrt() * magnitude)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Vector(pub [Real; 3]);

impl From<DVec3> for Vector {
    fn from(vector: DVec3) -> Self {
        Self(vector.to_array().map(Real::from))
    }
}

impl Vector {
    fn from_fn(component: impl Fn(usize) -> Real) -> Self {
        Self([0, 1, 2].map(component))
    }

    pub fn give_or_take(self, error: f64) -> Self {
        Self(self.0.map(|component| component.give_or_take(error)))
    }

    pub fn dot(self, other: impl Into<Self>) -> Real {
        let (a, b) = (self.0, other.into().0);
        a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    }

    pub fn cross(self, other: Self) -> Self {
        let (a, b) = (self.0, other.0);
        Self::from_fn(|k| a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3])
    }

    pub fn length(self) -> Real {
        self.dot(self).sqrt()
    }

    pub fn normalize_or_zero(self) -> Self {
        let length = self.length();
        if length.value > 2.0 * length.error {
            self / length
        } else {
            Self::default().give_or_take(f64::from(length.error > 0.0))
        }
    }
}

impl<T: Into<Vector>> Add<T> for Vector {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let other = other.into();
        Self::from_fn(|k| self.0[k] + other.0[k])
    }
}

impl<T: Into<Vector>> Sub<T> for Vector {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        let other = other.into();
        Self::from_fn(|k| self.0[k] - other.0[k])
    }
}

impl<T: Into<Real>> Mul<T> for Vector {
    type Output = Self;

    fn mul(self, factor: T) -> Self {
        let factor = factor.into();
        Self(self.0.map(|component| component * factor))
    }
}

impl<T: Into<Real>> Div<T> for Vector {
    type Output = Self;

    fn div(self, divisor: T) -> Self {
        let divisor = divisor.into();
        Self(self.0.map(|component| component / divisor))
    }
}

impl Sum for Vector {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        let terms: Vec<_> = terms.collect();
        Self::from_fn(|k| terms.iter().map(|term| term.0[k]).sum())
    }
}
