//! RecVAE (Shenbin et al. 2020): a densely connected encoder, a linear decoder, and a prior that mixes
//! N(0, 1), the previous posterior and a wide Gaussian. An epoch is three encoder passes with dropout,
//! then one decoder pass without. A user's KL weight is `kl_weight` times their number of clicks.

use crate::models::parts::{
    network::{
        self, Network, Regimen, Scorer, Step, Target, Update,
        layers::{Gaussian, linear},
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

fn encode(weights: &Weights, sums: &Tensor) -> Gaussian {
    let activate = |layer: Tensor| layer.silu().layer_norm([layer.size()[1]], None::<Tensor>, None, 0.1, false);
    let mut hidden = activate(sums + &weights["input.bias"]);
    let mut earlier = hidden.shallow_clone();
    for layer in 2..=LAYERS {
        hidden = activate(linear(weights, &format!("layer{layer}"), &hidden) + &earlier);
        earlier = &earlier + &hidden;
    }
    Gaussian::from_halves(&linear(weights, "encoder", &hidden))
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

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let hidden = self.regimen.hidden;
        let device = trainer.device;
        let layers = (2..=LAYERS).map(|layer| (format!("layer{layer}"), [hidden, hidden]));
        let layers: Vec<_> = layers.chain([("encoder".into(), [hidden, 2 * self.factors])]).collect();
        let network = Network::new(self.regimen, trainer, &layers, self.factors)?;
        let mut alternation = Alternation { settings: self, previous: network.weights.snapshot(), network };
        trainer.run(&mut alternation, self.regimen.schedule(trainer.data), |weights| self.build(weights, device))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        Scorer::load(weights, device, |weights, sums| encode(weights, sums).mean)
    }
}

struct Alternation<'a> {
    settings: &'a RecVae,
    network: Network<'a>,
    /// The encoder as it was after the last epoch.
    previous: Weights,
}

impl Learner for Alternation<'_> {
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        let Self { settings: RecVae { kl_weight, regimen, .. }, network, previous } = self;
        let penalised = |step: Step| {
            let posterior = encode(step.weights, step.sums);
            let whole = &step.batch.whole;
            let device = step.sums.device();
            let latent = posterior.sample(step.random);
            let centred = |log_variance: f64| Gaussian {
                mean: Tensor::zeros([], (Kind::Float, device)),
                log_variance: Tensor::full([], log_variance, (Kind::Float, device)),
            };
            let components = [
                centred(0.0),
                encode(previous, &Bags::new(whole, device).times(&previous["input"])),
                centred(WIDE_LOG_VARIANCE),
            ];
            let densities: Vec<_> = components
                .iter()
                .zip(MIXTURE)
                .map(|(component, share)| component.log_density(&latent) + share.ln())
                .collect();
            let divergence = posterior.log_density(&latent) - Tensor::stack(&densities, 0).logsumexp(0, false);
            let weights: Vec<f32> =
                (0..whole.rows()).map(|user| *kl_weight as f32 * whole.span(user).len() as f32).collect();
            (latent, Some(tensor::total(&(divergence * tensor::column(&weights, device)))))
        };
        let mut loss = 0.0;
        for _ in 0..ENCODER_PASSES {
            loss = network.pass(regimen.rate(epoch), regimen.dropout, Update::Encoder, penalised)?;
        }
        *previous = network.weights.snapshot();
        network.pass(regimen.rate(epoch), 0.0, Update::Decoder, |step| {
            let _without_gradients = tch::no_grad_guard();
            (encode(step.weights, step.sums).sample(step.random), None)
        })?;
        Ok(loss)
    }

    fn weights(&self) -> Weights {
        self.network.weights.snapshot()
    }
}
