//! Notes and progress bars, on standard error.

use indicatif::{ProgressBar, ProgressStyle};
use std::{cell::RefCell, io::Write};
use tchrec::{Observer, Point};

/// Prints a line. Control characters from a file could take over a terminal, so they become spaces.
pub fn tell(line: &str) {
    // A closed standard error is no reason to stop.
    let _ = writeln!(std::io::stderr(), "{}", line.replace(|letter: char| letter.is_control() && letter != '\n', " "));
}

pub fn bar(length: u64, template: &str) -> ProgressBar {
    ProgressBar::new(length).with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}

#[derive(Default)]
pub struct Console {
    bar: RefCell<Option<ProgressBar>>,
}

impl Observer for Console {
    fn note(&self, line: &str) {
        tell(line);
    }

    fn begin(&self, epochs: usize) {
        self.bar.replace(Some(bar(epochs as u64, "{bar:30} {pos}/{len} {elapsed} {msg}")));
    }

    fn epoch(&self, point: &Point) {
        let Some(bar) = &*self.bar.borrow() else { return };
        if let Some((name, value)) = point.values.iter().find(|(name, _)| name.starts_with("valid_")) {
            bar.set_message(format!("{name} {value:.4}"));
        }
        bar.set_position(point.epoch as u64);
    }

    fn end(&self) {
        self.bar.take().inspect(ProgressBar::finish_and_clear);
    }
}
