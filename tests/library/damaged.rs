//! A checkpoint that is wrong, but has the right checksum, resumes or fails. It never panics.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use argmin::core::Executor;
use argmin::core::checkpointing::CheckpointingFrequency;
use rmpv::Value;
use structmin::problem::FiniteSum;
use structmin::solver::{Catalyst, CheckpointFile, Secant, Svrg, WorkingSet};

use crate::family::AnySolver;
use crate::released::{Visit, saved_runs, split, split_fixture};

/// The places of one value of each kind, by the names of the fields above it.
fn find_places(value: &Value, name: &str, place: &[usize], all: &mut BTreeMap<String, Vec<usize>>) {
    all.insert(name.into(), place.into());
    let mut descend = |index: usize, key: String, child: &Value| {
        find_places(child, &format!("{name}.{key}"), &[place, &[index]].concat(), all)
    };
    match value {
        Value::Map(fields) => (fields.iter().enumerate())
            .for_each(|(index, (key, child))| descend(index, key.to_string(), child)),
        // A short array may be a tuple.
        Value::Array(items) => (items.iter().enumerate())
            .for_each(|(index, child)| descend(index, index.min(3).to_string(), child)),
        _ => {}
    }
}

fn value_at<'a>(value: &'a mut Value, place: &[usize]) -> &'a mut Value {
    match (place, value) {
        ([index, rest @ ..], Value::Map(fields)) => value_at(&mut fields[*index].1, rest),
        ([index, rest @ ..], Value::Array(items)) => value_at(&mut items[*index], rest),
        (_, value) => value,
    }
}

fn wrong_values(value: &Value) -> Vec<Value> {
    fn resized<T: Clone>(all: &[T]) -> [Vec<T>; 3] {
        [Vec::new(), all[..all.len() / 2].to_vec(), [all, all].concat()]
    }
    let mut wrong = match value {
        Value::Boolean(flag) => vec![(!flag).into()],
        Value::Integer(number) => {
            let own = number.as_u64().unwrap();
            [0, own.saturating_sub(1), own.saturating_add(1), 1 << 30, 1 << 60, u64::MAX]
                .map(Value::from)
                .into()
        }
        Value::F64(_) | Value::Nil => {
            [0.0, -1.0, 1e300, -1e300, f64::NAN, f64::INFINITY].map(Value::from).into()
        }
        Value::Binary(bytes) => {
            let mut wrong = Vec::from(resized(bytes).map(Value::Binary));
            wrong.extend([0, 0x7e, 0xff].map(|byte| Value::Binary(vec![byte; bytes.len()])));
            wrong
        }
        Value::Array(items) => resized(items).map(Value::Array).into(),
        _ => Vec::new(),
    };
    wrong.push(Value::Nil);
    wrong
}

#[derive(Default)]
struct Damages {
    resumed: usize,
    refused: usize,
    panics: Vec<String>,
}

impl Visit for Damages {
    fn visit<P: FiniteSum + Clone>(&mut self, name: &str, problem: &P, solver: impl AnySolver<P>) {
        self.visit_new(name, problem, solver.clone());
        self.damage(name, problem, solver, split_fixture(name));
    }
}

impl Damages {
    /// The same for a checkpoint of today's format.
    fn visit_new<P: FiniteSum + Clone>(
        &mut self,
        name: &str,
        problem: &P,
        solver: impl AnySolver<P>,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let start =
            problem.starting_weights().unwrap().unwrap_or(vec![0.0; problem.num_weights()]).into();
        let executor = Executor::new(problem.clone(), solver.clone())
            .configure(|state| state.param(start).max_passes(60.0));
        executor.checkpointing(CheckpointFile::new(&path, problem).unwrap()).run().unwrap();
        self.damage(name, problem, solver, split(&path));
    }

    fn damage<P: FiniteSum + Clone>(
        &mut self,
        name: &str,
        problem: &P,
        solver: impl AnySolver<P>,
        (head, run): (Vec<u8>, Vec<u8>),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let state = &rmpv::decode::read_value(&mut &*run).unwrap()[1];
        let passes = state["passes"].as_f64().or(state["results"]["passes"].as_f64()).unwrap();
        let resume = |run: &Value| -> structmin::Result<()> {
            let mut bytes = head.clone();
            rmpv::encode::write_value(&mut bytes, run).unwrap();
            bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
            std::fs::write(&path, bytes).unwrap();
            let file = CheckpointFile::new(&path, problem)?
                .with_frequency(CheckpointingFrequency::Never)
                .resuming(|state| state.max_passes(passes + 7.0));
            Executor::new(problem.clone(), solver.clone()).checkpointing(file).run()?;
            Ok(())
        };
        let (sound, mut places) = (rmpv::decode::read_value(&mut &*run).unwrap(), BTreeMap::new());
        resume(&sound).expect(name);
        find_places(&sound, name, &[], &mut places);
        for (field, place) in places {
            let mut damaged = sound.clone();
            for wrong in wrong_values(value_at(&mut damaged, &place)) {
                *value_at(&mut damaged, &place) = wrong.clone();
                match catch_unwind(AssertUnwindSafe(|| resume(&damaged))) {
                    Ok(Ok(())) => self.resumed += 1,
                    Ok(Err(_)) => self.refused += 1,
                    Err(_) => self.panics.push(format!("{field} = {:.40}", wrong.to_string())),
                }
            }
        }
    }
}

#[test]
fn no_wrong_field_of_a_checkpoint_panics() {
    let mut damages = Damages::default();
    crate::common::on_threads(1, || {
        saved_runs(&mut damages).unwrap();
        let rotated = crate::awkward::dense_risk(10, |_, _, x| x + 10.0).with_lambda(1e-3).unwrap();
        damages.visit_new("rotated dual", &rotated, Catalyst::new(WorkingSet::new()));
        damages.visit_new(
            "rotated secants",
            &rotated.with_loss(structmin::loss::LogLoss),
            Secant::new(Svrg::new()),
        );
    });
    assert!(damages.panics.is_empty(), "{:#?}", damages.panics);
    // The damage got past the frame, and into the solvers.
    assert!(damages.resumed.min(damages.refused) > 1000);
}
