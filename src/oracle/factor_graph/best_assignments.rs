//! Lazy top-K on a junction tree.
//!
//! An assignment is decoded in reverse order of elimination: each variable takes its best value
//! given those already set. Every other assignment follows an earlier one up to a *deviation*, and
//! takes best values again after it. The messages give the exact score of each deviation.

use std::cell::Cell;

use super::messages::Messages;
use crate::oracle::Ranking;
use crate::oracle::scores::best_and_lead;
use crate::oracle::shortlist::Shortlist;
use crate::{Result, scratch};

#[derive(Default)]
struct Buffers {
    /// For each output and node, the score lost by taking the node's second-best value.
    regrets: Vec<f64>,
    shortlist: Shortlist<Deviation>,
}

thread_local! {
    static BUFFERS: Cell<Buffers> = Cell::default();
}

struct Deviation {
    /// The rank, in this search, of the assignment that it follows.
    parent: usize,
    index: usize,
    value: usize,
}

pub(super) fn rank(messages: &mut Messages, ranking: &mut Ranking<Vec<usize>>) -> Result<()> {
    let (mut score, tree) = (messages.maximise()?, messages.tree);
    let (len, first) = (tree.nodes.len(), ranking.outputs().len());
    scratch::with(&BUFFERS, |Buffers { regrets, shortlist }| {
        let (mut assignment, mut free_places) = (vec![0; len], len);
        for (node, regret) in tree.nodes.iter().zip(scratch::zeroed(regrets, len)).rev() {
            (assignment[node.variable], *regret) =
                best_and_lead(messages.choices(node, &assignment));
        }
        shortlist.clear();
        while ranking.offer(assignment, score) {
            shortlist.follow(ranking);
            let parent = ranking.outputs().len() - 1 - first;
            let newest = &ranking.outputs()[first + parent].output;
            let mut to_beat = shortlist.score_to_beat();
            for (index, regret) in regrets[parent * len..][..free_places].iter().enumerate() {
                if score - regret <= to_beat {
                    continue;
                }
                let node = &tree.nodes[index];
                let (choices, taken) = (messages.choices(node, newest), newest[node.variable]);
                for (value, choice) in
                    choices.iter().enumerate().filter(|(value, _)| *value != taken)
                {
                    shortlist.push(
                        score - (choices[taken] - choice),
                        Deviation { parent, index, value },
                    );
                }
                to_beat = shortlist.score_to_beat();
            }

            let Some((next_score, Deviation { parent, index, value })) = shortlist.pop() else {
                break;
            };
            let followed = &ranking.outputs()[first + parent].output;
            assignment = followed.clone();
            assignment[tree.nodes[index].variable] = value;
            let start = regrets.len();
            regrets.extend_from_within(parent * len..(parent + 1) * len);
            for (node, regret) in
                tree.nodes[..index].iter().zip(&mut regrets[start..][..index]).rev()
            {
                if tree.separator(node).iter().any(|&other| assignment[other] != followed[other]) {
                    (assignment[node.variable], *regret) =
                        best_and_lead(messages.choices(node, &assignment));
                }
            }
            (score, free_places) = (next_score, index);
        }
    });
    Ok(())
}
