//! The chain oracle against enumeration.

use std::collections::HashSet;

use approx::assert_relative_eq;
use ndarray::{Array2, aview1};
use proptest::prelude::*;
use rand::Rng;
use structmin::oracle::{Chain, ExpOracle, InferenceOracle, Ranking, TopKOracle};
use structmin::{Error, Parts};

use crate::cases::{generator, seeded, sequences};

/// A chain, and each allowed sequence as worked out from the documented layout.
#[derive(Debug)]
struct Case {
    chain: Chain,
    scores: Vec<f64>,
    truth: Option<Vec<usize>>,
    /// Best first.
    outputs: Vec<Output>,
    scale: f64,
}

#[derive(Debug)]
struct Output {
    labels: Vec<usize>,
    parts: Vec<usize>,
    task_loss: f64,
    score: f64,
}

fn cases() -> impl Strategy<Value = Case> {
    let size = prop_oneof![4 => (0..=5usize, 1..=4usize), 1 => (1..=2usize, 5..=27usize)];
    (size, any::<u64>()).prop_map(|((len, labels), seed)| case(len, labels, seed))
}

fn case(len: usize, labels: usize, seed: u64) -> Case {
    let mut random = generator(seed);
    let mut chain = Chain::new(len, labels).unwrap();
    let per_position = random.random();
    if per_position {
        chain = chain.with_per_position_transitions();
    }
    let mut costs = 1.0 - Array2::<f64>::eye(labels);
    if random.random() {
        costs.mapv_inplace(|cost| cost * f64::from(random.random_range(0..4)));
        chain = chain.with_label_costs(costs.clone()).unwrap();
    }
    let (mut bad_label, mut bad_pair) = (None, None);
    if len > 0 && random.random_bool(0.3) {
        let [position, label, from, to] =
            [len, labels, labels, labels].map(|end| random.random_range(0..end));
        chain = chain.forbid_label(position, label).unwrap().forbid_transition(from, to).unwrap();
        (bad_label, bad_pair) = (Some((position, label)), Some([from, to]));
    }
    // Zeros and small integers make ties. Large scores would overflow a plain exponential.
    let (kind, forbidden_share) =
        (random.random_range(0..4), [0.0, 0.2][random.random_range(0..2)]);
    let scale = [1.0, 1.0, 1.0, 1e4][kind];
    let score = |_| match kind {
        _ if random.random_bool(forbidden_share) => f64::NEG_INFINITY,
        0 => 0.0,
        1 => f64::from(random.random_range(-1..=1)),
        _ => scale * random.random_range(-2.0..2.0),
    };
    let scores: Vec<f64> = (0..chain.num_parts()).map(score).collect();
    let truth: Option<Vec<usize>> =
        random.random_bool(0.5).then(|| (0..len).map(|_| random.random_range(0..labels)).collect());

    let describe = |y: Vec<usize>| {
        let matrix = |t| len * labels + if per_position { t * labels * labels } else { 0 };
        let pairs = (1..len).map(|t| matrix(t - 1) + y[t - 1] * labels + y[t]);
        let parts: Vec<usize> = (0..len).map(|t| t * labels + y[t]).chain(pairs).collect();
        let task_loss = truth.iter().flatten().zip(&y).map(|(&right, &y)| costs[[y, right]]).sum();
        let score = parts.iter().map(|&part| scores[part]).sum::<f64>() + task_loss;
        Output { labels: y, parts, task_loss, score }
    };
    let mut outputs: Vec<Output> = (sequences(len, labels).into_iter())
        .filter(|y| bad_label.is_none_or(|(position, label)| y[position] != label))
        .filter(|y| bad_pair.is_none_or(|pair| y.windows(2).all(|found| found != pair)))
        .map(describe)
        .filter(|output| output.score.is_finite())
        .collect();
    outputs.sort_by(|a, b| b.score.total_cmp(&a.score));
    Case { chain, scores, truth, outputs, scale }
}

impl Case {
    fn assert_score(&self, labels: &[usize], found: f64, rank: usize) {
        let output = self.outputs.iter().find(|output| output.labels == labels).expect("allowed");
        assert_relative_eq!(found, output.score, epsilon = 1e-12 * self.scale);
        assert_relative_eq!(found, self.outputs[rank].score, epsilon = 1e-12 * self.scale);
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn viterbi_finds_the_best(case in cases()) {
        match case.chain.max(&case.scores, case.truth.as_ref()) {
            Ok(best) => case.assert_score(&best.output, best.score, 0),
            Err(error) => assert!(matches!(error, Error::Infeasible) && case.outputs.is_empty()),
        }
    }

    #[test]
    fn parts_and_task_loss_follow_the_layout(case in cases()) {
        for output in case.outputs.iter().take(5) {
            let mut parts = Parts::new();
            case.chain.parts(&output.labels, &mut parts);
            assert!(parts.iter().eq(output.parts.iter().map(|&part| (part, 1.0))));
            if let Some(truth) = &case.truth {
                assert_eq!(case.chain.task_loss(truth, &output.labels), output.task_loss);
            }
        }
    }

    #[test]
    fn top_k_lists_distinct_outputs_in_order(case in cases(), k in 1..40usize) {
        prop_assume!(!case.outputs.is_empty());
        let top = |k| case.chain.top_k(&case.scores, case.truth.as_ref(), k).unwrap();
        let found = top(k);
        assert_eq!(found.len(), k.min(case.outputs.len()));
        assert_eq!(found.iter().map(|y| &y.output).collect::<HashSet<_>>().len(), found.len());
        for (rank, scored) in found.iter().enumerate() {
            case.assert_score(&scored.output, scored.score, rank);
        }
        assert_eq!(top(k + 7)[..found.len()], found, "ties are broken alike for every k");
    }

    #[test]
    fn a_margin_stops_the_search_where_the_leads_reach_it(case in cases(), margin in 0.01..5.0) {
        prop_assume!(!case.outputs.is_empty());
        let mut ranking = Ranking::within_margin(50, margin);
        case.chain.rank(&case.scores, case.truth.as_ref(), &mut ranking).unwrap();
        let all = &case.outputs[..case.outputs.len().min(50)];
        let leads = |k: usize| all[..k].iter().map(|y| y.score - all[k].score).sum::<f64>();
        assert_eq!(ranking.outputs().len(), (0..all.len()).filter(|&k| leads(k) < margin).count());
    }

    #[test]
    fn forward_backward_sums_over_all(case in cases(), mu in prop::sample::select(&[1e-3, 0.03, 1.0, 20.0])) {
        let mut marginals = vec![f64::NAN; case.scores.len()];
        let found = case.chain.marginals(&case.scores, case.truth.as_ref(), mu, &mut marginals);
        let Some(best) = case.outputs.first() else {
            assert!(matches!(found, Err(Error::Infeasible)));
            return Ok(());
        };
        let weight = |output: &Output| ((output.score - best.score) / mu).exp();
        let total: f64 = case.outputs.iter().map(weight).sum();
        let (mut expected, mut task_loss) = (vec![0.0; marginals.len()], 0.0);
        for output in &case.outputs {
            output.parts.iter().for_each(|&part| expected[part] += weight(output) / total);
            task_loss += output.task_loss * weight(output) / total;
        }
        let (found, epsilon) = (found.unwrap(), 1e-11 * case.scale);
        assert_relative_eq!(found.log_partition, best.score + mu * total.ln(), epsilon = epsilon);
        assert_relative_eq!(found.expected_task_loss, task_loss, epsilon = 10.0 * epsilon);
        assert_relative_eq!(aview1(&marginals), aview1(&expected), epsilon = epsilon);
    }
}

#[test]
fn a_million_positions_need_no_recursion() {
    const LEN: usize = 1_000_000;
    let chain = Chain::new(LEN, 2).unwrap();
    let scores = [[1.0, 0.0].repeat(LEN), vec![0.0; 4]].concat();
    let top = chain.top_k(&scores, None, 3).unwrap();
    assert_eq!(top.iter().map(|y| y.score).collect::<Vec<_>>(), [1e6, 999_999.0, 999_999.0]);
    let partition = chain.marginals(&scores, None, 1.0, &mut vec![0.0; scores.len()]).unwrap();
    let expected = 1e6 * (1.0 + 1f64.exp()).ln();
    assert_relative_eq!(partition.log_partition, expected, max_relative = 1e-10);
}

#[test]
fn bad_input_is_a_typed_error() {
    let chain = Chain::new(1, 2).unwrap();
    for bad in [f64::NAN, f64::INFINITY, 1e300] {
        let error = chain.max(&[0.0, bad, 0.0, 0.0, 0.0, 0.0], None).unwrap_err();
        assert!(matches!(&error, Error::NotFinite { what, .. } if what.ends_with("part 1")));
    }
    assert!(matches!(chain.max(&[0.0; 5], None), Err(Error::Length { expected: 6, .. })));
    assert!(matches!(chain.max(&[0.0; 6], Some(&vec![2])), Err(Error::Index { index: 2, .. })));
    assert!(matches!(chain.top_k(&[0.0; 6], Some(&vec![]), 2), Err(Error::Length { .. })));
    let at_zero = chain.marginals(&[0.0; 6], None, 0.0, &mut [0.0; 6]);
    assert!(matches!(at_zero, Err(Error::Parameter { name: "mu", .. })));
    assert!(Chain::new(3, 0).is_err() && Chain::new(usize::MAX, 2).is_err());
    assert!(chain.clone().forbid_label(1, 0).is_err());
    assert!(chain.clone().with_label_costs(Array2::ones((2, 2))).is_err());
    let forbidding = chain.forbid_label(0, 1).unwrap();
    assert!(matches!(forbidding.check_output(&vec![1]), Err(Error::InvalidOutput(_))));
}
