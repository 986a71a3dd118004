//! The oracles against enumeration, other algorithms and closed forms.

#[path = "../cases/mod.rs"]
mod cases;
mod chain;
mod combined;
mod conformance;
mod distributions;
mod enumerated;
mod errors;
mod inexact;
mod large;
mod projections;
mod recurrences;
mod structures;

/// Every way to turn `len` labels on or off.
fn subsets(len: usize) -> Vec<Vec<bool>> {
    (0..1 << len).map(|code| (0..len).map(|label| code >> label & 1 == 1).collect()).collect()
}
