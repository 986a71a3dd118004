//! Hard constraints on a prediction: the scheme of chunk tags, and pinned labels.

use crate::data::{Scheme, Sentence};
use crate::task::{Predictor, TaskKind};
use crate::{Error, Result};

/// What a scheme forbids among one model's labels.
#[derive(Clone, Debug)]
pub(crate) struct Forbidden {
    scheme: Scheme,
    /// Labels that may not come first, and labels that may not come last.
    ends: [Vec<usize>; 2],
    /// Places in a matrix of transitions.
    transitions: Vec<usize>,
}

impl Predictor {
    /// The scheme of chunk tags in its training data. Unless [told otherwise](crate::task::Decoding::without_scheme),
    /// it gives only sequences that are legal in it.
    pub fn scheme(&self) -> Option<Scheme> {
        self.rules.as_ref().map(|rules| rules.scheme)
    }

    /// Takes up `scheme`, unless its labels would then have no legal sequence of some length.
    pub(crate) fn keep_to(&mut self, scheme: Option<Scheme>) {
        let label = |place| Some(self.labels.name(place));
        let width = self.labels.len();
        let can_repeat = |scheme: &Scheme| {
            let may = |previous, next| scheme.allows(previous, next);
            (0..width).map(label).any(|own| may(None, own) && may(own, own) && may(own, None))
        };
        self.rules = scheme.filter(can_repeat).map(|scheme| {
            let illegal = |len: usize, pair: &dyn Fn(usize) -> [Option<usize>; 2]| {
                let is_illegal = |&place: &usize| {
                    let [previous, next] = pair(place).map(|place| place.and_then(label));
                    !scheme.allows(previous, next)
                };
                (0..len).filter(is_illegal).collect()
            };
            let ends = [
                illegal(width, &|first| [None, Some(first)]),
                illegal(width, &|last| [Some(last), None]),
            ];
            Forbidden {
                scheme,
                ends,
                transitions: illegal(width * width, &|place| {
                    [Some(place / width), Some(place % width)]
                }),
            }
        });
    }

    /// Sets the scores of all that the scheme forbids in a sequence of `len` items to −∞.
    pub(crate) fn apply_scheme(&self, len: usize, scores: &mut [f64]) {
        let Some(Forbidden { ends, transitions: illegal, .. }) = &self.rules else { return };
        let width = self.labels.len();
        let (labels, transitions) = scores.split_at_mut(len * width);
        let forbid = |scores: &mut [f64], places: &[usize]| {
            places.iter().for_each(|&place| scores[place] = f64::NEG_INFINITY)
        };
        forbid(labels, &ends[0]);
        forbid(&mut labels[(len - 1) * width..], &ends[1]);
        transitions.chunks_exact_mut(width * width).for_each(|matrix| forbid(matrix, illegal));
    }

    /// The part scores of a sentence that has items, with −∞ for all that is forbidden.
    pub(super) fn allowed_scores(
        &self,
        sentence: &Sentence,
        keeps_scheme: bool,
    ) -> Result<Vec<f64>> {
        let (mut scores, width) = (self.scores(sentence)?, self.labels.len());
        if keeps_scheme {
            self.apply_scheme(sentence.len(), &mut scores);
        }
        for (position, label) in &sentence.pins {
            if self.kind == TaskKind::Multilabel {
                return Err(Error::Unsupported("labels cannot be pinned in a set".into()));
            }
            let unknown = || {
                Error::Unsupported(format!(
                    "`{label}` is pinned to item {}, but is no label of the model",
                    position + 1
                ))
            };
            let pinned = self.labels.find(label).ok_or_else(unknown)?;
            let others = scores[position * width..][..width]
                .iter_mut()
                .enumerate()
                .filter(|(other, _)| *other != pinned);
            others.for_each(|(_, score)| *score = f64::NEG_INFINITY);
        }
        Ok(scores)
    }
}
