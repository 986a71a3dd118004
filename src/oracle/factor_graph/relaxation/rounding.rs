//! Makes the tables' probabilities agree with the variables' (Altschuler, Weed and Rigollet, 2017).

use super::decomposition::Decomposition;

/// The parts of a point of the local polytope near `primal`. Each table is scaled down until none
/// of its marginals exceeds the variable's. The missing mass is then added as a product
/// distribution.
pub(super) fn point(graph: &Decomposition, primal: &[f64]) -> Vec<f64> {
    let (mut shares, mut sums) = (primal.to_vec(), vec![0.0; graph.subjects.len()]);
    let wanted = |message: usize| primal[graph.subjects[message] as usize];
    for table in &graph.tables {
        let add_up = |axis: usize, shares: &[f64], sums: &mut [f64]| {
            sums[table.messages[axis].clone()].fill(0.0);
            graph
                .entries(table)
                .for_each(|(entry, links)| sums[links[axis] as usize] += shares[entry]);
        };
        for axis in 0..table.messages.len() {
            add_up(axis, &shares, &mut sums);
            for (entry, links) in graph.entries(table) {
                let message = links[axis] as usize;
                if sums[message] > wanted(message) {
                    shares[entry] *= wanted(message) / sums[message];
                }
            }
        }
        (0..table.messages.len()).for_each(|axis| add_up(axis, &shares, &mut sums));
        let lack = |message: usize| (wanted(message) - sums[message]).max(0.0);
        let missing: f64 = table.messages[0].clone().map(lack).sum();
        for (entry, links) in graph.entries(table).filter(|_| missing > 16.0 * f64::EPSILON) {
            let factors = links.iter().map(|&link| lack(link as usize) / missing);
            shares[entry] += missing * factors.product::<f64>();
        }
    }
    let mut point = vec![0.0; graph.layout.num_parts];
    graph.parts.iter().zip(shares).for_each(|(&part, share)| point[part] += share);
    point
}
