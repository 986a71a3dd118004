//! One surrogate on one task loss, by closed form or by search.

use std::sync::Arc;

use super::cost_weighted::CostWeightedAnalysis;
use super::guarantee::Spectrum;
use super::log_loss::LogLossAnalysis;
use super::margin::{HingeAnalysis, SmoothedAnalysis};
use super::named::ClosedForm;
use super::quadratic::QuadraticAnalysis;
use super::setting::{LEAST_EPS, Setting};
use super::surrogate_analysis::SurrogateAnalysis;
use super::{
    Assumptions, Constants, Decoder, Envelope, Exactness, Level, LossMatrix, NamedLoss, Point,
    QuadraticBounds, ScoreKind, ScoreSpace, Surrogate, Witness, reachable, structured,
};
use crate::{Error, Result, check};

/// Up to this many predictions, a loss with a closed form is also analysed as a matrix, to get
/// witnesses.
const MAX_WITNESSED: f64 = 32.0;

/// The analysis of one surrogate, for one task loss and one score space. Searches use all cores,
/// and their results do not depend on the number of cores.
pub struct Calibration {
    surrogate: Surrogate,
    decoder: Decoder,
    source: Source,
}

enum Source {
    Formula(ClosedForm, Option<MatrixAnalysis>),
    Search(MatrixAnalysis),
}

struct MatrixAnalysis {
    setting: Arc<Setting>,
    method: Box<dyn SurrogateAnalysis>,
}

impl MatrixAnalysis {
    fn new(
        loss: LossMatrix,
        space: ScoreSpace,
        surrogate: &Surrogate,
        decoder: Decoder,
    ) -> Result<Self> {
        let decoder = surrogate.decoder(decoder);
        check_loss(surrogate, decoder, loss.num_predictions() as f64, loss.num_labels() as f64)?;
        let is_plain = space.is_free() && decoder == Decoder::Best;
        if matches!(surrogate, Surrogate::CostWeighted(_)) && !is_plain {
            return Err(unmet(surrogate, "free scores"));
        }
        let setting = Arc::new(Setting::new(loss, space, decoder)?);
        let shared = Arc::clone(&setting);
        let method: Box<dyn SurrogateAnalysis> = match (surrogate, surrogate.margin()) {
            (Surrogate::Quadratic, _) => Box::new(QuadraticAnalysis::new(shared)),
            (Surrogate::CostWeighted(link), _) => {
                Box::new(CostWeightedAnalysis::new(shared, Arc::clone(link))?)
            }
            (Surrogate::Log, _) if is_plain => Box::new(LogLossAnalysis(shared)),
            (Surrogate::Hinge, _) if is_plain => Box::new(HingeAnalysis::new(shared)?),
            (_, Some(margin)) if is_plain => Box::new(SmoothedAnalysis::new(shared, margin)?),
            _ => structured::method(shared, surrogate)?,
        };
        Ok(Self { setting, method })
    }
}

fn unmet(surrogate: &Surrogate, need: &str) -> Error {
    Error::Unsupported(format!("the analysis of the {surrogate} needs {need}"))
}

/// Refuses a task loss that is too large for `surrogate`, or of the wrong shape.
fn check_loss(
    surrogate: &Surrogate,
    decoder: Decoder,
    predictions: f64,
    labels: f64,
) -> Result<()> {
    surrogate.check_size(predictions)?;
    match surrogate {
        Surrogate::Quadratic | Surrogate::CostWeighted(_) => Ok(()),
        _ if predictions == labels => Ok(()),
        Surrogate::Log | Surrogate::Projection if decoder == Decoder::Risk => {
            surrogate.check_size(labels)
        }
        Surrogate::Log | Surrogate::Projection => Err(unmet(
            surrogate,
            "least-risk decoding, or a square loss: one prediction for each true label",
        )),
        _ => Err(unmet(surrogate, "a square loss: one prediction for each true label")),
    }
}

impl Calibration {
    /// Analyses any loss in any score space, predicting the output with the highest score.
    /// [`Surrogate`] lists what each surrogate needs.
    pub fn new(loss: LossMatrix, space: ScoreSpace, surrogate: Surrogate) -> Result<Self> {
        Self::decoded(loss, space, surrogate, Decoder::Best)
    }

    /// As [`new`](Self::new), under either decoder.
    pub fn decoded(
        loss: LossMatrix,
        space: ScoreSpace,
        surrogate: Surrogate,
        decoder: Decoder,
    ) -> Result<Self> {
        let source = Source::Search(MatrixAnalysis::new(loss, space, &surrogate, decoder)?);
        Ok(Self { surrogate, decoder, source })
    }

    /// As [`decoded`](Self::decoded), with a score space of the given kind. The space is over the
    /// predictions, or over the true labels under least-risk decoding.
    pub fn with_kind(
        loss: LossMatrix,
        scores: ScoreKind,
        surrogate: Surrogate,
        decoder: Decoder,
    ) -> Result<Self> {
        let space = scores.space_under(&loss, surrogate.decoder(decoder))?;
        Self::decoded(loss, space, surrogate, decoder)
    }

    /// Uses a closed form where there is one, at any size. Otherwise it builds the loss matrix.
    ///
    /// The quadratic surrogate has closed forms for the 0-1, block and mixed losses with free, span
    /// or tied scores; for the Hamming loss with any but chain scores; and for precision@p with
    /// span or separable scores.
    pub fn named(loss: NamedLoss, scores: ScoreKind, surrogate: Surrogate) -> Result<Self> {
        Self::named_decoded(loss, scores, surrogate, Decoder::Best)
    }

    /// As [`named`](Self::named), under either decoder.
    ///
    /// Under least-risk decoding, the projection loss has closed forms for the 0-1 loss with free
    /// scores, and for the Hamming loss with separable scores in either basis.
    pub fn named_decoded(
        loss: NamedLoss,
        scores: ScoreKind,
        surrogate: Surrogate,
        decoder: Decoder,
    ) -> Result<Self> {
        let list = || {
            let decoder = surrogate.decoder(decoder);
            check_loss(&surrogate, decoder, loss.num_predictions(), loss.num_labels())?;
            MatrixAnalysis::new(
                loss.matrix()?,
                loss.space_under(scores, decoder)?,
                &surrogate,
                decoder,
            )
        };
        let is_small = loss.num_predictions() <= MAX_WITNESSED
            && loss.num_labels() <= LossMatrix::MAX_LABELS as f64;
        let formula = match (&surrogate, decoder) {
            (Surrogate::Quadratic, _) => ClosedForm::of(loss, scores),
            (Surrogate::Projection, Decoder::Risk) => ClosedForm::of_projection(loss, scores),
            _ => None,
        };
        let source = match formula {
            Some(formula) => Source::Formula(formula, is_small.then(list).transpose()?),
            None => Source::Search(list()?),
        };
        Ok(Self { surrogate, decoder, source })
    }

    fn listed(&self) -> Option<&MatrixAnalysis> {
        match &self.source {
            Source::Formula(_, listed) => listed.as_ref(),
            Source::Search(listed) => Some(listed),
        }
    }

    fn need_listed(&self) -> Result<&MatrixAnalysis> {
        self.listed().ok_or_else(|| {
            Error::Unsupported("this needs the loss as a matrix: use `Calibration::new`".into())
        })
    }

    /// The surrogate that is analysed.
    pub fn surrogate(&self) -> &Surrogate {
        &self.surrogate
    }

    /// The decoder that turns scores into a prediction.
    pub fn decoder(&self) -> Decoder {
        self.decoder
    }

    fn is_quadratic(&self) -> bool {
        matches!(self.surrogate, Surrogate::Quadratic)
    }

    /// Whether the model can give any scores.
    pub fn has_free_scores(&self) -> bool {
        let by_rank = || self.rank() == self.num_predictions();
        self.listed().map_or_else(by_rank, |listed| listed.setting.space.is_free())
    }

    /// Whether H comes from a formula.
    pub fn is_closed_form(&self) -> bool {
        matches!(self.source, Source::Formula(..))
    }

    /// k, the number of predictions.
    pub fn num_predictions(&self) -> f64 {
        match &self.source {
            Source::Formula(formula, _) => formula.num_predictions(),
            Source::Search(listed) => listed.setting.loss.num_predictions() as f64,
        }
    }

    /// The dimension of the scores.
    pub fn rank(&self) -> f64 {
        match &self.source {
            Source::Formula(formula, _) => formula.spectrum.rank,
            Source::Search(listed) => listed.setting.space.rank() as f64,
        }
    }

    /// The predictions that some scores make. `None` for a closed form that is too large to list.
    ///
    /// Under least-risk decoding, they are the predictions that have the least risk under some
    /// distribution. Excess risks are then measured from the best of all predictions, so the level
    /// includes the approximation error.
    pub fn reachable(&self) -> Option<&[usize]> {
        self.listed().map(|listed| &listed.setting.reachable[..])
    }

    /// The largest excess task risk that there can be. H is +∞ beyond it.
    pub fn max_eps(&self) -> f64 {
        match &self.source {
            Source::Formula(formula, _) => formula.max_eps,
            Source::Search(listed) => listed.setting.max_eps(),
        }
    }

    /// The least ε above 0 that can be resolved: a millionth of the largest loss, or 0 for a closed
    /// form.
    pub fn min_eps(&self) -> f64 {
        match &self.source {
            Source::Formula(..) => 0.0,
            Source::Search(listed) => LEAST_EPS * listed.setting.max_loss,
        }
    }

    /// Divides the range from 0 to [`max_eps`](Self::max_eps) into equal `intervals`, and returns
    /// their ends. Positive values below [`min_eps`](Self::min_eps) are left out.
    pub fn grid(&self, intervals: usize) -> Vec<f64> {
        let last = if self.max_eps() > 0.0 { intervals } else { 0 };
        let ends = (0..=last).map(|step| self.max_eps() * step as f64 / intervals.max(1) as f64);
        ends.filter(|&eps| eps == 0.0 || eps >= self.min_eps()).collect()
    }

    /// H at one ε. For several, [`curve`](Self::curve) is faster.
    pub fn at(&self, eps: f64) -> Result<Point> {
        Ok(self.curve(&[eps])?.remove(0))
    }

    /// H at each ε, in the order given. Each is 0, or at least [`min_eps`](Self::min_eps).
    pub fn curve(&self, eps: &[f64]) -> Result<Vec<Point>> {
        self.curve_with_progress(eps, |_| {})
    }

    /// As [`curve`](Self::curve), and calls `on_point` with the number of points done so far.
    pub fn curve_with_progress(
        &self,
        eps: &[f64],
        mut on_point: impl FnMut(usize),
    ) -> Result<Vec<Point>> {
        for &eps in eps {
            let is_resolved = check::non_negative("eps", eps)? == 0.0 || eps >= self.min_eps();
            check::parameter(
                "eps",
                eps,
                is_resolved,
                "0, or at least a millionth of the largest loss",
            )?;
        }
        let mut order = Vec::from_iter(0..eps.len());
        order.sort_by(|&a, &b| eps[a].total_cmp(&eps[b]));
        let mut search = self
            .listed()
            .map(|listed| listed.method.sweep().map(|sweep| (sweep, &listed.setting)))
            .transpose()?;
        let mut points = Vec::from_iter(
            eps.iter()
                .map(|&eps| Point::exact(eps, if eps > 0.0 { f64::INFINITY } else { 0.0 }, None)),
        );
        for (done, &index) in order.iter().enumerate().filter(|(_, index)| eps[**index] > 0.0) {
            let (eps, point) = (eps[index], &mut points[index]);
            if let Some((sweep, setting)) = &mut search
                && eps >= LEAST_EPS * setting.max_loss
                && !setting.pairs_reaching(eps).is_empty()
            {
                *point = sweep(eps)?;
            }
            if let Source::Formula(formula, _) = &self.source {
                *point = Point::exact(eps, formula.h(eps), point.witness.take());
            }
            on_point(done + 1);
        }
        // A witness for one ε is also a witness for every smaller ε.
        for step in order.windows(2).rev() {
            let (point, next) = (&points[step[0]], &points[step[1]]);
            if point.kind == Exactness::UpperBound && next.h < point.h {
                points[step[0]] =
                    Point { h: next.h, witness: next.witness.clone(), ..point.clone() };
            }
        }
        Ok(points)
    }

    /// The consistency level. It is measured from the best *reachable* prediction, so read it
    /// beside the [approximation error](Self::approximation_error).
    pub fn level(&self) -> Result<Level> {
        match &self.source {
            Source::Formula(formula, listed) => {
                let witness = listed
                    .as_ref()
                    .map(|listed| listed.method.level())
                    .transpose()?
                    .and_then(|level| level.witness);
                Ok(Level { value: formula.level(), kind: Exactness::Exact, witness })
            }
            Source::Search(listed) => listed.method.level(),
        }
    }

    /// The most task risk that the best reachable prediction can have over the best of all. No
    /// amount of data removes it, and it adds to every excess here.
    pub fn approximation_error(&self) -> Result<f64> {
        match &self.source {
            Source::Formula(formula, _) => Ok(formula.approximation_error()),
            Source::Search(MatrixAnalysis { setting, .. }) => {
                reachable::approximation_error(&setting.loss, &setting.reachable)
            }
        }
    }

    /// The bounds on H(`eps`) that the quadratic surrogate has. `None` for any other.
    pub fn bounds(&self, eps: f64) -> Result<Option<QuadraticBounds>> {
        check::non_negative("eps", eps)?;
        match &self.source {
            Source::Formula(formula, _) => Ok(self.is_quadratic().then(|| formula.bounds(eps))),
            Source::Search(listed) => listed.method.bounds(eps),
        }
    }

    /// A convex lower bound on H, from the proved bounds in `curve`, which comes from this
    /// analysis. A finer curve gives a higher one.
    pub fn envelope(&self, curve: &[Point]) -> Envelope {
        let floor = match &self.source {
            &Source::Formula(formula, _) => Arc::new(move |eps| formula.floor(eps)),
            Source::Search(listed) => listed.method.floor(),
        };
        Envelope::new(curve, self.max_eps(), floor)
    }

    /// The constants D and M of the paper, with DM = Lmax²·(z² + z) for z = κ·√rank·R·Qmax. Fails
    /// unless the surrogate is the quadratic one, and the scores can change the risk.
    pub fn constants(&self, assumptions: Assumptions) -> Result<Constants> {
        let (spectrum, max_loss) = self.spectrum()?;
        Ok(Constants::new(spectrum, max_loss, None, assumptions))
    }

    /// As [`constants`](Self::constants), with the smaller D = Qmax·max ‖F⁺L(:, y)‖. It needs the
    /// loss as a matrix.
    pub fn tight_constants(&self, assumptions: Assumptions) -> Result<Constants> {
        let ((spectrum, max_loss), setting) = (self.spectrum()?, &self.need_listed()?.setting);
        Ok(Constants::new(
            spectrum,
            max_loss,
            Some(setting.space.longest_coefficients(&setting.loss)),
            assumptions,
        ))
    }

    fn spectrum(&self) -> Result<(Spectrum, f64)> {
        match &self.source {
            Source::Formula(formula, _) if self.is_quadratic() => Ok((formula.spectrum, 1.0)),
            Source::Search(MatrixAnalysis { setting, .. }) if self.is_quadratic() && self.max_eps() > 0.0 => {
                let (values, root) = (setting.space.singular_values()?, self.num_predictions().sqrt());
                let (largest, smallest) = (values[0] / root, values[values.len() - 1] / root);
                Ok((Spectrum { rank: self.rank(), largest, smallest }, setting.max_loss))
            }
            _ => Err(Error::Unsupported(
                "the constants are known only for the quadratic surrogate, with scores that can change the risk".into(),
            )),
        }
    }

    /// Both excess risks of `scores` under `distribution`. It needs the loss as a matrix.
    pub fn evaluate(&self, scores: &[f64], distribution: &[f64]) -> Result<Witness> {
        let MatrixAnalysis { setting, method } = self.need_listed()?;
        check::length("scores", setting.space.num_predictions(), scores.len())?;
        check::length("probabilities", setting.loss.num_labels(), distribution.len())?;
        scores.iter().try_for_each(|&score| check::finite("a score", score).map(drop))?;
        let total = distribution
            .iter()
            .map(|&share| check::non_negative("a probability", share))
            .sum::<Result<f64>>()?;
        check::parameter("the sum of the probabilities", total, (total - 1.0).abs() <= 1e-9, "1")?;
        let (prediction, excess) = (method.predict(scores), method.excess(scores, distribution)?);
        Ok(Witness {
            scores: scores.to_vec(),
            ..setting.witness(prediction, scores.to_vec(), distribution.to_vec(), excess)
        })
    }
}

impl std::fmt::Debug for Calibration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Calibration")
            .field("surrogate", &self.surrogate)
            .field("decoder", &self.decoder)
            .field("predictions", &self.num_predictions())
            .field("rank", &self.rank())
            .finish_non_exhaustive()
    }
}
