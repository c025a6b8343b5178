//! One recommender, shared by many threads.

use crate::{
    contract::{people, small},
    support::*,
};
use rayon::prelude::*;
use std::{
    sync::{Arc, Barrier},
    thread,
};
use tchrec::{History, MODELS, Quiet, Recommender, Request};

const CALLERS: usize = 8;

/// Each caller asks other questions, so answers that got mixed up would show.
fn answers(recommender: &Recommender, caller: usize) -> String {
    let user = format!("u{caller}");
    let title = format!("Film {caller}");
    let by_title = recommender.for_history(&History::liked([&title]), 5).unwrap();
    let newcomer = recommender.for_history(&people()[caller % 3], 5).unwrap();
    let known = recommender.for_user(&user, 5).unwrap();
    let similar = recommender.similar(&title, &Request::top(5), &Quiet).map_err(|error| error.to_string());
    let predicted = recommender.predict(&[(&user, &title)]).map_err(|error| error.to_string());
    format!("{by_title:?} {newcomer:?} {known:?} {similar:?} {predicted:?}")
}

fn from_threads(recommender: Arc<Recommender>) -> Vec<String> {
    let start = Arc::new(Barrier::new(CALLERS));
    let spawn = |caller| {
        let recommender = Arc::clone(&recommender);
        let start = Arc::clone(&start);
        thread::spawn(move || {
            start.wait();
            answers(&recommender, caller)
        })
    };
    let threads = Vec::from_iter((0..CALLERS).map(spawn));
    threads.into_iter().map(|thread| thread.join().unwrap()).collect()
}

/// With more callers than threads, one that waits inside a call takes up another call.
fn from_rayon(recommender: Arc<Recommender>) -> Vec<String> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(CALLERS / 2).build().unwrap();
    pool.install(|| (0..CALLERS).into_par_iter().with_max_len(1).map(|caller| answers(&recommender, caller)).collect())
}

#[test]
fn every_model_answers_many_threads_as_it_answers_one() {
    let sandbox = Sandbox::new();
    let data = checkerboard(&sandbox, 40, 24);
    for kind in MODELS {
        let run = fit_all(kind.name, &small(kind), &data);
        run.save(sandbox.path(kind.name)).unwrap();
        let alone = Vec::from_iter((0..CALLERS).map(|caller| answers(&run.recommender, caller)));
        // The callers of a fresh one race to make whatever it keeps between calls.
        let fresh = || Arc::new(Recommender::load(sandbox.path(kind.name)).unwrap());
        assert_eq!(from_threads(fresh()), alone, "{}", kind.name);
        assert_eq!(from_rayon(fresh()), alone, "{}", kind.name);
    }
}
