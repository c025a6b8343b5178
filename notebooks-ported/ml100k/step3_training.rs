//! Step 3: the study's settings and published figures, for both readings of its loss.

use anyhow::Result;
use tchrec::{
    Comparison, Entrant, Metric, Plan, Published, Recipe, Split,
    models::{Engine, Imputed, Mean, Variant},
};

/// Plain gradient descent at rate 1, for the 2,688 steps that the author ran.
fn imputed(variant: Variant, engine: Engine) -> Plan {
    Imputed::with(move |imputed| {
        imputed.factors = 64;
        imputed.regularization = 0.1;
        imputed.learning_rate = 1.0;
        imputed.damped = false;
        imputed.epochs = 2688;
        imputed.patience = 2688; // every step is run, and the best is kept
        imputed.unit = 1.0; // ratings are not rescaled
        imputed.variant = variant;
        imputed.engine = engine;
    })
}

/// Trains both variants with step 2's loop, beside each item's mean rating.
pub fn train(split: &Split, other_data: Option<&str>, study: &mut Comparison) -> Result<()> {
    // Each figure, with the standard deviation of the coded variant's over seeds 2 to 11.
    let published = Published::default()
        .figure(Metric::Mae, 0.9294, 0.0066)
        .figure(Metric::Accuracy, 0.3359, 0.0031)
        .unless(other_data);
    let on_the_graph = |name, variant| {
        let entrant = Entrant::new(name, imputed(variant, Engine::Graph));
        entrant.twin(imputed(variant, Engine::Fused)).published(published.clone())
    };
    let entrants = [
        on_the_graph("imputed-coded", Variant::Coded),
        on_the_graph("imputed-described", Variant::Described),
        Entrant::new("mean", Mean::plan()),
    ];
    study.lab.metrics = &[Metric::Mae];
    study.run(&entrants, split)
}
