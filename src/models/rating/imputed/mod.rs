//! The MovieLens 100K study's factorisation (wikke, Collaborative-Filtering-Tensorflow), by gradient descent on
//!
//! ```text
//! 0.1 * sqrt(Σ squared errors of U Vᵀ over the whole matrix) + regularization * (|U| + |V|)
//! ```
//!
//! As described, a blank cell holds its item's mean. As coded, that mean replaces the cell's squared error.
//! The target is then the item means plus a sparse matrix, so no dense matrix is ever formed.
//!
//! The described error is so steep along the item means that the study's plain steps overshoot, and the
//! predictions swing between too high and too low for ever. Damped steps minimise the same loss, and settle.

use super::mean::item_means;
use crate::{
    compute::{
        sparse::group_positions,
        tensor::{Bags, row_totals, scalar},
    },
    data::{held_out::HeldOut, rows::counts},
    eval::{evaluate, metrics::Metrics},
    models::parts::{
        self,
        factors::{Factors, with_noise},
        prelude::*,
    },
};

const ERROR_WEIGHT: f64 = 0.1;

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
    #[schemars(range(min = 1, max = 4096))]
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
}

impl Recipe for Imputed {
    const NAME: &str = "imputed";
    const TASK: Task = Task::Rating;
    const ABOUT: &str = "factorisation of the matrix with blanks filled by item means (MovieLens 100K study)";
    const USES_GPU: bool = true;
    const METRIC: Metric = Metric::Mae;
    const SEARCH: &[Dimension] = &[("factors", 4.0, 128.0), ("regularization", 0.005, 0.3)];

    fn defaults(size: &Size) -> Self {
        // The gradient of a norm has a fixed length, so the step grows as the factors' norm does.
        let learning_rate = tidy(((size.users + size.items) as f64 / 2625.0).sqrt());
        Self {
            factors: 64,
            epochs: 2688,
            learning_rate,
            regularization: 0.1,
            patience: 640,
            variant: Variant::Described,
            damped: true,
            unit: parts::unit(size),
        }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        parts::require_vectors(trainer.data, self.factors, 6)?;
        let mut descent = Descent::new(self, trainer);
        let schedule = Schedule { in_pairs: true, ..Schedule::new(self.epochs, self.patience, Metric::Mae).every(128) };
        trainer.run(&mut descent, schedule, |weights| self.build(weights, Device::Cpu))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        let mut model = Factors::load(weights)?;
        model.unseen_item = weights.number("unseen_item")?;
        model.unseen_user = weights.values("item_means")?;
        Ok(Box::new(model))
    }
}

struct Descent<'a> {
    settings: &'a Imputed,
    data: &'a Training,
    users: Tensor,
    items: Tensor,
    /// Ratings are measured from here.
    origin: f64,
    /// A column of the item means.
    means: Tensor,
    /// For each rating in `by_user` order: its user and itself.
    user_of: Tensor,
    ratings: Tensor,
    /// Ratings less their item's mean (described), or the current errors (coded).
    by_user: Bags,
    by_item: Bags,
    /// Where each entry of `by_item` is in `by_user`.
    transposed: Tensor,
    /// The part of the squared error that no weight changes.
    constant: f64,
    /// The error's root and the two norms, at the last step.
    terms: [f64; 3],
}

/// 0, as in the study, unless the ratings are so far from it that without biases the factors could not get there.
fn origin(size: &Size) -> f64 {
    if size.mean.abs() > 20.0 * size.deviation { size.mean - 3.0 * size.deviation } else { 0.0 }
}

fn sum(tensor: Tensor) -> Tensor {
    tensor.sum(Kind::Double)
}

fn times(left: &Tensor, right: &Tensor) -> Tensor {
    tensor::product(left, right)
}

impl<'a> Descent<'a> {
    fn new(settings: &'a Imputed, trainer: &Trainer<'a>) -> Self {
        let data = trainer.data;
        let device = trainer.device;
        let random = &mut trainer.random();
        let mut cut_normal = |rows: usize| {
            let values = std::iter::repeat_with(|| random::gaussian(random)).filter(|value| value.abs() <= 2.0);
            tensor::matrix(&values.take(rows * settings.factors).collect::<Vec<_>>(), [rows, settings.factors])
                .to(device)
        };
        let users = cut_normal(data.users);
        let items = cut_normal(data.items);
        let origin = origin(&data.size());
        let means = (tensor::column(&item_means(data), device) - origin) / settings.unit;
        let mut by_user = Bags::new(data.by_user(), device);
        let mut by_item = Bags::new(data.by_item(), device);
        let transposed = tensor::indices(&group_positions(data.by_user().parts().1, data.items).0, device);
        let user_of: Vec<u32> =
            (0..data.users).flat_map(|user| data.by_user().span(user).map(move |_| user as u32)).collect();
        let ratings = (&by_user.values - origin) / settings.unit;
        by_user.values = &ratings - means.view(-1).index_select(0, &by_user.indices);
        by_item.values = by_user.values.index_select(0, &transposed);
        let blanks: Vec<f32> =
            counts(data.rows.items(), 0).iter().map(|&rated| (data.users - rated as usize) as f32).collect();
        let blanks = tensor::column(&blanks, device);
        let constant = scalar(&match settings.variant {
            Variant::Described => sum(blanks * means.square()) + sum(ratings.square()),
            Variant::Coded => sum(blanks * means.abs()),
        });
        Self {
            settings,
            data,
            users,
            items,
            origin,
            means,
            user_of: tensor::indices(&user_of, device),
            ratings,
            by_user,
            by_item,
            transposed,
            constant,
            terms: [0.0; 3],
        }
    }

    /// The summed squared error, and half its gradient for the users and for the items.
    fn squared_error(&mut self) -> (Tensor, Tensor, Tensor) {
        let Self { users, items, means, by_user, by_item, .. } = self;
        let (varying, user_gradient, item_gradient) = match self.settings.variant {
            // With the target T: |U Vᵀ - T|² = Σ U ∘ (U VᵀV - 2 T V) + |T|²
            Variant::Described => {
                let fitted = times(users, &times(&items.tr(), items));
                let target = by_user.times(items) + means.tr().mm(items);
                let item_target = by_item.times(users) + &*means * users.sum_dim_intlist(0, true, Kind::Float);
                (
                    sum(&*users * (&fitted - 2.0 * &target)),
                    fitted - target,
                    times(items, &times(&users.tr(), users)) - item_target,
                )
            }
            Variant::Coded => {
                let chunk = (if users.device().is_cuda() { 1 << 26 } else { 1 << 18 }) / self.settings.factors as i64;
                let pairs = self.user_of.split(chunk, 0).into_iter().zip(by_user.indices.split(chunk, 0));
                let products: Vec<_> = pairs
                    .map(|(user, item)| row_totals(&(users.index_select(0, &user) * items.index_select(0, &item))))
                    .collect();
                by_user.values = Tensor::cat(&products, 0).view(-1) - &self.ratings;
                by_item.values = by_user.values.index_select(0, &self.transposed);
                (sum(by_user.values.square()), by_user.times(items), by_item.times(users))
            }
        };
        // Near an exact fit, the sum is only rounding error.
        ((varying + self.constant).clamp_min(1e-5 * self.constant + 1e-12), user_gradient, item_gradient)
    }

    /// The loss's three terms, and its gradient for the users and for the items.
    fn differentiate(&mut self) -> (Tensor, [Tensor; 2]) {
        let (squared_error, user_gradient, item_gradient) = self.squared_error();
        let error = squared_error.sqrt().to_kind(Kind::Float);
        let user_norm = self.users.norm();
        let item_norm = self.items.norm();
        let gradient = |of_error: Tensor, values: &Tensor, norm: &Tensor| {
            of_error * (error.reciprocal() * ERROR_WEIGHT) + values * (norm.reciprocal() * self.settings.regularization)
        };
        let gradients =
            [gradient(user_gradient, &self.users, &user_norm), gradient(item_gradient, &self.items, &item_norm)];
        (Tensor::stack(&[error, user_norm, item_norm], 0), gradients)
    }

    /// One side's gradient, shortened along each direction by the error's curvature there, which the other
    /// side's Gram matrix gives. Both sides move at once, so each goes at most half of the way.
    fn damp(&self, gradient: &Tensor, other_side: &Tensor, error: &Tensor) -> Result<Tensor> {
        let curvature = times(&other_side.tr(), other_side).to_kind(Kind::Double) * (ERROR_WEIGHT / error);
        let identity = Tensor::eye(self.settings.factors as i64, (Kind::Double, gradient.device()));
        let damping = (identity + curvature * (2.0 * self.settings.learning_rate)).f_inverse()?;
        Ok(times(gradient, &damping.to_kind(Kind::Float)))
    }
}

impl Learner for Descent<'_> {
    fn epoch(&mut self, _: usize) -> Result<f64> {
        let (terms, [mut user_gradient, mut item_gradient]) = self.differentiate();
        if self.settings.damped && self.settings.variant == Variant::Described {
            user_gradient = self.damp(&user_gradient, &self.items, &terms.get(0))?;
            item_gradient = self.damp(&item_gradient, &self.users, &terms.get(0))?;
        }
        self.users -= user_gradient * self.settings.learning_rate;
        self.items -= item_gradient * self.settings.learning_rate;
        let terms = tensor::to_vec(&terms);
        let penalty = self.settings.regularization;
        self.terms = [ERROR_WEIGHT * f64::from(terms[0]), penalty * f64::from(terms[1]), penalty * f64::from(terms[2])];
        Ok(self.terms.iter().sum())
    }

    fn weights(&self) -> Weights {
        let data = self.data;
        let root = self.settings.unit.sqrt();
        let weights = Weights::default()
            .with("user_factors", self.users.to(Device::Cpu) * root)
            .with("item_factors", self.items.to(Device::Cpu) * root)
            .with("user_bias", tensor::zeros([data.users, 1], Device::Cpu))
            .with("item_bias", tensor::zeros([data.items, 1], Device::Cpu))
            .with("item_means", self.means.to(Device::Cpu) * self.settings.unit)
            .with_number("offset", self.origin)
            // The study's 3, on any scale.
            .with_number("unseen_item", f64::from(data.scale.low + data.scale.high) / 2.0 - self.origin);
        with_noise(weights, data)
    }

    fn diagnostics(&self) -> Metrics {
        let [error, user_norm, item_norm] = self.terms;
        let terms =
            Metrics::default().with("error_term", error).with("user_term", user_norm).with("item_term", item_norm);
        let rows = HeldOut::Ratings { rows: self.data.rows.clone(), scale: self.data.scale.clone(), clip: false };
        let fit = self.settings.build(&self.weights(), Device::Cpu).and_then(|model| evaluate(&*model, &rows));
        terms.with_prefixed("", &fit.unwrap_or_default().metrics)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::rows::Rows;

    #[test]
    fn the_sparse_form_equals_the_studys_dense_graph() {
        let rows = Rows::new(vec![0, 1, 0, 2, 2], vec![0, 1, 2, 0, 1], vec![5.0, 2.0, 1.0, 4.0, 3.0], None);
        let data = Training::new(rows, Sparse::new(0));
        let ratings = tensor::matrix(&[5.0, 0.0, 1.0, 0.0, 2.0, 0.0, 4.0, 3.0, 0.0], [3, 3]);
        let rated = ratings.gt(0.0);
        let means = tensor::matrix(&[4.5, 2.5, 1.0], [1, 3]);
        for variant in [Variant::Described, Variant::Coded] {
            let settings = Imputed { factors: 4, variant, unit: 1.0, ..Imputed::defaults(&data.size()) };
            let mut descent = Descent::new(&settings, &Trainer::new(&data, Device::Cpu, 5));
            let [users, items] = [&descent.users, &descent.items].map(|start| start.copy().set_requires_grad(true));
            let product = users.mm(&items.tr());
            let squares = match variant {
                Variant::Described => (product - ratings.where_self(&rated, &means)).square(),
                Variant::Coded => (product - &ratings).square().where_self(&rated, &means),
            };
            let loss = (squares.sum(None).sqrt() + users.norm() + items.norm()) * 0.1;
            loss.backward();
            let (_, [user_gradient, item_gradient]) = descent.differentiate();
            assert!(
                user_gradient.allclose(&users.grad(), 1e-4, 1e-6, false)
                    && item_gradient.allclose(&items.grad(), 1e-4, 1e-6, false)
            );
            assert!((descent.epoch(1).unwrap() - scalar(&loss)).abs() < 1e-5);
        }
    }
}
