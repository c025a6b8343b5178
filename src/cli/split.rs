use super::{
    console::tell,
    options::{Common, Division, Output},
    reading::Source,
};
use anyhow::Result;
use tchrec::{Task, report};

/// Write a split folder, for tchrec or any other tool
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tchrec split ratings.csv --out splits/random
  tchrec split ratings.csv --task ranking --split time --out splits/clicks")]
pub struct Split {
    /// [default: rating if the data has ratings]
    #[arg(long)]
    task: Option<Task>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    division: Division,
    #[command(flatten)]
    source: Source,
}

impl Split {
    pub fn run(self, common: &Common) -> Result<()> {
        super::ctrl_c::listen()?;
        let data = self.source.open()?;
        let path = self.output.path("split");
        let task = self.task.unwrap_or_else(|| self.division.natural_task(&data));
        let goal = self.division.goal(&data, task)?;
        let parts = data.divide(goal, self.division.protocols()?[0], common.seed)?;
        report::write_split(&data, task, &parts.to_write(goal), &path, self.output.force)?;
        tchrec::Split::new(&data, goal, &parts)?.summary().iter().for_each(|line| tell(line));
        tell(&format!("saved {}", path.display()));
        Ok(())
    }
}
