//! [`Factors`] on a GPU, which predicts and scores there. Only new people's vectors are found on the host.

use super::{factors::Factors, network::layers::Weight, prelude::*};
use crate::compute::{cached::Cached, shared::Shared};

/// A model's terms. Each side has one more row, for any id that it has not seen.
#[derive(Clone)]
struct Terms {
    offset: Weight,
    user_factors: Weight,
    user_bias: Weight,
    item_factors: Weight,
    item_bias: Weight,
    unseen_user: Weight,
}

/// What a model adds to the weights that [`Factors::load`] takes. The fields mean what they do there.
#[derive(Default)]
pub struct Extras {
    /// In place of the weights' own, with any more rows for unrated items.
    pub item_factors: Option<Tensor>,
    pub unseen_item: f32,
    pub unseen_user: Option<Tensor>,
}

type Load = dyn Fn(&Weights) -> Result<Factors> + Send + Sync;

pub struct FactorTensors {
    terms: Shared<Terms>,
    rated_items: usize,
    device: Device,
    /// Validation never needs the host's form, so it is made on first need.
    host: Cached<Factors>,
    weights: SharedWeights,
    load: Box<Load>,
}

impl FactorTensors {
    /// `load` makes the same model on the host.
    pub fn load(weights: &Weights, extras: Extras, device: Device, load: Box<Load>) -> Result<Self> {
        let rated_items = weights.get("item_bias")?.numel();
        let item_factors = extras.item_factors.unwrap_or(weights.get("item_factors")?.shallow_clone());
        let [items, _] = tensor::shape(&item_factors);
        let with_row = |matrix: &Tensor| matrix.to(device).constant_pad_nd([0, 0, 0, 1]).into();
        let padded = |column: &Tensor, length: usize| {
            column.to(device).reshape(-1).constant_pad_nd([0, (length - column.numel()) as i64])
        };
        let user_bias = weights.users("user_bias")?;
        let item_bias = padded(weights.get("item_bias")?, items + 1);
        drop(item_bias.get(items as i64).fill_(f64::from(extras.unseen_item)));
        let terms = Terms {
            offset: weights.get("offset")?.to(device).view(-1).into(),
            user_factors: with_row(&weights.users("user_factors")?),
            user_bias: padded(&user_bias, user_bias.numel() + 1).into(),
            item_factors: with_row(&item_factors),
            unseen_user: extras
                .unseen_user
                .map_or_else(|| item_bias.zeros_like(), |own| padded(&own, items + 1))
                .into(),
            item_bias: item_bias.into(),
        };
        let weights = SharedWeights::new(weights.clone());
        Ok(Self { terms: Shared::new(terms), rated_items, device, host: Cached::default(), weights, load })
    }

    fn host(&self) -> Result<&Factors> {
        self.host.get_or_try(|| (self.load)(&self.weights.get()))
    }
}

impl Model for FactorTensors {
    fn items(&self) -> usize {
        self.rated_items
    }

    fn device(&self) -> Device {
        self.device
    }

    fn products(&self, queries: &[Query]) -> Result<Option<Products<'_>>> {
        self.host()?.products(queries)
    }

    fn score_tensor(&self, batch: &QueryBatch) -> Result<Tensor> {
        let terms = self.terms.get();
        let Products { people, bases, .. } = self.host()?.products_for(batch.queries);
        let rated = |all: &Tensor| all.narrow(0, 0, self.rated_items as i64);
        let products = people.to_tensor().to(self.device).mm(&rated(&terms.item_factors).tr());
        Ok(products + (tensor::column(&bases, self.device) + rated(&terms.item_bias)))
    }

    fn predict(&self, users: &[u32], items: &[u32]) -> Option<Predictions> {
        predict_by_tensor(self, users, items)
    }

    fn predict_tensor(&self, users: &Tensor, items: &Tensor) -> Option<Tensor> {
        let terms = self.terms.get();
        let users = users.clamp_max(terms.user_bias.size()[0] - 1);
        let items = items.clamp_max(terms.item_bias.size()[0] - 1);
        let is_unseen = users.eq(terms.user_bias.size()[0] - 1);
        let user_bias = terms.unseen_user.take(&items).where_self(&is_unseen, &terms.user_bias.take(&users));
        let dots = tensor::paired_dots(&terms.user_factors, &users, &terms.item_factors, &items);
        Some(&*terms.offset + user_bias + terms.item_bias.take(&items) + dots)
    }

    fn item_vectors(&self) -> Option<Table> {
        self.host().ok()?.item_vectors()
    }

    fn user_vectors(&self) -> Option<Table> {
        self.host().ok()?.user_vectors()
    }

    fn contributions(&self, query: Query, targets: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        self.host()?.contributions(query, targets)
    }
}
