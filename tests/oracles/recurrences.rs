//! The machinery of recurrences: rule tables, task losses, errors, sums, samples and beams.

use approx::assert_relative_eq;
use proptest::prelude::*;
use structmin::oracle::*;
use structmin::{Parts, Result};

use crate::cases::{assignments, generator, numbers, seeded, sequences};
use crate::enumerated::{against, forbid_some};

pub fn sorted_parts<O: InferenceOracle>(oracle: &O, output: &O::Output) -> Vec<usize> {
    let mut parts = Parts::new();
    oracle.parts(output, &mut parts);
    let mut parts = Vec::from_iter(parts.iter().map(|(part, _)| part));
    parts.sort_unstable();
    parts
}

/// Checks the exact oracle and beams. `listed` has each output's pieces and parts.
pub fn conforms<R: Recurrence<Piece: Send + Sync + 'static> + Clone>(
    recurrence: R,
    listed: Vec<(Vec<R::Piece>, Vec<usize>)>,
    loss: impl Fn(&[R::Piece], &[R::Piece]) -> usize,
    seed: u64,
) -> Result<()> {
    let (oracle, mut outputs) = (DynamicProgram::new(recurrence.clone())?, Vec::new());
    let truth = listed[seed as usize % listed.len()].0.clone();
    let right = oracle.output(truth.clone())?;
    for (pieces, mut parts) in listed {
        let output = oracle.output(pieces.clone())?;
        parts.sort_unstable();
        assert_eq!(sorted_parts(&oracle, &output), parts);
        assert_eq!(oracle.task_loss(&right, &output), loss(&truth, &pieces) as f64);
        outputs.push(output);
    }
    against(&oracle, outputs.clone(), seed).with_exp().check()?;
    for width in [1, 3] {
        against(&Beam::new(recurrence.clone(), width)?, outputs.clone(), seed)
            .with_exp()
            .check()?;
    }
    let scores = numbers(&mut generator(seed), oracle.num_parts()).to_vec();
    let wide = Beam::new(recurrence, usize::MAX)?;
    assert_eq!(wide.top_k(&scores, Some(&right), 4)?, oracle.top_k(&scores, Some(&right), 4)?);

    let Some(banned) = truth.first().copied() else { return Ok(()) };
    outputs.retain(|output| !output.pieces().contains(&banned));
    let restricted = oracle.allowing(move |&piece| piece != banned);
    assert!(restricted.check_output(&right).is_err() && restricted.output(truth).is_err());
    against(&restricted, outputs, seed).with_exp().check()
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn tables_of_rules(len in 1..4usize, labels in 1..6usize, has_own_parts: bool, seed: u64) {
        // State 1 + 2·L·t + a has the label a at t, and the state L further on has it before t + 1.
        let (chain, state) = (Chain::new(len, labels)?, |t, a| 1 + 2 * labels * t + a);
        let own_part = |t, a| has_own_parts.then_some(t * labels + a);
        let mut table = RuleTable::new(chain.num_parts(), state(len, 0))?;
        (0..labels).try_for_each(|a| table.push(0, None, &[state(0, a)], &[]))?;
        for (t, a) in ndarray::indices((len, labels)) {
            let after = state(t, a) + labels;
            table.push(state(t, a), Some(t * labels + a), &[after], own_part(t, a).as_slice())?;
            match t + 1 == len {
                true => table.push(after, None, &[], &[])?,
                false => (0..labels).try_for_each(|b| table.push(after, None, &[state(t + 1, b)], &[(len + a) * labels + b]))?,
            }
        }
        let zeros = vec![0.0; chain.num_parts()];
        prop_assert_eq!(table.split_loss(&zeros, &mut zeros.clone()).is_some(), has_own_parts);
        prop_assert!(table.push(0, None, &[state(len, 0)], &[]).is_err() && table.push(0, None, &[], &[zeros.len()]).is_err());

        let (oracle, mut outputs) = (DynamicProgram::new(table)?, Vec::new());
        for sequence in sequences(len, labels) {
            let output = oracle.output((0..len).map(|t| t * labels + sequence[t]))?;
            let mut parts = sorted_parts(&chain, &sequence);
            parts.retain(|&part| has_own_parts || part >= len * labels);
            prop_assert_eq!(sorted_parts(&oracle, &output), parts);
            outputs.push(output);
        }
        against(&oracle, outputs, seed).with_exp().check()?;
    }
}

/// Any set of positions. Those from `pushed` on have a loss of their own: 3 if they are wrong.
#[derive(Clone)]
struct Subsets<const MISSING: usize> {
    len: usize,
    pushed: usize,
}

impl<const MISSING: usize> Recurrence for Subsets<MISSING> {
    type State = usize;
    type Piece = usize;

    const MISSING_PIECE_LOSS: f64 = MISSING as f64;

    fn num_parts(&self) -> usize {
        self.len
    }

    fn goal(&self) -> usize {
        self.len
    }

    fn rules(&self, left: usize, rules: &mut impl Rules<Self>) {
        let Some(last) = left.checked_sub(1) else { return rules.add([], []) };
        rules.add([last], []);
        if last < self.pushed {
            return rules.emit(last, [last], [last]);
        }
        let is_wrong = rules.truth().is_some_and(|truth| !truth.contains(&last));
        rules.push(Some(last), 3.0 * f64::from(is_wrong), [last], [last]);
    }
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn missing_pieces_count(len in 0..5usize, pushed in 0..7usize, seed: u64) {
        let members = |bits: Vec<usize>| Vec::from_iter((0..len).filter(|&place| bits[place] == 1));
        let listed = Vec::from_iter(sequences(len, 2).into_iter().map(members).map(|set| (set.clone(), set)));
        let loss = |missing: usize| move |truth: &[usize], set: &[usize]| {
            let of = |place| match (truth.contains(&place), set.contains(&place), place < pushed) {
                (true, false, true) => missing,
                (false, true, true) => 1,
                (false, true, false) => 3,
                _ => 0,
            };
            (0..len).map(of).sum()
        };
        conforms(Subsets::<1> { len, pushed }, listed.clone(), loss(1), seed)?;
        conforms(Subsets::<4> { len, pushed }, listed, loss(4), seed)?;
    }
}

#[test]
fn by_default_the_empty_output_misses_every_piece() -> Result<()> {
    let choice = |place: usize| vec![(vec![place + 1], None), (vec![place + 1], Some(place))];
    let sets =
        DynamicProgram::new(Tabled((0..4).map(choice).chain([vec![(vec![], None)]]).collect()))?;
    let truth = sets.output([0, 2, 3])?;
    assert_eq!(sets.task_loss(&truth, &sets.output([])?), 3.0);
    let scores = numbers(&mut generator(1), 300).to_vec();
    let labels =
        IndependentLabels::new(4).max(&scores[..4], Some(&vec![true, false, true, true]))?;
    assert_relative_eq!(sets.max(&scores, Some(&truth))?.score, labels.score, epsilon = 1e-12);
    Ok(())
}

/// Each state's rules as children and a part, which is its piece too. State 0 is the goal.
#[derive(Clone, Debug)]
struct Tabled(Vec<Vec<(Vec<usize>, Option<usize>)>>);

impl Recurrence for Tabled {
    type State = usize;
    type Piece = usize;

    fn num_parts(&self) -> usize {
        300
    }

    fn goal(&self) -> usize {
        0
    }

    fn last(&self) -> usize {
        self.0.len() - 1
    }

    fn rules(&self, state: usize, rules: &mut impl Rules<Self>) {
        for (children, part) in &self.0[state] {
            match *part {
                Some(299) => rules.push(None, f64::NAN, children.iter().copied(), []),
                Some(part) => rules.emit(part, children.iter().copied(), [part]),
                None => rules.add(children.iter().copied(), []),
            }
        }
    }
}

fn message<T>(result: Result<T>) -> String {
    result.err().unwrap().to_string()
}

#[test]
fn faulty_recurrences_are_named() -> Result<()> {
    let zeros = [0.0; 300];
    let cyclic = Tabled(vec![
        vec![(vec![1], None)],
        vec![(vec![2], None)],
        vec![(vec![1], None), (vec![], None)],
    ]);
    assert!(message(DynamicProgram::new(cyclic.clone())).contains("cycle through state 2"));
    assert!(message(Beam::new(cyclic, 2)?.max(&zeros, None)).contains("cycle through state"));
    let past = Tabled(vec![vec![(vec![1], None)]]);
    assert!(
        message(DynamicProgram::new(past))
            .contains("state 1, met at 0, lies past the last state 0")
    );
    let no_part = Tabled(vec![vec![(vec![], Some(300))]]);
    assert!(message(DynamicProgram::new(no_part.clone())).contains("has part 300"));
    assert!(message(Beam::new(no_part, 1)?.max(&zeros, None)).contains("has part 300"));

    let twice = DynamicProgram::new(Tabled(vec![
        vec![(vec![1], Some(4)), (vec![], Some(4))],
        vec![(vec![], None)],
    ]))?;
    assert!(message(twice.output([4])).contains("ambiguous: two derivations have the pieces [4]"));
    assert!(message(Conformance::new(&twice).with_top_k().check()).contains("ambiguous"));

    let no_loss = DynamicProgram::new(Tabled(vec![vec![(vec![], Some(1)), (vec![], Some(299))]]))?;
    assert!(
        message(no_loss.max(&zeros, Some(&no_loss.output([1])?)))
            .contains("the loss of a rule is NaN")
    );

    let segments = DynamicProgram::new(SemiMarkov::new(3, 1, 2)?)?;
    assert!(message(segments.output([Span::new(0..2, 0)])).contains("no output is"));
    let overlap = [0..2, 1..2, 2..3].map(|items| Span::new(items, 0));
    assert!(
        message(segments.output(overlap)).contains("start: 1, end: 2, label: 0 } does not fit")
    );
    let shorter = DynamicProgram::new(SemiMarkov::new(2, 1, 2)?)?.output([Span::new(0..2, 0)])?;
    assert!(segments.check_truth(&shorter).is_err());
    Ok(())
}

#[test]
fn states_come_in_any_order_and_with_any_number_of_children() -> Result<()> {
    // The goal picks one of 200 leaves, or all of them. The last state is a dead end.
    let mut goal = Vec::from_iter((1..=201).map(|leaf| (vec![leaf], None)));
    goal.push(((1..=200).collect(), None));
    let leaves = (1..=200).map(|leaf| vec![(vec![], Some(leaf))]);
    let oracle =
        DynamicProgram::new(Tabled([goal].into_iter().chain(leaves).chain([vec![]]).collect()))?;
    let outputs = (1..=200).map(|leaf| oracle.output([leaf])).chain([oracle.output(1..=200)]);
    Conformance::new(&oracle)
        .with_top_k()
        .with_exp()
        .with_outputs(outputs.collect::<Result<Vec<_>>>()?)
        .with_rounds(6)
        .with_scores(|scores| forbid_some(scores, 3, 1))
        .check()
}

#[test]
fn a_long_sequence_needs_no_stack_and_does_not_overflow() -> Result<()> {
    let (len, labels) = (30_000, 2);
    let (chain, oracle) =
        (Chain::new(len, labels)?, DynamicProgram::new(SemiMarkov::new(len, labels, 1)?)?);
    let scores = (numbers(&mut generator(1), chain.num_parts()) * 50.0).to_vec();
    let search = || {
        let (mut ours, mut theirs) = (scores.clone(), scores.clone());
        for mu in [1e-3, 30.0] {
            let sums = [
                oracle.marginals(&scores, None, mu, &mut ours)?,
                chain.marginals(&scores, None, mu, &mut theirs)?,
            ];
            assert_relative_eq!(sums[0].log_partition, sums[1].log_partition, max_relative = 1e-12);
            assert_relative_eq!(ours[..], theirs[..], epsilon = 1e-6, max_relative = 1e-6);
        }
        let (ours, theirs) = (oracle.top_k(&scores, None, 3)?, chain.top_k(&scores, None, 3)?);
        assert!(ours[2].output.pieces().iter().map(|span| &span.label).eq(&theirs[2].output));
        oracle.output(ours[0].output.pieces().iter().copied()).map(drop)
    };
    let small_stack = std::thread::Builder::new().stack_size(1 << 17);
    std::thread::scope(|scope| small_stack.spawn_scoped(scope, search).unwrap().join().unwrap())
}

#[test]
fn extreme_scores_leave_a_distribution() -> Result<()> {
    let oracle = DynamicProgram::new(SecondOrderChain::new(4, 2)?)?;
    for (size, mu) in [(1e249, 1e-300), (1e18, 1.0), (1e16, 1.0), (1.0, 1e300)] {
        let scores = numbers(&mut generator(2), oracle.num_parts())
            .mapv(|score| score.round() * size)
            .to_vec();
        let mut marginals = scores.clone();
        let sum = oracle.marginals(&scores, None, mu, &mut marginals)?.log_partition;
        assert_relative_eq!(marginals[..8].iter().sum::<f64>(), 4.0, epsilon = 1e-12);
        let expected = if mu > 1.0 { mu * 16f64.ln() } else { oracle.max(&scores, None)?.score };
        assert_relative_eq!(sum, expected, max_relative = 1e-12);
    }
    Ok(())
}

#[test]
fn samples_follow_the_distribution() -> Result<()> {
    let (oracle, mu, count) = (DynamicProgram::new(SecondOrderChain::new(3, 2)?)?, 0.7, 20_000);
    let mut scores = numbers(&mut generator(3), oracle.num_parts()).to_vec();
    *scores.last_mut().unwrap() = f64::NEG_INFINITY;
    let outputs = assignments(&[2; 3])
        .into_iter()
        .map(|labels| oracle.output(labels.into_iter().enumerate()));
    let outputs: Vec<_> = outputs.collect::<Result<_>>()?;
    let weight = |output| {
        (sorted_parts(&oracle, output).iter().map(|&part| scores[part]).sum::<f64>() / mu).exp()
    };
    let (total, samples) =
        (outputs.iter().map(weight).sum::<f64>(), oracle.sample(&scores, mu, count, 5)?);
    for output in &outputs {
        let (expected, drawn) = (
            weight(output) / total * count as f64,
            samples.iter().filter(|&s| s == output).count(),
        );
        assert!(
            (drawn as f64 - expected).abs() <= 4.0 * expected.sqrt(),
            "{output:?}: {drawn} for {expected}"
        );
    }
    Ok(())
}

/// Orders of distinct items. A state is the number of places left, and the set of items left.
struct Orders(usize);

impl Recurrence for Orders {
    type State = [usize; 2];
    type Piece = (usize, usize);

    fn num_parts(&self) -> usize {
        self.0 * self.0
    }

    fn goal(&self) -> [usize; 2] {
        [self.0, (1 << self.0) - 1]
    }

    fn rules(&self, [places, items]: [usize; 2], rules: &mut impl Rules<Self>) {
        let Some(place) = places.checked_sub(1) else { return rules.add([], []) };
        for item in (0..self.0).filter(|item| items >> item & 1 == 1) {
            rules.emit((place, item), [[place, items ^ 1 << item]], [place * self.0 + item]);
        }
    }
}

#[test]
fn a_beam_searches_more_states_than_a_table_could_hold() -> Result<()> {
    assert!(message(DynamicProgram::new(Orders(30))).contains("use a beam"));
    let scores = numbers(&mut generator(4), 900).to_vec();
    let best = Matching::new(30, 30)?.max(&scores, None)?.score;
    let [greedy, wide] = [1, 100].map(|width| Beam::new(Orders(30), width).unwrap());
    let [narrow, broad] = [&greedy, &wide].map(|beam| beam.max(&scores, None).unwrap().score);
    assert!(
        narrow < broad && broad <= best + 1e-9 && broad > 0.95 * best,
        "{narrow}, {broad}, {best}"
    );

    // The greedy beam would miss this truth.
    let truth = greedy.output(wide.max(&scores, None)?.output.pieces().iter().copied())?;
    let large = Vec::from_iter(scores.iter().map(|score| 1e6 * score));
    assert!(greedy.max(&large, Some(&truth))?.score >= 1e6 * broad - 1e-6);
    Ok(())
}

#[test]
fn a_beam_without_an_output_gives_up() -> Result<()> {
    let beam = Beam::new(SpanTree::new(30, 1)?.binary(), 4)?.allowing(|span| span.end > 1);
    assert!(message(beam.max(&[0.0; 465], None)).contains("partial outputs to find a whole one"));
    Ok(())
}
