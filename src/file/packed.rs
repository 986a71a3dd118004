//! Serialises long vectors of floats as bytes, without their zeros. Use it as `#[serde(with)]`.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

/// The length, one bit for each entry that is not +0, and those entries in little-endian order.
#[derive(Serialize, Deserialize)]
struct Packed(usize, ByteBuf, ByteBuf);

impl Packed {
    fn new<'a>(vector: impl IntoIterator<Item = &'a f64>) -> Self {
        let (mut len, mut mask, mut values) = (0, ByteBuf::new(), ByteBuf::new());
        for value in vector {
            if len % 8 == 0 {
                mask.push(0);
            }
            if value.to_bits() != 0 {
                mask[len / 8] |= 1 << (len % 8);
                values.extend(value.to_le_bytes());
            }
            len += 1;
        }
        Self(len, mask, values)
    }

    fn unpack<T: From<Vec<f64>>, E: Error>(self) -> Result<T, E> {
        let Self(len, mask, values) = self;
        let mut values = values.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
        let entry = |index: usize| match mask.get(index / 8)? >> (index % 8) & 1 {
            0 => Some(0.0),
            _ => values.next(),
        };
        let vector: Option<Vec<f64>> = (0..len).map(entry).collect();
        vector.map(T::from).ok_or_else(|| E::custom("a vector is shorter than its stated length"))
    }
}

pub(crate) fn serialize<'a, T, S: Serializer>(vector: &'a T, out: S) -> Result<S::Ok, S::Error>
where
    &'a T: IntoIterator<Item = &'a f64>,
{
    Packed::new(vector).serialize(out)
}

pub(crate) fn deserialize<'de, T: From<Vec<f64>>, D: Deserializer<'de>>(
    input: D,
) -> Result<T, D::Error> {
    Packed::deserialize(input)?.unpack()
}

pub(crate) mod optional {
    use ndarray::Array1;

    use super::*;

    pub fn serialize<S: Serializer>(
        vector: &Option<Array1<f64>>,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        vector.as_ref().map(Packed::new).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        input: D,
    ) -> Result<Option<Array1<f64>>, D::Error> {
        Option::<Packed>::deserialize(input)?.map(Packed::unpack).transpose()
    }
}
