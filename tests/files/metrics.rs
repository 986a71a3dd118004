//! Chunk F1 on cases worked out by conlleval's rules.

use structmin::data::Metrics;

fn metrics(pairs: &[(&str, &str)]) -> Metrics {
    let mut metrics = Metrics::new();
    for (truth, guess) in pairs {
        let [truth, guess] = [truth, guess].map(|tags| tags.split(' ').collect::<Vec<_>>());
        metrics.add(&truth, &guess).unwrap();
    }
    metrics
}

#[test]
fn chunks_are_counted_in_every_scheme() {
    for (truth, guess, precision, recall) in [
        ("B-X I-X", "I-X I-X", 1.0, 1.0),
        ("B-X I-X O", "B-X I-X I-X", 0.0, 0.0),
        ("B-X I-X B-Y", "B-X I-Y B-Y", 1.0 / 3.0, 0.5),
        ("I-X I-X B-X", "I-X I-X I-X", 0.0, 0.0),
        ("I-X B-X O I-Y", "I-X B-X O O", 1.0, 2.0 / 3.0),
        ("B-X E-X B-X E-X", "B-X I-X I-X E-X", 0.0, 0.0),
        ("S-X S-X B-Y E-Y", "S-X S-X S-Y S-Y", 0.5, 2.0 / 3.0),
        ("U-X B-X L-X", "U-X B-X L-X", 1.0, 1.0),
        ("B-a-b I-a-b", "B-a-b I-a-c", 0.0, 0.0),
        ("B-X O", "O O", 0.0, 0.0),
    ] {
        let found = metrics(&[(truth, guess)]).chunks().unwrap();
        assert_eq!((found.precision, found.recall), (precision, recall), "{truth} / {guess}");
    }
}

#[test]
fn counts_are_pooled_and_no_chunk_crosses_a_sentence() {
    let found = metrics(&[("O B-X", "O B-X"), ("I-X B-Y", "O B-Y")]);
    assert_eq!((found.num_examples(), found.num_items(), found.accuracy()), (2, 4, 0.75));
    assert_eq!(found.chunks().unwrap().f1, 0.8);
}

#[test]
fn other_labels_have_no_chunk_scores() {
    assert_eq!(metrics(&[("DET NOUN", "DET VERB")]).chunks(), None);
    assert!(Metrics::new().add(&["O"], &[]).is_err());
}

#[test]
fn strict_counting_drops_ill_formed_chunks() {
    for (truth, guess, lenient, strict) in [
        ("B-X I-X", "I-X I-X", 1.0, 0.0),
        ("B-X E-X O S-X", "B-X I-X O S-X", 1.0, 2.0 / 3.0),
        ("B-X L-X U-Y", "I-X L-X B-Y", 1.0, 0.0),
        ("I-X B-X O I-Y", "I-X B-X O B-Y", 1.0, 0.8),
        ("I-X E-X E-X", "I-X E-X I-X", 1.0, 2.0 / 3.0),
    ] {
        let metrics = metrics(&[(truth, guess)]);
        assert_eq!(
            (metrics.chunks().unwrap().f1, metrics.strict_chunks().unwrap().f1),
            (lenient, strict),
            "{guess}"
        );
    }
}

#[test]
fn labels_types_and_confusions_have_their_own_rows() {
    let metrics = metrics(&[("B-X O O B-Y", "B-X B-X B-X O")]);
    let rows = |rows: Vec<structmin::data::LabelScores>| {
        Vec::from_iter(
            rows.iter().map(|row| format!("{} {} {}", row.label, row.support, row.scores.f1)),
        )
    };
    assert_eq!(rows(metrics.per_label()), ["B-X 1 0.5", "B-Y 1 0", "O 2 0"]);
    assert_eq!(rows(metrics.chunk_types(false)), ["X 1 0.5", "Y 1 0"]);
    let confusions = metrics.confusions();
    assert_eq!(
        (confusions.len(), &*confusions[0].truth, &*confusions[0].guess, confusions[0].count),
        (2, "O", "B-X", 2)
    );
}
