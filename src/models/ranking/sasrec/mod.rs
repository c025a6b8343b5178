//! SASRec (Kang and McAuley 2018): causal self-attention over a person's latest events, with a softmax loss.
//!
//! ```text
//! x = item's vector + position's vector, for each event
//! x += attention(norm(x)) over the events so far;  x += feed_forward(norm(x));  for each block
//! loss = -log softmax(cosine(norm(x), every item's vector) / temperature)[the next item]
//! ```
//!
//! It is plain libtorch on every device. Short histories share rows ([`packing`]), so little work goes to padding.

mod encoder;
mod learner;
mod lessons;
mod negatives;
mod packing;
#[cfg(test)]
mod tests;

use crate::{
    compute::shared::Shared,
    model::settings::Settings,
    models::parts::{network::layers::Weight, paper, prelude::*},
    recipe::Registry,
};
use encoder::{Encoder, Slots};
use learner::Descent;
use packing::Packing;

/// About how many events a default fit goes through.
const EVENTS_IN_A_FIT: usize = 5_000_000;
const VALIDATIONS: usize = 6;

/// Self-attention over a history in order, which predicts the next item (SASRec).
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct SasRec {
    /// Length of each item's vector.
    #[schemars(range(min = 1, max = 4096), extend("takes_memory" = true))]
    pub factors: usize,
    /// Blocks of attention.
    #[schemars(range(min = 1, max = 32))]
    pub layers: usize,
    /// How many of a person's latest events are read.
    #[schemars(range(min = 1, max = 4096), extend("takes_memory" = true))]
    pub context: usize,
    /// Whether it learns from the order of events, or shuffles each person's in every epoch. It follows the split.
    pub ordered: bool,
    /// The item to predict is drawn from this many of the following events.
    #[schemars(range(min = 1, max = 100_000))]
    pub horizon: usize,
    /// Whether it learns to offer a person's own items too. It follows --repeats.
    pub repeats: bool,
    /// Whether an item's vector includes one for each of its genres.
    pub genres: bool,
    /// Scores are cosines over this; 0 takes plain products.
    #[schemars(range(min = 0.0, max = 100.0))]
    pub temperature: f64,
    /// Items drawn for each step's softmax; as many as there are items gives the whole softmax.
    #[schemars(range(min = 1, max = 100_000_000), extend("takes_memory" = true))]
    pub negatives: usize,
    /// Share of each layer's output that is dropped while learning.
    #[schemars(range(min = 0.0, max = 0.99))]
    pub dropout: f64,
    /// About how many events make a step.
    #[schemars(range(min = 1, max = 10_000_000), extend("takes_memory" = true))]
    pub batch_size: usize,
    /// Passes over the data. The step size falls to 0 over them.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub epochs: usize,
    /// Step size.
    #[schemars(range(min = 1e-12), extend("may_diverge" = true))]
    pub learning_rate: f64,
    /// Weight decay.
    #[schemars(range(min = 0.0, max = 1e12))]
    pub regularization: f64,
    /// Whether the other settings start from the paper's: ordered=true, horizon=1, genres=false and temperature=0.
    pub paper: bool,
}

impl Recipe for SasRec {
    const NAME: &str = "sasrec";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "self-attention over a history in order, which predicts the next item (SASRec)";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] = &[
        ("dropout", 0.05, 0.7),
        ("temperature", 0.04, 0.25),
        ("learning_rate", 0.001, 0.03),
        ("regularization", 0.01, 3.0),
    ];

    fn defaults(size: &Size) -> Self {
        Self {
            factors: 64,
            layers: 2,
            context: 50,
            ordered: size.ahead != Ahead::Any,
            horizon: if size.ahead == Ahead::NextEvent { 1 } else { 50 },
            repeats: size.repeats,
            genres: true,
            temperature: 0.1,
            negatives: 1024,
            dropout: 0.3,
            // A step also passes over every item's vector, which a large catalogue's batch has to be worth.
            batch_size: (size.rows / 32).clamp(64, 2048).max(size.items / 8).min(32_768),
            epochs: (EVENTS_IN_A_FIT / size.rows.max(1)).clamp(2, 30),
            learning_rate: 0.005,
            regularization: 0.1,
            paper: false,
        }
    }

    fn resolve(size: &Size, overrides: &Settings, _: Device, _: &Registry) -> Result<Self> {
        paper::resolve(size, overrides, |ours: Self| Self {
            ordered: true,
            horizon: 1,
            genres: false,
            temperature: 0.0,
            ..ours
        })
    }

    fn departure(&self) -> Option<&'static str> {
        if !self.ordered {
            Some("it ignores order, since only --split last and --split time ask what comes next")
        } else if self.horizon > 1 {
            Some("it predicts any of several later events")
        } else {
            (self.genres || self.temperature > 0.0).then_some("it scores by cosine, and learns from any genres")
        }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        let device = trainer.device;
        let per_event = 4 * self.negatives.min(data.items) + self.layers * (6 * self.context + 30 * self.factors);
        let step = self.batch_size.min(data.rows.events().len()).max(self.context) as f64 * per_event as f64;
        let floats = step + 8.0 * (data.items * self.factors) as f64;
        memory::require_on(device, floats, "sasrec", "lower batch_size or factors or negatives")?;
        let mut descent = Descent::new(*self, trainer)?;
        let schedule = Schedule::new(self.epochs, self.epochs, NDCG).every(self.epochs.div_ceil(VALIDATIONS));
        trainer.run(&mut descent, schedule, |weights| self.build(weights, device))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        let weights = &weights.to(device);
        let inputs = Weight::load(weights, "item_vectors")?;
        // The last row is the padding's.
        let outputs = self.as_scored(&inputs.slice(0, 0, -1, 1));
        Ok(Box::new(Fitted {
            settings: *self,
            table: Table::from_tensor(&outputs),
            tensors: Shared::new((Encoder::load(weights, self)?, inputs, outputs.into())),
            device,
        }))
    }
}

impl SasRec {
    /// Vectors whose products are scores.
    fn as_scored(&self, vectors: &Tensor) -> Tensor {
        if self.temperature == 0.0 {
            return vectors.shallow_clone();
        }
        vectors * ((tensor::row_totals(&(vectors * vectors)) + 1e-12) * self.temperature).rsqrt()
    }
}

struct Fitted {
    settings: SasRec,
    /// With the items' vectors as they are read, and as they are scored.
    tensors: Shared<(Encoder, Weight, Weight)>,
    /// The latter on the CPU.
    table: Table,
    device: Device,
}

impl Fitted {
    /// Each person's vector after their last event.
    fn states(&self, queries: &[Query]) -> Tensor {
        let (encoder, inputs, _) = self.tensors.get();
        let padding = [self.items() as u32];
        let latest = |query: &Query<'_>| match query.events.items {
            [] => padding.to_vec(),
            items => items[items.len().saturating_sub(self.settings.context)..].to_vec(),
        };
        let histories = Vec::from_iter(queries.iter().map(latest));
        let packing = Packing::new(histories.iter().map(Vec::len).collect());
        let items = packing.lay_out(padding[0], |piece, at| histories[piece][at]);
        // One copy takes all three to a GPU.
        let joined = tensor::indices(&[&items[..], &packing.remaining(), &packing.lasts()].concat(), self.device);
        let parts = joined.split_with_sizes([items.len(), items.len(), queries.len()].map(|count| count as i64), 0);
        let slots = Slots::new(parts[1].view([-1, packing.width as i64]));
        let states = encoder.forward(&inputs.index_select(0, &parts[0]), &slots, &mut |kept| kept);
        self.settings.as_scored(&states.index_select(0, &parts[2]))
    }
}

impl Model for Fitted {
    fn items(&self) -> usize {
        self.table.rows()
    }

    fn heeds_time(&self) -> bool {
        self.settings.ordered
    }

    fn device(&self) -> Device {
        self.device
    }

    fn products(&self, queries: &[Query]) -> Result<Option<Products<'_>>> {
        let people = Table::from_tensor(&self.states(queries));
        Ok(Some(Products { people, bases: Vec::new(), items: &self.table, item_bias: &[] }))
    }

    fn score_tensor(&self, batch: &QueryBatch) -> Result<Tensor> {
        let (.., outputs) = self.tensors.get();
        Ok(tensor::product(&self.states(batch.queries), &outputs.tr()))
    }

    fn item_vectors(&self) -> Option<Table> {
        Some(self.table.clone())
    }
}
