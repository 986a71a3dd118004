//! Colour pictures: their files, their colours and generated ones.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use ndarray::Array2;
use structmin::{Error, Result};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::{colorspace::ColorSpace, options::DecoderOptions};

/// Red, green and blue, each in [0, 1].
pub type Colour = [f64; 3];
pub type Picture = Array2<Colour>;

type Fault = Box<dyn std::error::Error>;

pub fn in_file(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::user(format!("{}: {cause}", path.display()))
}

/// Reads a PNG or JPEG file.
pub fn read(path: &Path) -> Result<Picture> {
    let decode = || -> Result<Picture, Fault> {
        let file = fs::read(path)?;
        let (bytes, (width, height)) = if file.starts_with(b"\x89PNG") {
            let mut decoder = png::Decoder::new(Cursor::new(file));
            decoder.set_transformations(png::Transformations::normalize_to_color8());
            let mut reader = decoder.read_info()?;
            let mut bytes = vec![0; reader.output_buffer_size().ok_or("too large")?];
            let frame = reader.next_frame(&mut bytes)?;
            (bytes, (frame.width as usize, frame.height as usize))
        } else {
            let options = DecoderOptions::default().jpeg_set_out_colorspace(ColorSpace::RGB);
            let mut decoder = JpegDecoder::new_with_options(Cursor::new(file), options);
            (decoder.decode()?, decoder.dimensions().ok_or("no size")?)
        };
        let channels = bytes
            .len()
            .checked_div(width * height)
            .filter(|&count| count > 0)
            .ok_or("no pixels")?;
        let colour = |pixel: &[u8]| {
            [0, 1, 2].map(|c| f64::from(pixel[if channels < 3 { 0 } else { c }]) / 255.0)
        };
        Ok(Array2::from_shape_vec(
            (height, width),
            bytes.chunks_exact(channels).map(colour).collect(),
        )?)
    };
    decode().map_err(|cause| in_file(path, cause))
}

pub fn write_png(path: &Path, picture: &Picture) -> Result<()> {
    let encode = || -> Result<(), Fault> {
        let bytes: Vec<u8> =
            picture.iter().flatten().map(|value| (255.0 * value).round() as u8).collect();
        let mut file = Vec::new();
        let mut encoder =
            png::Encoder::new(&mut file, picture.ncols() as u32, picture.nrows() as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&bytes)?;
        Ok(fs::write(path, file)?)
    };
    encode().map_err(|cause| in_file(path, cause))
}

/// Brightness, red against green, and yellow against blue.
pub fn opponent([red, green, blue]: Colour) -> Colour {
    [(red + green + blue) / 3.0, red - green, (red + green) / 2.0 - blue]
}

/// The place of a pixel's centre, from −1 to 1 in each direction.
pub fn place(picture: &Picture, (row, column): (usize, usize)) -> [f64; 2] {
    [(row, picture.nrows()), (column, picture.ncols())]
        .map(|(at, len)| (2 * at + 1) as f64 / len as f64 - 1.0)
}

/// A speckled, brownish oval on a greenish background, and the pixels that it covers.
pub fn generate(side: usize, random: &mut impl rand::Rng) -> (Picture, Array2<bool>) {
    let mut draw = |low: f64, high: f64| random.random_range(low..high);
    let (centre, radii) = ([draw(-0.4, 0.4), draw(-0.4, 0.4)], [draw(0.3, 0.6), draw(0.3, 0.6)]);
    let colours = [[draw(0.3, 0.45), 0.5, draw(0.3, 0.5)], [draw(0.5, 0.65), 0.4, draw(0.3, 0.5)]];
    let blank = Picture::default((side, side));
    let mask = Array2::from_shape_fn(blank.dim(), |pixel| {
        (0..2)
            .map(|axis| ((place(&blank, pixel)[axis] - centre[axis]) / radii[axis]).powi(2))
            .sum::<f64>()
            < 1.0
    });
    (
        mask.mapv(|is_object| {
            colours[usize::from(is_object)].map(|value| value + draw(-0.25, 0.25))
        }),
        mask,
    )
}
