//! A model of one's own: the anime notebook's, with squared error and a term that keeps item factors sparse.
//! Run it with `cargo run --release --example own_model`. The data is synthetic.

use anyhow::Result;
use std::{path::Path, time::Duration};
use tchrec::{kit::*, models::Latent, report::curves, *};

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Squared {
    /// Length of each user's and item's vector.
    #[schemars(range(min = 1, max = 64))]
    factors: usize,
    /// Strength of the penalty on squared weights.
    #[schemars(range(min = 0))]
    regularization: f64,
    /// Strength of the penalty on the items' absolute factors.
    #[schemars(range(min = 0))]
    sparsity: f64,
}

impl Recipe for Squared {
    const NAME: &str = "squared";
    const TASK: Task = Task::Rating;
    const ABOUT: &str = "biases and factors by squared error";
    const SEARCH: &[Dimension] = &[("regularization", 0.1, 30.0), ("sparsity", 0.01, 10.0)];

    fn defaults(_: &Size) -> Self {
        Self { factors: 3, regularization: 3.0, sparsity: 0.1 }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let Trainer { data, device, .. } = *trainer;
        let random = &mut trainer.random();
        let start = with_noise(Weights::default(), data)
            .with_number("offset", data.scale.mean)
            .with("user_bias", zeros([data.users, 1], device))
            .with("item_bias", zeros([data.items, 1], device))
            .with("user_factors", gaussian_tensor(random, [data.users, self.factors], 0.1, device))
            .with("item_factors", gaussian_tensor(random, [data.items, self.factors], 0.1, device));
        let users = indices(data.rows.users(), device);
        let items = indices(data.rows.items(), device);
        let ratings = column(data.rows.ratings(), device);
        let objective = |weights: &Weights| {
            let of_user = |name: &str| weights[name].index_select(0, &users);
            let of_item = |name: &str| weights[name].index_select(0, &items);
            let dots = (of_user("user_factors") * of_item("item_factors")).sum_dim_intlist(1, true, None);
            let errors = &weights["offset"] + of_user("user_bias") + of_item("item_bias") + dots - &ratings;
            let penalised = ["user_bias", "item_bias", "user_factors", "item_factors"];
            let squares: tch::Tensor = penalised.iter().map(|&name| weights[name].square().sum(None)).sum();
            let sizes = weights["item_factors"].abs().sum(None);
            errors.square().sum(None) + self.regularization * squares + self.sparsity * sizes
        };
        let mut adam = Autograd::new(&start, device, 0.05, objective)?;
        trainer.run(&mut adam, Schedule::new(150, 20, Metric::Rmse).every(5), |weights| self.build(weights, device))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(Factors::load(weights)?))
    }
}

fn study(out: &Path) -> Result<(Standings, Recommender)> {
    let data = Dataset::open("demo")?;
    let lab = Lab::default();
    let split = lab.split(&data, Task::Rating)?;
    let tuned = lab.tune(&Squared::with(|model| model.factors = 3), &split, Duration::from_secs(3))?.plan;

    let mut comparison = Comparison::open(lab, &data, Settings::new(), out, true)?;
    comparison.run(&[Entrant::new("squared", tuned.clone()), Entrant::new("latent", Latent::plan())], &split)?;
    comparison.picture("curves", &[curves::overlay(&comparison.standings().curves(), "valid_rmse")])?;
    let standings = comparison.finish("A model of one's own", "cargo run --release --example own_model")?;

    lab.train_plan(&tuned, &data)?.save_to(Run::claim(&out.join("final"), true)?)?;
    Ok((standings, Registry::builtin().with::<Squared>().load(out.join("final"))?))
}

fn main() -> Result<()> {
    let (standings, recommender) = study(Path::new("runs/own-model"))?;
    standings.grid().write(std::io::stdout(), report::Format::Table, "")?;
    for entry in recommender.for_history(&History::liked(["Synthetic show 1", "7"]), 5)? {
        println!("{:.2} {}", entry.score, entry.title);
    }
    Ok(())
}

#[test]
fn it_rivals_latent_and_serves_new_people() -> Result<()> {
    let (standings, recommender) = study(tempfile::tempdir()?.path())?;
    let [ours, latent] = [0, 1].map(|row| standings.results[row].record.test.get(Metric::Rmse).unwrap());
    assert!(ours < 1.02 * latent, "{ours} against {latent}");
    assert_eq!(recommender.for_history(&History::liked([1, 7]), 5)?.len(), 5);
    Ok(())
}
