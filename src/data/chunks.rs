//! Reads chunks out of tags, by conlleval's rules extended to BIOES and BILOU.

/// A tag's place in its chunk.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Outside,
    Begin,
    Inside,
    End,
    Single,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Chunk<'a> {
    start: usize,
    end: usize,
    kind: &'a str,
}

/// Splits a tag at its first hyphen, unless it is no chunk tag.
fn parse(tag: &str) -> Option<(Place, &str)> {
    let (prefix, kind) = tag.split_once('-').unwrap_or((tag, ""));
    let place = match prefix {
        "O" => Place::Outside,
        "B" => Place::Begin,
        "I" | "M" => Place::Inside,
        "E" | "L" => Place::End,
        "S" | "U" | "[" | "]" => Place::Single,
        _ => return None,
    };
    Some((place, kind))
}

/// Whether `tag` is a chunk tag other than `O`, or `None` if it is no chunk tag.
pub(super) fn is_in_chunk(tag: &str) -> Option<bool> {
    parse(tag).map(|(place, _)| place != Place::Outside)
}

/// The chunks in order. An `I` or `E` that continues nothing opens a chunk, and a tag of no known
/// form counts as `O`.
pub(super) fn chunks<'a>(tags: &[&'a str]) -> Vec<Chunk<'a>> {
    let mut chunks: Vec<Chunk> = Vec::new();
    let mut is_open = false;
    for (position, tag) in tags.iter().enumerate() {
        let (place, kind) = parse(tag).unwrap_or((Place::Outside, ""));
        match (place, chunks.last_mut()) {
            (Place::Outside, _) => {}
            (Place::Inside | Place::End, Some(last)) if is_open && last.kind == kind => {
                last.end += 1
            }
            _ => chunks.push(Chunk { start: position, end: position + 1, kind }),
        }
        is_open = matches!(place, Place::Begin | Place::Inside);
    }
    chunks
}
