//! A chain that is written as a recurrence, beside `Chain`: 25 positions, in microseconds a call.

#[path = "../examples/shared/mod.rs"]
mod shared;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::Result;
use structmin::oracle::{Chain, DynamicProgram, ExpOracle, Recurrence, Rules};

use shared::timing::{Search, time};

const LEN: usize = 25;
const INPUTS: usize = 64;

/// A rule for each position and pair of labels, as one would first write it.
struct Plain(usize);

impl Recurrence for Plain {
    /// The length of a prefix, and its last label. The goal lies one past the end.
    type State = [usize; 2];
    type Piece = (usize, usize);

    /// As in `Chain`, a wrong label counts once.
    const MISSING_PIECE_LOSS: f64 = 0.0;

    fn num_parts(&self) -> usize {
        (LEN + self.0) * self.0
    }

    fn goal(&self) -> [usize; 2] {
        [LEN + 1, self.0 - 1]
    }

    #[inline]
    fn rules(&self, [end, label]: [usize; 2], rules: &mut impl Rules<Self>) {
        let (labels, t) = (self.0, end - 1);
        match t {
            0 => rules.emit((t, label), [], [label]),
            LEN => (0..labels).for_each(|last| rules.add([[t, last]], [])),
            _ => (0..labels).for_each(|before| {
                let parts = [t * labels + label, (LEN + before) * labels + label];
                rules.emit((t, label), [[t, before]], parts);
            }),
        }
    }
}

/// What the rules of a state share is moved to a state of its own, and the rest is one row.
struct Factored(usize);

impl Recurrence for Factored {
    /// The positions that are left, whether the first one's own score is in, and its label.
    type State = [usize; 3];
    type Piece = (usize, usize);

    /// As in `Chain`, a wrong label counts once.
    const MISSING_PIECE_LOSS: f64 = 0.0;

    fn num_parts(&self) -> usize {
        (LEN + self.0) * self.0
    }

    fn goal(&self) -> [usize; 3] {
        [LEN + 1, 1, self.0 - 1]
    }

    #[inline]
    fn rules(&self, [left, is_scored, label]: [usize; 3], rules: &mut impl Rules<Self>) {
        let labels = self.0;
        match (LEN.checked_sub(left), is_scored) {
            (None, _) => (0..labels).for_each(|first| rules.add([[LEN, 1, first]], [])),
            (Some(t), 1) => rules.emit((t, label), [[left, 0, label]], [t * labels + label]),
            _ if left == 1 => rules.add([], []),
            _ => rules.add_row(labels, [[left - 1, 1, 0]], [(LEN + label) * labels]),
        }
    }
}

/// Max and marginals, both loss-augmented.
fn searches<'a, O: ExpOracle>(oracle: &'a O, truth: &'a O::Output) -> [Search<'a>; 2] {
    let mut marginals = vec![0.0; oracle.num_parts()];
    [
        Box::new(move |scores| Ok(oracle.max(scores, Some(truth))?.score)),
        Box::new(move |scores| {
            Ok(oracle.marginals(scores, Some(truth), 1.0, &mut marginals)?.log_partition)
        }),
    ]
}

fn main() -> Result<()> {
    println!("| Labels | Search | `Chain` | Plain | Factored |\n|---|---|---|---|---|");
    for labels in [9, 22, 48] {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let truth = Vec::from_iter((0..LEN).map(|_| random.random_range(0..labels)));
        let scores =
            |_| (0..(LEN + labels) * labels).map(|_| random.random_range(-3.0..3.0)).collect();
        let inputs: Vec<Vec<f64>> = (0..INPUTS).map(scores).collect();
        let (plain, factored) =
            (DynamicProgram::new(Plain(labels))?, DynamicProgram::new(Factored(labels))?);
        let pieces = || truth.iter().copied().enumerate();
        let (chain, truths) =
            (Chain::new(LEN, labels)?, [plain.output(pieces())?, factored.output(pieces())?]);
        let all = [
            searches(&chain, &truth),
            searches(&plain, &truths[0]),
            searches(&factored, &truths[1]),
        ];
        let mut all = Vec::from_iter(all.into_iter().flatten());
        let results =
            all.iter_mut().map(|search| search(&inputs[0])).collect::<Result<Vec<f64>>>()?;
        assert!(
            (2..6).all(|index| (results[index] - results[index % 2]).abs() < 1e-9),
            "{results:?}"
        );
        let times = time(&inputs, &mut all)?;
        for (index, name) in ["max", "marginals"].into_iter().enumerate() {
            let [built_in, plain, factored] = [0, 2, 4].map(|first| times[first + index]);
            println!(
                "| {labels} | {name} | {built_in:.1} | {:.1}× | {:.1}× |",
                plain / built_in,
                factored / built_in
            );
        }
    }
    Ok(())
}
