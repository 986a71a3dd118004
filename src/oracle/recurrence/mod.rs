//! Oracles from a dynamic programme.

mod beam;
mod derivation;
mod description;
mod extended_float;
mod graph;
mod inside;
mod order;
mod program;
mod rule_rows;
mod rule_table;
mod space;
mod structures;
mod viterbi;

pub use beam::Beam;
pub use derivation::Derivation;
pub use description::{Coordinates, Recurrence, Rules};
pub use program::DynamicProgram;
pub use rule_table::RuleTable;
pub use structures::{
    Alignment, EdgeChain, Move, ProjectiveTree, SecondOrderChain, SemiMarkov, Span, SpanTree,
};
