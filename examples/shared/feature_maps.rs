//! The feature maps that `image_features.py` saves, as examples of boxes.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use ndarray::{Array1, Array2, Array4, Axis, s};
use npyz::{NpyFile, Order};
use structmin::model::DenseLinear;
use structmin::oracle::Boxes;
use structmin::problem::Example;
use structmin::{Error, Result};

use super::picture::in_file;
use super::voc::{self, Sample, snap};

/// The constant feature of a cell, beside channels whose length is about 1.
const BIAS: f64 = 0.3;

pub type BoxExample = Example<Array2<f64>, Boxes>;

pub struct FeatureMaps {
    /// By picture, row, column and channel. Those of the training list come first.
    maps: Array4<f32>,
    training_pictures: usize,
}

impl FeatureMaps {
    /// Reads the file that `--features` names, if it names one.
    pub fn of_command_line(folder: Option<&Path>) -> Result<Option<Self>> {
        let Some(path) = super::command::option("--features")? else { return Ok(None) };
        let folder = folder.ok_or(Error::user("--features needs the folder of its pictures"))?;
        Self::of_folder(&path, folder).map(Some)
    }

    pub fn of_folder(path: &Path, folder: &Path) -> Result<Self> {
        Self::read(path, [voc::names(folder, "train")?.len(), voc::names(folder, "test")?.len()])
    }

    /// Reads the maps of this many training and test pictures.
    pub fn read(path: &Path, [train, test]: [usize; 2]) -> Result<Self> {
        let file = File::open(path).and_then(|file| NpyFile::new(BufReader::new(file)));
        let file = file.map_err(|cause| in_file(path, cause))?;
        let (shape, pictures) =
            (Vec::from_iter(file.shape().iter().map(|&len| len as usize)), train + test);
        let shape = match shape[..] {
            [len, rows, columns, channels]
                if len == pictures && rows == columns && rows.min(channels) > 0 =>
            {
                (len, rows, columns, channels)
            }
            _ => {
                return Err(in_file(
                    path,
                    format!(
                        "the shape is {shape:?}, but must be {pictures} pictures × a side × the same side × channels"
                    ),
                ));
            }
        };
        let (is_fortran, kind) = (file.order() == Order::Fortran, file.dtype().descr());
        let values: std::io::Result<Vec<f32>> = match file
            .try_data::<f32>()
            .map_err(NpyFile::try_data::<f64>)
        {
            Ok(singles) => singles.collect(),
            Err(Ok(doubles)) => doubles.map(|value| Ok(value? as f32)).collect(),
            Err(Err(_)) => {
                return Err(in_file(path, format!("the numbers are {kind}: save them as float32")));
            }
        };
        let values = values.map_err(|cause| in_file(path, cause))?;
        let maps = Array4::from_shape_vec(ndarray::ShapeBuilder::set_f(shape, is_fortran), values)
            .map_err(Error::user)?;
        match maps.indexed_iter().find(|(_, value)| !value.is_finite()) {
            Some((place, value)) => {
                Err(in_file(path, format!("the number at {place:?} is {value}")))
            }
            None => Ok(Self { maps, training_pictures: train }),
        }
    }

    pub fn grid(&self) -> usize {
        self.maps.dim().1
    }

    pub fn channels(&self) -> usize {
        self.maps.dim().3
    }

    /// The model of [`examples`](Self::examples): a box's features are the sum of its cells', and
    /// each place of each side has a weight.
    pub fn linear_model(&self) -> Result<DenseLinear> {
        DenseLinear::new(self.channels() + 1, 1)?.with_shared_parts(4 * self.grid())
    }

    /// The training and the test examples, with a row for each cell. Its channels are centred, and
    /// their root mean square length is 1 over the side of the grid. A bias follows.
    pub fn examples(&self, splits: [&[Sample]; 2]) -> Result<[Vec<BoxExample>; 2]> {
        let scale = ((self.channels() as f64).sqrt() * self.grid() as f64).recip();
        self.shaped(splits, |mut cells| {
            cells
                .push_column(
                    Array1::from_elem(cells.nrows(), BIAS * (self.channels() as f64).sqrt()).view(),
                )
                .map_err(Error::user)?;
            Ok((cells * scale).as_standard_layout().into_owned())
        })
    }

    /// The same with a whole map as one item, for a network. Its values have a variance of 1.
    pub fn whole_examples(&self, splits: [&[Sample]; 2]) -> Result<[Vec<BoxExample>; 2]> {
        self.shaped(splits, |cells| Ok(cells.flatten().insert_axis(Axis(0)).into_owned()))
    }

    /// `shape` gets a picture's cells, standardised by the training pictures with one spread for all channels.
    fn shaped(
        &self,
        splits: [&[Sample]; 2],
        shape: impl Fn(Array2<f64>) -> Result<Array2<f64>>,
    ) -> Result<[Vec<BoxExample>; 2]> {
        let (grid, channels) = (self.grid(), self.channels());
        let cells = |picture: usize| {
            let map = self.maps.slice(s![picture, .., .., ..]);
            Array2::from_shape_fn((grid * grid, channels), |(cell, channel)| {
                f64::from(map[[cell / grid, cell % grid, channel]])
            })
        };
        let (mut mean, mut square) = (Array1::zeros(channels), 0.0);
        let share = ((splits[0].len() * grid * grid) as f64).recip();
        for cells in splits[0].iter().map(|sample| cells(sample.number)) {
            mean.scaled_add(share, &cells.sum_axis(Axis(0)));
            square += share * cells.pow2().sum();
        }
        let spread = ((square - mean.dot(&mean)) / channels as f64).max(f64::MIN_POSITIVE).sqrt();
        let examples = |samples: &[Sample], first: usize| {
            let example = |sample: &Sample| {
                let input = shape((cells(first + sample.number) - &mean) / spread)?;
                Ok(Example::new(
                    input,
                    Boxes::new(grid, grid)?.with_sides(),
                    snap(sample.sides(), (grid, grid))?,
                ))
            };
            samples.iter().map(example).collect::<Result<Vec<_>>>()
        };
        Ok([examples(splits[0], 0)?, examples(splits[1], self.training_pictures)?])
    }
}

/// Saves maps for generated pictures, in which one channel of four hints at the object.
#[cfg(test)]
pub fn save_generated(path: &Path, splits: [&[Sample]; 2]) {
    use npyz::WriterBuilder;
    use rand::{Rng, SeedableRng};

    let (samples, side) = (Vec::from_iter(splits.into_iter().flatten()), 8);
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let maps =
        Array4::from_shape_fn((samples.len(), side, side, 4), |(picture, row, column, channel)| {
            let object = snap(samples[picture].sides(), (side, side)).unwrap();
            let is_hint =
                channel == 2 && object.rows().contains(&row) && object.columns().contains(&column);
            5.0 + f32::from(is_hint) + random.random_range(-0.5..0.5)
        });
    let shape = Vec::from_iter(maps.shape().iter().map(|&len| len as u64));
    let options = npyz::WriteOptions::new().default_dtype().shape(&shape);
    let mut writer = options.writer(File::create(path).unwrap()).begin_nd().unwrap();
    writer.extend(maps).unwrap();
    writer.finish().unwrap();
}
