//! The choice between a model's definition and its hand-tuned form.

use super::prelude::*;

/// How a model is computed.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// Whichever suits the model and the device.
    #[default]
    Auto,
    /// The definition, in plain libtorch operations, on any device.
    Graph,
    /// The same mathematics, tuned by hand for the CPU.
    Fused,
}

impl Engine {
    /// Whether the graph runs when `device` is on offer.
    pub(crate) fn is_graph(self, device: Device) -> bool {
        self == Self::Graph || (self == Self::Auto && device.is_cuda())
    }

    /// Whether a GPU on offer is taken.
    pub(crate) fn uses_gpu(self) -> bool {
        self != Self::Fused
    }
}
