//! Step 3: the notebooks' three models, with their settings and published figures.

use anyhow::Result;
use tchrec::{
    Comparison, Entrant, Keep, Metric, Plan, Published, Recipe, Split,
    models::{Bias, Engine, Latent},
};

/// Adam at 0.01 for 500 steps, which stop at the first rise in validation MAE.
fn as_in_the_notebook(settings: &mut Bias, engine: Engine, regularization: f64) {
    settings.offset = 6.9;
    settings.learning_rate = 0.01;
    settings.epochs = 500;
    settings.patience = 5; // one validation
    settings.keep = Keep::Last;
    settings.unit = 1.0; // ratings are not rescaled
    settings.engine = engine;
    settings.regularization = regularization;
}

pub fn bias(engine: Engine) -> Plan {
    Bias::with(move |bias| as_in_the_notebook(bias, engine, 1.0))
}

pub fn latent(engine: Engine) -> Plan {
    Latent::with(move |latent| {
        as_in_the_notebook(&mut latent.common, engine, 0.1);
        latent.factors = 3;
        latent.einsum = true;
    })
}

fn latent_with_genres(engine: Engine) -> Plan {
    Latent::with(move |latent| {
        as_in_the_notebook(&mut latent.common, engine, 1.0);
        latent.factors = 3;
        latent.einsum = true;
        latent.genres = true;
    })
}

/// Each with its published test MAE, and the standard deviation of ours over seeds 2 to 11 on 5,000 users.
pub fn three_models(other_data: Option<&str>) -> Vec<Entrant> {
    let on_the_graph =
        |name, plan: fn(Engine) -> Plan| Entrant::new(name, plan(Engine::Graph)).twin(plan(Engine::Fused));
    let mae = |mae, seed_deviation| Published::default().figure(Metric::Mae, mae, seed_deviation).unless(other_data);
    let old_filter = Some("other data: published before a fix to the TV filter");
    vec![
        on_the_graph("bias", bias).published(mae(0.9092, 0.0031).unless(old_filter)),
        on_the_graph("latent", latent).published(mae(0.8726, 0.0042)),
        on_the_graph("latent-genres", latent_with_genres).published(mae(0.8728, 0.0037)),
    ]
}

/// Trains each model with step 2's loop, and only then reads the test part.
pub fn train(entrants: &[Entrant], split: &Split, study: &mut Comparison) -> Result<()> {
    study.lab.metrics = &[Metric::Mae];
    study.run(entrants, split)
}
