//! `structmin check` and `features`, which read as `train` does and train nothing.

use std::io::{Cursor, Write};

use serde_json::json;
use structmin::data::{Format, Input, ReadOptions, Reader};

use crate::general::General;
use crate::source::DataArgs;
use crate::text::{escape_controls, reading};
use crate::{Failure, progress, write_json};

/// More lines than format detection reads.
const HEAD_LINES: usize = 1000;

pub fn run(general: &General, args: &DataArgs, out: &mut impl Write) -> Result<(), Failure> {
    let reader = args.reader(general, ReadOptions::new())?;
    let bar = progress::start(general.quiet, "reading".into(), None);
    let corpus = args.corpus(reader, None)?;
    drop(bar);
    if general.json {
        let found = json!({
            "format": corpus.format(),
            "task": corpus.kind(),
            "target": corpus.target(),
            "examples": corpus.num_examples(),
            "items": corpus.num_items(),
            "unlabelled": corpus.num_unlabelled(),
            "labels": corpus.num_labels(),
            "attributes": corpus.num_attributes(),
            "scheme": corpus.scheme(),
            "remarks": corpus.remarks(),
            "warnings": corpus.warnings(),
        });
        return Ok(write_json(out, &found)?);
    }
    let warnings = corpus.warnings().iter().map(|warning| format!("warning: {warning}"));
    let lines =
        reading(&corpus).chain([format!("{} items in all", corpus.num_items())]).chain(warnings);
    Ok(lines.into_iter().try_for_each(|line| writeln!(out, "{}", escape_controls(&line)))?)
}

pub fn features(general: &General, args: &DataArgs, out: &mut impl Write) -> Result<(), Failure> {
    if general.json {
        return Err(Failure::usage(
            "features are written in CRFsuite's format, so --json does not apply",
        ));
    }
    let (mut reader, mut head, mut lines) =
        (args.reader(general, ReadOptions::new())?, Vec::new(), 0);
    let mut result = Ok(());
    while lines < HEAD_LINES
        && let Some(sentence) = reader.next()
    {
        match sentence {
            Ok(sentence) => {
                sentence.write_attributes(&mut head)?;
                lines += sentence.len();
            }
            Err(error) => result = Err(error),
        }
    }
    // Bare attribute names could be detected as columns. `@weight:1` changes nothing, but marks the
    // file as CRFsuite's format.
    let read_back = Reader::labelled(Input::from_reader("", Cursor::new(head.clone()))?, None);
    if !head.is_empty() && !read_back.is_ok_and(|reread| reread.format() == Format::Crfsuite) {
        writeln!(out, "@weight:1")?;
    }
    out.write_all(&head)?;
    result?;
    reader.try_for_each(|sentence| Ok(sentence?.write_attributes(out)?))
}
