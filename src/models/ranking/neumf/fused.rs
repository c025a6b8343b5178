//! The graph's draws for the CPU, where rejecting a few is quicker than searching all the clicks.

use super::*;
use rand::RngExt;
use tch::Device::Cpu;

pub struct Fused<'a> {
    /// Each user's clicks in order.
    sorted: Sparse,
    /// The user and the item of each example.
    examples: [&'a [u32]; 2],
    negatives: usize,
    random: Random,
    /// Each user's own copy of the generator.
    copies: Vec<Random>,
}

impl<'a> Fused<'a> {
    pub fn new(sorted: Sparse, examples: [&'a [u32]; 2], negatives: usize, random: Random) -> Self {
        Self { sorted, examples, negatives, random, copies: Vec::new() }
    }

    fn grouped(&self, drawn: &[u32]) -> Tensor {
        tensor::indices(drawn, Cpu).view([-1, self.negatives as i64 + 1])
    }
}

/// A draw that hits the user's own clicks is retried only a few times, so that it ends for someone who clicked everything.
fn unclicked(sorted: &Sparse, user: usize, random: &mut Random) -> Option<u32> {
    let mut tries = (0..8).map(|_| random.random_range(0..sorted.columns() as u32));
    tries.find(|item| sorted.indices(user).binary_search(item).is_err())
}

impl Sampler for Fused<'_> {
    fn batches(&mut self, size: usize) -> Box<dyn Iterator<Item = [Tensor; 2]> + '_> {
        let [user_of, item_of] = self.examples;
        let order = random::permutation(&mut self.random, user_of.len());
        Box::new((0..order.len()).step_by(size).map(move |first| {
            let mut users = Vec::new();
            let mut drawn = Vec::new();
            for &row in order[first..].iter().take(size) {
                let user = user_of[row as usize];
                let click = item_of[row as usize];
                users.push(user);
                drawn.push(click);
                let negative = |_| unclicked(&self.sorted, user as usize, &mut self.random).unwrap_or(click);
                drawn.extend((0..self.negatives).map(negative));
            }
            [tensor::indices(&users, Cpu), self.grouped(&drawn)]
        }))
    }

    fn for_each_user(&mut self, clicks: usize) -> Tensor {
        self.copies.resize(self.sorted.rows(), self.random.clone());
        let mut drawn = Vec::new();
        for (user, random) in self.copies.iter_mut().enumerate() {
            let own = self.sorted.indices(user);
            for _ in 0..clicks {
                let click = *own.get(random.random_range(0..own.len().max(1))).unwrap_or(&0);
                drawn.push(click);
                drawn.extend((0..self.negatives).map(|_| unclicked(&self.sorted, user, random).unwrap_or(click)));
            }
        }
        self.grouped(&drawn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::parts::tests::{assert_close, clicks};

    const NEGATIVES: usize = 3;

    /// How often each user drew each item.
    fn counts(data: &Training, users: &Tensor, drawn: &Tensor) -> Tensor {
        let cells = (users.unsqueeze(1) * data.items as i64 + drawn).view(-1);
        cells
            .bincount(None::<Tensor>, (data.users * data.items) as i64)
            .view([data.users as i64, -1])
            .to_kind(Kind::Float)
    }

    #[test]
    fn both_engines_draw_clicks_evenly_and_negatives_evenly_from_the_rest() {
        let data = clicks(8, 20);
        let bags = Bags::new(data.by_user(), Cpu);
        let clicked = bags.dense();
        let evenly = |cells: &Tensor| cells / tensor::row_totals(cells);
        let examples = [data.rows.users(), data.rows.items()];
        let samplers: [Box<dyn Sampler>; 2] = [
            Box::new(graph::Graph::new(&bags, NEGATIVES, &mut random::stream(1, 0))),
            Box::new(Fused::new(data.by_item().transpose(), examples, NEGATIVES, random::stream(1, 0))),
        ];
        for mut sampler in samplers {
            let epochs = Vec::from_iter((0..200).flat_map(|_| Vec::from_iter(sampler.batches(25))));
            let training = [0, 1].map(|at| Tensor::cat(&Vec::from_iter(epochs.iter().map(|batch| &batch[at])), 0));
            assert!(counts(&data, &training[0], &training[1].narrow(1, 0, 1)).equal(&(&clicked * 200)));
            let in_turn = Tensor::arange(8000, (Kind::Int64, Cpu)).floor_divide_scalar(1000);
            for [users, drawn] in [training, [in_turn, sampler.for_each_user(1000)]] {
                let negatives = counts(&data, &users, &drawn.slice(1, 1, None, 1));
                assert_close(&evenly(&counts(&data, &users, &drawn.narrow(1, 0, 1))), &evenly(&clicked), 0.1);
                assert_close(&evenly(&negatives), &evenly(&(1.0 - &clicked)), 0.1);
                assert!(tensor::scalar(&(tensor::total(&(&negatives * &clicked)) / tensor::total(&negatives))) < 1e-3);
            }
        }
    }
}
