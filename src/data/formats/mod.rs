//! Reads and writes each file format.

mod choice;
mod columns;
mod conllu;
mod crfsuite;
mod decision;
mod fasttext;
mod fields;
mod jsonl;
mod libsvm;
pub(super) mod matrix;
pub(super) mod options;
pub(super) mod parser;
mod profile;
pub(super) mod reader;
mod scored;
mod table;
mod tagged;
mod writer;
