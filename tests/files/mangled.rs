//! Damaged input gives a result or an error, and never a panic.

use std::io::Write;

use proptest::prelude::*;
use proptest::sample::Index;
use structmin::data::Reader;

use crate::cases::seeded;
use crate::readers::input;
use crate::targets::{NAMES, parse, sample};

const PIECES: [&[u8]; 16] = [
    b"",
    b"\n",
    b"\t",
    b" ",
    b":",
    b",",
    b"\"",
    b"-",
    b"#",
    b"\xff",
    "é".as_bytes(),
    b"1e308",
    b"99999999999999999999",
    b"nan",
    b"\r",
    b"0",
];

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_parser_panics(edits in prop::collection::vec((any::<Index>(), 0..3usize, any::<Index>(), any::<u8>()), 1..4)) {
        for name in NAMES {
            let mut bytes = sample(name);
            for (place, removed, piece, byte) in &edits {
                let start = place.index(bytes.len());
                let added = if *removed == 1 && byte % 2 == 0 { &[*byte][..] } else { piece.get(&PIECES) };
                bytes.splice(start..bytes.len().min(start + removed), added.iter().copied());
            }
            prop_assert!(parse(name, &bytes).err().is_none_or(|error| !error.to_string().is_empty()));
        }
    }
}

#[test]
fn the_samples_themselves_are_sound() {
    NAMES.into_iter().for_each(|name| parse(name, &sample(name)).expect(name));
}

#[test]
fn a_small_gzip_that_unpacks_to_gigabytes_is_refused_early() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(&[&b"a".repeat(1000)[..], b" O\n\n"].concat().repeat(1000)).unwrap();
    let reader = Reader::labelled(input(encoder.finish().unwrap().repeat(4000)), None);
    let error = reader.and_then(|mut all| all.try_for_each(|own| own.map(drop))).unwrap_err();
    assert!(error.to_string().contains("unpack it first"), "{error}");
}

#[test]
fn a_model_that_lies_about_its_sizes_is_refused() {
    let sound = sample("model");
    // The length of the header, and then of the list of attributes, as a varint of 2⁶⁰.
    let header_end = sound
        .windows(2)
        .rposition(|pair| pair == b"}}")
        .or(sound.iter().rposition(|&byte| byte == b'}'))
        .unwrap();
    for place in [16, header_end + 1, header_end + 2] {
        let lying = [&sound[..place], &[0x80; 8], &[0x10], &sound[place + 1..]].concat();
        assert!(parse("model", &lying).unwrap_err().to_string().contains("malformed"));
    }
}
