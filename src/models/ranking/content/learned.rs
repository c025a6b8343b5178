//! Learning from the clicks what an item's words, genres and vector say of its audience.
//!
//! ```text
//! audience = the item's row of the clicks' leading singular vectors, tapered, centred, and of length 1
//! guess, fame = ridge regression of the audience, and of log clicks, on the item's features
//! score = Σ audiences of the history · guess / |guess| × exp(popularity × fame)
//! ```
//!
//! A candidate is only ever known by its guess, so new and known items compete on equal terms. A new item in a
//! history has its guess for an audience.

use super::{Content, features::Features, ridge};
use crate::{
    compute::singular,
    data::rows::counts,
    model::batch::clicks_of,
    models::parts::{prelude::*, shared_users::powers_of_lengths},
};

/// Only the most clicked items teach, beyond this many.
const MOST_EXAMPLES: usize = 100_000;
/// Before the singular vectors are found, a click is divided by its user's and its item's clicks to these powers.
const USER_DAMPING: f64 = 0.5;
const ITEM_DAMPING: f32 = 0.25;
/// An item teaches in proportion to its clicks to this power, since more clicks show its audience better.
const TRUST: f32 = 0.4;
/// A vector shorter than this is only rounding.
const LEAST_LENGTH: f64 = 1e-4;

pub fn fit(settings: &Content, trainer: &Trainer) -> Result<Weights> {
    let data = trainer.data;
    let features = Features::of(&data.details)?;
    ensure!(
        !features.is_empty(),
        "content has nothing to learn from, since no two items share a word or a genre: add some with --items"
    );
    let factors = settings.factors.min(data.users).min(data.items);
    let floats = singular::floats_needed([data.users, data.items], factors) + (6 * features.rows() * factors) as f64;
    memory::require(floats, &format!("content with {factors} factors"), "lower factors")?;

    let clicks = Vec::from_iter(counts(data.rows.items(), data.items).into_iter().map(|clicks| clicks as f32));
    let audiences = audiences(&clicks, factors, settings.taper, trainer)?;
    let choice = choose_examples(&clicks);
    let targets = Table::from_tensor(&Tensor::cat(&[&audiences, &fames(&clicks)], 1)).weighted_sums(&choice);
    let examples = features.examples(&choice);
    let guessed = ridge::predict(&examples, &targets, settings.regularization as f32, &features, trainer.deadline)?;
    let guessed = guessed.to_tensor();
    let last = audiences.size()[1];
    let boosts = (guessed.select(1, last) * settings.popularity).clamp(-20.0, 20.0).exp();
    let guesses = unit_rows(&guessed.narrow(1, 0, last));
    Ok(Weights::default().with("audiences", audiences).with("guesses", guesses).with("boosts", boosts))
}

fn unit_rows(rows: &Tensor) -> Tensor {
    rows / rows.norm_scalaropt_dim(2, [1], true).clamp_min(LEAST_LENGTH)
}

fn audiences(clicks: &[f32], factors: usize, taper: f64, trainer: &Trainer) -> Result<Tensor> {
    let by_user = trainer.data.by_user();
    let of_user = powers_of_lengths(by_user, -USER_DAMPING);
    let of_item = Vec::from_iter(clicks.iter().map(|clicks| clicks.powf(-ITEM_DAMPING)));
    let row = |user: usize| {
        let [of_user, of_item] = [&of_user, &of_item];
        by_user.indices(user).iter().map(move |&item| (item, of_user[user] * of_item[item as usize]))
    };
    let damped = Sparse::from_rows(by_user.columns(), (0..by_user.rows()).map(row));
    let pairs = singular::leading(&damped, factors, &mut trainer.random(), Device::Cpu, trainer.deadline)?;
    let shares = (Tensor::from_slice(&pairs.values) / f64::from(pairs.values[0])).clamp_min(0.0);
    let scales = shares.pow_tensor_scalar(taper) * shares.gt(LEAST_LENGTH);
    let directions = unit_rows(&(pairs.vectors * scales));
    Ok(unit_rows(&(&directions - directions.mean_dim(0, true, Kind::Float))))
}

/// A column of log clicks, with mean 0 as the items are weighed.
fn fames(clicks: &[f32]) -> Tensor {
    let clicks = tensor::column(clicks, Device::Cpu);
    let logarithms = clicks.clamp_min(1.0).log();
    let trusts = clicks.pow_tensor_scalar(f64::from(TRUST));
    &logarithms - tensor::total(&(&logarithms * &trusts)) / tensor::total(&trusts)
}

/// A row for each example, which holds its item and the root of its weight.
fn choose_examples(clicks: &[f32]) -> Sparse {
    let chosen = crate::eval::rank::top(clicks, MOST_EXAMPLES, |item| clicks[item] > 0.0);
    let usual = chosen.iter().map(|(_, clicks)| clicks.powf(TRUST)).sum::<f32>() / chosen.len() as f32;
    Sparse::from_rows(clicks.len(), chosen.iter().map(|&(item, clicks)| [(item, (clicks.powf(TRUST) / usual).sqrt())]))
}

pub struct Learned {
    /// Of every item, as part of a history.
    audiences: Table,
    /// Of every item, as a candidate.
    guesses: Table,
}

impl Learned {
    pub fn load(weights: &Weights) -> Result<Self> {
        let audiences = weights.get("audiences")?;
        let guesses = weights.get("guesses")?;
        let of_new_items = guesses.slice(0, audiences.size()[0], None, 1);
        Ok(Self {
            audiences: Table::from_tensor(&Tensor::cat(&[audiences, &of_new_items], 0)),
            guesses: Table::from_tensor(&(guesses * weights.get("boosts")?.unsqueeze(1))),
        })
    }
}

impl Model for Learned {
    fn items(&self) -> usize {
        self.guesses.rows()
    }

    fn products(&self, queries: &[Query]) -> Result<Option<Products<'_>>> {
        let people = self.audiences.weighted_sums(&clicks_of(queries, self.items()));
        Ok(Some(Products { people, bases: Vec::new(), items: &self.guesses, item_bias: &[] }))
    }

    fn item_vectors(&self) -> Option<Table> {
        Some(self.guesses.clone())
    }

    fn similarity(&self, item: u32) -> Result<Option<Vec<f32>>> {
        Ok(Some(self.guesses.cosines(item as usize)))
    }

    fn contributions(&self, query: Query, targets: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        let share = |seen: u32, target: u32| {
            let pairs = self.audiences.values(seen as usize).iter().zip(self.guesses.values(target as usize));
            pairs.map(|(audience, guess)| audience * guess).sum()
        };
        Ok(Some(targets.iter().map(|&target| query.items.iter().map(|&seen| share(seen, target)).collect()).collect()))
    }
}
