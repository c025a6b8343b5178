//! The graph's loss and gradient, derived by hand.
//!
//! The target is the item means plus a sparse matrix, so no dense matrix is ever formed.

use super::*;
use crate::{
    compute::{sparse::group_positions, tensor::scalar},
    data::rows::counts,
};

pub struct Fused<'a> {
    settings: &'a Imputed,
    /// A column of the item means.
    means: Tensor,
    /// In `by_user` order.
    ratings: Tensor,
    /// Ratings less their item's mean (described), or the current errors (coded).
    by_user: Bags,
    by_item: Bags,
    /// Where each entry of `by_item` is in `by_user`.
    transposed: Tensor,
    /// The part of the squared error that no weight changes.
    constant: f64,
}

fn sum(tensor: Tensor) -> Tensor {
    tensor.sum(Kind::Double)
}

impl<'a> Fused<'a> {
    pub fn new(problem: &Problem<'a>) -> Self {
        let Problem { settings, data, .. } = *problem;
        let means = problem.item_means.shallow_clone();
        let device = means.device();
        let mut by_user = Bags::new(data.by_user(), device);
        let mut by_item = Bags::new(data.by_item(), device);
        let transposed = tensor::indices(&group_positions(data.by_user().parts().1, data.items).0, device);
        let ratings = problem.rescale(&by_user.values);
        by_user.values = &ratings - means.view(-1).index_select(0, &by_user.indices);
        by_item.values = by_user.values.index_select(0, &transposed);
        let blanks: Vec<f32> =
            counts(data.rows.items(), 0).iter().map(|&rated| (data.users - rated as usize) as f32).collect();
        let blanks = tensor::column(&blanks, device);
        let constant = scalar(&match settings.variant {
            Variant::Described => sum(blanks * means.square()) + sum(ratings.square()),
            Variant::Coded => sum(blanks * means.abs()),
        });
        Self { settings, means, ratings, by_user, by_item, transposed, constant }
    }

    /// The part of the squared error that varies, and half its gradient.
    /// With the target T: `|U Vᵀ - T|² = Σ U ∘ (U VᵀV - 2 T V) + |T|²`.
    fn described(&self, Variables { users, items }: &Variables) -> (Tensor, Variables) {
        let user_fit = times(users, &times(&items.tr(), items));
        let item_fit = times(items, &times(&users.tr(), users));
        let user_target = self.by_user.times(items) + self.means.tr().mm(items);
        let item_target = self.by_item.times(users) + &self.means * users.sum_dim_intlist(0, true, Kind::Float);
        let varying = sum(users * (&user_fit - 2.0 * &user_target));
        (varying, Variables { users: user_fit - user_target, items: item_fit - item_target })
    }

    /// The same when only the rated cells count.
    fn coded(&mut self, Variables { users, items }: &Variables) -> (Tensor, Variables) {
        let Self { by_user, by_item, .. } = self;
        by_user.values = by_user.products(users, items) - &self.ratings;
        by_item.values = by_user.values.index_select(0, &self.transposed);
        (sum(by_user.values.square()), Variables { users: by_user.times(items), items: by_item.times(users) })
    }
}

impl Differentiate for Fused<'_> {
    fn differentiate(&mut self, at: &Variables) -> Result<Slope> {
        let (varying, of_error) = match self.settings.variant {
            Variant::Described => self.described(at),
            Variant::Coded => self.coded(at),
        };
        // Near an exact fit, the sum is only rounding error.
        let squared_error = (varying + self.constant).clamp_min(1e-5 * self.constant + 1e-12);
        let error = squared_error.sqrt().to_kind(Kind::Float);
        let user_norm = at.users.norm();
        let item_norm = at.items.norm();
        let penalty = self.settings.regularization;
        let gradient = |of_error: Tensor, values: &Tensor, norm: &Tensor| {
            of_error * (error.reciprocal() * ERROR_WEIGHT) + values * (norm.reciprocal() * penalty)
        };
        let users = gradient(of_error.users, &at.users, &user_norm);
        let items = gradient(of_error.items, &at.items, &item_norm);
        let terms = Tensor::stack(&[ERROR_WEIGHT * error, penalty * user_norm, penalty * item_norm], 0);
        Ok(Slope { terms, gradient: Variables { users, items } })
    }
}
