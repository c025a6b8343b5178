//! Step 2: the notebook's TensorFlow graph, operation for operation, under libtorch's autograd and Adam.
//!
//! The library compiles this file as the `graph` engine of `bias` and `latent`. Change the objective here, and
//! `tchrec reproduce anime` and `tchrec train latent DATA --set engine=graph` both train your model.

use super::*;
use crate::compute::{adam::libtorch_adam, random::Random, tensor::total};
use tch::COptimizer;

/// The variables, at their starting values. `bias` is the same model with no factors.
pub fn variables(settings: &Latent, data: &Training, random: &mut Random) -> Weights {
    let zeros = |rows| tensor::zeros([rows, 1], Device::Cpu);
    let mut normal = |rows| random::gaussian_tensor(random, [rows, settings.factors], 0.35, Device::Cpu);
    let variables = Weights::default()
        .with_number("offset", settings.common.offset / settings.common.unit)
        .with("user_bias", zeros(data.users))
        .with("item_bias", zeros(data.items))
        .with("user_factors", normal(data.users))
        .with("item_factors", normal(data.items));
    if settings.genres { variables.with("genre_factors", normal(data.genres.columns())) } else { variables }
}

pub struct Graph<'a> {
    problem: Problem<'a>,
    pub variables: Weights,
    adam: COptimizer,
    /// The user, the item and the rating of every training row.
    users: Tensor,
    items: Tensor,
    ratings: Tensor,
    /// Items by genres, with ones.
    genres: Option<Tensor>,
}

impl<'a> Graph<'a> {
    /// The training data moves to the device here, once, and Adam is given every variable.
    pub fn new(problem: Problem<'a>, start: &Weights, device: Device) -> Result<Self> {
        let data = problem.data;
        let users = tensor::indices(data.rows.users(), device);
        let items = tensor::indices(data.rows.items(), device);
        let ratings = tensor::column(data.rows.ratings(), device) / f64::from(problem.unit);
        let genres = start.has("genre_factors").then(|| genre_matrix(data, device));
        let variables = start.snapshot().trainable(device);
        let adam = libtorch_adam(variables.iter().map(|(_, variable)| variable), problem.learning_rate, 0.0)?;
        Ok(Self { problem, variables, adam, users, items, ratings, genres })
    }

    /// A column with the predicted rating of every training row.
    fn prediction(&self) -> Tensor {
        let Self { variables, users, items, ratings, .. } = self;
        let mut prediction = gather(&variables["item_bias"], items) + gather(&variables["user_bias"], users);
        if variables["item_factors"].numel() > 0 {
            let item_vectors = gather(&self.item_factors(), items);
            let user_vectors = gather(&variables["user_factors"], users);
            prediction += if self.problem.einsum {
                Tensor::einsum("ij,ji->i", &[item_vectors, user_vectors.transpose(0, 1)], None::<i64>).unsqueeze(1)
            } else {
                // The same numbers. A GPU runs the einsum as one tiny matrix product for each row.
                tensor::row_totals(&(item_vectors * user_vectors))
            };
        }
        prediction + variables["offset"].tile([ratings.size()[0], 1])
    }

    /// With genres, an item's vector gains the sum of its genres' vectors.
    fn item_factors(&self) -> Tensor {
        let own = &self.variables["item_factors"];
        match &self.genres {
            Some(genres) => own + genres.mm(&self.variables["genre_factors"]),
            None => own.shallow_clone(),
        }
    }

    /// The summed absolute error, plus a penalty that spares the offset and the genres.
    pub fn objective(&self) -> Tensor {
        let error = total(&(self.prediction() - &self.ratings).abs());
        let penalised = ["item_bias", "user_bias", "item_factors", "user_factors"];
        let squares: Tensor = penalised.iter().map(|&name| total(&self.variables[name].square())).sum();
        error + self.problem.regularization * squares
    }
}

impl Learner for Graph<'_> {
    /// One step of Adam on all the rows at once: the body of the notebook's loop.
    fn launch(&mut self, _: usize) -> Result<Tensor> {
        let objective = self.objective();
        self.adam.zero_grad()?;
        objective.f_backward()?;
        self.adam.step()?;
        Ok(objective.detach())
    }

    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        Ok(tensor::scalar(&self.launch(epoch)?))
    }

    fn weights(&self) -> Weights {
        self.problem.export(&self.variables)
    }
}

/// The loop. Every model shares `Trainer::run`, which takes the steps, records each one's objective,
/// and stops when the validation MAE has not fallen for `patience` steps.
pub fn train(settings: &Latent, learner: &mut dyn Learner, trainer: &mut Trainer) -> Result<Weights> {
    let Bias { epochs, patience, keep, .. } = settings.common;
    // The notebook validates after its steps 0, 5, 10 and so on. Ours count from 1.
    let schedule = Schedule { first: 1, every: 5, keep, ..Schedule::new(epochs, patience, Metric::Mae) };
    let device = trainer.device;
    trainer.run(learner, schedule, |weights| settings.build(weights, device))
}

/// `tf.gather`, which takes rows.
fn gather(table: &Tensor, rows: &Tensor) -> Tensor {
    // libtorch differentiates a one-column gather much faster when it sees a vector.
    match tensor::shape(table) {
        [_, 1] => table.view(-1).index_select(0, rows).unsqueeze(1),
        _ => table.index_select(0, rows),
    }
}

fn genre_matrix(data: &Training, device: Device) -> Tensor {
    Bags::new(&data.genres, device).rows(0..data.items).dense()
}
