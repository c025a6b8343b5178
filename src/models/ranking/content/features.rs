//! What is known of each item as numbers. Its title, description, genres and year are each a TF-IDF vector of
//! length 1, and the caller's own vector has about that length too.

use super::terms;
use crate::{
    compute::{product::multiply, simd::*},
    data::catalogue::Details,
    models::parts::prelude::*,
};

/// Of one field. The rarest are dropped beyond it.
const MOST_TERMS: usize = 1 << 20;

/// A row for each item.
pub struct Features {
    terms: Sparse,
    vectors: Table,
}

/// The items that are learned from.
pub struct Examples {
    pub features: Features,
    by_term: Sparse,
}

impl Features {
    pub fn of(items: &[Details]) -> Result<Self> {
        let letters: usize = items.iter().map(|item| 3 * item.title.len() + item.description.len().min(3000) / 2).sum();
        let numbers = items.len() * vector_length(items);
        let floats = 7.0 * letters as f64 + 2.0 * numbers as f64;
        memory::require(floats, "the items' text and vectors", "use a smaller titles file")?;
        let fields: [fn(&Details) -> Vec<u32>; 4] =
            [|item| terms::of_title(&item.title), |item| terms::of_description(&item.description), labels, eras];
        let fields = fields.map(|terms_of| tf_idf(items.par_iter().map(terms_of).collect()));
        Ok(Self { terms: side_by_side(&fields), vectors: standard_vectors(items) })
    }

    pub fn rows(&self) -> usize {
        self.terms.rows()
    }

    /// Whether no two items have anything in common.
    pub fn is_empty(&self) -> bool {
        self.terms.count() + self.vectors.columns() == 0
    }

    /// These items' rows, each times its scale.
    pub fn examples(&self, choice: &Sparse) -> Examples {
        let row = |example: usize| {
            let scaled = |(item, scale): (u32, f32)| {
                self.terms.entries(item as usize).map(move |(term, value)| (term, value * scale))
            };
            choice.entries(example).flat_map(scaled)
        };
        let terms = Sparse::from_rows(self.terms.columns(), (0..choice.rows()).map(row));
        Examples { by_term: terms.transpose(), features: Self { terms, vectors: self.vectors.weighted_sums(choice) } }
    }

    /// `self × examplesᵀ × duals`
    pub fn kernel_times(&self, examples: &Examples, duals: &Table) -> Table {
        let mut sums = duals.weighted_sums(&examples.by_term).weighted_sums(&self.terms);
        if self.vectors.columns() > 0 {
            let mut weights = Table::zeros(self.vectors.columns(), duals.columns());
            multiply(weights.view_mut(), examples.features.vectors.view().transpose(), duals.view());
            let mut more = Table::zeros(self.rows(), duals.columns());
            multiply(more.view_mut(), self.vectors.view(), weights.view());
            vectorised!(simd => add_scaled(simd, sums.lanes_mut(), 1.0, more.lanes()));
        }
        sums
    }
}

fn labels(item: &Details) -> Vec<u32> {
    item.genres.iter().chain([&item.kind]).filter(|label| !label.is_empty()).map(|label| terms::term(label)).collect()
}

/// Overlapping stretches of years, so that the nearer two years are, the more they share.
fn eras(item: &Details) -> Vec<u32> {
    let eras_of = |year: i32| {
        let era = move |length: i32, shift: i32| terms::term(&format!("{length} {shift} {}", (year + shift) / length));
        [2, 6, 18].into_iter().flat_map(move |length| [era(length, 0), era(length, length / 2)])
    };
    item.released().into_iter().flat_map(eras_of).collect()
}

/// A term of one item alone ties it to no other, and is dropped.
fn tf_idf(mut items: Vec<Vec<u32>>) -> Sparse {
    items.par_iter_mut().for_each(|terms| {
        terms.sort_unstable();
        terms.dedup();
    });
    let mut all = items.concat();
    all.par_sort_unstable();
    let shared = all.chunk_by(|a, b| a == b).filter(|holders| holders.len() > 1);
    let mut kept = Vec::from_iter(shared.map(|holders| (holders[0], holders.len())));
    drop(all);
    // The commonest terms' weights then lie together in the cache.
    kept.sort_by_key(|&(_, holders)| std::cmp::Reverse(holders));
    kept.truncate(MOST_TERMS);
    let rarities = Vec::from_iter(kept.iter().map(|&(_, holders)| (items.len() as f32 / holders as f32).ln_1p()));
    let columns = foldhash::HashMap::from_iter(kept.iter().map(|&(term, _)| term).zip(0_u32..));
    let row = |terms: Vec<u32>| {
        let own = Vec::from_iter(terms.iter().filter_map(|term| columns.get(term).copied()));
        let length = own.iter().map(|&column| rarities[column as usize].powi(2)).sum::<f32>().sqrt();
        Vec::from_iter(own.into_iter().map(|column| (column, rarities[column as usize] / length)))
    };
    Sparse::from_rows(kept.len(), items.into_iter().map(row))
}

fn side_by_side(fields: &[Sparse]) -> Sparse {
    let width_of = |fields: &[Sparse]| fields.iter().map(Sparse::columns).sum::<usize>();
    let shifted = |at: usize, item: usize| {
        let first = width_of(&fields[..at]) as u32;
        fields[at].entries(item).map(move |(column, value)| (first + column, value))
    };
    let row = |item: usize| (0..fields.len()).flat_map(move |at| shifted(at, item));
    Sparse::from_rows(width_of(fields), (0..fields[0].rows()).map(row))
}

fn vector_length(items: &[Details]) -> usize {
    items.iter().map(|item| item.vector.len()).max().unwrap_or(0)
}

/// Every column gets mean 0 and one spread, whatever its unit. An item without a vector is the average one.
fn standard_vectors(items: &[Details]) -> Table {
    let length = vector_length(items);
    let count = items.iter().filter(|item| !item.vector.is_empty()).count() as f64;
    let average = |of: &dyn Fn(usize, f64) -> f64| {
        let mut sums = vec![0.0; length];
        for (column, &value) in items.iter().flat_map(|item| item.vector.iter().enumerate()) {
            sums[column] += of(column, value.into());
        }
        Vec::from_iter(sums.into_iter().map(|sum| sum / count))
    };
    let means = average(&|_, value| value);
    let variances = average(&|column, value| (value - means[column]).powi(2));
    let units = Vec::from_iter(variances.iter().map(|variance| (variance * length as f64).sqrt().max(1e-30)));
    let mut vectors = Table::zeros(items.len(), length);
    for (row, item) in items.iter().enumerate() {
        for (column, (out, &value)) in vectors.values_mut(row).iter_mut().zip(&*item.vector).enumerate() {
            *out = ((f64::from(value) - means[column]) / units[column]) as f32;
        }
    }
    vectors
}
