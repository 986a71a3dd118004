//! What a user writes: states, and the rules that derive each from others.

use std::fmt::Debug;
use std::hash::Hash;
use std::ops::Range;

/// A dynamic programme, of which [`DynamicProgram`](super::DynamicProgram) makes an exact oracle
/// and [`Beam`](super::Beam) an approximate one.
///
/// A *rule* derives a state from zero or more child states. It adds some parts, and may emit a
/// *piece* of the output. An output is a derivation of the goal: a rule for it, a rule for each of
/// that rule's children, and so on. States may come in any order, and one without rules is a dead
/// end.
///
/// - No state may be derived from itself.
/// - An output's pieces all differ, and no two derivations have the same ones.
/// - A state's rules are the same in every call, but for their losses.
/// - If one rule adds a piece by [`emit`](Rules::emit), all rules with that piece do, with or
///   without a truth.
///
/// ```
/// use structmin::oracle::{DynamicProgram, InferenceOracle, Recurrence, Rules};
///
/// /// The sets of positions of which no two are neighbours.
/// struct Apart(usize);
///
/// impl Recurrence for Apart {
///     type State = usize; // the positions that are left
///     type Piece = usize;
///
///     fn num_parts(&self) -> usize { self.0 }
///     fn goal(&self) -> usize { self.0 }
///     fn rules(&self, left: usize, rules: &mut impl Rules<Self>) {
///         let Some(last) = left.checked_sub(1) else { return rules.add([], []) };
///         rules.add([last], []);
///         rules.emit(last, [last.saturating_sub(1)], [last]);
///     }
/// }
///
/// let best = DynamicProgram::new(Apart(4))?.max(&[2.0, 3.0, 2.0, 0.5], None)?;
/// assert_eq!((best.output.pieces(), best.score), (&[0, 2][..], 4.0));
/// # Ok::<(), structmin::Error>(())
/// ```
pub trait Recurrence {
    /// A `usize`, or an array of them.
    type State: Coordinates;

    /// What an output is made of: a segment, a bracket, an arc.
    type Piece: Copy + Ord + Debug;

    /// The task loss for each [emitted](Rules::emit) piece of the truth that an output lacks. It
    /// must not be negative. If every missing piece implies a wrong one, as in a chain, set it to 0
    /// to count that mistake once.
    const MISSING_PIECE_LOSS: f64 = 1.0;

    /// The length of the part scores θ.
    fn num_parts(&self) -> usize;

    /// The state whose derivations are the outputs.
    fn goal(&self) -> Self::State;

    /// Gives `rules` each way to derive `state`. Ties go to the first.
    ///
    /// For speed, mark it `#[inline]`, and move work that all rules of a state share into a
    /// separate state.
    fn rules(&self, state: Self::State, rules: &mut impl Rules<Self>);

    /// As [`InferenceOracle::split_loss`](crate::oracle::InferenceOracle::split_loss). Under the
    /// default task loss, if each piece has one part to itself, that part costs 1 − 2·marginal. The
    /// constant is then the sum of those parts' marginals.
    fn split_loss(&self, _marginals: &[f64], _costs: &mut [f64]) -> Option<f64> {
        None
    }

    /// An optional fast path: writes the marginals of p ∝ exp(score/`mu`), and returns μ·ln Σ
    /// exp(score/μ). It is used only without a truth and without a filter on the pieces. The
    /// default returns `None`, and the marginals then come from the rules.
    fn sum(&self, _scores: &[f64], _mu: f64, _marginals: &mut [f64]) -> Option<f64> {
        None
    }

    /// The largest value of each coordinate. The default is the goal's.
    fn last(&self) -> Self::State {
        self.goal()
    }

    /// How much of the input a state stands for. A beam compares only partial outputs that have
    /// equally much left. The default is the first coordinate.
    fn size(&self, state: Self::State) -> usize {
        state.coordinates().first().copied().unwrap_or(0)
    }
}

/// Collects the rules in [`Recurrence::rules`]. Each part that a rule lists adds 1 to Φ(y).
pub trait Rules<R: Recurrence + ?Sized>: sealed::Sealed {
    /// Adds a rule without a piece or a task loss.
    fn add(
        &mut self,
        children: impl IntoIterator<Item = R::State, IntoIter: Clone>,
        parts: impl IntoIterator<Item = usize, IntoIter: Clone>,
    );

    /// Adds `count` rules without a piece or a task loss. Rule k has k added to each of `parts`,
    /// and to the last coordinate of each of `children`. If there are exactly two children and
    /// parts in total, the rules run on vector instructions.
    fn add_row<const C: usize, const P: usize>(
        &mut self,
        count: usize,
        children: [R::State; C],
        parts: [usize; P],
    );

    /// Adds a rule that emits `piece` under the default task loss: 1 for each such piece that the
    /// truth lacks, and [by default](Recurrence::MISSING_PIECE_LOSS) 1 for each of the truth's that
    /// is missing.
    fn emit(
        &mut self,
        piece: R::Piece,
        children: impl IntoIterator<Item = R::State, IntoIter: Clone>,
        parts: impl IntoIterator<Item = usize, IntoIter: Clone>,
    );

    /// Adds a rule with a task loss of your own, which counts only if there is a
    /// [truth](Self::truth). The loss may be negative, as long as no complete output has a negative
    /// total.
    fn push(
        &mut self,
        piece: Option<R::Piece>,
        loss: f64,
        children: impl IntoIterator<Item = R::State, IntoIter: Clone>,
        parts: impl IntoIterator<Item = usize, IntoIter: Clone>,
    );

    /// As [`push`](Self::push), with one rule for each of `parts`, whose piece is `piece(part)`.
    /// The rules run on vector instructions, so this suits a choice among labels.
    fn push_choices(
        &mut self,
        piece: impl Fn(usize) -> R::Piece,
        loss: f64,
        children: impl IntoIterator<Item = R::State, IntoIter: Clone>,
        parts: Range<usize>,
    );

    /// The truth's pieces in ascending order, if the search is loss-augmented.
    fn truth<'a>(&self) -> Option<&'a [R::Piece]>
    where
        Self: 'a;
}

/// The type of a state: `usize` or `[usize; N]`.
pub trait Coordinates: Copy + Eq + Hash + Debug + Send + Sync + sealed::Sealed {
    #[doc(hidden)]
    fn coordinates(&self) -> &[usize];

    #[doc(hidden)]
    fn coordinates_mut(&mut self) -> &mut [usize];
}

impl Coordinates for usize {
    #[inline(always)]
    fn coordinates(&self) -> &[usize] {
        std::slice::from_ref(self)
    }

    #[inline(always)]
    fn coordinates_mut(&mut self) -> &mut [usize] {
        std::slice::from_mut(self)
    }
}

impl<const N: usize> Coordinates for [usize; N] {
    #[inline(always)]
    fn coordinates(&self) -> &[usize] {
        self
    }

    #[inline(always)]
    fn coordinates_mut(&mut self) -> &mut [usize] {
        self
    }
}

/// The state whose last coordinate is `offset` higher.
#[inline(always)]
pub(super) fn in_run<K: Coordinates>(mut first: K, offset: usize) -> K {
    if let Some(last) = first.coordinates_mut().last_mut() {
        *last = last.wrapping_add(offset);
    }
    first
}

pub(super) mod sealed {
    pub trait Sealed {}

    impl Sealed for usize {}
    impl<const N: usize> Sealed for [usize; N] {}
}
