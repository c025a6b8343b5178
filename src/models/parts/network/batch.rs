//! One step's users for the fused engine: what the network is shown, what it must predict, and among which items.

use super::Regimen;
use crate::{
    compute::{random::Random, sparse::Sparse},
    data::rows::counts,
};
use rand::RngExt;

/// Sampling below this many items would add noise and save nothing.
const ALWAYS_AFFORDABLE: f64 = 100.0;

pub struct Batch {
    /// Every click, each row of length 1.
    pub whole: Sparse,
    /// The clicks that survive dropout, scaled up to make good the rest.
    pub shown: Sparse,
    /// The softmax's items, and the chance that each had of being drawn.
    pub candidates: Vec<u32>,
    pub chances: Vec<f32>,
    /// The targets among the candidates, each weighing one over its chance.
    pub targets: Sparse,
    /// Positions in the flattened users × candidates matrix.
    pub target_cells: Vec<i64>,
    pub masked_cells: Vec<i64>,
}

/// Each row scaled to length 1.
fn normalised(clicks: &Sparse) -> Sparse {
    let row = |user: usize| {
        clicks.indices(user).iter().map(move |&item| (item, (clicks.span(user).len() as f32).sqrt().recip()))
    };
    Sparse::from_rows(clicks.columns(), (0..clicks.rows()).map(row))
}

/// The columns that have entries, and the transpose with those rows alone.
pub fn compact(matrix: &Sparse) -> (Vec<u32>, Sparse) {
    let transposed = matrix.transpose();
    let used: Vec<u32> =
        (0..transposed.rows() as u32).filter(|&row| !transposed.span(row as usize).is_empty()).collect();
    let rows = transposed.select_rows(&used);
    (used, rows)
}

impl Batch {
    pub fn draw(by_user: &Sparse, users: &[u32], regimen: &Regimen, random: &mut Random) -> Self {
        let items = by_user.columns();
        let whole = normalised(&by_user.select_rows(users));
        let masks = regimen.masks();
        let mut shown = Sparse::new(items);
        let mut targets = Sparse::new(items);
        let kept = 1.0 - regimen.dropout as f32;
        for user in 0..users.len() {
            let (visible, dropped): (Vec<_>, Vec<_>) = whole.entries(user).partition(|_| random.random::<f32>() < kept);
            let wanted = if masks { dropped } else { whole.entries(user).collect() };
            shown.push_row(visible.into_iter().map(|(item, value)| (item, value / kept)));
            targets.push_row(wanted);
        }

        // An item's chance grows with its clicks in the batch. Weighting by its inverse keeps every sum unbiased.
        let mut place = vec![None; items];
        let mut candidates = Vec::new();
        let mut chances = Vec::new();
        let least = regimen.sampling.max(ALWAYS_AFFORDABLE / items as f64) as f32;
        for (item, clicks) in (0..).zip(counts(targets.parts().1, items)) {
            let chance = (least * (1 + clicks) as f32).min(1.0);
            if random.random::<f32>() < chance {
                place[item as usize] = Some(candidates.len() as i64);
                candidates.push(item);
                chances.push(chance);
            }
        }
        let weighed = |&item: &u32| Some((item, chances[place[item as usize]? as usize].recip()));
        let targets =
            Sparse::from_rows(items, (0..users.len()).map(|user| targets.indices(user).iter().filter_map(weighed)));
        let cells = |matrix: &Sparse| -> Vec<i64> {
            let cell = |user: usize, item: u32| Some((user * candidates.len()) as i64 + place[item as usize]?);
            (0..users.len())
                .flat_map(|user| matrix.indices(user).iter().filter_map(move |&item| cell(user, item)))
                .collect()
        };
        let target_cells = cells(&targets);
        let masked_cells = if masks { cells(&shown) } else { Vec::new() };
        Self { whole, shown, targets, candidates, chances, target_cells, masked_cells }
    }
}
