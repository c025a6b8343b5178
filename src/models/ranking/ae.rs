//! Two plain networks of tanh layers from Bacuet's article, with the multinomial loss of Liang et al. 2018:
//! `ae`, a denoising autoencoder, and `deep`, which is shown 70% of a user's clicks and predicts the rest.

use crate::models::parts::{
    network::{
        Body, Network, Passes, Regimen, Scorer, Shape,
        layers::{Linear, Weight},
    },
    prelude::*,
};

/// A denoising autoencoder of the click vector.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Ae {
    /// Number of hidden layers.
    #[schemars(range(min = 1, max = 8), extend("takes_memory" = true))]
    pub layers: usize,
    /// The settings of every network.
    #[serde(flatten)]
    pub regimen: Regimen,
}

/// Wide hidden layers that predict the rest of a user's clicks from 70% of them.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Deep(pub Ae);

#[derive(Clone)]
struct Tanhs {
    input_bias: Weight,
    layers: Vec<Linear>,
}

impl Body for Tanhs {
    fn load(weights: &Weights) -> Result<Self> {
        Ok(Self { input_bias: Weight::load(weights, "input.bias")?, layers: Linear::load_numbered(weights)? })
    }

    fn forward(&self, sums: &Tensor) -> Tensor {
        self.layers.iter().fold((sums + &*self.input_bias).tanh(), |hidden, layer| layer.forward(&hidden).tanh())
    }
}

impl Recipe for Ae {
    const NAME: &str = "ae";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "a denoising autoencoder of the click vector";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] = &[
        ("dropout", 0.1, 0.8),
        ("learning_rate", 0.0003, 0.01),
        ("regularization", 0.01, 3.0),
        ("hidden", 50.0, 1000.0),
    ];

    fn defaults(size: &Size) -> Self {
        Self { layers: 1, regimen: Regimen { hidden: 200, ..Regimen::defaults(size) } }
    }

    fn uses_gpu(&self) -> bool {
        self.regimen.engine.uses_gpu()
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let hidden = self.regimen.hidden;
        let device = trainer.device;
        let layers = (2..=self.layers).map(|layer| (format!("layer{layer}"), [hidden, hidden])).collect();
        let network = Network::new(self.regimen, trainer, Shape { layers, others: Weights::default(), last: hidden })?;
        let body = Tanhs::load(&network.weights)?;
        let mut passes = Passes::new(network, |sums, _, _| (body.forward(sums), None));
        trainer.run(&mut passes, self.regimen.schedule(trainer.data), |weights| self.build(weights, device))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        Scorer::<Tanhs>::load(weights, device)
    }
}

impl Recipe for Deep {
    const NAME: &str = "deep";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "wide hidden layers that predict the rest of a user's clicks from 70% of them";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] = Ae::SEARCH;

    fn defaults(size: &Size) -> Self {
        Self(Ae {
            layers: 2,
            regimen: Regimen { hidden: 1000, dropout: 0.3, learning_rate: 0.0005, ..Regimen::defaults(size) },
        })
    }

    fn uses_gpu(&self) -> bool {
        self.0.uses_gpu()
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        self.0.fit(trainer)
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        self.0.build(weights, device)
    }
}
