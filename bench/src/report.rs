//! Tables and the figures in them.

use std::time::Duration;

use comfy_table::presets::ASCII_MARKDOWN;

pub struct Table {
    title: String,
    table: comfy_table::Table,
}

impl Table {
    pub fn new(title: impl Into<String>, header: &[&str]) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(ASCII_MARKDOWN).set_header(header);
        Self { title: title.into(), table }
    }

    pub fn row(&mut self, cells: &[&dyn ToString]) {
        self.table.add_row(cells.iter().map(|cell| cell.to_string()));
    }

    pub fn print(self) {
        println!("## {}\n\n{}\n", self.title, self.table);
    }
}

/// The least value that `percent` of the values do not exceed.
pub fn percentile<T: Copy + Ord>(values: &[T], percent: usize) -> Option<T> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable();
    sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).copied()
}

/// A time, in the unit that suits it.
pub fn time(time: Option<Duration>) -> String {
    match time.map(|time| time.as_secs_f64()) {
        None => "-".to_owned(),
        Some(seconds) if seconds < 0.1 => format!("{:.1} ms", seconds * 1e3),
        Some(seconds) if seconds < 1.0 => format!("{:.0} ms", seconds * 1e3),
        Some(seconds) if seconds < 100.0 => format!("{seconds:.1} s"),
        Some(seconds) => format!("{seconds:.0} s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_one_of_the_values() {
        let values: Vec<u32> = (1..=200).rev().collect();
        assert_eq!([50, 99, 100].map(|percent| percentile(&values, percent)), [100, 198, 200].map(Some));
        assert_eq!(percentile(&[7], 0), Some(7));
        assert_eq!(percentile::<u32>(&[], 50), None);
    }
}
