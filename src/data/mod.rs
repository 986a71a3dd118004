//! Reads tagged text and tables, extracts its features and scores predictions.
//!
//! ```
//! use structmin::data::{Input, Reader};
//!
//! let input = Input::from_reader("example", "Oslo B-LOC\nsleeps O\n".as_bytes())?;
//! let sentence = Reader::labelled(input, None)?.next().unwrap()?;
//! assert_eq!(sentence.labels().collect::<Vec<_>>(), ["B-LOC", "O"]);
//! # Ok::<(), structmin::Error>(())
//! ```

mod cells;
mod chunks;
mod columns;
mod crfsuite;
mod detect;
mod features;
mod input;
mod libsvm;
mod matrix;
mod metrics;
mod reader;
mod sample;
mod sentence;
mod strings;
mod table;

pub use input::Input;
pub use matrix::NamedMatrix;
pub use metrics::{ChunkScores, Metrics};
pub use reader::{Format, Reader};
pub use sample::generated_sample;
pub use sentence::Sentence;

pub(crate) use features::FEATURE_SET;
pub(crate) use reader::Layout;
pub(crate) use sentence::{label_order, split_labels};
pub(crate) use strings::Vocabulary;
