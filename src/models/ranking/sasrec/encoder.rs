//! The blocks of attention, which turn each event into the person's state after it.

use super::SasRec;
use crate::{
    compute::random::Random,
    models::parts::{
        network::layers::{Linear, Weight, with_linear},
        prelude::*,
    },
};

/// The starting deviation of the vectors of items, genres and positions.
pub const DEVIATION: f32 = 0.02;

/// Rows of events, several people's in each.
pub struct Slots {
    /// How many events follow each slot in its piece, which is its position.
    remaining: Tensor,
    /// Of shape [rows, slots, slots]: whether the second slot is another person's, or later than the first.
    pub hidden: Tensor,
}

impl Slots {
    pub fn new(remaining: Tensor) -> Self {
        let columns = Tensor::arange(remaining.size()[1], (Kind::Int64, remaining.device()));
        let piece_ends = &remaining + &columns;
        let is_foreign = piece_ends.unsqueeze(2).ne_tensor(&piece_ends.unsqueeze(1));
        Self { hidden: is_foreign.logical_or(&columns.unsqueeze(1).lt_tensor(&columns)), remaining }
    }
}

#[derive(Clone)]
struct Norm {
    gain: Weight,
    bias: Weight,
}

impl Norm {
    fn start(weights: Weights, name: &str, factors: usize) -> Weights {
        let zeros = tensor::zeros([1, factors], Device::Cpu);
        weights.with(&format!("{name}.gain"), zeros.ones_like()).with(&format!("{name}.bias"), zeros)
    }

    fn load(weights: &Weights, name: &str) -> Result<Self> {
        let part = |part: &str| Weight::load(weights, &format!("{name}.{part}"));
        Ok(Self { gain: part("gain")?, bias: part("bias")? })
    }

    fn forward(&self, states: &Tensor) -> Tensor {
        states.layer_norm([states.size()[1]], Some(self.gain.view(-1)), Some(self.bias.view(-1)), 1e-6, false)
    }
}

#[derive(Clone)]
struct Block {
    attention_norm: Norm,
    /// To queries, keys and values.
    attention: Linear,
    forward_norm: Norm,
    inner: Linear,
    outer: Linear,
}

impl Block {
    fn load(weights: &Weights) -> Result<Self> {
        Ok(Self {
            attention_norm: Norm::load(weights, "attention_norm")?,
            attention: Linear::load(weights, "attention")?,
            forward_norm: Norm::load(weights, "forward_norm")?,
            inner: Linear::load(weights, "inner")?,
            outer: Linear::load(weights, "outer")?,
        })
    }

    fn attend(&self, states: &Tensor, mask: &Tensor) -> Tensor {
        let projected = self.attention.forward(&self.attention_norm.forward(states));
        let parts = projected.unflatten(0, &mask.size()[..2]).chunk(3, 2);
        let scale = (states.size()[1] as f64).powf(-0.5);
        let logits = mask.baddbmm(&parts[0], &parts[1].transpose(1, 2), 1.0, scale);
        logits.softmax(2, Kind::Float).bmm(&parts[2]).flatten(0, 1)
    }

    fn feed_forward(&self, states: &Tensor) -> Tensor {
        self.outer.forward(&self.inner.forward(&self.forward_norm.forward(states)).relu_())
    }
}

#[derive(Clone)]
pub struct Encoder {
    positions: Weight,
    blocks: Vec<Block>,
    last_norm: Norm,
}

impl Encoder {
    /// The weights before any learning.
    pub fn start(&SasRec { factors, layers, context, .. }: &SasRec, random: &mut Random) -> Weights {
        let positions = random::gaussian_tensor(random, [context, factors], DEVIATION, Device::Cpu);
        let mut weights = Norm::start(Weights::default().with("positions", positions), "last_norm", factors);
        for layer in 1..=layers {
            let mut block = Weights::default();
            for name in ["attention_norm", "forward_norm"] {
                block = Norm::start(block, name, factors);
            }
            for (name, outputs) in [("attention", 3 * factors), ("inner", factors), ("outer", factors)] {
                block = with_linear(block, name, [factors, outputs], random);
            }
            weights = weights.with_part(&format!("block{layer}"), &block);
        }
        weights
    }

    pub fn load(weights: &Weights, settings: &SasRec) -> Result<Self> {
        let blocks = (1..=settings.layers).map(|layer| Block::load(&weights.part(&format!("block{layer}"))));
        Ok(Self {
            positions: Weight::load(weights, "positions")?,
            blocks: blocks.collect::<Result<_>>()?,
            last_norm: Norm::load(weights, "last_norm")?,
        })
    }

    /// Takes each slot's item vector, and gives its state.
    pub fn forward(&self, vectors: &Tensor, slots: &Slots, dropout: &mut dyn FnMut(Tensor) -> Tensor) -> Tensor {
        let mask = slots.hidden.to_kind(Kind::Float) * -1e9;
        let positions = self.positions.index_select(0, &slots.remaining.reshape(-1));
        let mut states = dropout((vectors + positions) * (vectors.size()[1] as f64).sqrt());
        for block in &self.blocks {
            states = &states + dropout(block.attend(&states, &mask));
            states = &states + dropout(block.feed_forward(&states));
        }
        self.last_norm.forward(&states)
    }
}
