//! What the examples and the benchmarks share: data sets, features, training and timing.

#![allow(dead_code, reason = "each program uses only a part")]

pub mod arc_features;
pub mod box_features;
pub mod brackets;
pub mod command;
#[cfg(feature = "plot")]
pub mod contest;
pub mod cues;
pub mod dictionary;
pub mod feature_maps;
pub mod generated;
pub mod landmarks;
pub mod letters;
pub mod libsvm;
pub mod lines;
pub mod masks;
pub mod numbering;
pub mod output;
pub mod overlap;
pub mod picture;
pub mod queries;
pub mod tagged;
pub mod timing;
pub mod training;
pub mod treebank;
pub mod unspaced;
pub mod voc;
