//! Borderless tables that fit the terminal.

use std::fmt::{self, Display};

use comfy_table::{Attribute, Cell, Color, ColumnConstraint, ContentArrangement, presets};

use super::{Tone, clean};

/// A column this narrow is never wrapped, so that ids stay whole for copying.
const KEPT_WHOLE: u16 = 26;
/// What a wrapped column needs to stay readable.
const NARROWEST: u16 = 14;
const GAP: u16 = 2;

pub struct Table {
    table: comfy_table::Table,
    indent: u16,
}

impl Table {
    /// A table without a heading if `heading` is empty.
    pub fn new(heading: &[&str]) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).force_no_tty().style_text_only();
        if console::colors_enabled() {
            table.enforce_styling();
        }
        if !heading.is_empty() {
            table.set_header(heading.iter().map(|name| cell(Tone::Faint, name)));
        }
        Self { table, indent: 0 }
    }

    pub fn indented(self, indent: u16) -> Self {
        Self { indent, ..self }
    }

    pub fn row<const N: usize>(&mut self, cells: [(Tone, &dyn Display); N]) {
        self.table.add_row(cells.map(|(tone, text)| cell(tone, text)));
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    fn render(&self, width: Option<u16>) -> String {
        let mut table = self.table.clone();
        let widths = table.column_max_content_widths();
        let width = width.map(|width| width.saturating_sub(self.indent));
        let needed = widths.iter().map(|&wide| GAP + if wide <= KEPT_WHOLE { wide } else { NARROWEST });
        let has_room = width.is_none_or(|width| needed.fold(0, u16::saturating_add) <= width);
        for (column, wide) in table.column_iter_mut().zip(widths) {
            column.set_padding((0, GAP));
            if has_room && wide <= KEPT_WHOLE {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        if let Some(width) = width {
            table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
        }
        let margin = " ".repeat(self.indent.into());
        table.lines().map(|line| format!("{margin}{}", line.trim_end())).collect::<Vec<_>>().join("\n")
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(super::width()))
    }
}

fn cell(tone: Tone, text: impl Display) -> Cell {
    let cell = Cell::new(clean(text));
    match tone {
        Tone::Plain => cell,
        Tone::Strong => cell.add_attribute(Attribute::Bold),
        Tone::Faint => cell.add_attribute(Attribute::Dim),
        Tone::Good => cell.fg(Color::DarkGreen),
        Tone::Notice => cell.fg(Color::DarkYellow),
        Tone::Bad => cell.fg(Color::DarkRed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_wraps_to_the_width_and_ids_stay_whole() {
        let mut table = Table::new(&["ID", "DETAIL"]).indented(2);
        table.row([(Tone::Plain, &"ubx3z0d2kq8m4v7w1n5c9t6ya"), (Tone::Plain, &"a long reason ".repeat(9))]);
        let text = table.render(Some(50));
        assert!(text.contains("ubx3z0d2kq8m4v7w1n5c9t6ya"), "{text}");
        for width in [30, 50] {
            let text = table.render(Some(width));
            assert!(text.lines().all(|line| console::measure_text_width(line) <= width.into()), "{text}");
        }
    }
}
