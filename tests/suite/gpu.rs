//! Every CUDA path, on the stand-in GPU. All data is synthetic.

use crate::{
    contract::{assert_close, lists, people, small},
    stand_in::{Card, Counts, plug_in, run_tests, set_free_bytes, with_card},
    support::*,
};
use rand::RngExt;
use std::cell::RefCell;
use tchrec::{
    Audience, Dataset, Device, Fault, Lab, MODELS, ModelKind, Observer, Plan, Point, Recommender, Record, Run, Task,
    parse_settings,
};

const GPU: Device = Device::Cuda(0);

fn gpu_models() -> impl Iterator<Item = &'static ModelKind> {
    MODELS.iter().filter(|kind| kind.uses_gpu)
}

/// With those of the settings that the model has.
fn plan(kind: &'static ModelKind, settings: &[&str]) -> Plan {
    let keys = kind.defaults();
    let mut settings = parse_settings(settings).unwrap();
    settings.retain(|key, _| keys.keys().any(|known| known.rsplit('.').next() == Some(key)));
    kind.plan().set(settings)
}

fn fit(lab: Lab, plan: &Plan, data: &Dataset) -> Run {
    let run = lab.fit(plan, &lab.split(data, plan.kind().task).unwrap());
    run.unwrap_or_else(|error| panic!("{}: {error:#}", plan.kind().name))
}

/// Whether it succeeded, its standard output, and its standard error.
fn run_on(card: Card, sandbox: &Sandbox, line: &str) -> (bool, String, String) {
    let output = plug_in(&mut sandbox.command(line), card).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn assert_same_lists(name: &str, recommenders: [&Recommender; 2], audience: Audience) {
    let [found, expected] = recommenders.map(|recommender| lists(recommender, audience, 24));
    assert!(!found.is_empty() && found.len() == expected.len(), "{name}");
    found.iter().zip(&expected).for_each(|(found, expected)| assert_close(name, found, expected));
}

#[test]
fn every_gpu_model_keeps_the_contract_there() {
    let tests = include_str!("contract.rs").matches("#[test]").count();
    assert_eq!(run_tests("contract::", &[("TCHREC_TEST_DEVICE", "cuda")]), tests);
}

#[test]
fn every_gpu_model_gives_its_cpu_result() {
    with_card("gpu::every_gpu_model_gives_its_cpu_result", &[], || {
        let sandbox = Sandbox::new();
        let data = checkerboard(&sandbox, 60, 24);
        let people = people();
        for kind in gpu_models() {
            let name = kind.name;
            let plan = plan(kind, &small(kind)).then(plan(kind, &["engine=graph", "epochs=8"]));
            // The CPU goes first: its backward passes must leave the GPU usable.
            let on_cpu = fit(Lab::default(), &plan, &data);
            let before = Counts::now();
            let on_gpu = fit(Lab { device: GPU, ..Lab::default() }, &plan, &data);
            assert!(on_gpu.record.device == "cuda:0" && Counts::now().since(before).launches > 0, "{name}");
            for (metric, expected) in on_cpu.record.test.iter() {
                let found = on_gpu.record.test.get(metric).unwrap();
                assert!((found - expected).abs() < 2e-3, "{name}: {metric} is {found}, not {expected}");
            }
            let losses =
                |run: &Run| Vec::from_iter(run.curves.iter().filter_map(|point| point.values.get("train_loss")));
            let [found, expected] = [&on_gpu, &on_cpu].map(losses);
            let is_close = |(found, expected): (&f64, &f64)| (found - expected).abs() <= 2e-3 * expected.abs();
            assert!(
                found.len() == expected.len() && found.iter().zip(&expected).all(is_close),
                "{name}: {found:?}, {expected:?}"
            );

            on_gpu.save(sandbox.path(name)).unwrap();
            let moved = Recommender::load(sandbox.path(name)).unwrap();
            for audience in [Audience::Everyone, Audience::Newcomers(&people)] {
                assert_same_lists(name, [&on_gpu.recommender, &moved], audience);
            }
        }
    });
}

/// The card's counts at the end of each epoch, for each training loop.
#[derive(Default)]
struct Meter(RefCell<Vec<Vec<Counts>>>);

impl Observer for Meter {
    fn begin(&self, _: usize) {
        self.0.borrow_mut().push(Vec::new());
    }

    fn epoch(&self, _: &Point) {
        self.0.borrow_mut().last_mut().unwrap().push(Counts::now());
    }
}

/// Large enough that a copy of the training rows' indices, or of the validation scores, would pass a megabyte.
fn many_ratings(sandbox: &Sandbox) -> Dataset {
    let random = &mut random(2);
    let mut row = |at: usize| {
        let item = random.random_range(0..1500_usize).min(random.random_range(0..3000));
        format!("{},{item},{}\n", at % 2000, 3 + random.random_range(0..3))
    };
    sandbox.open(format!("user,item,rating\n{}", String::from_iter((0..100_000).map(&mut row)))).unwrap()
}

/// Whether its epoch is one gradient step, and so too short to wait for.
fn steps_on_all_rows(kind: &ModelKind) -> bool {
    kind.task == Task::Rating && !kind.defaults().contains_key("batch_size")
}

#[test]
fn an_epoch_stays_on_the_device() {
    with_card("gpu::an_epoch_stays_on_the_device", &[], || {
        let data = many_ratings(&Sandbox::new());
        for kind in gpu_models().filter(|kind| !steps_on_all_rows(kind)) {
            let meter = Meter::default();
            let plan = plan(kind, &small(kind)).then(plan(kind, &["epochs=3", "patience=5"]));
            fit(Lab { device: GPU, observer: &meter, ..Lab::default() }, &plan, &data);
            let loops = meter.0.take();
            assert!(!kind.defaults().contains_key("epochs") || loops.iter().any(|epochs| epochs.len() == 3));
            for pair in loops.iter().flat_map(|epochs| epochs.windows(2)) {
                let cost = pair[1].since(pair[0]);
                let is_frugal = cost.uploads + cost.waits <= 10 && cost.bytes <= 1_000_000;
                assert!(cost.launches > 0 && is_frugal, "{}: {cost:?}", kind.name);
            }
        }
    });
}

#[test]
fn single_steps_seldom_wait() {
    with_card("gpu::single_steps_seldom_wait", &[], || {
        let data = checkerboard(&Sandbox::new(), 60, 24);
        for kind in gpu_models().filter(|kind| steps_on_all_rows(kind)) {
            let lab = Lab { device: tchrec::system::choose_device("cuda").unwrap(), ..Lab::default() };
            let before = Counts::now();
            let run = fit(lab, &plan(kind, &["epochs=200", "patience=0"]), &data);
            let cost = Counts::now().since(before);
            assert!(run.record.epochs == 200 && cost.launches > 200 && cost.waits <= 100, "{}: {cost:?}", kind.name);
        }
    });
}

#[test]
fn auto_takes_a_gpu_only_if_its_kernels_run() {
    let sandbox = Sandbox::new();
    checkerboard(&sandbox, 20, 16);
    let train = "train bias board --set epochs=5 --format json --device";
    has(&run_on(&[], &sandbox, &format!("{train} auto")).1, &[r#""device": "cuda:0""#]);

    let old_card = &[("STAND_IN_NO_KERNELS", "1")];
    let (_, record, notes) = run_on(old_card, &sandbox, &format!("{train} auto"));
    has(&notes, &["using the CPU: cuda:0 failed a small test calculation: CUDA error: no kernel image"]);
    has(&record, &[r#""device": "cpu""#]);
    let (succeeded, _, error) = run_on(old_card, &sandbox, &format!("{train} cuda"));
    assert!(!succeeded && error.contains("--device cpu") && !error.contains("asynchronously"), "{error}");
    for line in ["train mf board --out mf --device auto", "recommend mf --user u1 --device auto"] {
        let (succeeded, _, notes) = run_on(old_card, &sandbox, line);
        assert!(succeeded && !notes.contains("cuda"), "a model that cannot use the card waited for it: {notes}");
    }
    has(&run_on(old_card, &sandbox, "doctor --device auto").1, &["not available", "no kernel image", "cpu, where"]);
}

#[derive(Default)]
struct Notes(RefCell<String>);

impl Observer for Notes {
    fn note(&self, line: &str) {
        self.0.borrow_mut().push_str(line);
    }
}

#[test]
fn a_fit_without_room_moves_to_the_cpu_or_names_its_own_settings() {
    with_card("gpu::a_fit_without_room", &[("STAND_IN_FREE_BYTES", "1000")], || {
        let data = checkerboard(&Sandbox::new(), 60, 24);
        for kind in gpu_models() {
            let name = kind.name;
            let plan = plan(kind, &small(kind)).then(plan(kind, &["epochs=3"]));
            let notes = Notes::default();
            let fixed = Lab { device: GPU, observer: &notes, ..Lab::default() };
            let error = fixed.train_plan(&plan, &data).err().expect(name);
            assert_eq!(Fault::of(&error), Fault::OutOfMemory, "{name}: {error:#}");
            let message = format!("{error:#}");
            has(&message, &["--device cpu", "Tried to allocate"]);
            let advice = message.split_once(": lower ").map(|(_, advice)| advice);
            assert!(advice.is_some() || ["bias", "ease", "stack"].contains(&name), "{name}: {message}");
            for setting in advice.iter().flat_map(|advice| advice.split(" or ")) {
                kind.plan().set(parse_settings([format!("{setting}=2")]).unwrap()).check().expect(&message);
            }

            let moved = Lab { cpu_fallback: true, ..fixed }.train_plan(&plan, &data).expect(name).record;
            let expected = Lab::default().train_plan(&plan, &data).unwrap().record;
            assert_eq!((moved.device, moved.settings, moved.test), (expected.device, expected.settings, expected.test));
            assert_eq!(notes.0.take().matches("does not fit in cuda:0's memory").count(), 1, "{name}");
        }
    });
}

#[test]
fn a_query_without_room_is_answered_on_the_cpu() {
    with_card("gpu::a_query_without_room", &[], || {
        let sandbox = Sandbox::new();
        let data = checkerboard(&sandbox, 60, 24);
        let kind = ModelKind::named("vae").unwrap();
        fit(Lab::default(), &plan(kind, &small(kind)), &data).save(sandbox.path("run")).unwrap();
        let notes = Notes::default();
        let on_cpu = Recommender::load(sandbox.path("run")).unwrap();
        let fixed = Recommender::load_on(sandbox.path("run"), GPU).unwrap();
        let movable = Recommender::load_auto(sandbox.path("run"), &notes).unwrap();
        let before = Counts::now();
        assert_same_lists("with room", [&movable, &on_cpu], Audience::Everyone);
        assert!(Counts::now().since(before).launches > 0);

        set_free_bytes(100);
        assert_eq!(Fault::of(&fixed.for_user("u1", 3).unwrap_err()), Fault::OutOfMemory);
        assert_same_lists("after loading", [&movable, &on_cpu], Audience::Everyone);
        let late = Recommender::load_auto(sandbox.path("run"), &notes).unwrap();
        assert_same_lists("before loading", [&late, &on_cpu], Audience::Everyone);
        assert_eq!(notes.0.take(), "vae does not fit in cuda:0's memory, so it runs on the CPU");
    });
}

#[test]
fn a_comparison_on_a_small_card_records_each_device_and_resumes() {
    let sandbox = Sandbox::new();
    checkerboard(&sandbox, 60, 24);
    let card = &[("STAND_IN_FREE_BYTES", "1000000")];
    let line = "compare board --task ranking --models nmf,vae --set epochs=2 --out out --device auto";
    for words in ["vae does not fit", "vae is already finished"] {
        let (succeeded, _, notes) = run_on(card, &sandbox, line);
        assert!(succeeded && notes.contains(words), "{notes}");
        assert_eq!(
            ["out/nmf", "out/vae"].map(|run| Record::read(&sandbox.path(run)).unwrap().device),
            ["cuda:0", "cpu"]
        );
    }
    let small = &[("STAND_IN_TOTAL_BYTES", "1000")];
    has(&run_on(small, &sandbox, "train ease board --device cuda").2, &["cuda:0 has 0.00 GB"]);
}

#[test]
fn doctor_tries_every_gpu_model_and_fails_if_one_does() {
    let sandbox = Sandbox::new();
    checkerboard(&sandbox, 40, 16);
    let doctor = |card: Card| {
        let (succeeded, output, notes) = run_on(card, &sandbox, "doctor --models board --device auto --format json");
        let trials = serde_json::from_str::<serde_json::Value>(&output).expect(&notes)["models"].take();
        (succeeded, trials.as_array().unwrap().clone())
    };
    let (succeeded, trials) = doctor(&[]);
    assert!(succeeded && trials.len() == gpu_models().count(), "{trials:#?}");
    for key in ["cpu", "gpu", "cpu_seconds", "gpu_seconds"] {
        assert!(trials.iter().all(|trial| trial[key].is_f64()), "{key}");
    }

    let (succeeded, trials) = doctor(&[("STAND_IN_FREE_BYTES", "200000")]);
    let trial = trials.iter().find(|trial| trial["model"] == "vae").unwrap();
    assert!(!succeeded && trial["cpu"].is_f64() && trial["gpu"].is_null());
    has(trial["verdict"].as_str().unwrap(), &["failed on cuda:0", "out of memory"]);
    sandbox.fails("doctor --models --device cpu", &["leave out --device cpu"]);
}
