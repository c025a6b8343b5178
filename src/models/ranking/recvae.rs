//! RecVAE (Shenbin et al. 2020): a densely connected encoder, a linear decoder, and a prior that mixes
//! N(0, 1), the previous posterior and a wide Gaussian. An epoch is three encoder passes with dropout,
//! then one decoder pass without. A user's KL weight is `kl_weight` times their number of clicks.

use crate::models::parts::{
    network::{
        self, Body, Network, Optimiser, Regimen, Scorer, Shape, Step, Target, Update,
        layers::{Gaussian, Linear, Weight},
    },
    prelude::*,
};

const LAYERS: usize = 5;
const ENCODER_PASSES: usize = 3;
/// The shares of the standard, previous and wide Gaussians in the prior.
const MIXTURE: [f64; 3] = [0.15, 0.75, 0.10];
const WIDE_LOG_VARIANCE: f64 = 10.0;

/// A variational autoencoder with a composite prior and alternating training (RecVAE).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RecVae {
    /// Width of the Gaussian layer.
    #[schemars(range(min = 1, max = 4096))]
    pub factors: usize,
    /// Weight of the KL term.
    #[schemars(range(min = 0.0, max = 100.0))]
    pub kl_weight: f64,
    /// The settings of every network.
    #[serde(flatten)]
    pub regimen: Regimen,
}

#[derive(Clone)]
struct Encoder {
    input_bias: Weight,
    layers: Vec<Linear>,
    last: Linear,
}

impl Encoder {
    fn encode(&self, sums: &Tensor) -> Gaussian {
        let activate = |layer: Tensor| layer.silu().layer_norm([layer.size()[1]], None::<Tensor>, None, 0.1, false);
        let mut hidden = activate(sums + &*self.input_bias);
        let mut earlier = hidden.shallow_clone();
        for layer in &self.layers {
            hidden = activate(layer.forward(&hidden) + &earlier);
            earlier = &earlier + &hidden;
        }
        Gaussian::from_halves(&self.last.forward(&hidden))
    }
}

impl Body for Encoder {
    fn load(weights: &Weights) -> Result<Self> {
        Ok(Self {
            input_bias: Weight::load(weights, "input.bias")?,
            layers: Linear::load_numbered(weights)?,
            last: Linear::load(weights, "encoder")?,
        })
    }

    fn forward(&self, sums: &Tensor) -> Tensor {
        self.encode(sums).mean
    }
}

impl Recipe for RecVae {
    const NAME: &str = "recvae";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "a variational autoencoder with a composite prior and alternating training (RecVAE)";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] = &[("kl_weight", 0.001, 0.05), ("dropout", 0.2, 0.8), ("learning_rate", 0.0002, 0.005)];

    fn defaults(size: &Size) -> Self {
        let regimen = Regimen {
            epochs: network::epochs(size, 30.0),
            learning_rate: 0.001,
            target: Target::All,
            patience: 8,
            ..Regimen::defaults(size)
        };
        Self { factors: 200, kl_weight: 0.005, regimen }
    }

    fn uses_gpu(&self) -> bool {
        self.regimen.engine.uses_gpu()
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let hidden = self.regimen.hidden;
        let device = trainer.device;
        let layers = (2..=LAYERS).map(|layer| (format!("layer{layer}"), [hidden, hidden]));
        let layers = layers.chain([("encoder".into(), [hidden, 2 * self.factors])]).collect();
        let shape = Shape { layers, others: Weights::default(), last: self.factors };
        let network = Network::new(self.regimen, trainer, shape)?;
        let mut alternation = Alternation {
            settings: self,
            encoder: Encoder::load(&network.weights)?,
            optimisers: [Update::Encoder, Update::Decoder].map(|update| network.optimiser(update)),
            prior: Prior::new(&network.weights)?,
            network,
        };
        trainer.run(&mut alternation, self.regimen.schedule(trainer.data), |weights| self.build(weights, device))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        Scorer::<Encoder>::load(weights, device)
    }
}

/// The composite prior, with a copy of the encoder as it was after the last epoch.
struct Prior {
    input: Weight,
    encoder: Encoder,
    standard: Gaussian,
    wide: Gaussian,
}

impl Prior {
    fn new(weights: &Weights) -> Result<Self> {
        let weights = weights.select(|name| name != "output").snapshot();
        let input = Weight::load(&weights, "input")?;
        let constant = |value: f64| Tensor::full([], value, (Kind::Float, input.device()));
        let centred = |log_variance: f64| Gaussian { mean: constant(0.0), log_variance: constant(log_variance) };
        Ok(Self { encoder: Encoder::load(&weights)?, standard: centred(0.0), wide: centred(WIDE_LOG_VARIANCE), input })
    }

    fn log_density(&self, step: &dyn Step, at: &Tensor) -> Tensor {
        let previous = self.encoder.encode(&step.whole_sums(&self.input));
        let components = [&self.standard, &previous, &self.wide].into_iter().zip(MIXTURE);
        let densities = Vec::from_iter(components.map(|(component, share)| component.log_density(at) + share.ln()));
        Tensor::stack(&densities, 0).logsumexp(0, false)
    }
}

struct Alternation<'a> {
    settings: &'a RecVae,
    network: Network<'a>,
    encoder: Encoder,
    /// The encoder's and the decoder's.
    optimisers: [Optimiser; 2],
    prior: Prior,
}

impl Learner for Alternation<'_> {
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        let Self { settings, network, encoder, optimisers: [of_encoder, of_decoder], prior } = self;
        let penalised = |sums: &Tensor, step: &mut dyn Step| {
            let posterior = encoder.encode(sums);
            let latent = posterior.sample(|shape| step.noise(shape));
            let divergence = posterior.log_density(&latent) - prior.log_density(step, &latent);
            (latent, Some(tensor::total(&(divergence * (step.click_counts() * settings.kl_weight)))))
        };
        let mut loss = Tensor::new();
        for _ in 0..ENCODER_PASSES {
            loss = network.pass(of_encoder, epoch, settings.regimen.dropout, &penalised)?;
        }
        *prior = Prior::new(&network.weights)?;
        let fixed = |sums: &Tensor, step: &mut dyn Step| {
            (tch::no_grad(|| encoder.encode(sums).sample(|shape| step.noise(shape))), None)
        };
        drop(network.pass(of_decoder, epoch, 0.0, &fixed)?);
        Ok(tensor::scalar(&loss))
    }

    fn weights(&self) -> Weights {
        self.network.weights.snapshot()
    }
}
