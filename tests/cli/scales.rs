//! Wild values, and dense blocks beside indicators.

use rand::Rng;

use crate::shell::{Shell, generator, number};

#[test]
fn a_wild_cell_does_not_flatten_its_column() {
    let shell = Shell::new();
    let table = |seed, wild: &str| {
        let mut random = generator(seed);
        let rows = (0..300).map(|_| {
            let (size, noise) = (random.random_range(10.0..20.0), random.random_range(0.0..1.0));
            format!("{size},{noise},{}\n", if size > 15.0 { "big" } else { "small" })
        });
        format!("size,noise,class\n{wild}{}", String::from_iter(rows))
    };
    shell.write("new", table(2, "1e12,0.5,big\n"));
    for wild in ["9999999,0.5,big\n", "9999999,0.5,small\n", "-1e300,1e300,big\n"] {
        shell.write("rows", table(1, wild));
        let warnings = shell.run("train rows -o m", 0).1;
        assert!(warnings.contains("far from the others of `size`"), "{warnings}");
        assert!(number(&shell.json("eval m new"), "accuracy") > 0.97, "{wild}");
    }
    // The limits are the model's own, so it treats all huge values alike.
    shell.write("huge", "size,noise\n1e6,0.5\n1e9,0.5\n");
    let answers = shell.run("predict m huge --json", 0).0;
    assert_eq!(answers.lines().next(), answers.lines().nth(1));
}

#[test]
fn far_classes_stay_apart() {
    let shell = Shell::new();
    for (centres, spread, wild) in [
        ([0.0, 100.0, 1000.0], 1.0, ""),
        ([0.0, 100.0, 1000.0], 1.0, "999999,a\n"),
        ([5.0, -1000.0, -1100.0], 1.0, ""),
        ([1.0, 100.0, 1000.0], 0.0, ""),
    ] {
        let table = |seed, wild: &str| {
            let mut random = generator(seed);
            let rows = (0..400).map(|row| {
                let class = usize::from(row % 20 < 3) + usize::from(row % 20 == 0);
                let value = centres[class] + spread * random.random_range(-1.0..1.0);
                format!("{value},{}\n", ["a", "b", "c"][class])
            });
            format!("size,class\n{wild}{}", String::from_iter(rows))
        };
        shell.write("rows", table(1, wild));
        shell.write("new", table(2, ""));
        shell.json("train rows -o m");
        assert_eq!(number(&shell.json("eval m new"), "accuracy"), 1.0, "{centres:?} {wild}");
    }
}

#[test]
fn a_dense_block_counts_whatever_its_scale() {
    let shell = Shell::new();
    // Only the first of eight numbers tells the label of a word, and no word recurs in the new text.
    let write = |name: &str, seed: u64, scale: f32| {
        let mut random = generator(seed);
        let (mut text, mut numbers) = (String::new(), Vec::new());
        for token in 0..600 {
            let vector = [0; 8].map(|_| random.random_range(-1.0..1.0f32));
            let (label, end) =
                (if vector[0] > 0.0 { "P" } else { "N" }, if token % 6 == 5 { "\n" } else { "" });
            text += &format!("w{} {label}\n{end}", random.random::<u32>());
            numbers.extend(vector.iter().flat_map(|x| (scale * (x + 3.0)).to_le_bytes()));
        }
        let header =
            format!("{:<117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (600, 8), }");
        shell.write(name, text);
        shell.write(
            &format!("{name}.npy"),
            [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), &numbers].concat(),
        );
    };
    for scale in [1e-4, 1.0, 1e4] {
        write("old", 1, scale);
        write("new", 2, scale);
        shell.json("train old -o m --arrays old.npy");
        let accuracy = number(&shell.json("eval m new --arrays new.npy"), "accuracy");
        assert!(accuracy > 0.93, "{accuracy} at {scale}");
    }
    write("old", 1, 1e-4);
    write("new", 2, 1e-4);
    for (option, learns) in [("--raw-features", false), ("--lambda 0.1", true)] {
        shell.json(&format!("train old -o m --arrays old.npy {option}"));
        assert_eq!(
            number(&shell.json("eval m new --arrays new.npy"), "accuracy") > 0.7,
            learns,
            "{option}"
        );
    }
}
