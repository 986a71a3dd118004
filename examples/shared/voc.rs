//! Pictures with boxes in the layout of PASCAL VOC, and its measures.

use std::path::{Path, PathBuf};

use rand::SeedableRng;
use roxmltree::{Document, Node};
use structmin::Result;
use structmin::model::ScoreModel;
use structmin::oracle::{Boxes, InferenceOracle, Rect};
use structmin::problem::Example;

use super::lines;
use super::picture::{self, Picture};

/// A guess with at least this IoU has found its object.
const FOUND: f64 = 0.5;

pub struct Sample {
    pub name: String,
    /// Its place in the list of its split.
    pub number: usize,
    pub picture: Picture,
    /// In pixels, the largest first, and never empty.
    pub objects: Vec<Rect>,
    /// Objects that count neither way.
    pub difficult: Vec<Rect>,
}

fn list(folder: &Path, split: &str) -> PathBuf {
    folder.join(format!("ImageSets/Main/{split}.txt"))
}

pub fn names(folder: &Path, split: &str) -> Result<Vec<String>> {
    lines::read(&list(folder, split), |fields| Ok(fields[0].to_owned()))
}

/// The pictures of a split that have an object which is not difficult.
pub fn read(folder: &Path, split: &str) -> Result<Vec<Sample>> {
    let (list, mut samples) = (list(folder, split), Vec::new());
    for (number, name) in names(folder, split)?.into_iter().enumerate() {
        let picture = picture::read(&folder.join(format!("JPEGImages/{name}.jpg")))?;
        let path = folder.join(format!("Annotations/{name}.xml"));
        let text =
            std::fs::read_to_string(&path).map_err(|cause| picture::in_file(&path, cause))?;
        let [objects, difficult] =
            parse(&text, picture.dim()).map_err(|cause| picture::in_file(&path, cause))?;
        if !objects.is_empty() {
            samples.push(Sample { name, number, picture, objects, difficult });
        }
    }
    if samples.len() < 4 {
        Err(picture::in_file(&list, "fewer than 4 pictures have an object"))
    } else {
        Ok(samples)
    }
}

/// The plain objects and the difficult ones. VOC counts pixels from 1, and includes both corners.
pub fn parse(text: &str, (height, width): (usize, usize)) -> Result<[Vec<Rect>; 2], String> {
    fn child<'a>(node: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
        node.children().find(|child| child.has_tag_name(name))
    }
    let (document, mut boxes) =
        (Document::parse(text).map_err(|error| error.to_string())?, [Vec::new(), Vec::new()]);
    for object in document.root_element().children().filter(|node| node.has_tag_name("object")) {
        let line = document.text_pos_at(object.range().start).row;
        let pixel = |name: &str, len: usize| {
            let text = child(object, "bndbox").and_then(|corners| child(corners, name)?.text());
            let value = text
                .and_then(|text| text.trim().parse::<f64>().ok())
                .filter(|value| value.is_finite());
            let value =
                value.ok_or(format!("the object at line {line} has no number for {name}"))?;
            Ok::<_, String>((value.round() as usize).clamp(1, len))
        };
        let rows = pixel("ymin", height)? - 1..pixel("ymax", height)?;
        let columns = pixel("xmin", width)? - 1..pixel("xmax", width)?;
        let is_difficult = child(object, "difficult")
            .and_then(|flag| flag.text())
            .is_some_and(|flag| flag.trim() == "1");
        let rect = Rect::new(rows, columns)
            .map_err(|_| format!("the object at line {line} ends before it begins"))?;
        boxes[usize::from(is_difficult)].push(rect);
    }
    boxes[0].sort_by(|a, b| b.area().total_cmp(&a.area()));
    Ok(boxes)
}

pub fn generate(count: usize, seed: u64) -> Result<Vec<Sample>> {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    let sample = |index| {
        let (picture, mask) = picture::generate(40, &mut random);
        let [rows, columns] = [0, 1].map(|axis| {
            let is_hit: Vec<bool> =
                mask.axis_iter(ndarray::Axis(axis)).map(|line| line.iter().any(|&on| on)).collect();
            is_hit.iter().position(|&hit| hit).unwrap_or(0)
                ..is_hit.iter().rposition(|&hit| hit).map_or(1, |last| last + 1)
        });
        Ok(Sample {
            name: format!("oval{index}"),
            number: index,
            picture,
            objects: vec![Rect::new(rows, columns)?],
            difficult: Vec::new(),
        })
    };
    (0..count).map(sample).collect()
}

impl Sample {
    /// The first row, the row after the last, and the same for columns, as shares of the picture.
    pub fn sides(&self) -> [f64; 4] {
        let (rows, columns, (height, width)) =
            (self.objects[0].rows(), self.objects[0].columns(), self.picture.dim());
        [(rows.start, height), (rows.end, height), (columns.start, width), (columns.end, width)]
            .map(|(side, len)| side as f64 / len as f64)
    }

    /// Draws the objects in green and `guess` in red.
    pub fn draw(&self, guess: &Rect, folder: &Path) -> Result<()> {
        let mut picture = self.picture.clone();
        for (rect, colour) in self
            .objects
            .iter()
            .map(|rect| (rect, [0.0, 1.0, 0.0]))
            .chain([(guess, [1.0, 0.0, 0.0])])
        {
            let (rows, columns) = (rect.rows(), rect.columns());
            for (row, column) in
                rows.clone().flat_map(|row| columns.clone().map(move |column| (row, column)))
            {
                if [rows.start, rows.end - 1].contains(&row)
                    || [columns.start, columns.end - 1].contains(&column)
                {
                    picture[[row, column]] = colour;
                }
            }
        }
        let file = Path::new(&self.name).file_name().unwrap_or_default().to_string_lossy() + ".png";
        picture::write_png(&folder.join(&*file), &picture)
    }
}

/// The box of whole cells that is nearest to these [`sides`](Sample::sides).
pub fn snap([top, bottom, left, right]: [f64; 4], (height, width): (usize, usize)) -> Result<Rect> {
    let span = |start: f64, end: f64, len: usize| {
        let start = ((start * len as f64).round() as usize).min(len - 1);
        start..((end * len as f64).round() as usize).clamp(start + 1, len)
    };
    Rect::new(span(top, bottom, height), span(left, right, width))
}

/// Each sample's best box on a grid of `grid` × `grid` cells, in pixels and with its score.
pub fn guess<M: ScoreModel>(
    model: &M,
    weights: &[f64],
    grid: usize,
    samples: &[Sample],
    examples: &[Example<M::Input, Boxes>],
) -> Result<Vec<(Rect, f64)>> {
    let guess = |(sample, example): (&Sample, &Example<M::Input, Boxes>)| {
        let mut scores = vec![0.0; example.oracle().num_parts()];
        model.scores(weights, example.input(), &mut scores)?;
        let best = example.oracle().max(&scores, None)?;
        let (rows, columns) = (best.output.rows(), best.output.columns());
        let sides = [rows.start, rows.end, columns.start, columns.end]
            .map(|side| side as f64 / grid as f64);
        Ok((snap(sides, sample.picture.dim())?, best.score))
    };
    samples.iter().zip(examples).map(guess).collect()
}

/// The mean box of `train` in each picture of `test`. All are equally confident.
pub fn mean_boxes(train: &[Sample], test: &[Sample]) -> Result<Vec<(Rect, f64)>> {
    let mean = [0, 1, 2, 3].map(|side| {
        train.iter().map(|sample| sample.sides()[side]).sum::<f64>() / train.len() as f64
    });
    test.iter().map(|sample| Ok((snap(mean, sample.picture.dim())?, 0.0))).collect()
}

pub struct Scores {
    pub iou: f64,
    /// The share of pictures in which an object is found.
    pub corloc: f64,
    /// As in VOC 2007: the mean of the best precision at eleven levels of recall.
    pub average_precision: f64,
}

/// Scores one box with its confidence for each sample.
pub fn score(samples: &[Sample], guesses: &[(Rect, f64)]) -> Scores {
    let best =
        |rects: &[Rect], guess: &Rect| rects.iter().map(|rect| rect.iou(guess)).fold(0.0, f64::max);
    let (mut overlaps, mut ranked) = (0.0, Vec::new());
    for (sample, (guess, confidence)) in samples.iter().zip(guesses) {
        let overlap = best(&sample.objects, guess);
        overlaps += overlap;
        if overlap >= FOUND || best(&sample.difficult, guess) < FOUND {
            ranked.push((*confidence, overlap >= FOUND));
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (objects, mut found, mut precisions) =
        (samples.iter().map(|s| s.objects.len()).sum::<usize>(), 0, [0.0f64; 11]);
    for (rank, &(confidence, is_found)) in ranked.iter().enumerate() {
        found += usize::from(is_found);
        // No threshold separates equal confidences.
        if ranked.get(rank + 1).is_none_or(|next| next.0 != confidence) {
            let reached = &mut precisions[..=10 * found / objects];
            reached.iter_mut().for_each(|best| *best = best.max(found as f64 / (rank + 1) as f64));
        }
    }
    let len = samples.len() as f64;
    Scores {
        iou: overlaps / len,
        corloc: found as f64 / len,
        average_precision: precisions.iter().sum::<f64>() / 11.0,
    }
}

impl std::fmt::Display for Scores {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "IoU {:.4}, CorLoc {:.4}, average precision {:.4}",
            self.iou, self.corloc, self.average_precision
        )
    }
}
