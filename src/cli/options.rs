//! Options that several commands share.

use super::{
    allocator,
    console::{Console, tell},
};
use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use std::{
    io::{BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
};
use tchrec::{
    Dataset, Device, Goal, Lab, MODELS, Metric, ModelKind, Moment, Protocol, Recommender, Request, Settings, Split,
    Task,
    report::{Format, Grid},
    system,
};

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// The same seed gives the same split, and on one CPU the same model
    #[arg(long, global = true, default_value_t = Lab::default().seed, value_name = "N")]
    pub seed: u64,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, global = true, default_value = "auto")]
    pub device: String,
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// How results are printed [default: table on a terminal, otherwise csv]
    #[arg(long, global = true, hide_possible_values = true, value_name = "table|csv|json|markdown|latex")]
    format: Option<Format>,
}

pub fn stdout() -> impl Write {
    BufWriter::with_capacity(1 << 16, std::io::stdout().lock())
}

impl Common {
    pub fn set_threads(&self, share_a_task: bool) -> Result<()> {
        super::threads::start(self.threads.map(usize::from), share_a_task)
    }

    pub fn format(&self) -> Format {
        self.format.unwrap_or(if std::io::stdout().is_terminal() { Format::Table } else { Format::Csv })
    }

    /// From here on, Ctrl-C ends a fit with its best model so far.
    pub fn lab<'a>(&self, console: &'a Console, metrics: &'a [Metric]) -> Result<Lab<'a>> {
        self.lab_for(MODELS, console, metrics)
    }

    /// [`Common::lab`] for these models alone. `auto` spends no time on a GPU that none of them can use.
    pub fn lab_for<'a>(&self, kinds: &[ModelKind], console: &'a Console, metrics: &'a [Metric]) -> Result<Lab<'a>> {
        let device = match self.is_auto() {
            true if kinds.iter().any(|kind| kind.uses_gpu) => system::auto_device(tell),
            true => Device::Cpu,
            false => system::choose_device(&self.device)?,
        };
        let cancel = super::ctrl_c::listen()?;
        std::thread::spawn(|| {
            while !cancel.is_requested() {
                std::thread::sleep(std::time::Duration::from_millis(200));
            }
            tell("stopping after this epoch; Ctrl-C again stops at once");
        });
        Ok(Lab { device, cpu_fallback: self.is_auto(), seed: self.seed, metrics, observer: console, cancel })
    }

    pub fn load(&self, run: &Path) -> Result<Recommender> {
        if self.is_auto() {
            return Recommender::load_auto(run, &Console::default());
        }
        Recommender::load_on(run, system::choose_device(&self.device)?)
    }

    fn is_auto(&self) -> bool {
        self.device == "auto"
    }

    /// Prints `document` as JSON, and otherwise `grid`.
    pub fn print(&self, document: &impl serde::Serialize, grid: &Grid) -> Result<()> {
        match self.format() {
            Format::Json => Ok(writeln!(std::io::stdout(), "{:#}", serde_json::to_value(document)?)?),
            format => grid.write(stdout(), format, ""),
        }
    }
}

#[derive(Args)]
pub struct Output {
    /// The folder to write [default: a fresh name under runs/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace earlier output of the same kind
    #[arg(long)]
    pub force: bool,
}

impl Output {
    pub fn path(&self, name: &str) -> PathBuf {
        let numbered = |number: usize| Path::new("runs").join(format!("{name}-{number}"));
        // A hidden sibling means that another process is writing there.
        let is_free = |&number: &usize| {
            !numbered(number).exists() && !Path::new(&format!("runs/.{name}-{number}.partial")).exists()
        };
        self.out.clone().unwrap_or_else(|| numbered((1..).find(is_free).unwrap_or(0)))
    }
}

#[derive(Args)]
pub struct Overrides {
    /// Change a setting; `tchrec models` lists them
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pairs: Vec<String>,
}

impl Overrides {
    pub fn settings(&self) -> Result<Settings> {
        tchrec::parse_settings(&self.pairs)
    }

    pub fn prepare_allocator(&self) {
        prepare_allocator(&self.pairs);
    }
}

/// What `compare` and `reproduce` repeat.
#[derive(Args)]
pub struct Sweep {
    /// Change a setting; several values, as in factors=2,3,8, give a result for each
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pairs: Vec<String>,
    /// Run with this many seeds, from --seed on, and report the mean and standard deviation
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = value_parser!(u16).range(1..=1000))]
    pub seeds: u16,
}

impl Sweep {
    pub fn settings(&self) -> Result<Settings> {
        tchrec::parse_sweep(&self.pairs)
    }

    pub fn prepare_allocator(&self) {
        prepare_allocator(&self.pairs);
    }
}

/// Suits the allocator to a fit under autograd, if one is asked for.
fn prepare_allocator(pairs: &[String]) {
    if pairs.iter().any(|pair| pair.contains("engine=") && pair.contains("graph")) {
        allocator::reuse_freed_blocks();
    }
}

#[derive(Args)]
pub struct Measures {
    /// ndcg, recall, capped_recall, precision, hit_rate, mrr or map with a cut-off, as in recall@20,ndcg@20; or rmse,
    /// mae, mae_rounded or accuracy. The first one chooses epochs, settings and winners
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub metrics: Vec<Metric>,
}

impl Measures {
    /// The task that they measure, if any are given.
    pub fn task(&self) -> Option<Task> {
        self.metrics.first().map(|metric| metric.task())
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Method {
    /// A random tenth each for validation and test
    Random,
    /// Each of --folds parts is the test in turn; outside `compare`, the first only
    #[value(alias = "k-fold")]
    Kfold,
    /// A tenth of the users each, who show four fifths of their clicks
    Users,
    /// A tenth of the items each, which are ranked by their titles and genres alone
    Items,
    /// Each user's last two rows
    #[value(alias = "leave-last-out")]
    Last,
    /// The latest tenth, and the tenth before it
    Time,
}

#[derive(Args)]
pub struct Division {
    /// What is held out [default: random for ratings, users for ranking]
    #[arg(long, value_name = "METHOD")]
    split: Option<Method>,
    /// The number of folds; implies --split kfold [default: 5]
    #[arg(long, value_name = "K", value_parser = value_parser!(u8).range(2..=100))]
    folds: Option<u8>,
    /// Where the test begins, as in 2024-01-31; implies --split time
    #[arg(long, value_name = "DATE")]
    cut: Option<Moment>,
    /// For ranking, the least rating that is a click [default: above 70% of the scale's top]
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    min_rating: Option<f32>,
    /// What a person already has may be offered, and counts as a hit; the default split is then by time
    #[arg(long)]
    repeats: bool,
}

impl Division {
    /// One for each fold.
    pub fn protocols(&self) -> Result<Vec<Option<Protocol>>> {
        let method = self.split.or(self.folds.map(|_| Method::Kfold)).or(self.cut.map(|_| Method::Time));
        let count = self.folds.map_or(5, usize::from);
        ensure!(self.folds.is_none() || method == Some(Method::Kfold), "--folds goes with --split kfold");
        ensure!(self.cut.is_none() || method == Some(Method::Time), "--cut goes with --split time");
        Ok(match method {
            None => vec![None],
            Some(Method::Random) => vec![Some(Protocol::Random)],
            Some(Method::Kfold) => (0..count).map(|index| Some(Protocol::Fold { index, count })).collect(),
            Some(Method::Users) => vec![Some(Protocol::Users { one_in: 10 })],
            Some(Method::Items) => vec![Some(Protocol::Items)],
            Some(Method::Last) => vec![Some(Protocol::Last)],
            Some(Method::Time) => vec![Some(self.cut.map_or(Protocol::Time, Protocol::Cut))],
        })
    }

    /// Ranking for clicks, or where an option belongs to it; otherwise rating.
    pub fn natural_task(&self, data: &Dataset) -> Task {
        let is_for_lists = matches!(self.split, Some(Method::Users | Method::Items))
            || data.preset().is_some_and(|parts| parts.test.shown.is_some());
        if !data.has_ratings() || is_for_lists || self.min_rating.is_some() || self.repeats {
            Task::Ranking
        } else {
            Task::Rating
        }
    }

    pub fn goal(&self, data: &Dataset, task: Task) -> Result<Goal> {
        ensure!(
            task == Task::Ranking || self.min_rating.is_none(),
            "--min-rating is for ranking models; rating models use every rating"
        );
        if self.min_rating.is_some() && !data.has_ratings() {
            tell("--min-rating has no effect: the data has no ratings");
        }
        let goal = Goal::new(data, task, self.min_rating)?;
        if self.repeats { goal.with_repeats() } else { Ok(goal) }
    }

    /// The first fold, with its summary told.
    pub fn split(&self, data: &Dataset, task: Task, seed: u64) -> Result<Split> {
        let goal = self.goal(data, task)?;
        let split = Split::of(data, goal, self.protocols()?[0], seed)?;
        split.summary().iter().for_each(|line| tell(line));
        Ok(split)
    }
}

#[derive(Args)]
pub struct Filters {
    /// The length of a list
    #[arg(short = 'n', long, default_value_t = 10, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    count: u32,
    /// List only these: an id, a title, or a file of them; may be repeated
    #[arg(long, value_name = "ITEM|FILE")]
    allow: Vec<String>,
    /// Never list these: an id, a title, or a file of them; may be repeated
    #[arg(long, value_name = "ITEM|FILE")]
    exclude: Vec<String>,
    /// List only items with one of these genres; may be repeated
    #[arg(long, value_name = "GENRE", value_delimiter = ',')]
    genre: Vec<String>,
}

impl Filters {
    pub fn request(&self, recommender: &Recommender) -> Result<Request> {
        let expand = |given: &[String]| {
            let mut items = Vec::new();
            for name in given {
                let parts = || name.split(',').map(|id| id.trim().to_owned());
                let is_id = |id: &str| recommender.items().ids().index(id).is_some();
                let is_code = |id: &str| !id.contains(' ') && id.contains(|letter: char| letter.is_ascii_digit());
                let names_a_file = [".txt", ".csv", ".tsv", ".xlsx", ".xml", ".json", ".parquet", ".gz"]
                    .iter()
                    .any(|ending| name.ends_with(ending));
                if Path::new(name).is_file() || name.starts_with("/dev/") || (names_a_file && !is_id(name)) {
                    items.extend(recommender.read_filter(name, &Console::default())?);
                } else if !is_id(name) && parts().any(|id| is_id(&id)) && parts().all(|id| is_id(&id) || is_code(&id)) {
                    items.extend(parts());
                } else {
                    items.push(name.clone());
                }
            }
            anyhow::Ok(items)
        };
        let allow = (!self.allow.is_empty()).then(|| expand(&self.allow)).transpose()?;
        Ok(Request {
            allow,
            exclude: expand(&self.exclude)?,
            genres: self.genre.clone(),
            ..Request::top(self.count as usize)
        })
    }
}

/// Words as they would be typed in a shell.
pub fn command_line(words: impl IntoIterator<Item = String>) -> String {
    let is_plain = |word: &str| {
        !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "-_=+.,/:@".contains(letter))
    };
    let quote =
        |word: String| if is_plain(&word) { word } else { shlex::try_quote(&word).map(Into::into).unwrap_or_default() };
    ["tchrec".into()].into_iter().chain(words.into_iter().map(quote)).collect::<Vec<_>>().join(" ")
}

/// This process's arguments.
pub fn arguments() -> impl Iterator<Item = String> {
    std::env::args_os().skip(1).map(|word| word.display().to_string())
}
