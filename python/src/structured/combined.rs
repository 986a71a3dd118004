//! Output spaces that are built from other spaces.

use std::sync::Arc;

use structmin::oracle::{
    AnyOracle, AnyOutput, Constrained, Either, ExpOracle, Product, ScaledLoss, Searches,
    TopKOracle, Union,
};
use structmin::{Error, Result};

use super::Space;

/// Wraps `oracle`, and offers only the searches that all `members` have.
fn of_members<O>(oracle: O, members: &[&Space]) -> AnyOracle
where
    O: TopKOracle<Output: Send + Sync> + ExpOracle + Send + Sync + 'static,
{
    let all = |has: fn(&AnyOracle) -> bool| members.iter().all(|member| has(&member.oracle));
    let searches = if all(AnyOracle::has_top_k) {
        Searches::max_only().with_top_k()
    } else {
        Searches::max_only()
    };
    AnyOracle::with_searches(
        oracle,
        if all(AnyOracle::has_marginals) { searches.with_exp() } else { searches },
    )
}

fn malformed() -> Error {
    Error::InvalidOutput("it does not have the form of this oracle's outputs".into())
}

/// An output has each member's numbers, after their count.
pub fn product(members: Vec<Space>) -> Space {
    let oracles = Vec::from_iter(members.iter().map(|member| member.oracle.clone()));
    let oracle = of_members(Product::new(oracles), &Vec::from_iter(&members));
    let writers = members.clone();
    let read = move |mut numbers: &[i64]| {
        let outputs = members.iter().map(|member| {
            let count = *numbers.split_off_first().ok_or_else(malformed)? as usize;
            (member.read)(numbers.split_off(..count).ok_or_else(malformed)?)
        });
        outputs.collect::<Result<Vec<_>>>().map(AnyOutput::new)
    };
    let write = move |output: &AnyOutput| {
        let mut numbers = Vec::new();
        for (member, member_output) in writers.iter().zip(output.get::<Vec<AnyOutput>>()?) {
            let written = (member.write)(member_output)?;
            numbers.extend([written.len() as i64].into_iter().chain(written));
        }
        Ok(numbers)
    };
    Space { oracle, read: Arc::new(read), write: Arc::new(write) }
}

/// An output has its member's numbers, after 0 for the first member or 1 for the second.
pub fn union(first: &Space, second: &Space, loss_across: f64) -> Result<Space> {
    type Output = Either<AnyOutput, AnyOutput>;
    let union = Union::new(first.oracle.clone(), second.oracle.clone(), loss_across)?;
    let [readers, writers] = [(); 2].map(|()| [first.clone(), second.clone()]);
    let read = move |numbers: &[i64]| match numbers {
        [0, rest @ ..] => (readers[0].read)(rest).map(Output::First).map(AnyOutput::new),
        [1, rest @ ..] => (readers[1].read)(rest).map(Output::Second).map(AnyOutput::new),
        _ => Err(malformed()),
    };
    let write = move |output: &AnyOutput| match output.get::<Output>()? {
        Either::First(inner) => Ok([vec![0], (writers[0].write)(inner)?].concat()),
        Either::Second(inner) => Ok([vec![1], (writers[1].write)(inner)?].concat()),
    };
    Ok(Space {
        oracle: of_members(union, &[first, second]),
        read: Arc::new(read),
        write: Arc::new(write),
    })
}

pub fn constrained(space: &Space, forbidden: Vec<usize>, forced: Vec<usize>) -> Result<Space> {
    let oracle = Constrained::new(space.oracle.clone()).forbid(forbidden)?.force(forced)?;
    Ok(Space { oracle: of_members(oracle, &[space]), ..space.clone() })
}

pub fn scaled_loss(space: &Space, factor: f64) -> Result<Space> {
    let oracle = ScaledLoss::new(space.oracle.clone(), factor)?;
    Ok(Space { oracle: of_members(oracle, &[space]), ..space.clone() })
}
