//! Part-wise scores and least-risk decoding, against the exact analyses and the library's own losses.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ndarray::{Array1, Array2, array};
use rand::Rng;
use structmin::calibration::{
    Calibration, Comparison, Decoder, Exactness, LossMatrix, NamedLoss, ProjectionBound, ScoreKind,
    ScoreSpace, Surrogate, Witness,
};
use structmin::loss::{Hinge, LogLoss, Loss, ProjectionLoss, SmoothedHinge};
use structmin::oracle::{
    Candidates, Chain, Distribution, DynamicProgram, IndependentLabels, InferenceOracle, Listed,
    Matching, Projection, Recurrence, Rules, SemiMarkov, TopKOracle,
};
use structmin::{Error, Result};

use crate::cases::{generator, on_threads};
use crate::common::{free, matrix, random_distribution, random_loss, witnessed_curve};

const SURROGATES: [Surrogate; 5] = [
    Surrogate::Hinge,
    Surrogate::Entropy(0.3),
    Surrogate::L2(0.3),
    Surrogate::Log,
    Surrogate::Projection,
];

fn decoded(
    loss: &Array2<f64>,
    basis: &Array2<f64>,
    surrogate: Surrogate,
    decoder: Decoder,
) -> Calibration {
    let (loss, space) =
        (LossMatrix::new(loss.clone()).unwrap(), ScoreSpace::new(basis.clone()).unwrap());
    Calibration::decoded(loss, space, surrogate, decoder).unwrap()
}

fn named(
    loss: &str,
    scores: ScoreKind,
    surrogate: Surrogate,
    decoder: Decoder,
) -> Result<Calibration> {
    Calibration::named_decoded(loss.parse()?, scores, surrogate, decoder)
}

/// The basis lacks only a constant, which these losses ignore. So H is that of free scores.
#[test]
fn the_search_finds_what_the_analyses_of_free_scores_do() {
    let mut random = generator(1);
    let losses = ["zero-one:3", "ordinal:3", "hamming:2", "ordinal:4"].map(matrix);
    for loss in losses.into_iter().chain((0..8).map(|_| random_loss(&mut random, 4, 4))) {
        let basis =
            Array2::from_shape_fn((loss.nrows(), loss.nrows() - 1), |(a, b)| f64::from(a == b));
        for surrogate in &SURROGATES[..4] {
            let known = free(loss.clone(), surrogate.clone());
            let searched = decoded(&loss, &basis, surrogate.clone(), Decoder::Best);
            let (level, found) = (known.level().unwrap(), searched.level().unwrap());
            assert!(
                found.kind == Exactness::LowerBound && found.value >= 0.98 * level.value - 1e-4
            );
            assert!(level.kind != Exactness::Exact || found.value <= level.value + 1e-7);
            let eps = [0.26, 0.58];
            for (point, known) in
                witnessed_curve(&searched, &eps).iter().zip(known.curve(&eps).unwrap())
            {
                assert!(known.lower_bound - 1e-7 <= point.h && point.h <= 1.02 * known.h + 1e-4);
            }
        }
    }
}

/// The library's own loss and decoder, on the rows of `basis` as parts.
struct Learner {
    oracle: Listed<usize>,
    basis: Array2<f64>,
    surrogate: Surrogate,
}

impl Learner {
    fn new(loss: &Array2<f64>, basis: &Array2<f64>, surrogate: Surrogate) -> Self {
        let (loss, parts) = (loss.clone(), |output: &usize| (0..).zip(basis.row(*output).to_vec()));
        let outputs = 0..basis.nrows();
        let oracle = Listed::new(basis.ncols(), outputs, parts, move |truth, output| {
            loss[[*output, *truth]]
        });
        Self { oracle: oracle.unwrap(), basis: basis.clone(), surrogate }
    }

    /// The part scores that give these scores, by Kaczmarz's method.
    fn part_scores(&self, scores: &[f64]) -> Array1<f64> {
        let mut parts = Array1::zeros(self.basis.ncols());
        for (row, score) in (0..400).flat_map(|_| self.basis.rows().into_iter().zip(scores)) {
            parts.scaled_add((score - row.dot(&parts)) / row.dot(&row).max(1e-9), &row);
        }
        parts
    }

    fn risk(&self, parts: &Array1<f64>, distribution: &[f64]) -> (f64, Array1<f64>) {
        let (mut risk, mut total, oracle) = (0.0, Array1::zeros(parts.len()), &self.oracle);
        for (truth, &share) in distribution.iter().enumerate() {
            let (at, mut slope) = (parts.as_slice().unwrap(), vec![0.0; parts.len()]);
            let loss = match self.surrogate {
                Surrogate::Hinge => Hinge.evaluate(oracle, &truth, at, &mut slope),
                Surrogate::Entropy(mu) => {
                    SmoothedHinge::entropy(mu).unwrap().evaluate(oracle, &truth, at, &mut slope)
                }
                Surrogate::L2(mu) => {
                    SmoothedHinge::l2(mu).unwrap().evaluate(oracle, &truth, at, &mut slope)
                }
                Surrogate::Log => LogLoss.evaluate(oracle, &truth, at, &mut slope),
                _ => ProjectionLoss::default().evaluate(oracle, &truth, at, &mut slope),
            };
            risk += share * loss.unwrap().value;
            total.scaled_add(share, &Array1::from(slope));
        }
        (risk, total)
    }

    /// How far gradient steps can lower the risk from the witness's scores.
    fn descent(&self, witness: &Witness) -> f64 {
        let mut parts = self.part_scores(&witness.scores);
        let (start, mut least) = (self.risk(&parts, &witness.distribution).0, f64::INFINITY);
        for step in 0..500 {
            let (risk, slope) = self.risk(&parts, &witness.distribution);
            parts.scaled_add(-20.0 / f64::from(step + 40), &slope);
            least = least.min(risk);
        }
        start - least
    }

    /// What the witness's prediction loses to the library's, by the decoder's own measure.
    fn shortfall(&self, witness: &Witness, decoder: Decoder) -> f64 {
        let (parts, oracle) = (self.part_scores(&witness.scores).to_vec(), &self.oracle);
        let marginals = match (decoder, &self.surrogate) {
            (Decoder::Best, _) => {
                return oracle.max(&parts, None).unwrap().score
                    - witness.scores[witness.prediction];
            }
            (_, Surrogate::Projection) => {
                Projection::new(oracle, &parts).unwrap().marginals().to_vec()
            }
            _ => Distribution::new(oracle, &parts).unwrap().marginals().to_vec(),
        };
        let mut costs = vec![0.0; parts.len()];
        oracle.split_loss(&marginals, &mut costs).unwrap();
        let risks = self.basis.dot(&Array1::from(costs));
        risks[witness.prediction] - risks.fold(f64::INFINITY, |least, &risk| least.min(risk))
    }
}

/// The loss and the parts of all outputs.
fn listing<O: TopKOracle>(oracle: &O) -> (Array2<f64>, Array2<f64>) {
    let ranked = oracle.top_k(&vec![0.0; oracle.num_parts()], None, 100).unwrap();
    let outputs = Vec::from_iter(ranked.into_iter().map(|scored| scored.output));
    let loss = LossMatrix::of_oracle(oracle, &outputs).unwrap();
    (loss.values().clone(), ScoreSpace::of_oracle(oracle, &outputs).unwrap().basis().clone())
}

#[test]
fn witnesses_hold_under_the_losses_and_decoders_that_train_and_predict() {
    for (loss, basis) in
        [listing(&Matching::new(3, 3).unwrap()), listing(&Chain::new(3, 2).unwrap())]
    {
        let loss = loss / 3.0;
        for (surrogate, decoder) in SURROGATES
            .iter()
            .flat_map(|surrogate| [(surrogate, Decoder::Best), (surrogate, Decoder::Risk)])
        {
            let calibration = decoded(&loss, &basis, surrogate.clone(), decoder);
            let learner = Learner::new(&loss, &basis, surrogate.clone());
            let (point, level) =
                (witnessed_curve(&calibration, &[0.6]).remove(0), calibration.level().unwrap());
            for witness in level.witness.iter().chain([&point.witness.unwrap()]) {
                let (claimed, found) = (witness.excess_surrogate_risk, learner.descent(witness));
                assert!(
                    found <= claimed + 1e-7 && found >= 0.8 * claimed - 1e-3,
                    "{found} {witness:?}"
                );
                assert!(learner.shortfall(witness, decoder) <= 1e-7, "{witness:?}");
                let risks = loss.dot(&Array1::from(witness.distribution.clone()));
                let least = risks.fold(f64::INFINITY, |least, &risk| least.min(risk));
                assert_abs_diff_eq!(
                    risks[witness.prediction] - least,
                    witness.excess_task_risk,
                    epsilon = 1e-12
                );
            }
        }
    }
}

#[test]
fn least_risk_decoding_has_closed_forms() {
    for (loss, scores) in [
        ("zero-one:4", ScoreKind::Free),
        ("hamming:3", ScoreKind::Separable),
        ("hamming:3", ScoreKind::Indicators),
    ] {
        let formula = named(loss, scores, Surrogate::Projection, Decoder::Risk).unwrap();
        let basis = loss.parse::<NamedLoss>().unwrap().space(scores).unwrap().basis().clone();
        let searched = decoded(&matrix(loss), &basis, Surrogate::Projection, Decoder::Risk);
        assert!(formula.is_closed_form() && formula.bounds(0.5).unwrap().is_none());
        for point in witnessed_curve(&searched, &[0.1, 0.5, 1.0]) {
            assert_eq!(point.kind, Exactness::Exact, "{point:?}");
            assert_relative_eq!(point.h, formula.at(point.eps).unwrap().h, max_relative = 2e-6);
        }
    }
    // The model must put 0.7 on a label to answer, or at most that to abstain.
    let divergence = |q: f64| q * (q / 0.7).ln() + (1.0 - q) * ((1.0 - q) / 0.3).ln();
    for surrogate in [Surrogate::Log, Surrogate::Projection] {
        let is_log = matches!(surrogate, Surrogate::Log);
        let abstaining = named("abstain:2,0.3", ScoreKind::Free, surrogate, Decoder::Risk).unwrap();
        for point in witnessed_curve(&abstaining, &[0.05, 0.15]) {
            let known = if is_log { divergence(0.7 - point.eps) } else { point.eps * point.eps };
            assert_eq!(point.kind, Exactness::Exact, "{point:?}");
            assert_relative_eq!(point.h, known, max_relative = 2e-6);
        }
    }
}

/// Rectangular losses in eighths, so that risks tie and some predictions are never called for.
#[test]
fn no_scores_fall_below_the_bounds_of_least_risk_decoding() {
    let mut random = generator(2);
    for round in 0..12 {
        let (rows, labels) = (2 + round % 4, 2 + round % 3);
        let (loss, basis) = (random_loss(&mut random, rows, labels), Array2::eye(labels));
        for surrogate in [Surrogate::Log, Surrogate::Projection] {
            let calibration = decoded(&loss, &basis, surrogate, Decoder::Risk);
            let curve = witnessed_curve(&calibration, &calibration.grid(5));
            let envelope = calibration.envelope(&curve);
            assert_eq!(calibration.approximation_error().unwrap(), 0.0);
            for _ in 0..200 {
                let scores = Vec::from_iter(
                    (0..labels).map(|_| f64::from(random.random_range(-8..=8)) / 4.0),
                );
                let case = calibration
                    .evaluate(&scores, &random_distribution(&mut random, labels))
                    .unwrap();
                assert!(calibration.reachable().unwrap().contains(&case.prediction));
                assert!(
                    envelope.at(case.excess_task_risk) <= case.excess_surrogate_risk + 1e-9,
                    "{case:?}"
                );
                for point in curve.iter().filter(|point| point.eps <= case.excess_task_risk) {
                    assert!(
                        point.lower_bound <= case.excess_surrogate_risk + 1e-9,
                        "{point:?} {case:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn mean_parts_that_do_not_settle_the_risk_leave_a_level() {
    // 00 and 11 have the mean bits of 01 and 10, so a model of bits cannot tell them apart.
    for surrogate in [Surrogate::Log, Surrogate::Projection] {
        let exact_match =
            named("zero-one:4", ScoreKind::Separable, surrogate, Decoder::Risk).unwrap();
        witnessed_curve(&exact_match, &[0.7]);
        assert_abs_diff_eq!(exact_match.level().unwrap().value, 0.5, epsilon = 1e-3);
    }
    // Mean positions do not say how often each pair is swapped, but scores on pairs do.
    let ranking = |scores| {
        named("pairwise:3", scores, Surrogate::Log, Decoder::Risk).unwrap().level().unwrap()
    };
    assert!(ranking(ScoreKind::Separable).value > 0.05);
    assert_eq!(
        (ranking(ScoreKind::Span).value, ranking(ScoreKind::Span).kind),
        (0.0, Exactness::Exact)
    );
}

#[test]
fn the_projection_bound_lies_below_the_enumerated_function() {
    fn check<O: TopKOracle>(oracle: &O, least_share: f64) {
        let ((loss, basis), bound) = (listing(oracle), ProjectionBound::new(oracle).unwrap());
        let calibration = decoded(&loss, &basis, Surrogate::Projection, Decoder::Risk);
        for point in witnessed_curve(&calibration, &[0.2, 0.9]) {
            let share = bound.at(point.eps) / point.h;
            assert!(
                point.kind == Exactness::Exact && (least_share..1.0 + 1e-5).contains(&share),
                "{share} {point:?}"
            );
            assert_relative_eq!(
                bound.task_risk_bound(bound.at(point.eps)),
                point.eps,
                max_relative = 1e-12
            );
        }
    }
    check(&IndependentLabels::new(3), 0.999);
    check(&Chain::new(3, 2).unwrap(), 0.5);
    check(&Matching::new(3, 3).unwrap(), 0.1);
    check(&DynamicProgram::new(SemiMarkov::new(4, 1, 3).unwrap()).unwrap(), 0.1);
    check(
        &Candidates::new(3)
            .unwrap()
            .with_costs(array![[0., 1., 4.], [2., 0., 1.], [3., 1., 0.]])
            .unwrap(),
        0.1,
    );
    // Each of 50 items has one label out of 10.
    assert_relative_eq!(
        ProjectionBound::new(&Chain::new(50, 10).unwrap()).unwrap().sigma(),
        50f64.sqrt()
    );
    assert!(matches!(
        ProjectionBound::new(&Chain::new(10_000, 10).unwrap()),
        Err(Error::Limit { .. })
    ));
}

/// Cuts three items into segments, and does not say that its task loss splits.
struct Cuts;

impl Recurrence for Cuts {
    type State = [usize; 1];
    type Piece = (usize, usize);

    fn num_parts(&self) -> usize {
        9
    }

    fn goal(&self) -> [usize; 1] {
        [3]
    }

    fn rules(&self, [end]: [usize; 1], rules: &mut impl Rules<Self>) {
        if end == 0 {
            rules.add([], []);
        }
        (0..end).for_each(|start| rules.emit((start, end), [[start]], [3 * start + end - 1]));
    }
}

#[test]
fn a_comparison_recommends_only_what_is_proved() {
    let matching = Matching::new(3, 3).unwrap();
    let text = |threads| on_threads(threads, || Comparison::new(&matching).unwrap().to_string());
    assert_eq!(text(1), text(3));
    assert!(
        text(1).contains("Use the projection loss, and decode for the least risk."),
        "{}",
        text(1)
    );
    assert!(text(1).contains("The hinge fails") && text(1).contains("[Some("));

    assert!(!text(1).contains("split_loss"));
    let undeclared = Comparison::new(&DynamicProgram::new(Cuts).unwrap()).unwrap();
    assert!(undeclared.to_string().contains("once the oracle implements `split_loss`"));

    let bits = |output: &usize| [(0, (output & 1) as f64), (1, (output >> 1) as f64)];
    let exact_match = Listed::new(2, 0..4, bits, |a, b| f64::from(a != b)).unwrap();
    let comparison = Comparison::among(&exact_match, 0..4).unwrap();
    assert!(comparison.choices().iter().all(|choice| choice.level.value > 0.4));
    assert!(comparison.to_string().contains("None is proved consistent"), "{comparison}");
    assert!(ProjectionBound::new(&exact_match).unwrap_err().to_string().contains("split_loss"));

    assert!(Comparison::new(&Candidates::new(1).unwrap()).unwrap().recommended().is_consistent());
    assert!(matches!(Comparison::new(&Chain::new(100, 5).unwrap()), Err(Error::Limit { .. })));
    assert!(
        Comparison::among(&exact_match, []).is_err()
            && Comparison::among(&exact_match, [7]).is_err()
    );
}

#[test]
fn odd_spaces_and_scales_are_analysed_or_refused() {
    let loss = matrix("mixed:2,2,0.4");
    let tied = array![[1., 0.], [1., 0.], [0., 1.], [0., 1.]];
    for (surrogate, decoder) in SURROGATES
        .iter()
        .flat_map(|surrogate| [(surrogate, Decoder::Best), (surrogate, Decoder::Risk)])
    {
        for basis in
            [Array2::zeros((4, 0)), Array2::zeros((4, 1)), Array2::ones((4, 1)), tied.clone()]
        {
            let calibration = decoded(&loss, &basis, surrogate.clone(), decoder);
            witnessed_curve(&calibration, &[0.3, 1.0]);
            assert!(calibration.evaluate(&[1., 0., 0., 0.], &[0.25; 4]).is_err());
        }
        assert_eq!(
            decoded(&Array2::zeros((4, 4)), &tied, surrogate.clone(), decoder).max_eps(),
            0.0
        );
    }
    for surrogate in [Surrogate::Hinge, Surrogate::Log, Surrogate::Projection] {
        let level = |scale: f64| {
            let calibration =
                decoded(&(&loss * scale), &(&tied * scale), surrogate.clone(), Decoder::Best);
            calibration.level().unwrap().value / scale
        };
        assert_relative_eq!(level(1e-9), level(1.0), max_relative = 1e-5);
        assert_relative_eq!(level(1e9), level(1.0), max_relative = 1e-5);
    }
    for (loss, surrogate, decoder, message) in [
        ("abstain:3,0.3", Surrogate::Log, Decoder::Best, "least-risk decoding"),
        ("abstain:3,0.3", Surrogate::Hinge, Decoder::Risk, "square"),
        ("abstain:3,2", Surrogate::Log, Decoder::Risk, "cost"),
        ("pairwise:1", Surrogate::Log, Decoder::Risk, "items"),
        ("pairwise:100", Surrogate::Projection, Decoder::Risk, "64"),
        ("precision:1,8", Surrogate::Log, Decoder::Risk, "64"),
        ("ordinal:3", Surrogate::L2(0.0), Decoder::Risk, "mu"),
    ] {
        let failure = named(loss, ScoreKind::Free, surrogate, decoder).unwrap_err().to_string();
        assert!(failure.contains(message), "{failure}");
    }
}

#[test]
fn abstaining_and_pairwise_disagreement_have_their_entries() {
    assert_eq!(matrix("abstain:2,0.3"), array![[0., 1.], [1., 0.], [0.3, 0.3]]);
    // The numbers of rankings of four items with 0 to 6 inversions.
    for row in matrix("pairwise:4").rows() {
        let count = |swaps: u8| row.iter().filter(|&&loss| loss == f64::from(swaps) / 6.0).count();
        assert_eq!([0, 1, 2, 3, 4, 5, 6].map(count), [1, 3, 5, 6, 5, 3, 1]);
    }
    for text in ["abstain:5,0.25", "pairwise:7"] {
        assert_eq!(text.parse::<NamedLoss>().unwrap().to_string(), text);
    }
}
