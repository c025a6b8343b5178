//! Contrastive divergence with one Gibbs step, on any device.

use super::*;
use crate::compute::{
    adam::{Adam, Gradient},
    draws::Draws,
    random::Random,
};
use rand::seq::SliceRandom;

pub struct Contrast<'a> {
    settings: &'a RatingRbm,
    /// The machine's, and those that never change.
    weights: Weights,
    machine: Machine,
    adam: Adam,
    /// Every user's units. They are shuffled once, so that a batch is a range of rows.
    visible: Bags,
    /// Each user's row there.
    places: Tensor,
    random: Random,
    draws: Draws,
    deadline: Deadline<'a>,
}

impl<'a> Contrast<'a> {
    pub fn new(
        settings: &'a RatingRbm,
        trainer: &Trainer<'a>,
        levels: &Levels,
        weights: Weights,
        mut random: Random,
    ) -> Result<Self> {
        let data = trainer.data;
        let order = random::permutation(&mut random, data.users);
        let histories = order.iter().map(|&user| data.by_user().entries(user as usize));
        let machine = Machine::load(&weights)?;
        let decay = settings.regularization;
        Ok(Self {
            settings,
            weights: weights.with_all(levels.weights()).with_number("unseen_item", data.scale.mean),
            adam: Adam::new([(&*machine.weights, decay), (&machine.level_bias, 0.0), (&machine.hidden_bias, 0.0)]),
            machine,
            visible: levels.visible(data.items, histories, trainer.device),
            places: tensor::indices(&order, trainer.device).argsort(0, false),
            draws: Draws::new(&mut random, trainer.device),
            random,
            deadline: trainer.deadline,
        })
    }

    /// Samples the hidden units, samples a level for each rated item, and infers the hidden units again.
    /// Returns the cross-entropy of the true levels.
    fn step(&mut self, visible: &Bags, rate: f64) -> Tensor {
        let Self { machine, draws, .. } = self;
        let levels = machine.level_bias.size()[1];
        let people = visible.row_indices();
        let items = visible.indices.floor_divide_scalar(levels);
        let hidden = machine.hidden_chances(visible);
        let sampled = hidden.gt_tensor(&draws.uniform(tensor::shape(&hidden))).to_kind(Kind::Float);
        let log_chances = machine.level_logits(&sampled, &people, &items).log_softmax(1, Kind::Float);
        let is_passed = log_chances.exp().cumsum(1, Kind::Float).lt_tensor(&draws.uniform([items.numel(), 1]));
        let mut dreamt = visible.clone();
        dreamt.indices = items * levels + is_passed.sum_dim_intlist(1, false, Kind::Int64).clamp_max(levels - 1);
        let hidden_again = machine.hidden_chances(&dreamt);

        // How much more often each unit is on in the dream than in the data, alone and with each hidden unit.
        let mut weights = machine.weights.zeros_like();
        let mut level_bias = machine.level_bias.zeros_like().view(-1);
        for (units, hidden, sign) in [(&dreamt, &hidden_again, 1.0), (visible, &hidden, -1.0)] {
            drop(weights.index_add_(0, &units.indices, &(hidden * sign).index_select(0, &people)));
            drop(level_bias.index_add_(0, &units.indices, &(&units.values * sign)));
        }
        let hidden_bias = (hidden_again - hidden).sum_dim_intlist(0, true, Kind::Float);
        self.adam.step([weights, level_bias.view_as(&machine.level_bias), hidden_bias].map(Gradient::from), rate);
        -tensor::total(&log_chances.gather(1, &visible.indices.remainder(levels).unsqueeze(1), false))
    }
}

impl Learner for Contrast<'_> {
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        let RatingRbm { learning_rate, epochs, batch_size, .. } = *self.settings;
        let [users, _] = self.visible.shape();
        let mut firsts = Vec::from_iter((0..users).step_by(batch_size));
        firsts.shuffle(&mut self.random);
        let mut loss = tensor::zeros([1, 1], self.visible.device());
        let deadline = self.deadline;
        for first in firsts.into_iter().take_while(|_| !deadline.is_due()) {
            let batch = self.visible.rows(first..users.min(first + batch_size));
            loss += self.step(&batch, network::annealed(learning_rate, epoch, epochs));
        }
        Ok(tensor::scalar(&loss) / self.visible.values.numel() as f64)
    }

    fn weights(&self) -> Weights {
        let hidden = self.machine.hidden_chances(&self.visible).index_select(0, &self.places);
        self.weights.snapshot().with("user_hidden", hidden)
    }
}
