// Fits LIBMF to zero-based (user, item, rating) triples and predicts others. Returns the seconds of fitting.
#include <chrono>
#include "mf.h"

extern "C" double fit(mf::mf_node *rows, long count, int users, int items, int passes, int threads,
                      mf::mf_node *pairs, long pair_count) {
    mf::mf_problem problem = {users, items, count, rows};
    mf::mf_parameter settings = mf::mf_get_default_param();
    settings.k = 32;
    settings.lambda_p2 = settings.lambda_q2 = 0.05f;
    settings.nr_iters = passes;
    settings.nr_threads = threads;
    settings.quiet = true;
    auto began = std::chrono::steady_clock::now();
    mf::mf_model *model = mf::mf_train(&problem, settings);
    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
    for (long at = 0; at < pair_count; at++) pairs[at].r = mf::mf_predict(model, pairs[at].u, pairs[at].v);
    mf::mf_destroy_model(&model);
    return taken.count();
}
