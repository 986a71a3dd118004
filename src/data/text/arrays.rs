//! A row of numbers for each token, from a NumPy file.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;

use npyz::half::f16;
use npyz::{NpyFile, NpyReader, Order};

use crate::{Error, Result};

/// The most numbers in a word's vector, or in a token's row of an array.
pub(crate) const MAX_DIMENSION: usize = 1 << 14;

/// NumPy's own headers are about a hundred bytes.
const MAX_HEADER: usize = 1 << 10;

type ByteSource = Box<dyn Read + Send>;

enum Numbers {
    Half(NpyReader<f16, ByteSource>),
    Single(NpyReader<f32, ByteSource>),
    Double(NpyReader<f64, ByteSource>),
}

/// A `.npy` matrix of 16-bit, 32-bit or 64-bit floats in C order, with a row for each token of a data file,
/// such as contextual embeddings. It is read as the tokens are. See [`Input::with_arrays`](crate::data::Input::with_arrays).
pub struct TokenArrays {
    name: String,
    numbers: Numbers,
    rows: u64,
    pub(super) width: usize,
    rows_read: u64,
}

impl TokenArrays {
    /// Opens a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display();
        let file = File::open(&path).map_err(|error| Error::io(&name, error))?;
        Self::from_reader(name.to_string(), file)
    }

    /// Reads from any source. Errors call it `name`.
    pub fn from_reader(
        name: impl Into<String>,
        reader: impl Read + Send + 'static,
    ) -> Result<Self> {
        let (name, mut reader, mut head) = (name.into(), BufReader::new(reader), Vec::new());
        reader
            .by_ref()
            .take(MAX_HEADER as u64 + 12)
            .read_to_end(&mut head)
            .map_err(|error| Error::io(&name, error))?;
        check_header(&head).map_err(|cause| Error::file(&name, cause))?;
        let unreadable = |error: io::Error| {
            Error::file(&name, format!("the .npy header cannot be read: {error}"))
        };
        let file = NpyFile::new(Box::new(Cursor::new(head).chain(reader)) as ByteSource)
            .map_err(unreadable)?;
        let (rows, width) = match *file.shape() {
            [rows, width] if (1..=MAX_DIMENSION as u64).contains(&width) => (rows, width as usize),
            ref shape => {
                return Err(Error::file(
                    name,
                    format!(
                        "the shape is {shape:?}, but must be tokens × 1 to {MAX_DIMENSION} numbers"
                    ),
                ));
            }
        };
        if file.order() == Order::Fortran && width > 1 {
            return Err(Error::file(
                name,
                "the array is in Fortran order: save numpy.ascontiguousarray of it",
            ));
        }
        let kind = file.dtype().descr();
        let numbers = file
            .try_data()
            .map(Numbers::Single)
            .or_else(|file| file.try_data().map(Numbers::Half))
            .or_else(|file| file.try_data().map(Numbers::Double).map_err(drop));
        let numbers = numbers.map_err(|()| {
            Error::file(
                &name,
                format!("the numbers are {kind}: save them as float16, float32 or float64"),
            )
        })?;
        Ok(Self { name, numbers, rows, width, rows_read: 0 })
    }

    /// Appends the next token's row to `values`.
    pub(crate) fn read_row(&mut self, values: &mut Vec<f64>) -> Result<()> {
        let row = self.rows_read;
        for column in 0..self.width {
            let number = match &mut self.numbers {
                Numbers::Single(numbers) => numbers.next().map(|number| number.map(f64::from)),
                Numbers::Half(numbers) => numbers.next().map(|number| number.map(f64::from)),
                Numbers::Double(numbers) => numbers.next(),
            };
            let cause = match number {
                Some(Ok(value)) if value.is_finite() => {
                    values.push(value);
                    continue;
                }
                Some(Ok(value)) => {
                    format!("row {row}, column {column} is {value}, not a finite number")
                }
                Some(Err(error)) => format!("row {row} of {} cannot be read: {error}", self.rows),
                None => format!("it has {} rows, but the data has more tokens", self.rows),
            };
            return Err(Error::file(&self.name, cause));
        }
        self.rows_read += 1;
        Ok(())
    }

    /// Fails if rows are left.
    pub(crate) fn finish(&self) -> Result<()> {
        if self.rows_read == self.rows {
            return Ok(());
        }
        Err(Error::file(
            &self.name,
            format!("it has {} rows, but the data has {} tokens", self.rows, self.rows_read),
        ))
    }
}

/// Refuses a header that could make the parser allocate too much, nest too deeply or overflow.
fn check_header(head: &[u8]) -> Result<(), &'static str> {
    let (len, start) = match *head.strip_prefix(b"\x93NUMPY").ok_or("this is not a .npy file")? {
        [1, _, a, b, ..] => (usize::from(u16::from_le_bytes([a, b])), 10),
        [_, _, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]) as usize, 12),
        _ => return Err("the .npy header is cut short"),
    };
    let text = head[start..]
        .get(..len)
        .filter(|_| len <= MAX_HEADER)
        .ok_or("the .npy header is cut short or too long")?;
    let count = |wanted: &[u8]| text.iter().filter(|byte| wanted.contains(byte)).count();
    if count(b"{[(") > 2 || count(b"0123456789") > 18 {
        return Err("the array must be a plain matrix of floats, of a possible size");
    }
    Ok(())
}

impl std::fmt::Debug for TokenArrays {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TokenArrays")
            .field("name", &self.name)
            .field("shape", &(self.rows, self.width))
            .finish()
    }
}
