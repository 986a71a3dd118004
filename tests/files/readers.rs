//! Files as people save them.

use std::io::{Cursor, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use structmin::Result;
use structmin::data::{Format, Input, Reader, Sentence};

pub fn input(bytes: impl AsRef<[u8]>) -> Input {
    Input::from_reader("data", Cursor::new(bytes.as_ref().to_vec())).unwrap()
}

fn read(input: Input, format: Option<Format>) -> Result<Vec<Sentence>> {
    Reader::labelled(input, format)?.collect()
}

/// Each sentence as `word/label,word/label`.
fn tokens(input: Input) -> Vec<String> {
    let show = |sentence: &Sentence| {
        let pairs = sentence.words().zip(sentence.labels());
        pairs.map(|(word, label)| format!("{word}/{label}")).collect::<Vec<_>>().join(",")
    };
    read(input, None).unwrap().iter().filter(|s| !s.is_empty()).map(show).collect()
}

fn failure(bytes: impl AsRef<[u8]>, format: Option<Format>) -> String {
    read(input(bytes), format).unwrap_err().to_string()
}

fn attributes(text: &str, format: Format) -> String {
    let mut out = Vec::new();
    for sentence in read(input(text), Some(format)).unwrap() {
        sentence.write_attributes(&mut out).unwrap();
    }
    String::from_utf8(out).unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn columns_are_split_into_the_right_tokens() {
    for (text, expected) in [
        ("#rust B-TOPIC\nis O\n# O\n\n", &["#rust/B-TOPIC,is/O,#/O"][..]),
        ("-DOCSTART- O\nOslo B-LOC\n\n-DOCSTART- O\n\nrain O\n\n", &["Oslo/B-LOC", "rain/O"]),
        ("a O\n\nb O", &["a/O", "b/O"]),
        ("\n\na\tO\n\t\nb\tO\n  \n\n\nc\tO\n", &["a/O", "b/O", "c/O"]),
        ("Le Havre\tB-LOC\n", &["Le Havre/B-LOC"]),
        ("10\u{a0}000 O\n\u{2003} O\n", &["10\u{a0}000/O,\u{2003}/O"]),
        ("  a   DT  O  \nb NN O\n", &["a/O,b/O"]),
    ] {
        assert_eq!(tokens(input(text)), expected, "{text:?}");
    }
}

#[test]
fn encodings_line_ends_and_gzip_change_nothing() {
    const CLEAN: &str = "León B-LOC\nduerme O\n\nsí O\n";
    let expected = ["León/B-LOC,duerme/O", "sí/O"];
    let marked = format!("\u{feff}{CLEAN}");
    let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
    let (head, tail) = CLEAN.as_bytes().split_at(3);
    for bytes in [
        marked.clone().into_bytes(),
        CLEAN.replace('\n', "\r\n").into_bytes(),
        CLEAN.replace('\n', "\r").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        gzip(CLEAN.as_bytes()),
        [gzip(head), gzip(tail)].concat(),
    ] {
        assert_eq!(tokens(input(bytes)), expected);
    }
    let latin1: Vec<u8> = CLEAN.chars().map(|c| c as u8).collect();
    assert_eq!(tokens(input(&latin1).with_encoding("latin-1").unwrap()), expected);
    let message = failure(latin1, None);
    assert!(
        message.starts_with("data:1:") && message.contains("`Input::with_encoding`"),
        "{message}"
    );
}

#[test]
fn bad_bytes_are_told_from_a_replacement_character() {
    let text = "\u{feff}a O\n\u{fffd} O\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let named = |bytes: &[u8], encoding| input(bytes).with_encoding(encoding).unwrap();
    for sound in [
        input(text),
        input(&utf16),
        named(&utf16[2..], "utf-16le"),
        named(text.as_bytes(), "latin1"),
    ] {
        assert_eq!(tokens(sound), ["a/O,\u{fffd}/O"]);
    }
    for (encoding, bytes) in [
        ("UTF-8", &b"\xef\xbb\xbfa O\n\xff O\n"[..]),
        ("UTF-8", b"a O\nb \xc3"),
        ("UTF-16LE", b"a\0 \0O\0\n\0\x3d\xd8 \0O\0"),
        ("gb18030", b"a O\n\xff O\n"),
        ("Shift_JIS", b"\x82\xa0 O\n\x82 O\n"),
    ] {
        let message = read(named(bytes, encoding), None).unwrap_err().to_string();
        assert!(message.starts_with(&format!("data:2: not valid {encoding}")), "{message}");
    }
    // A byte-order mark outranks the name.
    assert_eq!(tokens(named("\u{feff}é O".as_bytes(), "latin1")), ["é/O"]);
    let marked = read(named(b"\xef\xbb\xbfa\xff O", "utf-16le"), None).unwrap_err();
    assert!(marked.to_string().contains("not valid UTF-8"), "{marked}");
}

#[test]
fn a_source_that_gives_a_byte_at_a_time_changes_nothing() {
    let text = "\u{feff}León B-LOC\r\n\r\n😀 O\r";
    for bytes in [text.into(), Vec::from_iter(text.encode_utf16().flat_map(u16::to_be_bytes))] {
        let mut source: Box<dyn Read + Send> = Box::new(std::io::empty());
        for byte in bytes {
            source = Box::new(source.chain(Cursor::new([byte])));
        }
        assert_eq!(tokens(Input::from_reader("data", source).unwrap()), ["León/B-LOC", "😀/O"]);
    }
}

#[test]
fn malformed_lines_are_named() {
    let crfsuite = Some(Format::Crfsuite);
    for (text, format, expected) in [
        ("a DT O\n\nb O\n", None, "data:3: found 2 columns, but the first token has 3"),
        ("a O\nb NN O\n", None, "data:2: found 3 columns, but the first token has 2"),
        ("word\n", None, "data:1: found 1 column"),
        ("a O\nb\0 O\n", None, "data:2: found a NUL byte"),
        ("A\tx\nB\tv:inf\n", crfsuite, "data:2: the value `inf`"),
        ("A\tv:nan\n", crfsuite, "data:1: the value `nan`"),
        ("A\tv:1e999\n", crfsuite, "data:1: the value `1e999`"),
        ("A\turl=http://x\n", crfsuite, "data:1: the value `//x`"),
        ("\tx\n", crfsuite, "data:1: the first field is empty"),
        ("A x y\n", crfsuite, "data:1: found spaces but no TAB"),
        ("@weight:-1\nA\tx\n", crfsuite, "data:1: `@weight:`"),
    ] {
        let message = failure(text, format);
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn a_cut_gzip_and_an_endless_line_are_errors() {
    let whole = gzip("a O\n".repeat(5000).as_bytes());
    assert!(failure(&whole[..whole.len() - 9], None).starts_with("data: "));
    assert!(failure(vec![b'a'; 17 << 20], None).contains("longer than 16 MiB"));
}

#[test]
fn crfsuite_escapes_values_and_weights_survive() {
    const TEXT: &str = "@weight:2\nA\tt=12\\:30:2\tv:-1\tback\\\\slash\nB\n\n";
    assert_eq!(attributes(TEXT, Format::Crfsuite), TEXT);
    assert_eq!(tokens(input(TEXT)), ["t=12:30/A,/B"]);
}

#[test]
fn the_format_is_detected() {
    let format = |text| Reader::labelled(input(text), None).unwrap().format();
    assert_eq!(format("B-NP\tw=The\tpos=DT\nI-NP\tw=cat\tpos=NN\n"), Format::Crfsuite);
    assert_eq!(format("The\tDT\tB-NP\n12:30\tCD\tI-NP\na=b\tNN\tO\n"), Format::Conll);
    for libsvm in ["1 0:1 2:1\n0 1:0.5\n", "# by hand\n1,2\t1:1\t2:1\n0,2\t1:0.5\n"] {
        assert_eq!(format(libsvm), Format::Libsvm);
    }
    for csv in ["x,kind\n1.5,a\n", "colour;kind\nred;a\nblue;b\n", "x\ty\tkind\n1\t2\ta\n3\t4\tb\n"]
    {
        assert_eq!(format(csv), Format::Csv);
    }
    assert_eq!(format("1\t1:1\t2:1\n\n0\t1:0.5\n"), Format::Crfsuite);
    assert_eq!(format("1,000 CD O\n, , O\nships NNS O\n\nOslo NNP B-LOC\n"), Format::Conll);
    assert_eq!(format("1\tOslo\tB-LOC\n2\tsleeps\tO\n"), Format::Conll);
}

#[test]
fn built_in_features_cover_windows_affixes_and_shapes() {
    let text = attributes("Old JJ O\nMcCoy-2 NNP B-PER\n", Format::Conll);
    let row: Vec<&str> = text.lines().nth(1).unwrap().split('\t').collect();
    assert_eq!(row[0], "B-PER");
    for name in ["w[0]=McCoy-2", "l[-1..0]=old|mccoy-2", "s[0]=AaAa-0", "pre2=mc", "suf3=y-2"] {
        assert!(row.contains(&name), "{name}");
    }
    assert!(row.contains(&"c1[-1..1]=JJ|NNP|"));
    assert!(!row[1..].iter().any(|name| name.contains("PER")), "the label must not leak");
}
