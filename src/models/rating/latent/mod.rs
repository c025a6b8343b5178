//! The anime notebook's models (Vishaal Prasad, AnimeRecommendation), fitted by full-batch Adam:
//!
//! ```text
//! prediction = offset + user bias + item bias + user factors · (item factors + Σ genre factors)
//! objective  = Σ |prediction - rating| + regularization * (squares of the biases and of both factor tables)
//! ```
//!
//! [`graph`] is the definition. [`fused`] computes the same gradient in one pass, and a test holds them together.

mod fused;
#[path = "../../../../notebooks-ported/anime/step2_model.rs"]
mod graph;
#[cfg(test)]
mod tests;

use crate::{
    models::parts::{
        self,
        factor_tensors::{Extras, FactorTensors},
        factors::{Factors, with_noise},
        prelude::*,
    },
    train::Keep,
};

/// The notebook's model without factors.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Bias {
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
    /// Weights kept on stopping early: best or last.
    pub keep: Keep,
    /// Starting value of the global offset.
    #[schemars(range(min = -1e9, max = 1e9))]
    pub offset: f64,
    /// Ratings are divided by this while training, so that any scale behaves as the notebook's.
    #[schemars(range(min = 1e-12, max = 1e12))]
    pub unit: f64,
    /// `graph` (libtorch's autograd), fused (one CPU pass), or auto.
    pub engine: Engine,
}

/// Biases plus latent factors, by absolute error (anime study).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Latent {
    /// Length of each user's and item's vector.
    #[schemars(range(min = 1, max = 4096), extend("takes_memory" = true))]
    pub factors: usize,
    /// Whether items' genres inform their vectors.
    pub genres: bool,
    /// Whether engine=graph takes its dot products with the notebook's einsum, which is slow on a GPU.
    #[serde(default)]
    pub einsum: bool,
    /// The settings that it shares with [`Bias`].
    #[serde(flatten)]
    pub common: Bias,
}

impl Bias {
    fn as_latent(&self) -> Latent {
        Latent { factors: 0, genres: false, einsum: false, common: self.clone() }
    }
}

impl Recipe for Bias {
    const NAME: &str = "bias";
    const TASK: Task = Task::Rating;
    const ABOUT: &str = "offset plus user and item biases, by absolute error (anime study)";
    const USES_GPU: bool = true;
    const METRIC: Metric = Metric::Mae;
    const SEARCH: &[Dimension] = &[("regularization", 0.1, 30.0), ("learning_rate", 0.003, 0.1)];

    fn defaults(size: &Size) -> Self {
        let offset = tidy(size.mean);
        let unit = parts::unit(size);
        // A scale far from zero needs more than three digits of its mean.
        let offset = if (offset - size.mean).abs() > 0.01 * unit { size.mean } else { offset };
        Self {
            epochs: 500,
            learning_rate: 0.01,
            regularization: 1.0,
            patience: 50,
            keep: Keep::Best,
            offset,
            unit,
            engine: Engine::Auto,
        }
    }

    fn settle(self, device: Device) -> Self {
        let automatic = if device.is_cuda() { Engine::Graph } else { Engine::Fused };
        Self { engine: if self.engine == Engine::Auto { automatic } else { self.engine }, ..self }
    }

    fn uses_gpu(&self) -> bool {
        self.engine != Engine::Fused
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        self.as_latent().fit(trainer)
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        self.as_latent().build(weights, device)
    }
}

impl Recipe for Latent {
    const NAME: &str = "latent";
    const TASK: Task = Task::Rating;
    const ABOUT: &str = "biases plus latent factors, by absolute error (anime study)";
    const USES_GPU: bool = true;
    const METRIC: Metric = Metric::Mae;
    const SEARCH: &[Dimension] =
        &[("regularization", 0.1, 30.0), ("factors", 2.0, 62.0), ("learning_rate", 0.005, 0.1)];

    fn defaults(size: &Size) -> Self {
        // The error is a sum, so a constant penalty already counts for less as the ratings grow.
        // The notebook's 0.1 overfits a million of them.
        Self { factors: 3, genres: false, einsum: false, common: Bias { regularization: 3.0, ..Bias::defaults(size) } }
    }

    fn settle(self, device: Device) -> Self {
        Self { common: self.common.settle(device), ..self }
    }

    fn uses_gpu(&self) -> bool {
        self.common.uses_gpu()
    }

    fn check_data(&self, data: &Training) -> Result<()> {
        let has_genres = data.genres.count() > 0;
        ensure!(
            has_genres || !self.genres,
            "genres=true needs items' genres, and the data has none: add them with --items"
        );
        Ok(())
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        parts::require_vectors(data, self.factors, 8)?;
        let start = graph::variables(self, data, &mut trainer.random());
        self.fit_from(&start, trainer)
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        Ok(if device.is_cuda() { Box::new(in_tensors(weights, device)?) } else { Box::new(on_host(weights)?) })
    }
}

fn on_host(weights: &Weights) -> Result<Factors> {
    let mut model = Factors::load(weights)?;
    if weights.has("genre_factors") {
        // An item that nobody rated still has its genres' vectors.
        let mut vectors = weights.table("genre_factors")?.weighted_sums(&weights.sparse("item_genres")?);
        let own = model.items.factors.lanes().as_flattened();
        vectors.lanes_mut().as_flattened_mut().iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
        model.items.bias.resize(vectors.rows(), 0.0);
        model.items.factors = vectors;
    }
    Ok(model)
}

fn in_tensors(weights: &Weights, device: Device) -> Result<FactorTensors> {
    let mut extras = Extras::default();
    if let Ok(genre_factors) = weights.get("genre_factors") {
        let vectors = Bags::new(&weights.sparse("item_genres")?, device).times(&genre_factors.to(device));
        let own = weights.get("item_factors")?.to(device);
        let mut rated = vectors.narrow(0, 0, own.size()[0]);
        rated += own;
        extras.item_factors = Some(vectors);
    }
    FactorTensors::load(weights, extras, device, Box::new(on_host))
}

/// The objective, and how to minimise it.
struct Problem<'a> {
    data: &'a Training,
    /// Ratings are divided by this.
    unit: f32,
    einsum: bool,
    regularization: f64,
    learning_rate: f64,
}

impl Problem<'_> {
    /// Weights in the data's own units, with all that `build` needs.
    fn export(&self, learned: &Weights) -> Weights {
        let unit = f64::from(self.unit);
        let scaled = learned
            .iter()
            .map(|(name, tensor)| (name, tensor.detach() * if name.ends_with("factors") { unit.sqrt() } else { unit }));
        let weights = with_noise(scaled.collect(), self.data);
        if learned.has("genre_factors") { weights.with_sparse("item_genres", &self.data.genres) } else { weights }
    }
}

impl Latent {
    fn fit_from(&self, start: &Weights, trainer: &mut Trainer) -> Result<Weights> {
        let Bias { learning_rate, regularization, unit, engine, .. } = self.common;
        let problem =
            Problem { data: trainer.data, unit: unit as f32, einsum: self.einsum, regularization, learning_rate };
        let mut learner: Box<dyn Learner> = match engine {
            Engine::Fused => Box::new(fused::Fused::new(problem, start)?),
            _ => {
                self.make_room_for_graph(trainer)?;
                Box::new(graph::Graph::new(problem, start, trainer.device)?)
            }
        };
        graph::train(self, &mut *learner, trainer)
    }

    fn make_room_for_graph(&self, trainer: &Trainer) -> Result<()> {
        let floats = trainer.data.rows.len() as f64 * (12 + 6 * self.factors) as f64;
        memory::require_on(trainer.device, floats, "engine=graph", "use engine=fused")
    }
}
