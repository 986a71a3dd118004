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

mod caller;
mod columns;
mod features;
mod formats;
mod items;
mod layout;
mod lines;
mod metrics;
mod notes;
mod sample;
mod sentence;
mod text;

#[doc(hidden)]
pub use caller::Caller;
pub use columns::{Cell, ColumnKind, Columns};
pub use features::gazetteer::Gazetteer;
pub use features::template::Template;
pub use features::vectors::WordVectors;
pub use formats::matrix::NamedMatrix;
pub use formats::options::ReadOptions;
pub use formats::reader::Reader;
pub use layout::{EmptyRecords, Format};
pub use metrics::chunks::{Chunk, Scheme, chunks};
pub use metrics::scores::{Confusion, LabelScores, Metrics, Scores};
pub use sample::generated_sample;
pub use sentence::Sentence;
pub use text::arrays::TokenArrays;
pub use text::input::Input;
pub use text::offsets::Offsets;

pub(crate) use caller::Remedy;
pub(crate) use features::built_in::FeatureSet;
pub(crate) use features::extraction::Extraction;
pub(crate) use features::index::LazyIndex;
pub(crate) use features::names::Names;
pub(crate) use features::vocabulary::{UNKNOWN, Vocabulary};
pub(crate) use formats::parser::{GUESS_SEPARATOR, InputSpec};
pub(crate) use items::Items;
pub(crate) use layout::{Column, LabelCells, Layout, Places, TableLayout};
pub(crate) use metrics::chunks::{SchemeVotes, continues, is_in_chunk};
pub(crate) use metrics::tags::{FullyLabelled, MARKS, TagCounts};
pub(crate) use notes::{Notes, quoted_list};
pub(crate) use text::numbers::{is_missing, label_order, without_zero_decimals};
