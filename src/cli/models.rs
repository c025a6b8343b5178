use super::options::{Common, stdout};
use anyhow::Result;
use serde_json::json;
use std::io::Write;
use tchrec::{
    MODELS, ModelKind, pairs,
    report::{Cell, Format, Grid},
    typed,
};

/// List the models, with their settings and defaults
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tchrec models\n  tchrec models latent")]
pub struct Models {
    /// One model alone
    model: Option<String>,
}

impl Models {
    pub fn run(self, common: &Common) -> Result<()> {
        let kinds: Vec<&ModelKind> =
            self.model.map_or(Ok(MODELS.iter().collect()), |name| ModelKind::named(&name).map(|kind| vec![kind]))?;
        if common.format() == Format::Table {
            return describe(&kinds);
        }
        let object = |kind: &&ModelKind| json!({"name": kind.name, "task": kind.task, "gpu": kind.uses_gpu, "about": kind.about, "settings": kind.defaults()});
        let row = |kind: &&ModelKind| {
            [kind.name.into(), kind.task.to_string(), kind.about.into(), pairs(&kind.defaults()).join(" ")]
                .map(Cell::from)
        };
        common.print(
            &json!({"models": Vec::from_iter(kinds.iter().map(object))}),
            &Grid::new(&["model", "task", "about", "settings"], kinds.iter().map(row)),
        )
    }
}

fn describe(kinds: &[&ModelKind]) -> Result<()> {
    let mut out = stdout();
    for kind in kinds {
        writeln!(
            out,
            "{} ({}{}): {}",
            kind.name,
            kind.task,
            if kind.uses_gpu { ", can use a GPU" } else { "" },
            kind.about
        )?;
        for (key, value) in kind.defaults().iter().filter(|(key, _)| !key.contains('.')) {
            writeln!(
                out,
                "    {:26} {}",
                format!("{key}={}{}", typed(value), if kind.adapts(key) { " ~" } else { "" }),
                kind.meaning(key)
            )?;
        }
        writeln!(out)?;
    }
    writeln!(out, "~ follows the data's size or scale; shown for a million ratings from 1 to 5")?;
    Ok(out.flush()?)
}
