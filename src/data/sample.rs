//! A small generated corpus, so that the crate can be tried without any data.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Words in capitals are slots. Several names serve as a place and as a firm, so context matters.
const FRAMES: &[&str] = &[
    "FIRM opened a THING in PLACE on DATE .",
    "The THING near PLACE was sold to FIRM .",
    "On DATE , FIRM VERBED its THING .",
    "Trains from PLACE to PLACE stop on DATE .",
    "Shares of FIRM fell after it VERBED a THING .",
    "A storm reached PLACE and closed the THING .",
    "FIRM and FIRM VERBED the old THING .",
    "Nobody in PLACE expects a new THING before DATE .",
    "Workers at FIRM may march through PLACE .",
    "PLACE lies two hours north of PLACE .",
    "FIRM said that the THING will reopen by DATE .",
    "The mayor of PLACE VERBED a THING owned by FIRM .",
];
const THINGS: &[&str] =
    &["factory", "bridge", "harbour", "warehouse", "mill", "library", "power station", "ferry"];
const VERBS: &[&str] = &["rebuilt", "closed", "bought", "inspected", "expanded", "painted"];
const NAME_STARTS: &[&str] = &[
    "Al", "Bren", "Cor", "Dun", "El", "Fal", "Gar", "Hol", "Ith", "Kel", "Lor", "Mar", "Nor", "Os",
    "Pel", "Quen", "Ros", "Tam", "Ul", "Ver",
];
const NAME_MIDDLES: &[&str] = &["a", "en", "i", "o", "ur", "es", "im"];
const NAME_ENDS: &[&str] = &["wick", "mere", "ton", "dal", "via", "thorn", "lund", "ra"];
const PLACE_FORMS: &[&str] = &["NAME", "NAME", "NAME", "Port NAME", "NAME Bay", "Upper NAME"];
const FIRM_FORMS: &[&str] =
    &["NAME", "NAME Works", "NAME Shipping", "Bank of NAME", "NAME Steel Group"];
const DATE_FORMS: &[&str] =
    &["Monday", "Tuesday", "Friday", "DAY March", "DAY May", "DAY October", "next Sunday"];

/// `sentences` generated sentences as two CoNLL columns, with places, firms and dates marked as
/// `LOC`, `ORG` and `DATE`. Templates make both the text and the labels, and the names are invented.
pub fn generated_sample(sentences: usize, seed: u64) -> String {
    let mut generator =
        Generator { random: Xoshiro256PlusPlus::seed_from_u64(seed), text: String::new() };
    for _ in 0..sentences {
        for word in generator.pick(FRAMES).split(' ') {
            match word {
                "PLACE" => generator.phrase(PLACE_FORMS, Some("LOC")),
                "FIRM" => generator.phrase(FIRM_FORMS, Some("ORG")),
                "DATE" => generator.phrase(DATE_FORMS, Some("DATE")),
                "THING" => generator.phrase(THINGS, None),
                "VERBED" => generator.phrase(VERBS, None),
                _ => generator.phrase(&[word], None),
            }
        }
        generator.text.push('\n');
    }
    generator.text
}

struct Generator {
    random: Xoshiro256PlusPlus,
    text: String,
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.random.random::<u32>() as usize % limit
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    fn phrase(&mut self, forms: &[&str], kind: Option<&str>) {
        for (position, word) in self.pick(forms).split(' ').enumerate() {
            let word = match word {
                "NAME" => {
                    [NAME_STARTS, NAME_MIDDLES, NAME_ENDS].map(|part| self.pick(part)).concat()
                }
                "DAY" => (1 + self.below(28)).to_string(),
                _ => word.to_owned(),
            };
            self.text += &match kind {
                Some(kind) => format!("{word} {}-{kind}\n", if position == 0 { 'B' } else { 'I' }),
                None => format!("{word} O\n"),
            };
        }
    }
}
