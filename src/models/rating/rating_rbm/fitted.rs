//! A fitted machine, which predicts each item's expected rating.

use super::*;
use crate::compute::shared::Shared;

#[derive(Clone)]
struct Tensors {
    machine: Machine,
    /// Each training user's hidden chances, and last those of someone with no ratings.
    hidden: Weight,
    level_means: Weight,
}

impl Tensors {
    /// From logits whose last dimension is the levels.
    fn expected(&self, logits: &Tensor) -> Tensor {
        logits.softmax(-1, Kind::Float).matmul(&self.level_means)
    }
}

pub struct Fitted {
    tensors: Shared<Tensors>,
    levels: Levels,
    unseen_item: f32,
    items: usize,
    device: Device,
}

impl Fitted {
    pub fn load(weights: &Weights, device: Device) -> Result<Self> {
        let machine = Machine::load(&weights.select(|name| name == "weights" || name.ends_with("bias")).to(device))?;
        let [items, _] = tensor::shape(&machine.level_bias);
        let hidden = Tensor::cat(&[weights.users("user_hidden")?.to(device), machine.hidden_bias.sigmoid()], 0).into();
        let tensors =
            Shared::new(Tensors { machine, hidden, level_means: weights.get("level_means")?.to(device).into() });
        Ok(Self { tensors, levels: Levels::load(weights)?, unseen_item: weights.number("unseen_item")?, items, device })
    }
}

impl Model for Fitted {
    fn items(&self) -> usize {
        self.items
    }

    fn device(&self) -> Device {
        self.device
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        score_by_tensor(self, queries, scores)
    }

    fn score_tensor(&self, batch: &QueryBatch) -> Result<Tensor> {
        let tensors = self.tensors.get();
        let Machine { weights, level_bias, .. } = &tensors.machine;
        let histories =
            batch.queries.iter().map(|query| query.items.iter().copied().zip(query.ratings.iter().copied()));
        let hidden = tensors.machine.hidden_chances(&self.levels.visible(self.items, histories, self.device));
        let scores = |hidden: &Tensor| {
            let logits = tensor::product(hidden, &weights.tr()).unflatten(1, level_bias.size()) + &**level_bias;
            tensors.expected(&logits)
        };
        // The logits then take as much room as the batch's scores.
        Ok(Tensor::cat(&Vec::from_iter(hidden.chunk(self.levels.count() as i64, 0).iter().map(scores)), 0))
    }

    fn predict(&self, users: &[u32], items: &[u32]) -> Option<Predictions> {
        predict_by_tensor(self, users, items)
    }

    fn predict_tensor(&self, users: &Tensor, items: &Tensor) -> Option<Tensor> {
        let tensors = self.tensors.get();
        let people = users.clamp_max(tensors.hidden.size()[0] - 1);
        let logits = tensors.machine.level_logits(&tensors.hidden, &people, &items.clamp_max(self.items as i64 - 1));
        Some(tensors.expected(&logits).masked_fill(&items.ge(self.items as i64), f64::from(self.unseen_item)))
    }

    /// How each hidden unit moves an item from its low levels to its high ones.
    fn item_vectors(&self) -> Option<Table> {
        let Tensors { machine, level_means, .. } = self.tensors.get();
        let centred = &*level_means - level_means.mean(Kind::Float);
        let by_item = machine.weights.unflatten(0, machine.level_bias.size());
        Some(Table::from_tensor(&(&centred / centred.norm()).matmul(&by_item)))
    }

    fn user_vectors(&self) -> Option<Table> {
        Some(Table::from_tensor(&self.tensors.get().hidden.slice(0, 0, -1, 1)))
    }
}
