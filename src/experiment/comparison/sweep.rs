//! Settings with several values, and charts of a metric against them.

use super::standings::{Placing, Standings};
use crate::{
    eval::metrics::Metrics,
    model::settings::{Settings, pairs, parse_settings, typed},
    report::{Chart, Mark, Series, curves::label},
};
use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

const MOST_COMBINATIONS: usize = 1000;

/// Reads `KEY=VALUE` pairs, in which `KEY=A,B,C` is a list of values to try.
pub fn parse_sweep<Pair: AsRef<str>>(pairs: impl IntoIterator<Item = Pair>) -> Result<Settings> {
    let mut settings = parse_settings(pairs)?;
    for (key, value) in settings.iter_mut().filter(|(_, value)| typed(value).contains(',')) {
        let text = typed(value);
        let values = Vec::from_iter(text.split(',').map(str::trim));
        let is_part_of_a_number = |value: &&str| matches!(value.as_bytes(), [b'0', b'0'..=b'9', ..]);
        ensure!(
            !values.iter().any(is_part_of_a_number),
            "bad setting {key}={text}: commas separate the values to try, so write a number as 0.01 or 1000"
        );
        ensure!(!values.contains(&""), "bad setting {key}={text}: a value is empty");
        ensure!(
            IndexSet::<&&str>::from_iter(&values).len() == values.len(),
            "bad setting {key}={text}: a value is given twice"
        );
        *value = values.into();
    }
    combinations(&settings)?;
    Ok(settings)
}

/// Every way to take one value of each setting that is a list.
pub(super) fn combinations(settings: &Settings) -> Result<Vec<Settings>> {
    let mut all = vec![Settings::new()];
    for (key, given) in settings {
        let values = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
        ensure!(!values.is_empty(), "bad setting {key}: its list of values is empty");
        ensure!(all.len() * values.len() <= MOST_COMBINATIONS, "a sweep has at most {MOST_COMBINATIONS} combinations");
        let with_each = |earlier: Settings| {
            values.iter().map(move |value| earlier.clone().into_iter().chain([(key.clone(), value.clone())]).collect())
        };
        all = all.into_iter().flat_map(with_each).collect();
    }
    Ok(all)
}

impl Standings {
    /// The settings of which several values were tried.
    pub fn swept(&self) -> Vec<&str> {
        let keys = self.results.iter().flat_map(|result| result.swept.keys().map(String::as_str));
        IndexSet::<&str>::from_iter(keys).into_iter().collect()
    }

    /// The deciding metric against one swept setting: on the validation part, and on the test part.
    pub fn sweep_charts(&self, key: &str) -> Vec<Chart> {
        let mut lines = IndexMap::<String, Vec<&Placing>>::new();
        for result in self.results.iter().filter(|result| result.swept.contains_key(key)) {
            let mut others = result.swept.clone();
            others.shift_remove(key);
            lines.entry([vec![result.entrant.clone()], pairs(&others)].concat().join(" ")).or_default().push(result);
        }
        let axis = Axis::of(lines.values().flatten().map(|result| &result.swept[key]));
        for results in lines.values_mut() {
            results.sort_by(|a, b| axis.place(&a.swept[key]).total_cmp(&axis.place(&b.swept[key])));
        }
        let bars = if self.seeds.len() > 1 {
            format!(", mean ± deviation of {} seeds", self.seeds.len())
        } else {
            String::new()
        };
        let chart = |part: &str, figures: fn(&Placing) -> [&Metrics; 2]| {
            let series = |(colour, (name, results)): (usize, (&String, &Vec<&Placing>))| {
                let spreads = results.iter().map(|result| figures(result)[1].get(self.metric).unwrap_or(0.0));
                let point =
                    |result: &&Placing| Some((axis.place(&result.swept[key]), figures(result)[0].get(self.metric)?));
                Series::new(name, Mark::Spread(spreads.collect()), colour, results.iter().filter_map(point))
            };
            let series = lines.iter().enumerate().map(series).collect();
            let chart = Chart::new(&format!("{part}{bars}"), key, &label(self.metric), series);
            Chart { log_x: axis.is_logarithmic, columns: axis.names.clone(), ..chart }
        };
        let charts = [
            chart("validation", |result| [&result.record.valid, &result.valid_spread]),
            chart("test", |result| [&result.record.test, &result.test_spread]),
        ];
        charts.into_iter().filter(|chart| !chart.is_empty()).collect()
    }
}

/// Where a setting's values stand on a chart.
struct Axis {
    /// Empty if they are numbers.
    names: Vec<String>,
    is_logarithmic: bool,
}

impl Axis {
    fn of<'a>(values: impl Iterator<Item = &'a Value>) -> Self {
        let names = IndexSet::<String>::from_iter(values.map(typed));
        let Ok(numbers) = names.iter().map(|name| name.parse()).collect::<Result<Vec<f64>, _>>() else {
            return Self { names: names.into_iter().collect(), is_logarithmic: false };
        };
        let least = numbers.iter().copied().fold(f64::MAX, f64::min);
        Self { names: Vec::new(), is_logarithmic: least > 0.0 && numbers.iter().any(|&number| number >= 10.0 * least) }
    }

    fn place(&self, value: &Value) -> f64 {
        let name = typed(value);
        self.names
            .iter()
            .position(|other| *other == name)
            .map_or_else(|| name.parse().unwrap_or(f64::NAN), |at| at as f64)
    }
}
