//! Keeps the keys of a checkpoint apart from the names in the code.
//!
//! A run-time type that goes into a checkpoint has a *saved form*: a second type that serde reads and writes
//! in its place. [`saved_struct!`] and [`saved_enum!`] declare one from lines of the form
//! `"key in the file" => run_time_name: SavedType`. The compiler then insists on a line for every run-time
//! field and variant, and a rename changes only the right side of its line.
//!
//! Never change a key or a type here. A new field needs `#[serde(default)]`, since older files lack it.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::Range;

use glam::{DMat3, DVec3};
use serde::de::DeserializeOwned;
use serde::{Deserializer, Serialize, Serializer};

pub(crate) trait SavedForm: Serialize + DeserializeOwned {
    type RunTime;

    fn save(value: &Self::RunTime) -> Self;
    fn load(self) -> Self::RunTime;
}

/// `#[serde(with = "As::<SavedX>")]` reads and writes a field of type `X` in its saved form.
pub(crate) struct As<S>(PhantomData<S>);

impl<S: SavedForm> As<S> {
    pub(crate) fn serialize<T: Serializer>(value: &S::RunTime, serializer: T) -> Result<T::Ok, T::Error> {
        S::save(value).serialize(serializer)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<S::RunTime, D::Error> {
        S::deserialize(deserializer).map(S::load)
    }
}

/// Declares the saved form of a struct. A last line `..value` gives the run-time fields that are not saved.
macro_rules! saved_struct {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $saved:ident for $run_time:ident {
            $($(#[$field_attribute:meta])* $key:literal => $field:ident: $form:ty,)*
            $(..$rest:expr)?
        }
    ) => {
        $(#[$attribute])*
        #[derive(serde::Serialize, serde::Deserialize)]
        $visibility struct $saved {
            $($(#[$field_attribute])* #[serde(rename = $key)] $field: $form,)*
        }

        impl $crate::io::checkpoint::form::SavedForm for $saved {
            type RunTime = $run_time;

            fn save(value: &$run_time) -> Self {
                Self { $($field: <$form as $crate::io::checkpoint::form::SavedForm>::save(&value.$field),)* }
            }

            fn load(self) -> $run_time {
                $run_time { $($field: $crate::io::checkpoint::form::SavedForm::load(self.$field),)* $(..$rest)? }
            }
        }
    };
}

/// Declares the saved form of an enum. The fields of a tuple variant need names here, which are not saved.
macro_rules! saved_enum {
    (
        $visibility:vis enum $saved:ident for $run_time:ident {
            $(
                $key:literal => $variant:ident
                $({ $($field_key:literal => $field:ident: $form:ty),* })?
                $(($($item:ident: $item_form:ty),*))?,
            )*
        }
    ) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        $visibility enum $saved {
            $(
                #[serde(rename = $key)]
                $variant $({ $(#[serde(rename = $field_key)] $field: $form),* })? $(($($item_form),*))?,
            )*
        }

        impl $crate::io::checkpoint::form::SavedForm for $saved {
            type RunTime = $run_time;

            fn save(value: &$run_time) -> Self {
                match value {
                    $($run_time::$variant $({ $($field),* })? $(($($item),*))? => Self::$variant
                        $({ $($field: $crate::io::checkpoint::form::SavedForm::save($field)),* })?
                        $(($($crate::io::checkpoint::form::SavedForm::save($item)),*))?,)*
                }
            }

            fn load(self) -> $run_time {
                match self {
                    $(Self::$variant $({ $($field),* })? $(($($item),*))? => $run_time::$variant
                        $({ $($field: $crate::io::checkpoint::form::SavedForm::load($field)),* })?
                        $(($($crate::io::checkpoint::form::SavedForm::load($item)),*))?,)*
                }
            }
        }
    };
}

pub(crate) use {saved_enum, saved_struct};

/// For types that are their own saved form.
macro_rules! saved_as_is {
    ($($plain:ty),*) => {$(
        impl SavedForm for $plain {
            type RunTime = Self;

            fn save(value: &Self) -> Self {
                value.clone()
            }

            fn load(self) -> Self {
                self
            }
        }
    )*};
}

saved_as_is!(bool, u32, u64, usize, f32, f64, String, DVec3, DMat3, Range<usize>);
saved_as_is!(crate::base::statistics::BlockAverages);

impl<S: SavedForm, const N: usize> SavedForm for [S; N]
where
    Self: Serialize + DeserializeOwned,
{
    type RunTime = [S::RunTime; N];

    fn save(value: &Self::RunTime) -> Self {
        value.each_ref().map(S::save)
    }

    fn load(self) -> Self::RunTime {
        self.map(S::load)
    }
}

impl<S: SavedForm> SavedForm for Option<S> {
    type RunTime = Option<S::RunTime>;

    fn save(value: &Self::RunTime) -> Self {
        value.as_ref().map(S::save)
    }

    fn load(self) -> Self::RunTime {
        self.map(S::load)
    }
}

impl<S: SavedForm> SavedForm for Vec<S> {
    type RunTime = Vec<S::RunTime>;

    fn save(value: &Self::RunTime) -> Self {
        value.iter().map(S::save).collect()
    }

    fn load(self) -> Self::RunTime {
        self.into_iter().map(S::load).collect()
    }
}

impl<S: SavedForm> SavedForm for VecDeque<S> {
    type RunTime = VecDeque<S::RunTime>;

    fn save(value: &Self::RunTime) -> Self {
        value.iter().map(S::save).collect()
    }

    fn load(self) -> Self::RunTime {
        self.into_iter().map(S::load).collect()
    }
}

impl<A: SavedForm, B: SavedForm> SavedForm for (A, B) {
    type RunTime = (A::RunTime, B::RunTime);

    fn save((a, b): &Self::RunTime) -> Self {
        (A::save(a), B::save(b))
    }

    fn load(self) -> Self::RunTime {
        (self.0.load(), self.1.load())
    }
}
