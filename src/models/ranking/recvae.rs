//! RecVAE (Shenbin et al. 2020): a densely connected encoder, a linear decoder, and a prior that mixes
//! N(0, 1), the previous posterior and a wide Gaussian. An epoch is three encoder passes with dropout,
//! then one decoder pass without. A user's KL weight is `kl_weight` times their number of clicks.

use crate::models::parts::{
    network::{
        self, Body, Network, Optimiser, Regimen, Scorer, Shape, Step, Target, Update,
        layers::{Gaussian, Linear, Weight},
    },
    paper,
    prelude::*,
};
use crate::{model::settings::Settings, recipe::Registry};

const LAYERS: usize = 5;
const ENCODER_PASSES: usize = 3;
/// The shares of the standard, previous and wide Gaussians in the prior.
const MIXTURE: [f64; 3] = [0.15, 0.75, 0.10];
const WIDE_LOG_VARIANCE: f64 = 10.0;

/// A variational autoencoder with a composite prior and alternating training (RecVAE).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RecVae {
    /// Width of the Gaussian layer.
    #[schemars(range(min = 1, max = 4096), extend("takes_memory" = true))]
    pub factors: usize,
    /// Weight of the KL term.
    #[schemars(range(min = 0.0, max = 100.0))]
    pub kl_weight: f64,
    /// Whether each layer norm learns a gain and a bias, and sampling=1 and regularization=0, as in the paper.
    #[serde(default)]
    pub paper: bool,
    /// The settings of every network.
    #[serde(flatten)]
    pub regimen: Regimen,
}

/// Swish, and then a layer norm.
#[derive(Clone)]
struct Activation {
    gain: Option<Weight>,
    bias: Option<Weight>,
}

impl Activation {
    fn names(layer: usize) -> [String; 2] {
        ["gain", "bias"].map(|part| format!("norm{layer}.{part}"))
    }

    /// Every layer's gain and bias, at values that change nothing.
    fn starting_weights(width: usize) -> Weights {
        let row = |value: f32| tensor::matrix(&vec![value; width], [1, width]);
        (1..=LAYERS).flat_map(|layer| Self::names(layer).into_iter().zip([1.0, 0.0].map(row))).collect()
    }

    fn load(weights: &Weights, layer: usize) -> Self {
        let [gain, bias] = Self::names(layer).map(|name| Weight::load(weights, &name).ok());
        Self { gain, bias }
    }

    fn forward(&self, layer: &Tensor) -> Tensor {
        let [gain, bias] = [&self.gain, &self.bias].map(|row| row.as_ref().map(|row| row.view(-1)));
        layer.silu().layer_norm([layer.size()[1]], gain, bias, 0.1, false)
    }
}

#[derive(Clone)]
struct Encoder {
    input_bias: Weight,
    /// From the second on.
    layers: Vec<Linear>,
    activations: [Activation; LAYERS],
    last: Linear,
}

impl Encoder {
    fn encode(&self, sums: &Tensor) -> Gaussian {
        let mut hidden = self.activations[0].forward(&(sums + &*self.input_bias));
        let mut earlier = hidden.shallow_clone();
        for (layer, activation) in self.layers.iter().zip(&self.activations[1..]) {
            hidden = activation.forward(&(layer.forward(&hidden) + &earlier));
            earlier = &earlier + &hidden;
        }
        Gaussian::from_halves(self.last.forward(&hidden))
    }
}

impl Body for Encoder {
    fn load(weights: &Weights) -> Result<Self> {
        Ok(Self {
            input_bias: Weight::load(weights, "input.bias")?,
            layers: Linear::load_numbered(weights)?,
            activations: std::array::from_fn(|at| Activation::load(weights, at + 1)),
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
            // The encoder would learn a few thousand clicks by heart.
            regularization: tidy((4000.0 / size.rows as f64).clamp(0.1, 3.0)),
            target: Target::All,
            patience: 8,
            ..Regimen::defaults(size)
        };
        Self { factors: 200, kl_weight: 0.005, paper: false, regimen }
    }

    fn resolve(size: &Size, overrides: &Settings, _: Device, _: &Registry) -> Result<Self> {
        paper::resolve(size, overrides, |ours: Self| Self { regimen: ours.regimen.plain(), ..ours })
    }

    fn departure(&self) -> Option<&'static str> {
        if self.paper { self.regimen.shortcut() } else { Some("its layer norms learn no gain or bias") }
    }

    fn uses_gpu(&self) -> bool {
        self.regimen.engine.uses_gpu()
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let hidden = self.regimen.hidden;
        let device = trainer.device;
        let layers = (2..=LAYERS).map(|layer| (format!("layer{layer}"), [hidden, hidden]));
        let layers = layers.chain([("encoder".into(), [hidden, 2 * self.factors])]).collect();
        let others = if self.paper { Activation::starting_weights(hidden) } else { Weights::default() };
        let shape = Shape { layers, others, last: self.factors };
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
