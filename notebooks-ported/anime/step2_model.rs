//! The notebook's TensorFlow graph, operation for operation, under libtorch's autograd and Adam.

use super::*;
use crate::compute::{adam::libtorch_adam, tensor::total};
use tch::COptimizer;

pub struct Graph<'a> {
    problem: Problem<'a>,
    pub variables: Weights,
    adam: COptimizer,
    users: Tensor,
    items: Tensor,
    ratings: Tensor,
    /// Items by genres, with ones.
    genres: Option<Tensor>,
}

/// `tf.gather`, which takes rows.
fn gather(table: &Tensor, rows: &Tensor) -> Tensor {
    // libtorch differentiates a one-column gather much faster when it sees a vector.
    match tensor::shape(table) {
        [_, 1] => table.view(-1).index_select(0, rows).unsqueeze(1),
        _ => table.index_select(0, rows),
    }
}

impl<'a> Graph<'a> {
    /// The data moves to the device here, once.
    pub fn new(problem: Problem<'a>, start: &Weights, device: Device) -> Result<Self> {
        let data = problem.data;
        let factors = tensor::shape(&start["item_factors"])[1];
        if !device.is_cuda() {
            memory::require(data.rows.len() as f64 * (12 + 6 * factors) as f64, "engine=graph", "use engine=fused")?;
        }
        let variables = start.snapshot().trainable(device);
        let adam = libtorch_adam(variables.iter().map(|(_, variable)| variable), problem.learning_rate, 0.0)?;
        let genres = start.has("genre_factors").then(|| {
            let identity = Tensor::eye(data.genres.columns() as i64, (Kind::Float, device));
            tensor::Bags::new(&data.genres, device).times(&identity).narrow(0, 0, data.items as i64)
        });
        let users = tensor::indices(data.rows.users(), device);
        let items = tensor::indices(data.rows.items(), device);
        let ratings = tensor::column(data.rows.ratings(), device) / f64::from(problem.unit);
        Ok(Self { problem, variables, adam, users, items, ratings, genres })
    }

    pub fn objective(&self) -> Tensor {
        let Self { variables, users, items, ratings, .. } = self;
        let mut prediction = gather(&variables["item_bias"], items) + gather(&variables["user_bias"], users);
        if variables["item_factors"].numel() > 0 {
            let item_factors = match &self.genres {
                Some(genres) => &variables["item_factors"] + genres.mm(&variables["genre_factors"]),
                None => variables["item_factors"].shallow_clone(),
            };
            let operands = [gather(&item_factors, items), gather(&variables["user_factors"], users).transpose(0, 1)];
            prediction += Tensor::einsum("ij,ji->i", &operands, None::<i64>).unsqueeze(1);
        }
        let prediction = prediction + variables["offset"].tile([ratings.size()[0], 1]);
        let squares =
            ["item_bias", "user_bias", "item_factors", "user_factors"].map(|name| total(&variables[name].square()));
        total(&(prediction - ratings).abs()) + self.problem.regularization * squares.into_iter().sum::<Tensor>()
    }
}

impl Learner for Graph<'_> {
    fn epoch(&mut self, _: usize) -> Result<f64> {
        let objective = self.objective();
        self.adam.zero_grad()?;
        objective.f_backward()?;
        self.adam.step()?;
        Ok(tensor::scalar(&objective))
    }

    fn weights(&self) -> Weights {
        self.problem.export(&self.variables)
    }
}
