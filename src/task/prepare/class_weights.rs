//! Makes the mistakes on some labels count for more.

use std::str::FromStr;

use crate::cluster::Cluster;
use crate::data::Vocabulary;
use crate::task::corpus::encoded::EncodedExample;
use crate::{Error, Result, check};

/// A factor on the loss of each true label. Its text is `balanced`, or a list such as `B-PER=2,O=0.5`.
///
/// A row of a table gets its label's factor as its weight. In a sequence the factor scales the cost
/// of missing that label, so the log loss, which has no costs, cannot use it.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassWeights(Option<Vec<(String, f64)>>);

impl ClassWeights {
    /// In inverse proportion to each label's frequency, with a mean of 1 over the items.
    pub fn balanced() -> Self {
        Self(None)
    }

    /// These factors, which may be 0, and 1 for every other label.
    pub fn new(weights: impl IntoIterator<Item = (impl Into<String>, f64)>) -> Result<Self> {
        let checked = |(label, weight): (_, f64)| {
            Ok((Into::into(label), check::non_negative("a class weight", weight)?))
        };
        weights.into_iter().map(checked).collect::<Result<_>>().map(Some).map(Self)
    }

    /// The factors that were given, unless they are balanced.
    pub(crate) fn named(&self) -> Option<&[(String, f64)]> {
        self.0.as_deref()
    }

    /// The factor of each label.
    pub(super) fn of(
        &self,
        labels: &Vocabulary,
        examples: &[EncodedExample],
        cluster: Option<&Cluster>,
    ) -> Result<Vec<f64>> {
        let Some(named) = &self.0 else {
            let mut counts = vec![0.0; labels.len()];
            for EncodedExample { labels, copies, .. } in examples {
                labels.iter().for_each(|&label| counts[label] += copies);
            }
            cluster.map_or(Ok(()), |cluster| cluster.sum(&mut counts))?;
            let mean = counts.iter().sum::<f64>()
                / counts.iter().filter(|&&count| count > 0.0).count() as f64;
            return Ok(counts
                .iter()
                .map(|&count| if count > 0.0 { mean / count } else { 1.0 })
                .collect());
        };
        let mut factors = vec![1.0; labels.len()];
        for (label, weight) in named {
            let place =
                labels.find(label).or_else(|| labels.find(&label.parse::<f64>().ok()?.to_string()));
            factors[place.ok_or_else(|| {
                Error::InvalidOptions(format!(
                    "`{label}` has a class weight, but is no label of the data"
                ))
            })?] = *weight;
        }
        if factors.iter().all(|&factor| factor == 0.0) {
            return Err(Error::InvalidOptions("every class has a weight of 0".into()));
        }
        Ok(factors)
    }
}

impl FromStr for ClassWeights {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "balanced" {
            return Ok(Self::balanced());
        }
        // A label may hold commas and equals signs, so an entry runs until it ends in a number.
        let (mut entries, mut start) = (Vec::new(), 0);
        for end in text.match_indices(',').map(|(end, _)| end).chain([text.len()]) {
            if let Some((label, Ok(weight))) = text[start..end]
                .rsplit_once('=')
                .map(|(label, weight)| (label, weight.trim().parse()))
            {
                entries.push((label.trim(), weight));
                start = end + 1;
            }
        }
        if start <= text.len() {
            return Err(Error::InvalidOptions(format!(
                "`{}` is not LABEL=WEIGHT, and the whole is not `balanced`",
                &text[start..]
            )));
        }
        Self::new(entries)
    }
}
