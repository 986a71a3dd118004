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

mod arrays;
mod cells;
mod chunks;
mod columns;
mod conllu;
mod crfsuite;
mod detect;
mod extraction;
mod features;
mod gzip;
mod input;
mod layout;
mod libsvm;
mod matrix;
mod metrics;
mod names;
mod options;
mod reader;
mod sample;
mod sentence;
mod strings;
mod table;
mod template;
mod vectors;
mod vocabulary;
mod writer;

pub use arrays::TokenArrays;
pub use chunks::Scheme;
pub use input::Input;
pub use layout::Format;
pub use matrix::NamedMatrix;
pub use metrics::{Confusion, LabelScores, Metrics, Scores};
pub use options::ReadOptions;
pub use reader::Reader;
pub use sample::generated_sample;
pub use sentence::Sentence;
pub use template::Template;
pub use vectors::WordVectors;

pub(crate) use chunks::{Chunk, SchemeVotes, chunks, continues};
pub(crate) use columns::Places;
pub(crate) use extraction::Extraction;
pub(crate) use features::FEATURE_SET;
pub(crate) use layout::Layout;
pub(crate) use names::Names;
pub(crate) use sentence::{label_order, split_labels};
pub(crate) use vocabulary::{UNKNOWN, Vocabulary};
