//! What the tests that hold two engines together share.

use super::prelude::*;
use crate::data::rows::Rows;
use rand::RngExt;

/// Synthetic clicks on about a quarter of the cells, and on the last user's last item.
pub fn clicks(users: u32, items: u32) -> Training {
    let mut random = random::stream(7, 0);
    let cells = (0..users * items).rev().filter(|&cell| random.random_bool(0.25) || cell == users * items - 1);
    let (user_of, item_of): (Vec<u32>, Vec<u32>) = cells.map(|cell| (cell / items, cell % items)).unzip();
    let ones = vec![1.0; user_of.len()];
    Training::new(Rows::new(user_of, item_of, ones, None), Sparse::new(0))
}

/// Each training user's history, asked as theirs if `is_known` and otherwise as a new person's.
pub fn queries(data: &Training, is_known: impl Fn(u32) -> bool) -> Vec<Query<'_>> {
    let query =
        |user: usize| Query { user: Some(user as u32).filter(|&user| is_known(user)), ..Query::of_user(data, user) };
    (0..data.users).map(query).collect()
}

/// What [`Model::score`] writes, as a matrix.
pub fn scores(model: &dyn Model, queries: &[Query]) -> Tensor {
    let mut scores = vec![0.0; queries.len() * model.items()];
    model.score(queries, &mut scores).unwrap();
    tensor::matrix(&scores, [queries.len(), model.items()])
}

/// The difference is at most the share `tolerance` of `expected`, by their lengths.
#[track_caller]
pub fn assert_close(found: &Tensor, expected: &Tensor, tolerance: f64) {
    assert_eq!(found.size(), expected.size());
    let gap = tensor::scalar(&((found - expected).norm() / (expected.norm() + 1e-30)));
    assert!(gap <= tolerance, "they are {gap} apart");
}

/// Holds a rating model's form in tensors to its form on the host, for seen and unseen ids.
pub fn assert_same_model(tensors: &dyn Model, host: &dyn Model, data: &Training) {
    let ids = |count: usize| [0, count as u32 - 1, count as u32, count as u32 + 1, 1 << 20, u32::MAX];
    let pairs = ids(data.users).into_iter().flat_map(|user| ids(data.items).map(|item| (user, item)));
    let (users, items): (Vec<u32>, Vec<u32>) = pairs.unzip();
    let [found, expected] =
        [tensors, host].map(|model| Tensor::from_slice(&model.predict(&users, &items).unwrap().mean));
    assert_close(&found, &expected, 1e-6);
    let queries = queries(data, |user| user % 2 == 0);
    let found = tensors.score_tensor(&QueryBatch::new(&queries, data.items, Device::Cpu)).unwrap();
    assert_close(&found, &scores(host, &queries), 1e-6);
}
