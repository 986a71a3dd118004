//! The entities of a prediction, with their place in a raw text.

use serde::Serialize;

use crate::data::{Sentence, chunks};
use crate::task::{Prediction, Predictor};

/// A predicted chunk, with all that is known of it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Span<'a> {
    /// Its first item, from 0.
    pub start: usize,
    /// The item after its last.
    pub end: usize,
    /// Its type, such as `LOC`.
    #[serde(rename = "type")]
    pub kind: &'a str,
    /// As an [`Entity`](crate::task::Entity)'s, if confidences were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    /// Its part of the [raw text](Sentence::from_text), if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<&'a str>,
    /// The number of Unicode characters before that part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub char_start: Option<usize>,
    /// The number of Unicode characters up to the end of that part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub char_end: Option<usize>,
}

impl Predictor {
    /// The chunks in its `prediction` for `sentence`, or `None` if it has no [scheme](Self::scheme).
    ///
    /// ```
    /// # use structmin::data::{Input, Reader, Sentence, generated_sample};
    /// # use structmin::task::{Corpus, Predictor, TrainOptions};
    /// # let text = std::io::Cursor::new(generated_sample(200, 1));
    /// # let corpus = Corpus::read(Reader::labelled(Input::from_reader("sample", text)?, None)?)?;
    /// # let tagger = Predictor::fit(corpus, &TrainOptions::new())?;
    /// let sentence = Sentence::from_text("A storm reached Oslo.");
    /// let spans = tagger.spans(&sentence, &tagger.predict(&sentence)?).unwrap();
    /// assert_eq!((spans[0].text, spans[0].char_start), (Some("Oslo"), Some(16)));
    /// # Ok::<(), structmin::Error>(())
    /// ```
    pub fn spans<'a>(
        &self,
        sentence: &'a Sentence,
        prediction: &Prediction<'a>,
    ) -> Option<Vec<Span<'a>>> {
        self.scheme()?;
        let raw = sentence.raw.as_ref().filter(|_| sentence.len() == prediction.labels.len());
        let spans = chunks(&prediction.labels).into_iter().enumerate().map(|(index, chunk)| {
            let (characters, text) = raw.map(|raw| raw.of_tokens(chunk.start, chunk.end)).unzip();
            let entity = prediction.entities.as_ref().and_then(|entities| entities.get(index));
            let (char_start, char_end) = characters.map(|range| (range.start, range.end)).unzip();
            let confidence = entity.map(|entity| entity.confidence);
            Span {
                start: chunk.start,
                end: chunk.end,
                kind: chunk.kind,
                confidence,
                text,
                char_start,
                char_end,
            }
        });
        Some(spans.collect())
    }
}
