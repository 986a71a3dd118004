//! Each oracle's outputs as lists of whole numbers.

use structmin::oracle::{
    Alignment, Boxes, Candidates, Chain, DependencyTree, Derivation, DualDecomposition,
    DynamicProgram, EdgeChain, FactorGraph, GraphCut, IndependentLabels, InferenceOracle, Labelled,
    Matching, Move, ProjectiveTree, Rect, Retrieval, RuleTable, SecondOrderChain, SemiMarkov, Span,
    SpanTree,
};
use structmin::{Error, Result};

use super::user_defined::MaxInPython;

pub trait Numbered: InferenceOracle<Output: Send + Sync> + Clone + Send + Sync + 'static {
    fn read(&self, numbers: &[i64]) -> Result<Self::Output>;
    fn write(output: &Self::Output) -> Vec<i64>;
}

fn naturals(numbers: &[i64]) -> Result<Vec<usize>> {
    let refuse = |number| Error::InvalidOutput(format!("{number} is negative"));
    numbers.iter().map(|&number| usize::try_from(number).map_err(|_| refuse(number))).collect()
}

fn signed(numbers: impl IntoIterator<Item = usize>) -> Vec<i64> {
    numbers.into_iter().map(|number| number as i64).collect()
}

fn flags(numbers: &[i64]) -> Result<Vec<bool>> {
    match numbers.iter().find(|number| !(0..=1).contains(*number)) {
        Some(number) => Err(Error::InvalidOutput(format!("{number} is neither 0 nor 1"))),
        None => Ok(numbers.iter().map(|&number| number == 1).collect()),
    }
}

fn exactly<const N: usize>(numbers: &[i64]) -> Result<[usize; N]> {
    let refuse = |_| Error::InvalidOutput(format!("expected {N} numbers, found {}", numbers.len()));
    naturals(numbers)?.try_into().map_err(refuse)
}

fn triples<P>(numbers: &[i64], piece: fn([usize; 3]) -> P) -> Result<Vec<P>> {
    numbers.chunks(3).map(|triple| exactly(triple).map(piece)).collect()
}

fn spans(numbers: &[i64]) -> Result<Vec<Span>> {
    triples(numbers, |[start, end, label]| Span::new(start..end, label))
}

fn of_spans(output: &Derivation<Span>) -> Vec<i64> {
    signed(output.pieces().iter().flat_map(|span| [span.start, span.end, span.label]))
}

fn seconds(output: &Derivation<(usize, usize)>) -> Vec<i64> {
    signed(output.pieces().iter().map(|piece| piece.1))
}

macro_rules! numbered {
    ($($oracle:ty),+: |$this:pat_param, $numbers:ident| $read:expr, |$output:ident| $write:expr) => {$(
        impl Numbered for $oracle {
            fn read(&self, $numbers: &[i64]) -> Result<Self::Output> {
                let $this = self;
                $read
            }

            fn write($output: &Self::Output) -> Vec<i64> {
                $write
            }
        }
    )+};
}

numbered!(Chain, DependencyTree, FactorGraph, DualDecomposition, Retrieval:
    |_, numbers| naturals(numbers), |labels| signed(labels.iter().copied()));
numbered!(IndependentLabels, GraphCut, MaxInPython:
    |_, numbers| flags(numbers), |flags| flags.iter().map(|&flag| flag.into()).collect());
numbered!(Candidates: |_, numbers| exactly(numbers).map(|[index]| index), |index| signed([*index]));
numbered!(Matching:
    |_, numbers| numbers.iter().map(|&number| (number != -1).then(|| Ok(naturals(&[number])?[0])).transpose()).collect(),
    |columns| columns.iter().map(|matched| matched.map_or(-1, |column| column as i64)).collect());
numbered!(Boxes:
    |_, numbers| exactly(numbers).and_then(|[top, left, bottom, right]| Rect::new(top..bottom, left..right)),
    |rect| signed([rect.rows().start, rect.columns().start, rect.rows().end, rect.columns().end]));
numbered!(DynamicProgram<SemiMarkov>, DynamicProgram<SpanTree>:
    |program, numbers| program.output(spans(numbers)?), |output| of_spans(output));
numbered!(DynamicProgram<ProjectiveTree>:
    |program, numbers| program.output((1..).zip(naturals(numbers)?)), |output| seconds(output));
numbered!(DynamicProgram<SecondOrderChain>, DynamicProgram<EdgeChain>:
    |program, numbers| program.output((0..).zip(naturals(numbers)?)), |output| seconds(output));
numbered!(DynamicProgram<Alignment>:
    |program, numbers| program.output(triples(numbers, |[source, target, step]| Move::new(source, target, step))?),
    |output| signed(output.pieces().iter().flat_map(|piece| [piece.source, piece.target, piece.step])));
numbered!(DynamicProgram<RuleTable>:
    |program, numbers| program.output(naturals(numbers)?).map_err(without_numbers), |output| signed(output.pieces().iter().copied()));

/// The numbers of the pieces would mean nothing to the user.
fn without_numbers(error: Error) -> Error {
    match error {
        Error::InvalidOutput(_) => {
            Error::InvalidOutput("no derivation has just these pieces".into())
        }
        Error::Nonconforming(_) => Error::Nonconforming(
            "the recurrence is ambiguous: two derivations have these pieces".into(),
        ),
        other => other,
    }
}

/// Each number of an output is followed by its label.
impl<O: Numbered> Numbered for Labelled<O> {
    fn read(&self, numbers: &[i64]) -> Result<Self::Output> {
        let column = |first| Vec::from_iter(numbers.iter().copied().skip(first).step_by(2));
        Ok((self.unlabelled().read(&column(0))?, naturals(&column(1))?))
    }

    fn write((output, labels): &Self::Output) -> Vec<i64> {
        O::write(output)
            .into_iter()
            .zip(labels)
            .flat_map(|(number, &label)| [number, label as i64])
            .collect()
    }
}
