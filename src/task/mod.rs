//! Ready-made sequence taggers and classifiers: fit, predict, save and load.
//!
//! The data comes from a file, as here, or from memory through a [`CorpusBuilder`].
//!
//! ```
//! use structmin::data::{Input, Reader, generated_sample};
//! use structmin::task::{Corpus, Predictor, TrainOptions};
//!
//! let text = std::io::Cursor::new(generated_sample(200, 1));
//! let corpus = Corpus::read(Reader::labelled(Input::from_reader("sample", text)?, None)?)?;
//! let tagger = Predictor::fit(corpus, &TrainOptions::new())?;
//! assert_eq!(tagger.tag_words(&["A", "storm", "reached", "Oslo"])?, ["O", "O", "O", "B-LOC"]);
//! # Ok::<(), structmin::Error>(())
//! ```

mod batches;
mod choice;
mod corpus;
mod kinds;
mod limits;
mod predict;
mod prepare;
mod structure;
mod train;
mod training;

pub use crate::oracle::Decoder;
pub use choice::{Choice, Trial};
pub use corpus::builder::CorpusBuilder;
pub use corpus::examples::Corpus;
pub use kinds::{LossKind, Pairs, SmoothingKind, SolverKind, TaskKind};
pub use predict::decode::{Alternative, Decoding, Entity, Prediction};
pub use predict::inspect::Weight;
pub use predict::predictor::Predictor;
pub use predict::spans::Span;
pub use predict::test_result::TestResult;
pub use prepare::class_weights::ClassWeights;
pub use train::folds::Folds;
pub use train::minimize::{minimize, minimize_partial};
pub use train::options::TrainOptions;
pub use training::{DecoderScores, DevResult, TemperatureFit, Training};
