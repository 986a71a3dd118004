//! Predicts for a whole file, on all cores and in constant memory.

use crate::data::{Caller, Input, Sentence};
use crate::task::batches::read_batch;
use crate::task::{Decoding, Prediction, Predictor};
use crate::{Error, Result, parallel};

impl Predictor {
    /// Predicts for all of `input` on all cores, and hands the results to `visit` in order. The label
    /// column may be absent. Memory does not grow with the input.
    ///
    /// If a line is malformed, the sentences before it are visited and then its error is returned.
    pub fn predict_all<E: From<Error>>(
        &self,
        input: Input,
        decoding: &Decoding,
        visit: impl FnMut(&Sentence, Prediction<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let reader = self.reader(input, decoding.pins_labels, decoding.is_raw)?;
        let (name, caller, mut is_first) = (reader.name().to_owned(), reader.caller(), true);
        let prepare = |sentence: Result<Sentence>| {
            let sentence = self.prepare(sentence?, decoding, is_first, &name, caller)?;
            is_first &= sentence.is_empty();
            Ok(sentence)
        };
        self.for_each(
            Some(&name),
            reader.map(prepare),
            decoding.lines_per_item(),
            |sentence| self.predict_with(sentence, decoding),
            visit,
        )
    }

    /// Predicts for each sentence or row of `input` as soon as it ends, and reads nothing ahead.
    /// For a malformed one, `visit` gets the error and serving continues. This call fails only if
    /// `visit` does, or if the start of the next sentence cannot be found, as after a wrong header.
    pub fn serve<E: From<Error>>(
        &self,
        mut input: Input,
        decoding: &Decoding,
        mut visit: impl FnMut(Result<(&Sentence, Prediction<'_>)>) -> Result<(), E>,
    ) -> Result<(), E> {
        input.is_live = true;
        let mut reader = self.reader(input, decoding.pins_labels, decoding.is_raw)?;
        let (name, caller, mut is_first) = (reader.name().to_owned(), reader.caller(), true);
        while let Some(request) = reader.next() {
            let answer = request.and_then(|sentence| {
                let sentence = self.prepare(sentence, decoding, is_first, &name, caller)?;
                let prediction = self.predict_with(&sentence, decoding);
                Ok((
                    prediction.map_err(|cause| sentence.locate_error(Some(&name), 0, cause))?,
                    sentence,
                ))
            });
            match answer {
                Ok((prediction, sentence)) => {
                    is_first &= sentence.is_empty();
                    visit(Ok((&sentence, prediction)))?;
                }
                Err(error) if reader.recover(&error, is_first) => visit(Err(error))?,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn prepare(
        &self,
        sentence: Sentence,
        decoding: &Decoding,
        is_first: bool,
        file: &str,
        caller: Caller,
    ) -> Result<Sentence> {
        match self.mistaken_form(&sentence, is_first, caller) {
            Some(cause) => Err(Error::line(file, sentence.line_of(0), cause)),
            None if decoding.pins_labels => Ok(sentence.with_labels_pinned()),
            None => Ok(sentence),
        }
    }

    /// Runs `work` on each sentence in parallel, and `visit` on the results in order. To size the
    /// batches, one item's result counts as `weight` lines of input.
    pub(super) fn for_each<R: Send, E: From<Error>>(
        &self,
        file: Option<&str>,
        mut sentences: impl Iterator<Item = Result<Sentence>> + Send,
        weight: usize,
        work: impl Fn(&Sentence) -> Result<R> + Sync,
        mut visit: impl FnMut(&Sentence, R) -> Result<(), E>,
    ) -> Result<(), E> {
        // While the other threads work on one batch, this one hands over the last and reads the next.
        let (mut batch, mut failure) = read_batch(&mut sentences, weight);
        let mut finished: Vec<(Sentence, Result<R>)> = Vec::new();
        let mut visited = 0;
        while !(batch.is_empty() && finished.is_empty()) {
            let (current, last) = (std::mem::take(&mut batch), std::mem::take(&mut finished));
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| {
                    finished = parallel::map(current, |sentence| {
                        let result = work(&sentence);
                        (sentence, result)
                    });
                });
                for (sentence, result) in last {
                    visit(
                        &sentence,
                        result.map_err(|cause| sentence.locate_error(file, visited, cause))?,
                    )?;
                    visited += 1;
                }
                if failure.is_none() {
                    (batch, failure) = read_batch(&mut sentences, weight);
                }
                Ok::<_, E>(())
            })?;
        }
        failure.map_or(Ok(()), |error| Err(error.into()))
    }
}
