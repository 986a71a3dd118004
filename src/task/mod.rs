//! A ready-made sequence tagger: fit, predict, save and load.
//!
//! ```
//! use structmin::data::{Input, Reader, generated_sample};
//! use structmin::task::{Corpus, Tagger, TrainOptions};
//!
//! let text = std::io::Cursor::new(generated_sample(200, 1));
//! let corpus = Corpus::read(Reader::labelled(Input::from_reader("sample", text)?, None)?)?;
//! let tagger = Tagger::fit(corpus, &TrainOptions::new())?;
//! assert_eq!(tagger.tag_words(&["A", "storm", "reached", "Oslo"])?, ["O", "O", "O", "B-LOC"]);
//! # Ok::<(), structmin::Error>(())
//! ```

mod corpus;
mod kinds;
mod model_file;
mod options;
mod tagger;
mod train;

pub use corpus::Corpus;
pub use kinds::{LossKind, SmoothingKind, SolverKind};
pub use options::TrainOptions;
pub use tagger::{Tagged, Tagger, TestResult};
pub use train::Training;
