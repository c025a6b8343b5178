//! The typed API: plans, blends, models of one's own, kinds of error, and cancelling.

use crate::support::*;
use anyhow::Result;
use std::time::Duration;
use tchrec::{
    Cancel, Dataset, Device, Fault, History, Lab, Observer, Point, Recipe, Recommender, Registry, Task,
    kit::{Model, Query, Size, Trainer, Weights},
    models::{Content, Deep, Ease, Hybrid, Ials, Latent, Mf, Stack},
    tch::Tensor,
};

/// Favours the items with the highest indices. With `CLASH`, it takes a built-in model's name.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Newest<const CLASH: bool> {
    /// What each step along the catalogue adds.
    #[schemars(range(min = 1, max = 9))]
    slope: f64,
}

struct Fixed(Vec<f32>);

impl<const CLASH: bool> Recipe for Newest<CLASH> {
    const NAME: &str = if CLASH { "ease" } else { "newest" };
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "the last items";

    fn defaults(_: &Size) -> Self {
        Self { slope: 1.0 }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let scores = Vec::from_iter((0..trainer.data.items).map(|item| item as f32 * self.slope as f32));
        Ok(Weights::default().with("scores", Tensor::from_slice(&scores)))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(Fixed(weights.values("scores")?)))
    }
}

impl Model for Fixed {
    fn items(&self) -> usize {
        self.0.len()
    }

    fn score(&self, _: &[Query], scores: &mut [f32]) -> Result<()> {
        scores.chunks_mut(self.0.len()).for_each(|row| row.copy_from_slice(&self.0));
        Ok(())
    }
}

#[test]
fn typed_settings_change_only_what_they_name_and_are_checked() {
    let data = checkerboard(&Sandbox::new(), 40, 12);
    let typed = Lab::default().train_plan(&Ease::with(|ease| ease.regularization = 50.0), &data).unwrap().record;
    let named = Lab::default().train("ease", &["regularization=50"], &data).unwrap().record;
    assert_eq!((typed.settings, typed.test), (named.settings, named.test));
    has(&message(Ease::with(|ease| ease.dropout = 2.0).check()), &["dropout=2", "at most 0.95"]);
    has(&message(Mf::with(|mf| mf.learning_rate = f64::NAN).check()), &["learning_rate", "a number"]);
    has(&message(Deep::with(|deep| deep.0.regimen.hidden = 0).check()), &["hidden=0", "at least 1"]);
    has(&message(Newest::<false>::with(|newest| newest.slope = 10.0).check()), &["slope=10", "at most 9"]);
    assert_eq!(Newest::<false>::plan().kind().meaning("slope"), "What each step along the catalogue adds.");
}

#[test]
fn tuning_leaves_alone_a_setting_that_is_set_to_its_default() {
    let lab = Lab::default();
    let split = lab.split(&checkerboard(&Sandbox::new(), 40, 12), Task::Ranking).unwrap();
    let trials = lab.tune(&Ease::with(|ease| ease.dropout = 0.45), &split, Duration::from_secs(600)).unwrap().trials;
    assert!(trials.len() > 3 && trials.iter().all(|trial| trial.overrides["dropout"] == 0.45));
}

#[test]
fn a_blend_takes_two_of_a_kind_another_blend_and_a_model_of_ones_own() {
    let sandbox = Sandbox::new();
    let data = checkerboard(&sandbox, 40, 12);
    let ease = |ridge: f64| Ease::with(move |ease| ease.regularization = ridge);
    let small_stack = Stack::with(|stack| stack.folds = 2).then(Stack::with(|stack| stack.examples = 100));
    let inner = Stack::of([ease(9.0), Ials::with(|ials| ials.factors = 2)]).then(small_stack);
    let blend = Hybrid::of([(ease(1.0), 1.0), (ease(500.0), 1.0), (inner, 1.0), (Newest::<false>::plan(), 1000.0)]);
    let run = Lab::default().train_plan(&blend, &data).unwrap();
    let settings = ["ease.regularization", "ease-2.regularization", "stack.ease.regularization", "stack.folds"];
    assert_eq!(settings.map(|key| run.record.settings[key].as_f64().unwrap()), [1.0, 500.0, 9.0, 2.0]);

    run.save(sandbox.path("run")).unwrap();
    has(&message(Recommender::load(sandbox.path("run"))), &["unknown model `newest`"]);
    let loaded = Registry::builtin().with::<Newest<false>>().load(sandbox.path("run")).unwrap();
    let history = History::liked([0, 2]);
    let list = loaded.for_history(&history, 3).unwrap();
    assert_eq!(Vec::from_iter(list.iter().map(|entry| entry.item)), ["11", "10", "9"]);
    assert_eq!(list, run.recommender.for_history(&history, 3).unwrap());

    let by_name =
        sandbox.json("train hybrid board --set models=ease+ease --set regularization=3 --set ease-2.regularization=7");
    assert_eq!(
        [&by_name["settings"]["ease.regularization"], &by_name["settings"]["ease-2.regularization"]],
        [3.0, 7.0]
    );
    has(&message(Lab::default().train_plan(&Newest::<true>::plan(), &data)), &["two models are called `ease`"]);
}

#[test]
fn callers_can_tell_bad_input_from_a_failed_fit() {
    let sandbox = Sandbox::new();
    let data = sandbox
        .open(String::from_iter((0..200).map(|row| format!("{},{},{}\n", row / 8, row % 13, 1 + row % 5))))
        .unwrap();
    let fault = |plan| Fault::of(&Lab::default().train_plan(&plan, &data).err().unwrap().context("in a caller"));
    assert_eq!(Fault::of(&sandbox.open("user,item,rating\n1,1,x\n").err().unwrap()), Fault::BadInput);
    assert_eq!(fault(Mf::with(|mf| mf.factors = 0)), Fault::BadInput);
    assert_eq!(fault(Hybrid::of([(Content::plan(), 1.0)])), Fault::BadInput);
    assert_eq!(fault(Mf::with(|mf| mf.learning_rate = 1e9)), Fault::FailedFit);
    let run = Lab::default().train("mean", &[], &data).unwrap();
    assert_eq!(Fault::of(&run.save(sandbox.path("data.csv/under")).unwrap_err()), Fault::FailedWrite);
}

#[test]
fn a_cancel_token_stops_its_own_fit_and_no_other() {
    struct StopAtThird(Cancel);
    impl Observer for StopAtThird {
        fn epoch(&self, point: &Point) {
            if point.epoch == 3 {
                self.0.request();
            }
        }
    }
    let data = Dataset::open("demo").unwrap();
    let stopper = StopAtThird(Cancel::default());
    let lab = Lab { observer: &stopper, cancel: &stopper.0, ..Lab::default() };
    let record = lab.train_plan(&Latent::plan(), &data).unwrap().record;
    assert!(record.interrupted && !record.refit && record.epochs == 4);
    assert_eq!(Fault::of(&lab.train_plan(&Latent::plan(), &data).err().unwrap()), Fault::Cancelled);
    assert!(!Lab::default().train("mean", &[], &data).unwrap().record.interrupted);
}
