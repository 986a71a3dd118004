//! Learns to pronounce words from a dictionary, which does not say which letter makes which phones.
//! That alignment is latent: every one that spells out the right phones is a truth.
//!
//! `cargo run --release --example pronunciation -- DIR` trains on `DIR/train.txt` and tests on
//! `DIR/test.txt`, which have a word and its phones on each line. Without `DIR` it generates them. The
//! result is the phone error rate under the latent hinge, and the baseline gives each letter its
//! commonest sound.

mod shared;

use std::collections::BTreeMap;
use std::path::Path;

use structmin::loss::{LatentHinge, MarginalLikelihood};
use structmin::model::SparseLinear;
use structmin::oracle::{DynamicProgram, Partial, Recurrence, Rules};
use structmin::problem::{Example, Risk};
use structmin::solver::TrainState;
use structmin::{Certificate, Error, Result, Trained};

use shared::command;
use shared::dictionary::{self, Entry, Sounds, edit_distance};
use shared::numbering::Numbering;

/// The most sounds of one letter.
const SOUNDS: usize = 16;

/// λ·n under each loss.
const HINGE_PENALTY: f64 = 10.0;
const LIKELIHOOD_PENALTY: f64 = 1.0;
const PASSES: f64 = 30.0;

/// The ways to give each letter of a word one of its sounds. The parts are each letter's sounds,
/// and then the pairs of phones that meet between two sounds.
#[derive(Clone)]
struct Readings<'a> {
    letters: &'a [char],
    sounds: &'a Sounds,
    /// The number of phones, which also stands for the end of the word.
    end: usize,
    /// If they are given, only the readings that make these phones.
    phones: Option<&'a [usize]>,
}

impl Readings<'_> {
    fn sounds_at(&self, t: usize) -> &[Vec<usize>] {
        // A letter that training lacks is silent.
        const SILENT: &[Vec<usize>] = &[Vec::new()];
        self.sounds.get(&self.letters[t]).map_or(SILENT, |sounds| sounds)
    }

    fn phones_of(&self, pieces: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
        pieces.flat_map(|(t, sound)| self.sounds_at(t)[sound].clone()).collect()
    }
}

impl Recurrence for Readings<'_> {
    /// The letters and the given phones that are left, and the phone that follows them.
    type State = [usize; 3];
    /// A letter's place, and which of its sounds it has.
    type Piece = (usize, usize);

    fn num_parts(&self) -> usize {
        self.letters.len() * SOUNDS + self.end * (self.end + 1)
    }

    fn goal(&self) -> [usize; 3] {
        [self.letters.len(), self.phones.map_or(0, <[_]>::len), self.end]
    }

    #[inline]
    fn rules(&self, [letters, phones, next]: [usize; 3], rules: &mut impl Rules<Self>) {
        let Some(t) = letters.checked_sub(1) else {
            return if phones == 0 {
                rules.add([], [])
            };
        };
        for (index, sound) in self.sounds_at(t).iter().enumerate() {
            let left =
                self.phones.map_or(Some(&[][..]), |all| all[..phones].strip_suffix(&sound[..]));
            let Some(left) = left else { continue };
            let pair =
                sound.last().map(|last| self.letters.len() * SOUNDS + next * self.end + last);
            let before = [t, left.len(), sound.first().copied().unwrap_or(next)];
            rules.emit((t, index), [before], pair.into_iter().chain([t * SOUNDS + index]));
        }
    }
}

fn error_rate(test: &[Entry], say: impl Fn(&Entry) -> Result<Vec<usize>>) -> Result<f64> {
    let errors = test.iter().map(|entry| Ok(edit_distance(&entry.phones, &say(entry)?)));
    let phones: usize = test.iter().map(|entry| entry.phones.len()).sum();
    Ok(errors.sum::<Result<usize>>()? as f64 / phones as f64)
}

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let names = &mut BTreeMap::new();
    let (train, test) = match folder {
        Some(dir) => (
            dictionary::read(&dir.join("train.txt"), names)?,
            dictionary::read(&dir.join("test.txt"), names)?,
        ),
        None => (dictionary::generate(300, 1), dictionary::generate(100, 2)),
    };
    let sounds = &dictionary::sounds(&train, SOUNDS)?;
    let end = train.iter().flat_map(|entry| &entry.phones).max().map_or(0, |last| last + 1);
    let features = Numbering::new(train.iter().flat_map(Entry::keys).flatten(), 2);
    let model = SparseLinear::new(features.len(), SOUNDS)?.with_shared_parts(end * (end + 1))?;

    let mut examples = Vec::new();
    for entry in &train {
        let readings =
            |phones| DynamicProgram::new(Readings { letters: &entry.letters, sounds, end, phones });
        match Partial::new(readings(None)?, readings(Some(&entry.phones))?) {
            // No sounds of its letters make its phones.
            Err(Error::Infeasible) => {}
            oracle => examples.push(Example::partial(features.rows(entry.keys())?, oracle?)?),
        }
    }
    println!(
        "{} of {} words can be aligned; {} features",
        examples.len(),
        train.len(),
        features.len()
    );

    let report = |name: &str, trained: Trained<SparseLinear>| {
        let Certificate { objective, passes, .. } = *trained.certificate();
        let rate = error_rate(&test, |entry| {
            let oracle = DynamicProgram::new(Readings {
                letters: &entry.letters,
                sounds,
                end,
                phones: None,
            })?;
            let reading = trained.predict(&features.rows(entry.keys())?, &oracle)?;
            Ok(oracle.recurrence().phones_of(reading.pieces().iter().copied()))
        });
        rate.inspect(|rate| {
            println!(
                "{name}: objective {objective:.4} after {passes:.0} passes, error rate {rate:.4}"
            )
        })
    };
    let (count, limit) = (examples.len() as f64, |state: TrainState| state.max_passes(PASSES));
    let hinge = Risk::new(model, examples, LatentHinge, HINGE_PENALTY / count)?;
    let likelihood = hinge.with_loss(MarginalLikelihood).with_lambda(LIKELIHOOD_PENALTY / count)?;
    report("marginal likelihood", likelihood.train_with(limit)?)?;

    let commonest = |Entry { letters, .. }: &Entry| {
        Ok(Readings { letters, sounds, end, phones: None }
            .phones_of((0..letters.len()).map(|t| (t, 0))))
    };
    Ok((report("latent hinge", hinge.train_with(limit)?)?, error_rate(&test, commonest)?))
}

fn main() -> std::process::ExitCode {
    command::main("phone error rate", run)
}

#[test]
fn generated_spelling_is_learned() {
    let (rate, commonest) = run(None).unwrap();
    assert!(rate < 0.01 && commonest > 0.03, "{rate} against {commonest}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn english_is_pronounced() {
    let (rate, _) = run(Some(&command::data_set("cmudict"))).unwrap();
    assert!(rate <= 0.15, "{rate}");
}
