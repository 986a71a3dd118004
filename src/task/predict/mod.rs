//! A trained model: its predictions, its scores and its file.

mod crfsuite;
pub(super) mod decode;
mod decoder;
pub(super) mod dev;
pub(super) mod forecasts;
pub(super) mod inspect;
mod marks;
mod mistakes;
mod model_file;
pub(super) mod predictor;
mod probability;
pub(super) mod prune;
pub(super) mod risk;
pub(super) mod rules;
pub(super) mod spans;
pub(super) mod stream;
mod tally;
pub(super) mod temperature;
pub(super) mod test_result;
