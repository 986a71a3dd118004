//! The classes of a text: names, a list of flags, spaCy's categories, or a yes or no to one label.

use std::collections::BTreeSet;

use serde_json::Value;

use super::record::{annotations, name_of};

/// The prefix of the class that a text gets if its only label was rejected.
pub const NEGATION: &str = "NOT_";

fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or(value
        .as_f64()
        .filter(|&number| number == 0.0 || number == 1.0)
        .map(|number| number == 1.0))
}

/// The names of a record's classes. With `are_flags`, entry i is 0 or 1 and says whether class i
/// applies.
pub fn names(
    annotations: &[&Value],
    are_flags: bool,
    names: &[String],
) -> Result<Vec<String>, String> {
    let mut found = Vec::new();
    for (place, annotation) in annotations.iter().enumerate() {
        let Some(categories) = annotation.as_object() else {
            match are_flags {
                true if flag(annotation) == Some(true) => {
                    found.push(name_of(&place.into(), names)?)
                }
                true => {}
                false => found.push(name_of(annotation, names)?),
            }
            continue;
        };
        for (name, value) in categories {
            let share = value.as_f64().filter(|share| (0.0..=1.0).contains(share));
            let is_on = value.as_bool().or(share.map(|share| share > 0.5));
            let is_on = is_on.or(value.is_null().then_some(false)).ok_or_else(|| {
                format!("{annotation} is no span with a `start`, an `end` and a `label`, nor classes with 0 or 1")
            })?;
            found.extend(is_on.then(|| name.trim().into()));
        }
    }
    Ok(found)
}

/// What all records together show about the form of their classes.
#[derive(Default)]
pub struct Survey {
    /// The length of each list of flags, and `None` for anything else.
    widths: BTreeSet<Option<usize>>,
    /// Whether some record has several classes or none: first if lists are read as names, then if
    /// as flags.
    has_sets: [bool; 2],
    /// The labels that Prodigy asked about, and `None` for a record of another form. Only whether
    /// there are several matters, so it stops growing at two.
    questions: BTreeSet<Option<String>>,
    has_rejections: bool,
}

impl Survey {
    pub fn of(record: &Value, key: &str) -> Self {
        let Some(annotations) =
            annotations(record, key).map(|found| found.all).filter(|all| !all.is_empty())
        else {
            return Self::default();
        };
        let are_flags = annotations.len() > 1
            && annotations.iter().all(|annotation| flag(annotation).is_some());
        let is_set =
            |are_flags| names(&annotations, are_flags, &[]).is_ok_and(|all| all.len() != 1);
        Self {
            widths: [are_flags.then_some(annotations.len())].into(),
            has_sets: [is_set(false), are_flags && is_set(true)],
            questions: [record[key].as_str().map(|label| label.trim().into())].into(),
            has_rejections: record["answer"] == "reject" && key != "answer",
        }
    }

    pub fn add(&mut self, other: Self) {
        self.widths.extend(other.widths);
        self.has_sets = [0, 1].map(|reading| self.has_sets[reading] || other.has_sets[reading]);
        if self.questions.len() < 2 {
            self.questions.extend(other.questions);
        }
        self.has_rejections |= other.has_rejections;
    }

    /// Whether every list has a 0 or a 1 for each class. A list of over two such numbers cannot be
    /// a set of classes, since it would repeat one.
    pub fn are_flags(&self) -> Result<bool, String> {
        match Vec::from_iter(self.widths.iter().flatten())[..] {
            [_] if self.widths.len() == 1 => Ok(true),
            [.., width] if *width > 2 && self.widths.first() != Some(&None) => {
                Err(format!("the labels are lists of 0 and 1, but only some have {width} entries"))
            }
            _ => Ok(false),
        }
    }

    pub fn has_sets(&self, are_flags: bool) -> bool {
        self.has_sets[usize::from(are_flags)]
    }

    /// The class of the rejected records, if all records were asked about the same label. Otherwise
    /// a rejection gives no class.
    pub fn negative(&self) -> Option<String> {
        let only = self.questions.first()?.as_ref().filter(|_| self.questions.len() == 1)?;
        self.has_rejections.then(|| format!("{NEGATION}{only}"))
    }
}
