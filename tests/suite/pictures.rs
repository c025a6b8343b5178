//! Charts, read back from their SVG. All points are invented.

use crate::support::*;
use rand::RngExt;
use std::collections::HashSet;
use tchrec::{
    Point,
    metrics::Metrics,
    report::{Chart, Figure, Limits, Mark, Series, curves, png, svg},
};

type Spot = (f64, f64);

/// An element of an SVG.
struct Element {
    tag: String,
    attributes: Vec<(String, String)>,
    text: String,
}

impl Element {
    fn get(&self, name: &str) -> &str {
        self.attributes.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    fn spots(&self) -> Vec<Spot> {
        let spot = |x: &str, y: &str| (x.parse().unwrap(), y.parse().unwrap());
        match self.tag.as_str() {
            "circle" => vec![spot(self.get("cx"), self.get("cy"))],
            "text" => vec![spot(self.get("x"), self.get("y"))],
            _ => {
                self.get("points").split(' ').filter_map(|pair| pair.split_once(',')).map(|(x, y)| spot(x, y)).collect()
            }
        }
    }

    /// The top left and bottom right.
    fn bounds(&self) -> [Spot; 2] {
        [f64::min, f64::max]
            .map(|pick| self.spots().into_iter().reduce(|a, b| (pick(a.0, b.0), pick(a.1, b.1))).unwrap())
    }

    fn distance_to(&self, (x, y): Spot) -> f64 {
        let [from, to] = self.bounds();
        (x - x.clamp(from.0, to.0)).hypot(y - y.clamp(from.1, to.1))
    }
}

struct Drawing(Vec<Element>);

impl Drawing {
    fn read(svg: &str) -> Self {
        let element = |node: roxmltree::Node| Element {
            tag: node.tag_name().name().into(),
            attributes: node.attributes().map(|pair| (pair.name().into(), pair.value().into())).collect(),
            text: node.text().unwrap_or("").into(),
        };
        let document = roxmltree::Document::parse(svg).unwrap();
        Self(document.root_element().children().filter(|node| node.is_element()).map(element).collect())
    }

    fn of(chart: Chart) -> Self {
        Self::read(str::from_utf8(&svg(&[chart]).unwrap()).unwrap())
    }

    fn all(&self, attribute: &str, value: &str) -> Vec<&Element> {
        self.0.iter().filter(|element| element.get(attribute) == value).collect()
    }

    fn position(&self, text: &str) -> usize {
        self.0.iter().position(|element| element.text == text).unwrap_or_else(|| panic!("no text is `{text}`"))
    }

    /// Where the tick with this text is. Its mark comes just before it.
    fn tick(&self, text: &str) -> Spot {
        self.0[self.position(text) - 1].spots()[0]
    }

    fn frame(&self) -> &Element {
        self.all("stroke", "#44444a").into_iter().find(|element| element.spots().len() > 4).unwrap()
    }
}

const BLUE: &str = "#1f64c8";

fn chart_of(mark: Mark, points: impl IntoIterator<Item = Spot>) -> Chart {
    Chart::new("title", "x", "y", vec![Series::new("", mark, 0, points)])
}

#[test]
fn twelve_curves_differ_without_colour_and_the_legend_is_outside_the_frame() {
    let curve = |at: usize| {
        let points = (1..100).map(move |x| (f64::from(x), f64::from(x).ln() + at as f64));
        Series::new(&format!("model {at}"), Mark::Line, at, points)
    };
    let drawing = Drawing::of(Chart::new("", "", "", (0..12).map(curve).collect()));
    let [(_, top), _] = drawing.frame().bounds();
    let mut start = 1;
    let mut markers = HashSet::new();
    for at in 0..12 {
        let end = drawing.position(&format!("model {at}"));
        let [sample, marker @ ..] = &drawing.0[start..end] else { panic!("{at} has no sample") };
        assert!(drawing.0[start..=end].iter().all(|element| element.bounds()[1].1 < top));
        let lines = drawing.all("stroke", sample.get("stroke"));
        let line = lines.iter().find(|line| line.spots().len() == 99).unwrap();
        assert_eq!(line.get("stroke-dasharray"), sample.get("stroke-dasharray"));
        let (x, y) = sample.spots()[0];
        let outline =
            marker.iter().flat_map(Element::spots).map(|spot| [spot.0 - x, spot.1 - y].map(|by| by.round() as i32));
        assert!(markers.insert(Vec::from_iter(outline)), "the marker of {at} is not new");
        start = end + 1;
    }
}

#[test]
fn every_named_point_has_its_own_label_inside_the_frame() {
    for seed in 0..3 {
        let random = &mut random(seed);
        // Corners, twins, and a crowd in one corner.
        let mut points = vec![(0.0, 0.0), (1.0, 1.0), (1.0, 0.0), (0.5, 0.5), (0.5, 0.5)];
        points.extend((0..25).map(|_| (random.random::<f64>().sqrt(), random.random::<f64>().sqrt())));
        let names = Vec::from_iter((0..30).map(|at| format!("Film {at} {}", "again ".repeat(at % 4))));
        let drawing = Drawing::of(chart_of(Mark::Named(names.clone()), points));
        let dots = Vec::from_iter(drawing.all("fill", BLUE).iter().map(|dot| dot.spots()[0]));
        let labels = drawing.all("fill-opacity", "0.75");
        assert_eq!((dots.len(), labels.len()), (30, 30));
        for (own, label) in labels.iter().enumerate() {
            let [from, to] = label.bounds();
            assert_eq!([from, to].map(|corner| drawing.frame().distance_to(corner)), [0.0; 2]);
            let is_apart =
                |[start, end]: [Spot; 2]| to.0 < start.0 || end.0 < from.0 || to.1 < start.1 || end.1 < from.1;
            assert!(labels[..own].iter().all(|other| is_apart(other.bounds())));
            let before = &drawing.0[drawing.position(&names[own]) - 1];
            if before.tag == "polyline" {
                assert!(before.distance_to(dots[own]) < 5.0 && label.distance_to(before.spots()[1]) < 3.0);
            } else {
                let is_close = |dot: &&Spot| label.distance_to(**dot) < 2.0 * label.distance_to(dots[own]);
                assert_eq!(Vec::from_iter(dots.iter().filter(is_close)), [&dots[own]]);
            }
        }
    }
}

#[test]
fn a_crowded_picture_grows_unless_its_size_is_given() {
    let rows = Vec::from_iter((0..40).map(|row| format!("model {row}")));
    let charts = [Chart { rows, ..chart_of(Mark::Dots, [(1.0, 3.0)]) }];
    assert_eq!(image::load_from_memory(&png(&charts).unwrap()).unwrap().height(), 784);
    has(&message(Figure { size: Some([900, 560]), ..Figure::new(&charts) }.svg()), &["900x560", "larger size"]);
}

#[test]
fn a_sweep_has_its_values_as_ticks_and_its_spread_as_bars() {
    let sweep = |xs: [f64; 3]| chart_of(Mark::Spread(vec![0.1, 0.0, 0.1]), xs.into_iter().zip([0.3, 0.5, 0.6]));
    let logarithmic = Drawing::of(Chart { log_x: true, ..sweep([3.0, 30.0, 300.0]) });
    let named = Drawing::of(Chart { columns: ["a", "b", "c"].map(String::from).into(), ..sweep([0.0, 1.0, 2.0]) });
    for (drawing, texts) in [(logarithmic, ["3", "30", "300"]), (named, ["a", "b", "c"])] {
        let [first, middle, last] = texts.map(|text| drawing.tick(text).0);
        assert!((first + last - 2.0 * middle).abs() <= 2.0);
        let bar = drawing.all("stroke", BLUE)[0].spots();
        for ((x, y), text) in bar.into_iter().zip(["0.2", "0.4"]) {
            assert!((x - first).abs() <= 0.5 && (y - drawing.tick(text).1).abs() <= 0.5);
        }
    }
}

#[test]
fn any_numbers_are_drawn_inside_the_frame_or_refused() {
    let odd = [0.0, -1.0, 1.0, 1.0 + 1e-12, 7.0, 1e-300, 3e-7, 2e13, f64::MAX, f64::MIN, f64::NAN, f64::INFINITY];
    let random = &mut random(1);
    let mut drawn = 0;
    for case in 0..1500 {
        let mut number = || odd[random.random_range(0..odd.len())];
        let reaches = vec![number(), number()];
        let marks = [Mark::Line, Mark::Bars(number()), Mark::Whiskers(reaches.clone()), Mark::Spread(reaches)];
        let mut chart = chart_of(marks[case % 4].clone(), Vec::from_iter((0..case % 5).map(|_| (number(), number()))));
        let limits = Limits { low: (case % 7 < 3).then_some(number()), high: (case % 7 < 2).then_some(number()) };
        *if case % 3 == 0 { &mut chart.x_limits } else { &mut chart.y_limits } = limits;
        chart.log_x = random.random_bool(0.3);
        chart.log_y = random.random_bool(0.3);
        match svg(std::slice::from_ref(&chart)) {
            Err(error) => {
                assert!(limits.low.is_some() && format!("{error:#}").contains("axis"), "{chart:?}: {error:#}")
            }
            Ok(bytes) => {
                let drawing = Drawing::read(str::from_utf8(&bytes).unwrap());
                let marks = [drawing.all("stroke", BLUE), drawing.all("fill", BLUE)].concat();
                let mut spots = marks.iter().flat_map(|mark| mark.spots());
                assert!(spots.all(|spot| drawing.frame().distance_to(spot) <= 4.01), "{chart:?}");
                drawn += usize::from(!marks.is_empty());
            }
        }
    }
    assert!(drawn > 400, "{drawn}");
}

#[test]
fn text_stays_as_it_was_written() {
    let title = "進撃の巨人 <script>&amp;\"";
    let mut chart = Chart { title: title.into(), x_label: "a\u{0}b".into(), ..chart_of(Mark::Dots, [(1.0, 1.0)]) };
    let drawing = Drawing::of(chart.clone());
    assert!(drawing.position(title) < drawing.position("a b"));

    // With a font or without one, the picture is not that of the Chinese reading.
    let mut picture = |title: &str| {
        chart.title = title.into();
        png(std::slice::from_ref(&chart)).unwrap()
    };
    assert!(![picture("Ju Ren "), picture("")].contains(&picture("巨人")));
}

#[test]
fn the_first_validation_metric_is_drawn_with_a_readable_label() {
    for (column, label) in [
        ("ndcg@10", "NDCG@10"),
        ("capped_recall@20", "capped recall@20"),
        ("hit_rate@1", "hit rate@1"),
        ("mrr@5", "MRR@5"),
        ("map@5", "MAP@5"),
        ("mae_rounded", "MAE rounded"),
    ] {
        let values =
            Metrics::default().with("train_loss", 1.0).with(format!("valid_{column}"), 0.5).with("valid_mae", 2.0);
        let points = [1, 2].map(|epoch| Point { epoch, seconds: 0.0, values: values.clone() });
        assert_eq!(curves::twin_chart("", &points).right_label, format!("validation {label}"));
    }
}

#[test]
fn plot_takes_a_size_a_title_and_ranges() {
    let sandbox = Sandbox::new();
    checkerboard(&sandbox, 20, 16);
    sandbox.ok("train latent board --set epochs=30 --set patience=0 --out runs/latent");
    sandbox.ok("train mean board --out runs/mean");
    assert!(!sandbox.path("runs/mean/curves.png").exists());
    sandbox.fails("plot runs/mean", &["no curve", "mean was fitted in one step"]);

    sandbox.ok("plot runs --curve valid_mae --log-y --y-range 0.01:10 --x-range 10:20 --title Mine --out a.svg");
    let drawing = Drawing::read(&sandbox.read("a.svg"));
    let [(left, top), (right, bottom)] = drawing.frame().bounds();
    assert_eq!([drawing.tick("0.01").1, drawing.tick("20").0], [bottom, right]);
    assert_eq!(drawing.tick("10"), (left, top));
    assert!(drawing.position("Mine") < drawing.position("mean (no epochs)"));

    has(&sandbox.both("plot runs/latent --x-range 31:").1, &["no point lies in the range"]);
    let names = ["size=0.05", "size=0.2", "size=8", "size=20"];
    names.iter().for_each(|name| {
        drop(sandbox.write(&format!("swept/{name}/curves.csv"), sandbox.read("runs/latent/curves.csv")))
    });
    sandbox.ok("plot swept --out swept.svg");
    let drawing = Drawing::read(&sandbox.read("swept.svg"));
    assert!(names.map(|name| drawing.position(name)).is_sorted());

    sandbox.ok("plot runs/latent --size 400x300 --out a.png");
    assert_eq!(image::image_dimensions(sandbox.path("a.png")).unwrap(), (400, 300));
    // The embedded font lacks both letters. The serif one has the first, and the second is not assigned.
    sandbox.write(".fonts/serif.ttf", dejavu::serif::regular());
    let mut plot = sandbox.command("plot runs/latent --title \u{1d434}\u{50000}");
    let notes = plot.env("HOME", sandbox.path("")).output().unwrap().stderr;
    has(&String::from_utf8(notes).unwrap(), &["no font here has \u{50000},", ".svg", "drew"]);
    for (options, words) in [
        ("--y-range 0:1", "--curve"),
        ("--curve mae", "train_loss, "),
        ("--x-range 9:3", "from a lower number"),
        ("--x-range 0: --log-x", "logarithmic axis cannot end at 0"),
        ("--size 99999x300", "from 200 to 4000"),
        ("--out a.pdf", "PNG or SVG"),
        ("--out a.svg", "--force"),
    ] {
        sandbox.fails(&format!("plot runs/latent {options}"), &[words]);
    }

    sandbox.ok("plot runs/latent --out a.svg --force");
    let edited = sandbox.read("a.svg").replace("epoch", "step");
    sandbox.write("a.svg", &edited);
    sandbox.fails("plot runs/latent --out a.svg --force", &["not a picture as tchrec drew it"]);
    assert_eq!(sandbox.read("a.svg"), edited);
}
