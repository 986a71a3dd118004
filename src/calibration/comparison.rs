//! Which loss and decoder to use for an oracle.

use std::fmt;

use super::{Calibration, Decoder, Exactness, Level, LossMatrix, ScoreSpace, Surrogate, Witness};
use crate::oracle::{InferenceOracle, TopKOracle};
use crate::{Error, Result};

const MAX_OUTPUTS: usize = 32;

/// A witness shows at most this many of its truths.
const SHOWN_TRUTHS: usize = 6;

/// In order of preference among equals. The projection loss comes first because it needs only max.
const CHOICES: [(Surrogate, Decoder); 5] = [
    (Surrogate::Projection, Decoder::Risk),
    (Surrogate::Log, Decoder::Risk),
    (Surrogate::Projection, Decoder::Best),
    (Surrogate::Log, Decoder::Best),
    (Surrogate::Hinge, Decoder::Best),
];

/// A loss with a decoder, and the excess task risk that they can leave with unlimited data.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Choice {
    /// The loss to train with.
    pub surrogate: Surrogate,
    /// How to predict.
    pub decoder: Decoder,
    /// The consistency level. Its witness refers to outputs by their index in
    /// [`Comparison::outputs`].
    pub level: Level,
    /// Further excess risk, which adds to the level. See [`Calibration::approximation_error`].
    pub approximation_error: f64,
}

impl Choice {
    /// Whether it is proved to reach the least task risk there is.
    pub fn is_consistent(&self) -> bool {
        self.level.kind == Exactness::Exact && self.known_excess() == 0.0
    }

    /// An excess risk that is known to occur under some distribution.
    fn known_excess(&self) -> f64 {
        self.level.value.max(self.approximation_error)
    }
}

/// Compares the hinge, the log loss and the projection loss on a small instance of an oracle, with
/// its own parts and task loss. Print it for a table, a recommendation and a case that fails.
///
/// ```
/// use structmin::calibration::{Comparison, Decoder};
/// use structmin::oracle::Matching;
///
/// let comparison = Comparison::new(&Matching::new(3, 3)?)?;
/// println!("{comparison}");
/// assert!(comparison.recommended().is_consistent() && comparison.recommended().decoder == Decoder::Risk);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Comparison<Y> {
    outputs: Vec<Y>,
    rank: usize,
    splits: bool,
    is_split_declared: bool,
    choices: Vec<Choice>,
}

impl<Y> Comparison<Y> {
    /// Lists the outputs by top-K. There may be at most 32.
    pub fn new<O: TopKOracle<Output = Y>>(oracle: &O) -> Result<Self> {
        if oracle.exactness() != crate::oracle::Exactness::Exact {
            return Err(Error::Unsupported(
                "this oracle's search may miss outputs: list them for `Comparison::among`".into(),
            ));
        }
        let ranked = oracle.top_k(&vec![0.0; oracle.num_parts()], None, MAX_OUTPUTS + 1)?;
        Self::among(oracle, ranked.into_iter().map(|scored| scored.output))
    }

    /// For an oracle without top-K, with all its `outputs`. There may be at most 32.
    pub fn among<O: InferenceOracle<Output = Y>>(
        oracle: &O,
        outputs: impl IntoIterator<Item = Y>,
    ) -> Result<Self> {
        let outputs = Vec::from_iter(outputs.into_iter().take(MAX_OUTPUTS + 1));
        if outputs.len() > MAX_OUTPUTS {
            let (what, remedy) =
                ("outputs to compare on", "analyse a smaller instance of the oracle");
            return Err(Error::Limit { what, limit: MAX_OUTPUTS, remedy });
        }
        let loss = LossMatrix::of_oracle(oracle, &outputs)?;
        let space = ScoreSpace::of_oracle(oracle, &outputs)?;
        let analyse = |(surrogate, decoder): (Surrogate, Decoder)| {
            let calibration =
                Calibration::decoded(loss.clone(), space.clone(), surrogate.clone(), decoder)?;
            let (level, approximation_error) =
                (calibration.level()?, calibration.approximation_error()?);
            Ok(Choice { surrogate, decoder, level, approximation_error })
        };
        let choices = CHOICES.into_iter().map(analyse).collect::<Result<_>>()?;
        let (parts, mut costs) = (space.basis().row(0).to_vec(), vec![0.0; oracle.num_parts()]);
        let is_split_declared = oracle.split_loss(&parts, &mut costs).is_some();
        let (rank, splits) = (space.rank(), space.determines_risks(&loss)?);
        Ok(Self { outputs, rank, splits, is_split_declared, choices })
    }

    /// The outputs, in the order of the indices in a witness.
    pub fn outputs(&self) -> &[Y] {
        &self.outputs
    }

    /// The projection loss and the log loss under both decoders, and the hinge under
    /// [`Decoder::Best`].
    pub fn choices(&self) -> &[Choice] {
        &self.choices
    }

    /// The choice that trains with the hinge.
    pub fn hinge(&self) -> &Choice {
        &self.choices[CHOICES.len() - 1]
    }

    /// A choice that is proved consistent, or else the one with the least excess risk found.
    pub fn recommended(&self) -> &Choice {
        let key =
            |choice: &Choice| if choice.is_consistent() { -1.0 } else { choice.known_excess() };
        let better = |a, b| if key(b) < key(a) - 1e-6 * key(a).abs() { b } else { a };
        self.choices.iter().fold(&self.choices[0], better)
    }
}

fn decoder_name(decoder: Decoder) -> &'static str {
    match decoder {
        Decoder::Best => "best output",
        Decoder::Risk => "least risk",
    }
}

impl<Y: fmt::Debug> Comparison<Y> {
    fn write_witness(&self, witness: &Witness, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut truths = Vec::from_iter(self.outputs.iter().zip(&witness.distribution));
        truths.retain(|(_, share)| **share >= 5e-4);
        truths.sort_by(|a, b| b.1.total_cmp(a.1));
        writeln!(f, "\nThe hinge fails where the truths have these probabilities:")?;
        for (truth, share) in truths.iter().take(SHOWN_TRUTHS) {
            writeln!(f, "  {share:.3}  {truth:?}")?;
        }
        if truths.len() > SHOWN_TRUTHS {
            writeln!(f, "  and {} more", truths.len() - SHOWN_TRUTHS)?;
        }
        let [made, best] = [witness.prediction, witness.best].map(|index| &self.outputs[index]);
        writeln!(f, "Its best scores can then predict {made:?},")?;
        writeln!(f, "although {best:?} is better by {:.3}.", witness.excess_task_risk)
    }
}

impl<Y: fmt::Debug> fmt::Display for Comparison<Y> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let splits = if self.splits { "splits" } else { "does not split" };
        let (len, rank) = (self.outputs.len(), self.rank);
        writeln!(
            f,
            "{len} outputs, with scores of rank {rank}. The task loss {splits} over the parts.\n"
        )?;
        writeln!(f, "{:17}{:13}excess task risk that endless data can leave", "loss", "decoder")?;
        for choice in &self.choices {
            write!(f, "{:17}{:13}", choice.surrogate.to_string(), decoder_name(choice.decoder))?;
            match (choice.level.kind, choice.level.value) {
                (Exactness::Exact, 0.0) => write!(f, "none, which is proved"),
                (Exactness::Exact, level) => write!(f, "{level:.3}"),
                (_, 0.0) => write!(f, "none found, which is no proof"),
                (_, level) => write!(f, "at least {level:.3}"),
            }?;
            match choice.approximation_error {
                0.0 => writeln!(f),
                error => writeln!(f, "; up to {error:.3} more, as no scores predict some outputs"),
            }?;
        }
        let best = self.recommended();
        let (surrogate, decoder) = (&best.surrogate, decoder_name(best.decoder));
        if best.is_consistent() {
            writeln!(f, "\nUse the {surrogate}, and decode for the {decoder}.")?;
            if best.decoder == Decoder::Risk && !self.is_split_declared {
                writeln!(f, "That decoder is exact only once the oracle implements `split_loss`.")?;
            }
        } else {
            writeln!(
                f,
                "\nNone is proved consistent. The least was found against the {surrogate}, decoded for the {decoder}."
            )?;
            writeln!(f, "Parts over which the task loss splits would make one consistent.")?;
        }
        self.hinge().level.witness.iter().try_for_each(|witness| self.write_witness(witness, f))
    }
}
