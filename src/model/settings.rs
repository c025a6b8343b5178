//! Settings by name, as the command line gives them and as runs store them.
//!
//! A model's settings are the fields of its struct. Their meanings and limits come from its schema, which
//! is derived from each field's doc comment and `#[schemars(range(..))]`.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// Settings by name. Text such as `"0.1"` is accepted for any type.
pub type Settings = serde_json::Map<String, Value>;

/// What a settings struct says of its fields.
pub struct Schema(Value);

impl Schema {
    pub fn of<Fields: JsonSchema>() -> Self {
        let generator =
            schemars::generate::SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        Self(generator.into_generator().into_root_schema_for::<Fields>().to_value()["properties"].take())
    }

    pub fn meaning(&self, key: &str) -> String {
        self.0[key]["description"].as_str().unwrap_or_default().replace('\n', " ")
    }

    /// The settings that make a fit diverge when they are too large.
    pub fn may_diverge(&self) -> Vec<&str> {
        self.marked("may_diverge")
    }

    /// The settings that a fit's memory grows with.
    pub fn take_memory(&self) -> Vec<&str> {
        self.marked("takes_memory")
    }

    /// The settings that 0 turns off, and that `tune` then leaves off.
    pub fn off_at_zero(&self) -> Vec<&str> {
        self.marked("off_at_zero")
    }

    fn marked(&self, mark: &str) -> Vec<&str> {
        let fields = self.0.as_object().into_iter().flatten();
        fields.filter(|(_, field)| field[mark] == true).map(|(key, _)| key.as_str()).collect()
    }

    /// Reads text as the type of the default, within the setting's limits.
    fn convert(&self, key: &str, given: &Value, default: &Value) -> Result<Value> {
        let text = typed(given);
        let number = match default {
            Value::Number(number) => number,
            Value::Bool(_) => return Ok(text.parse::<bool>()?.into()),
            Value::String(_) => return Ok(text.into()),
            _ => return Ok(serde_json::from_str(&text).unwrap_or_else(|_| text.into())),
        };
        ensure!(!text.contains(','), "it must be one number, such as 0.5; `compare` and `reproduce` take several");
        let value = text.parse::<f64>().ok().filter(|value| value.is_finite()).context("it must be a number")?;
        let least = self.0[key]["minimum"].as_f64().unwrap_or(f64::MIN);
        let most = self.0[key]["maximum"].as_f64().unwrap_or(f64::MAX);
        ensure!(value >= least, "it must be at least {least}");
        ensure!(value <= most, "it must be at most {most}");
        ensure!(number.is_f64() || value.fract() == 0.0, "it must be a whole number");
        Ok(if number.is_f64() { value.into() } else { (value as i64).into() })
    }
}

/// Reads `KEY=VALUE` pairs. A key given twice is an error.
pub fn parse_settings<Pair: AsRef<str>>(pairs: impl IntoIterator<Item = Pair>) -> Result<Settings> {
    let mut settings = Settings::new();
    for pair in pairs {
        let pair = pair.as_ref();
        let (key, value) = pair.split_once('=').with_context(|| format!("`{pair}` is not KEY=VALUE"))?;
        let key = key.trim();
        if let Some(earlier) = settings.insert(key.into(), value.trim().into()) {
            let values = format!("{},{}", typed(&earlier), value.trim());
            bail!("`{key}` is set twice: give it once, or try both with `compare --set {key}={values}`");
        }
    }
    Ok(settings)
}

/// A value as it is typed after `KEY=`.
pub fn typed(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Settings as `KEY=VALUE` pairs.
pub fn pairs(settings: &Settings) -> Vec<String> {
    settings.iter().map(|(key, value)| format!("{key}={}", typed(value))).collect()
}

pub fn to_settings(recipe: &impl Serialize) -> Settings {
    serde_json::to_value(recipe).ok().and_then(|value| value.as_object().cloned()).unwrap_or_default()
}

/// The defaults with each override checked and applied.
pub fn apply<Fields: Serialize + DeserializeOwned + JsonSchema>(
    model: &str,
    defaults: &Fields,
    overrides: &Settings,
) -> Result<Fields> {
    let schema = Schema::of::<Fields>();
    let mut settings = to_settings(defaults);
    for (key, given) in overrides {
        let Some(default) = settings.get(key) else { bail!(unknown(key, model, &Vec::from_iter(settings.keys()))) };
        let bad = || format!("bad setting {key}={}", typed(given));
        settings.insert(key.clone(), schema.convert(key, given, default).with_context(bad)?);
        serde_json::from_value::<Fields>(settings.clone().into()).with_context(bad)?;
    }
    Ok(serde_json::from_value(settings.into())?)
}

/// Fails if one of `given` answers to none of the `known` keys.
pub fn ensure_known(given: &Settings, owner: &str, known: &[&String]) -> Result<()> {
    let stranger = given.keys().find(|key| !known.iter().any(|known| answers_to(known, key)));
    stranger.map_or(Ok(()), |key| bail!(unknown(key, owner, known)))
}

fn unknown(key: &str, owner: &str, known: &[&String]) -> String {
    let known = indexmap::IndexSet::<&str>::from_iter(known.iter().map(|known| known.as_str()));
    let listed = if known.is_empty() { "none".into() } else { Vec::from_iter(known).join(", ") };
    format!("unknown setting `{key}` for {owner}; the settings are: {listed}")
}

/// Three significant digits, so that a computed setting is short to read and type.
pub fn tidy(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

/// Whether `key` sets the setting `known`: by its own name, or without a blend member's prefix.
pub fn answers_to(known: &str, key: &str) -> bool {
    known.strip_suffix(key).is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
}
