//! Step 3: the nine models as the article describes them. What it leaves unsaid is the model's default.
//!
//! Each one's mathematics is in the file of its name under `src/models/`.

use tchrec::{
    Comparison, Entrant, Metric, Plan, Published, Recipe,
    models::{Ae, Content, Deep, Distance, Hybrid, NeuMf, Nmf, Popular, Rbm, Regimen, Target, UserKnn, Vae},
};

/// A `sampling` that puts every item in the softmax.
const EXACT: f64 = 1.0;

/// Content-based filtering: each seen film offers its nearest by the cosine of their genres.
fn content() -> Plan {
    Content::with(|content| content.popular_ties = false)
}

/// Memory-based filtering: the clicks of the nearest users by Hamming distance.
fn user_knn() -> Plan {
    UserKnn::with(|knn| knn.distance = Distance::Hamming)
}

/// Non-negative factorisation of the click matrix.
fn nmf() -> Plan {
    Nmf::plan()
}

/// Neural matrix factorisation: a product branch and a dense branch, joined, then a sigmoid.
fn neumf() -> Plan {
    NeuMf::plan()
}

/// A restricted Boltzmann machine: one hidden layer, trained by Gibbs sampling.
fn rbm() -> Plan {
    Rbm::plan()
}

/// Deep collaborative filtering: hidden layers of 1,000 are shown 70% of the clicks, and predict the rest.
fn deep() -> Plan {
    Deep::with(|Deep(network)| {
        network.regimen.hidden = 1000;
        network.regimen.dropout = 0.3;
        network.regimen.target = Target::Dropped;
        network.regimen.sampling = EXACT;
    })
}

/// An autoencoder has dropout on its input, and reconstructs the whole click vector.
fn reconstruct(regimen: &mut Regimen) {
    regimen.dropout = 0.5;
    regimen.target = Target::All;
    regimen.sampling = EXACT;
}

fn ae() -> Plan {
    Ae::with(|ae| reconstruct(&mut ae.regimen))
}

/// The same with a reparameterised Gaussian layer. The KL weight is that of Liang et al. 2018.
fn vae() -> Plan {
    Vae::with(|vae| {
        reconstruct(&mut vae.regimen);
        vae.kl_weight = 0.2;
    })
}

/// The average of the variational autoencoder and the nearest users.
fn hybrid() -> Plan {
    Hybrid::of([(vae(), 1.0), (user_knn(), 1.0)])
}

/// Each with the article's NDCG@100 and Personalization.
pub fn nine_models(other_data: Option<&str>) -> Vec<Entrant> {
    let entrant = |plan: Plan, ndcg, personalization| {
        let published = Published::default()
            .for_reference(Metric::Ndcg(100), ndcg)
            .for_reference(Metric::Personalization, personalization)
            .unless(other_data)
            .unless(Some("other settings: the article's are not published"));
        Entrant::new(plan.kind().name, plan).published(published)
    };
    vec![
        entrant(content(), 0.011, 0.958),
        entrant(user_knn(), 0.173, 0.715),
        entrant(nmf(), 0.315, 0.800),
        entrant(neumf(), 0.173, 0.017),
        entrant(rbm(), 0.155, 0.959),
        entrant(deep(), 0.353, 0.087),
        entrant(ae(), 0.382, 0.154),
        entrant(vae(), 0.403, 0.117),
        entrant(hybrid(), 0.334, 0.561),
    ]
}

/// Rows that the article does not have.
pub fn our_additions(study: &mut Comparison) -> [Entrant; 3] {
    let by_genre = Content::with(|content| content.learned = false);
    let additions = [
        ("popular", Popular::plan(), "a baseline that offers everyone the most clicked films"),
        ("content-ours", by_genre, "it breaks ties between equally near films by their clicks"),
        ("vae-ours", Vae::plan(), "it predicts only the clicks that dropout hid, with a sampled softmax"),
    ];
    additions.map(|(name, plan, difference)| {
        study.note(&format!("{name} is not in the article: {difference}"));
        Entrant::new(name, plan)
    })
}
