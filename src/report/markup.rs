//! Tables for documents. Whatever a cell holds stays text.

use super::Cell;

/// A language of tables.
#[derive(Clone, Copy)]
pub enum Markup {
    Markdown,
    /// With the rules of the `booktabs` package.
    Latex,
}

impl Markup {
    /// Everything above the first row. Columns of text are aligned left, and the others right.
    pub fn head(self, columns: &[String], is_text: &[bool]) -> String {
        let names = self.line(columns.iter().map(|name| self.escape(name)));
        let sides = |left, right| is_text.iter().map(move |&is_text| String::from(if is_text { left } else { right }));
        match self {
            Self::Markdown => names + &self.line(sides(":---", "---:")),
            Self::Latex => {
                format!("\\begin{{tabular}}{{{}}}\n\\toprule\n{names}\\midrule\n", String::from_iter(sides("l", "r")))
            }
        }
    }

    pub fn row(self, cells: &[Cell]) -> String {
        let cell = |cell: &Cell| match (self, cell, self.escape(&cell.shown())) {
            (Self::Markdown, Cell::Figure { is_best: true, .. }, text) => format!("**{text}**"),
            (Self::Latex, Cell::Figure { is_best: true, .. }, text) => format!("\\textbf{{{text}}}"),
            (.., text) => text,
        };
        self.line(cells.iter().map(cell))
    }

    pub fn foot(self) -> &'static str {
        match self {
            Self::Markdown => "",
            Self::Latex => "\\bottomrule\n\\end{tabular}\n",
        }
    }

    fn line(self, cells: impl Iterator<Item = String>) -> String {
        let cells = Vec::from_iter(cells);
        match self {
            Self::Markdown => format!("| {} |\n", cells.join(" | ")),
            Self::Latex => format!("{} \\\\\n", cells.join(" & ")),
        }
    }

    fn escape(self, text: &str) -> String {
        let letters = Vec::from_iter(text.chars());
        let escaped = |at: usize| {
            let before = at.checked_sub(1).map_or(' ', |before| letters[before]);
            let around = [before, letters[at], letters.get(at + 1).copied().unwrap_or(' ')];
            if matches!(self, Self::Markdown) { markdown(around) } else { latex(around) }
        };
        (0..letters.len()).map(escaped).collect()
    }
}

/// The middle one of three letters, in Markdown.
fn markdown(around: [char; 3]) -> String {
    match around {
        [before, '_', after] if before.is_alphanumeric() && after.is_alphanumeric() => "_".into(),
        [_, '<', _] => "&lt;".into(),
        [_, '>', _] => "&gt;".into(),
        [_, '&', _] => "&amp;".into(),
        // The last two would begin a link.
        [_, letter @ ('\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$'), _]
        | [_, letter @ ':', '/']
        | ['w', letter @ '.', _] => format!("\\{letter}"),
        [_, letter, _] => letter.into(),
    }
}

/// The same in LaTeX.
fn latex(around: [char; 3]) -> String {
    match around {
        [_, letter @ ('&' | '%' | '$' | '#' | '_' | '{' | '}'), _] => format!("\\{letter}"),
        [_, '\\', _] => "\\textbackslash{}".into(),
        [_, '~', _] => "\\textasciitilde{}".into(),
        [_, '^', _] => "\\textasciicircum{}".into(),
        [_, '<', _] => "\\textless{}".into(),
        [_, '>', _] => "\\textgreater{}".into(),
        [_, '|', _] => "\\textbar{}".into(),
        [_, '`', _] => "\\textasciigrave{}".into(),
        [_, '±', _] => "$\\pm$".into(),
        // After a row's end, these would be read as its options.
        [' ', letter @ ('[' | '*'), _] => format!("{{{letter}}}"),
        [_, '-', '-'] => "-{}".into(),
        [_, letter, _] => letter.into(),
    }
}
