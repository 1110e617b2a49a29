//! Lines figures up in columns, as Markdown, so that a report can be pasted into the docs.

use std::fmt;

/// The first column is aligned left and the others right.
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { rows: vec![headings.into_iter().map(Into::into).collect()] }
    }

    /// Adds a row, with at most one cell for each heading.
    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        let mut row: Vec<_> = cells.into_iter().collect();
        row.resize(self.rows[0].len(), String::new());
        self.rows.push(row);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width =
            |column: usize| self.rows.iter().map(|row| row[column].len()).fold(2, usize::max);
        let widths: Vec<_> = (0..self.rows[0].len()).map(width).collect();
        let rule = widths.iter().enumerate().map(|(column, &width)| match column {
            0 => "-".repeat(width),
            _ => format!("{:->width$}", ":"),
        });
        let rule: Vec<_> = rule.collect();
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            write!(f, "| {:1$} |", row[0], widths[0])?;
            for (cell, width) in row.iter().zip(&widths).skip(1) {
                write!(f, " {cell:>width$} |")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_short_rows_are_padded() {
        let mut table = Table::new(["name", "time"]);
        table.push(["a".into(), "10.25".into()]);
        table.push(["longer".into()]);
        let expected = "\
            | name   |  time |\n\
            | ------ | ----: |\n\
            | a      | 10.25 |\n\
            | longer |       |\n";
        assert_eq!(table.to_string(), expected);
    }
}
