//! The MovieLens 100K study's factorisation (wikke, Collaborative-Filtering-Tensorflow), by gradient descent on
//!
//! ```text
//! 0.1 * sqrt(Σ squared errors of U Vᵀ over the whole matrix) + regularization * (|U| + |V|)
//! ```
//!
//! As described, a blank cell holds its item's mean. As coded, that mean replaces the cell's squared error.
//! [`graph`] is the definition. [`fused`] forms no dense matrix, and a test holds them together.
//!
//! The described error is so steep along the item means that the study's plain steps overshoot, and the
//! predictions swing between too high and too low for ever. Damped steps minimise the same loss, and settle.

mod fused;
#[path = "../../../../notebooks-ported/ml100k/step2_model.rs"]
mod graph;
#[cfg(test)]
mod tests;

use super::mean::item_means;
use crate::{
    data::held_out::HeldOut,
    eval::{Examiner, metrics::Metrics},
    models::parts::{
        self,
        factor_tensors::{Extras, FactorTensors},
        factors::{Factors, with_noise},
        prelude::*,
    },
};
use fused::Fused;
use graph::{ERROR_WEIGHT, Graph, Variables};
use std::cell::RefCell;

/// The users and the items of MovieLens 100K, for which the study chose a learning rate of 1.
const STUDY_VECTORS: f64 = 943.0 + 1682.0;

/// What a blank cell of the matrix counts for.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Variant {
    /// It holds its item's mean, as the study says.
    Described,
    /// That mean replaces its squared error, as the study's code has it.
    Coded,
}

/// Factorisation of the matrix with blanks filled by item means (MovieLens 100K study).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Imputed {
    /// Length of each user's and item's vector.
    #[schemars(range(min = 1, max = 4096), extend("takes_memory" = true))]
    pub factors: usize,
    /// Most full-batch steps.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub epochs: usize,
    /// Step size.
    #[schemars(range(min = 1e-12), extend("may_diverge" = true))]
    pub learning_rate: f64,
    /// Strength of the penalty on weights.
    #[schemars(range(min = 0.0, max = 1e12))]
    pub regularization: f64,
    /// Epochs without a better validation figure before stopping; 0 runs them all and keeps the last.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub patience: usize,
    /// `described` (blanks hold the item's mean) or coded (as the notebook's code has it).
    pub variant: Variant,
    /// Whether variant=described shortens the steps that would overshoot; the study does not.
    // Runs saved without this setting took plain steps.
    #[serde(default)]
    pub damped: bool,
    /// Ratings are divided by this while training, so that any scale behaves as the notebook's.
    #[schemars(range(min = 1e-12, max = 1e12))]
    pub unit: f64,
    /// `graph` (the study's dense matrix, under autograd), or fused or auto (the same gradient from sparse rows).
    #[serde(default)]
    pub engine: Engine,
}

impl Recipe for Imputed {
    const NAME: &str = "imputed";
    const TASK: Task = Task::Rating;
    const ABOUT: &str = "factorisation of the matrix with blanks filled by item means (MovieLens 100K study)";
    const USES_GPU: bool = true;
    const METRIC: Metric = Metric::Mae;
    const SEARCH: &[Dimension] = &[("factors", 4.0, 128.0), ("regularization", 0.005, 0.3)];

    fn defaults(size: &Size) -> Self {
        // The gradient of a norm has a fixed length, so the step grows as the starting norm does:
        // with the root of the number of vectors.
        let learning_rate = tidy(((size.users + size.items) as f64 / STUDY_VECTORS).sqrt());
        Self {
            factors: 64,
            epochs: 2688,
            learning_rate,
            regularization: 0.1,
            patience: 640,
            variant: Variant::Described,
            damped: true,
            unit: parts::unit(size),
            engine: Engine::Auto,
        }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        let device = trainer.device;
        parts::require_vectors(data, self.factors, 6)?;
        let problem = Problem::new(self, data, device);
        let engine: Box<dyn Differentiate> = match self.engine {
            Engine::Graph => {
                let cells = data.users as f64 * data.items as f64;
                memory::require_on(device, 8.0 * cells, "engine=graph", "use engine=fused")?;
                Box::new(Graph::new(&problem))
            }
            // On a GPU too, where the dense matrix of a large set would not fit.
            Engine::Auto | Engine::Fused => Box::new(Fused::new(&problem)),
        };
        let variables = Variables::new(data, self.factors, &mut trainer.random(), device);
        let mut descent = Descent { problem, engine, variables, terms: Tensor::new(), examiner: RefCell::default() };
        graph::train(self, &mut descent, trainer)
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        Ok(if device.is_cuda() { Box::new(in_tensors(weights, device)?) } else { Box::new(on_host(weights)?) })
    }
}

fn on_host(weights: &Weights) -> Result<Factors> {
    let mut model = Factors::load(weights)?;
    model.unseen_item = weights.number("unseen_item")?;
    model.unseen_user = weights.values("item_means")?;
    Ok(model)
}

fn in_tensors(weights: &Weights, device: Device) -> Result<FactorTensors> {
    let unseen_user = Some(weights.get("item_means")?.shallow_clone());
    let extras = Extras { item_factors: None, unseen_item: weights.number("unseen_item")?, unseen_user };
    FactorTensors::load(weights, extras, device, Box::new(on_host))
}

/// The ratings as both engines see them.
struct Problem<'a> {
    settings: &'a Imputed,
    data: &'a Training,
    /// Ratings are measured from here.
    origin: f64,
    /// A column, rescaled.
    item_means: Tensor,
}

impl<'a> Problem<'a> {
    fn new(settings: &'a Imputed, data: &'a Training, device: Device) -> Self {
        let item_means = tensor::column(&item_means(data), device);
        let unscaled = Self { settings, data, origin: origin(&data.size()), item_means };
        Self { item_means: unscaled.rescale(&unscaled.item_means), ..unscaled }
    }

    /// Changes nothing on the study's scale.
    fn rescale(&self, ratings: &Tensor) -> Tensor {
        (ratings - self.origin) / self.settings.unit
    }
}

/// 0, as in the study, unless the ratings are so far from it that without biases the factors could not get there.
fn origin(size: &Size) -> f64 {
    if size.mean.abs() > 20.0 * size.deviation { size.mean - 3.0 * size.deviation } else { 0.0 }
}

fn times(left: &Tensor, right: &Tensor) -> Tensor {
    tensor::product(left, right)
}

/// The loss at some variables, and its gradient there.
struct Slope {
    /// The error's term, the users' and the items'.
    terms: Tensor,
    gradient: Variables,
}

/// What an engine does.
trait Differentiate {
    fn differentiate(&mut self, at: &Variables) -> Result<Slope>;
}

struct Descent<'a> {
    problem: Problem<'a>,
    engine: Box<dyn Differentiate + 'a>,
    variables: Variables,
    /// Of the loss at the last step.
    terms: Tensor,
    /// Of the training rows.
    examiner: RefCell<Examiner>,
}

impl Descent<'_> {
    /// One side's gradient, shortened along each direction by the error's curvature there, which the other
    /// side's Gram matrix gives. Both sides move at once, so each goes at most half of the way.
    fn damp(&self, gradient: &Tensor, other_side: &Tensor, error_term: &Tensor) -> Tensor {
        let settings = self.problem.settings;
        let gram = times(&other_side.tr(), other_side).to_kind(Kind::Double);
        let curvature = gram * (ERROR_WEIGHT.powi(2) / error_term);
        let identity = Tensor::eye(settings.factors as i64, (Kind::Double, gradient.device()));
        // Checking would be a wait. The matrix has an inverse unless the fit has diverged, which the loss then shows.
        let (damping, _) = Tensor::linalg_inv_ex(&(identity + curvature * (2.0 * settings.learning_rate)), false);
        times(gradient, &damping.to_kind(Kind::Float))
    }
}

impl Learner for Descent<'_> {
    fn launch(&mut self, _: usize) -> Result<Tensor> {
        let settings = self.problem.settings;
        let Slope { terms, mut gradient } = self.engine.differentiate(&self.variables)?;
        if settings.damped && settings.variant == Variant::Described {
            gradient.users = self.damp(&gradient.users, &self.variables.items, &terms.get(0));
            gradient.items = self.damp(&gradient.items, &self.variables.users, &terms.get(0));
        }
        self.variables.descend(&gradient, settings.learning_rate);
        self.terms = terms;
        Ok(self.terms.sum(Kind::Double))
    }

    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        Ok(tensor::scalar(&self.launch(epoch)?))
    }

    fn weights(&self) -> Weights {
        let Problem { settings, data, origin, ref item_means } = self.problem;
        let root = settings.unit.sqrt();
        let weights = Weights::default()
            .with("user_factors", &self.variables.users * root)
            .with("item_factors", &self.variables.items * root)
            .with("user_bias", tensor::zeros([data.users, 1], item_means.device()))
            .with("item_bias", tensor::zeros([data.items, 1], item_means.device()))
            .with("item_means", item_means * settings.unit)
            .with_number("offset", origin)
            // The study's 3, on any scale.
            .with_number("unseen_item", f64::from(data.scale.low + data.scale.high) / 2.0 - origin);
        with_noise(weights, data)
    }

    fn diagnostics(&self) -> Metrics {
        let Problem { settings, data, .. } = self.problem;
        let named = ["error_term", "user_term", "item_term"].into_iter().zip(tensor::to_vec(&self.terms));
        let terms = named.fold(Metrics::default(), |terms, (name, term)| terms.with(name, term.into()));
        let rows = HeldOut::Ratings { rows: data.rows.clone(), scale: data.scale.clone(), clip: false };
        let model = settings.build(&self.weights(), self.terms.device());
        let fit = model.and_then(|model| self.examiner.borrow_mut().evaluate(&*model, &rows, &[]));
        terms.with_prefixed("", &fit.unwrap_or_default().metrics)
    }
}
