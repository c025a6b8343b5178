//! Mult-VAE (Liang et al. 2018): layers of 600, 200 and 600, the middle one a reparameterised Gaussian.
//!
//! `loss = -log likelihood + weight × KL(posterior ‖ N(0, 1))`, with the weight rising to `kl_weight`.

use crate::models::parts::{
    network::{
        self, Body, Network, Passes, Regimen, Scorer, Shape,
        layers::{Gaussian, Linear, Weight},
    },
    paper,
    prelude::*,
};
use crate::{model::settings::Settings, recipe::Registry};

/// The paper's, on MovieLens 20M.
const PAPERS_KL_WEIGHT: f64 = 0.2;

/// A variational autoencoder of the click vector (Mult-VAE).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Vae {
    /// Width of the Gaussian layer.
    #[schemars(range(min = 1, max = 4096), extend("takes_memory" = true))]
    pub factors: usize,
    /// Weight of the KL term.
    #[schemars(range(min = 0.0, max = 100.0))]
    pub kl_weight: f64,
    /// Whether the other settings start from the paper's: target=all, kl_weight=0.2, sampling=1 and regularization=0.
    #[serde(default)]
    pub paper: bool,
    /// The settings of every network.
    #[serde(flatten)]
    pub regimen: Regimen,
}

#[derive(Clone)]
struct Coder {
    input_bias: Weight,
    encoder: Linear,
    decoder: Linear,
}

impl Coder {
    fn encode(&self, sums: &Tensor) -> Gaussian {
        Gaussian::from_halves(self.encoder.forward(&(sums + &*self.input_bias).tanh()))
    }

    fn decode(&self, latent: &Tensor) -> Tensor {
        self.decoder.forward(latent).tanh()
    }
}

impl Body for Coder {
    fn load(weights: &Weights) -> Result<Self> {
        Ok(Self {
            input_bias: Weight::load(weights, "input.bias")?,
            encoder: Linear::load(weights, "encoder")?,
            decoder: Linear::load(weights, "decoder")?,
        })
    }

    fn forward(&self, sums: &Tensor) -> Tensor {
        self.decode(&self.encode(sums).mean)
    }
}

impl Recipe for Vae {
    const NAME: &str = "vae";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "a variational autoencoder of the click vector (Mult-VAE)";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] = &[
        ("kl_weight", 0.005, 1.0),
        ("dropout", 0.1, 0.8),
        ("learning_rate", 0.0003, 0.01),
        ("regularization", 0.01, 3.0),
    ];

    fn defaults(size: &Size) -> Self {
        let batch_size = (size.users / 9).next_multiple_of(10).clamp(20, 500);
        let regimen = Regimen {
            epochs: network::epochs(size, 50.0),
            // Many users give many steps, which can be smaller.
            learning_rate: tidy(0.003 * (10_000.0 / size.users as f64).powf(0.4).min(1.0)),
            batch_size,
            // A small batch has few clicks by which to draw the softmax's items.
            sampling: tidy((0.05 * (500.0 / batch_size as f64).powi(2)).min(1.0)),
            ..Regimen::defaults(size)
        };
        Self { factors: 200, kl_weight: 0.02, paper: false, regimen }
    }

    fn resolve(size: &Size, overrides: &Settings, _: Device, _: &Registry) -> Result<Self> {
        paper::resolve(size, overrides, |ours: Self| Self {
            kl_weight: PAPERS_KL_WEIGHT,
            regimen: ours.regimen.plain(),
            ..ours
        })
    }

    fn departure(&self) -> Option<&'static str> {
        // The paper chooses its KL weight on validation data, so one that is chosen with `paper` is no departure.
        let has_other_weight = !self.paper && self.kl_weight != PAPERS_KL_WEIGHT;
        match (self.regimen.masks(), has_other_weight) {
            (true, true) => Some("it predicts only the clicks that dropout hid, and its KL weight is not 0.2"),
            (true, false) => Some("it predicts only the clicks that dropout hid"),
            (false, true) => Some("its KL weight is not 0.2"),
            (false, false) => self.regimen.shortcut(),
        }
    }

    fn uses_gpu(&self) -> bool {
        self.regimen.engine.uses_gpu()
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let hidden = self.regimen.hidden;
        let device = trainer.device;
        let layers = vec![("encoder".into(), [hidden, 2 * self.factors]), ("decoder".into(), [self.factors, hidden])];
        let network = Network::new(self.regimen, trainer, Shape { layers, others: Weights::default(), last: hidden })?;
        let coder = Coder::load(&network.weights)?;
        let mut passes = Passes::new(network, |sums, step, epoch| {
            let posterior = coder.encode(sums);
            let Gaussian { mean, log_variance } = &posterior;
            let twice_divergence = tensor::total(&(log_variance.expm1() - log_variance + mean.square()));
            let weight = self.kl_weight * epoch as f64 / self.regimen.epochs as f64;
            (coder.decode(&posterior.sample(|shape| step.noise(shape))), Some(twice_divergence * (0.5 * weight)))
        });
        trainer.run(&mut passes, self.regimen.schedule(trainer.data), |weights| self.build(weights, device))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        Scorer::<Coder>::load(weights, device)
    }
}
