//! Settings by name: what each means, which values it takes, and how overrides apply.

use anyhow::{Context, Result, bail, ensure};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// Settings by name. Text such as `"0.1"` is accepted for any type.
pub type Settings = serde_json::Map<String, Value>;

/// Name, least and greatest number, and meaning. A name means the same in every model.
const KNOWN: &[(&str, f64, f64, &str)] = &[
    ("factors", 1.0, 4096.0, "length of each user's and item's vector"),
    ("epochs", 1.0, 1e7, "most passes over the data; a full-batch step or a Gibbs sweep is one"),
    ("learning_rate", 1e-12, f64::MAX, "step size"),
    ("regularization", 0.0, 1e12, "strength of the penalty on weights"),
    ("batch_size", 1.0, 1e6, "examples in a step"),
    ("neighbours", 1.0, 1e6, "neighbours kept"),
    (
        "patience",
        0.0,
        1e7,
        "epochs without a better validation figure before stopping; 0 runs them all and keeps the last",
    ),
    ("keep", 0.0, 0.0, "weights kept on stopping early: best or last"),
    ("engine", 0.0, 0.0, "graph (libtorch's autograd), fused (one CPU pass), or auto"),
    ("genres", 0.0, 0.0, "whether items' genres inform their vectors"),
    ("offset", -1e9, 1e9, "starting value of the global offset"),
    ("unit", 1e-12, 1e12, "ratings are divided by this while training, so that any scale behaves as the notebook's"),
    ("variant", 0.0, 0.0, "described (blanks hold the item's mean) or coded (as the notebook's code has it)"),
    ("damped", 0.0, 0.0, "whether variant=described shortens the steps that would overshoot; the study does not"),
    ("distance", 0.0, 0.0, "cosine or hamming"),
    ("shrinkage", 0.0, 1e9, "discounts similarities that rest on few users"),
    ("dropout", 0.0, 0.95, "share of a user's clicks hidden while training"),
    ("hidden", 1.0, 16384.0, "width of hidden layers"),
    ("layers", 1.0, 8.0, "number of hidden layers"),
    ("target", 0.0, 0.0, "what a network learns to predict: all of a user's clicks, or the dropped ones"),
    (
        "sampling",
        0.001,
        1.0,
        "an item's chance of entering a step's softmax, and again for each of its clicks there; 1 is exact",
    ),
    ("kl_weight", 0.0, 100.0, "weight of the KL term"),
    ("negatives", 1.0, 1000.0, "unclicked items drawn for each click"),
    ("unobserved_weight", 1e-6, 1e3, "weight of every pair's pull towards 0, against 1 for a click's towards 1"),
    ("steps", 1.0, 100.0, "conjugate-gradient steps for each vector in an epoch"),
    ("max_weights", 1.0, 4e9, "about how many of the largest item-item weights are kept"),
    ("solved", 0.0, 1.0, "share of the clicks whose items are solved for, beyond 8,000 items; 1 is exact"),
    ("snapshots", 1.0, 1000.0, "block averages of the samples that are kept"),
    ("burn_in", 0.0, 0.9, "share of the sweeps that is discarded"),
    ("implicit", 0.0, 0.0, "whether who rated what informs the vectors"),
    ("personal", 0.0, 0.0, "whether each user has thresholds and noise of their own"),
    ("models", 0.0, 0.0, "the models combined, joined by +; MODEL.KEY sets one's setting"),
    ("weights", 0.0, 0.0, "each model's share, joined by +; equal if only `models` is set"),
    ("folds", 2.0, 100.0, "groups of users, each held out once to teach the re-ranker"),
    ("candidates", 1.0, 5000.0, "items re-ranked for each person"),
    ("examples", 1.0, 1e7, "about how many lists the re-ranker learns from"),
];

/// What a setting means.
pub fn meaning(name: &str) -> &'static str {
    KNOWN.iter().find(|known| known.0 == name).map_or("", |known| known.3)
}

/// Reads `KEY=VALUE` pairs.
pub fn parse_settings<Pair: AsRef<str>>(pairs: impl IntoIterator<Item = Pair>) -> Result<Settings> {
    let split = |pair: Pair| {
        let (key, value) =
            pair.as_ref().split_once('=').with_context(|| format!("`{}` is not KEY=VALUE", pair.as_ref()))?;
        Ok((key.trim().to_owned(), value.trim().into()))
    };
    pairs.into_iter().map(split).collect()
}

/// A value as it is typed after `KEY=`.
pub fn typed(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn to_settings(recipe: &impl Serialize) -> Settings {
    serde_json::to_value(recipe).ok().and_then(|value| value.as_object().cloned()).unwrap_or_default()
}

/// The defaults with each override checked and applied.
pub fn apply<Recipe: Serialize + DeserializeOwned>(
    model: &str,
    defaults: &Recipe,
    overrides: &Settings,
) -> Result<Recipe> {
    let mut settings = to_settings(defaults);
    for (key, given) in overrides {
        let Some(default) = settings.get(key) else { bail!("{}", unknown(key, model, settings.keys())) };
        let value =
            convert(key, &typed(given), default).with_context(|| format!("bad setting {key}={}", typed(given)))?;
        settings.insert(key.clone(), value);
        serde_json::from_value::<Recipe>(settings.clone().into())
            .with_context(|| format!("bad setting {key}={}", typed(given)))?;
    }
    Ok(serde_json::from_value(settings.into())?)
}

pub fn unknown<'a>(key: &str, owner: &str, known: impl IntoIterator<Item = &'a String>) -> String {
    let known: Vec<&str> = known.into_iter().map(String::as_str).collect();
    format!(
        "unknown setting `{key}` for {owner}; the settings are: {}",
        if known.is_empty() { "none".into() } else { known.join(", ") }
    )
}

/// Reads text as the type of the default.
fn convert(key: &str, text: &str, default: &Value) -> Result<Value> {
    let Value::Number(number) = default else {
        return Ok(if default.is_boolean() { text.parse::<bool>()?.into() } else { text.into() });
    };
    let value = text.parse::<f64>().ok().filter(|value| value.is_finite()).context("it must be a number")?;
    let &(_, least, most, _) = KNOWN.iter().find(|known| known.0 == key).context("its limits are not listed")?;
    ensure!(value >= least, "it must be at least {least}");
    ensure!(value <= most, "it must be at most {most}");
    ensure!(number.is_f64() || value.fract() == 0.0, "it must be a whole number");
    Ok(if number.is_f64() { value.into() } else { (value as u64).into() })
}

/// Three significant digits, so that a computed setting is short to read and type.
pub fn tidy(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

/// Whether `key` sets the setting `known`: by its own name, or without a blend member's prefix.
pub fn answers_to(known: &str, key: &str) -> bool {
    known == key || known.split_once('.').is_some_and(|(_, own)| own == key)
}
