//! Draws the kernels' speed-ups as an SVG bar chart that needs no other file.

use docc_integration::programs::Suite;

use super::measure::Measured;
use super::statistics::geometric_mean;

const WIDTH: f64 = 800.0;
/// The edges of the plot.
const LEFT: f64 = 190.0;
const RIGHT: f64 = WIDTH - 55.0;
const TOP: f64 = 72.0;
const ROW: f64 = 28.0;
const BAR: f64 = 11.0;
/// The name and the colour of each bar in a row.
const SERIES: [(&str, &str); 2] = [("docc", "#1f6feb"), ("the best of Polly and gcc", "#c9822b")];

struct Row<'a> {
    name: &'a str,
    /// Over clang, for each of [`SERIES`].
    ratios: [Option<f64>; 2],
}

pub fn draw(results: &[Measured], caption: &str) -> String {
    let kernels = results.iter().filter(|result| result.suite == Suite::Kernels);
    let rows = kernels.map(|result| Row {
        name: &result.name,
        ratios: [result.docc.run, result.best_peer()].map(|seconds| result.over_clang(seconds)),
    });
    svg(rows.collect(), caption)
}

fn svg(mut rows: Vec<Row>, caption: &str) -> String {
    rows.sort_by(|a, b| b.ratios[0].unwrap_or(0.0).total_cmp(&a.ratios[0].unwrap_or(0.0)));
    let mean = |series: usize| {
        geometric_mean(&rows.iter().filter_map(|row| row.ratios[series]).collect::<Vec<_>>())
    };
    rows.push(Row { name: "geometric mean", ratios: [0, 1].map(mean) });

    let (least, most) = octaves(rows.iter().flat_map(|row| row.ratios).flatten());
    let x = |ratio: f64| {
        LEFT + (RIGHT - LEFT) * (ratio.log2() - f64::from(least)) / f64::from(most - least)
    };
    let bottom = TOP + ROW * (rows.len() as f64 + 0.5);
    let height = bottom + 52.0;
    let title = "Speed-up over clang (log scale)";
    // A background of its own, because an image cannot see the colour of the page that shows it.
    let mut parts = vec![
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
             viewBox='0 0 {WIDTH} {height}' font-family='Helvetica, Arial, DejaVu Sans, \
             sans-serif' font-size='13' fill='#1f2328' role='img'>"
        ),
        format!("<title>{title}</title>"),
        format!("<rect width='{WIDTH}' height='{height}' rx='8' fill='#fff'/>"),
        text(LEFT, 28.0, "font-size='16' font-weight='bold'", title),
        text(WIDTH / 2.0, height - 12.0, "text-anchor='middle' font-size='12'", caption),
    ];
    for ((name, colour), left) in SERIES.into_iter().zip([LEFT, LEFT + 70.0]) {
        parts.extend([bar(left, left + BAR, 44.0, colour), text(left + 17.0, 54.0, "", name)]);
    }
    for octave in least..=most {
        let ratio = 2f64.powi(octave);
        let (colour, label) = if octave == 0 {
            ("#1f2328", "clang".into())
        } else {
            ("#e1e4e8", format!("{ratio}x"))
        };
        parts.push(format!("<path d='M{:.1} {TOP}V{bottom}' stroke='{colour}'/>", x(ratio)));
        parts.push(text(x(ratio), bottom + 16.0, "text-anchor='middle'", &label));
    }
    for (index, row) in rows.iter().enumerate() {
        let (gap, weight) = if index + 1 == rows.len() { (0.5, "bold") } else { (0.0, "normal") };
        let top = TOP + ROW * (index as f64 + gap) + 2.0;
        let style = format!("text-anchor='end' font-weight='{weight}'");
        parts.push(text(LEFT - 10.0, top + BAR + 5.0, &style, row.name));
        for ((ratio, (_, colour)), top) in row.ratios.iter().zip(SERIES).zip([top, top + BAR + 1.0])
        {
            let Some(ratio) = *ratio else { continue };
            let (left, right) = (x(ratio.min(1.0)), x(ratio.max(1.0)));
            let label = format!("{ratio:.*}x", if ratio < 10.0 { 2 } else { 1 });
            let style = format!("font-size='11' font-weight='{weight}'");
            parts.push(bar(left, right, top, colour));
            parts.push(text(right + 4.0, top + BAR - 1.5, &style, &label));
        }
    }
    parts.join("\n") + "\n</svg>\n"
}

/// The powers of two that enclose 1, 2 and every ratio.
fn octaves(ratios: impl Iterator<Item = f64>) -> (i32, i32) {
    ratios.map(f64::log2).fold((0, 1), |(least, most), log| {
        (least.min(log.floor() as i32), most.max(log.ceil() as i32))
    })
}

fn bar(left: f64, right: f64, top: f64, colour: &str) -> String {
    let width = right - left;
    format!("<rect x='{left:.1}' y='{top}' width='{width:.1}' height='{BAR}' fill='{colour}'/>")
}

fn text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<text x='{x:.1}' y='{y:.1}' {attributes}>{content}</text>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axis_holds_clang_and_every_bar() {
        assert_eq!(octaves([0.3, 33.0].into_iter()), (-2, 6));
        assert_eq!(octaves([1.0].into_iter()), (0, 1));
    }

    #[test]
    fn rows_are_sorted_and_averaged_and_text_is_escaped() {
        let rows = vec![
            Row { name: "slow", ratios: [Some(2.0), Some(0.5)] },
            Row { name: "<fast>", ratios: [Some(18.0), None] },
        ];
        let chart = svg(rows, "R&D");
        let place = |text| chart.find(text).unwrap();
        assert!(place("&lt;fast&gt;") < place("slow") && place("slow") < place(">6.00x<"));
        assert!(chart.contains("R&amp;D") && !chart.contains("width='-"));
    }
}
