use super::{hybrid::Hybrid, stack::Stack};
use crate::{
    model::settings::parse_settings,
    models::parts::{
        prelude::*,
        tests::{assert_close, clicks, queries, scores},
    },
};
use tch::Device::Cpu;

fn assert_tensors_match_the_loops<Blend: Recipe>(data: &Training, settings: &[&str]) {
    let blend = Blend::resolve(&data.size(), &parse_settings(settings).unwrap(), Cpu, &Default::default()).unwrap();
    let model = blend.build(&blend.fit(&mut Trainer::new(data, Cpu, 1)).unwrap(), Cpu).unwrap();
    let everything = Vec::from_iter(0..data.items as u32);
    let ones = vec![1.0; data.items];
    let mut queries = queries(data, |user| user % 2 == 0);
    queries.extend([0, data.items].map(|count| Query::new(None, &everything[..count], &ones[..count])));
    let tensor = model.score_tensor(&QueryBatch::new(&queries, data.items, Cpu)).unwrap();
    for (found, expected) in scores(&*model, &queries).unbind(0).iter().zip(tensor.unbind(0)) {
        assert_close(found, &expected, 1e-3);
    }
}

#[test]
fn the_blends_loops_give_the_scores_of_their_tensors() {
    let mut data = clicks(60, 70);
    for genres in [0, 4] {
        let own = |item: u32| (0..genres).filter(move |genre| item >> genre & 1 == 1).map(|genre| (genre, 1.0));
        data.genres = Sparse::from_rows(genres as usize, (0..75).map(own));
        let members = "models=item-knn+nmf";
        assert_tensors_match_the_loops::<Hybrid>(&data, &[members, "weights=2+1"]);
        assert_tensors_match_the_loops::<Stack>(&data, &[members, "folds=2", "examples=200", "candidates=20"]);
    }
}
