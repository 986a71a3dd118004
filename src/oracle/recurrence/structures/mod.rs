//! The recurrences that ship with the crate.

mod alignment;
mod edge_chain;
mod projective;
mod second_order;
mod semi_markov;
mod span;
mod span_sums;
mod span_tree;

pub use alignment::{Alignment, Move};
pub use edge_chain::EdgeChain;
pub use projective::ProjectiveTree;
pub use second_order::SecondOrderChain;
pub use semi_markov::SemiMarkov;
pub use span::Span;
pub use span_tree::SpanTree;
