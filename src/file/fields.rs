//! How the fields of a checkpoint are saved, and what is checked as they are read.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// A long vector of floats, as [`Packed`](super::packed::Packed).
pub(crate) mod packed {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::file::packed::Packed;

    pub fn serialize<'a, S: Serializer>(
        vector: impl IntoIterator<Item = &'a f64>,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        Packed::new(vector.into_iter().copied()).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, V: FromIterator<f64>>(
        input: D,
    ) -> Result<V, D::Error> {
        let vector = Packed::deserialize(input)?.unpack();
        vector.ok_or_else(|| Error::custom("a vector is shorter than its stated length"))
    }

    pub mod optional {
        use ndarray::Array1;

        use super::*;

        pub fn serialize<S: Serializer>(
            vector: &Option<Array1<f64>>,
            out: S,
        ) -> Result<S::Ok, S::Error> {
            vector.as_ref().map(|vector| Packed::new(vector.iter().copied())).serialize(out)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(
            input: D,
        ) -> Result<Option<Array1<f64>>, D::Error> {
            #[derive(Deserialize)]
            struct Vector(#[serde(with = "super")] Array1<f64>);
            Ok(Option::deserialize(input)?.map(|Vector(vector)| vector))
        }
    }
}

/// Reads a count, and refuses one so large that adding to it could overflow.
pub(crate) fn counter<'de, D: Deserializer<'de>, T: TryFrom<u64>>(input: D) -> Result<T, D::Error> {
    let count = u64::deserialize(input)?;
    let has_room = T::try_from(count.saturating_mul(16)).is_ok() && count < 1 << 59;
    let count = T::try_from(count).ok().filter(|_| has_room);
    count.ok_or_else(|| Error::custom("a count is impossibly large"))
}

/// Reads a number, and refuses it unless it is finite and not negative.
pub(crate) fn amount<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    crate::check::non_negative("an amount", f64::deserialize(input)?).map_err(Error::custom)
}
