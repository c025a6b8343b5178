//! Lifts for the items whose share of the events has lately grown, and the reverse for those whose share has shrunk.
//!
//! ```text
//! lift(item) = ((recent events + 2) / (what its usual share would give + 2))^trend
//! ```
//!
//! Patterns between items take many events to learn, and popularity takes few. So a model keeps its long half-life
//! for the first, and these lifts bring the second up to date.

use super::prelude::*;
use crate::compute::{cached::Cached, shared::Shared};

/// A recent event weighs half once this share of all events has followed it.
const RECENT_SHARE: f64 = 0.03;
/// But no sooner than this share of the whole period, since many events may have one date.
const SHORTEST_SHARE: f64 = 0.001;
/// Keeps the lift of an item with few events near 1.
const PRIOR_EVENTS: f64 = 2.0;

/// For each item. Its usual share is among events that fade by `half_life`, if that is above 0.
pub fn lifts_of(data: &Training, half_life: f64, trend: f64) -> Vec<f32> {
    let events = data.timelines().parts().1;
    let [first, last] = data.period().unwrap_or_default();
    if first == last {
        return vec![1.0; data.items];
    }
    let totals = |half_life: f64| {
        let mut totals = vec![0.0; data.items];
        for (&item, day) in events.items.iter().zip(events.days) {
            totals[item as usize] += ((day - last) / half_life).exp2();
        }
        totals
    };
    let recent = totals(age_of_the_latest(events.days, last).max(SHORTEST_SHARE * (last - first)));
    let usual = totals(if half_life > 0.0 { half_life } else { f64::INFINITY });
    let scale = recent.iter().sum::<f64>() / usual.iter().sum::<f64>();
    let lift = |(recent, usual): (&f64, &f64)| ((recent + PRIOR_EVENTS) / (scale * usual + PRIOR_EVENTS)).powf(trend);
    recent.iter().zip(&usual).map(|totals| lift(totals) as f32).collect()
}

fn age_of_the_latest(days: &[f64], last: f64) -> f64 {
    let latest = (RECENT_SHARE * days.len() as f64) as usize;
    last - *days.to_vec().select_nth_unstable_by(latest, |a, b| b.total_cmp(a)).1
}

/// The lifts, for each form that scores take.
pub struct Lifts {
    pub values: Vec<f32>,
    on_device: Shared<Weights>,
    lifted_vectors: Cached<Table>,
}

impl Lifts {
    pub fn new(values: Vec<f32>, model: &dyn Model) -> Result<Self> {
        ensure!(values.len() == model.items(), "the trends do not fit the items");
        let on_device = Weights::default().with("lifts", Tensor::from_slice(&values).to(model.device()));
        Ok(Self { values, on_device: Shared::new(on_device), lifted_vectors: Cached::default() })
    }

    pub fn raise_rows(&self, scores: &mut [f32]) {
        for row in scores.chunks_mut(self.values.len()) {
            row.iter_mut().zip(&self.values).for_each(|(score, lift)| *score *= lift);
        }
    }

    pub fn raise_tensor(&self, scores: Tensor) -> Tensor {
        self.on_device.get()["lifts"].to(scores.device()) * scores
    }

    /// `None` if the scores have other terms than the products.
    pub fn raise_products<'a>(&'a self, products: Products<'a>) -> Option<Products<'a>> {
        let lifted = || {
            let mut vectors = products.items.clone();
            for (item, lift) in self.values.iter().enumerate() {
                vectors.values_mut(item).iter_mut().for_each(|value| *value *= lift);
            }
            vectors
        };
        let items = products.item_bias.is_empty().then(|| self.lifted_vectors.get_or_make(lifted))?;
        Some(Products { items, ..products })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        data::rows::Rows,
        model::settings::parse_settings,
        models::{
            parts::tests::{assert_close, clicks, queries, scores},
            ranking::{ease::Ease, ials::Ials, item_knn::ItemKnn},
        },
    };

    #[test]
    fn every_form_of_a_score_is_lifted_and_likeness_is_not() {
        let untimed = clicks(60, 30);
        let days = Vec::from_iter((0..untimed.rows.len()).map(|row| (row * 37 % 101) as f64));
        let data = untimed.with_other_rows(untimed.rows.with_days(Some(&days)));
        let lifts = Tensor::from_slice(&lifts_of(&data, 0.0, 2.0));
        assert!(lifts.max().double_value(&[]) > 1.2);
        let queries = queries(&data, |user| user % 2 == 0);
        let on_graph = |plan: crate::Plan| plan.set(parse_settings(["engine=graph"]).unwrap());
        for plan in [ItemKnn::plan(), Ease::plan(), Ials::plan(), on_graph(Ease::plan()), on_graph(Ials::plan())] {
            let [plain, lifted] = ["trend=0", "trend=2"].map(|trend| {
                let spec =
                    plan.clone().set(parse_settings([trend]).unwrap()).resolve(&data.size(), Device::Cpu).unwrap();
                spec.build(&spec.fit(&mut Trainer::new(&data, Device::Cpu, 1)).unwrap(), Device::Cpu).unwrap()
            });
            let expected = scores(&*plain, &queries) * &lifts;
            assert_close(&scores(&*lifted, &queries), &expected, 1e-4);
            assert_close(&lifted.score_tensor(&QueryBatch::new(&queries, 30, Device::Cpu)).unwrap(), &expected, 1e-4);
            let mut listed = vec![0.0; 30];
            if let Some(sparse) = lifted.sparse() {
                let mut tally = crate::compute::tally::Tally::new(30);
                sparse.add_scores(queries[0], &mut tally);
                tally.drain_into(&mut listed);
                assert_close(&Tensor::from_slice(&listed), &expected.get(0), 1e-4);
            }
            if let Some(products) = lifted.products(&queries[..1]).unwrap() {
                products.write(&mut listed);
                assert_close(&Tensor::from_slice(&listed), &expected.get(0), 1e-4);
            }
            let shares =
                |model: &dyn Model| Tensor::from_slice(&model.contributions(queries[1], &[7]).unwrap().unwrap()[0]);
            assert_close(&shares(&*lifted), &(shares(&*plain) * lifts.get(7)), 1e-4);
            assert_eq!(lifted.similarity(3).unwrap(), plain.similarity(3).unwrap());
        }
    }

    #[test]
    fn lifts_are_as_worked_by_hand() {
        // Item 0 has six events on day 0, and item 1 has two on day 1000.
        let data = |last_day: i64| {
            let times = [0, 0, 0, 0, 0, 0, last_day, last_day].map(|day| day * 86_400).into();
            let rows = Rows::new(Vec::from_iter(0..8), vec![0, 0, 0, 0, 0, 0, 1, 1], vec![1.0; 8], Some(times));
            Training::new(rows, Sparse::new(0))
        };
        // Of the two recent events, the usual shares would give 1.5 and 0.5.
        assert_eq!(lifts_of(&data(1000), 0.0, 1.0), [2.0 / 3.5, 4.0 / 2.5]);
        // With a half-life, 3 and 2 are usual, which would give 1.2 and 0.8.
        assert_eq!(lifts_of(&data(1000), 1000.0, 2.0), [0.390_625, 100.0 / 49.0]);
        assert_eq!(lifts_of(&data(0), 0.0, 1.0), [1.0, 1.0]);
    }
}
