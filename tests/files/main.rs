//! Users' files, and the taggers and classifiers that are trained on them.

mod builder;
#[path = "../cases/mod.rs"]
#[expect(dead_code, reason = "other tests draw numbers")]
mod cases;
mod compact;
mod decoding;
mod formats;
mod least_risk;
mod mangled;
mod messages;
mod metrics;
mod readers;
mod round_trips;
mod tables;
mod tagger;
mod targets;
mod training;
