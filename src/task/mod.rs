//! Ready-made sequence taggers and classifiers: fit, predict, save and load.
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

mod blueprint;
mod class_weights;
mod continuation;
mod corpus;
mod costs;
mod decode;
mod dev;
mod fit;
mod grid;
mod inspect;
mod kinds;
mod model_file;
mod objective;
mod options;
mod predictor;
mod prune;
mod rules;
mod scaling;
mod stream;
mod temperature;
mod test_result;
mod train;
mod training;
mod twins;
mod watch;

pub use class_weights::ClassWeights;
pub use corpus::Corpus;
pub use decode::{Alternative, Decoding, Entity, Prediction};
pub use dev::DevResult;
pub use inspect::Weight;
pub use kinds::{LossKind, SmoothingKind, SolverKind, TaskKind};
pub use options::TrainOptions;
pub use predictor::Predictor;
pub use temperature::TemperatureFit;
pub use test_result::TestResult;
pub use training::Training;
