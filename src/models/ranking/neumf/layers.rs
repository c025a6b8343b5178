//! The network, which both engines share.

use super::*;
use crate::models::parts::network::layers::{Linear, Weight};

#[derive(Clone)]
pub struct Neural {
    pub users: Weight,
    pub items: Weight,
    product: Weight,
    /// The paper's first dense layer, on the two second halves joined.
    joint: Option<Linear>,
    dense: Linear,
    output: Linear,
}

impl Neural {
    pub fn load(weights: &Weights) -> Result<Self> {
        Ok(Self {
            users: Weight::load(weights, "user_vectors")?,
            items: Weight::load(weights, "item_vectors")?,
            product: Weight::load(weights, "product")?,
            joint: Linear::load(weights, "joint").ok(),
            dense: Linear::load(weights, "dense")?,
            output: Linear::load(weights, "output")?,
        })
    }

    /// From `users` of shape [n, width] and `items` of shape [n or 1, m, width and any bias], logits of shape [n, m].
    pub fn logits(&self, users: &Tensor, items: &Tensor) -> Tensor {
        let factors = self.product.size()[1];
        let dense = DENSE[0] as i64;
        let users = users.split_with_sizes([factors, dense], 1);
        let items = items.split_with_sizes([factors, dense, items.size()[2] - factors - dense], 2);
        let products = (&users[0] * &*self.product).unsqueeze(1);
        let products = if items[0].size()[0] == 1 {
            products.squeeze_dim(1).mm(&items[0].get(0).tr())
        } else {
            (products * &items[0]).sum_dim_intlist(2, false, Kind::Float)
        };
        let first = self.first_layer(&users[1], &items[1]).relu_().view([-1, dense]);
        let deep = self.output.forward(&self.dense.forward(&first).relu_());
        let logits = deep.view_as(&products) + products;
        if items[2].numel() > 0 { logits + items[2].squeeze_dim(2) } else { logits }
    }

    /// A dense layer on two joined vectors is the sum of a linear map of each. Without `joint`, those maps
    /// are folded into the vectors.
    fn first_layer(&self, users: &Tensor, items: &Tensor) -> Tensor {
        let Some(Linear { weight, bias }) = &self.joint else { return users.unsqueeze(1) + items };
        let maps = weight.chunk(2, 0);
        bias.addmm(users, &maps[0]).unsqueeze(1) + items.matmul(&maps[1])
    }

    /// The summed logistic loss of `drawn`. Each of its rows is a click and its negatives, and `users` share them equally.
    pub fn loss(&self, users: &Tensor, drawn: &Tensor) -> Tensor {
        let items = self.items.index_select(0, &drawn.view(-1)).view([users.size()[0], -1, self.items.size()[1]]);
        let logits = self.logits(users, &items).view_as(drawn);
        tensor::total(&logits.softplus()) - tensor::total(&logits.select(1, 0))
    }
}
