//! Hard constraints on a prediction: the scheme of chunk tags, and pinned labels.

use super::risk::roles::Roles;
use crate::data::{Scheme, Sentence, Vocabulary};
use crate::task::{Predictor, TaskKind};
use crate::{Error, Result};

/// What a scheme forbids among one model's labels.
#[derive(Clone, Debug)]
pub(crate) struct SchemeRules {
    scheme: Scheme,
    width: usize,
    /// Labels that may not come first, and labels that may not come last.
    ends: [Vec<usize>; 2],
    /// Places in a matrix of transitions.
    transitions: Vec<usize>,
    pub roles: Roles,
}

impl SchemeRules {
    /// `None` if the labels would have no legal sequence of some length.
    pub fn new(scheme: Scheme, labels: &Vocabulary) -> Option<Self> {
        let (label, width) = (|place| Some(labels.name(place)), labels.len());
        let may = |previous, next| scheme.allows(previous, next);
        (0..width).map(label).find(|&tag| may(None, tag) && may(tag, tag) && may(tag, None))?;
        let illegal = |len: usize, pair: &dyn Fn(usize) -> [Option<usize>; 2]| {
            let is_illegal = |&place: &usize| {
                let [previous, next] = pair(place).map(|place| place.and_then(label));
                !may(previous, next)
            };
            (0..len).filter(is_illegal).collect()
        };
        let ends = [
            illegal(width, &|first| [None, Some(first)]),
            illegal(width, &|last| [Some(last), None]),
        ];
        let transitions =
            illegal(width * width, &|place| [Some(place / width), Some(place % width)]);
        Some(Self { scheme, width, ends, transitions, roles: Roles::new(labels) })
    }

    /// Sets the scores of all that is forbidden in a sequence of `len` items to −∞.
    pub fn apply(&self, len: usize, scores: &mut [f64]) {
        let Self { width, ends, transitions: illegal, .. } = self;
        let (labels, transitions) = scores.split_at_mut(len * width);
        let forbid = |scores: &mut [f64], places: &[usize]| {
            places.iter().for_each(|&place| scores[place] = f64::NEG_INFINITY)
        };
        forbid(labels, &ends[0]);
        forbid(&mut labels[(len - 1) * width..], &ends[1]);
        transitions.chunks_exact_mut(width * width).for_each(|matrix| forbid(matrix, illegal));
    }
}

impl Predictor {
    /// The scheme of chunk tags in its training data. Unless [told otherwise](crate::task::Decoding::without_scheme),
    /// it gives only sequences that are legal in it.
    pub fn scheme(&self) -> Option<Scheme> {
        self.rules.as_ref().map(|rules| rules.scheme)
    }

    /// Restricts predictions to `scheme`, unless the labels then allow no sequence of some length.
    pub(crate) fn keep_to(&mut self, scheme: Option<Scheme>) {
        self.rules = scheme.and_then(|scheme| SchemeRules::new(scheme, &self.labels));
    }

    pub(crate) fn apply_scheme(&self, len: usize, scores: &mut [f64]) {
        self.rules.iter().for_each(|rules| rules.apply(len, scores));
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
                return Err(Error::InvalidInput("labels cannot be pinned in a set".into()));
            }
            let unknown = || {
                Error::InvalidInput(format!(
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
