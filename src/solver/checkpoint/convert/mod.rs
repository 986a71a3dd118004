//! Converts between the live structs and their [saved form](super::v1).
//!
//! Each conversion names every field of both, so a solver that changes fails to compile here, and
//! never changes the format. Restoring checks what a value can tell about itself. Whether it fits
//! the problem is checked by the solver, which alone sees both.

use ndarray::Array1;

use crate::file::packed::Packed;
use crate::weights::sweep;
use crate::{Error, Result};

/// The saved form of `Live`.
pub(crate) trait Saved<Live> {
    fn save(live: &Live) -> Self;
    fn restore(self) -> Result<Live>;
}

/// Converts structs whose fields have the same names. A field after `same` is cloned, and one after
/// `fresh` is not saved. The restored value must pass the `check`.
macro_rules! by_field {
    ($saved:ident => $live:ident { $($field:ident),* } $(same { $($same:ident),+ })?
        $(fresh { $($fresh:ident),+ })? $(check $check:expr)?) => {
        impl Saved<$live> for v1::$saved {
            fn save(live: &$live) -> Self {
                Self {
                    $($field: Saved::save(&live.$field),)*
                    $($($same: live.$same.clone(),)+)?
                }
            }

            fn restore(self) -> crate::Result<$live> {
                let live = $live {
                    $($field: self.$field.restore()?,)*
                    $($($same: self.$same,)+)?
                    $($($fresh: Default::default(),)+)?
                };
                $(super::require($check(&live), stringify!($saved))?;)?
                Ok(live)
            }
        }
    };
}

/// Implements serde's traits for a public type, through its saved form.
macro_rules! serde_through {
    ($saved:ident => $live:ident $(<$generic:ident>)?) => {
        impl$(<$generic>)? serde::Serialize for $live$(<$generic>)? {
            fn serialize<O: serde::Serializer>(&self, out: O) -> Result<O::Ok, O::Error> {
                v1::$saved::save(self).serialize(out)
            }
        }

        impl<'de, $($generic)?> serde::Deserialize<'de> for $live$(<$generic>)? {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                v1::$saved::deserialize(input)?.restore().map_err(serde::de::Error::custom)
            }
        }
    };
}

mod dual;
mod outer;
mod primal;
mod run;

fn require(is_sound: bool, record: &str) -> Result<()> {
    if is_sound { Ok(()) } else { Err(impossible(record)) }
}

fn impossible(record: &str) -> Error {
    Error::Unsupported(format!("its `{record}` holds impossible values"))
}

/// Whether `value` could be a count or a size.
fn is_amount(value: f64) -> bool {
    (0.0..f64::INFINITY).contains(&value)
}

/// Counters, which must have room left to count.
macro_rules! counters {
    ($($type:ty),+) => {$(
        impl Saved<$type> for $type {
            fn save(live: &$type) -> Self {
                *live
            }

            fn restore(self) -> Result<$type> {
                require(self < <$type>::MAX / 2, "counter").map(|()| self)
            }
        }
    )+};
}

counters!(u32, u64, usize);

impl<Live, S: Saved<Live>> Saved<Option<Live>> for Option<S> {
    fn save(live: &Option<Live>) -> Self {
        live.as_ref().map(S::save)
    }

    fn restore(self) -> Result<Option<Live>> {
        self.map(S::restore).transpose()
    }
}

impl<Live, S: Saved<Live>> Saved<Vec<Live>> for Vec<S> {
    fn save(live: &Vec<Live>) -> Self {
        live.iter().map(S::save).collect()
    }

    fn restore(self) -> Result<Vec<Live>> {
        self.into_iter().map(S::restore).collect()
    }
}

impl Saved<Vec<f64>> for Packed {
    fn save(live: &Vec<f64>) -> Self {
        Self::new(live)
    }

    fn restore(self) -> Result<Vec<f64>> {
        self.unpack().ok_or(Error::Unsupported("a vector is shorter than its stated length".into()))
    }
}

impl Saved<Array1<f64>> for Packed {
    fn save(live: &Array1<f64>) -> Self {
        Self::new(sweep::slice(live))
    }

    fn restore(self) -> Result<Array1<f64>> {
        Saved::<Vec<f64>>::restore(self).map(Array1::from)
    }
}
