//! What it costs to confuse two labels.

use ndarray::{ArcArray2, Array2};

use crate::data::{NamedMatrix, label_order};
use crate::task::structure::MAX_LABELS;
use crate::task::{Corpus, TaskKind};
use crate::{Error, Result};

impl Corpus {
    /// Charges `costs[[predicted, truth]]` for a wrong label, instead of 1. The diagonal is zero.
    ///
    /// A matrix with names covers at least the labels of the data; one list of names serves both
    /// sides. A matrix without them has exactly those labels, in numeric or else alphabetical order.
    /// A named row without a column, such as `abstain`, is a further label that is never true.
    pub fn with_costs(mut self, costs: &NamedMatrix) -> Result<Self> {
        let NamedMatrix { values, row_names, column_names, .. } = costs;
        let mut sorted: Vec<String> = self.labels.names().map(str::to_owned).collect();
        sorted.sort_by(|a, b| label_order(a, b));
        let true_labels = self.labels.len();
        if let (Some(rows), Some(columns)) = (row_names, column_names) {
            rows.iter()
                .filter(|name| !columns.contains(name))
                .for_each(|name| _ = self.labels.intern(name));
        }
        if self.labels.len() > MAX_LABELS {
            return Err(Error::InvalidInput(format!(
                "the costs have more than {MAX_LABELS} labels"
            )));
        }
        let places = |given: &Option<Vec<String>>,
                      other: &Option<Vec<String>>,
                      len: usize,
                      wanted,
                      side| {
            let names = given.as_ref().or(other.as_ref()).unwrap_or(&sorted);
            if names.len() != len {
                return Err(Error::InvalidInput(format!(
                    "expected {} {side}, one for each label, found {len}: any others need names on both sides",
                    names.len()
                )));
            }
            let place = |label: &str| {
                // LIBSVM's `+1` is the label 1.
                let same_number = || {
                    names
                        .iter()
                        .position(|name| name.parse::<f64>().is_ok_and(|x| Ok(x) == label.parse()))
                };
                names.iter().position(|name| name == label).or_else(same_number).ok_or_else(|| {
                    Error::InvalidInput(format!("the label `{label}` is not among the {side}"))
                })
            };
            self.labels.names().take(wanted).map(place).collect::<Result<Vec<usize>>>()
        };
        let rows =
            places(row_names, column_names, values.nrows(), usize::MAX, "rows of the costs")?;
        let columns =
            places(column_names, row_names, values.ncols(), true_labels, "columns of the costs")?;
        self.costing(|predicted, truth| {
            columns.get(truth).map_or(0.0, |&column| values[[rows[predicted], column]])
        })
    }

    /// Charges the distance between labels that are numbers, such as grades. Training then aims at
    /// the mean absolute error.
    pub fn with_ordinal_costs(self) -> Result<Self> {
        let grade = |label: &str| {
            label.parse::<f64>().ok().filter(|grade| grade.is_finite()).ok_or_else(|| {
                Error::InvalidInput(format!(
                    "ordinal costs need labels that are numbers, not `{label}`"
                ))
            })
        };
        let grades: Vec<f64> = self.labels.names().map(grade).collect::<Result<_>>()?;
        self.costing(|predicted, truth| (grades[predicted] - grades[truth]).abs())
    }

    fn costing(self, cost: impl Fn(usize, usize) -> f64) -> Result<Self> {
        if self.kind == TaskKind::Multilabel {
            return Err(Error::InvalidOptions("costs do not apply to sets of labels".into()));
        }
        let len = self.labels.len();
        if let Some(label) = (0..len).find(|&label| cost(label, label) != 0.0) {
            let (name, cost) = (self.labels.name(label), cost(label, label));
            return Err(Error::InvalidInput(format!(
                "rightly predicting `{name}` must cost 0, not {cost}"
            )));
        }
        let costs = ArcArray2::from(Array2::from_shape_fn((len, len), |(a, b)| cost(a, b)));
        Ok(Self { costs: Some(costs), ..self })
    }
}
