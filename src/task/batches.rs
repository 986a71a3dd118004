//! Cuts a stream of sentences into batches for all threads.

use crate::data::Sentence;
use crate::{Error, Result};

/// A batch has about this many lines or bytes for each thread.
const LINES: usize = 1 << 12;
const BYTES: usize = 1 << 20;

/// The next sentences, and the error that cut them short. Each line counts `weight` times.
pub(super) fn read_batch(
    sentences: &mut impl Iterator<Item = Result<Sentence>>,
    weight: usize,
) -> (Vec<Sentence>, Option<Error>) {
    let (mut batch, mut lines, mut bytes) = (Vec::new(), 0, 0);
    let threads = rayon::current_num_threads();
    while lines < LINES * threads && bytes < BYTES * threads {
        match sentences.next() {
            Some(Ok(sentence)) => {
                (lines, bytes) =
                    (lines + sentence.num_lines() * weight, bytes + sentence.num_bytes());
                batch.push(sentence);
            }
            end => return (batch, end.and_then(Result::err)),
        }
    }
    (batch, None)
}
