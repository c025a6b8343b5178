//! User-based neighbours: an item's score is the weighted share of the nearest users who clicked it.
//!
//! Neighbours are found for each query through the items' lists of users, so no users × users matrix exists.

use crate::{
    compute::{
        pool::Pool,
        tally::{Tally, add_at},
    },
    eval::rank,
    model::{SparseScores, weights::PERSONAL},
    models::parts::{prelude::*, shared_users::powers_of_lengths},
};

/// How near two users are.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Distance {
    /// Neighbours weigh as their cosine squared.
    Cosine,
    /// The number of items that only one of two users clicked. Neighbours weigh the same.
    Hamming,
}

/// The clicks of the nearest users.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct UserKnn {
    /// Nearest users who vote.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub neighbours: usize,
    /// `cosine` or hamming.
    pub distance: Distance,
    /// For the cosine: a shared item counts as its clicks to minus this power.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 2.0))]
    pub item_damping: f64,
    /// For the cosine: an item's score is divided by its clicks to this power.
    #[serde(default)]
    #[schemars(range(min = -1.0, max = 2.0))]
    pub discount: f64,
    /// For the cosine: most clicks read in search of a person's neighbours, rare items' first; 0 reads all.
    #[serde(default)]
    #[schemars(range(min = 0, max = 4e9))]
    pub reach: usize,
}

impl Recipe for UserKnn {
    const NAME: &str = "user-knn";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "the clicks of the nearest users";
    const SEARCH: &[Dimension] = &[("neighbours", 10.0, 2000.0), ("item_damping", 0.05, 0.8), ("discount", 0.02, 0.4)];

    fn defaults(size: &Size) -> Self {
        Self {
            neighbours: ((size.users as f64).sqrt() * 2.5).ceil().min(400.0) as usize,
            distance: Distance::Cosine,
            item_damping: 0.25,
            // A few clicks say little, so the popular items stay a good guess.
            discount: tidy((0.08 * (size.typical_clicks() / 8.0).ln()).clamp(0.0, 0.2)),
            reach: 10_000,
        }
    }

    fn settle(self, _: Device) -> Self {
        match self.distance {
            Distance::Cosine => self,
            Distance::Hamming => Self { item_damping: 0.0, discount: 0.0, reach: 0, ..self },
        }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        Ok(Weights::default().with_sparse(&format!("{PERSONAL}clicks"), trainer.data.by_user()))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        let by_user = weights.sparse(&format!("{PERSONAL}clicks"))?;
        let by_item = by_user.transpose();
        Ok(Box::new(Neighbourhood {
            settings: *self,
            sizes: powers_of_lengths(&by_user, 1.0),
            rarities: powers_of_lengths(&by_item, -self.item_damping),
            discounts: powers_of_lengths(&by_item, -self.discount),
            rooms: Pool::default(),
            by_user,
            by_item,
        }))
    }
}

struct Neighbourhood {
    settings: UserKnn,
    by_user: Sparse,
    by_item: Sparse,
    /// Each user's clicks.
    sizes: Vec<f32>,
    /// What sharing each item counts for.
    rarities: Vec<f32>,
    discounts: Vec<f32>,
    rooms: Pool<Room>,
}

/// One thread's scratch, all zeros between queries.
struct Room {
    by_user: Tally,
    by_item: Vec<f32>,
}

impl Neighbourhood {
    /// The nearest other users, with weights that sum to 1.
    fn neighbours(&self, query: &Query) -> rank::List {
        let nearest = match self.settings.distance {
            Distance::Hamming => self.nearest_by_hamming(query),
            Distance::Cosine => {
                let room = || Room { by_user: Tally::new(self.sizes.len()), by_item: vec![0.0; self.items()] };
                self.rooms.lend(room, |room| self.nearest_by_cosine(query, room))
            }
        };
        let total = nearest.iter().map(|neighbour| neighbour.1).sum::<f32>().max(f32::MIN_POSITIVE);
        nearest.into_iter().map(|(user, weight)| (user, weight / total)).collect()
    }

    /// Users who share nothing may be among these, so every user is looked at.
    fn nearest_by_hamming(&self, query: &Query) -> rank::List {
        let mut nearness = Vec::from_iter(self.sizes.iter().map(|size| -size));
        query.items.iter().for_each(|&item| add_at(&mut nearness, self.by_item.indices(item as usize), 2.0));
        let nearest = rank::top(&nearness, self.settings.neighbours, |user| query.user != Some(user as u32));
        nearest.into_iter().map(|(user, _)| (user, 1.0)).collect()
    }

    fn nearest_by_cosine(&self, query: &Query, room: &mut Room) -> rank::List {
        let count = self.settings.neighbours;
        let is_exact = self.add_shared(query.items, &mut room.by_user);
        query.user.into_iter().for_each(|user| room.by_user.forget(user));
        let nearest = |users: &[u32], shared: &mut [f32], count: usize| {
            shared.iter_mut().zip(users).for_each(|(shared, &user)| *shared *= *shared / self.sizes[user as usize]);
            rank::top_positive(users, shared, count, |_| true)
        };
        let found =
            room.by_user.drain(|users, shared| nearest(users, shared, if is_exact { count } else { 2 * count }));
        if is_exact {
            return found;
        }
        // The search only proposed these. Their own clicks tell how near they are.
        let users = Vec::from_iter(found.into_iter().map(|(user, _)| user));
        query.items.iter().for_each(|&item| room.by_item[item as usize] = self.rarities[item as usize]);
        let shared_with =
            |&user: &u32| self.by_user.indices(user as usize).iter().map(|&item| room.by_item[item as usize]).sum();
        let mut shared: Vec<f32> = users.iter().map(shared_with).collect();
        query.items.iter().for_each(|&item| room.by_item[item as usize] = 0.0);
        nearest(&users, &mut shared, count)
    }

    /// Adds what each user shares with a history, as far as the reach goes. Returns whether that was all of it.
    fn add_shared(&self, items: &[u32], tally: &mut Tally) -> bool {
        let mut rarest_first = items.to_vec();
        rarest_first.sort_by_key(|&item| self.by_item.span(item as usize).len());
        let mut left = if self.settings.reach == 0 { usize::MAX } else { self.settings.reach };
        rarest_first.into_iter().all(|item| {
            let users = self.by_item.indices(item as usize);
            let read = users.len().min(left);
            tally.add(&users[..read], |_| self.rarities[item as usize]);
            left -= read;
            read == users.len()
        })
    }
}

impl SparseScores for Neighbourhood {
    fn add_scores(&self, query: Query, tally: &mut Tally) {
        for (user, weight) in self.neighbours(&query) {
            let items = self.by_user.indices(user as usize);
            tally.add(items, |at| weight * self.discounts[items[at] as usize]);
        }
    }
}

impl Model for Neighbourhood {
    fn items(&self) -> usize {
        self.by_item.rows()
    }

    fn sparse(&self) -> Option<&dyn SparseScores> {
        Some(self)
    }

    /// The cosine between items' sets of users.
    fn similarity(&self, item: u32) -> Result<Option<Vec<f32>>> {
        let users = self.by_item.indices(item as usize);
        let mut cosines = vec![0.0; self.items()];
        users.iter().for_each(|&user| add_at(&mut cosines, self.by_user.indices(user as usize), 1.0));
        for (other, cosine) in cosines.iter_mut().enumerate() {
            *cosine /= (users.len() as f32 * self.by_item.span(other).len() as f32).sqrt().max(1.0);
        }
        Ok(Some(cosines))
    }

    /// Each neighbour's vote for a target is shared among the items that made them a neighbour.
    fn contributions(&self, query: Query, targets: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        let mut contributions = vec![vec![0.0; query.items.len()]; targets.len()];
        for (user, weight) in self.neighbours(&query) {
            let clicked = |item: u32| self.by_item.indices(item as usize).binary_search(&user).is_ok();
            let shared: Vec<usize> = (0..query.items.len()).filter(|&at| clicked(query.items[at])).collect();
            for (row, _) in contributions.iter_mut().zip(targets).filter(|(_, target)| clicked(**target)) {
                // An item that everyone clicks says little about why these two are alike.
                shared.iter().for_each(|&at| {
                    row[at] += weight / (self.by_item.span(query.items[at] as usize).len() as f32).sqrt()
                });
            }
        }
        Ok(Some(contributions))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        data::rows::Rows,
        models::parts::tests::{assert_close, scores},
    };

    #[test]
    fn a_short_search_still_weighs_its_finds_by_everything_shared() {
        // Everyone has item 0. User 0 also has the items 1 and 2, user 1 has 1, and the others have 3.
        let users = vec![0, 0, 0, 1, 1, 2, 2, 3, 3];
        let items = vec![0, 1, 2, 0, 1, 0, 3, 0, 3];
        let data = Training::new(Rows::new(users, items, vec![1.0; 9], None), Sparse::new(0));
        let shared = 4_f32.recip() + 2_f32.recip();
        let [near, nearer, far] = [shared.powi(2) / 3.0, shared.powi(2) / 2.0, 4_f32.powi(-2) / 2.0];
        for (reach, strangers) in [(0, 2.0 * far), (2, 0.0)] {
            let settings = UserKnn { item_damping: 1.0, discount: 1.0, reach, ..UserKnn::defaults(&data.size()) };
            let weights = settings.fit(&mut Trainer::new(&data, Device::Cpu, 1)).unwrap();
            let model = settings.build(&weights, Device::Cpu).unwrap();
            let total = near + nearer + strangers;
            let votes = [total / 4.0, (near + nearer) / 2.0, near, strangers / 2.0].map(|votes| votes / total);
            let query = Query::new(None, &[0, 1], &[1.0; 2]);
            assert_close(&scores(&*model, &[query]), &tensor::matrix(&votes, [1, 4]), 1e-6);
        }
    }
}
