//! The built-in recurrences, against outputs, parts and losses that are worked out here.

use std::ops::Range;

use approx::assert_relative_eq;
use proptest::prelude::*;
use structmin::Result;
use structmin::oracle::*;

use crate::cases::{generator, numbers, seeded, sequences};
use crate::enumerated::is_tree;
use crate::recurrences::{conforms, sorted_parts};

fn wrong<P: PartialEq>(truth: &[P], pieces: &[P]) -> usize {
    pieces.iter().filter(|piece| !truth.contains(piece)).count()
}

fn segmentations(items: Range<usize>, labels: usize, longest: usize) -> Vec<Vec<Span>> {
    let mut all = if items.is_empty() { vec![Vec::new()] } else { Vec::new() };
    for end in (items.start + 1..=items.end).take(longest) {
        for rest in segmentations(end..items.end, labels, longest) {
            all.extend(
                (0..labels)
                    .map(|label| [&[Span::new(items.start..end, label)], &rest[..]].concat()),
            );
        }
    }
    all
}

fn alignments(from: [usize; 2], to: [usize; 2], steps: &[[usize; 2]]) -> Vec<Vec<Move>> {
    let mut all = if from == to { vec![Vec::new()] } else { Vec::new() };
    for (index, step) in steps.iter().enumerate() {
        let next = [from[0] + step[0], from[1] + step[1]];
        if next[0] <= to[0] && next[1] <= to[1] {
            let first = [Move::new(from[0], from[1], index)];
            all.extend(alignments(next, to, steps).iter().map(|rest| [&first, &rest[..]].concat()));
        }
    }
    all
}

fn any_cross(spans: &[(usize, usize)]) -> bool {
    spans.iter().any(|a| spans.iter().any(|b| a.0 < b.0 && b.0 < a.1 && a.1 < b.1))
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn segments(len in 0..5usize, labels in 1..3usize, longest in 1..4usize, seed: u64) {
        let with_parts = |spans: Vec<Span>| {
            let segment_parts = spans.iter().map(|s| (s.start * longest + s.end - s.start - 1) * labels + s.label);
            let pairs = spans.windows(2).map(|pair| (len * longest + pair[0].label) * labels + pair[1].label);
            let parts = segment_parts.chain(pairs).collect();
            (spans, parts)
        };
        let listed = segmentations(0..len, labels, longest).into_iter().map(with_parts).collect();
        let loss = |truth: &[Span], spans: &[Span]| {
            spans.iter().filter(|span| !truth.contains(span)).map(|span| span.end - span.start).sum()
        };
        conforms(SemiMarkov::new(len, labels, longest)?, listed, loss, seed)?;
    }

    #[test]
    fn span_trees(len in 0..5usize, is_binary: bool, seed: u64) {
        let labels = if len > 2 + usize::from(is_binary) { 1 } else { 2 };
        let spans = Vec::from_iter((0..len).flat_map(|start| (start + 1..=len).map(move |end| (start, end))));
        let tree = |choice: Vec<usize>| {
            let used = Vec::from_iter((0..spans.len()).filter(|&row| choice[row] > 0));
            let is_full = used.len() == (2 * len).saturating_sub(1);
            let pieces = used.iter().map(|&row| Span::new(spans[row].0..spans[row].1, choice[row] - 1));
            let parts = used.iter().map(|&row| row * labels + choice[row] - 1);
            let is_tree = !any_cross(&Vec::from_iter(used.iter().map(|&row| spans[row])));
            (is_tree && (is_full || !is_binary)).then(|| (pieces.collect(), parts.collect()))
        };
        let listed = sequences(spans.len(), labels + 1).into_iter().filter_map(tree).collect();
        let loss = |truth: &[Span], pieces: &[Span]| {
            let label = |all: &[Span], span| all.iter().find(|s| (s.start, s.end) == span).map(|s| s.label);
            spans.iter().filter(|&&span| label(truth, span) != label(pieces, span)).count()
        };
        let trees = SpanTree::new(len, labels)?;
        conforms(if is_binary { trees.binary() } else { trees }, listed, loss, seed)?;
    }

    #[test]
    fn projective_trees(len in 0..5usize, has_one_root: bool, seed: u64) {
        let general = DependencyTree::new(len)?;
        let tree = |heads: Vec<usize>| {
            let arcs = Vec::from_iter((1..).zip(heads.iter().copied()));
            let spans = Vec::from_iter(arcs.iter().map(|&(word, head)| (head.min(word), head.max(word))));
            let roots = heads.iter().filter(|&&head| head == 0).count();
            (is_tree(&heads) && !any_cross(&spans) && (roots <= 1 || !has_one_root))
                .then(|| (arcs, sorted_parts(&general, &heads)))
        };
        let listed = sequences(len, len + 1).into_iter().filter_map(tree).collect();
        let trees = ProjectiveTree::new(len)?;
        conforms(if has_one_root { trees } else { trees.with_several_roots() }, listed, wrong, seed)?;
    }

    #[test]
    fn monotone_alignments(source in 0..4usize, target in 0..4usize, has_pairs: bool, seed: u64) {
        let steps = &[[1, 1], [1, 0], [0, 1], [1, 2]][..3 + usize::from(has_pairs)];
        let with_parts = |links: Vec<Move>| {
            let part = |link: &Move| (link.source * (target + 1) + link.target) * steps.len() + link.step;
            let parts = links.iter().map(part).collect();
            (links, parts)
        };
        let listed = alignments([0, 0], [source, target], steps).into_iter().map(with_parts).collect();
        let recurrence = if has_pairs { Alignment::with_steps(source, target, steps) } else { Alignment::new(source, target) };
        conforms(recurrence?, listed, wrong, seed)?;
    }

    #[test]
    fn second_order_chains(len in 0..5usize, labels in 1..4usize, seed: u64) {
        let chain = Chain::new(len, labels)?;
        let with_parts = |sequence: Vec<usize>| {
            let triple = |w: &[usize]| chain.num_parts() + (w[0] * labels + w[1]) * labels + w[2];
            let parts = sorted_parts(&chain, &sequence).into_iter().chain(sequence.windows(3).map(triple));
            (sequence.iter().copied().enumerate().collect(), parts.collect())
        };
        let listed = sequences(len, labels).into_iter().map(with_parts).collect();
        conforms(SecondOrderChain::new(len, labels)?, listed, wrong, seed)?;
    }

    #[test]
    fn edge_chains(len in 0..4usize, labels in 1..6usize, seed: u64) {
        let with_parts = |sequence: Vec<usize>| {
            let part = |t: usize| (t * labels + if t > 0 { sequence[t - 1] } else { 0 }) * labels + sequence[t];
            (sequence.iter().copied().enumerate().collect(), (0..len).map(part).collect())
        };
        let listed = sequences(len, labels).into_iter().map(with_parts).collect();
        conforms(EdgeChain::new(len, labels)?, listed, wrong, seed)?;
    }
}

#[test]
fn rows_of_rules_match_a_chain() -> Result<()> {
    for labels in [6, 8, 13, 20] {
        let (chain, oracle) =
            (Chain::new(4, labels)?, DynamicProgram::new(SemiMarkov::new(4, labels, 1)?)?);
        let truth = vec![1, 0, 5, 5];
        let right = oracle.output((0..4).map(|t| Span::new(t..t + 1, truth[t])))?;
        let mut scores = (numbers(&mut generator(1), chain.num_parts()) * 3.0).to_vec();
        scores.iter_mut().step_by(5).for_each(|score| *score = f64::NEG_INFINITY);
        let (mut ours, mut theirs) = (scores.clone(), scores.clone());
        for mu in [1e-3, 1.0] {
            let sum = oracle.marginals(&scores, Some(&right), mu, &mut ours)?.log_partition;
            assert_relative_eq!(
                sum,
                chain.marginals(&scores, Some(&truth), mu, &mut theirs)?.log_partition,
                epsilon = 1e-12
            );
            assert_relative_eq!(ours[..], theirs[..], epsilon = 1e-10);
        }
        let (ours, theirs) =
            (oracle.top_k(&scores, Some(&right), 9)?, chain.top_k(&scores, Some(&truth), 9)?);
        assert_relative_eq!(ours[8].score, theirs[8].score, epsilon = 1e-12);
        Conformance::new(&oracle).with_top_k().with_exp().with_rounds(6).check()?;
    }
    Ok(())
}

/// A filter takes choices rule by rule, and a beam does that with rows.
#[test]
fn rows_of_splits_and_labels_match_single_rules() -> Result<()> {
    for (trees, size) in [
        (SpanTree::new(7, 9)?, 3.0),
        (SpanTree::new(7, 4)?.binary(), 40.0),
        (SpanTree::new(6, 5)?, 1e17),
    ] {
        let (oracle, single) =
            (DynamicProgram::new(trees.clone())?, Beam::new(trees, usize::MAX)?.allowing(|_| true));
        let mut scores = (numbers(&mut generator(1), oracle.num_parts()) * size).to_vec();
        let truth = oracle.sample(&scores, 10.0 * size, 1, 0)?.remove(0);
        scores.iter_mut().step_by(7).for_each(|score| *score = f64::NEG_INFINITY);
        assert_eq!(
            oracle.top_k(&scores, Some(&truth), 6)?,
            single.top_k(&scores, Some(&truth), 6)?
        );
        for truth in [Some(&truth), None] {
            let (mut ours, mut theirs) = (scores.clone(), scores.clone());
            let [a, b] = [
                oracle.marginals(&scores, truth, 0.5, &mut ours)?,
                single.marginals(&scores, truth, 0.5, &mut theirs)?,
            ];
            assert_relative_eq!(a.log_partition, b.log_partition, max_relative = 1e-12);
            assert_relative_eq!(a.expected_task_loss, b.expected_task_loss, max_relative = 1e-12);
            assert_relative_eq!(ours[..], theirs[..], epsilon = 1e-12);
        }
    }
    Ok(())
}
