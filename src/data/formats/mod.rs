//! Reads and writes each file format.

pub(super) mod columns;
pub(super) mod conllu;
pub(super) mod crfsuite;
pub(super) mod detect;
pub(super) mod libsvm;
pub(super) mod matrix;
pub(super) mod options;
pub(super) mod parser;
pub(super) mod reader;
pub(super) mod table;
pub(super) mod writer;
