//! F1 between true and predicted lists.

/// Over pairs of a true and a predicted list. An item that is repeated counts each time.
pub fn f1<T: PartialEq>(pairs: impl IntoIterator<Item = (Vec<T>, Vec<T>)>) -> f64 {
    let (mut shared, mut all) = (0, 0);
    for (mut truth, guess) in pairs {
        all += truth.len() + guess.len();
        for item in guess {
            if let Some(place) = truth.iter().position(|right| *right == item) {
                truth.swap_remove(place);
                shared += 2;
            }
        }
    }
    shared as f64 / all.max(1) as f64
}
