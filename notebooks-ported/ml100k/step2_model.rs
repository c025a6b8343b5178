//! Step 2: the study's dense TensorFlow graph, under libtorch's autograd.
//!
//! The library compiles this file as the `graph` engine of `imputed`. Change the loss here, and
//! `tchrec reproduce ml100k` and `tchrec train imputed DATA --set engine=graph` both train your model.

use super::*;
use crate::compute::{random::Random, tensor::total};

/// The weight of the error in the loss.
pub const ERROR_WEIGHT: f64 = 0.1;

pub struct Graph<'a> {
    settings: &'a Imputed,
    /// Users by items. A blank cell holds its item's mean rating.
    ratings: Tensor,
    is_rated: Tensor,
}

impl<'a> Graph<'a> {
    /// The rating matrix.
    pub fn new(problem: &Problem<'a>) -> Self {
        let Problem { settings, data, item_means, .. } = problem;
        let device = item_means.device();
        let cells = [data.rows.users(), data.rows.items()].map(|indices| Some(tensor::indices(indices, device)));
        let given = problem.rescale(&Tensor::from_slice(data.rows.ratings()).to(device));
        let ratings = item_means.tr().repeat([data.users as i64, 1]).index_put(&cells, &given, false);
        let is_rated = ratings.zeros_like().index_put(&cells, &given.ones_like(), false).to_kind(Kind::Bool);
        Self { settings, ratings, is_rated }
    }
}

/// The variables U and V: a row of factors for each user, and for each item.
pub struct Variables {
    pub users: Tensor,
    pub items: Tensor,
}

impl Variables {
    /// The starting values, as `tf.truncated_normal` draws them: a unit normal, cut at 2.
    pub fn new(data: &Training, factors: usize, random: &mut Random, device: Device) -> Self {
        let mut cut_normal = |rows: usize| {
            let draws = std::iter::repeat_with(|| random::gaussian(random));
            let values: Vec<f32> = draws.filter(|value| value.abs() <= 2.0).take(rows * factors).collect();
            tensor::matrix(&values, [rows, factors]).to(device)
        };
        Self { users: cut_normal(data.users), items: cut_normal(data.items) }
    }

    /// One step of plain gradient descent.
    pub fn descend(&mut self, gradient: &Self, learning_rate: f64) {
        self.users -= &gradient.users * learning_rate;
        self.items -= &gradient.items * learning_rate;
    }
}

impl Graph<'_> {
    /// The three terms of the loss. The norms are not squared.
    fn loss(&self, users: &Tensor, items: &Tensor) -> [Tensor; 3] {
        let errors = users.mm(&items.tr()) - &self.ratings;
        let squares = match self.settings.variant {
            Variant::Described => errors.square(),
            // The study's code puts a blank cell's mean in place of its squared error, so blanks teach nothing.
            Variant::Coded => errors.square().where_self(&self.is_rated, &self.ratings.abs()),
        };
        let penalty = self.settings.regularization;
        [ERROR_WEIGHT * total(&squares).sqrt(), penalty * users.norm(), penalty * items.norm()]
    }
}

impl Differentiate for Graph<'_> {
    fn differentiate(&mut self, at: &Variables) -> Result<Slope> {
        let users = at.users.detach().set_requires_grad(true);
        let items = at.items.detach().set_requires_grad(true);
        let terms = Tensor::stack(&self.loss(&users, &items), 0);
        total(&terms).f_backward()?;
        Ok(Slope { terms: terms.detach(), gradient: Variables { users: users.grad(), items: items.grad() } })
    }
}

/// The loop. Every model shares `Trainer::run`, which takes the steps and keeps the best weights.
pub fn train(settings: &Imputed, descent: &mut dyn Learner, trainer: &mut Trainer) -> Result<Weights> {
    let every_128_steps = Schedule::new(settings.epochs, settings.patience, Metric::Mae).every(128);
    // The step before each is measured too, which shows a fit that swings.
    let schedule = Schedule { in_pairs: true, ..every_128_steps };
    let device = trainer.device;
    trainer.run(descent, schedule, |weights| settings.build(weights, device))
}
