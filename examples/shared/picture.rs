//! Colour pictures: their files, and cues for where the object is.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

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

/// The folder that the second argument names, or else one under `target`.
pub fn output_folder(example: &str) -> Result<PathBuf> {
    let named = std::env::args_os().nth(2).filter(|_| !cfg!(test));
    let folder = named.map_or_else(|| Path::new("target").join(example), PathBuf::from);
    fs::create_dir_all(&folder).map_err(|cause| in_file(&folder, cause))?;
    Ok(folder)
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

/// The mean over the pixels within `radius` rows and columns.
pub fn blur(values: &Array2<f64>, radius: usize) -> Array2<f64> {
    let along_rows = |values: Array2<f64>| {
        Array2::from_shape_fn((values.ncols(), values.nrows()), |(column, row)| {
            let near = column.saturating_sub(radius)..values.ncols().min(column + radius + 1);
            near.clone().map(|other| values[[row, other]]).sum::<f64>() / near.len() as f64
        })
    };
    along_rows(along_rows(values.clone()))
}

/// The change in brightness downwards and to the right.
pub fn gradient(picture: &Picture) -> Array2<[f64; 2]> {
    let (height, width) = picture.dim();
    let at = |row: usize, column: usize| {
        opponent(picture[[row.min(height - 1), column.min(width - 1)]])[0]
    };
    Array2::from_shape_fn((height, width), |(y, x)| {
        [at(y + 1, x) - at(y.saturating_sub(1), x), at(y, x + 1) - at(y, x.saturating_sub(1))]
    })
}

/// For each pixel, the log-odds that its colour comes from the object and not from the background,
/// in this picture. `belief` is a first guess at each pixel's chance of being the object's.
pub fn colour_odds(picture: &Picture, belief: &Array2<f64>) -> Array2<f64> {
    const LEVELS: usize = 10;
    // Each colour is shared among the eight bins around it.
    let bins = |colour: Colour| {
        let [light, red, yellow] = opponent(colour);
        let scaled = [light, 0.5 + 1.5 * red, 0.5 + 1.5 * yellow]
            .map(|x| x.clamp(0.0, 0.999) * (LEVELS - 1) as f64);
        (0..8).map(move |corner: usize| {
            (0..3).fold((0, 1.0), |(bin, share), axis| {
                let (is_upper, rest) = (corner >> axis & 1, scaled[axis].fract());
                (
                    bin * LEVELS + scaled[axis] as usize + is_upper,
                    share * [1.0 - rest, rest][is_upper],
                )
            })
        })
    };
    let object = belief.sum();
    let (sizes, mut densities) =
        ([object, belief.len() as f64 - object], vec![[2e-4; 2]; LEVELS.pow(3)]);
    for (&colour, &chance) in picture.iter().zip(belief) {
        for (bin, share) in bins(colour) {
            densities[bin][0] += share * chance / sizes[0].max(1.0);
            densities[bin][1] += share * (1.0 - chance) / sizes[1].max(1.0);
        }
    }
    let odds: Vec<f64> =
        densities.iter().map(|[object, background]| (object / background).ln()).collect();
    picture.mapv(|colour| bins(colour).map(|(bin, share)| share * odds[bin]).sum())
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
