//! Cues for where the object is in a picture.

use ndarray::Array2;

use super::picture::{Colour, Picture, opponent};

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
